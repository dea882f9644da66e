// The format of `labels.json` and of the output of `label --json`. Its keys are public: never rename them.
import type { MethodSettings } from '../offline/methods.js';

const FORMAT_VERSION = 1;

export interface LabelingResult {
  readonly inputPath: string;
  /**
   * Relative to `outputPath`. The scorer uses either path to find the run, which defines the cloud's coordinate frame.
   */
  readonly relativeInputPath: string;
  readonly outputPath: string;
  readonly settings: MethodSettings;
  /** Includes loading the weights; excludes reading the input and writing the result. */
  readonly wallTimeS: number;
  readonly isUntrained: boolean;
  readonly labelSetName: string;
  readonly pointCount: number;
  /** The classes that occur, most frequent first. Id 0 is unlabeled. */
  readonly classCounts: readonly { id: number; name: string; pointCount: number }[];
}

export interface LabelRecord {
  version: number;
  input: string;
  out: string;
  settings: {
    method: string;
    weights?: string;
    voxelSize?: number;
    model: string;
    classes?: string;
    kernelOrder?: string;
    memoryMib: number;
    views: number;
    viewStride?: number;
    device: string;
  };
  seconds: number;
  inputFromOut: string;
  untrained: boolean;
  labelSet: string;
  points: number;
  classes: { id: number; name: string; points: number }[];
}

export function serializeLabeling(result: LabelingResult): LabelRecord {
  const { settings } = result;
  return {
    version: FORMAT_VERSION,
    input: result.inputPath,
    out: result.outputPath,
    settings: {
      method: settings.method,
      weights: settings.weights,
      voxelSize: settings.voxelSize,
      model: settings.model,
      classes: settings.classes,
      kernelOrder: settings.kernelOrder,
      memoryMib: settings.memoryMib,
      views: settings.views,
      viewStride: settings.viewStride,
      device: settings.device,
    },
    seconds: result.wallTimeS,
    inputFromOut: result.relativeInputPath,
    untrained: result.isUntrained,
    labelSet: result.labelSetName,
    points: result.pointCount,
    classes: result.classCounts.map((entry) => ({ id: entry.id, name: entry.name, points: entry.pointCount })),
  };
}
