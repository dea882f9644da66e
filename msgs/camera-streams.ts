// Groups the topics of a bag or a live graph into image streams, and associates each stream with its camera info.
import { hasSameSize, type ImageSize } from '../core/geometry/calibration-checks.js';
import type { Camera } from '../core/geometry/camera.js';
import {
  countCommonDeviceWords,
  countCommonSegments,
  countCommonWords,
  getDeviceWords,
  getNamedContent,
  isNamedGray,
  isNamedRegistered,
  isNamedSecondary,
} from './camera-names.js';
import { getStatedCamera } from './cameras.js';
import { getImageEncoding, isCompressed, type AnyImage } from './compressed-images.js';
import { CameraInfo, CompressedImage, ImageMessage } from './standard.js';

/** The properties of a topic, sampled from one of its messages. */
export interface TopicSample {
  readonly frameId: string;
  /**
   * The uncompressed image's encoding. Undefined for camera info, and for a compressed image that cannot be decoded.
   */
  readonly encoding?: string;
  readonly size?: ImageSize;
  /** The intrinsics of a camera info. */
  readonly camera?: Camera;
}

export interface TopicListing {
  readonly name: string;
  readonly type: string;
  /** Undefined while no message has been received. */
  readonly sample?: TopicSample;
}

/** An image topic together with the topics of its transports. */
export interface ImageStream {
  readonly baseName: string;
  /** The preferred transport. */
  readonly topic: TopicListing;
  /** Undefined if no message has been received, or its `frame_id` is empty. */
  readonly frameId: string | undefined;
  readonly role: 'color' | 'depth' | undefined;
  readonly isGray: boolean;
  /** Lower is better: how far the stream is from being a camera's primary color or depth. */
  readonly penalty: number;
}

/** Transports that can be decoded, best first. */
const TRANSPORTS = ['', '/zstd', '/compressedDepth', '/compressed'];
const DEPTH_ENCODING = /^(16UC1|32FC1|mono16)$/;
const GRAY_ENCODING = /^(mono8|8UC1)$/;
/** OpenCV matrix types other than those of 8-bit color. */
const NON_COLOR_ENCODING = /^(?!8UC[134]$)\d+[USF]C\d*$/;

export const isImageTopic = ({ type }: TopicListing): boolean =>
  type === ImageMessage.name || type === CompressedImage.name;

