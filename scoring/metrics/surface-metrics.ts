import { computeNanMean, aggregateMoments, sumBy, type Moments, type DistanceStatistics } from './statistics.js';
import { aggregateMetadata, type AccumulatorMetadata, type ScoreMetadata } from './score-metadata.js';

/** `coveredCount` counts the ground-truth vertices within the distance threshold of the estimate. */
export interface SurfaceAccumulator extends AccumulatorMetadata {
  /** The distances from the estimated points to the ground-truth surface. */
  readonly distancesM: Moments;
  /** The number of those distances that are below the threshold. */
  readonly inlierCount: number;
}

/** Distances are in meters; `precision`, `completeness` and `fscore` are fractions. */
export interface AggregateSurfaceScores extends ScoreMetadata, DistanceStatistics {
  readonly points: number;
  readonly worstSceneMean: number;
  readonly precision: number;
  readonly completeness: number;
  readonly fscore: number;
}

function averageOverScenes(scenes: readonly DistanceStatistics[]): Partial<DistanceStatistics> {
  const computeRms = (key: keyof DistanceStatistics) =>
    Math.sqrt(computeNanMean(scenes.map((scene) => scene[key] ** 2)));
  return {
    mean: computeNanMean(scenes.map(({ mean }) => mean)),
    std: computeRms('std'),
    rmse: computeRms('rmse'),
  };
}

export function aggregateSurfaceScores(accumulators: readonly SurfaceAccumulator[]): AggregateSurfaceScores {
  const metadata = aggregateMetadata(accumulators);
  const moments = accumulators.map(({ distancesM }) => distancesM);
  const scenes = moments.map((scene) => aggregateMoments([scene]));
  const points = sumBy(moments, ({ count }) => count);
  const [precision, completeness] = [sumBy(accumulators, ({ inlierCount }) => inlierCount) / points, metadata.coverage];
  return {
    ...metadata,
    points,
    ...aggregateMoments(moments),
    ...(metadata.protocol === 'segtester' && averageOverScenes(scenes)),
    worstSceneMean: Math.max(...scenes.map(({ mean }) => mean)),
    precision,
    completeness,
    fscore: (2 * precision * completeness) / (precision + completeness) || 0,
  };
}
