import { UserError } from '../../core/runtime/errors.js';
import type { ScoringProtocol } from './options.js';
import { sumBy } from './statistics.js';

/**
 * The fields common to all accumulators. An accumulator holds one scene's sufficient statistics, as finite numbers and
 * text, so that aggregating accumulators gives exactly the score over all scenes.
 */
export interface AccumulatorMetadata {
  readonly protocol: ScoringProtocol | 'evo';
  /** A description of the protocol and its thresholds. */
  readonly method: string;
  /** A description of the transform that was applied to the estimate before scoring. */
  readonly alignment: string;
  /** How many of the reference's `referenceCount` points, pixels or poses have a match in the estimate. */
  readonly coveredCount: number;
  readonly referenceCount: number;
  readonly labelSet?: string;
}

/** The fields common to all scores. */
export interface ScoreMetadata extends Pick<AccumulatorMetadata, 'protocol' | 'method' | 'alignment'> {
  /** The fraction of the reference that has a match in the estimate. */
  readonly coverage: number;
}

/** Throws if `accumulators` is empty, or if their protocols or label sets differ. */
export function aggregateMetadata(accumulators: readonly AccumulatorMetadata[]): ScoreMetadata {
  if (accumulators.length === 0) throw new UserError('there is nothing to score');
  const listDistinct = (key: keyof AccumulatorMetadata) => [
    ...new Set(accumulators.map((accumulator) => accumulator[key])),
  ];
  for (const key of ['protocol', 'labelSet'] as const) {
    if (listDistinct(key).length > 1) throw new UserError(`cannot pool scores of ${listDistinct(key).join(' and ')}`);
  }
  return {
    protocol: accumulators[0].protocol,
    method: listDistinct('method').join(', or '),
    alignment: listDistinct('alignment').join(', or '),
    coverage:
      sumBy(accumulators, ({ coveredCount }) => coveredCount) /
      sumBy(accumulators, ({ referenceCount }) => referenceCount),
  };
}