/** tf2 ignores the leading slash that ROS 1 allowed. */
export const normalizeFrameId = (frameId: string): string => frameId.replace(/^\//, '');

export function sampleMessage(message: AnyImage | CameraInfo): TopicSample {
  const frameId = normalizeFrameId(message.header.frame_id);
  if ('k' in message) return { frameId, camera: getStatedCamera(message) };
  const size = isCompressed(message) ? undefined : { width: message.width, height: message.height };
  return { frameId, encoding: getImageEncoding(message), size };
}

/** Lexicographic; positive if `a` is higher. */
export const compareScores = (a: readonly number[], b: readonly number[]): number =>
  a.map((value, index) => value - b[index]).find((difference) => difference !== 0) ?? 0;

/** The items with the highest score, in their order. */
export function selectBest<Item>(items: readonly Item[], getScore: (item: Item) => (number | boolean)[]): Item[] {
  const scores = items.map((item) => getScore(item).map(Number));
  const highest = scores.toSorted(compareScores).at(-1);
  return items.filter((_, index) => compareScores(scores[index], highest!) === 0);
}

export function getBaseName({ name, type }: TopicListing, topics: readonly TopicListing[]): string {
  if (type !== CompressedImage.name) return name;
  const parent = name.replace(/\/[^/]*$/, '');
  const isTransport =
    TRANSPORTS.includes(name.slice(parent.length)) ||
    topics.some((topic) => topic.name === parent && topic.type === ImageMessage.name);
  return isTransport ? parent : name;
}

function getRole(baseName: string, encoding: string | undefined): ImageStream['role'] {
  const content = getNamedContent(baseName);
  if (content === 'auxiliary' || baseName.startsWith('/semfuse/')) return undefined;
  if (encoding === undefined) return content ?? 'color';
  if (DEPTH_ENCODING.test(encoding)) return 'depth';
  return NON_COLOR_ENCODING.test(encoding) ? undefined : 'color';
}

function createStream(baseName: string, transports: readonly TopicListing[]): ImageStream {
  const getOrder = ({ name }: TopicListing) => TRANSPORTS.indexOf(name.slice(baseName.length));
  const ordered = transports.toSorted((a, b) => getOrder(a) - getOrder(b));
  const sample = ordered.find((topic) => topic.sample?.encoding)?.sample;
  const role = getRole(baseName, sample?.encoding);
  // image_transport advertises every plugin for every image, also those that cannot encode it.
  const decodable = ordered.filter(
    (topic) =>
      getOrder(topic) >= 0 &&
      (!topic.sample || topic.sample.encoding !== undefined) &&
      !(role === 'color' && topic.name.endsWith('/compressedDepth')),
  );
  const topic = decodable.find((candidate) => candidate.sample) ?? decodable.at(0);
  const isGray = sample ? GRAY_ENCODING.test(sample.encoding!) : isNamedGray(baseName);
  const penalty =
    role === 'depth'
      ? Number(getNamedContent(baseName) !== 'depth') * (sample?.encoding === 'mono16' ? 2 : 1)
      : 2 * Number(isGray) + Number(isNamedSecondary(baseName));
  const frameId = (topic ?? ordered[0]).sample?.frameId || undefined;
  return { baseName, topic: topic ?? ordered[0], frameId, role: topic && role, isGray, penalty };
}

/** Returns the image streams sorted by name, so that the result is independent of the discovery order. */
export function groupStreams(topics: readonly TopicListing[]): ImageStream[] {
  const transportsByBaseName = Map.groupBy(topics.filter(isImageTopic), (topic) => getBaseName(topic, topics));
  return [...transportsByBaseName.keys()].sort().map((name) => createStream(name, transportsByBaseName.get(name)!));
}

/** Whether the names alone allow `infoName` to describe `imageName`. Unregistered depth has intrinsics of its own. */
function areNamesCompatible(infoName: string, imageName: string): boolean {
  if (countCommonDeviceWords(infoName, imageName) < getDeviceWords(infoName).length) return false;
  const isUnregistered = (name: string) => getNamedContent(name) === 'depth' && !isNamedRegistered(name);
  const isInParentNamespace = imageName.startsWith(infoName.replace(/[^/]*$/, ''));
  return (
    isInParentNamespace ||
    (getNamedContent(infoName) ?? 'color') === 'color' ||
    (isUnregistered(infoName) === isUnregistered(imageName) && getNamedContent(infoName) === getNamedContent(imageName))
  );
}

const isSibling = (info: TopicListing, { baseName }: ImageStream): boolean =>
  info.name === baseName.replace(/[^/]*$/, 'camera_info');
const isInFrame = ({ sample }: TopicListing, { frameId }: ImageStream): boolean =>
  frameId !== undefined && sample?.frameId === frameId;

/**
 * The camera infos that may describe `stream`, from the first of these groups that has any:
 * 1. Those in its frame.
 * 2. Those with a compatible name whose frame is unknown or is that of no image, as in simulators that stamp camera
 *    info with the sensor's scoped name; and its sibling, unless that is also the sibling of an image in its own frame.
 */
function findInfoCandidates(stream: ImageStream, streams: readonly ImageStream[], allInfos: readonly TopicListing[]) {
  // Some drivers leave the depth sensor's frame on registered images, to which that sensor's intrinsics do not apply.
  const isRegistered = stream.role === 'depth' && isNamedRegistered(stream.baseName);
  const describesSensor = ({ name }: TopicListing) =>
    !isNamedRegistered(name) && (getNamedContent(name) ?? 'color') !== 'color';
  const infos = allInfos.filter((info) => !isRegistered || isSibling(info, stream) || !describesSensor(info));
  const inFrame = infos.filter(
    (info) => isInFrame(info, stream) || (isRegistered && isNamedRegistered(info.name) && isSibling(info, stream)),
  );
  if (inFrame.length > 0) return inFrame;
  return infos.filter((info) => {
    const streamsInFrame = stream.frameId === undefined ? [] : streams.filter((other) => isInFrame(info, other));
    if (streamsInFrame.length === 0) return areNamesCompatible(info.name, stream.baseName);
    return isSibling(info, stream) && !streamsInFrame.some((other) => isSibling(info, other));
  });
}

/** The camera info topic of `stream`. Names and sizes break ties between the candidates. */
export function findCameraInfo(
  stream: ImageStream,
  streams: readonly ImageStream[],
  topics: readonly TopicListing[],
): TopicListing | undefined {
  const { baseName } = stream;
  const infos = topics.filter(({ type }) => type === CameraInfo.name).sort((a, b) => (a.name < b.name ? -1 : 1));
  const candidates = findInfoCandidates(stream, streams, infos);
  const imageSize = stream.topic.sample?.size;
  return selectBest(candidates, ({ name, sample }) => [
    countCommonSegments(name, baseName),
    countCommonWords(name, baseName),
    !!imageSize && !!sample?.camera && hasSameSize(imageSize, sample.camera),
    getNamedContent(name) === stream.role,
    getNamedContent(name) !== 'depth',
    -name.length,
  ]).at(0);
}
