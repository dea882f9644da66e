// Projective data association: each visible surfel is compared with the measurement at its pixel. Measured depth
// determines visibility, so the map is never rendered. No two threads write the same surfel, so the result is
// deterministic.
import tgpu, { d, std } from 'typegpu';
import { declareReadonlyArray, declareMutableArray } from '../../compute/gpu/kernel.js';
import { roundToVec2u } from '../../compute/gpu/rounding.js';
import {
  unpackColorFromFloat,
  getDepthNoiseM,
  FAR_M,
  getPixelIndex,
  isInView,
  GpuIntrinsics,
  transformPointGpu,
  projectPoint,
  getSurfaceToleranceM,
  rotateVectorGpu,
  unprojectPixel,
  CameraView,
} from '../geometry.js';
import {
  SurfelAttributes,
  packSurfelAttributes,
  SLOT_BITS,
  getAssociatedSlot,
  unpackSurfelAttributes,
} from './surfel.js';
import { createSweepKernel } from './sweep.js';

/** Bounds the number of frames needed to remove the surfels of an object that has moved. */
const MAX_SUPPORT = 24;
const FREE_SPACE_PENALTY = 3;
/** Below this support, a surfel just behind the measured surface is treated as noise, not as occluded. */
const STABLE_SUPPORT = 4;
const MIN_NORMAL_COSINE = 0.2;
/** Minimum blend factor per frame, so that color adapts to changes in exposure and specular reflection. */
const MIN_COLOR_BLEND = 0.05;

/** Inverse variance of a measurement at `depthM`, normalized to 1 at 1 m. */
export const computeDepthWeight = (depthM: number): number => {
  'use gpu';
  const ratio = getDepthNoiseM(d.f32(1)) / getDepthNoiseM(depthM);
  return ratio * ratio;
};

/** Radius (m) of a disc that covers one pixel at the camera-frame `point`, scaled by at most 2 on a slanted surface. */
export const computeSurfelRadiusM = (intrinsics: GpuIntrinsics, point: d.v3f, normal: d.v3f): number => {
  'use gpu';
  return (0.75 * point.z) / (intrinsics.focal.x * std.max(std.abs(std.dot(normal, point)) / point.z, 0.5));
};

export const updateLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  intrinsics: { uniform: GpuIntrinsics },
  coarserIntrinsics: { uniform: GpuIntrinsics },
  list: declareReadonlyArray(d.u32),
  pixels: declareReadonlyArray(d.vec4f),
  surfaces: declareReadonlyArray(d.vec4f),
  coarserNearestM: declareReadonlyArray(d.f32),
  positions: declareMutableArray(d.vec4f),
  attributes: declareMutableArray(d.vec4u),
  /** Per pixel, the associated surfel of highest weight; 0 for none. */
  associations: declareMutableArray(d.atomic(d.u32)),
});

const isInFreeSpace = (pixel: d.v2u, depthM: number): boolean => {
  'use gpu';
  // Compare with the minimum depth in the neighborhood, so that pose error does not erode object silhouettes.
  const parent = std.min(d.vec2u(pixel.x >>> 1, pixel.y >>> 1), updateLayout.$.coarserIntrinsics.size.sub(1));
  const nearestM = updateLayout.$.coarserNearestM[getPixelIndex(updateLayout.$.coarserIntrinsics, parent)];
  return nearestM < FAR_M && depthM + getSurfaceToleranceM(depthM) < nearestM;
};

