import { CommandBatch, createStorageBuffer } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { MAX_BINNED_PIXELS } from '../../core/geometry/camera.js';
import type { Frame } from '../../core/geometry/frame.js';
import { IDENTITY, type Pose } from '../../core/geometry/pose.js';
import { ImagePyramid } from '../pyramid/pyramid.js';
import { TrackingModel } from './tracking-model.js';
import { IcpTracker, type RegistrationResult } from './tracker.js';

/** Frame-to-frame ICP. It does not use the map, so its result is independent of accumulated drift. */
export class FrameAligner {
  readonly #device: Device;
  readonly #pyramid: ImagePyramid;
  readonly #model: TrackingModel;
  readonly #tracker: IcpTracker;
  /** An all-zero buffer. With no associations, the tracking model is built from the reference frame's depth alone. */
  readonly #zeroBuffer: GPUBuffer;

  constructor(device: Device, maxDepthM: number) {
    this.#device = device;
    this.#pyramid = new ImagePyramid(device, maxDepthM);
    this.#model = new TrackingModel(device);
    this.#tracker = new IcpTracker(device);
    this.#zeroBuffer = createStorageBuffer(device, 4 * MAX_BINNED_PIXELS);
  }

  /** The result's `mapFromCamera` is the pose of `frame` in the camera frame of `reference`. */
  async alignFrames(reference: Frame, frame: Frame, referenceFromCamera: Pose): Promise<RegistrationResult> {
    const [tracker, zeroBuffer] = [this.#tracker, this.#zeroBuffer];
    let batch = new CommandBatch(this.#device);
    tracker.setPose(IDENTITY);
    this.#pyramid.build(batch, reference);
    this.#model.updateModel(batch, this.#pyramid, {
      view: tracker.view,
      associations: zeroBuffer,
      positions: zeroBuffer,
      attributes: zeroBuffer,
    });
    this.#model.cameras = this.#pyramid.cameras;
    batch.submit();

    batch = new CommandBatch(this.#device);
    tracker.setPose(referenceFromCamera);
    this.#pyramid.build(batch, frame);
    tracker.recordRegistration(batch, this.#pyramid, this.#model, {
      thresholds: { minInlierRatio: 0, minPhotometricNcc: 0 },
    });
    return (await tracker.readResult(batch)).registration;
  }
}
