// Chunk maintenance kernels: frustum culling, count and bounds updates, and compaction.
import tgpu, { d, std } from 'typegpu';
import {
  WORKGROUP_SIZE,
  createWorkgroupKernel,
  createThreadKernel,
  declareReadonlyArray,
  declareMutableArray,
} from '../../compute/gpu/kernel.js';
import { GpuIntrinsics, rotateVectorGpu, CameraView } from '../geometry.js';
import { ChunkSummary, CHUNK_SURFELS } from './surfel.js';

export const ChunkPassParameters = d.struct({ version: d.u32, maxDepthM: d.f32 });
/** Culling margin for surfel motion between updates of a chunk's bounds. */
const BOUNDS_MARGIN_M = 0.05;

export const cullLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  intrinsics: { uniform: GpuIntrinsics },
  pass: { uniform: ChunkPassParameters },
  candidates: declareReadonlyArray(d.u32),
  chunks: declareMutableArray(ChunkSummary),
  list: declareMutableArray(d.atomic(d.u32)),
});

/** Maximum dot product of the camera-frame `direction` with any point of the chunk's bounds, relative to the camera. */
const getMaxExtentAlong = (chunk: d.Infer<typeof ChunkSummary>, direction: d.v3f): number => {
  'use gpu';
  const inMap = rotateVectorGpu(cullLayout.$.view.mapFromCamera, direction);
  const offset = chunk.center.sub(cullLayout.$.view.mapFromCamera.columns[3].xyz);
  return std.dot(inMap, offset) + std.dot(std.abs(inMap), chunk.halfSize.add(BOUNDS_MARGIN_M));
};

/** Lists the candidate chunks that intersect the view frustum. The order is nondeterministic and affects no result. */
export const cullChunks = createThreadKernel(({ id }) => {
  'use gpu';
  if (cullLayout.$.view.tracked === 0 || id.x >= cullLayout.$.candidates[0]) return;
  const chunkId = cullLayout.$.candidates[id.x + 1];
  const chunk = ChunkSummary(cullLayout.$.chunks[chunkId]);
  if (chunk.count === 0) return;
  const intrinsics = GpuIntrinsics(cullLayout.$.intrinsics);
  const principalPointToEdge = d.vec2f(intrinsics.size).sub(intrinsics.center);
  const planeDistances = d.vec4f(
    getMaxExtentAlong(chunk, d.vec3f(intrinsics.focal.x, 0, intrinsics.center.x)),
    getMaxExtentAlong(chunk, d.vec3f(-intrinsics.focal.x, 0, principalPointToEdge.x)),
    getMaxExtentAlong(chunk, d.vec3f(0, intrinsics.focal.y, intrinsics.center.y)),
    getMaxExtentAlong(chunk, d.vec3f(0, -intrinsics.focal.y, principalPointToEdge.y)),
  );
  if (
    std.any(std.lt(planeDistances, d.vec4f())) ||
    getMaxExtentAlong(chunk, d.vec3f(0, 0, -1)) < -cullLayout.$.pass.maxDepthM
  )
    return;
  if (cullLayout.$.view.frozen === 0) cullLayout.$.chunks[chunkId].version = cullLayout.$.pass.version;
  std.atomicStore(cullLayout.$.list[std.atomicAdd(cullLayout.$.list[0], 1) + 1], chunkId);
});

export const summaryLayout = tgpu.bindGroupLayout({
  pass: { uniform: ChunkPassParameters },
  list: declareReadonlyArray(d.u32),
  positions: declareReadonlyArray(d.vec4f),
  chunks: declareMutableArray(ChunkSummary),
});

const EMPTY_BOUND_M = 1e9;
const Bounds = d.struct({ minCorner: d.vec3f, count: d.u32, maxCorner: d.vec3f });
const threadBounds = tgpu.workgroupVar(d.arrayOf(Bounds, WORKGROUP_SIZE));

const createEmptyBounds = (): d.Infer<typeof Bounds> => {
  'use gpu';
  return Bounds({ minCorner: d.vec3f(EMPTY_BOUND_M), count: 0, maxCorner: d.vec3f(-EMPTY_BOUND_M) });
};