const updateSurfel = (slot: number): void => {
  'use gpu';
  const intrinsics = GpuIntrinsics(updateLayout.$.intrinsics);
  let position = d.vec4f(updateLayout.$.positions[slot]);
  const point = transformPointGpu(updateLayout.$.view.cameraFromMap, position.xyz);
  const subpixel = projectPoint(intrinsics, point);
  if (position.w <= 0 || !isInView(intrinsics, point, subpixel)) return;
  const pixel = roundToVec2u(subpixel);
  const index = getPixelIndex(intrinsics, pixel);
  const measurement = d.vec4f(updateLayout.$.pixels[index]);
  const toleranceM = getSurfaceToleranceM(measurement.x);
  if (measurement.x > 0 && point.z > measurement.x + 3 * toleranceM) return;

  const attributes = unpackSurfelAttributes(updateLayout.$.attributes[slot]);
  const surface = d.vec4f(updateLayout.$.surfaces[index]);
  const measuredNormal = rotateVectorGpu(updateLayout.$.view.mapFromCamera, surface.xyz);
  const planeDistanceM = std.dot(surface.xyz, point.sub(unprojectPixel(intrinsics, d.vec2f(pixel), measurement.x)));
  const isOnSurface = std.max(std.abs(planeDistanceM), (measurement.x - point.z) / 3) < toleranceM;
  const hasSimilarNormal = measurement.x > 0 && std.dot(attributes.normal, measuredNormal) > MIN_NORMAL_COSINE;
  const frameCount = updateLayout.$.view.frameCount;

  if (isOnSurface && hasSimilarNormal) {
    const weight = computeDepthWeight(measurement.x);
    attributes.weight += weight;
    const blend = weight / attributes.weight;
    // Update only along the normal: moving toward pixel centers would cluster surfels and blur their color.
    const radiusM = std.min(position.w, computeSurfelRadiusM(intrinsics, point, surface.xyz));
    position = d.vec4f(position.xyz.sub(measuredNormal.mul(blend * planeDistanceM)), radiusM);
    attributes.normal = std.mix(attributes.normal, measuredNormal, blend);
    const color = std.saturate(
      unpackColorFromFloat(surface.w).add(std.dot(measurement.zw, subpixel.sub(d.vec2f(pixel)))),
    );
    // The gain normalizes all visible surfels to the current exposure, so that old and new surfels are consistent.
    attributes.color = std.mix(
      std.saturate(attributes.color.mul(updateLayout.$.view.gain)),
      color,
      std.max(blend, frameCount * MIN_COLOR_BLEND),
    );
    attributes.support = std.min(attributes.support + frameCount, MAX_SUPPORT);
    // The float's exponent and top three mantissa bits rank weights from 2^-15 to 2^15.
    const rank = (std.bitcastF32toU32(std.clamp(attributes.weight, 2 ** -15, 2 ** 15)) >>> 20) - 8 * 111;
    std.atomicMax(updateLayout.$.associations[index], (rank << SLOT_BITS) | slot);
  } else {
    const supportBefore = attributes.support;
    if (attributes.support < STABLE_SUPPORT && hasSimilarNormal) attributes.support -= frameCount;
    else if (isInFreeSpace(pixel, point.z)) attributes.support -= frameCount * FREE_SPACE_PENALTY;
    if (attributes.support < supportBefore && attributes.support <= 0) position = d.vec4f();
  }
  if (updateLayout.$.view.frozen === 1) return;
  updateLayout.$.positions[slot] = d.vec4f(position);
  updateLayout.$.attributes[slot] = packSurfelAttributes(SurfelAttributes(attributes));
};

export const updateSurfels = createSweepKernel(updateLayout, updateSurfel);

export const dedupeLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  intrinsics: { uniform: GpuIntrinsics },
  list: declareReadonlyArray(d.u32),
  associations: declareReadonlyArray(d.u32),
  attributes: declareReadonlyArray(d.vec4u),
  positions: declareMutableArray(d.vec4f),
});

/**
 * Removes a surfel that is covered by its pixel's associated surfel. Both have fused the same measurements since they
 * began to overlap.
 */
const deduplicateSurfel = (slot: number): void => {
  'use gpu';
  const position = d.vec4f(dedupeLayout.$.positions[slot]);
  const point = transformPointGpu(dedupeLayout.$.view.cameraFromMap, position.xyz);
  const subpixel = projectPoint(dedupeLayout.$.intrinsics, point);
  if (position.w <= 0 || !isInView(dedupeLayout.$.intrinsics, point, subpixel)) return;
  const pixel = roundToVec2u(subpixel);
  const association = dedupeLayout.$.associations[getPixelIndex(dedupeLayout.$.intrinsics, pixel)];
  if (association === 0 || getAssociatedSlot(association) === slot) return;

  const associated = d.vec4f(dedupeLayout.$.positions[getAssociatedSlot(association)]);
  const normal = unpackSurfelAttributes(dedupeLayout.$.attributes[getAssociatedSlot(association)]).normal;
  const offset = position.xyz.sub(associated.xyz);
  const planeDistanceM = std.dot(offset, normal);
  const isCovered = std.length(offset.sub(normal.mul(planeDistanceM))) < std.min(position.w, std.abs(associated.w));
  const hasSimilarNormal = std.dot(unpackSurfelAttributes(dedupeLayout.$.attributes[slot]).normal, normal) > 0.7;
  // Only the radius sign changes, so threads that read this surfel concurrently get the same result in either order.
  if (isCovered && hasSimilarNormal && std.abs(planeDistanceM) < getSurfaceToleranceM(point.z))
    dedupeLayout.$.positions[slot].w = -position.w;
};

export const deduplicateSurfels = createSweepKernel(dedupeLayout, deduplicateSurfel);
