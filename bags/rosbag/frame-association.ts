// Associates each depth image of a bag with a color image by timestamp.
import { UserError } from '../../core/runtime/errors.js';
import { MAX_PAIR_GAP_S } from '../../core/geometry/image-synchronizer.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { computeMedianPeriodS, sortUniqueByStamp, findNearestStampIndex } from '../../core/geometry/stamps.js';
import type { CameraTopics } from '../../msgs/camera-topics.js';
import type { MessageIndexEntry } from './bag-index.js';
import type { MessageLocation } from './storage.js';

export interface RgbdMessagePair {
  readonly stampS: number;
  readonly color: MessageLocation;
  readonly depth: MessageLocation;
}

export function associateRgbdMessages(
  streams: readonly MessageIndexEntry[][],
  topics: CameraTopics,
  reporter: Reporter,
): RgbdMessagePair[] {
  const [colors, depths] = streams.map(sortUniqueByStamp);
  const [colorStamps, depthStamps] = [colors, depths].map((stream) => stream.map(({ stampS }) => stampS));
  const nearest = depths.map(({ stampS, location }, index) => {
    const color = colors[findNearestStampIndex(colorStamps, stampS)];
    const isMutual = findNearestStampIndex(depthStamps, color.stampS) === index;
    return { stampS, color: color.location, depth: location, gapS: Math.abs(color.stampS - stampS), isMutual };
  });
  const topicNames = `${topics.color.name} and ${topics.depth.name}`;
  const recordedCount = streams[1].length;
  if (recordedCount > 2 * depths.length) {
    throw new UserError(
      `the ${recordedCount} images on ${topics.depth.name} have only ${depths.length} different stamps`,
    );
  }
  let pairs = nearest.filter(({ gapS }) => gapS <= MAX_PAIR_GAP_S);
  if (2 * pairs.length < Math.min(colors.length, depths.length)) {
    const periodS = Math.max(computeMedianPeriodS(colorStamps), computeMedianPeriodS(depthStamps), MAX_PAIR_GAP_S);
    pairs = nearest.filter(({ gapS, isMutual }) => isMutual && gapS <= periodS);
    if (pairs.length === 0) {
      throw new UserError(
        `${topicNames} do not overlap in time: they start at ${colorStamps[0]} s and ${depthStamps[0]} s`,
      );
    }
    const maxGapMs = 1000 * pairs.reduce((maxGapS, { gapS }) => Math.max(maxGapS, gapS), 0);
    reporter.warn(
      `${topicNames} are not synchronized; color and depth timestamps differ by up to ${maxGapMs.toFixed(0)} ms`,
    );
  }
  if (pairs.length < recordedCount)
    reporter.info(
      `skipped ${recordedCount - pairs.length} of ${recordedCount} depth images that have no color image with a matching timestamp`,
    );
  return pairs;
}
