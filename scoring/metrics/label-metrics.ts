import { LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import { ConfusionMatrix, type ConfusionCounts, type LabelScores } from './confusion.js';
import { computeNanMean, sumBy } from './statistics.js';
import { aggregateMetadata, type AccumulatorMetadata, type ScoreMetadata } from './score-metadata.js';

/** The contribution of one scene or image to the label scores. */
export interface LabelAccumulator extends AccumulatorMetadata {
  readonly labelSet: LabelSetName;
  readonly confusion: ConfusionCounts;
}

export interface AggregateLabelScores extends LabelScores, ScoreMetadata {
  readonly labelSet: LabelSetName;
  /** Summed over all scenes, for every protocol. */
  readonly confusion: ConfusionCounts;
}

/** Counts the points with a nonzero `expected` label, and those among them whose index in `points` is not -1. */
export function countCoveredPoints(
  expected: Uint16Array,
  points: Int32Array,
): Pick<AccumulatorMetadata, 'coveredCount' | 'referenceCount'> {
  let [coveredCount, referenceCount] = [0, 0];
  for (let i = 0; i < expected.length; i++) {
    if (expected[i] === 0) continue;
    referenceCount++;
    if (points[i] >= 0) coveredCount++;
  }
  return { coveredCount, referenceCount };
}

/**
 * segtester's averaging: scenes are weighted equally, and "unlabeled" is a class with IoU 0 in a scene where it is
 * predicted.
 */
function averageOverScenes(pooled: LabelScores, accumulators: readonly LabelAccumulator[]): LabelScores {
  const scenes = accumulators.map(({ labelSet, confusion }) => {
    const { classes, fiou } = new ConfusionMatrix(LABEL_SETS[labelSet]).addCounts(confusion).computeScores();
    const ious = classes.map(({ iou }) => iou);
    const unlabeledIou = confusion.slice(1).some((row) => row[0] > 0) ? 0 : NaN;
    return { ious, fiou, miou: computeNanMean([...ious, unlabeledIou]) };
  });
  return {
    ...pooled,
    miou: computeNanMean(scenes.map(({ miou }) => miou)),
    fiou: computeNanMean(scenes.map(({ fiou }) => fiou)),
    classes: pooled.classes.map((scores, index) => ({
      ...scores,
      iou: computeNanMean(scenes.map(({ ious }) => ious[index])),
    })),
  };
}

/** Sums accumulators with the same protocol and label set, such as those of one scene's frames. */
export function mergeLabelAccumulators(accumulators: readonly LabelAccumulator[]): LabelAccumulator {
  const { method, alignment } = aggregateMetadata(accumulators);
  const [{ protocol, labelSet }] = accumulators;
  const confusion = new ConfusionMatrix(LABEL_SETS[labelSet]);
  for (const accumulator of accumulators) confusion.addCounts(accumulator.confusion);
  const [coveredCount, referenceCount] = [
    sumBy(accumulators, ({ coveredCount }) => coveredCount),
    sumBy(accumulators, ({ referenceCount }) => referenceCount),
  ];
  return { protocol, method, alignment, coveredCount, referenceCount, labelSet, confusion: confusion.getCounts() };
}

/** Computes the label scores of one or more scenes. */
export function aggregateLabelScores(accumulators: readonly LabelAccumulator[]): AggregateLabelScores {
  const { labelSet, confusion, protocol } = mergeLabelAccumulators(accumulators);
  const pooled = new ConfusionMatrix(LABEL_SETS[labelSet]).addCounts(confusion).computeScores();
  const scores = protocol === 'segtester' ? averageOverScenes(pooled, accumulators) : pooled;
  return { ...aggregateMetadata(accumulators), labelSet, ...scores, confusion };
}
