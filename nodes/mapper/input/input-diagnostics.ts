// Diagnoses why a camera delivers no frames, or only frames that cannot be mapped.
import type { Frame } from '../../../core/geometry/frame.js';
import { formatImageLossHint } from '../../bus/fast-dds.js';
import type { Bus } from '../../bus/bus.js';
import type { CameraSubscriber, TopicStatistics } from './camera-subscriber.js';
import { formatTopicSuggestions } from './camera-discovery.js';

export const TOPIC_TIMEOUT_MS = 2000;
const MIN_MAPPED_DEPTH_M = 0.1;
const SAMPLE_STRIDE = 101;

const hasTimedOut = ({ lastArrivalMs }: TopicStatistics): boolean =>
  performance.now() - lastArrivalMs > TOPIC_TIMEOUT_MS;

export const formatMiddlewareHint = (): string => formatImageLossHint(process.env);

/** Returns the likely cause if no image pair arrived within `TOPIC_TIMEOUT_MS` or a required camera info is missing. */
export function diagnoseMissingFrames(bus: Bus, subscriber: CameraSubscriber, needsInfo: boolean): string | undefined {
  const { topicConfig, statistics } = subscriber;
  const timedOutTopics = (['color', 'depth'] as const)
    .filter((kind) => hasTimedOut(statistics[kind]))
    .map((kind) => topicConfig[kind].name);
  if (timedOutTopics.length > 0) {
    const listing = bus.listTopics();
    const unpublishedTopics = timedOutTopics.filter((name) => !listing.some((topic) => topic.name === name));
    if (unpublishedTopics.length > 0)
      return `no publisher on ${unpublishedTopics.join(' or ')}. ${formatTopicSuggestions(listing)}`;
    const cause = hasTimedOut(statistics.info)
      ? 'The driver or the simulation may have stopped.'
      : formatMiddlewareHint();
    return `no images received on ${timedOutTopics.join(' or ')}, although it has a publisher. ${cause}`;
  }
  const missingInfo = (!subscriber.info && topicConfig.color.info) || (!subscriber.depthInfo && topicConfig.depth.info);
  if (needsInfo && missingInfo && performance.now() - subscriber.startedMs > TOPIC_TIMEOUT_MS) {
    return `images are received, but no camera info on ${missingInfo}. Remap camera_info, or pass --intrinsics FX,FY,CX,CY`;
  }
  if (!hasTimedOut(statistics.pair)) return undefined;
  const gapS = Math.abs(statistics.color.stampS - statistics.depth.stampS);
  const hint =
    gapS < 0.5 ? "Enable the driver's frame synchronization, or increase --max-gap" : 'They use different clocks';
  return (
    `the stamps on ${topicConfig.color.name} and ${topicConfig.depth.name} are ${gapS.toFixed(3)} s apart, ` +
    `and the limit for a pair is ${subscriber.maxGapS.toFixed(3)} s. ${hint}`
  );
}

/** Returns a warning unless more than 5 % of the sampled valid depths are between `MIN_MAPPED_DEPTH_M` and `maxDepthM`. */
export function diagnoseDepthRange({ depth: { data } }: Frame, maxDepthM: number): string | undefined {
  const depthsM = [];
  for (let index = 0; index < data.length; index += SAMPLE_STRIDE)
    if (data[index] > 0 && data[index] < Infinity) depthsM.push(data[index]);
  if (depthsM.length === 0) return 'the depth images contain no valid measurements. Is the lens covered?';
  const inRangeM = depthsM.filter((depthM) => depthM >= MIN_MAPPED_DEPTH_M && depthM <= maxDepthM);
  if (inRangeM.length > 0.05 * depthsM.length) return undefined;
  const medianM = Number(Float32Array.from(depthsM).sort()[depthsM.length >> 1].toPrecision(2));
  const description = `the median depth is ${medianM} m, and only ${MIN_MAPPED_DEPTH_M} to ${maxDepthM} m is mapped`;
  const unitHint = 'set --depth-scale to the depth units per meter, such as 1000 for millimeters';
  return medianM > maxDepthM && medianM < 20
    ? `${description}. Raise --max-depth or, if the unit is wrong, ${unitHint}`
    : `${description}. The depth unit is implausible: ${unitHint}`;
}
