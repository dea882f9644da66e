// Association of two trajectories by timestamp.
import { UserError } from '../../core/runtime/errors.js';
import type { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import type { Pose } from '../../core/geometry/pose.js';
import { findNearestStampIndex } from '../../core/geometry/stamps.js';
import { assertSameClock } from './clocks.js';

/** The fewest pairs that determine a rigid alignment from positions. */
export const MIN_POSE_PAIRS = 3;
/** The association tolerance of the TUM RGB-D benchmark. */
export const MAX_STAMP_GAP_S = 0.02;

/** Associated poses in time order. They are read on demand, so a pair costs only its two indices. */
export interface PosePairs {
  readonly length: number;
  readonly getGroundTruthPose: (pairIndex: number) => Pose;
  readonly getEstimatedPose: (pairIndex: number) => Pose;
  readonly getGroundTruthStampS: (pairIndex: number) => number;
  readonly getEstimatedStampS: (pairIndex: number) => number;
}

/**
 * Pairs each pose of the shorter trajectory with the other's nearest in time, if within `maxGapS`, as evo does. Both
 * must be sorted by stamp.
 */
export function pairPoses(groundTruth: PackedTrajectory, estimate: PackedTrajectory, maxGapS: number): PosePairs {
  const isGroundTruthShorter = groundTruth.length < estimate.length;
  const [shorter, longer] = isGroundTruthShorter ? [groundTruth, estimate] : [estimate, groundTruth];
  const shorterIndices = new Uint32Array(shorter.length);
  const longerIndices = new Uint32Array(shorter.length);
  let length = 0;
  shorter.stampsS.forEach((stampS, index) => {
    const nearest = findNearestStampIndex(longer.stampsS, stampS);
    if (Math.abs(longer.stampsS[nearest] - stampS) > maxGapS) return;
    shorterIndices[length] = index;
    longerIndices[length++] = nearest;
  });
  const [groundTruthIndices, estimateIndices] = isGroundTruthShorter
    ? [shorterIndices, longerIndices]
    : [longerIndices, shorterIndices];
  return {
    length,
    getGroundTruthPose: (pairIndex) => groundTruth.getPose(groundTruthIndices[pairIndex]),
    getEstimatedPose: (pairIndex) => estimate.getPose(estimateIndices[pairIndex]),
    getGroundTruthStampS: (pairIndex) => groundTruth.stampsS[groundTruthIndices[pairIndex]],
    getEstimatedStampS: (pairIndex) => estimate.stampsS[estimateIndices[pairIndex]],
  };
}

/** As `pairPoses`, but throws if the trajectories have different clocks or give fewer than `minPairCount` pairs. */
export function requirePosePairs(
  groundTruth: PackedTrajectory,
  estimate: PackedTrajectory,
  maxGapS: number,
  minPairCount = MIN_POSE_PAIRS,
): PosePairs {
  if (groundTruth.length === 0 || estimate.length === 0) {
    throw new UserError(`the ${groundTruth.length === 0 ? 'reference' : 'estimate'} has no poses`);
  }
  assertSameClock(groundTruth.stampsS, estimate.stampsS, maxGapS);
  const pairs = pairPoses(groundTruth, estimate, maxGapS);
  if (pairs.length >= minPairCount) return pairs;
  throw new UserError(
    `only ${pairs.length} poses pair up within ${maxGapS} s, and a score needs ${minPairCount}; the reference has ${groundTruth.length} and the estimate ${estimate.length}`,
  );
}

/** Returns a view of `pairs` that applies `transform` to each estimated pose when it is read. */
export function mapEstimatedPoses(pairs: PosePairs, transform: (pose: Pose) => Pose): PosePairs {
  return { ...pairs, getEstimatedPose: (pairIndex) => transform(pairs.getEstimatedPose(pairIndex)) };
}
