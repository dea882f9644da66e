// Free-space analysis of a z-up mesh: floor height, obstacle clearance and ray casting.
import { computeMeshBounds, type Bounds, type Mesh } from '../../core/geometry/mesh.js';
import type { Vec3 } from '../../core/geometry/pose.js';
import { applyDistanceTransformPass } from './room/distance-field.js';

export const TRAVERSABILITY_CELL_M = 0.1;
/** Height ranges above the floor in which a surface obstructs the legs (lower) and the camera (upper). */
const LOWER_BAND_M = [0.25, 1.1];
const UPPER_BAND_M = [1.1, 1.8];
export const NYU40_FLOOR_ID = 2;
const MAX_CLEARANCE_CELLS = 10;

/**
 * Calls `visit` with sample points on each triangle, at most half a cell apart, and the triangle's first vertex index.
 */
function sampleTriangles(
  { positionsM: p, triangles }: Mesh,
  visit: (x: number, y: number, z: number, vertex: number) => void,
): void {
  for (let i = 0; i < triangles.length; i += 3) {
    const [a, b, c] = [3 * triangles[i], 3 * triangles[i + 1], 3 * triangles[i + 2]];
    const [stepsB, stepsC] = [b, c].map(
      (to) =>
        Math.ceil((2 * Math.hypot(p[to] - p[a], p[to + 1] - p[a + 1], p[to + 2] - p[a + 2])) / TRAVERSABILITY_CELL_M) ||
        1,
    );
    for (let s = 0; s <= stepsB; s++) {
      for (let t = 0; s / stepsB + t / stepsC < 1.001; t++) {
        const interpolate = (k: number) =>
          p[a + k] + ((p[b + k] - p[a + k]) * s) / stepsB + ((p[c + k] - p[a + k]) * t) / stepsC;
        visit(interpolate(0), interpolate(1), interpolate(2), a / 3);
      }
    }
  }
}

/**
 * Returns the layer with the most floor voxels or, without floor labels, the lowest with over 60% of the maximum
 * occupancy.
 */
function findFloorLayer(layers: Uint8Array[]): number {
  const countVoxels = (predicate: (voxel: number) => boolean) =>
    layers.map((layer) => layer.reduce((sum, voxel) => sum + Number(predicate(voxel)), 0));
  const floorCounts = countVoxels((voxel) => voxel === 1 + NYU40_FLOOR_ID);
  if (floorCounts.some(Boolean)) return floorCounts.indexOf(Math.max(...floorCounts));
  const counts = countVoxels(Boolean);
  return counts.findIndex((count) => count > 0.6 * Math.max(...counts));
}

/** A voxel grid of the mesh and a 2D grid of cells. A cell's index equals that of its voxel in the lowest layer. */
export class TraversabilityGrid {
  readonly bounds: Bounds;
  readonly columnCount: number;
  readonly cellCount: number;
  readonly floorZ: number;
  /**
   * Per cell, the distance to the nearest obstacle in the lower and upper height band. Cells outside the mesh are
   * obstacles.
   */
  readonly lowerClearanceM: Float32Array;
  readonly upperClearanceM: Float32Array;
  /** 0 if empty, otherwise label + 1. */
  readonly #voxels: Uint8Array;
  readonly #size: number[];

