import { isUserError } from '../../core/runtime/errors.js';
import type { DepthImage, Image } from '../../core/geometry/frame.js';
import { encodeScalarPng, toSharpImage } from '../../core/io/images.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { SAME_STAMP_TOLERANCE_S } from '../../core/geometry/image-synchronizer.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { RgbdRegistration, ImageDimensions } from '../../core/geometry/rgbd-registration.js';
import { DEFAULT_LABEL_PROBABILITY, CANDIDATES_PER_PIXEL, type Segmentation } from '../../core/labels/segmentation.js';
import { RateLimitedErrorLog } from '../../core/runtime/rate-limited-log.js';
import type { AnchoredPose } from '../../mapping/pose-graph/pose-graph.js';
import { toCompressedColor } from '../../msgs/compressed-images.js';
import { fromColorMessage, fromSegmentationMessage } from '../../msgs/images.js';
import { getMessageStampS } from '../../msgs/stamps.js';
import type { CompressedImage, ImageMessage } from '../../msgs/standard.js';
import type { Bus, Publisher } from '../bus/bus.js';
import { REMOTE_LABEL_TOPICS } from '../topics.js';
import type { DecodedFrame } from './input/frame-decoder.js';

/**
 * Buffer capacities: `recent` frames for a network that subscribes to the camera, and `requested` frames sent to the
 * segmenter.
 */
const BUFFER_CAPACITY = { recent: 30, requested: 8 };
const JPEG_QUALITY = 90;
const LABEL_TIMEOUT_MS = 5000;
/** Timeout for DDS to discover a running segmenter node. */
const DISCOVERY_TIMEOUT_MS = 2000;

export interface BufferedFrame {
  readonly frame: DecodedFrame['frame'];
  readonly registration: RgbdRegistration;
  readonly anchoredPose: AnchoredPose;
  readonly colorStampS: number;
}

/**
 * Resamples `segmentation` to the registered frame. IDs not in `ids`, such as the common ignore label 255, become 0.
 */
function resampleToFrame(
  registration: RgbdRegistration,
  ids: ReadonlySet<number>,
  segmentation: Segmentation,
): Segmentation {
  const { width, height, data: origins } = registration.getColorSourceIndices(segmentation);
  const data = new Uint32Array(CANDIDATES_PER_PIXEL * origins.length);
  for (let i = 0; i < origins.length; i++) {
    for (let rank = 0; rank < CANDIDATES_PER_PIXEL && origins[i] >= 0; rank++) {
      const candidate = segmentation.data[CANDIDATES_PER_PIXEL * origins[i] + rank];
      data[CANDIDATES_PER_PIXEL * i + rank] = ids.has(candidate >>> 16) ? candidate : candidate & 0xffff;
    }
  }
  return { width, height, data };
}

/**
 * Resamples `depth` to the raw color image's full field of view, in millimeters. The frame may cover only an
 * undistorted crop of it.
 */
function resampleDepthToColor(
  registration: RgbdRegistration,
  color: ImageDimensions,
  depth: DepthImage,
): Image<Uint16Array> {
  const size = { width: depth.width, height: Math.round((depth.width * color.height) / color.width) };
  const { width, height, data: origins } = registration.getColorSourceIndices(size);
  const data = new Uint16Array(size.width * size.height);
  for (let y = 0, i = 0; y < height; y++) {
    const row = Math.floor(((y + 0.5) * depth.height) / height) * depth.width;
    for (let x = 0; x < width; x++, i++) {
      const millimeters = 1000 * depth.data[row + Math.floor(((x + 0.5) * depth.width) / width)];
      if (origins[i] >= 0 && millimeters > 0 && millimeters < 0xffff) data[origins[i]] = Math.round(millimeters);
    }
  }
  return { ...size, data };
}

/** Returns the label set of a running segmenter node, or undefined if none is received within `DISCOVERY_TIMEOUT_MS`. */
export async function receiveSegmenterLabelSet(bus: Bus): Promise<LabelSet | undefined> {
  let [timer, unsubscribe] = [undefined as NodeJS.Timeout | undefined, () => {}];
  const labelSet = await new Promise<LabelSet | undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), DISCOVERY_TIMEOUT_MS);
    unsubscribe = bus.subscribe(REMOTE_LABEL_TOPICS.classes, resolve);
  });
  clearTimeout(timer);
  unsubscribe();
  // A deserialized color is a view into the message buffer, so it is copied to an array.
  return (
    labelSet && {
      ...labelSet,
      classes: labelSet.classes.map(({ id, name, color: [r, g, b] }) => ({ id, name, color: [r, g, b] })),
    }
  );
}

