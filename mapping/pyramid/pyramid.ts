import { isDeepStrictEqual } from 'node:util';
import { d } from 'typegpu';
import { createStorageBuffer, uploadBytes, type CommandBatch } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, computeWorkgroupCount, uploadValue } from '../../compute/gpu/kernel.js';
import { binCamera, computeBinningFactor, MAX_BINNED_PIXELS, type Camera } from '../../core/geometry/camera.js';
import { UserError } from '../../core/runtime/errors.js';
import type { Frame } from '../../core/geometry/frame.js';
import { getRawFrame } from '../../core/geometry/distortion.js';
import { GpuIntrinsics, toGpuIntrinsics } from '../geometry.js';
import { computeBinningBlocks } from './blocks.js';
import * as kernels from './kernels.js';

export const PYRAMID_LEVEL_COUNT = 4;
/** Binning factor of 640 x 480 and 848 x 480 input. Its kernel is compiled before the first frame. */
const DEFAULT_BINNING = 2;
const MIN_SIDE_PIXELS = 32;
const MAX_IMAGE_PIXELS = 2 ** 24;

export type LevelBuffers = Record<'intrinsics' | 'samples' | 'pixels' | 'surfaces' | 'nearestM', GPUBuffer>;

/** Returns the frame's binning factor. Throws a `UserError` if its image sizes or intrinsics cannot be mapped. */
export function validateFrame({ camera, depth, color }: Frame): number {
  const { width, height, fx, fy, cx, cy } = camera;
  if (depth.width !== width || depth.height !== height) {
    throw new UserError(`the depth image is ${depth.width} x ${depth.height} but its camera is ${width} x ${height}`);
  }
  if (!(fx > 0 && fy > 0 && Number.isFinite(fx + fy + cx + cy))) {
    throw new UserError(`the camera is not calibrated: fx, fy, cx, cy are ${fx}, ${fy}, ${cx}, ${cy}`);
  }
  const binning = computeBinningFactor(camera);
  for (const image of [depth, color]) {
    if (
      Math.min(image.width, image.height) < MIN_SIDE_PIXELS * binning ||
      image.width * image.height > MAX_IMAGE_PIXELS
    ) {
      throw new UserError(
        `an image of ${image.width} x ${image.height} cannot be mapped: ` +
          `the minimum side is ${MIN_SIDE_PIXELS * binning} pixels and the maximum area is ${MAX_IMAGE_PIXELS} pixels`,
      );
    }
  }
  return binning;
}

const binKernels: ReturnType<typeof kernels.createBinningKernel>[] = [];

/** Binning undistorts with nearest-pixel accuracy, which suffices only for binning factors above 1. */
const getInputFrame = (frame: Frame) => (computeBinningFactor(frame.camera) > 1 ? getRawFrame(frame) : frame);

const getFrameShape = ({ camera, color, depth }: Frame) => [
  camera,
  color.width,
  color.height,
  depth.width,
  depth.height,
];

/** The current frame's image pyramid on the device, finest level first. */
export class ImagePyramid {
  readonly levels: readonly LevelBuffers[];
  cameras: readonly Camera[] = [];

  readonly #device: Device;
  readonly #maxDepthM: number;
  readonly #kernels;
  #raw: Record<'input' | 'blocks' | 'rawDepth' | 'rawColor', GPUBuffer> | undefined;
  #shape: unknown;
  #preloaded: Frame | undefined;
  #binningKernel;

