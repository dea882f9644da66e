import type { Device } from '../../compute/gpu/device.js';
import { Rasterizer, type RasterizerOptions, type RenderView } from '../../compute/gpu/rasterizer.js';
import type { Camera } from '../../core/geometry/camera.js';
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import type { StampedPose } from '../../core/geometry/pose.js';
import type { Source } from '../source.js';
import { SimulatedSensor, type SensorErrorModel } from './sensor.js';

export const KINECT_CAMERA: Camera = { width: 640, height: 480, fx: 525, fy: 525, cx: 319.5, cy: 239.5 };

/** A camera trajectory through a labeled scene. */
export interface SimulatedSequence extends RasterizerOptions {
  readonly kind: string;
  readonly camera: Camera;
  /** One `worldFromCamera` pose per frame. */
  readonly poses: readonly StampedPose[];
  /** Seed of the sensor noise. */
  readonly seed: number;
  /** Whether depth has the errors of a stereo camera instead of a structured-light one. */
  readonly isStereo?: boolean;
  getRenderInput(index: number): RenderView;
  getErrorModel?(index: number): SensorErrorModel;
  readSurface(rasterizer: Rasterizer): Promise<LabeledCloud>;
}

/** Returns a source that renders `sequence` with sensor noise and provides exact ground truth. */
export async function openSimulatedSequence(device: Device, sequence: SimulatedSequence): Promise<Source> {
  const { kind, camera, poses, seed } = sequence;
  const rasterizer = new Rasterizer(device, camera, sequence);
  const sensor = new SimulatedSensor(device, rasterizer, sequence.isStereo);
  const captureFrame = (index: number) =>
    sensor.captureFrame(sequence.getRenderInput(index), seed * 1_000_003 + index, sequence.getErrorModel?.(index));
  // Compile the shaders now, so that the first frame is not delayed.
  await captureFrame(0);
  return {
    kind,
    camera,
    poses,
    stampsS: poses.map(({ stampS }) => stampS),
    async readFrame(index) {
      const images = await captureFrame(index);
      device.throwIfFailed();
      return { stampS: poses[index].stampS, camera, ...images };
    },
    readLabels: async (index) => (await rasterizer.renderGroundTruth(sequence.getRenderInput(index))).labels,
    readSurface: () => sequence.readSurface(rasterizer),
    close() {
      sensor.destroy();
      rasterizer.destroy();
    },
  };
}
