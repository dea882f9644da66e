import type { Source } from '../../bags/source.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { WebGpuPreparer } from '../../pipeline/backends.js';
import type { RunOutput } from '../../pipeline/run-output.js';
import type { RunRecord } from '../../pipeline/run-record.js';
import type { Bus } from '../bus/bus.js';

/** A request to shut down, such as Ctrl-C. */
export interface ShutdownRequest {
  readonly signal: AbortSignal;
  readonly requested: Promise<void>;
}

/** The process services that a node graph requires. The CLI implements them with signals and the terminal. */
export interface GraphContext {
  readonly reporter: Reporter;
  readonly prepareWebGpu: WebGpuPreparer;
  /** Until this is called, a shutdown request ends the process at once. */
  readonly watchForShutdown: () => ShutdownRequest;
  /** Lets the user pause `player` until `playback` settles. */
  controlPlayer<Result>(player: { paused: boolean }, playback: Promise<Result>): Promise<Result>;
}

/** A recording to be mapped. `path` is undefined for the generated room. */
export interface Replay {
  readonly bus: Bus;
  readonly path: string | undefined;
  readonly source: Source;
  readonly output: RunOutput;
}

export interface RunCompletion {
  /** The contents of `run.json`; or only the counts, if a live run had nothing to save. */
  readonly record: RunRecord | Pick<RunRecord, 'frames' | 'tracked'>;
  readonly recordedBagPath?: string;
  /** Whether the user canceled `--then`, in which case `record.offline.error` is not a failure. */
  readonly isLabelingCanceled?: boolean;
  /** Call after printing the result. Resolves once Foxglove is no longer served and the run directory is unlocked. */
  readonly waitForShutdown?: () => Promise<void>;
}
