// Resolves the RGB-D cameras among the topics of a bag or a live graph.
import { UserError } from '../core/runtime/errors.js';
import { describeStreams, findPairs, selectCameras, type StreamPair, type TopicGraph } from './camera-pairs.js';
import { CAMERA_PRESETS } from './camera-presets.js';
import { getBaseName, isImageTopic, selectBest, type ImageStream, type TopicListing } from './camera-streams.js';
import { CompressedImage } from './standard.js';

export type { TopicListing };

export interface ImageTopic {
  readonly name: string;
  readonly compressed: boolean;
  /** The camera info topic. If the camera has only one, it is color's, and depth has none. */
  readonly info: string | undefined;
}

export interface CameraTopics {
  readonly color: ImageTopic;
  readonly depth: ImageTopic;
}

function toCameraTopics({ color, depth }: Pick<StreamPair, 'color' | 'depth'>): CameraTopics {
  const toImageTopic = ({ topic }: ImageStream, info: TopicListing | undefined) => ({
    name: topic.name,
    compressed: topic.type === CompressedImage.name,
    info: info?.name,
  });
  const colorInfo = color.info ?? depth.info;
  return {
    color: toImageTopic(color, colorInfo),
    depth: toImageTopic(depth, depth.info === colorInfo ? undefined : depth.info),
  };
}

/** Returns one entry per RGB-D camera, with its best color and depth streams. */
export const findCameras = (graph: TopicGraph): CameraTopics[] => selectCameras(findPairs(graph)).map(toCameraTopics);

/** Formats the topics in the syntax of `--camera`. */
export const formatCamera = ({ color, depth }: CameraTopics): string => `${color.name},${depth.name}`;

/**
 * The camera on two named topics. A transport's name selects that transport; a base name selects the raw images, or
 * the best transport if there are none. Throws if a name is neither in `topics`.
 */
export function resolveNamedCamera(topics: readonly TopicListing[], names: readonly string[]): CameraTopics {
  const streams = describeStreams(topics);
  const images = topics.filter(isImageTopic);
  const [color, depth] = names.map((name) => {
    const isNamed = (other: string) => other === name || other === `/${name}`;
    const topic = images.find((image) => isNamed(image.name));
    const stream = streams.find(({ baseName }) =>
      topic ? baseName === getBaseName(topic, topics) : isNamed(baseName),
    );
    if (stream) return { ...stream, topic: topic ?? stream.topic };
    throw new UserError(`there are no images on ${name}, only on: ${images.map((image) => image.name).join(' ')}`);
  });
  return toCameraTopics({ color, depth });
}

function filterByChoice(pairs: readonly StreamPair[], choice: string): StreamPair[] {
  const formatPair = (pair: StreamPair) => formatCamera(toCameraTopics(pair));
  const matches = pairs.filter((pair) => formatPair(pair).includes(choice));
  if (matches.length > 0) return selectBest(matches, (pair) => [formatPair(pair).includes(`${choice}/`)]);
  return pairs.filter(
    (pair) => Object.hasOwn(CAMERA_PRESETS, choice) && CAMERA_PRESETS[choice].topicPattern.test(formatPair(pair)),
  );
}

/** `choice` is `COLOR_TOPIC,DEPTH_TOPIC`, any part of that which matches one camera, or a preset. Undefined if there is no camera. */
export function resolveCamera(graph: TopicGraph, choice?: string): CameraTopics | undefined {
  const names = choice?.split(',').map((name) => name.trim()) ?? [];
  if (names.length === 2) return resolveNamedCamera(graph.topics, names);
  const pairs = findPairs(graph);
  const cameras = selectCameras(pairs);
  if (cameras.length === 0) return undefined;
  let matches = choice === undefined ? cameras : filterByChoice(cameras, choice);
  // The choice may name streams that are not their camera's best, such as another resolution.
  if (matches.length === 0) matches = selectCameras(filterByChoice(pairs, choice!));
  if (matches.length === 1) return toCameraTopics(matches[0]);
  const problem = matches.length === 0 ? `no camera fits ${choice}` : 'there are several cameras';
  const options = cameras.map((camera) => `\n  --camera ${formatCamera(toCameraTopics(camera))}`).join('');
  throw new UserError(`${problem}. Choose one, in full or by any part that tells it from the others:${options}`);
}
