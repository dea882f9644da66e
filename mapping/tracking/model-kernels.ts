// Kernels that build the tracking model: a pyramid of map-frame point grids, as observed from the last fused frame.
import tgpu, { d, std } from 'typegpu';
import { createThreadKernel, declareReadonlyArray, declareMutableArray } from '../../compute/gpu/kernel.js';
import { roundToVec2u } from '../../compute/gpu/rounding.js';
import {
  computeIntensity,
  getChildOffset,
  getPixelIndex,
  GpuIntrinsics,
  transformPointGpu,
  projectPoint,
  rotateVectorGpu,
  unprojectPixel,
  CameraView,
} from '../geometry.js';
import { getAssociatedSlot, unpackSurfelAttributes } from '../surfels/surfel.js';

export const ModelPoint = d.struct({
  /** Map-frame position and intensity. */
  positionIntensity: d.vec4f,
  /** Normal and ICP weight. The weight is 0 for an empty cell and increases with the surfel's support. */
  normalWeight: d.vec4f,
});
export type ModelPoint = d.Infer<typeof ModelPoint>;

/**
 * ICP weight for a support value. It rises steeply, so that a newly appeared object cannot outweigh the static scene.
 */
const computeSupportWeight = (support: number): number => {
  'use gpu';
  const fraction = std.max(support, 0) / (std.abs(support) + 12);
  return 8 * fraction * fraction;
};

export const gatherLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  finerIntrinsics: { uniform: GpuIntrinsics },
  intrinsics: { uniform: GpuIntrinsics },
  pixels: declareReadonlyArray(d.vec4f),
  surfaces: declareReadonlyArray(d.vec4f),
  associations: declareReadonlyArray(d.u32),
  positions: declareReadonlyArray(d.vec4f),
  attributes: declareReadonlyArray(d.vec4u),
  points: declareMutableArray(ModelPoint),
});

/**
 * Clamps a surfel's intensity to the current frame's, within the change that about one pixel of misalignment would
 * cause. Otherwise differences in exposure and vignetting between observations would act as false texture.
 */
const clampToLiveIntensity = (position: d.v3f, intensity: number): number => {
  'use gpu';
  const intrinsics = GpuIntrinsics(gatherLayout.$.finerIntrinsics);
  const subpixel = projectPoint(intrinsics, transformPointGpu(gatherLayout.$.view.cameraFromMap, position));
  const pixel = std.min(roundToVec2u(subpixel), intrinsics.size.sub(1));
  const live = d.vec4f(gatherLayout.$.pixels[getPixelIndex(intrinsics, pixel)]);
  const liveIntensity = live.y + std.dot(live.zw, subpixel.sub(d.vec2f(pixel)));
  const tolerance = 0.005 + std.length(live.zw);
  return std.clamp(intensity, liveIntensity - tolerance, liveIntensity + tolerance);
};

/**
 * Selects the highest-weight associated surfel in each 2 x 2 block of the finest level, or else the block's depth
 * measurement.
 */
export const gatherModelPoints = createThreadKernel(({ id }) => {
  'use gpu';
  if (gatherLayout.$.view.tracked === 0 || id.x >= gatherLayout.$.intrinsics.size.x) return;
  const corner = getPixelIndex(gatherLayout.$.finerIntrinsics, id.xy.mul(2));
  const below = corner + gatherLayout.$.finerIntrinsics.size.x;
  const association = std.max(
    std.max(gatherLayout.$.associations[corner], gatherLayout.$.associations[corner + 1]),
    std.max(gatherLayout.$.associations[below], gatherLayout.$.associations[below + 1]),
  );
  const point = ModelPoint();
  if (association !== 0) {
    const attributes = unpackSurfelAttributes(gatherLayout.$.attributes[getAssociatedSlot(association)]);
    const position = gatherLayout.$.positions[getAssociatedSlot(association)].xyz;
    point.positionIntensity = d.vec4f(position, clampToLiveIntensity(position, computeIntensity(attributes.color)));
    point.normalWeight = d.vec4f(attributes.normal, computeSupportWeight(attributes.support));
  } else {
    const live = gatherLayout.$.pixels[corner].xy;
    const position = transformPointGpu(
      gatherLayout.$.view.mapFromCamera,
      unprojectPixel(gatherLayout.$.finerIntrinsics, d.vec2f(id.xy.mul(2)), live.x),
    );
    point.positionIntensity = d.vec4f(position, live.y);
    point.normalWeight = d.vec4f(
      rotateVectorGpu(gatherLayout.$.view.mapFromCamera, gatherLayout.$.surfaces[corner].xyz),
      computeSupportWeight(d.f32(live.x > 0)),
    );
  }
  gatherLayout.$.points[getPixelIndex(gatherLayout.$.intrinsics, id.xy)] = ModelPoint(point);
});

export const modelDownsampleLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  finerIntrinsics: { uniform: GpuIntrinsics },
  intrinsics: { uniform: GpuIntrinsics },
  finer: declareReadonlyArray(ModelPoint),
  points: declareMutableArray(ModelPoint),
});

/** Averages each 2 x 2 block, excluding points that are not on the same surface as the first valid point. */
export const downsampleModelPoints = createThreadKernel(({ id }) => {
  'use gpu';
  if (modelDownsampleLayout.$.view.tracked === 0 || id.x >= modelDownsampleLayout.$.intrinsics.size.x) return;
  let positionSum = d.vec4f();
  let normalSum = d.vec4f();
  let count = d.f32(0);
  for (const corner of tgpu.unroll(std.range(4))) {
    const point = ModelPoint(
      modelDownsampleLayout.$.finer[
        getPixelIndex(modelDownsampleLayout.$.finerIntrinsics, id.xy.mul(2).add(getChildOffset(d.u32(corner))))
      ],
    );
    const maxDistanceM =
      (2 * std.distance(point.positionIntensity.xyz, modelDownsampleLayout.$.view.mapFromCamera.columns[3].xyz)) /
      modelDownsampleLayout.$.intrinsics.focal.x;
    const isNear = std.distance(point.positionIntensity.xyz.mul(count), positionSum.xyz) <= maxDistanceM * count;
    const inlierWeight = d.f32(isNear) * d.f32(point.normalWeight.w > 0);
    positionSum = positionSum.add(point.positionIntensity.mul(inlierWeight));
    normalSum = normalSum.add(point.normalWeight.mul(inlierWeight));
    count += inlierWeight;
  }
  modelDownsampleLayout.$.points[getPixelIndex(modelDownsampleLayout.$.intrinsics, id.xy)] = ModelPoint({
    positionIntensity: positionSum.div(std.max(count, 1)),
    normalWeight: d.vec4f(normalSum.xyz.div(std.max(std.length(normalSum.xyz), 1e-6)), normalSum.w / 4),
  });
});
