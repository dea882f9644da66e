import { UserError } from '../core/runtime/errors.js';
import { PackedTrajectory } from '../core/geometry/packed-trajectory.js';
import { isFinitePose } from '../core/geometry/pose.js';
import type { ParsedScoreOptions as CheckedOptions, ScoreKind } from '../scoring/evaluation/request.js';
import { serializeScores, type ScoresJson } from '../scoring/serialization/scores.js';
import { aggregateTrajectoryScores, accumulateTrajectoryErrors } from '../scoring/metrics/trajectory-metrics.js';
import { LibraryBoundary } from './boundary.js';
import { fromPublicTrajectory, omitUndefined } from './conversions.js';
import type { Reporter, StampedPose } from './types.js';

export type { ScoreKind };
/** The flags of `semfuse score KIND`, in camel case. */
export type ScoreOptions<Kind extends ScoreKind> = Partial<CheckedOptions<Kind>>;
/** The output of `semfuse score KIND --json`. */
export type Scores<Kind extends ScoreKind> = ScoresJson[Kind];

export interface TrajectoryOptions {
  readonly align?: CheckedOptions<'trajectory'>['align'];
  /** The maximum stamp difference of an associated pose pair, in seconds. */
  readonly maxGapS?: number;
  /** The step of the relative pose error, measured on the estimate in `deltaUnit`. */
  readonly delta?: number;
  readonly deltaUnit?: CheckedOptions<'trajectory'>['deltaUnit'];
}

/** Scores the files at `estimate` against those at `reference`, as `semfuse score` does. */
export async function scoreFilesByKind<Kind extends ScoreKind>(
  kind: Kind,
  reference: string,
  estimate: string,
  options: ScoreOptions<Kind> = {},
  reporter?: Reporter,
): Promise<Scores<Kind>> {
  const { SCORE_OPTIONS } = await import('../scoring/evaluation/request.js');
  const boundary = new LibraryBoundary(
    reporter,
    Object.values(SCORE_OPTIONS).flatMap((schema) => Object.keys(schema.shape)),
  );
  return boundary.runOperation(async () => {
    const { scoreFiles } = await import('../scoring/evaluation/score-files.js');
    return serializeScores(kind, (await scoreFiles({ kind, reference, estimate, options }, boundary.reporter)).scores);
  });
}

/** Sorts the poses by stamp. Throws a `UserError` if a value is not finite. */
function packTrajectory(publicPoses: readonly StampedPose[]): PackedTrajectory {
  const poses = fromPublicTrajectory(publicPoses);
  const invalidPose = poses.find(({ stampS, pose }) => !Number.isFinite(stampS) || !isFinitePose(pose));
  if (invalidPose)
    throw new UserError(
      `the pose with stampS ${invalidPose.stampS} contains NaN or Infinity; omit frames that have no pose`,
    );
  return PackedTrajectory.from(poses).toSorted();
}

/**
 * Computes the ATE and RPE of in-memory trajectories, as evo does, in meters and degrees. By default poses are
 * associated by stamp and aligned rigidly.
 */
export function scoreTrajectory(
  groundTruth: readonly StampedPose[],
  estimate: readonly StampedPose[],
  options: TrajectoryOptions = {},
): Scores<'trajectory'> {
  const { align, maxGapS, delta, deltaUnit } = options;
  const accumulator = accumulateTrajectoryErrors(
    packTrajectory(groundTruth),
    packTrajectory(estimate),
    omitUndefined({ align, maxGapS, delta, deltaUnit }),
  );
  return serializeScores('trajectory', { ...aggregateTrajectoryScores([accumulator]), scale: accumulator.scale });
}
