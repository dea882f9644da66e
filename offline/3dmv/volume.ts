import { WINDOW_HEIGHT_VOXELS } from './network.js';
import { FINE_DEPTH_SCALE, type DownsampledView } from './views.js';

/** Side length of a block, in voxel columns. All columns of a block share one view selection and one forward pass. */
export const BLOCK_SIDE_VOXELS = 8;
export const BLOCK_VOXEL_COUNT = WINDOW_HEIGHT_VOXELS * BLOCK_SIDE_VOXELS ** 2;
const [MIN_DEPTH_M, MAX_DEPTH_M] = [0.4, 4];

/** A square of voxel columns. Voxel indices are in [z, y, x] order, with x fastest. */
export interface VoxelBlock {
  readonly x: number;
  readonly y: number;
  /** 1 for each voxel whose center is within one voxel size of a point. */
  readonly occupied: Uint8Array;
  /** Interleaved (point index, voxel index) pairs for the points whose nearest voxel is in this block. */
  readonly points: number[];
}

/** The result of projecting a block into the views. */
export interface BlockVisibility {
  /** 1 for each voxel in front of an observed surface, or at most one voxel behind it. */
  readonly observed: Uint8Array;
  /** Per view, interleaved (voxel index, pixel index) pairs for the voxels on an observed surface. */
  readonly correspondences: ReadonlyMap<DownsampledView, Uint16Array>;
}

/** Returns a key that is unique for block coordinates within ±2²⁵ and sorts by `y`, then `x`. */
export const getBlockKey = (x: number, y: number): number => y * 2 ** 26 + x;

/** Returns the 0.1th percentile of z, which ignores outliers below the floor. */
function estimateFloorHeightM(positionsM: Float32Array): number {
  const heights = new Float32Array(positionsM.length / 3).map((_, point) => positionsM[3 * point + 2]).sort();
  return heights[Math.floor(0.001 * heights.length)];
}

/**
 * A cloud voxelized into columns of `WINDOW_HEIGHT_VOXELS` voxels, starting one voxel below the floor. Only blocks near
 * points are allocated.
 */
export class OccupancyVolume {
  readonly blocks = new Map<number, VoxelBlock>();
  readonly #bottomM: number;
  #lastBlock: VoxelBlock | undefined;

