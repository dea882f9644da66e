// Pairs each depth stream with its color stream, and groups the pairs into cameras. Frames and TF decide; names break ties.
import { isDeepStrictEqual } from 'node:util';
import { isPlausibleCamera } from '../core/geometry/calibration-checks.js';
import { hasSameView } from '../core/geometry/camera.js';
import type { TransformTree } from '../core/geometry/transform-tree.js';
import {
  countCommonDeviceWords,
  countCommonSegments,
  countSharedDeviceWords,
  getDeviceWords,
  isBelowDevice,
  isNamedDerived,
  isNamedRectified,
  isNamedRegistered,
} from './camera-names.js';
import {
  compareScores,
  findCameraInfo,
  groupStreams,
  selectBest,
  type ImageStream,
  type TopicListing,
} from './camera-streams.js';
import { CompressedImage } from './standard.js';

/** The topics of a bag or a live graph, and its TF. */
export interface TopicGraph {
  readonly topics: readonly TopicListing[];
  readonly transforms?: Pick<TransformTree, 'getAncestorChain'>;
}

export interface DescribedStream extends ImageStream {
  readonly info: TopicListing | undefined;
}

export interface StreamPair {
  readonly color: DescribedStream;
  readonly depth: DescribedStream;
  readonly score: readonly number[];
}

/** Covers the rounding of a scaled calibration. Two units of one camera model usually differ by more. */
const SAME_LENS_TOLERANCE_PX = 1;

export function describeStreams(topics: readonly TopicListing[]): DescribedStream[] {
  const streams = groupStreams(topics);
  return streams.map((stream) => ({ ...stream, info: findCameraInfo(stream, streams, topics) }));
}

const hasSameFrame = (a: ImageStream, b: ImageStream): boolean => a.frameId !== undefined && a.frameId === b.frameId;
const countDeviceWords = ({ baseName }: ImageStream): number => getDeviceWords(baseName).length;
const getNameAffinity = (a: ImageStream, b: ImageStream): number => countCommonDeviceWords(a.baseName, b.baseName);
const hasSameDeviceWords = (a: ImageStream, b: ImageStream): boolean =>
  isDeepStrictEqual(getDeviceWords(a.baseName), getDeviceWords(b.baseName));
/** Whether a stream may be a depth sensor's byproduct instead of a color camera's image. */
const isByproduct = ({ isGray, baseName }: ImageStream): boolean => isGray || isNamedDerived(baseName);

/** Larger for frames that are closer in the TF tree; 0 if it does not join them. */
function countCommonAncestors({ transforms }: TopicGraph, a: ImageStream, b: ImageStream): number {
  if (!transforms || a.frameId === undefined || b.frameId === undefined) return 0;
  return new Set(transforms.getAncestorChain(a.frameId)).intersection(new Set(transforms.getAncestorChain(b.frameId)))
    .size;
}

/** The color streams of the device that produces `depth`: in its frame, else nearest in TF, else nearest by name. */
function findColorStreams(
  graph: TopicGraph,
  depth: ImageStream,
  colors: readonly DescribedStream[],
  depths: readonly ImageStream[],
): DescribedStream[] {
  const areFramesKnown = colors.every(({ frameId }) => frameId !== undefined);
  const getProximity = (color: ImageStream, other: ImageStream) =>
    [hasSameFrame(color, other), areFramesKnown && countCommonAncestors(graph, color, other)].map(Number);
  const otherSensors = depths.filter(({ frameId }) => frameId !== undefined && frameId !== depth.frameId);
  /** Positive if `other` is nearer to `color` than `depth` is. */
  const compareProximity = (color: ImageStream, other: ImageStream) =>
    compareScores(getProximity(color, other), getProximity(color, depth));

  const nearest = selectBest(colors, (color) => [
    ...getProximity(color, depth),
    getNameAffinity(color, depth),
    countSharedDeviceWords(color.baseName, depth.baseName),
  ]);
  // A stereo device has a gray image in the depth frame. Its color camera is preferred, if no other sensor may own it.
  const preferred = colors.filter(
    (color) =>
      getNameAffinity(color, depth) === countDeviceWords(color) &&
      nearest.every(
        (other) =>
          isByproduct(other) &&
          color.penalty < other.penalty &&
          getNameAffinity(color, depth) >= getNameAffinity(other, depth),
      ) &&
      otherSensors.every((other) => compareProximity(color, other) < 0),
  );
  if (preferred.length > 0) return preferred;
  // Color belongs to its nearest depth sensor, unless the names assign it to the device of `depth`.
  return nearest.filter(
    (color) =>
      hasSameDeviceWords(color, depth) ||
      otherSensors.every(
        (other) => compareProximity(color, other) <= 0 || getNameAffinity(color, depth) > getNameAffinity(color, other),
      ),
  );
}

