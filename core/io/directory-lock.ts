import { spawnSync } from 'node:child_process';
import {
  accessSync,
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmdirSync,
  statSync,
} from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isTemporaryName } from './atomic-file.js';
import { getErrorMessage, UserError } from '../runtime/errors.js';

/** flock(1)'s exit status when another process holds the lock. */
const CONFLICT_STATUS = 1;

export type LockMode = 'exclusive' | 'shared';

/**
 * Calls flock(2) on `descriptor` through flock(1), as Node has no binding. The lock belongs to the open file
 * description, so it outlives the child. Returns false only on a conflict: a file system without locks stays usable.
 */
function tryLock(descriptor: number, mode: LockMode): boolean {
  const args = ['-n', mode === 'shared' ? '-s' : '-x', '3'];
  return spawnSync('flock', args, { stdio: ['ignore', 'ignore', 'ignore', descriptor] }).status !== CONFLICT_STATUS;
}

/** Whether the directory at `path` has an exclusive `DirectoryLock`, in any process. */
function isDirectoryLocked(path: string): boolean {
  let descriptor: number;
  try {
    descriptor = openSync(path, constants.O_DIRECTORY);
  } catch {
    return false;
  }
  const isLocked = !tryLock(descriptor, 'shared');
  closeSync(descriptor);
  return isLocked;
}

function createOutputInUseError(path: string): UserError {
  return new UserError(`${path} is being written by another semfuse command; wait for it, or choose another output`);
}

/** A kernel lock on an output directory's inode. It creates no file, and ends with the process, even on SIGKILL. */
export class DirectoryLock implements Disposable {
  readonly #path: string;
  /** The topmost directory that the constructor created, if any. */
  readonly #createdPath: string | undefined;
  #descriptor: number | undefined;

  /** Creates the directory if necessary. Throws a `UserError` if it is locked or not writable. */
  constructor(path: string, mode: LockMode = 'exclusive') {
    this.#path = resolve(path);
    try {
      this.#createdPath = mkdirSync(this.#path, { recursive: true });
      accessSync(path, constants.W_OK);
      this.#descriptor = openSync(path, constants.O_DIRECTORY);
    } catch (error) {
      throw new UserError(`cannot write the directory ${path} (${getErrorMessage(error)}); choose another output`);
    }
    // The previous holder may have removed the directory between `open` and `flock`.
    const isHeld =
      tryLock(this.#descriptor, mode) &&
      fstatSync(this.#descriptor).ino === statSync(path, { throwIfNoEntry: false })?.ino;
    if (isHeld) return;
    closeSync(this.#descriptor);
    throw createOutputInUseError(path);
  }

  /** Removes the directories that the constructor created, if they are empty, and releases the lock. */
  [Symbol.dispose](): void {
    if (this.#descriptor === undefined) return;
    try {
      // Upgrading fails while other holders share the lock, and they still need the directory.
      if (this.#createdPath !== undefined && tryLock(this.#descriptor, 'exclusive'))
        for (let path = this.#path; path.startsWith(this.#createdPath); path = dirname(path)) rmdirSync(path);
    } catch {
      // The directory is not empty.
    }
    closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}

/**
 * For an output that is built in `stagingPath` and then renamed to `targetPath`, so that it has no inode to lock yet.
 * Creates and locks `stagingPath`. Throws if `targetPath` or another of its staging directories is locked.
 */
export function lockStagingDirectory(stagingPath: string, targetPath: string): Disposable {
  using resources = new DisposableStack();
  // Locking before listing guarantees that at least one of two concurrent processes detects the other.
  resources.use(new DirectoryLock(stagingPath));
  const [parentPath, targetName] = [dirname(targetPath), basename(targetPath)];
  const isOtherStaging = (name: string) =>
    name !== basename(stagingPath) && isTemporaryName(name) && name.replace(/\.[^.]+\.partial$/, '') === targetName;
  const otherPaths = readdirSync(parentPath)
    .filter(isOtherStaging)
    .map((name) => join(parentPath, name));
  if ([targetPath, ...otherPaths].some(isDirectoryLocked)) throw createOutputInUseError(targetPath);
  return resources.move();
}
