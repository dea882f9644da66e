// Average precision (AP) of instance masks, as ScanNet's instance benchmark defines it.
import { LABEL_SETS, type LabelClass, type LabelSetName } from '../../core/labels/labels.js';
import { countMaskOverlaps, summarizeInstances, type InstanceMask, type InstanceLabels } from './masks.js';
import { computeNanMean, sumBy } from './statistics.js';

/** Predicted masks and ground-truth instances with fewer points are ignored. */
export const MIN_INSTANCE_POINTS = 100;
/** 0.25, then 0.5 to 0.9 in steps of 0.05. */
const IOU_THRESHOLDS = [5, 10, 11, 12, 13, 14, 15, 16, 17, 18].map((twentieths) => twentieths / 20);

/** The confidences of true and of false positives. */
export interface Detections {
  readonly truePositives: number[];
  readonly falsePositives: number[];
}

/** The detections of one class in one scene. */
export interface ClassDetections {
  readonly id: number;
  /** The number of ground-truth instances with at least `MIN_INSTANCE_POINTS` points. */
  readonly targetCount: number;
  /** One entry for each of `IOU_THRESHOLDS`. */
  readonly detections: readonly Detections[];
}

/** Fractions in [0, 1]; NaN if there is no ground-truth instance. */
export interface AveragePrecisions {
  readonly ap: number;
  readonly ap50: number;
  readonly ap25: number;
}

export interface AveragePrecisionScores extends AveragePrecisions {
  readonly classes: readonly (AveragePrecisions & { id: number; name: string; targets: number })[];
}

/** Returns the classes of ScanNet20, or of NYU13 if that is `labelSet`, without wall and floor. */
export function getInstanceClasses(labelSet: LabelSetName): LabelClass[] {
  const { classes } = LABEL_SETS[labelSet === 'nyu13' ? labelSet : 'scannet20'];
  return classes.filter(({ name }) => name !== 'wall' && name !== 'floor');
}

/**
 * Classifies each mask as a true or false positive at each IoU threshold. `groundTruth` and `masks` index the ground-truth
 * vertices.
 */
export function matchDetections(
  groundTruth: InstanceLabels,
  masks: readonly InstanceMask[],
  labelSet: LabelSetName,
): ClassDetections[] {
  const ids = getInstanceClasses(labelSet).map(({ id }) => id);
  const objects = summarizeInstances(groundTruth);
  return ids.map((id) => {
    const predictions = masks
      .filter(({ label, points }) => label === id && points.length >= MIN_INSTANCE_POINTS)
      .map((mask) => {
        const ious = new Map<number, number>();
        let ignoredCount = 0;
        for (const [instance, intersection] of countMaskOverlaps(mask, groundTruth.instances)) {
          const { label, size } = objects.get(instance) ?? { label: 0, size: 0 };
          if (label === id) ious.set(instance, intersection / (mask.points.length + size - intersection));
          if (!ids.includes(label) || (label === id && size < MIN_INSTANCE_POINTS)) ignoredCount += intersection;
        }
        const bestIou = Math.max(0, ...ious.values());
        return { confidence: mask.confidence, ious, bestIou, ignoredFraction: ignoredCount / mask.points.length };
      });
    const targetInstances = [...objects].filter(([, { label, size }]) => label === id && size >= MIN_INSTANCE_POINTS);

    const detections = IOU_THRESHOLDS.map((threshold) => {
      const unused = new Set(predictions);
      const truePositives: number[] = [];
      const falsePositives = predictions
        .filter(({ bestIou, ignoredFraction }) => bestIou <= threshold && ignoredFraction <= threshold)
        .map(({ confidence }) => confidence);
      for (const [instance] of targetInstances) {
        const matches = [...unused].filter(({ ious }) => (ious.get(instance) ?? 0) > threshold);
        if (matches.length === 0) continue;
        // Only the first match is consumed, but the true positive gets the highest confidence of all matches.
        unused.delete(matches[0]);
        const [highest, ...duplicates] = matches.map(({ confidence }) => confidence).sort((a, b) => b - a);
        truePositives.push(highest);
        falsePositives.push(...duplicates);
      }
      return { truePositives, falsePositives };
    });
    return { id, targetCount: targetInstances.length, detections };
  });
}

/**
 * Integrates the precision-recall curve by the trapezoidal rule from precision 1 at recall 0, with one point for each
 * distinct confidence.
 */
function computeAveragePrecision(scenes: readonly Detections[], targetCount: number): number {
  if (targetCount === 0) return NaN;
  const ranked = scenes
    .flatMap(({ truePositives, falsePositives }) => [
      ...truePositives.map((score) => [score, 1]),
      ...falsePositives.map((score) => [score, 0]),
    ])
    .sort(([a], [b]) => b - a);
  let [area, truePositiveCount, precision, recall] = [0, 0, 1, 0];
  ranked.forEach(([score, isTruePositive], rank) => {
    truePositiveCount += isTruePositive;
    if (ranked[rank + 1]?.[0] === score) return;
    area += ((truePositiveCount / targetCount - recall) * (truePositiveCount / (rank + 1) + precision)) / 2;
    [precision, recall] = [truePositiveCount / (rank + 1), truePositiveCount / targetCount];
  });
  return area;
}

export function aggregateDetections(
  scenes: readonly (readonly ClassDetections[])[],
  labelSet: LabelSetName,
): AveragePrecisionScores {
  const classes = getInstanceClasses(labelSet).map(({ id, name }) => {
    const classDetections = scenes.flat().filter((scene) => scene.id === id);
    const targetCount = sumBy(classDetections, ({ targetCount }) => targetCount);
    const [ap25, ...areas] = IOU_THRESHOLDS.map((_, index) =>
      computeAveragePrecision(
        classDetections.map(({ detections }) => detections[index]),
        targetCount,
      ),
    );
    return { id, name, targets: targetCount, ap: computeNanMean(areas), ap50: areas[0], ap25 };
  });
  const computeClassMean = (key: keyof AveragePrecisions) => computeNanMean(classes.map((scores) => scores[key]));
  return { ap: computeClassMean('ap'), ap50: computeClassMean('ap50'), ap25: computeClassMean('ap25'), classes };
}
