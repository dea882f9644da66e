import { LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import { aggregateDetections, type ClassDetections, type AveragePrecisionScores } from './average-precision.js';
import type { InstanceMatch } from './greedy-matcher.js';
import { computeNanMean, sumValues, sumBy } from './statistics.js';
import { aggregateMetadata, type AccumulatorMetadata, type ScoreMetadata } from './score-metadata.js';

export interface InstanceAccumulator extends AccumulatorMetadata {
  readonly labelSet: LabelSetName;
  readonly withClass: readonly InstanceMatch[];
  readonly withoutClass: readonly InstanceMatch[];
  /** Absent in 2D. */
  readonly detections?: readonly ClassDetections[];
}

/** The label metrics, with each ground-truth instance and each false positive treated as a separate class. */
interface OverlapScores {
  readonly points: number;
  readonly accuracy: number;
  readonly miou: number;
  readonly fiou: number;
}

export interface MatchScores extends OverlapScores {
  readonly classes: readonly (OverlapScores & { id: number; name: string })[];
}

export interface AggregateInstanceScores extends ScoreMetadata, AveragePrecisionScores {
  readonly labelSet: LabelSetName;
  /** The greedy matcher's class-aware and class-agnostic scores. */
  readonly withClass: MatchScores;
  readonly withoutClass: MatchScores;
}

/**
 * Accuracy is computed over all points, and the IoUs are means over `groups`. Only segtester has more than one group.
 */
function computeOverlapScores(groups: readonly (readonly InstanceMatch[])[]): OverlapScores {
  const computeIou = ({ intersection, union }: InstanceMatch) => intersection / union;
  const points = sumBy(groups.flat(), ({ groundTruthCount }) => groundTruthCount);
  return {
    points,
    accuracy: sumBy(groups.flat(), ({ intersection }) => intersection) / points,
    miou: computeNanMean(groups.map((matches) => computeNanMean(matches.map(computeIou)))),
    fiou: computeNanMean(
      groups.map(
        (matches) =>
          sumValues(matches.map((match) => match.groundTruthCount * computeIou(match))) /
          sumBy(matches, ({ groundTruthCount }) => groundTruthCount),
      ),
    ),
  };
}

export function aggregateInstanceScores(accumulators: readonly InstanceAccumulator[]): AggregateInstanceScores {
  const metadata = aggregateMetadata(accumulators);
  const [{ labelSet }] = accumulators;
  const [withClass, withoutClass] = (['withClass', 'withoutClass'] as const).map((matchMode) => {
    const scenes = accumulators.map((accumulator) => accumulator[matchMode]);
    const groups = metadata.protocol === 'segtester' ? scenes : [scenes.flat()];
    const classes = LABEL_SETS[labelSet].classes.map(({ id, name }) => ({
      id,
      name,
      ...computeOverlapScores(groups.map((matches) => matches.filter(({ label }) => label === id))),
    }));
    return { ...computeOverlapScores(groups), classes };
  });
  const precision = aggregateDetections(
    accumulators.map(({ detections = [] }) => detections),
    labelSet,
  );
  return { ...metadata, labelSet, ...precision, withClass, withoutClass };
}
