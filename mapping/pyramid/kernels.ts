// Kernels that build the image pyramid for tracking and fusion. Each runs one thread per output pixel.
import tgpu, { d, std } from 'typegpu';
import { createThreadKernel, declareReadonlyArray, declareMutableArray } from '../../compute/gpu/kernel.js';
import {
  computeIntensity,
  getChildOffset,
  packColorAsFloat,
  getDepthNoiseM,
  FAR_M,
  getPixelIndex,
  GpuIntrinsics,
  unpackRgb8,
  MIN_DEPTH_M,
  getNeighborIndex,
  unprojectPixel,
} from '../geometry.js';
import { INVALID_PIXEL } from './blocks.js';

/**
 * Depth difference (m) between adjacent pixels above which they lie on different surfaces, or on one at a grazing
 * angle.
 */
const getDiscontinuityThresholdM = (intrinsics: GpuIntrinsics, depthM: number): number => {
  'use gpu';
  return depthM * (5 / intrinsics.focal.x) + 3 * getDepthNoiseM(depthM);
};

/**
 * Accumulates `depthM` into (sum, count, minimum), retaining only the nearest surface so that depth edges stay sharp.
 */
const accumulateDepth = (intrinsics: GpuIntrinsics, total: d.v3f, depthM: number): d.v3f => {
  'use gpu';
  const differenceM = depthM - total.z;
  const merged = d.vec3f(total.x + depthM, total.y + 1, std.min(total.z, depthM));
  const separate = std.select(total, d.vec3f(depthM, 1, depthM), differenceM < 0);
  return std.select(
    total,
    std.select(separate, merged, std.abs(differenceM) < getDiscontinuityThresholdM(intrinsics, depthM)),
    depthM > 0,
  );
};

const INFINITY_BITS = 0x7f800000;

export const BinningParameters = d.struct({
  depthWidth: d.u32,
  colorWidth: d.u32,
  maxDepthM: d.f32,
});

export const binLayout = tgpu.bindGroupLayout({
  input: { uniform: BinningParameters },
  intrinsics: { uniform: GpuIntrinsics },
  blocks: declareReadonlyArray(d.vec2u),
  rawDepth: declareReadonlyArray(d.u32),
  rawColor: declareReadonlyArray(d.u32),
  /** Depth (0 if invalid), intensity, packed color, and the minimum free-space depth over the pixel's rays. */
  samples: declareMutableArray(d.vec4f),
});

/**
 * Returns the depth (0 if invalid) and the free-space depth (`FAR_M` if unknown). Depth beyond `maxDepthM` gives only
 * the latter.
 */
const readRawDepth = (index: number): d.v2f => {
  'use gpu';
  // Compare bit patterns, because WGSL does not guarantee NaN semantics. Positive floats order like their bits, and
  // negative values and NaN order after them.
  const bits = binLayout.$.rawDepth[index];
  const usable = std.clamp(bits, std.bitcastF32toU32(MIN_DEPTH_M), std.bitcastF32toU32(binLayout.$.input.maxDepthM));
  const depthM = std.bitcastU32toF32(usable);
  const isValid = std.clamp(bits, usable, d.u32(INFINITY_BITS)) === bits;
  return d.vec2f(std.select(d.f32(0), depthM, usable === bits), std.select(d.f32(FAR_M), depthM, isValid));
};

const readRawColor = (index: number): d.v3f => {
  'use gpu';
  const byte = 3 * index;
  const bitOffset = 8 * (byte & 3);
  const lowBits = binLayout.$.rawColor[byte >>> 2] >>> bitOffset;
  const highBits = (binLayout.$.rawColor[(byte >>> 2) + 1] << 8) << (24 - bitOffset);
  return unpackRgb8(lowBits | highBits);
};

/**
 * Creates a kernel that bins `binning` x `binning` blocks. `binning` is a compile-time constant, so that the loops
 * unroll.
 */
