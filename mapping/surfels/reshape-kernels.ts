// Kernels that modify chunks outside frame fusion: pose graph corrections and voxel downsampling.
import tgpu, { d, std } from 'typegpu';
import { createThreadKernel, declareReadonlyArray, declareMutableArray } from '../../compute/gpu/kernel.js';
import { transformPointGpu, rotateVectorGpu } from '../geometry.js';
import { CHUNK_SURFELS, SurfelAttributes, packSurfelAttributes, unpackSurfelAttributes } from './surfel.js';
import { createSweepKernel } from './sweep.js';

export const transformLayout = tgpu.bindGroupLayout({
  list: declareReadonlyArray(d.u32),
  /** One transform per listed chunk. */
  transforms: declareReadonlyArray(d.mat4x4f),
  positions: declareMutableArray(d.vec4f),
  attributes: declareMutableArray(d.vec4u),
});

/** Applies each chunk's transform. Dispatch one thread per slot along x and per listed chunk along y. */
export const transformSurfels = createThreadKernel(({ id }) => {
  'use gpu';
  const slot = transformLayout.$.list[1 + id.y] * CHUNK_SURFELS + id.x;
  const position = d.vec4f(transformLayout.$.positions[slot]);
  if (position.w <= 0) return;
  const transform = std.copy(transformLayout.$.transforms[id.y]);
  const attributes = unpackSurfelAttributes(transformLayout.$.attributes[slot]);
  attributes.normal = rotateVectorGpu(transform, attributes.normal);
  transformLayout.$.positions[slot] = d.vec4f(transformPointGpu(transform, position.xyz), position.w);
  transformLayout.$.attributes[slot] = packSurfelAttributes(SurfelAttributes(attributes));
});

export const VOXEL_TABLE_SIZE = 2 ** 18;

export const voxelDownsampleLayout = tgpu.bindGroupLayout({
  voxelM: { uniform: d.f32 },
  list: declareReadonlyArray(d.u32),
  /** Indexed by voxel hash: the slot of the voxel's representative surfel, plus 1. */
  representatives: declareMutableArray(d.atomic(d.u32)),
  positions: declareMutableArray(d.vec4f),
});

const getVoxel = (slot: number): d.v3i => {
  'use gpu';
  return d.vec3i(std.floor(voxelDownsampleLayout.$.positions[slot].xyz.div(voxelDownsampleLayout.$.voxelM)));
};

const hashVoxel = (voxel: d.v3i): number => {
  'use gpu';
  return std.dot(d.vec3u(voxel), d.vec3u(1, 2654435761, 805459861)) % VOXEL_TABLE_SIZE;
};

export const selectRepresentatives = createSweepKernel(voxelDownsampleLayout, (slot: number) => {
  'use gpu';
  if (voxelDownsampleLayout.$.positions[slot].w > 0)
    std.atomicMax(voxelDownsampleLayout.$.representatives[hashVoxel(getVoxel(slot))], slot + 1);
});

/**
 * Retains one surfel per voxel, enlarged to cover it. On a hash collision, the voxel without an entry retains all its
 * surfels.
 */
export const removeNonRepresentatives = createSweepKernel(voxelDownsampleLayout, (slot: number) => {
  'use gpu';
  const radiusM = voxelDownsampleLayout.$.positions[slot].w;
  if (radiusM <= 0) return;
  const representative = std.atomicLoad(voxelDownsampleLayout.$.representatives[hashVoxel(getVoxel(slot))]) - 1;
  if (representative === slot)
    voxelDownsampleLayout.$.positions[slot].w = std.max(radiusM, 0.75 * voxelDownsampleLayout.$.voxelM);
  else if (std.allEq(getVoxel(representative), getVoxel(slot))) voxelDownsampleLayout.$.positions[slot].w = 0;
});
