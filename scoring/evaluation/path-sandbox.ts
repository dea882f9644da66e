// Restricts a remote score request to the files under one root directory. Outside `runWithRootDirectory`, all paths are
// allowed.
import { AsyncLocalStorage } from 'node:async_hooks';
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { UserError } from '../../core/runtime/errors.js';
import { RUN_FILES } from '../../pipeline/run-directory.js';

/** The readers of these files also read their sibling files. */
const READS_SIBLINGS_PATTERN = new RegExp(
  `^(${[RUN_FILES.cloud, RUN_FILES.map, 'metadata.yaml'].map((name) => RegExp.escape(name)).join('|')}|.*\\.sens)$`,
  'i',
);

const sandboxStorage = new AsyncLocalStorage<{ root: string; visitedPaths: Set<string> }>();

export const isSandboxed = (): boolean => sandboxStorage.getStore() !== undefined;

export async function runWithRootDirectory<Result>(
  directory: string,
  operation: () => Promise<Result>,
): Promise<Result> {
  const root = await realpath(directory).catch(() => {
    throw new UserError(`the score directory ${directory} does not exist`);
  });
  return sandboxStorage.run({ root, visitedPaths: new Set() }, operation);
}

/**
 * All failures have the same message, so that it reveals nothing outside `root`. FIFOs are rejected, as reading one
 * blocks.
 */
async function resolveEntry(path: string, root: string): Promise<{ real: string; isDirectory: boolean }> {
  const realPath = await realpath(path).catch(() => undefined);
  const entry = realPath && join(realPath, sep).startsWith(join(root, sep)) ? await stat(realPath) : undefined;
  if (realPath && entry && (entry.isFile() || entry.isDirectory()))
    return { real: realPath, isDirectory: entry.isDirectory() };
  throw new UserError(`${path} does not resolve to a file or directory inside the score directory, ${root}`);
}

async function assertTreeInsideRoot(path: string, root: string, visitedPaths: Set<string>): Promise<void> {
  const { real: realPath, isDirectory } = await resolveEntry(path, root);
  if (!isDirectory || visitedPaths.has(realPath)) return;
  visitedPaths.add(realPath);
  for (const entry of await readdir(realPath, { withFileTypes: true })) {
    if (!entry.isFile()) await assertTreeInsideRoot(join(path, entry.name), root, visitedPaths);
  }
}

/** Resolves `requestedPath` against the root directory. Throws unless it and all its descendants are inside that directory. */
export async function resolveInsideRoot(requestedPath: string): Promise<string> {
  const { root, visitedPaths } = sandboxStorage.getStore() ?? {};
  if (!root || !visitedPaths) return requestedPath;
  const path = resolve(root, requestedPath);
  await assertTreeInsideRoot(path, root, visitedPaths);
  if (path === root) return path;
  await (READS_SIBLINGS_PATTERN.test(basename(path))
    ? assertTreeInsideRoot(dirname(path), root, visitedPaths)
    : resolveEntry(dirname(path), root));
  return path;
}
