import type { InstanceAccumulator, AggregateInstanceScores } from '../metrics/instance-metrics.js';
import type { LabelAccumulator, AggregateLabelScores } from '../metrics/label-metrics.js';
import type { AggregateSurfaceScores, SurfaceAccumulator } from '../metrics/surface-metrics.js';
import type { AggregateTrajectoryScores, TrajectoryAccumulator } from '../metrics/trajectory-metrics.js';

export interface ScoreResult<Scores, Accumulator> {
  readonly scores: Scores;
  /** One for each scene or image. They can be aggregated with those of other requests. */
  readonly accumulators: readonly Accumulator[];
}

export interface ScoreResults {
  trajectory: ScoreResult<AggregateTrajectoryScores & { scale: number }, TrajectoryAccumulator>;
  surface: ScoreResult<AggregateSurfaceScores, SurfaceAccumulator>;
  labels: ScoreResult<AggregateLabelScores, LabelAccumulator>;
  instances: ScoreResult<AggregateInstanceScores, InstanceAccumulator>;
}
