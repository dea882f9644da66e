// Stores each benchmark step's result in its directory, and reuses it while the step's cache key is unchanged.
import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { createDiskFullHandler, writeFileAtomically } from '../../core/io/atomic-file.js';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { JsonCodec } from '../serialization/step-results.js';

const RECORD_FILE = 'done.json';

/** The contents of `RECORD_FILE`. It has either a `value` or an `error`. */
interface StoredStepRecord<Stored> {
  readonly key: string;
  readonly value?: Stored;
  readonly error?: string;
}

export interface CachedStep<Value, Stored> {
  /** Empty when `execute` is called. */
  readonly directory: string;
  /** A hash of all inputs. */
  readonly cacheKey: string;
  /** Logged when the step is executed. */
  readonly title: string;
  readonly codec: JsonCodec<Value, Stored>;
  readonly execute: () => Promise<Value>;
}

const readRecord = <Stored>(directory: string): Promise<StoredStepRecord<Stored> | undefined> =>
  readFile(join(directory, RECORD_FILE), 'utf8')
    .then((text) => JSON.parse(text) as StoredStepRecord<Stored>)
    .catch(() => undefined);

const writeRecord = <Stored>(directory: string, record: StoredStepRecord<Stored>) =>
  writeFileAtomically(join(directory, RECORD_FILE), JSON.stringify(record));

/** Deletes the record first, so that a partly deleted directory is never taken for a finished step. */
async function removeStep(directory: string): Promise<void> {
  await rm(join(directory, RECORD_FILE), { force: true });
  await rm(directory, { recursive: true, force: true });
}

async function moveStep(source: string, target: string): Promise<void> {
  await removeStep(target);
  await rename(source, target);
}

export class StepCache {
  /** The number of steps that were executed and not reused. */
  executedCount = 0;

  /** With `isReadOnly`, a step without a current result fails and is not executed. */
  constructor(
    private readonly isReadOnly: boolean,
    private readonly reporter: Reporter,
  ) {}

  /**
   * The record is written last, so a killed step has none. A failed step is retried. An outdated result is kept in a
   * backup directory until the new one is complete, and is restored if its key matches again.
   */
  async getOrExecute<Value, Stored>(step: CachedStep<Value, Stored>): Promise<Value> {
    const { directory, cacheKey, codec } = step;
    const backupDirectory = join(dirname(directory), `.earlier-${basename(directory)}`);
    if ((await readRecord(backupDirectory))?.key === cacheKey) await moveStep(backupDirectory, directory);
    const record = await readRecord<Stored>(directory);
    const current = record?.key === cacheKey ? record : undefined;
    if (current && current.error === undefined) return codec.deserialize(current.value!);
    if (this.isReadOnly)
      throw new UserError(current?.error ?? (record ? 'its inputs or settings have changed' : 'not run yet'));

    this.executedCount++;
    this.reporter.info(step.title);
    await (record && record.error === undefined ? moveStep(directory, backupDirectory) : removeStep(directory));
    await mkdir(directory, { recursive: true });
    const value = await step
      .execute()
      .catch(createDiskFullHandler(directory))
      .catch(async (error: unknown) => {
        await writeRecord(directory, { key: cacheKey, error: getErrorMessage(error) });
        throw new UserError(getErrorMessage(error));
      });
    await writeRecord(directory, { key: cacheKey, value: codec.serialize(value) });
    await removeStep(backupDirectory);
    return value;
  }
}
