import { createDiskFullHandler } from '../core/io/atomic-file.js';
import { getErrorMessage } from '../core/runtime/errors.js';
import { Throttle } from '../core/runtime/rate-limit.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { SurfelMapper } from '../mapping/mapper.js';
import type { MapWriter } from '../mapping/storage/map-writer.js';

const CHECKPOINT_INTERVAL_MS = 5000;

/**
 * Writes a checkpoint of the map every `CHECKPOINT_INTERVAL_MS`. Only the snapshot blocks mapping; the file is written
 * asynchronously.
 */
export class CheckpointWriter {
  readonly #mapper: SurfelMapper;
  readonly #getPath: () => string;
  #file: { path: string; writer: MapWriter } | undefined;
  readonly #reporter: Reporter;
  #pendingWrite: Promise<void> | undefined;
  readonly #throttle = new Throttle({ minIntervalMs: CHECKPOINT_INTERVAL_MS });
  #isFailing = false;

  constructor(mapper: SurfelMapper, getPath: () => string, reporter: Reporter) {
    this.#mapper = mapper;
    this.#getPath = getPath;
    this.#reporter = reporter;
    this.#throttle.startInterval();
  }

  /** Starts a checkpoint if the interval has elapsed and no write is pending. Call between frames. */
  async checkpointIfDue(): Promise<void> {
    if (this.#pendingWrite || !this.#throttle.isReady || this.#mapper.trackedCount === 0) return;
    const { path, writer } = this.#getCurrentFile();
    const snapshot = await writer.takeSnapshot(this.#mapper.graph, this.#mapper.map);
    this.#pendingWrite = writer
      .write(snapshot)
      .catch(createDiskFullHandler(path))
      .then(
        () => void (this.#isFailing = false),
        (error: unknown) => {
          if (!this.#isFailing)
            this.#reporter.warn(`cannot save a checkpoint, and will retry: ${getErrorMessage(error)}`);
          this.#isFailing = true;
        },
      )
      .finally(() => {
        this.#pendingWrite = undefined;
        this.#throttle.startInterval();
      });
  }

  /** Waits for a pending write, then rewrites the map file with the current state and no superseded records. */
  async writeCompacted(): Promise<void> {
    await this.#pendingWrite;
    const { writer } = this.#getCurrentFile();
    await writer.write(await writer.takeSnapshot(this.#mapper.graph, this.#mapper.map, true));
  }

  #getCurrentFile(): { path: string; writer: MapWriter } {
    const path = this.#getPath();
    if (this.#file?.path !== path) this.#file = { path, writer: this.#mapper.createWriter(path) };
    return this.#file;
  }
}
