import { readdir, realpath } from 'node:fs/promises';
import { join, parse, relative } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { createReadError } from '../../core/io/text-file.js';
import { compareFileNames, isExistingDirectory } from './image-files.js';

const MAX_FILES = 200_000;

/** Lists all files under `root`, sorted by path. Follows symbolic links and skips hidden entries. */
export async function listFilesRecursively(root: string): Promise<string[]> {
  const files: string[] = [];
  const visited = new Set<string>();
  const visitDirectory = async (directory: string): Promise<void> => {
    if (visited.size === visited.add(await realpath(directory)).size) return;
    for (const entry of await readdir(directory, { withFileTypes: true })) {
      if (/^(\.|__MACOSX$)/.test(entry.name)) continue;
      const path = join(directory, entry.name);
      if (entry.isDirectory() || (entry.isSymbolicLink() && (await isExistingDirectory(path))))
        await visitDirectory(path);
      else if (files.push(path) > MAX_FILES) throw new UserError(`${root} contains more than ${MAX_FILES} files`);
    }
  };
  await visitDirectory(root);
  return files.sort(compareFileNames);
}

/** Calls `read`, and converts any error other than a `UserError` into a `UserError` that names `path`. */
export async function withAnnotationFileContext<Result>(
  path: string,
  read: () => Result | Promise<Result>,
): Promise<Result> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof UserError) throw error;
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    throw createReadError(path, issue ? `${issue.path.join('.')}: ${issue.message}` : error);
  }
}

const getFileStem = (path: string): string => parse(path.replaceAll('\\', '/')).name.normalize('NFC');

/**
 * Resolves an annotation's image reference by file stem, since the stored path may be stale or from another machine.
 */
export class ImageLookup {
  readonly #pathsByStem = new Map<string, string[]>();

  constructor(
    private readonly root: string,
    readonly paths: readonly string[],
  ) {
    for (const path of paths)
      this.#pathsByStem.set(getFileStem(path), [...(this.#pathsByStem.get(getFileStem(path)) ?? []), path]);
  }

  hasImage(name: string): boolean {
    return this.#pathsByStem.has(getFileStem(name));
  }

  /**
   * Among images with the same stem, returns the one whose path shares the most tokens (such as "train" or "val") with
   * `name` and `labelPath`. Throws if there is no match or a tie.
   */
  findImage(name: string, labelPath: string): string {
    const tokenizePath = (path: string) => new Set(path.toLowerCase().split(/[^\p{L}\p{N}]+/u));
    const expectedTokens = tokenizePath(`${relative(this.root, labelPath)}/${name}`);
    const [best, second] = (this.#pathsByStem.get(getFileStem(name)) ?? [])
      .map((path) => ({
        path,
        sharedTokenCount: [...tokenizePath(relative(this.root, path))].filter((w) => expectedTokens.has(w)).length,
      }))
      .sort((a, b) => b.sharedTokenCount - a.sharedTokenCount);
    if (!best)
      throw new UserError(`${labelPath} labels the image "${getFileStem(name)}", which is not in ${this.root}`);
    if (second?.sharedTokenCount === best.sharedTokenCount) {
      throw new UserError(`${labelPath} could label ${best.path} or ${second.path}: remove or rename one`);
    }
    return best.path;
  }
}
