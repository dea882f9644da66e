import { isDeepStrictEqual } from 'node:util';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { TransformTree } from '../../../core/geometry/transform-tree.js';
import type { Bus } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { TOPICS } from '../../topics.js';
import { CameraSubscriber, type ReceivedImage } from './camera-subscriber.js';
import { CameraDiscovery, type DiscoveryResult, type CameraTopicConfig } from './camera-discovery.js';

/** Listing the graph dominates an idle mapper's CPU time, so after this many unchanged polls only every Nth lists it. */
const POLL_BACKOFF = { afterPollCount: 20, stride: 4 };

export interface CameraListener {
  onPair(color: ReceivedImage, depth: ReceivedImage): void;
  onCameraInfo(): void;
  /** Called when the selected topics change, which invalidates the pairs received so far. */
  onCameraChange(): void;
}

/**
 * Subscribes to the camera that discovery resolves, and tracks changes in the ROS graph until `tryConfirm` succeeds.
 */
export class CameraSelector {
  subscriber: CameraSubscriber | undefined;
  /** A confirmed camera is never replaced, because a restarted driver publishes on the same topics. */
  isConfirmed = false;

  readonly #discovery: CameraDiscovery;
  #result: DiscoveryResult;
  #unchangedPollCount = 0;
  #isPlayer = false;

  constructor(
    private readonly bus: Bus,
    private readonly settings: MapperSettings,
    private readonly transforms: TransformTree,
    private readonly reporter: Reporter,
    private readonly listener: CameraListener,
  ) {
    this.#discovery = new CameraDiscovery(bus, settings, transforms, reporter);
    this.#result = this.#discovery.resolveCameraTopics();
    this.#subscribeTo(this.#result.topicConfig);
  }

  /** The reason that no camera is selected, if any. */
  get problem(): string | undefined {
    return this.#result.problem;
  }

  /** The topics and the latest calibration of the confirmed camera. */
  get metadata() {
    const { info: colorInfo, depthInfo, topicConfig: topics } = this.subscriber!;
    const { sdk } = this.#discovery;
    return { topics, colorInfo, depthInfo, sdk, transforms: this.transforms, isPrevalidated: this.#isPlayer };
  }

  /** DDS discovers a driver's topics one by one, so the subscription changes only after two equal results. */
  pollGraph(): void {
    if (this.isConfirmed) return;
    const pollCount = ++this.#unchangedPollCount;
    if (pollCount > POLL_BACKOFF.afterPollCount && pollCount % POLL_BACKOFF.stride > 0) return;
    const result = this.#discovery.resolveCameraTopics();
    const isUnchanged = isDeepStrictEqual(result.topicConfig, this.#result.topicConfig);
    this.#result = result;
    if (!isUnchanged) {
      this.#unchangedPollCount = 0;
    } else if (!isDeepStrictEqual(result.topicConfig, this.subscriber?.topicConfig)) {
      this.listener.onCameraChange();
      this.#subscribeTo(result.topicConfig);
    }
  }

  /** Confirms the subscribed camera if its calibration has arrived and discovery still resolves to it. */
  tryConfirm(): boolean {
    const { bus, settings } = this;
    const { topicConfig, info, depthInfo } = this.subscriber!;
    const { color, depth } = topicConfig;
    if (!settings.intrinsics && ((color.info && !info) || (depth.info && !depthInfo))) return false;
    if (!this.#discovery.isSettled) return false;
    // The camera info that would show depth to be unregistered may have been discovered after the images.
    if (
      !isDeepStrictEqual(this.#discovery.resolveCameraTopics().topicConfig, topicConfig) ||
      !this.#discovery.isSettled
    )
      return false;
    this.#result = { topicConfig };
    this.#discovery.stopSampling();
    this.#isPlayer = bus.getPublisherCount(TOPICS.player) > 0 && color.name === bus.resolveName(TOPICS.rgb.name);
    if (!this.#isPlayer) this.reporter.info(`Camera:   ${color.name} and ${depth.name}`);
    this.isConfirmed = true;
    return true;
  }

  close(): void {
    this.subscriber?.close();
    this.#discovery.close();
  }

  #subscribeTo(topicConfig: CameraTopicConfig | undefined): void {
    this.subscriber?.close();
    const handlers = {
      pair: (color: ReceivedImage, depth: ReceivedImage) => this.listener.onPair(color, depth),
      info: () => this.listener.onCameraInfo(),
    };
    this.subscriber = topicConfig && new CameraSubscriber(this.bus, topicConfig, this.settings, handlers);
  }
}
