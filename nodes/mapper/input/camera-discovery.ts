// Finds the camera on a live graph: samples its topics, and passes them to the resolver that bags use too.
import { posix } from 'node:path';
import { isUserError } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { TransformTree } from '../../../core/geometry/transform-tree.js';
import { CAMERA_PRESETS } from '../../../msgs/camera-presets.js';
import { getBaseName, groupStreams, isImageTopic, type TopicListing } from '../../../msgs/camera-streams.js';
import {
  findCameras,
  formatCamera,
  resolveCamera,
  resolveNamedCamera,
  type CameraTopics,
} from '../../../msgs/camera-topics.js';
import { getSdkMessageType, type RealSenseMetadata } from '../../../msgs/realsense-sdk.js';
import { CameraInfo, CompressedImage, ImageMessage } from '../../../msgs/standard.js';
import type { Bus } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { OPTIONAL_INPUT_TOPICS, TOPICS } from '../../topics.js';
import { TopicSampler } from './topic-sampler.js';

export type CameraTopicConfig = CameraTopics;

export interface DiscoveryResult {
  readonly topicConfig?: CameraTopicConfig;
  /**
   * The reason that no camera was found. `topicConfig` then holds the default inputs, for a player that waits for a
   * subscriber.
   */
  readonly problem?: string;
}

const IMAGE_INPUTS = [
  [TOPICS.rgb.name, OPTIONAL_INPUT_TOPICS.rgbCompressed.name],
  [TOPICS.depth.name, OPTIONAL_INPUT_TOPICS.depthCompressed.name],
];

/** Returns a hint that lists the cameras or image topics in `topics` that the user may have intended. */
export function formatTopicSuggestions(topics: readonly TopicListing[]): string {
  const cameras = findCameras({ topics }).map((camera) => `--camera ${formatCamera(camera)}`);
  if (cameras.length > 0) return `Available cameras: ${cameras.join(' or ')}`;
  const names = groupStreams(topics)
    .map(({ baseName }) => baseName)
    .filter((name) => !name.startsWith('/semfuse/'));
  return names.length > 0
    ? `No color and depth pair was found among the image topics: ${names.join(' ')}`
    : `No image topic has a publisher in ROS domain ${process.env.ROS_DOMAIN_ID || 0}. Is the driver running there?`;
}

/**
 * A subscription makes a driver compute and compress its images, so a stream is sampled on one topic: the named one,
 * else the raw one. Only a stream whose raw topic is absent or silent is sampled on all its transports.
 */
function selectTopicsToSample(
  topics: readonly TopicListing[],
  imageNames: readonly string[] | undefined,
  sampler: TopicSampler,
): TopicListing[] {
  const isListed = (name: string) => topics.some((topic) => topic.name === name);
  return topics.filter((topic) => {
    if (topic.name.startsWith('/semfuse/')) return false;
    if (!isImageTopic(topic)) return topic.type === CameraInfo.name || getSdkMessageType(topic) !== undefined;
    const baseName = getBaseName(topic, topics);
    if (imageNames?.includes(topic.name)) return true;
    if (imageNames && !imageNames.includes(baseName)) return false;
    return baseName === topic.name || !isListed(baseName) || (!imageNames && sampler.isSilent(baseName));
  });
}

/**
 * Resolves the camera selected by `--camera`; else the default input topics, if in use; else the only camera in the
 * graph.
 */
export class CameraDiscovery {
  readonly #sampler: TopicSampler;
  #confirmsInfos = true;

  constructor(
    private readonly bus: Bus,
    private readonly settings: Pick<MapperSettings, 'camera' | 'lossless'>,
    private readonly transforms: TransformTree,
    reporter: Reporter,
  ) {
    this.#sampler = new TopicSampler(bus, reporter);
  }

  get sdk(): RealSenseMetadata {
    return this.#sampler.sdk;
  }

  /** False while messages that could change the result of `resolveCameraTopics` are still expected. */
  get isSettled(): boolean {
    return this.#sampler.isSettled(this.#confirmsInfos);
  }

