// The input and the results of one method on one scene.
import type { InstanceAccumulator } from '../metrics/instance-metrics.js';
import type { LabelAccumulator } from '../metrics/label-metrics.js';
import type { SurfaceAccumulator } from '../metrics/surface-metrics.js';
import type { TrajectoryAccumulator } from '../metrics/trajectory-metrics.js';
import type { PlannedScene, MethodConfig, BenchmarkSettings } from './plan.js';

/** The time and memory used from reading the recording to writing the labels. */
export interface ResourceUsage {
  /** Absent for a method that starts from a mesh. */
  readonly frameCount?: number;
  readonly durationS: number;
  readonly peakMemoryMb: number;
  readonly machine: string;
}

/** The metadata that a method returns for one scene. */
export interface MethodResult {
  readonly cost?: ResourceUsage;
  readonly untrained?: boolean;
}

/** An accumulator is present if the scene has the ground truth for it and the method has an estimate. */
export interface SceneAccumulators {
  labels?: LabelAccumulator;
  instances?: InstanceAccumulator;
  images?: LabelAccumulator;
  surface?: SurfaceAccumulator;
  trajectory?: TrajectoryAccumulator;
}

export interface BenchmarkJob {
  readonly methodConfig: MethodConfig;
  readonly scene: PlannedScene;
  /** The method's settings, with the scene placeholder substituted. */
  readonly settings: BenchmarkSettings;
  /** The path of the scene's recording or directory. A simulated scene has already been generated. */
  readonly sourcePath: string;
  /** The directory that the method writes to. */
  readonly outputDirectory: string;
  readonly input?: BenchmarkJob & MethodResult;
}

/** The result of one method configuration on one scene. It has either `accumulators` or an `error`. */
export interface SceneResult extends MethodResult {
  readonly methodConfig: MethodConfig;
  readonly scene: PlannedScene;
  /** The output directory of the scoring step. */
  readonly scoreDirectory: string;
  readonly accumulators?: SceneAccumulators;
  readonly error?: string;
  readonly isCached: boolean;
}