export const createBinningKernel = (binning: number) =>
  createThreadKernel(({ id }) => {
    'use gpu';
    const intrinsics = GpuIntrinsics(binLayout.$.intrinsics);
    if (id.x >= intrinsics.size.x) return;
    const input = BinningParameters(binLayout.$.input);
    const first = d.vec2u(binLayout.$.blocks[getPixelIndex(intrinsics, id.xy)]);
    const isValid = first.x !== d.u32(INVALID_PIXEL);
    const firstDepth = std.select(d.u32(0), first.x, isValid);
    let depth = d.vec3f(0, 0, FAR_M);
    let color = d.vec3f();
    let freeM = d.f32(FAR_M);
    for (let y = d.u32(0); y < binning; y++) {
      for (let x = d.u32(0); x < binning; x++) {
        const measurement = readRawDepth(firstDepth + y * input.depthWidth + x);
        depth = accumulateDepth(intrinsics, depth, measurement.x);
        freeM = std.min(freeM, measurement.y);
        color = color.add(readRawColor(first.y + y * input.colorWidth + x));
      }
    }
    color = color.mul(1 / (255 * binning * binning));
    const ray = std.select(d.vec2f(0, FAR_M), d.vec2f(depth.x / std.max(depth.y, 1), freeM), isValid);
    binLayout.$.samples[getPixelIndex(intrinsics, id.xy)] = d.vec4f(
      ray.x,
      computeIntensity(color),
      packColorAsFloat(color),
      ray.y,
    );
  });

export const downsampleLayout = tgpu.bindGroupLayout({
  finerIntrinsics: { uniform: GpuIntrinsics },
  intrinsics: { uniform: GpuIntrinsics },
  finer: declareReadonlyArray(d.vec4f),
  samples: declareMutableArray(d.vec4f),
});

export const downsamplePyramidLevel = createThreadKernel(({ id }) => {
  'use gpu';
  const intrinsics = GpuIntrinsics(downsampleLayout.$.intrinsics);
  if (id.x >= intrinsics.size.x) return;
  let depth = d.vec3f(0, 0, FAR_M);
  let intensity = d.f32(0);
  let freeM = d.f32(FAR_M);
  for (const childIndex of tgpu.unroll(std.range(4))) {
    const pixel = id.xy.mul(2).add(getChildOffset(d.u32(childIndex)));
    const sample = d.vec4f(downsampleLayout.$.finer[getPixelIndex(downsampleLayout.$.finerIntrinsics, pixel)]);
    freeM = std.min(freeM, sample.w);
    depth = accumulateDepth(intrinsics, depth, sample.x);
    intensity += sample.y / 4;
  }
  downsampleLayout.$.samples[getPixelIndex(intrinsics, id.xy)] = d.vec4f(
    depth.x / std.max(depth.y, 1),
    intensity,
    0,
    freeM,
  );
});

const normalsBindings = {
  intrinsics: { uniform: GpuIntrinsics },
  samples: declareReadonlyArray(d.vec4f),
  /** Depth (0 if the depth or normal is invalid), intensity, and the intensity gradient along x and y. */
  pixels: declareMutableArray(d.vec4f),
  /** The camera-facing normal and, at the finest level, the packed color. */
  surfaces: declareMutableArray(d.vec4f),
} as const;

export const normalsLayout = tgpu.bindGroupLayout({
  ...normalsBindings,
  /** Minimum depth in each pixel's 3 x 3 neighborhood. Anything closer is in free space. */
  nearestM: declareMutableArray(d.f32),
});

/**
 * Computes normals by a 3 x 3 plane fit in inverse depth, which is linear on a plane and has range-independent noise.
 */
