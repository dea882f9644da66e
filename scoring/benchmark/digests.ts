import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, readdir, readFile, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { writeFileAtomically } from '../../core/io/atomic-file.js';
import { UserError } from '../../core/runtime/errors.js';
import { computeJsonHash, type BenchmarkSettings } from './plan.js';

/**
 * Identifies inputs by the SHA-256 of their contents, so that cached results stay valid on another machine. A file or
 * directory is hashed again only when a file's size or timestamp changes.
 */
export class ContentDigestCache {
  /** `outputDirectory` may be inside an input directory, and is excluded from its digest. */
  constructor(private readonly outputDirectory: string) {}

  async getPathDigest(path: string): Promise<string> {
    const realPath = await realpath(path).catch(() => Promise.reject(new UserError(`${path} does not exist`)));
    const files = await this.#listFiles(realPath, '', [await realpath(this.outputDirectory)]);
    const cachePath = join(this.outputDirectory, 'digests', computeJsonHash([realPath, files]));
    const cachedDigest = await readFile(cachePath, 'utf8').catch(() => undefined);
    if (cachedDigest) return cachedDigest;

    const hash = createHash('sha256');
    for (const { name, size } of files) {
      hash.update(JSON.stringify([name, size]));
      for await (const chunk of createReadStream(join(realPath, name), { highWaterMark: 2 ** 20 }))
        hash.update(chunk as Buffer);
    }
    const digest = hash.digest('hex');
    await mkdir(join(this.outputDirectory, 'digests'), { recursive: true });
    await writeFileAtomically(cachePath, digest);
    return digest;
  }

  /**
   * Returns the entries sorted by key, with each path replaced by its digest. `camera` is a topic prefix, not a path.
   */
  async getSettingsDigests(settings: BenchmarkSettings): Promise<unknown[]> {
    const entries = [];
    for (const key of Object.keys(settings).sort()) {
      const value = String(settings[key]);
      entries.push([key, isAbsolute(value) && key !== 'camera' ? await this.getPathDigest(value) : value]);
    }
    return entries;
  }

  /**
   * Follows symbolic links, except into `excludedPaths`, which prevents cycles. Skips hidden files, which file managers create.
   * The returned keys are hashed into the name of the cached digest.
   */
  async #listFiles(
    root: string,
    name: string,
    excludedPaths: string[],
  ): Promise<{ name: string; size: number; at: number[] }[]> {
    const entry = await stat(join(root, name)).catch(() => undefined);
    if (entry?.isFile()) return [{ name, size: entry.size, at: [entry.mtimeMs, entry.ctimeMs] }];
    const realPath = entry?.isDirectory() && (await realpath(join(root, name)));
    if (!realPath || excludedPaths.includes(realPath)) return [];
    const childNames = (await readdir(realPath)).filter((child) => !child.startsWith('.')).sort();
    return (
      await Promise.all(
        childNames.map((child) => this.#listFiles(root, join(name, child), [...excludedPaths, realPath])),
      )
    ).flat();
  }
}
