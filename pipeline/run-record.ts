// The format of `run.json` and of the output of `run --json`. Its keys are public (docs/formats.md): never rename them.
import { readPeakMemoryMb } from '../core/runtime/memory.js';
import type { DeviceDescriptions, MappingStatistics } from './statistics.js';

export interface LabelScoresRecord {
  labelSet: string;
  protocol: string;
  /** The number of label images, if the scores are per pixel. */
  images?: number;
  coverage: number;
  points: number;
  accuracy: number;
  miou: number;
  fiou: number;
  classes: { id: number; name: string; points: number; accuracy: number; iou: number }[];
}

export interface ScoresRecord {
  ate?: { rmse: number; mean?: number; std?: number; max?: number; median?: number; min?: number; pairs: number };
  latestErrorM?: number;
  labels?: LabelScoresRecord;
}

export interface SingleFrameRecord {
  number: number;
  accuracy: number;
  miou: number;
  coverage: number;
}

/** The result of `--then`, or its `error` if it failed. */
export interface OfflineRecord {
  method: string;
  out?: string;
  seconds?: number;
  untrained?: boolean;
  labels?: LabelScoresRecord;
  error?: string;
}

export interface RunRecord {
  out: string;
  source: string | null;
  /** Keyed by the flags in camel case, which are public themselves. */
  settings: object;
  device: { kernels: string; network: string | null };
  frames: number;
  tracked: number;
  blind: number;
  apart: number;
  lost: number;
  dropped: number;
  skipped: number;
  labelled: number;
  surfels: number;
  keyframes: number;
  loops: number;
  mapMb: number;
  scores: ScoresRecord;
  timing: { mapMs: number; wallS?: number; framesPerS?: number; peakMemoryMb: number };
  stills?: SingleFrameRecord[];
  interrupted?: boolean;
  offline?: OfflineRecord;
}

/** The in-memory result of a finished run. */
export interface RunResult {
  readonly outputDirectory: string;
  readonly source: string | null;
  readonly settings: object;
  /** Undefined if the run fuses no labels. */
  readonly labelSetName: string | undefined;
  readonly devices: DeviceDescriptions;
  readonly statistics: MappingStatistics;
  readonly droppedFrameCount: number;
  readonly skippedFrameCount: number;
  /** This and the following fields are undefined for a live camera. */
  readonly wallTimeS?: number;
  readonly scores?: ScoresRecord;
  readonly singleFrameScores?: SingleFrameRecord[];
  readonly isInterrupted?: boolean;
}

const serializeDevices = (devices: DeviceDescriptions): RunRecord['device'] => ({
  kernels: devices.kernels,
  network: devices.network,
});

export function serializeRun(run: RunResult): RunRecord {
  const { statistics, wallTimeS } = run;
  return {
    out: run.outputDirectory,
    source: run.source,
    settings: run.labelSetName ? { ...run.settings, classes: run.labelSetName } : run.settings,
    device: serializeDevices(run.devices),
    frames: statistics.frameCount,
    tracked: statistics.posedFrameCount - statistics.unmergedFrameCount - statistics.deadReckoningFrameCount,
    blind: statistics.deadReckoningFrameCount,
    apart: statistics.unmergedFrameCount,
    lost: statistics.frameCount - statistics.posedFrameCount,
    dropped: run.droppedFrameCount,
    skipped: run.skippedFrameCount,
    labelled: statistics.segmentationCount,
    surfels: statistics.surfelCount,
    keyframes: statistics.keyframeCount,
    loops: statistics.loopCount,
    mapMb: statistics.mapBytes / 1e6,
    scores: run.scores ?? {},
    timing: {
      mapMs: statistics.meanMappingMs,
      wallS: wallTimeS,
      framesPerS: wallTimeS && statistics.frameCount / wallTimeS,
      peakMemoryMb: readPeakMemoryMb(),
    },
    stills: run.singleFrameScores,
    interrupted: run.isInterrupted,
  };
}

/** Returns the subset of `run.json` that the library writes. */
export function serializeLibraryRun(
  settings: object,
  devices: DeviceDescriptions,
  statistics: MappingStatistics,
): Pick<RunRecord, 'settings' | 'device' | 'frames'> {
  return { settings, device: serializeDevices(devices), frames: statistics.frameCount };
}
