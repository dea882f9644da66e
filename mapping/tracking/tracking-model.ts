import { d } from 'typegpu';
import { createStorageBuffer, type CommandBatch } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, computeWorkgroupCount } from '../../compute/gpu/kernel.js';
import { MAX_BINNED_PIXELS, type Camera } from '../../core/geometry/camera.js';
import { PYRAMID_LEVEL_COUNT, type ImagePyramid } from '../pyramid/pyramid.js';
import {
  gatherModelPoints,
  gatherLayout,
  ModelPoint,
  downsampleModelPoints,
  modelDownsampleLayout,
} from './model-kernels.js';

/** The model points for frame-to-model ICP, on the pixel grids of pyramid levels 1 and coarser. */
export class TrackingModel {
  /** Per-level cameras of the frame that the model was built from. The current camera may differ. */
  cameras: readonly Camera[] = [];
  readonly #points: GPUBuffer[];
  readonly #gatherKernel;
  readonly #downsampleKernel;

  constructor(device: Device) {
    this.#points = Array.from({ length: PYRAMID_LEVEL_COUNT - 1 }, (_, index) =>
      createStorageBuffer(device, (d.sizeOf(ModelPoint) * MAX_BINNED_PIXELS) / 4 ** (index + 1)),
    );
    this.#gatherKernel = compileKernel(device, gatherLayout, gatherModelPoints);
    this.#downsampleKernel = compileKernel(device, modelDownsampleLayout, downsampleModelPoints);
  }

  getLevel(level: number): { points: GPUBuffer; count: number } {
    const { width, height } = this.cameras[level];
    return { points: this.#points[level - 1], count: width * height };
  }

  /** Records the kernels that rebuild the model. They leave it unchanged if the view is not tracked. */
  updateModel(
    batch: CommandBatch,
    { levels, cameras }: ImagePyramid,
    fused: Record<'view' | 'associations' | 'positions' | 'attributes', GPUBuffer>,
  ): void {
    for (let level = 1; level < PYRAMID_LEVEL_COUNT; level++) {
      const grid = {
        ...fused,
        finerIntrinsics: levels[level - 1].intrinsics,
        intrinsics: levels[level].intrinsics,
        points: this.#points[level - 1],
      };
      const groups = [computeWorkgroupCount(cameras[level].width), cameras[level].height] as const;
      if (level === 1) this.#gatherKernel(batch, { ...levels[0], ...grid }, ...groups);
      else this.#downsampleKernel(batch, { ...grid, finer: this.#points[level - 2] }, ...groups);
    }
  }
}