  constructor(mesh: Mesh) {
    const { min, max } = computeMeshBounds(mesh);
    // The margin centers surfaces at round coordinates in their voxels, and adds an empty border to the grid.
    this.bounds = { min: min.map((value) => value - 1.5 * TRAVERSABILITY_CELL_M) as Vec3, max };
    this.#size = max.map((value, axis) => Math.ceil((value - min[axis]) / TRAVERSABILITY_CELL_M) + 4);
    this.columnCount = this.#size[0];
    this.cellCount = this.columnCount * this.#size[1];
    const voxels = (this.#voxels = new Uint8Array(this.cellCount * this.#size[2]));
    sampleTriangles(
      mesh,
      (x, y, z, vertex) => (voxels[this.getVoxelIndex(x, y, z)] = 1 + (mesh.labels?.[vertex] ?? 0)),
    );

    const layers = Array.from({ length: this.#size[2] }, (_, z) =>
      voxels.subarray(z * this.cellCount, (z + 1) * this.cellCount),
    );
    const floor = findFloorLayer(layers);
    this.floorZ = this.bounds.min[2] + (floor + 0.5) * TRAVERSABILITY_CELL_M;
    const isOccupied = (cell: number, [fromM, toM]: number[]) =>
      layers
        .slice(
          Math.max(0, floor + Math.round(fromM / TRAVERSABILITY_CELL_M)),
          floor + Math.round(toM / TRAVERSABILITY_CELL_M),
        )
        .some((layer) => layer[cell] > 0);
    // Small holes in the floor do not count as outside.
    const toFloorM = this.#computeDistances((cell) => isOccupied(cell, [-0.2, LOWER_BAND_M[1]]));
    const toOutsideM = this.#computeDistances(
      (cell) => toFloorM[cell] > 2.5 * TRAVERSABILITY_CELL_M || this.#isOnBorder(cell),
    );
    const isOutside = (cell: number) => toOutsideM[cell] < 1.5 * TRAVERSABILITY_CELL_M;
    this.lowerClearanceM = this.#computeDistances((cell) => isOutside(cell) || isOccupied(cell, LOWER_BAND_M));
    this.upperClearanceM = this.#computeDistances((cell) => isOutside(cell) || isOccupied(cell, UPPER_BAND_M));
  }

  /** Returns -1 outside the grid. */
  getVoxelIndex(xM: number, yM: number, zM: number): number {
    const { min } = this.bounds;
    const x = Math.floor((xM - min[0]) / TRAVERSABILITY_CELL_M);
    const y = Math.floor((yM - min[1]) / TRAVERSABILITY_CELL_M);
    const z = Math.floor((zM - min[2]) / TRAVERSABILITY_CELL_M);
    const inside = x >= 0 && y >= 0 && z >= 0 && x < this.columnCount && y < this.#size[1] && z < this.#size[2];
    return inside ? x + y * this.columnCount + z * this.cellCount : -1;
  }

  getCellIndex(xM: number, yM: number): number {
    return this.getVoxelIndex(xM, yM, this.bounds.min[2]);
  }

  getCellCenter(cell: number): [xM: number, yM: number] {
    const [x, y] = this.bounds.min;
    return [
      x + ((cell % this.columnCount) + 0.5) * TRAVERSABILITY_CELL_M,
      y + (Math.floor(cell / this.columnCount) + 0.5) * TRAVERSABILITY_CELL_M,
    ];
  }

  /** Returns the first hit along a unit direction, or undefined if there is none within `maxDistanceM`. */
  castRay([x, y, z]: Vec3, [dx, dy, dz]: Vec3, maxDistanceM: number): { distanceM: number; label: number } | undefined {
    for (let distanceM = TRAVERSABILITY_CELL_M; distanceM < maxDistanceM; distanceM += 0.7 * TRAVERSABILITY_CELL_M) {
      const voxel = this.getVoxelIndex(x + distanceM * dx, y + distanceM * dy, z + distanceM * dz);
      if (voxel < 0) return undefined;
      if (this.#voxels[voxel] > 0) return { distanceM, label: this.#voxels[voxel] - 1 };
    }
    return undefined;
  }

  #isOnBorder(cell: number): boolean {
    return (cell + 1) % this.columnCount < 2 || cell < this.columnCount || cell >= this.cellCount - this.columnCount;
  }

  /**
   * Returns the distance in meters from each cell center to the nearest target cell, clamped to `MAX_CLEARANCE_CELLS`.
   */
  #computeDistances(isTarget: (cell: number) => boolean): Float32Array {
    const targets = new Uint8Array(this.cellCount).map((_, cell) => (isTarget(cell) ? 0 : MAX_CLEARANCE_CELLS ** 2));
    const squared = applyDistanceTransformPass(
      applyDistanceTransformPass(targets, 1, this.columnCount),
      this.columnCount,
      this.#size[1],
    );
    return Float32Array.from(squared, (value) => Math.sqrt(value) * TRAVERSABILITY_CELL_M);
  }
}