  constructor(device: Device, maxDepthM: number) {
    this.#device = device;
    this.#maxDepthM = maxDepthM;
    this.levels = Array.from({ length: PYRAMID_LEVEL_COUNT }, (_, level) => {
      const createPixelBuffer = (bytes: number) =>
        createStorageBuffer(device, (bytes * MAX_BINNED_PIXELS) / 4 ** level);
      const intrinsics = createStorageBuffer(device, d.sizeOf(GpuIntrinsics));
      return {
        intrinsics,
        samples: createPixelBuffer(16),
        pixels: createPixelBuffer(16),
        surfaces: createPixelBuffer(16),
        nearestM: createPixelBuffer(4),
      };
    });
    this.#binningKernel = this.#compileBinningKernel(DEFAULT_BINNING);
    this.#kernels = {
      downsample: compileKernel(device, kernels.downsampleLayout, kernels.downsamplePyramidLevel),
      computeNormals: compileKernel(device, kernels.normalsLayout, kernels.computeNormalsAndGradients),
      computeFinestNormals: compileKernel(
        device,
        kernels.finestNormalsLayout,
        kernels.computeFinestNormalsAndGradients,
      ),
    };
  }

  /**
   * Records the pyramid kernels for `frame`. Throws a `UserError`, without side effects, if the frame cannot be mapped.
   */
  build(batch: CommandBatch, frame: Frame): void {
    const raw = this.#ensureRawBuffers(frame);
    this.preload(frame);
    this.#preloaded = undefined;

    const { downsample, computeNormals, computeFinestNormals } = this.#kernels;
    const getWorkgroupCounts = (level: number) =>
      [computeWorkgroupCount(this.cameras[level].width), this.cameras[level].height] as const;
    const [finest, next] = this.levels;
    this.#binningKernel.kernel(batch, { ...raw, ...finest }, ...getWorkgroupCounts(0));
    for (let level = 1; level < PYRAMID_LEVEL_COUNT; level++) {
      const finer = this.levels[level - 1];
      downsample(
        batch,
        { ...this.levels[level], finerIntrinsics: finer.intrinsics, finer: finer.samples },
        ...getWorkgroupCounts(level),
      );
      computeNormals(batch, this.levels[level], ...getWorkgroupCounts(level));
    }
    const coarser = { coarserIntrinsics: next.intrinsics, coarserPixels: next.pixels, coarserSurfaces: next.surfaces };
    computeFinestNormals(batch, { ...finest, ...coarser }, ...getWorkgroupCounts(0));
  }

  /**
   * Uploads the next frame early, unless its camera or image sizes changed. Call after the previous frame is submitted.
   */
  preload(frame: Frame): void {
    const input = getInputFrame(frame);
    if (!this.#raw || frame === this.#preloaded || !isDeepStrictEqual(getFrameShape(input), this.#shape)) return;
    uploadBytes(this.#device, this.#raw.rawDepth, input.depth.data);
    uploadBytes(this.#device, this.#raw.rawColor, input.color.data);
    this.#preloaded = frame;
  }

  #compileBinningKernel(binning: number) {
    const compute = (binKernels[binning] ??= kernels.createBinningKernel(binning));
    return { binning, kernel: compileKernel(this.#device, kernels.binLayout, compute) };
  }

  #ensureRawBuffers(frame: Frame) {
    const binning = validateFrame(frame);
    const input = getInputFrame(frame);
    const { camera, color, depth } = input;
    const shape = getFrameShape(input);
    if (this.#raw && isDeepStrictEqual(shape, this.#shape)) return this.#raw;

    const device = this.#device;
    for (const buffer of Object.values(this.#raw ?? {})) buffer.destroy();
    this.#shape = shape;
    if (binning !== this.#binningKernel.binning) this.#binningKernel = this.#compileBinningKernel(binning);
    const blocks = computeBinningBlocks(camera, color, binning);
    this.#raw = {
      blocks: createStorageBuffer(device, blocks.byteLength),
      input: createStorageBuffer(device, d.sizeOf(kernels.BinningParameters)),
      rawDepth: createStorageBuffer(device, depth.data.byteLength),
      // The kernel reads one word past the last pixel.
      rawColor: createStorageBuffer(device, color.data.byteLength + 4),
    };
    uploadBytes(device, this.#raw.blocks, blocks);
    uploadValue(device, this.#raw.input, kernels.BinningParameters, {
      depthWidth: depth.width,
      colorWidth: color.width,
      maxDepthM: this.#maxDepthM,
    });
    this.cameras = this.levels.map((_, level) => binCamera(camera, binning * 2 ** level));
    this.levels.forEach(({ intrinsics }, level) =>
      uploadValue(device, intrinsics, GpuIntrinsics, toGpuIntrinsics(this.cameras[level])),
    );
    return this.#raw;
  }
}
