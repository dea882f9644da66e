import { UserError } from '../../core/runtime/errors.js';
import { STAMP_UNITS, type StampUnit } from './options.js';
import { computeMedian } from './statistics.js';

export const toSeconds = (stamp: number, unit: StampUnit): number => stamp / 1000 ** STAMP_UNITS.indexOf(unit);

/** Returns the unit in which `stamp` is a Unix time between 1973 and 2286, if there is one. */
export function inferUnixStampUnit(stamp: number): StampUnit | undefined {
  return STAMP_UNITS.find((unit) => toSeconds(stamp, unit) > 1e8 && toSeconds(stamp, unit) < 1e10);
}

/** Returns the median difference between consecutive stamps. */
export function computeMedianInterval(stamps: Float64Array): number {
  return computeMedian(stamps.subarray(1).map((stamp, previous) => stamp - stamps[previous]));
}

function summarizeStamps(stamps: Float64Array) {
  const [first, last] = [stamps[0], stamps[stamps.length - 1]];
  const interval = computeMedianInterval(stamps);
  const areIntegers = stamps.every(Number.isInteger);
  return {
    first,
    last,
    interval,
    areIntegers,
    count: stamps.length,
    unit: inferUnixStampUnit(first),
    span: `${first} to ${last}`,
  };
}

/**
 * Throws if the stamps of the two trajectories, each sorted, have different units or do not overlap within `maxGapS`.
 */
export function assertSameClock(groundTruthStampsS: Float64Array, estimatedStampsS: Float64Array, maxGapS: number) {
  const [reference, estimate] = [summarizeStamps(groundTruthStampsS), summarizeStamps(estimatedStampsS)];
  const spans = `the reference runs from ${reference.span} and the estimate from ${estimate.span}`;
  if (reference.unit && estimate.unit && reference.unit !== estimate.unit) {
    throw new UserError(
      `the stamps are in different units, apparently ${reference.unit} and ${estimate.unit}: ${spans}`,
    );
  }
  // Clocks that start near zero overlap in any units. A different unit scales both the duration and the median
  // interval.
  const isScaledUp = (a: typeof reference, b: typeof reference) =>
    b.interval > 0 && a.last - a.first > 100 * (b.last - b.first) && a.interval > 30 * b.interval;
  if (isScaledUp(reference, estimate) || isScaledUp(estimate, reference)) {
    throw new UserError(`the stamps seem to be in different units: ${spans}`);
  }
  // Frame numbers differ from seconds only by the frame rate, and the first few would be paired.
  const hasFrameNumbers = (a: typeof reference, b: typeof reference) =>
    a.areIntegers && !b.areIntegers && a.last <= 2 * b.count && a.last - a.first > 4 * (b.last - b.first);
  if (hasFrameNumbers(reference, estimate) || hasFrameNumbers(estimate, reference)) {
    throw new UserError(`the stamps seem to be in different units, frame numbers and seconds: ${spans}`);
  }
  if (reference.first > estimate.last + maxGapS || estimate.first > reference.last + maxGapS) {
    throw new UserError(`the trajectories do not overlap in time: ${spans}`);
  }
}
