import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { CommandBatch } from '../compute/gpu/batch.js';
import type { Device } from '../compute/gpu/device.js';
import type { Camera } from '../core/geometry/camera.js';
import type { Frame } from '../core/geometry/frame.js';
import type { Pose, Vec3 } from '../core/geometry/pose.js';
import { ImagePyramid } from './pyramid/pyramid.js';
import { SurfelFuser, type FusionTarget } from './surfels/fuser.js';
import type { SurfelMap } from './surfels/surfel-map.js';
import { TrackingModel } from './tracking/tracking-model.js';
import { IcpTracker, type RegistrationResult, type RegistrationOptions } from './tracking/tracker.js';

export interface PipelineStep extends FusionTarget {
  /** If omitted, the previous frame is reused. */
  readonly frame?: Frame;
  readonly mapFromCamera: Pose;
  /**
   * If set, `mapFromCamera` is refined by ICP, and the frame is fused only if registration succeeds. Otherwise the pose
   * is used as is.
   */
  readonly registrationOptions?: RegistrationOptions;
  readonly startsSubmap?: boolean;
  /** Skips fusion, leaving the map and the tracking model unchanged. */
  readonly tracksOnly?: boolean;
}

/** Runs all device work for a frame (pyramid, ICP, fusion, tracking model) in one submission with one readback. */
export class FramePipeline {
  readonly pyramid: ImagePyramid;
  /** Returns the next frame if it is available, so that it can be uploaded while the device is busy. */
  getNextFrame: (() => Frame | undefined) | undefined;
  readonly #device: Device;
  readonly #map: SurfelMap;
  readonly #tracker: IcpTracker;
  readonly #fuser: SurfelFuser;
  readonly #model: TrackingModel;
  /** Camera and pose of the frame currently in the pyramid. */
  #camera: Camera | undefined;
  #pose: Pose | undefined;
  /** Number of frames tracked without fusion since the last fused frame. */
  #unfusedCount = 0;

  constructor(device: Device, map: SurfelMap, maxDepthM: number) {
    this.#device = device;
    this.#map = map;
    this.pyramid = new ImagePyramid(device, maxDepthM);
    this.#tracker = new IcpTracker(device);
    this.#fuser = new SurfelFuser(device, map);
    this.#model = new TrackingModel(device);
  }

  async processStep(step: PipelineStep): Promise<RegistrationResult> {
    const { frame, mapFromCamera, registrationOptions, anchor, tracksOnly } = step;
    this.#map.applyPendingTransforms(step.chunks);
    const batch = this.#map.beginBatch();
    this.#tracker.setPose(mapFromCamera, !anchor, 1 + this.#unfusedCount);
    if (frame) {
      const isContinuous = !step.startsSubmap && isDeepStrictEqual(frame.camera, this.#camera);
      if (!isContinuous || this.#unfusedCount === 0)
        this.#fuser.storePreviousFreeSpace(batch, this.pyramid, isContinuous ? this.#pose : undefined);
      this.pyramid.build(batch, frame);
      this.#camera = frame.camera;
    }
    if (registrationOptions) this.#tracker.recordRegistration(batch, this.pyramid, this.#model, registrationOptions);
    const registration = await (tracksOnly
      ? this.#submitBatch(batch).then(({ registration }) => registration)
      : this.#fuseFrame(batch, step));
    this.#pose = registration.tracked ? registration.mapFromCamera : undefined;
    this.#unfusedCount = tracksOnly && registration.tracked ? this.#unfusedCount + 1 : 0;
    return registrationOptions ? registration : { ...registration, mapFromCamera };
  }

  async #fuseFrame(batch: CommandBatch, fusion: FusionTarget): Promise<RegistrationResult> {
    const [map, { view }, { anchor }] = [this.#map, this.#tracker, fusion];
    const capacity = this.#fuser.fuseFrame(batch, view, this.pyramid, fusion);
    this.#model.updateModel(batch, this.pyramid, { view, ...this.#fuser.buffers, ...map.arrays });
    const table = fusion.shouldCompact ? map.copyChunkTable(batch) : undefined;

    const { registration, extra: added } = await this.#submitBatch(batch, this.#fuser.buffers.addedCount);
    if (anchor) map.chunkTable.commitSlots(anchor, added);
    if (table) await map.refreshChunkTable(table);
    const { width, height } = this.pyramid.cameras[0];
    if (anchor && registration.tracked && added === capacity && capacity < width * height)
      map.chunkTable.overflowed = true;
    if (registration.tracked) this.#model.cameras = this.pyramid.cameras;
    return registration;
  }

  async #submitBatch(batch: CommandBatch, extra?: GPUBuffer) {
    const [result] = await Promise.all([this.#tracker.readResult(batch, extra), this.#preloadNextFrame()]);
    return result;
  }

  async #preloadNextFrame(): Promise<void> {
    // A source that was waiting for the previous frame's result delivers its next frame in this event loop iteration.
    const frame = this.getNextFrame && (await nextTurn(this.getNextFrame))();
    if (frame) this.pyramid.preload(frame);
  }

  /**
   * Registers the current frame from `initialGuess` (map from camera) without changing the map or the tracking model.
   */
  async registerWithoutFusing(
    initialGuess: Pose,
    registrationOptions: RegistrationOptions,
  ): Promise<RegistrationResult> {
    const batch = new CommandBatch(this.#device);
    this.#tracker.setPose(initialGuess);
    this.#tracker.recordRegistration(batch, this.pyramid, this.#model, registrationOptions);
    return (await this.#tracker.readResult(batch)).registration;
  }

  /** Makes `frame` current, and returns the camera-frame normals of the valid pixels of pyramid level 2. */
  async sampleNormals(frame: Frame): Promise<{ normals: Vec3[]; gridSize: number }> {
    const level = 2;
    const batch = new CommandBatch(this.#device);
    this.pyramid.build(batch, frame);
    const { width, height } = this.pyramid.cameras[level];
    const { pixels, surfaces } = this.pyramid.levels[level];
    const gridSize = width * height;
    const depths = new Float32Array(await batch.submitAndCopy(pixels, 16 * gridSize));
    const values = new Float32Array(await new CommandBatch(this.#device).submitAndCopy(surfaces, 16 * gridSize));
    const normals: Vec3[] = [];
    for (let offset = 0; offset < values.length; offset += 4) {
      if (depths[offset] > 0) normals.push([values[offset], values[offset + 1], values[offset + 2]]);
    }
    return { normals, gridSize };
  }
}
