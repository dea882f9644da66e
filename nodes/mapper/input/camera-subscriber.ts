import { ImageSynchronizer, MAX_PAIR_GAP_S } from '../../../core/geometry/image-synchronizer.js';
import { decompressColorMessage, decompressDepthMessage } from '../../../msgs/compressed-images.js';
import { getMessageStampS } from '../../../msgs/stamps.js';
import type { CameraInfo, CompressedImage, Header, ImageMessage } from '../../../msgs/standard.js';
import type { Bus, Qos } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { OPTIONAL_INPUT_TOPICS, TOPICS } from '../../topics.js';
import { DroppedFrameCounter, MAX_QUEUED_INFOS } from './drop-counter.js';
import { LATCHED_DELAY_MS } from './topic-sampler.js';
import type { CameraTopicConfig } from './camera-discovery.js';

const MAX_PENDING_DECOMPRESSIONS = { live: 3, lossless: 64 };
/**
 * Upper limit on the automatic color-depth stamp tolerance. Unsynchronized sensors differ by up to half a frame period,
 * but above this limit the images are misaligned.
 */
const MAX_AUTOMATIC_GAP_S = 0.05;

/** An image, or the error from decompressing it. */
export type ReceivedImage = ImageMessage | { readonly header: Header; readonly error: unknown };

/** Message count, last arrival time and last header stamp of one topic. */
export class TopicStatistics {
  count = 0;
  lastArrivalMs = performance.now();
  stampS = NaN;
  /** Difference between the last two header stamps, in seconds. */
  periodS = NaN;

  recordMessage(message: { readonly header: Header }): void {
    this.count++;
    this.lastArrivalMs = performance.now();
    this.periodS = getMessageStampS(message) - this.stampS;
    this.stampS = getMessageStampS(message);
  }
}

/** Subscribes to one camera's topics, synchronizes color and depth images, and stores the latest camera infos. */
export class CameraSubscriber {
  info: CameraInfo | undefined;
  depthInfo: CameraInfo | undefined;
  readonly startedMs = performance.now();
  readonly statistics = {
    color: new TopicStatistics(),
    depth: new TopicStatistics(),
    info: new TopicStatistics(),
    pair: new TopicStatistics(),
  };
  readonly #synchronizer: ImageSynchronizer<ReceivedImage>;
  readonly #unsubscribers: (() => void)[] = [];
  readonly #dropCounter = new DroppedFrameCounter();
  #decompressionDropCount = 0;
  #latchedInfoTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly bus: Bus,
    readonly topicConfig: CameraTopicConfig,
    private readonly settings: Pick<MapperSettings, 'lossless' | 'maxGap'>,
    private readonly handlers: { pair(color: ReceivedImage, depth: ReceivedImage): void; info(): void },
  ) {
    this.#synchronizer = new ImageSynchronizer((color, depth) => {
      this.statistics.pair.recordMessage(depth);
      this.#latchedInfoTimer ??= setTimeout(
        () => this.#subscribeToCameraInfos({ reliable: true, latched: true }),
        LATCHED_DELAY_MS,
      );
      handlers.pair(color, depth);
    });
    // A best-effort subscription matches the QoS of every camera driver.
    const qos = { reliable: settings.lossless };
    this.#subscribeToCameraInfos({ ...qos, depth: MAX_QUEUED_INFOS });
    for (const kind of ['color', 'depth'] as const) {
      const { name, compressed } = topicConfig[kind];
      const handleRawImage = (image: ImageMessage): void => {
        this.#recordImage(kind, image);
        this.#addImage(kind, image);
      };
      this.#unsubscribers.push(
        compressed
          ? bus.subscribe({ ...OPTIONAL_INPUT_TOPICS.rgbCompressed, name }, this.#createDecompressor(kind), qos)
          : bus.subscribe({ ...TOPICS.rgb, name }, handleRawImage, qos),
      );
    }
  }

  /**
   * Number of depth images that were lost in transport, dropped before decompression, or not paired with a color image.
   */
  get droppedCount(): number {
    return this.#dropCounter.count + this.#decompressionDropCount + this.#synchronizer.unpairedCount;
  }

  get maxGapS(): number {
    const halfPeriodS = 0.6 * this.statistics.color.periodS || 0;
    return this.settings.maxGap ?? Math.min(Math.max(halfPeriodS, MAX_PAIR_GAP_S), MAX_AUTOMATIC_GAP_S);
  }

  close(): void {
    clearTimeout(this.#latchedInfoTimer);
    for (const unsubscribe of this.#unsubscribers) unsubscribe();
  }

  /** Subscribes with `qos` to each camera info topic on which no message has been received yet. */
  #subscribeToCameraInfos(qos: Partial<Qos>): void {
    const { color, depth } = this.topicConfig;
    for (const [key, name] of [
      ['info', color.info],
      ['depthInfo', depth.info],
    ] as const) {
      if (!name || this[key]) continue;
      const handleCameraInfo = (info: CameraInfo): void => {
        // A latched publisher matches both subscriptions, so messages are counted only on the volatile one.
        if (!qos.latched) {
          if (key === 'info') this.statistics.info.recordMessage(info);
          if (name === (depth.info ?? color.info)) this.#dropCounter.recordStamp('info', getMessageStampS(info));
        }
        this[key] = info;
        this.handlers.info();
      };
      this.#unsubscribers.push(this.bus.subscribe({ ...TOPICS.cameraInfo, name }, handleCameraInfo, qos));
    }
  }

  #recordImage(kind: 'color' | 'depth', image: { readonly header: Header }): void {
    this.statistics[kind].recordMessage(image);
    if (kind === 'depth') this.#dropCounter.recordStamp(kind, getMessageStampS(image));
  }

  #addImage(kind: 'color' | 'depth', image: ReceivedImage): void {
    this.#synchronizer.maxGapS = this.maxGapS;
    if (kind === 'color') this.#synchronizer.addColor(getMessageStampS(image), image);
    else this.#synchronizer.addDepth(getMessageStampS(image), image);
  }

  /**
   * Returns a handler that decompresses images in order, off the mapping thread. It drops an image when the queue is
   * full.
   */
  #createDecompressor(kind: 'color' | 'depth'): (message: CompressedImage) => void {
    const decompress = kind === 'color' ? decompressColorMessage : decompressDepthMessage;
    let pendingWork = Promise.resolve();
    let pendingCount = 0;
    return (message) => {
      this.#recordImage(kind, message);
      if (pendingCount === MAX_PENDING_DECOMPRESSIONS[this.settings.lossless ? 'lossless' : 'live']) {
        // A dropped color image is counted when its depth image remains unpaired.
        if (kind === 'depth') this.#decompressionDropCount++;
        return;
      }
      pendingCount++;
      pendingWork = pendingWork.then(async () => {
        this.#addImage(kind, await decompress(message).catch((error: unknown) => ({ header: message.header, error })));
        pendingCount--;
      });
    };
  }
}