  /** Lists the graph, and starts sampling its new topics. */
  resolveCameraTopics(): DiscoveryResult {
    const { camera, lossless } = this.settings;
    const listing = this.bus.listTopics();
    const inputNames = IMAGE_INPUTS.map(([raw, compressed]) => this.#findImageInput(listing, raw, compressed));
    const usesInputs = camera === undefined && (lossless || inputNames.some((name) => name !== undefined));
    const usesDefaultNames = usesInputs && !IMAGE_INPUTS.flat().some((name) => this.#isRemapped(name));
    const imageNames = inputNames.map((name, index) => name ?? this.bus.resolveName(IMAGE_INPUTS[index][0]));
    const requestedNames = camera?.includes(',')
      ? camera.split(',').map((name) => posix.join('/', name.trim()))
      : undefined;
    // The semfuse player starts as soon as its topics have a subscriber, so they must not be sampled, and need no
    // identification.
    const isPlayer = usesDefaultNames && (lossless || this.bus.getPublisherCount(TOPICS.player) > 0);
    this.#sampler.update(
      isPlayer ? [] : selectTopicsToSample(listing, usesInputs ? imageNames : requestedNames, this.#sampler),
    );

    const topics = listing.map((topic) => ({ ...topic, sample: this.#sampler.getSample(topic.name) }));
    this.#confirmsInfos = !usesDefaultNames;
    const inputs = camera === undefined ? this.#resolveInputs(topics, imageNames) : undefined;
    if (usesInputs) return { topicConfig: inputs };
    try {
      const topicConfig = resolveCamera({ topics, transforms: this.transforms }, camera);
      if (topicConfig) return { topicConfig: this.#withDefaultInfo(topicConfig) };
    } catch (error) {
      if (!isUserError(error)) throw error;
      return { topicConfig: inputs, problem: error.message };
    }
    const command = camera && CAMERA_PRESETS[camera]?.launchCommand;
    const problem = `no camera is found. ${formatTopicSuggestions(topics)}${command ? ` To start it: ${command}` : ''}`;
    return { topicConfig: inputs, problem };
  }

  /** Call once the camera is chosen. RealSense SDK metadata that comes later is still received. */
  stopSampling(): void {
    this.#sampler.close(true);
  }

  close(): void {
    this.#sampler.close();
  }

  #isRemapped(name: string): boolean {
    const resolved = this.bus.resolveName(name);
    return resolved !== name && resolved !== posix.join(this.bus.nodeName, '..', name);
  }

  /** The full name of an input, if the user has remapped it or it has a publisher. */
  #findInput(topics: readonly TopicListing[], name: string): string | undefined {
    const resolved = this.bus.resolveName(name);
    return this.#isRemapped(name) || topics.some((topic) => topic.name === resolved) ? resolved : undefined;
  }

  #findImageInput(topics: readonly TopicListing[], rawName: string, compressedName: string): string | undefined {
    const resolved = this.bus.resolveName(rawName);
    if (topics.some(({ name }) => name === resolved)) return resolved;
    const hasTransport = topics.some((topic) => getBaseName(topic, topics) === resolved);
    if (hasTransport && !this.#isRemapped(compressedName)) return resolved;
    return this.#findInput(topics, compressedName) ?? this.#findInput(topics, rawName);
  }

  /** The inputs are subscribed to even while they have no publisher. */
  #resolveInputs(topics: readonly TopicListing[], imageNames: readonly string[]): CameraTopicConfig {
    const unpublished = imageNames
      .filter(
        (name) =>
          !topics.some((topic) => isImageTopic(topic) && [topic.name, getBaseName(topic, topics)].includes(name)),
      )
      .map((name) => ({
        name,
        type: /\/(compressed(Depth)?|zstd)$/.test(name) ? CompressedImage.name : ImageMessage.name,
      }));
    const { color, depth } = resolveNamedCamera([...topics, ...unpublished], imageNames);
    const infoName = TOPICS.cameraInfo.name;
    const colorInfo = this.#findInput(topics, infoName) ?? color.info ?? this.bus.resolveName(infoName);
    const depthInfo = this.#findInput(topics, OPTIONAL_INPUT_TOPICS.depthCameraInfo.name) ?? depth.info;
    return {
      color: { ...color, info: colorInfo },
      depth: { ...depth, info: depthInfo === colorInfo ? undefined : depthInfo },
    };
  }

  /** If the color topic has no camera info, uses the conventional `camera_info` topic in the same namespace. */
  #withDefaultInfo({ color, depth }: CameraTopicConfig): CameraTopicConfig {
    if (color.info !== undefined || this.sdk.getCameraInfo(color.name)) return { color, depth };
    const baseName = getBaseName(
      { name: color.name, type: color.compressed ? CompressedImage.name : ImageMessage.name },
      [],
    );
    return { color: { ...color, info: posix.join(baseName, '../camera_info') }, depth };
  }
}
