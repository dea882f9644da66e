// Creates surfels from unassociated depth pixels. Slots are allocated by a prefix sum, not an atomic counter, so the
// map is deterministic; and in tile order, so each chunk is spatially compact.
import tgpu, { d, std } from 'typegpu';
import {
  WORKGROUP_SIZE,
  createWorkgroupKernel,
  createThreadKernel,
  declareReadonlyArray,
  declareMutableArray,
} from '../../compute/gpu/kernel.js';
import { roundToVec2u } from '../../compute/gpu/rounding.js';
import {
  unpackColorFromFloat,
  FAR_M,
  getPixelIndex,
  isInView,
  projectPoint,
  getSurfaceToleranceM,
  GpuIntrinsics,
  transformPointGpu,
  getNeighborIndex,
  rotateVectorGpu,
  unprojectPixel,
  CameraView,
} from '../geometry.js';
import { CHUNK_SURFELS, SurfelAttributes, packSurfelAttributes } from './surfel.js';
import { computeSurfelRadiusM, computeDepthWeight } from './update-kernels.js';

/** Each word of `newPixelMask` has one bit per pixel of one tile row. */
export const APPEND_TILE_SIDE_PX = 32;

/**
 * Initial support of a surfel that appears in observed free space. It must be confirmed for this many frames to become
 * valid.
 */
const DYNAMIC_INITIAL_SUPPORT = -30;

export const SlotAllocation = d.struct({
  /** Number of used slots in the first open chunk. */
  cursor: d.u32,
  /** Number of free slots in all open chunks. */
  capacity: d.u32,
  tilesPerRow: d.u32,
  wordCount: d.u32,
});

const getWordOrigin = (allocation: d.Infer<typeof SlotAllocation>, word: number): d.v2u => {
  'use gpu';
  const tile = std.intdiv(word, APPEND_TILE_SIDE_PX);
  return d
    .vec2u(tile % allocation.tilesPerRow, std.intdiv(tile, allocation.tilesPerRow))
    .mul(APPEND_TILE_SIDE_PX)
    .add(d.vec2u(0, word % APPEND_TILE_SIDE_PX));
};

export const markLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  intrinsics: { uniform: GpuIntrinsics },
  allocation: { uniform: SlotAllocation },
  pixels: declareReadonlyArray(d.vec4f),
  associations: declareReadonlyArray(d.u32),
  previousView: { uniform: CameraView },
  coarserIntrinsics: { uniform: GpuIntrinsics },
  previousNearestM: declareReadonlyArray(d.f32),
  /** Bit masks of the new pixels (x), and of the subset that was in the previous frame's free space (y). */
  newPixelMask: declareMutableArray(d.vec2u),
});

/** Whether the camera-frame `point` was in free space in the previous frame. */
const wasInFreeSpace = (point: d.v3f): boolean => {
  'use gpu';
  const previousPoint = transformPointGpu(
    markLayout.$.previousView.cameraFromMap,
    transformPointGpu(markLayout.$.view.mapFromCamera, point),
  );
  const pixel = projectPoint(markLayout.$.coarserIntrinsics, previousPoint);
  if (markLayout.$.previousView.tracked === 0 || !isInView(markLayout.$.coarserIntrinsics, previousPoint, pixel))
    return false;
  const nearestM = markLayout.$.previousNearestM[getPixelIndex(markLayout.$.coarserIntrinsics, roundToVec2u(pixel))];
  return nearestM < FAR_M && previousPoint.z + 2 * getSurfaceToleranceM(previousPoint.z) < nearestM;
};

/**
 * Marks valid pixels with no associated surfel in their 4-neighborhood. Without the neighbors, subpixel motion would
 * create duplicates.
 */
export const markNewPixels = createThreadKernel(({ id }) => {
  'use gpu';
  if (id.x >= markLayout.$.allocation.wordCount) return;
  const intrinsics = GpuIntrinsics(markLayout.$.intrinsics);
  const start = getWordOrigin(markLayout.$.allocation, id.x);
  const isActive = markLayout.$.view.tracked === 1 && start.y < intrinsics.size.y;
  const length = std.select(d.u32(0), std.min(intrinsics.size.x - start.x, APPEND_TILE_SIDE_PX), isActive);
  let bits = d.vec2u();
  for (let x = d.u32(0); x < length; x++) {
    const pixel = start.add(d.vec2u(x, 0));
    if (
      markLayout.$.associations[getPixelIndex(intrinsics, pixel)] === 0 &&
      markLayout.$.pixels[getPixelIndex(intrinsics, pixel)].x > 0
    ) {
      const horizontal =
        markLayout.$.associations[getNeighborIndex(intrinsics, pixel, d.vec2i(-1, 0))] |
        markLayout.$.associations[getNeighborIndex(intrinsics, pixel, d.vec2i(1, 0))];
      const vertical =
        markLayout.$.associations[getNeighborIndex(intrinsics, pixel, d.vec2i(0, -1))] |
        markLayout.$.associations[getNeighborIndex(intrinsics, pixel, d.vec2i(0, 1))];
      if ((horizontal | vertical) === 0) {
        const point = unprojectPixel(
          intrinsics,
          d.vec2f(pixel),
          markLayout.$.pixels[getPixelIndex(intrinsics, pixel)].x,
        );
        bits = bits.add(d.vec2u(d.u32(1) << x, d.u32(wasInFreeSpace(point)) << x));
      }
    }
  }
  markLayout.$.newPixelMask[id.x] = d.vec2u(bits);
});