/** Matches label images from another process to buffered frames by stamp. Mapping never blocks on a label image. */
export class RemoteSegmenterClient {
  readonly close: () => void;
  readonly #requests: Publisher<CompressedImage>;
  readonly #depthRequests: Publisher<CompressedImage>;
  readonly #ids: ReadonlySet<number>;
  readonly #labelErrors: RateLimitedErrorLog;
  readonly #buffers = { recent: [] as BufferedFrame[], requested: [] as BufferedFrame[] };
  #framesSinceRequest = Infinity;
  #waitingSinceMs: number | undefined;
  #hasUnmatchedLabels = false;

  /** `onLabels` should pass the image to `matchLabelImage` after the frames that arrived before it are mapped. */
  constructor(
    private readonly bus: Bus,
    labelSet: LabelSet,
    reporter: Reporter,
    onLabels: (message: ImageMessage) => void,
  ) {
    this.#ids = new Set(labelSet.classes.map(({ id }) => id));
    this.#labelErrors = new RateLimitedErrorLog(reporter, 'cannot use a label image');
    this.#requests = bus.advertise(REMOTE_LABEL_TOPICS.request);
    this.#depthRequests = bus.advertise(REMOTE_LABEL_TOPICS.requestDepth);
    const subscriptions = [
      bus.subscribe(REMOTE_LABEL_TOPICS.response, onLabels),
      bus.subscribe(REMOTE_LABEL_TOPICS.labels, onLabels, { reliable: false }),
    ];
    this.close = () => subscriptions.forEach((unsubscribe) => unsubscribe());
  }

  /** Buffers a visually tracked frame, and sends one in `every` frames to the segmenter node. */
  addFrame({ frame, registration, color }: DecodedFrame, anchoredPose: AnchoredPose, every: number): void {
    const bufferedFrame = { frame, registration, anchoredPose, colorStampS: getMessageStampS(color) };
    const bufferFrame = (kind: keyof typeof BUFFER_CAPACITY) =>
      this.#buffers[kind].push(bufferedFrame) > BUFFER_CAPACITY[kind] && this.#buffers[kind].shift();
    this.#waitingSinceMs ??= performance.now();
    bufferFrame('recent');
    if (++this.#framesSinceRequest < every || this.#requests.getSubscriberCount() === 0) return;
    this.#framesSinceRequest = 0;
    bufferFrame('requested');
    const { header } = color;
    void Promise.all([
      toSharpImage(fromColorMessage(color)).jpeg({ quality: JPEG_QUALITY }).toBuffer(),
      this.#depthRequests.getSubscriberCount() > 0
        ? encodeScalarPng(resampleDepthToColor(registration, color, frame.depth))
        : undefined,
    ]).then(([jpeg, png]) => {
      if (png) this.#depthRequests.publish({ header, format: '16UC1; png compressed', data: png });
      this.#requests.publish(toCompressedColor(header, 'jpeg', jpeg));
    });
  }

  /**
   * Returns the frame for a label image, or undefined if the frame was dropped, has been evicted, or is already
   * labeled.
   */
  matchLabelImage(message: ImageMessage): { bufferedFrame: BufferedFrame; segmentation: Segmentation } | undefined {
    this.#hasUnmatchedLabels = true;
    const { recent, requested } = this.#buffers;
    const bufferedFrame = [...requested, ...recent].findLast(
      ({ colorStampS }) => Math.abs(colorStampS - getMessageStampS(message)) < SAME_STAMP_TOLERANCE_S,
    );
    if (!bufferedFrame) return undefined;
    for (const list of [recent, requested])
      if (list.includes(bufferedFrame)) list.splice(list.indexOf(bufferedFrame), 1);
    try {
      const segmentation = resampleToFrame(
        bufferedFrame.registration,
        this.#ids,
        fromSegmentationMessage(message, DEFAULT_LABEL_PROBABILITY),
      );
      [this.#waitingSinceMs, this.#hasUnmatchedLabels] = [undefined, false];
      return { bufferedFrame, segmentation };
    } catch (error) {
      if (!isUserError(error)) throw error;
      this.#labelErrors.add(error.message);
      return undefined;
    }
  }

  getWarnings(): string[] {
    if (performance.now() - (this.#waitingSinceMs ?? Infinity) < LABEL_TIMEOUT_MS) return [];
    const topic = this.bus.resolveName(REMOTE_LABEL_TOPICS.labels.name);
    return [
      this.#hasUnmatchedLabels
        ? `the images on ${topic} match no recent frame. Each must have its color image's stamp, and arrive within ${BUFFER_CAPACITY.recent} frames`
        : `no labels received from "semfuse node segmenter" or on ${topic}; mapping continues without labels`,
    ];
  }

  /** Clears the buffered frames. Call when the map is replaced. */
  clearFrames(): void {
    for (const list of Object.values(this.#buffers)) list.length = 0;
  }
}
