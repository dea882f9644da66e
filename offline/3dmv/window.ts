import { IMAGE_FEATURE_CHANNELS, WINDOW_HEIGHT_VOXELS, WINDOW_RADIUS_VOXELS, type VoxelWindow } from './network.js';
import type { DownsampledView } from './views.js';
import {
  BLOCK_SIDE_VOXELS,
  BLOCK_VOXEL_COUNT,
  getBlockKey,
  type VoxelBlock,
  type BlockVisibility,
  type OccupancyVolume,
} from './volume.js';

const WINDOW_SIDE_VOXELS = BLOCK_SIDE_VOXELS + 2 * WINDOW_RADIUS_VOXELS;
const WINDOW_AREA_VOXELS = WINDOW_SIDE_VOXELS ** 2;
const WINDOW_RADIUS_BLOCKS = Math.ceil(WINDOW_RADIUS_VOXELS / BLOCK_SIDE_VOXELS);

/** A view and its interleaved (window voxel index, pixel index) pairs. */
type ViewCorrespondences = readonly [view: DownsampledView, hits: readonly number[]];

/**
 * Greedy maximum coverage: repeatedly selects the view that covers the most uncovered voxels. Ties go to the view with
 * the most correspondences.
 */
function selectViews(candidates: readonly ViewCorrespondences[], maxViewCount: number): ViewCorrespondences[] {
  const covered = new Uint8Array(WINDOW_HEIGHT_VOXELS * WINDOW_AREA_VOXELS);
  const countUncoveredVoxels = ([, correspondences]: ViewCorrespondences) => {
    let gain = 0;
    for (let i = 0; i < correspondences.length; i += 2) gain += 1 - covered[correspondences[i]];
    return gain;
  };
  const remaining = candidates.toSorted((a, b) => b[1].length - a[1].length);
  return Array.from({ length: Math.min(maxViewCount, remaining.length) }, () => {
    const gains = remaining.map(countUncoveredVoxels);
    const [best] = remaining.splice(gains.indexOf(Math.max(...gains)), 1);
    for (let i = 0; i < best[1].length; i += 2) covered[best[1][i]] = 1;
    return best;
  });
}

/** Max-pools each voxel's features over `views`. A view that does not observe the voxel contributes zeros. */
export function maxPoolFeatures(views: readonly { correspondences: readonly number[]; features: Float32Array }[]) {
  const rows = new Map<number, { row: number; viewCount: number }>();
  const features = new Float32Array(
    (IMAGE_FEATURE_CHANNELS / 2) * views.reduce((sum, { correspondences }) => sum + correspondences.length, 0),
  );
  for (const { correspondences, features: image } of views) {
    for (let i = 0; i < correspondences.length; i += 2) {
      const sourceOffset = IMAGE_FEATURE_CHANNELS * correspondences[i + 1];
      const entry = rows.get(correspondences[i]);
      if (entry) {
        entry.viewCount++;
        const targetOffset = IMAGE_FEATURE_CHANNELS * entry.row;
        for (let c = 0; c < IMAGE_FEATURE_CHANNELS; c++)
          features[targetOffset + c] = Math.max(features[targetOffset + c], image[sourceOffset + c]);
      } else {
        features.set(
          image.subarray(sourceOffset, sourceOffset + IMAGE_FEATURE_CHANNELS),
          IMAGE_FEATURE_CHANNELS * rows.size,
        );
        rows.set(correspondences[i], { row: rows.size, viewCount: 1 });
      }
    }
  }
  for (const { row, viewCount } of rows.values()) {
    if (viewCount === views.length) continue;
    for (let index = IMAGE_FEATURE_CHANNELS * row; index < IMAGE_FEATURE_CHANNELS * (row + 1); index++)
      features[index] = Math.max(features[index], 0);
  }
  return { voxels: [...rows.keys()], features: features.subarray(0, IMAGE_FEATURE_CHANNELS * rows.size) };
}

/** Builds the network input for each block. Blocks must be requested in ascending y, as earlier rows are evicted. */
export class WindowBuilder {
  readonly #visibilityByBlock = new Map<number, BlockVisibility>();
  readonly #featuresByView = new Map<DownsampledView, Float32Array>();
  #currentBlockY = -Infinity;

  constructor(
    private readonly volume: OccupancyVolume,
    private readonly views: readonly DownsampledView[],
    private readonly viewsPerWindow: number,
    private readonly computeFeatures: (view: DownsampledView) => Promise<Float32Array>,
  ) {}