export const computeNormalsAndGradients = createThreadKernel(({ id }) => {
  'use gpu';
  const intrinsics = GpuIntrinsics(normalsLayout.$.intrinsics);
  if (id.x >= intrinsics.size.x) return;
  const index = getPixelIndex(intrinsics, id.xy);
  const center = d.vec4f(normalsLayout.$.samples[index]);
  const inverseDepth = 1 / std.max(center.x, MIN_DEPTH_M);
  const thresholdM = getDiscontinuityThresholdM(intrinsics, center.x);
  let moments = d.vec3f();
  let inverseDepthMoments = d.vec2f();
  let gradient = d.vec2f();
  let nearestM = center.w;
  for (const y of tgpu.unroll([-1, 0, 1])) {
    for (const x of tgpu.unroll([-1, 0, 1])) {
      if (x !== 0 || y !== 0) {
        const neighbor = d.vec4f(normalsLayout.$.samples[getNeighborIndex(intrinsics, id.xy, d.vec2i(x, y))]);
        const step = d.vec2f(x, y);
        // A neighbor outside the image is a clamped copy, which would halve the fitted slope.
        const isInImage = std.all(std.lt(d.vec2u(d.vec2i(id.xy).add(d.vec2i(x, y))), intrinsics.size));
        const inlierWeight = d.f32(isInImage) * d.f32(std.abs(neighbor.x - center.x) < std.min(thresholdM, neighbor.x));
        moments = moments.add(d.vec3f(x * x, x * y, y * y).mul(inlierWeight));
        inverseDepthMoments = inverseDepthMoments.add(
          step.mul(inlierWeight * (1 / std.max(neighbor.x, MIN_DEPTH_M) - inverseDepth)),
        );
        gradient = gradient.add(step.mul(neighbor.y / (4 * std.dot(step, step))));
        nearestM = std.min(nearestM, neighbor.w);
      }
    }
  }
  const determinant = moments.x * moments.z - moments.y * moments.y;
  const inverseDepthGradient = d
    .vec2f(
      moments.z * inverseDepthMoments.x - moments.y * inverseDepthMoments.y,
      moments.x * inverseDepthMoments.y - moments.y * inverseDepthMoments.x,
    )
    .div(std.max(determinant, 1));
  const plane = d.vec3f(
    inverseDepthGradient.mul(intrinsics.focal),
    inverseDepth - std.dot(inverseDepthGradient, d.vec2f(id.xy).sub(intrinsics.center)),
  );
  normalsLayout.$.pixels[index] = d.vec4f(std.select(d.f32(0), center.x, determinant > 2), center.y, gradient);
  normalsLayout.$.surfaces[index] = d.vec4f(std.normalize(plane).mul(-1), 0);
  normalsLayout.$.nearestM[index] = nearestM;
});

export const finestNormalsLayout = tgpu.bindGroupLayout({
  ...normalsBindings,
  coarserIntrinsics: { uniform: GpuIntrinsics },
  coarserPixels: declareReadonlyArray(d.vec4f),
  coarserSurfaces: declareReadonlyArray(d.vec4f),
});

/**
 * Finest-level depth is too noisy for normals, so each pixel takes its parent's normal if it lies on the parent's
 * plane.
 */
export const computeFinestNormalsAndGradients = createThreadKernel(({ id }) => {
  'use gpu';
  const intrinsics = GpuIntrinsics(finestNormalsLayout.$.intrinsics);
  if (id.x >= intrinsics.size.x) return;
  const index = getPixelIndex(intrinsics, id.xy);
  const center = finestNormalsLayout.$.samples[index].xyz;
  const gradient = d.vec2f(
    finestNormalsLayout.$.samples[getNeighborIndex(intrinsics, id.xy, d.vec2i(1, 0))].y -
      finestNormalsLayout.$.samples[getNeighborIndex(intrinsics, id.xy, d.vec2i(-1, 0))].y,
    finestNormalsLayout.$.samples[getNeighborIndex(intrinsics, id.xy, d.vec2i(0, 1))].y -
      finestNormalsLayout.$.samples[getNeighborIndex(intrinsics, id.xy, d.vec2i(0, -1))].y,
  );

  const parent = std.min(d.vec2u(id.x >>> 1, id.y >>> 1), finestNormalsLayout.$.coarserIntrinsics.size.sub(1));
  const parentDepthM =
    finestNormalsLayout.$.coarserPixels[getPixelIndex(finestNormalsLayout.$.coarserIntrinsics, parent)].x;
  const normal =
    finestNormalsLayout.$.coarserSurfaces[getPixelIndex(finestNormalsLayout.$.coarserIntrinsics, parent)].xyz;
  const offset = unprojectPixel(intrinsics, d.vec2f(id.xy), center.x).sub(
    unprojectPixel(finestNormalsLayout.$.coarserIntrinsics, d.vec2f(parent), parentDepthM),
  );
  const onPlane =
    std.abs(std.dot(normal, offset)) < std.min(getDiscontinuityThresholdM(intrinsics, center.x), parentDepthM);
  finestNormalsLayout.$.pixels[index] = d.vec4f(std.select(d.f32(0), center.x, onPlane), center.y, gradient.mul(0.5));
  finestNormalsLayout.$.surfaces[index] = d.vec4f(normal, center.z);
});
