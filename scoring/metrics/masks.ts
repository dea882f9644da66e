/** One predicted instance. Masks may overlap. */
export interface InstanceMask {
  readonly label: number;
  readonly confidence: number;
  /** Unique point indices. */
  readonly points: ArrayLike<number>;
}

/** Each point's class id, and its 1-based instance id or 0 for none. */
export interface InstanceLabels {
  readonly labels: ArrayLike<number>;
  readonly instances: ArrayLike<number>;
}

export interface InstanceSummary {
  /** The majority class of the instance's points. */
  readonly label: number;
  readonly size: number;
}

/** Returns the class and size of each instance, in ascending id order. Id 0 is not an instance. */
export function summarizeInstances({ labels, instances }: InstanceLabels): Map<number, InstanceSummary> {
  const votes: number[][] = [];
  for (let point = 0; point < instances.length; point++) {
    if (instances[point] === 0) continue;
    const counts = (votes[instances[point]] ??= []);
    counts[labels[point]] = (counts[labels[point]] ?? 0) + 1;
  }
  const objects = new Map<number, InstanceSummary>();
  votes.forEach((counts, instance) => {
    const maxCount = counts.reduce((a, b) => Math.max(a, b));
    objects.set(instance, { label: counts.indexOf(maxCount), size: counts.reduce((a, b) => a + b) });
  });
  return objects;
}

/** Returns the number of the mask's points in each of `instances`, including id 0. */
export function countMaskOverlaps({ points }: InstanceMask, instances: ArrayLike<number>): Map<number, number> {
  const overlaps = new Map<number, number>();
  for (let i = 0; i < points.length; i++) {
    const instance = instances[points[i]];
    overlaps.set(instance, (overlaps.get(instance) ?? 0) + 1);
  }
  return overlaps;
}

/**
 * Converts masks of `pointCount` points to masks of sample indices. `sampledPoints` holds each sample's point index, or -1.
 */
export function resampleMasks(
  masks: readonly InstanceMask[],
  pointCount: number,
  sampledPoints: Int32Array,
): InstanceMask[] {
  const firstSample = new Int32Array(pointCount).fill(-1);
  const nextSample = new Int32Array(sampledPoints.length);
  sampledPoints.forEach((point, sample) => {
    if (point < 0) return;
    nextSample[sample] = firstSample[point];
    firstSample[point] = sample;
  });
  return masks.map((mask) => {
    const points: number[] = [];
    for (let i = 0; i < mask.points.length; i++) {
      for (let sample = firstSample[mask.points[i]]; sample >= 0; sample = nextSample[sample]) points.push(sample);
    }
    return { ...mask, points };
  });
}

/** Returns the mean of `confidences` over `points`, or 1 if `confidences` is undefined. */
export function computeMeanConfidence(points: readonly number[], confidences?: Float32Array): number {
  return confidences ? points.reduce((total, point) => total + (confidences[point] || 0), 0) / points.length : 1;
}

/** Converts per-point instance ids to one mask for each instance. */
export function createInstanceMasks(instanceLabels: InstanceLabels, confidences?: Float32Array): InstanceMask[] {
  const masks = new Map(
    [...summarizeInstances(instanceLabels)].map(([instance, { label }]) => [
      instance,
      { label, points: [] as number[] },
    ]),
  );
  for (let point = 0; point < instanceLabels.instances.length; point++)
    masks.get(instanceLabels.instances[point])?.points.push(point);
  return [...masks.values()].map((mask) => ({ ...mask, confidence: computeMeanConfidence(mask.points, confidences) }));
}