  /** Returns the window centered on `block`, or undefined if no view observes a surface in it. */
  async buildWindow(block: VoxelBlock): Promise<VoxelWindow | undefined> {
    const occupancy = new Float32Array(2 * WINDOW_HEIGHT_VOXELS * WINDOW_AREA_VOXELS);
    const correspondencesByView = new Map<DownsampledView, number[]>();
    for (let dy = -WINDOW_RADIUS_BLOCKS; dy <= WINDOW_RADIUS_BLOCKS; dy++) {
      for (let dx = -WINDOW_RADIUS_BLOCKS; dx <= WINDOW_RADIUS_BLOCKS; dx++)
        this.#copyBlockIntoWindow(block, dx, dy, occupancy, correspondencesByView);
    }
    this.#evictCaches(block.y);

    const selected = [];
    for (const [view, correspondences] of selectViews([...correspondencesByView], this.viewsPerWindow)) {
      const features = this.#featuresByView.get(view) ?? (await this.computeFeatures(view));
      this.#featuresByView.set(view, features);
      selected.push({ correspondences, features });
    }
    return selected.length > 0
      ? { sideLength: WINDOW_SIDE_VOXELS, occupancy, ...maxPoolFeatures(selected) }
      : undefined;
  }

  #copyBlockIntoWindow(
    center: VoxelBlock,
    dx: number,
    dy: number,
    occupancy: Float32Array,
    correspondencesByView: Map<DownsampledView, number[]>,
  ): void {
    const key = getBlockKey(center.x + dx, center.y + dy);
    const visibility =
      this.#visibilityByBlock.get(key) ?? this.volume.computeVisibility(center.x + dx, center.y + dy, this.views);
    this.#visibilityByBlock.set(key, visibility);
    const occupied = this.volume.blocks.get(key)?.occupied;
    /** For each column of the block, its index within one z layer of the window, or -1 if it is outside. */
    const columns = Int32Array.from({ length: BLOCK_SIDE_VOXELS ** 2 }, (_, column) => {
      const x = WINDOW_RADIUS_VOXELS + BLOCK_SIDE_VOXELS * dx + (column % BLOCK_SIDE_VOXELS);
      const y = WINDOW_RADIUS_VOXELS + BLOCK_SIDE_VOXELS * dy + Math.floor(column / BLOCK_SIDE_VOXELS);
      return x >= 0 && x < WINDOW_SIDE_VOXELS && y >= 0 && y < WINDOW_SIDE_VOXELS ? y * WINDOW_SIDE_VOXELS + x : -1;
    });
    for (let voxel = 0; voxel < BLOCK_VOXEL_COUNT; voxel++) {
      const column = columns[voxel % columns.length];
      if (column < 0) continue;
      const index = 2 * WINDOW_AREA_VOXELS * Math.floor(voxel / columns.length) + column;
      occupancy[index] = occupied?.[voxel] ?? 0;
      occupancy[index + WINDOW_AREA_VOXELS] = occupancy[index] | visibility.observed[voxel];
    }
    for (const [view, correspondences] of visibility.correspondences) {
      const windowCorrespondences = correspondencesByView.get(view) ?? [];
      for (let i = 0; i < correspondences.length; i += 2) {
        const column = columns[correspondences[i] % columns.length];
        if (column >= 0)
          windowCorrespondences.push(
            WINDOW_AREA_VOXELS * Math.floor(correspondences[i] / columns.length) + column,
            correspondences[i + 1],
          );
      }
      if (windowCorrespondences.length > 0) correspondencesByView.set(view, windowCorrespondences);
    }
  }

  #evictCaches(blockY: number): void {
    if (blockY === this.#currentBlockY) return;
    this.#currentBlockY = blockY;
    const minRetainedKey = getBlockKey(-(2 ** 25), blockY - WINDOW_RADIUS_BLOCKS);
    for (const key of this.#visibilityByBlock.keys()) if (key < minRetainedKey) this.#visibilityByBlock.delete(key);
    const visibleViews = new Set(
      [...this.#visibilityByBlock.values()].flatMap(({ correspondences }) => [...correspondences.keys()]),
    );
    for (const view of this.#featuresByView.keys()) if (!visibleViews.has(view)) this.#featuresByView.delete(view);
  }
}