const mergeBounds = (a: d.Infer<typeof Bounds>, b: d.Infer<typeof Bounds>): d.Infer<typeof Bounds> => {
  'use gpu';
  return Bounds({
    minCorner: std.min(a.minCorner, b.minCorner),
    count: a.count + b.count,
    maxCorner: std.max(a.maxCorner, b.maxCorner),
  });
};

/** Recomputes the surfel count and bounding box of each listed chunk. */
export const summarizeChunks = createWorkgroupKernel(({ group, groups, thread }) => {
  'use gpu';
  for (let entry = group.x; entry < summaryLayout.$.list[0]; entry += groups.x) {
    const id = summaryLayout.$.list[entry + 1];
    let bounds = createEmptyBounds();
    for (let offset = thread; offset < CHUNK_SURFELS; offset += WORKGROUP_SIZE) {
      const position = d.vec4f(summaryLayout.$.positions[id * CHUNK_SURFELS + offset]);
      if (position.w > 0)
        bounds = mergeBounds(bounds, Bounds({ minCorner: position.xyz, count: 1, maxCorner: position.xyz }));
    }
    threadBounds.$[thread] = Bounds(bounds);
    std.workgroupBarrier();
    if (thread === 0) {
      for (let other = 1; other < WORKGROUP_SIZE; other++) bounds = mergeBounds(bounds, threadBounds.$[other]);
      summaryLayout.$.chunks[id] = ChunkSummary({
        center: bounds.maxCorner.add(bounds.minCorner).mul(0.5),
        count: bounds.count,
        halfSize: bounds.maxCorner.sub(bounds.minCorner).mul(0.5),
        version: summaryLayout.$.pass.version,
      });
    }
    std.workgroupBarrier();
  }
});

export const packLayout = tgpu.bindGroupLayout({
  list: declareReadonlyArray(d.u32),
  positions: declareMutableArray(d.vec4f),
  attributes: declareMutableArray(d.vec4u),
  labels: declareMutableArray(d.vec4u),
});

const STRIPE = CHUNK_SURFELS / WORKGROUP_SIZE;
/** Per thread stripe: the number of empty slots in the target chunk, and of surfels in the source chunk. */
const stripeCounts = tgpu.workgroupVar(d.arrayOf(d.vec2u, WORKGROUP_SIZE));
const emptySlots = tgpu.workgroupVar(d.arrayOf(d.u32, CHUNK_SURFELS));

/**
 * Moves each listed pair's source surfels into the target chunk's empty slots, which must suffice. One workgroup per
 * pair.
 */
export const packChunks = createWorkgroupKernel(({ group, thread }) => {
  'use gpu';
  if (2 * group.x >= packLayout.$.list[0]) return;
  const targetStart = packLayout.$.list[2 * group.x + 1] * CHUNK_SURFELS + thread * STRIPE;
  const sourceStart = packLayout.$.list[2 * group.x + 2] * CHUNK_SURFELS + thread * STRIPE;
  let counts = d.vec2u();
  for (let index = d.u32(0); index < STRIPE; index++) {
    counts.x += d.u32(packLayout.$.positions[targetStart + index].w <= 0);
    counts.y += d.u32(packLayout.$.positions[sourceStart + index].w > 0);
  }
  stripeCounts.$[thread] = d.vec2u(counts);
  std.workgroupBarrier();

  counts = d.vec2u();
  for (let other = d.u32(0); other < thread; other++) counts = counts.add(stripeCounts.$[other]);
  for (let slot = targetStart; slot < targetStart + STRIPE; slot++) {
    if (packLayout.$.positions[slot].w <= 0) {
      emptySlots.$[counts.x] = slot;
      counts.x++;
    }
  }
  std.workgroupBarrier();
  std.storageBarrier();

  for (let from = sourceStart; from < sourceStart + STRIPE; from++) {
    if (packLayout.$.positions[from].w > 0) {
      const to = emptySlots.$[counts.y];
      counts.y++;
      packLayout.$.positions[to] = d.vec4f(packLayout.$.positions[from]);
      packLayout.$.attributes[to] = d.vec4u(packLayout.$.attributes[from]);
      packLayout.$.labels[to] = d.vec4u(packLayout.$.labels[from]);
      packLayout.$.positions[from] = d.vec4f();
    }
  }
});
