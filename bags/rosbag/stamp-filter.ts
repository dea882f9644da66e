// Timestamp errors in a bag's image stream: outliers, late messages, and clock resets such as a simulation restart.
import { computeMedianPeriodS, CLOCK_RESET_THRESHOLD_S } from '../../core/geometry/stamps.js';

interface Stamped {
  readonly stampS: number;
}

/** A cluster of stamps is isolated if it is this many frame periods from all others. */
const MIN_ISOLATION_PERIODS = 5;
/** An outlier cluster has at most this many distinct stamps, and at most this fraction of all. */
const MAX_OUTLIERS = { count: 10, fraction: 0.2 };
/** A late message fills a gap in the frame sequence, whereas a second pass is within half a period of the first. */
const MIN_GAP_PERIODS = 0.6;

const getSlotIndex = (stampS: number): number => Math.floor(2 * stampS);

/** Splits sorted stamps at each gap over `maxGapS`. */
function splitAtGaps(sortedStampsS: readonly number[], maxGapS: number): number[][] {
  const clusters: number[][] = [];
  for (const [index, stampS] of sortedStampsS.entries()) {
    if (index === 0 || stampS - sortedStampsS[index - 1] > maxGapS) clusters.push([]);
    clusters.at(-1)!.push(stampS);
  }
  return clusters;
}

/**
 * Finds the stamps of small, isolated clusters that are unset (0) or that interrupt an otherwise increasing sequence.
 */
function findOutlierStamps(recorded: readonly Stamped[], sortedStampsS: readonly number[], periodS: number) {
  const clusters = splitAtGaps(sortedStampsS, Math.max(MIN_ISOLATION_PERIODS * periodS, CLOCK_RESET_THRESHOLD_S));
  const clusterByStamp = new Map(clusters.flatMap((cluster) => cluster.map((stampS) => [stampS, cluster] as const)));
  const isSmall = (cluster: readonly number[]) =>
    cluster.length <= Math.min(MAX_OUTLIERS.count, MAX_OUTLIERS.fraction * sortedStampsS.length);
  const outliers = new Set<number>();
  for (let start = 0, end = 0; start < recorded.length; start = end) {
    const { stampS } = recorded[start];
    const cluster = clusterByStamp.get(stampS)!;
    while (end < recorded.length && clusterByStamp.get(recorded[end].stampS) === cluster) end++;
    const [previousS, nextS] = [recorded[start - 1]?.stampS ?? -Infinity, recorded.at(end)?.stampS ?? Infinity];
    const isOutOfOrder = previousS < nextS && (stampS < previousS || stampS > nextS);
    if (!isSmall(cluster) || !(isOutOfOrder || cluster.at(-1) === 0)) continue;
    for (const item of recorded.slice(start, end)) outliers.add(item.stampS);
  }
  return outliers;
}

/** Finds the stamps that are at least `MIN_GAP_PERIODS` from both temporal neighbors. */
function findSeparatedStamps(sortedStampsS: readonly number[], periodS: number): Set<number> {
  const clusters = splitAtGaps(sortedStampsS, MIN_GAP_PERIODS * periodS);
  return new Set(clusters.filter((cluster) => cluster.length === 1).flat());
}

/**
 * Finds the first step back in time that persists: for more messages than an outlier cluster has, or from before the
 * last message to the end. After a shorter run of late messages, the stamps continue.
 */
function findClockReset(recorded: readonly Stamped[]): { fromS: number; toS: number } | undefined {
  let [latestS, behindCount] = [-Infinity, 0];
  for (const [index, { stampS }] of recorded.entries()) {
    behindCount = stampS < latestS - CLOCK_RESET_THRESHOLD_S ? behindCount + 1 : 0;
    if (behindCount > (index === recorded.length - 1 ? 1 : MAX_OUTLIERS.count))
      return { fromS: latestS, toS: recorded[index + 1 - behindCount].stampS };
    latestS = Math.max(latestS, stampS);
  }
  return undefined;
}

/**
 * Filters messages in recording order. It drops those with an outlier stamp, and after a clock reset those of a time
 * that an earlier pass covers: sorting by stamp would interleave the two passes. Late messages are kept.
 */
export function filterStampErrors<Item extends Stamped>(recorded: readonly Item[]) {
  const sortedStampsS = [...new Set(recorded.map(({ stampS }) => stampS))].sort((a, b) => a - b);
  const periodS = computeMedianPeriodS(recorded.map(({ stampS }) => stampS));
  const outliers = findOutlierStamps(recorded, sortedStampsS, periodS);
  const separatedStamps = findSeparatedStamps(sortedStampsS, periodS);
  const inliers = recorded.filter(({ stampS }) => !outliers.has(stampS));

  const [earlierSlots, repeatedSlots, retainedStampsS] = [new Set<number>(), new Set<number>(), new Set<number>()];
  const currentSlots: number[] = [];
  let previousS = -Infinity;
  const retained = inliers.filter(({ stampS }, index) => {
    const slot = getSlotIndex(stampS);
    const nextS = inliers.at(index + 1)?.stampS ?? Infinity;
    const isBehind = stampS < previousS - CLOCK_RESET_THRESHOLD_S;
    if (isBehind && separatedStamps.has(stampS)) return true;
    if (
      nextS > previousS &&
      (isBehind || (index > 0 && stampS > nextS + CLOCK_RESET_THRESHOLD_S && !separatedStamps.has(stampS)))
    )
      return false;
    if (isBehind) for (const currentSlot of currentSlots.splice(0)) earlierSlots.add(currentSlot);
    previousS = stampS;
    const isCovered = earlierSlots.has(slot) && !retainedStampsS.has(stampS);
    if (isCovered) repeatedSlots.add(slot);
    else currentSlots.push(slot);
    if (!isCovered) retainedStampsS.add(stampS);
    return !isCovered;
  });
  return {
    retained,
    clockReset: findClockReset(retained),
    isRepeatedTime: (stampS: number) => repeatedSlots.has(getSlotIndex(stampS)),
  };
}
