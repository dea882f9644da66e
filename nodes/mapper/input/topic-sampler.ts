// Receives the first messages of a live graph's camera topics, whose encodings and frames the topic list does not show.
import { isUserError } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { CameraInfoHistory } from '../../../msgs/camera-info-history.js';
import { sampleMessage, type TopicListing, type TopicSample } from '../../../msgs/camera-streams.js';
import type { MessageType } from '../../../msgs/codec.js';
import type { AnyImage } from '../../../msgs/compressed-images.js';
import { getSdkMessageType, RealSenseMetadata } from '../../../msgs/realsense-sdk.js';
import { CameraInfo, CompressedImage, ImageMessage } from '../../../msgs/standard.js';
import type { Bus } from '../../bus/bus.js';

/** Drivers advertise topics on which they never publish. Sampling ends this long after its last progress. */
const SAMPLE_TIMEOUT_MS = 2000;
/**
 * A topic is silent if it has no message for this long after both its subscription and the first message on any topic.
 */
const SILENCE_TIMEOUT_MS = 1000;
/** A volatile publisher logs a QoS warning for a transient-local subscriber, so one is added only after this delay. */
export const LATCHED_DELAY_MS = 500;

interface Probe {
  readonly topic: TopicListing;
  readonly unsubscribers: (() => void)[];
  readonly infoHistory: CameraInfoHistory;
  readonly subscribedMs: number;
  sample?: TopicSample;
  isComplete: boolean;
  hasLatchedSubscription: boolean;
}

export class TopicSampler {
  readonly sdk = new RealSenseMetadata();
  readonly #probes = new Map<string, Probe>();
  #lastProgressMs = performance.now();
  #firstMessageMs = Infinity;

  constructor(
    private readonly bus: Bus,
    private readonly reporter: Reporter,
  ) {}

  /** Subscribes to those of `topics` that are new, and ends the subscriptions to all other topics. */
  update(topics: readonly TopicListing[]): void {
    for (const [name, probe] of this.#probes) {
      if (topics.some((topic) => topic.name === name)) continue;
      this.#completeProbe(probe);
      this.#probes.delete(name);
    }
    for (const topic of topics) {
      if (this.#probes.has(topic.name)) continue;
      const infoHistory = new CameraInfoHistory();
      const probe = {
        topic,
        unsubscribers: [],
        infoHistory,
        subscribedMs: performance.now(),
        isComplete: false,
        hasLatchedSubscription: false,
      };
      this.#probes.set(topic.name, probe);
      this.#lastProgressMs = performance.now();
      this.#subscribe(probe, false);
    }
    const probes = [...this.#probes.values()];
    const hasImages = probes.some(({ sample }) => sample?.encoding);
    if (!hasImages || performance.now() - this.#lastProgressMs < LATCHED_DELAY_MS) return;
    for (const probe of probes) {
      const isImage = probe.topic.type === ImageMessage.name || probe.topic.type === CompressedImage.name;
      if (isImage || probe.sample || probe.isComplete || probe.hasLatchedSubscription) continue;
      probe.hasLatchedSubscription = true;
      this.#subscribe(probe, true);
    }
  }

  getSample(name: string): TopicSample | undefined {
    return this.#probes.get(name)?.sample;
  }

  isSilent(name: string): boolean {
    const probe = this.#probes.get(name);
    if (!probe || probe.sample) return false;
    return performance.now() - Math.max(probe.subscribedMs, this.#firstMessageMs) > SILENCE_TIMEOUT_MS;
  }

  /**
   * Whether every topic has been sampled or has timed out. With `confirmInfos`, each camera info must be received
   * twice.
   */
  isSettled(confirmInfos: boolean): boolean {
    return (
      performance.now() - this.#lastProgressMs > SAMPLE_TIMEOUT_MS ||
      this.#probes.values().every(({ isComplete, sample }) => isComplete || (sample && !confirmInfos))
    );
  }

  /** `sdk` keeps its contents, and its topics stay subscribed if `keepSdkTopics` is set. */
  close(keepSdkTopics = false): void {
    for (const probe of this.#probes.values()) {
      if (!keepSdkTopics || !getSdkMessageType(probe.topic)) this.#completeProbe(probe);
    }
  }

  #completeProbe(probe: Probe): void {
    probe.isComplete = true;
    for (const unsubscribe of probe.unsubscribers.splice(0)) unsubscribe();
  }

  #subscribe(probe: Probe, latched: boolean): void {
    const { name, type: typeName } = probe.topic;
    const subscribe = <Message>(type: MessageType<Message>, handle: (message: Message) => boolean): void => {
      const topic = { name, type, qos: { reliable: latched, latched, depth: 5 } };
      const onMessage = (message: Message): void => {
        if (!probe.sample) this.#lastProgressMs = performance.now();
        this.#firstMessageMs = Math.min(this.#firstMessageMs, performance.now());
        if (handle(message)) this.#completeProbe(probe);
      };
      probe.unsubscribers.push(this.bus.subscribe(topic, onMessage, topic.qos));
      // A latched message may be delivered before `subscribe` returns.
      if (probe.isComplete) this.#completeProbe(probe);
    };
    const sdkType = getSdkMessageType(probe.topic);
    if (sdkType) {
      subscribe(sdkType, (message) => {
        try {
          this.sdk.add(name, message);
        } catch (error) {
          if (!isUserError(error)) throw error;
          this.reporter.warn(error.message);
        }
        return true;
      });
    } else if (typeName === CameraInfo.name) {
      subscribe(CameraInfo, (info) => {
        probe.sample = sampleMessage(info);
        probe.infoHistory.add(info);
        return probe.infoHistory.isConfirmed;
      });
    } else {
      subscribe((typeName === ImageMessage.name ? ImageMessage : CompressedImage) as MessageType<AnyImage>, (image) => {
        probe.sample = sampleMessage(image);
        return true;
      });
    }
  }
}