  constructor(
    positionsM: Float32Array,
    private readonly voxelSizeM: number,
  ) {
    this.#bottomM = estimateFloorHeightM(positionsM) - voxelSizeM;
    const getVoxelIndex = (x: number, y: number, z: number) =>
      (z * BLOCK_SIDE_VOXELS + (y & (BLOCK_SIDE_VOXELS - 1))) * BLOCK_SIDE_VOXELS + (x & (BLOCK_SIDE_VOXELS - 1));
    for (let point = 0; 3 * point < positionsM.length; point++) {
      const px = positionsM[3 * point] / voxelSizeM;
      const py = positionsM[3 * point + 1] / voxelSizeM;
      const pz = (positionsM[3 * point + 2] - this.#bottomM) / voxelSizeM;
      for (let corner = 0; corner < 8; corner++) {
        const x = Math.floor(px) + (corner & 1);
        const y = Math.floor(py) + ((corner >> 1) & 1);
        const z = Math.floor(pz) + (corner >> 2);
        if (z < 0 || z >= WINDOW_HEIGHT_VOXELS || (x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2 > 1) continue;
        const block = this.#getOrCreateBlock(Math.floor(x / BLOCK_SIDE_VOXELS), Math.floor(y / BLOCK_SIDE_VOXELS));
        block.occupied[getVoxelIndex(x, y, z)] = 1;
        if (x === Math.round(px) && y === Math.round(py) && z === Math.round(pz))
          block.points.push(point, getVoxelIndex(x, y, z));
      }
    }
  }

  #getOrCreateBlock(x: number, y: number): VoxelBlock {
    if (this.#lastBlock?.x === x && this.#lastBlock.y === y) return this.#lastBlock;
    this.#lastBlock = this.blocks.get(getBlockKey(x, y)) ?? {
      x,
      y,
      occupied: new Uint8Array(BLOCK_VOXEL_COUNT),
      points: [],
    };
    this.blocks.set(getBlockKey(x, y), this.#lastBlock);
    return this.#lastBlock;
  }

  /** Projects the voxels of block (`blockX`, `blockY`) into `views`. The block may be unallocated. */
  computeVisibility(blockX: number, blockY: number, views: readonly DownsampledView[]): BlockVisibility {
    const observed = new Uint8Array(BLOCK_VOXEL_COUNT);
    const correspondences = new Map<DownsampledView, Uint16Array>();
    for (const view of views) {
      const viewCorrespondences: number[] = [];
      for (let minZ = 0; minZ < WINDOW_HEIGHT_VOXELS; minZ += BLOCK_SIDE_VOXELS) {
        this.#projectCube(
          view,
          BLOCK_SIDE_VOXELS * blockX,
          BLOCK_SIDE_VOXELS * blockY,
          minZ,
          observed,
          viewCorrespondences,
        );
      }
      if (viewCorrespondences.length > 0) correspondences.set(view, Uint16Array.from(viewCorrespondences));
    }
    return { observed, correspondences };
  }

  #projectCube(
    view: DownsampledView,
    minX: number,
    minY: number,
    minZ: number,
    observed: Uint8Array,
    viewCorrespondences: number[],
  ): void {
    const { cameraFromWorld: m, camera, depthM, fineDepthM } = view;
    const { width, height, fx, fy, cx, cy } = camera;
    const voxelSizeM = this.voxelSizeM;
    const getCameraCoordinate = (axis: number, x: number, y: number, z: number) =>
      m[axis] * (minX + x) * voxelSizeM +
      m[4 + axis] * (minY + y) * voxelSizeM +
      m[8 + axis] * (this.#bottomM + z * voxelSizeM) +
      m[12 + axis];

    const half = (BLOCK_SIDE_VOXELS - 1) / 2;
    const radiusM = Math.sqrt(3) * half * voxelSizeM;
    const [centerX, centerY, centerZ] = [0, 1, 2].map((axis) => getCameraCoordinate(axis, half, half, minZ + half));
    const farM = centerZ + radiusM;
    if (farM < MIN_DEPTH_M - voxelSizeM || centerZ - radiusM > MAX_DEPTH_M + voxelSizeM) return;
    if (Math.abs(centerX) - radiusM > (farM * Math.max(cx + 1, width - cx)) / fx) return;
    if (Math.abs(centerY) - radiusM > (farM * Math.max(cy + 1, height - cy)) / fy) return;

    for (
      let voxel = minZ * BLOCK_SIDE_VOXELS ** 2;
      voxel < Math.min(BLOCK_VOXEL_COUNT, (minZ + BLOCK_SIDE_VOXELS) * BLOCK_SIDE_VOXELS ** 2);
      voxel++
    ) {
      const x = voxel % BLOCK_SIDE_VOXELS;
      const y = Math.floor(voxel / BLOCK_SIDE_VOXELS) % BLOCK_SIDE_VOXELS;
      const z = Math.floor(voxel / BLOCK_SIDE_VOXELS ** 2);
      const voxelDepthM = getCameraCoordinate(2, x, y, z);
      if (voxelDepthM < MIN_DEPTH_M - voxelSizeM || voxelDepthM > MAX_DEPTH_M + voxelSizeM) continue;
      const u = (fx * getCameraCoordinate(0, x, y, z)) / voxelDepthM + cx + 0.5;
      const v = (fy * getCameraCoordinate(1, x, y, z)) / voxelDepthM + cy + 0.5;
      if (!(u >= 0 && u < width && v >= 0 && v < height)) continue;
      const surfaceDepthM =
        fineDepthM[Math.floor(FINE_DEPTH_SCALE * v) * FINE_DEPTH_SCALE * width + Math.floor(FINE_DEPTH_SCALE * u)];
      if (surfaceDepthM >= voxelDepthM - voxelSizeM && surfaceDepthM < Infinity) observed[voxel] = 1;
      const pixel = Math.floor(v) * width + Math.floor(u);
      const measuredDepthM = depthM[pixel];
      if (
        measuredDepthM >= MIN_DEPTH_M &&
        measuredDepthM <= MAX_DEPTH_M &&
        Math.abs(measuredDepthM - voxelDepthM) <= voxelSizeM
      )
        viewCorrespondences.push(voxel, pixel);
    }
  }
}
