import type { Frame } from '../../../core/geometry/frame.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { RgbdRegistration } from '../../../core/geometry/rgbd-registration.js';
import { FrameAssembler } from '../../../msgs/frames.js';
import type { ImageMessage } from '../../../msgs/standard.js';
import type { MapperSettings } from '../../settings.js';
import type { ReceivedImage } from './camera-subscriber.js';
import type { CameraSelector } from './camera-selector.js';
import type { QueuedFrame } from './frame-queue.js';

export interface DecodedFrame {
  readonly frame: Frame;
  /** The color message as received, and the registration that produced `frame.color` from it. */
  readonly color: ImageMessage;
  readonly registration: RgbdRegistration;
}

function unwrapImage(received: ReceivedImage): ImageMessage {
  if ('error' in received) throw received.error;
  return received;
}

/** Converts queued image messages to registered RGB-D frames, each once, with the settings in effect at that time. */
export class FrameDecoder {
  /** The most recently decoded frame, before a lowered `maxDepth` is applied. */
  latestFrame: Frame | undefined;

  readonly #frameConverter: FrameAssembler;
  readonly #cache = new WeakMap<QueuedFrame, DecodedFrame>();
  /** The kernels are compiled with this limit, so a lower `maxDepth` is applied here. */
  readonly #initialMaxDepthM: number;

  constructor(
    private readonly camera: Pick<CameraSelector, 'metadata'>,
    private readonly settings: Pick<MapperSettings, 'intrinsics' | 'rectified' | 'depthScale' | 'maxDepth'>,
    reporter: Reporter,
  ) {
    this.#frameConverter = new FrameAssembler(reporter);
    this.#initialMaxDepthM = settings.maxDepth;
  }

  /** Throws a `UserError` if the images or their calibration are invalid. */
  decodeFrame(queued: QueuedFrame): DecodedFrame {
    return this.#cache.getOrInsertComputed(queued, () => this.#decodeMessages(queued));
  }

  #decodeMessages(queued: QueuedFrame): DecodedFrame {
    const { intrinsics, rectified, depthScale: depthUnitsPerM, maxDepth: maxDepthM } = this.settings;
    const images = { color: unwrapImage(queued.color), depth: unwrapImage(queued.depth) };
    const { frame, registration } = this.#frameConverter.assembleFrame(images, this.camera.metadata, {
      intrinsics,
      rectified,
      depthUnitsPerM,
    });
    this.latestFrame = frame;
    const depth =
      maxDepthM < this.#initialMaxDepthM
        ? { ...frame.depth, data: frame.depth.data.map((depthM) => (depthM > maxDepthM ? NaN : depthM)) }
        : frame.depth;
    return { frame: { ...frame, depth, stampS: queued.trajectoryStampS }, color: images.color, registration };
  }
}