/** Higher for the pair that needs fewer assumptions and less processing. */
function scorePair(graph: TopicGraph, color: DescribedStream, depth: DescribedStream): number[] {
  const sum = (getValue: (stream: DescribedStream) => number | boolean) =>
    Number(getValue(color)) + Number(getValue(depth));
  return [
    -depth.penalty,
    -color.penalty,
    sum(({ topic }) => topic.sample !== undefined),
    sum(({ info }) => info !== undefined),
    Number(hasSameFrame(color, depth)),
    countCommonAncestors(graph, color, depth),
    -countDeviceWords(color),
    -sum((stream) => countDeviceWords(stream) - countCommonDeviceWords(color.baseName, depth.baseName)),
    -sum((stream) => countDeviceWords(stream) - countCommonDeviceWords(stream.baseName, stream.info?.name ?? '')),
    Number(isNamedRegistered(depth.baseName)),
    -sum(({ topic }) => topic.type === CompressedImage.name),
    sum(({ baseName }) => isNamedRectified(baseName)),
    countCommonSegments(color.baseName, depth.baseName),
  ];
}

export function findPairs(graph: TopicGraph): StreamPair[] {
  const { color: colors = [], depth: depths = [] } = Object.groupBy(
    describeStreams(graph.topics),
    ({ role }) => role ?? 'other',
  );
  const pairs = depths.flatMap((depth) => {
    const candidates = findColorStreams(graph, depth, colors, depths);
    return candidates.map((color) => {
      const isLinked =
        hasSameFrame(color, depth) ||
        hasSameDeviceWords(color, depth) ||
        getNameAffinity(color, depth) > 0 ||
        (candidates.length === 1 && countCommonAncestors(graph, color, depth) > 0);
      return { color, depth, isLinked, score: scorePair(graph, color, depth) };
    });
  });
  // Prefer linked pairs, so that an unrelated webcam and depth-only sensor do not form a second camera.
  return selectBest(pairs, ({ isLinked }) => [isLinked]);
}

function haveDifferentLenses(a: DescribedStream, b: DescribedStream): boolean {
  const cameras = [a, b].flatMap(({ info }) => info?.sample?.camera ?? []).filter(isPlausibleCamera);
  const [larger, smaller] = cameras.toSorted((first, second) => second.width - first.width);
  return cameras.length === 2 && !hasSameView(larger, smaller, SAME_LENS_TOLERANCE_PX);
}

/** Equal frames alone do not identify a sensor, since two instances of a driver often keep its default frame names. */
const areEquivalent = (a: DescribedStream, b: DescribedStream): boolean =>
  a.frameId === b.frameId && hasSameDeviceWords(a, b) && !haveDifferentLenses(a, b);

/** Whether `color` is `original` in another format, or a republished or processed copy of it. */
function isCopyOf(color: DescribedStream, original: DescribedStream): boolean {
  if (areEquivalent(color, original)) return true;
  if (color.frameId !== undefined && !hasSameFrame(color, original)) return false;
  if (color.frameId !== undefined && color.info !== undefined && color.info === original.info) return true;
  return (
    isBelowDevice(color.baseName, original.baseName) &&
    (isNamedDerived(color.baseName) || !haveDifferentLenses(color, original))
  );
}

/** Whether `pair` is an alternative from the camera of `better`, which has the higher score. */
function isAlternativeTo({ color, depth }: StreamPair, better: StreamPair): boolean {
  if (depth === better.depth) return true;
  // One device's depth, once in its color frame and once in the frame of its gray or resampled image.
  if (isByproduct(color) && color.penalty > better.color.penalty && hasSameDeviceWords(depth, better.depth))
    return true;
  // Depth in the color frame from another producer, such as a network, does not replace the device's own depth.
  const isFromOtherProducer =
    hasSameFrame(better.color, better.depth) &&
    !hasSameFrame(color, depth) &&
    depth.penalty <= better.depth.penalty &&
    !isNamedRegistered(better.depth.baseName) &&
    (getNameAffinity(color, better.depth) < getNameAffinity(color, depth) ||
      isBelowDevice(better.depth.baseName, depth.baseName));
  return !isFromOtherProducer && isCopyOf(color, better.color);
}

/** The best pair of each camera. */
export function selectCameras(pairs: readonly StreamPair[]): StreamPair[] {
  return pairs.filter(
    (pair, index) =>
      !pairs.some((other, otherIndex) => {
        const order = compareScores(other.score, pair.score);
        if (order !== 0) return order > 0 && isAlternativeTo(pair, other);
        return otherIndex < index && areEquivalent(pair.color, other.color) && areEquivalent(pair.depth, other.depth);
      }),
  );
}
