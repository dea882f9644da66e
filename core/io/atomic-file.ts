// Atomic writes: output goes to a temporary path and is renamed when complete, so a kill or a full disk loses only the
// temporary file.
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { constants, hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { UserError } from '../runtime/errors.js';

/**
 * Identifies this host in temporary names. A directory may be shared with other hosts, whose PIDs cannot be checked.
 */
const HOST_ID = createHash('sha256').update(hostname()).digest('hex').slice(0, 6);
const LOCAL_TEMPORARY_PATTERN = new RegExp(`\\.${HOST_ID}_(\\d+)_[0-9a-f]{4}\\.partial(\\.whole)?$`);
/**
 * Stale temporary files are removed only for writes of at least this size. Small files are written by the thousand, and
 * listing the directory would take longer than each write.
 */
const LARGE_FILE_BYTES = 2 ** 20;
const DISK_FULL_REASONS = new Map([
  ['ENOSPC', 'the disk is full'],
  ['EFBIG', 'the file exceeds the size limit of the file system or of ulimit'],
  // Node has no name for EDQUOT.
  [`Unknown system error -${constants.errno.EDQUOT}`, 'the disk quota is exceeded'],
]);

export const isTemporaryName = (name: string): boolean => /\.partial(\.whole)?$/.test(name);

/**
 * Returns a unique temporary path beside `path`. It contains the host id and the PID, so that
 * `removeStaleTemporaryFiles` can detect that its writer has exited.
 */
export const createTemporaryPath = (path: string): string =>
  `${path}.${HOST_ID}_${process.pid}_${randomUUID().slice(0, 4)}.partial`;

function hasProcessExited(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** Deletes the temporary files and directories of `path` whose writer process on this host has exited. */
export async function removeStaleTemporaryFiles(path: string): Promise<void> {
  const directory = dirname(path);
  for (const name of await readdir(directory).catch(() => [])) {
    const pid = name.replace(LOCAL_TEMPORARY_PATTERN, '') === basename(path) && LOCAL_TEMPORARY_PATTERN.exec(name)?.[1];
    // A failed deletion, such as of another user's file in /tmp, is ignored.
    if (pid && hasProcessExited(Number(pid))) await rm(join(directory, name), { recursive: true }).catch(() => {});
  }
}

/** Returns a description of `error` if it is ENOSPC, EFBIG or EDQUOT, otherwise undefined. */
export const getDiskFullReason = (error: unknown): string | undefined =>
  DISK_FULL_REASONS.get((error as NodeJS.ErrnoException | undefined)?.code ?? '');

/**
 * Returns a `catch` handler that rethrows a disk-full error as a `UserError` naming `path`, which the system's message
 * omits.
 */
export function createDiskFullHandler(path: string): (error: unknown) => never {
  return (error) => {
    const cause = getDiskFullReason(error);
    throw cause ? new UserError(`cannot write ${path}: ${cause}`) : error;
  };
}

/**
 * Writes `data` to a temporary file and renames it, so `path` holds either the old or the complete new content. Unlike
 * the npm packages for this, it accepts an async iterable of chunks.
 */
export async function writeFileAtomically(
  path: string,
  data: string | Uint8Array | AsyncIterable<Uint8Array>,
): Promise<void> {
  const isLarge = typeof data !== 'string' && !(data instanceof Uint8Array && data.length < LARGE_FILE_BYTES);
  if (isLarge) await removeStaleTemporaryFiles(path);
  const temporaryPath = createTemporaryPath(path);
  try {
    await writeFile(temporaryPath, data, { flush: true }).catch(createDiskFullHandler(path));
    await rename(temporaryPath, path).catch(createDiskFullHandler(path));
  } finally {
    await rm(temporaryPath, { force: true });
  }
}

/** Returns the directory that holds the files not yet moved if `replaceResults` is interrupted. */
export const getCompletedStagingPath = (stagingDirectory: string): string => `${stagingDirectory}.whole`;

function moveRecursively(sourcePath: string, targetPath: string): void {
  if (!existsSync(targetPath) || !statSync(sourcePath).isDirectory()) return renameSync(sourcePath, targetPath);
  for (const name of readdirSync(sourcePath)) moveRecursively(join(sourcePath, name), join(targetPath, name));
}

/**
 * Replaces `previousPaths`, which are relative to `directory`, with the contents of `stagingDirectory`.
 * All previous paths are deleted, in order, before any new file is moved, and the replacement of `previousPaths[0]` is
 * moved last. `directory` therefore never mixes old and new files, and is complete whenever that file exists. The
 * function is synchronous, to minimize the time in which it is incomplete.
 */
export function replaceResults(directory: string, stagingDirectory: string, previousPaths: readonly string[]): void {
  const completedDirectory = getCompletedStagingPath(stagingDirectory);
  rmSync(completedDirectory, { recursive: true, force: true });
  renameSync(stagingDirectory, completedDirectory);
  const names = readdirSync(completedDirectory).filter((name) => !isTemporaryName(name));
  for (const name of previousPaths) rmSync(join(directory, name), { recursive: true, force: true });
  for (const name of names.sort((a, b) => Number(a === previousPaths[0]) - Number(b === previousPaths[0])))
    moveRecursively(join(completedDirectory, name), join(directory, name));
  rmSync(completedDirectory, { recursive: true });
}

/** Calls `writeFiles` with a staging directory, then replaces `previousPaths` in `directory` with its contents. */
export async function writeFilesAtomically(
  directory: string,
  previousPaths: readonly string[],
  writeFiles: (stagingDirectory: string) => Promise<void>,
): Promise<void> {
  const basePath = join(directory, 'new-results');
  await removeStaleTemporaryFiles(basePath);
  const stagingDirectory = createTemporaryPath(basePath);
  try {
    await mkdir(stagingDirectory, { recursive: true });
    await writeFiles(stagingDirectory);
    replaceResults(directory, stagingDirectory, previousPaths);
  } catch (error) {
    // Report the final paths instead of the staging paths.
    if (error instanceof UserError) error.message = error.message.replace(stagingDirectory, () => join(directory));
    createDiskFullHandler(directory)(error);
  } finally {
    await rm(stagingDirectory, { recursive: true, force: true });
  }
}

/** Whether both paths exist and resolve to the same file or directory, following symbolic links. */
export const isSamePath = (firstPath: string, secondPath: string): boolean =>
  existsSync(firstPath) && existsSync(secondPath) && realpathSync(firstPath) === realpathSync(secondPath);