export const prefixSumLayout = tgpu.bindGroupLayout({
  allocation: { uniform: SlotAllocation },
  newPixelMask: declareReadonlyArray(d.vec2u),
  /** Number of new pixels before each word. */
  prefixSums: declareMutableArray(d.u32),
  /** List of open chunks. Its count is set to the number of chunks that this frame writes to. */
  openChunks: declareMutableArray(d.u32),
  addedCount: { storage: d.u32, access: 'mutable' },
});

const stripeTotals = tgpu.workgroupVar(d.arrayOf(d.u32, WORKGROUP_SIZE));

/** Computes the exclusive prefix sum of the new pixel counts. Dispatch exactly one workgroup. */
export const computePrefixSums = createWorkgroupKernel(({ thread }) => {
  'use gpu';
  const stripe = std.intdiv(prefixSumLayout.$.allocation.wordCount + WORKGROUP_SIZE - 1, WORKGROUP_SIZE);
  const end = std.min((thread + 1) * stripe, prefixSumLayout.$.allocation.wordCount);
  let total = d.u32(0);
  for (let word = thread * stripe; word < end; word++)
    total += std.countOneBits(prefixSumLayout.$.newPixelMask[word].x);
  stripeTotals.$[thread] = total;
  std.workgroupBarrier();

  total = 0;
  for (let other = d.u32(0); other < thread; other++) total += stripeTotals.$[other];
  for (let word = thread * stripe; word < end; word++) {
    prefixSumLayout.$.prefixSums[word] = total;
    total += std.countOneBits(prefixSumLayout.$.newPixelMask[word].x);
  }
  if (thread === WORKGROUP_SIZE - 1) {
    const addedCount = std.min(total, prefixSumLayout.$.allocation.capacity);
    prefixSumLayout.$.addedCount = addedCount;
    prefixSumLayout.$.openChunks[0] = std.select(
      d.u32(0),
      std.intdiv(prefixSumLayout.$.allocation.cursor + addedCount + CHUNK_SURFELS - 1, CHUNK_SURFELS),
      addedCount > 0,
    );
  }
});

export const appendLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  intrinsics: { uniform: GpuIntrinsics },
  allocation: { uniform: SlotAllocation },
  newPixelMask: declareReadonlyArray(d.vec2u),
  prefixSums: declareReadonlyArray(d.u32),
  openChunks: declareReadonlyArray(d.u32),
  pixels: declareReadonlyArray(d.vec4f),
  surfaces: declareReadonlyArray(d.vec4f),
  positions: declareMutableArray(d.vec4f),
  attributes: declareMutableArray(d.vec4u),
  labels: declareMutableArray(d.vec4u),
});

export const appendSurfels = createThreadKernel(({ id }) => {
  'use gpu';
  if (id.x >= appendLayout.$.allocation.wordCount) return;
  const start = getWordOrigin(appendLayout.$.allocation, id.x);
  let newSurfelIndex = appendLayout.$.prefixSums[id.x];
  for (
    let bits = appendLayout.$.newPixelMask[id.x].x;
    bits !== 0 && newSurfelIndex < appendLayout.$.allocation.capacity;
    bits &= bits - 1
  ) {
    const x = std.countTrailingZeros(bits);
    const pixel = start.add(d.vec2u(x, 0));
    const support = std.select(
      d.f32(1),
      DYNAMIC_INITIAL_SUPPORT,
      ((appendLayout.$.newPixelMask[id.x].y >>> x) & 1) === 1,
    );
    const point = unprojectPixel(
      appendLayout.$.intrinsics,
      d.vec2f(pixel),
      appendLayout.$.pixels[getPixelIndex(appendLayout.$.intrinsics, pixel)].x,
    );
    const surface = d.vec4f(appendLayout.$.surfaces[getPixelIndex(appendLayout.$.intrinsics, pixel)]);
    const allocationIndex = appendLayout.$.allocation.cursor + newSurfelIndex;
    const slot =
      appendLayout.$.openChunks[1 + std.intdiv(allocationIndex, CHUNK_SURFELS)] * CHUNK_SURFELS +
      (allocationIndex % CHUNK_SURFELS);
    const normal = rotateVectorGpu(appendLayout.$.view.mapFromCamera, surface.xyz);
    appendLayout.$.positions[slot] = d.vec4f(
      transformPointGpu(appendLayout.$.view.mapFromCamera, point),
      computeSurfelRadiusM(appendLayout.$.intrinsics, point, surface.xyz),
    );
    appendLayout.$.attributes[slot] = packSurfelAttributes(
      SurfelAttributes({
        normal,
        color: unpackColorFromFloat(surface.w),
        weight: computeDepthWeight(point.z),
        support,
      }),
    );
    appendLayout.$.labels[slot] = d.vec4u();
    newSurfelIndex++;
  }
});
