import { VoxelHashGrid } from './voxel-hash-grid.js';

/** Oriented, colored surface samples. Each array has three values per patch. */
export interface SurfacePatches {
  readonly positionsM: Float32Array;
  /** Unit length, or zero where they are unknown. */
  readonly normals: Float32Array;
  /** Red, green, blue, from 0 to 255. */
  readonly colors: Uint8Array | Float32Array;
}

export interface PatchClusters extends SurfacePatches {
  /** The cluster index of each input patch. */
  readonly clusterByMember: Int32Array;
}

export interface Supervoxels extends PatchClusters {
  /** Per supervoxel, the integer coordinates of its seed cell, which are unique. */
  readonly seeds: Int32Array;
}

/** The unit normal difference and the RGB difference that each cost as much as a distance of one supervoxel side. */
export const NORMAL_SCALE = 1;
export const COLOR_SCALE = 60;
const ITERATION_COUNT = 2;

/** Averages the members of each cluster. An empty cluster's position is NaN. */
function averageClusters(members: SurfacePatches, clusterByMember: Int32Array, count: number): PatchClusters {
  const memberCounts = new Uint32Array(count);
  for (let member = 0; member < clusterByMember.length; member++) memberCounts[clusterByMember[member]]++;
  const [positionsM, normals, colors] = [members.positionsM, members.normals, members.colors].map((values) => {
    const sums = new Float64Array(3 * count);
    for (let member = 0; member < clusterByMember.length; member++) {
      for (let axis = 0; axis < 3; axis++) sums[3 * clusterByMember[member] + axis] += values[3 * member + axis];
    }
    for (let offset = 0; offset < sums.length; offset++) sums[offset] /= memberCounts[Math.floor(offset / 3)];
    return new Float32Array(sums);
  });
  for (let offset = 0; offset < normals.length; offset += 3) {
    const length = Math.sqrt(normals[offset] ** 2 + normals[offset + 1] ** 2 + normals[offset + 2] ** 2) || 1;
    for (let axis = 0; axis < 3; axis++) normals[offset + axis] /= length;
  }
  return { positionsM, normals, colors, clusterByMember };
}

export function computeSquaredDistance(a: ArrayLike<number>, i: number, b: ArrayLike<number>, j: number): number {
  return (a[3 * i] - b[3 * j]) ** 2 + (a[3 * i + 1] - b[3 * j + 1]) ** 2 + (a[3 * i + 2] - b[3 * j + 2]) ** 2;
}

/**
 * Writes the indices of the occupied cells in the 3 x 3 x 3 neighborhood of `cell` to `output`, and returns their
 * count.
 */
export function findAdjacentCells(grid: VoxelHashGrid, cell: number, output: Int32Array): number {
  const [x, y, z] = grid.coordinates.subarray(3 * cell, 3 * cell + 3);
  let count = 0;
  for (let dz = -1; dz <= 1; dz++) {
    for (let dy = -1; dy <= 1; dy++) {
      for (let dx = -1; dx <= 1; dx++) {
        const adjacentCell = grid.findCell(x + dx, y + dy, z + dz);
        if (adjacentCell >= 0) output[count++] = adjacentCell;
      }
    }
  }
  return count;
}

/**
 * Groups members in CSR layout: cluster `c` has `members[starts[c]]` up to, but excluding, `members[starts[c + 1]]`.
 */
export function groupMembersByCluster(
  clusterByMember: Int32Array,
  count: number,
): { starts: Uint32Array; members: Uint32Array } {
  const starts = new Uint32Array(count + 2);
  for (const cluster of clusterByMember) starts[cluster + 2]++;
  for (let offset = 2; offset < starts.length; offset++) starts[offset] += starts[offset - 1];
  const members = new Uint32Array(clusterByMember.length);
  clusterByMember.forEach((cluster, member) => (members[starts[cluster + 1]++] = member));
  return { starts, members };
}

/** Averages `points` into one patch per occupied voxel of side `sizeM`. All positions must be finite. */
export function computeVoxels(points: SurfacePatches, sizeM: number): PatchClusters {
  const { cellByPoint, count } = new VoxelHashGrid(points.positionsM, sizeM);
  return averageClusters(points, cellByPoint, count);
}

/**
 * Clusters `voxels` into supervoxels of about `sizeM`, whose boundaries follow creases and color edges: grid-seeded
 * k-means, as in SLIC.
 */
export function computeSupervoxels(voxels: SurfacePatches, sizeM: number): Supervoxels {
  const grid = new VoxelHashGrid(voxels.positionsM, sizeM);
  const { starts, members } = groupMembersByCluster(grid.cellByPoint, grid.count);
  const clusterByMember = grid.cellByPoint.slice();
  const adjacentCells = new Int32Array(27);
  for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
    const centers = averageClusters(voxels, clusterByMember, grid.count);
    for (let cell = 0; cell < grid.count; cell++) {
      const adjacentCount = findAdjacentCells(grid, cell, adjacentCells);
      for (let offset = starts[cell]; offset < starts[cell + 1]; offset++) {
        const voxel = members[offset];
        let minCost = Infinity;
        for (let k = 0; k < adjacentCount; k++) {
          const cost =
            computeSquaredDistance(voxels.positionsM, voxel, centers.positionsM, adjacentCells[k]) / sizeM ** 2 +
            computeSquaredDistance(voxels.normals, voxel, centers.normals, adjacentCells[k]) / NORMAL_SCALE ** 2 +
            computeSquaredDistance(voxels.colors, voxel, centers.colors, adjacentCells[k]) / COLOR_SCALE ** 2;
          if (!(cost < minCost)) continue;
          minCost = cost;
          clusterByMember[voxel] = adjacentCells[k];
        }
      }
    }
  }
  const newIdByCell = new Int32Array(grid.count);
  let count = 0;
  const renumbered = clusterByMember.map((cluster) => (newIdByCell[cluster] ||= ++count) - 1);
  const seeds = new Int32Array(3 * count);
  newIdByCell.forEach((number, cell) => {
    if (number > 0) seeds.set(grid.coordinates.subarray(3 * cell, 3 * cell + 3), 3 * number - 3);
  });
  return { ...averageClusters(voxels, renumbered, count), seeds };
}
