import {
  countMaskOverlaps,
  summarizeInstances,
  type InstanceMask,
  type InstanceLabels,
  type InstanceSummary,
} from './masks.js';

/**
 * A ground-truth instance with its matched prediction, or a false positive (`groundTruthCount` is 0). Label 0 is the
 * background.
 */
export interface InstanceMatch {
  readonly label: number;
  readonly groundTruthCount: number;
  readonly intersection: number;
  readonly union: number;
}

interface Candidate {
  readonly instance: number;
  readonly iou: number;
}

/** Returns the ground-truth instances that overlap `mask`, in ascending IoU, so that `pop` yields the best. */
function listCandidates(
  mask: InstanceMask,
  groundTruth: InstanceLabels,
  objects: Map<number, InstanceSummary>,
): Candidate[] {
  return [...countMaskOverlaps(mask, groundTruth.instances)]
    .filter(([instance]) => instance > 0)
    .map(([instance, intersection]) => ({
      instance,
      iou: intersection / (mask.points.length + objects.get(instance)!.size - intersection),
    }))
    .sort((a, b) => a.iou - b.iou || b.instance - a.instance);
}

/**
 * Returns each mask's ground-truth instance id, or 0. From the last mask to the first, each takes its best candidate; a
 * mask that is displaced by a higher IoU is queued again.
 */
function assignMasks(candidates: Candidate[][]): number[] {
  const assignments = new Map<number, { mask: number; iou: number }>();
  const pendingMasks = [...candidates.keys()];
  for (let mask = pendingMasks.pop(); mask !== undefined; mask = pendingMasks.pop()) {
    const best = candidates[mask].pop();
    if (!best) continue;
    const assignment = assignments.get(best.instance);
    const isBetter = !assignment || best.iou > assignment.iou;
    if (isBetter) assignments.set(best.instance, { mask, iou: best.iou });
    if (assignment) pendingMasks.push(isBetter ? assignment.mask : mask);
  }
  const assigned = candidates.map(() => 0);
  for (const [instance, { mask }] of assignments) assigned[mask] = instance;
  return assigned;
}

/**
 * Returns each point's predicted instance id: its mask's match, or a new id above the ground-truth ids. Where masks
 * overlap, the later one takes precedence.
 */
export function assignPredictedInstances(
  groundTruth: InstanceLabels,
  masks: readonly InstanceMask[],
  matchClasses: boolean,
  objects = summarizeInstances(groundTruth),
): { predicted: Uint32Array; labels: Map<number, number> } {
  const assigned = assignMasks(
    masks.map((mask) =>
      listCandidates(mask, groundTruth, objects).filter(
        ({ instance }) => !matchClasses || objects.get(instance)!.label === mask.label,
      ),
    ),
  );
  const labels = new Map([...objects].map(([instance, { label }]) => [instance, label]));
  const predicted = new Uint32Array(groundTruth.instances.length);
  let lastInstanceId = [...objects.keys()].at(-1) ?? 0;
  masks.forEach(({ label, points }, mask) => {
    const instance = assigned[mask] || ++lastInstanceId;
    if (!labels.has(instance)) labels.set(instance, label);
    for (let i = 0; i < points.length; i++) predicted[points[i]] = instance;
  });
  return { predicted, labels };
}

/**
 * Matches masks to ground-truth instances, both class-aware and class-agnostic. Points with ground-truth class 0 are
 * ignored. So are points in no instance, unless `scoresBackground` treats them as one additional instance.
 */
export function matchInstances(
  unfiltered: InstanceLabels,
  allMasks: readonly InstanceMask[],
  scoresBackground = false,
): { withClass: InstanceMatch[]; withoutClass: InstanceMatch[] } {
  const isScored = (point: number) =>
    unfiltered.labels[point] > 0 && (scoresBackground || unfiltered.instances[point] > 0);
  const instances = new Uint32Array(unfiltered.instances);
  for (let point = 0; point < instances.length; point++) if (!isScored(point)) instances[point] = 0;
  const groundTruth = { labels: unfiltered.labels, instances };
  const masks = allMasks.map((mask) => ({ ...mask, points: Array.from(mask.points).filter(isScored) }));
  const objects = summarizeInstances(groundTruth);

  const [withClass, withoutClass] = [true, false].map((matchClasses) => {
    const { predicted, labels } = assignPredictedInstances(groundTruth, masks, matchClasses, objects);
    const size = ([...labels.keys()].at(-1) ?? 0) + 1;
    const [groundTruthCounts, predictionCounts, intersections] = [0, 1, 2].map(() => new Uint32Array(size));
    for (let point = 0; point < instances.length; point++) {
      if (!isScored(point)) continue;
      groundTruthCounts[instances[point]]++;
      predictionCounts[predicted[point]]++;
      if (predicted[point] === instances[point]) intersections[instances[point]]++;
    }
    return [...(scoresBackground ? [[0, 0]] : []), ...labels]
      .map(([instanceId, label]) => ({
        label,
        groundTruthCount: groundTruthCounts[instanceId],
        intersection: intersections[instanceId],
        union: groundTruthCounts[instanceId] + predictionCounts[instanceId] - intersections[instanceId],
      }))
      .filter(({ union }) => union > 0);
  });
  return { withClass, withoutClass };
}
