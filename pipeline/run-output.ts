import { existsSync, mkdirSync } from 'node:fs';
import { mkdir, readdir, rm, rmdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { removeStaleTemporaryFiles, replaceResults, writeFileAtomically } from '../core/io/atomic-file.js';
import { DirectoryLock } from '../core/io/directory-lock.js';
import { getErrorMessage, UserError } from '../core/runtime/errors.js';
import { OFFLINE_METHODS } from '../offline/settings.js';
import { clearCheckpointBase } from './checkpoint-base.js';
import { RUN_FILES, RunDirectory } from './run-directory.js';

const RUN_FORMAT_VERSION = 1;
const DEFAULT_PARENT_DIRECTORY = 'runs';

/** Formats the local time as a file name, such as `2027-01-08_13-05-00`. */
export const formatTimestampName = (): string => new Date().toLocaleString('sv').replace(' ', '_').replaceAll(':', '-');

const removeIfEmpty = (path: string): Promise<void> => rmdir(path).catch(() => undefined);

function assertNoEarlierRun(directory: RunDirectory): void {
  const earlierResult = directory.findEarlierResult();
  if (!earlierResult) return;
  const hint =
    directory.hasMap && !directory.isFinished
      ? `. Its run did not finish; to resume from its map, also pass --load ${directory.path}`
      : '';
  throw new UserError(`${earlierResult} exists; choose another --out, or pass --overwrite${hint}`);
}

function createDefaultDirectory(): string {
  const baseName = join(DEFAULT_PARENT_DIRECTORY, formatTimestampName());
  let path = baseName;
  // mkdirSync returns undefined for an existing directory, so runs that start in the same second get distinct suffixes.
  for (let suffix = 2; !mkdirSync(path, { recursive: true }); suffix++) path = `${baseName}_${suffix}`;
  return path;
}

/**
 * Write access to a run directory, locked against other commands until it is disposed. If the directory holds an earlier
 * run, the new files go to its staging directory, and `commit` replaces the earlier ones with them.
 */
export class RunOutput implements AsyncDisposable {
  /** Whether the staged map file is a copy of the directory's, whose offline labels `commit` then retains. */
  isMapUnchanged = false;

  readonly #requestedPath: string | undefined;
  #directory: RunDirectory | undefined;
  #lock: DirectoryLock | undefined;

  /**
   * Locks `path` immediately. Throws if it has an earlier run, unless `overwrite` is set. Without `path`, `prepare`
   * creates a timestamped directory.
   */
  constructor(path: string | undefined, overwrite: boolean) {
    this.#requestedPath = path;
    if (path === undefined) return;
    this.#open(path);
    try {
      if (!overwrite) assertNoEarlierRun(this.directory);
    } catch (error) {
      this.#lock?.[Symbol.dispose]();
      throw error;
    }
  }

  get directory(): RunDirectory {
    if (!this.#directory) throw new Error('RunOutput.prepare has not been called');
    return this.#directory;
  }

  /** The directory that currently receives the new run's files: the staging directory if it exists. */
  get target(): RunDirectory {
    return this.isStaging ? this.directory.staging : this.directory;
  }

  get isStaging(): boolean {
    return existsSync(this.directory.staging.path);
  }

  /**
   * Creates the output or staging directory; call before mapping. Deletes an unfinished run's staged files except its
   * checkpoint, which the next checkpoint replaces.
   */
  async prepare(): Promise<this> {
    try {
      if (!this.#directory) this.#open(createDefaultDirectory());
      const { path, staging, baseChecksumPath } = this.directory;
      for (const name of Object.values(RUN_FILES)) await removeStaleTemporaryFiles(join(path, name));
      if (!this.directory.findEarlierResult() && !this.isStaging) return this;
      await mkdir(staging.path, { recursive: true });
      for (const name of await readdir(staging.path))
        if (name !== RUN_FILES.map && name !== basename(baseChecksumPath))
          await rm(join(staging.path, name), { recursive: true });
      return this;
    } catch (error) {
      if (error instanceof UserError) throw error;
      const path = this.#directory?.path ?? DEFAULT_PARENT_DIRECTORY;
      throw new UserError(`cannot write the directory ${path} (${getErrorMessage(error)}); choose another output`);
    }
  }

  /** Replaces the earlier run with the staged files. Call once those are complete. */
  async commit(): Promise<void> {
    if (!this.isStaging) return;
    const { directory } = this;
    await clearCheckpointBase(directory);
    replaceResults(directory.path, directory.staging.path, directory.listResultEntries(this.isMapUnchanged));
    for (const method of OFFLINE_METHODS) await removeIfEmpty(directory.getOfflineLabelsDirectory(method).path);
    await removeIfEmpty(directory.labelImagesPath);
  }

  /** Writes `run.json`, which marks the run as finished, and commits. `record` comes from run-record.ts. */
  async finish(record: object): Promise<void> {
    const text = JSON.stringify({ version: RUN_FORMAT_VERSION, ...record }, undefined, 2);
    await writeFileAtomically(this.target.summaryPath, `${text}\n`);
    await this.commit();
  }

  /** Removes the directories that this object created if they are empty, and releases the lock. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#lock) return;
    await removeIfEmpty(this.directory.staging.path);
    if (this.#requestedPath === undefined) await removeIfEmpty(this.directory.path);
    this.#lock[Symbol.dispose]();
    this.#lock = undefined;
  }

  #open(path: string): void {
    this.#lock = new DirectoryLock(path);
    this.#directory = new RunDirectory(path);
  }
}
