import type { Reporter } from '../core/runtime/reporter.js';
import { compressKeyframeImages, decompressKeyframeImages } from './pose-graph/keyframe-images.js';
import type { Keyframe, PoseGraph } from './pose-graph/pose-graph.js';
import { CHUNK_BYTES, type SurfelMap } from './surfels/surfel-map.js';

/** Fraction of the memory budget reserved for surfels. The remainder is for keyframes and the trajectory. */
export const SURFEL_BUDGET_FRACTION = 0.6;
/** Memory for one keyframe's features and its entries in the keyframe database. */
const KEYFRAME_INDEX_BYTES = 35_000;
/** V8 heap size of one frame's anchored pose. */
const FRAME_BYTES = 280;
/** Chunks kept free for the surfels added before the next budget check. */
const RESERVED_CHUNKS = 160;
const VOXEL_SIZES_M = [0.02, 0.04, 0.08, 0.16];
const MIN_IMAGE_SIDE_PX = 60;
/** Keyframes within this many edges of the current keyframe are never downsampled. */
const PROTECTED_HOPS = 2;
/** Bounds the duration of one budget check. */
const MAX_KEYFRAMES_PER_CHECK = 12;

/**
 * Keeps the map within `maxBytes` by downsampling surfels and keyframe images, starting with the keyframes farthest
 * from the camera in the pose graph.
 */
export class MemoryBudget {
  readonly #map: SurfelMap;
  readonly #graph: PoseGraph;
  readonly #maxBytes: number;
  readonly #reporter: Reporter;
  /** Number of times each keyframe's surfels have been downsampled. */
  readonly #downsampleLevels = new WeakMap<Keyframe, number>();
  readonly #imageSizes = new Map<Keyframe, { bytes: number; minSidePx: number }>();
  #imageBytes = 0;
  #hasWarnedOverBudget = false;
  #hasWarnedFull = false;

  constructor(map: SurfelMap, graph: PoseGraph, maxBytes: number, reporter: Reporter) {
    this.#map = map;
    this.#graph = graph;
    this.#maxBytes = maxBytes;
    this.#reporter = reporter;
  }

  get usedBytes(): number {
    return this.#map.chunkTable.chunks.size * CHUNK_BYTES + this.#graphBytes;
  }

  /** Reclaims freed slots, and downsamples if the map is over budget. Call after a frame fused with `shouldCompact`. */
  async compact(current: Keyframe): Promise<void> {
    this.#map.compact();
    await this.#enforceBudget(current);
    if (this.#map.chunkTable.overflowed && !this.#hasWarnedFull) {
      this.#hasWarnedFull = true;
      this.#reporter.warn(
        `the map is full at ${this.#map.surfelCount} surfels; tracking continues, but some new surfels are discarded`,
      );
    }
  }

  async #enforceBudget(current: Keyframe): Promise<void> {
    this.#downsampleLevels.delete(current);
    // Skip the newest keyframe, whose images may still be compressing.
    for (const keyframe of this.#graph.keyframes.slice(this.#imageSizes.size, -1))
      await this.#updateImageSize(keyframe);
    const { maxChunks, chunkTable } = this.#map;
    const isOverSurfelBudget = () => chunkTable.chunks.size > maxChunks - Math.min(RESERVED_CHUNKS, maxChunks / 3);
    const isOverGraphBudget = () => this.#graphBytes > 0.95 * (1 - SURFEL_BUDGET_FRACTION) * this.#maxBytes;
    if (!isOverSurfelBudget() && !isOverGraphBudget()) return;
    if (!this.#hasWarnedOverBudget)
      this.#reporter.warn(
        'the map has reached its memory budget, so distant regions are downsampled; raise --max-memory to avoid this',
      );
    this.#hasWarnedOverBudget = true;

    const hops = this.#graph.computeHopCounts(current);
    const getHopCount = (keyframe: Keyframe) => hops.get(keyframe) ?? Number.MAX_SAFE_INTEGER;
    const distant = this.#graph.keyframes
      .filter((keyframe) => getHopCount(keyframe) > PROTECTED_HOPS)
      .sort((a, b) => getHopCount(b) - getHopCount(a));
    const getDownsampleLevel = (keyframe: Keyframe) => this.#downsampleLevels.get(keyframe) ?? 0;
    const surfelCandidates = distant.filter(
      (keyframe) => getDownsampleLevel(keyframe) < VOXEL_SIZES_M.length && chunkTable.getChunks([keyframe]).length > 1,
    );
    for (const keyframe of surfelCandidates
      .sort((a, b) => getDownsampleLevel(a) - getDownsampleLevel(b))
      .slice(0, MAX_KEYFRAMES_PER_CHECK)) {
      if (!isOverSurfelBudget()) break;
      this.#map.voxelDownsample(chunkTable.getChunks([keyframe]), VOXEL_SIZES_M[getDownsampleLevel(keyframe)]);
      this.#downsampleLevels.set(keyframe, getDownsampleLevel(keyframe) + 1);
      do await this.#map.refreshChunkTable();
      while (this.#map.compact());
    }

    const getMinSidePx = (keyframe: Keyframe) => this.#imageSizes.get(keyframe)?.minSidePx ?? 0;
    const imageCandidates = distant.filter((keyframe) => getMinSidePx(keyframe) >= 2 * MIN_IMAGE_SIDE_PX);
    for (const keyframe of imageCandidates
      .sort((a, b) => getMinSidePx(b) - getMinSidePx(a))
      .slice(0, MAX_KEYFRAMES_PER_CHECK)) {
      if (!isOverGraphBudget()) break;
      keyframe.images = compressKeyframeImages(await decompressKeyframeImages(await keyframe.images), 2);
      await this.#updateImageSize(keyframe);
    }
  }

  get #graphBytes(): number {
    const { keyframes, frames } = this.#graph;
    return KEYFRAME_INDEX_BYTES * keyframes.length + this.#imageBytes + FRAME_BYTES * frames.length;
  }

  async #updateImageSize(keyframe: Keyframe): Promise<void> {
    const { camera, colorJpeg, depthPng } = await keyframe.images;
    const bytes = colorJpeg.length + depthPng.length;
    this.#imageBytes += bytes - (this.#imageSizes.get(keyframe)?.bytes ?? 0);
    this.#imageSizes.set(keyframe, { bytes, minSidePx: Math.min(camera.width, camera.height) });
  }
}
