import { interpolatePose, type Pose, type StampedPose } from './pose.js';

/** Upper bound of a ROS stamp, whose seconds are an int32. */
export const MAX_STAMP_S = 2 ** 31;
/** A backward time step larger than this is a clock reset. A smaller one is a late message or a clock adjustment. */
export const CLOCK_RESET_THRESHOLD_S = 0.25;

/** Sorts `items` by stamp, keeping only the first of those with equal stamps. */
export function sortUniqueByStamp<Item extends { stampS: number }>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => a.stampS - b.stampS).filter(({ stampS }, i, all) => stampS !== all[i - 1]?.stampS);
}

/** The median of the forward steps between consecutive stamps, which ignores clock jumps. 0 if there is none. */
export function computeMedianPeriodS(stampsS: readonly number[]): number {
  const stepsS = Float64Array.from(stampsS.slice(1), (stampS, index) => stampS - stampsS[index]);
  const forwardStepsS = stepsS.filter((stepS) => stepS > 0).sort();
  return forwardStepsS[(forwardStepsS.length - 1) >> 1] ?? 0;
}

/** Binary search for the first index whose stamp is at least `stampS`. */
function findLowerBound(count: number, getStamp: (index: number) => number, stampS: number): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (getStamp(middle) < stampS) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Returns the index of the stamp nearest to `stampS`. `stampsS` must be ascending and non-empty. Ties select the
 * earlier.
 */
export function findNearestStampIndex(stampsS: ArrayLike<number>, stampS: number): number {
  const after = Math.min(
    findLowerBound(stampsS.length, (index) => stampsS[index], stampS),
    stampsS.length - 1,
  );
  return after > 0 && stampS - stampsS[after - 1] <= stampsS[after] - stampS ? after - 1 : after;
}

/**
 * Interpolates `poses`, which are sorted by stamp, at `stampS`. Undefined unless a stamp matches exactly or both
 * neighbors are within `maxGapS`.
 */
export function interpolatePoseAtStamp(
  poses: readonly StampedPose[],
  stampS: number,
  maxGapS: number,
): Pose | undefined {
  const index = findLowerBound(poses.length, (poseIndex) => poses[poseIndex].stampS, stampS);
  if (index === poses.length) return undefined;
  const after = poses[index];
  if (after.stampS === stampS) return after.pose;
  const before = poses[index - 1] as StampedPose | undefined;
  if (!before || Math.max(stampS - before.stampS, after.stampS - stampS) > maxGapS) return undefined;
  return interpolatePose(before.pose, after.pose, (stampS - before.stampS) / (after.stampS - before.stampS));
}
