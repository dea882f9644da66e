import { computeMeshBounds, type Mesh } from '../../../core/geometry/mesh.js';
import { lerp } from './noise.js';

export const DISTANCE_FIELD_CELL_M = 0.04;
const MAX_DISTANCE_CELLS = 12;
/** Distances are clamped to this value. */
export const MAX_FIELD_DISTANCE_M = MAX_DISTANCE_CELLS * DISTANCE_FIELD_CELL_M;

/** Returns the distance in meters from a point to the nearest surface, accurate to about half a cell. */
export type DistanceField = (x: number, y: number, z: number) => number;

/** Applies one pass of a separable squared Euclidean distance transform, along the axis with `stride` and `length`. */
export function applyDistanceTransformPass(squared: Uint8Array, stride: number, length: number): Uint8Array {
  const result = squared.slice();
  for (let cell = 0; cell < squared.length; cell++) {
    const coordinate = Math.floor(cell / stride) % length;
    let minSquared = squared[cell];
    for (let step = 1; step * step < minSquared; step++) {
      if (coordinate >= step) minSquared = Math.min(minSquared, squared[cell - step * stride] + step * step);
      if (coordinate + step < length) minSquared = Math.min(minSquared, squared[cell + step * stride] + step * step);
    }
    result[cell] = minSquared;
  }
  return result;
}

/** Voxelizes `mesh` and returns its trilinearly interpolated, unsigned distance field. */
export function computeDistanceField(mesh: Mesh): DistanceField {
  const { positionsM: p, triangles } = mesh;
  const { min, max } = computeMeshBounds(mesh);
  const [minX, minY, minZ] = min;
  const [cellsX, cellsY, cellsZ] = max.map((value, axis) => Math.ceil((value - min[axis]) / DISTANCE_FIELD_CELL_M) + 2);
  const strides = [1, cellsX, cellsX * cellsY];
  let squared: Uint8Array = new Uint8Array(cellsX * cellsY * cellsZ).fill(MAX_DISTANCE_CELLS ** 2);

  const countSteps = (a: number, b: number) =>
    Math.ceil(
      Math.sqrt((p[a] - p[b]) ** 2 + (p[a + 1] - p[b + 1]) ** 2 + (p[a + 2] - p[b + 2]) ** 2) / DISTANCE_FIELD_CELL_M,
    ) || 1;
  for (let i = 0; i < triangles.length; i += 3) {
    const [a, b, c] = [3 * triangles[i], 3 * triangles[i + 1], 3 * triangles[i + 2]];
    const [stepsB, stepsC] = [countSteps(a, b), countSteps(a, c)];
    for (let s = 0; s <= stepsB; s++) {
      for (let t = 0; s / stepsB + t / stepsC < 1.001; t++) {
        let cell = 0;
        for (let axis = 0; axis < 3; axis++) {
          const valueM = lerp(p[a + axis], p[b + axis], s / stepsB) + ((p[c + axis] - p[a + axis]) * t) / stepsC;
          cell += Math.round((valueM - min[axis]) / DISTANCE_FIELD_CELL_M) * strides[axis];
        }
        squared[cell] = 0;
      }
    }
  }
  [cellsX, cellsY, cellsZ].forEach(
    (length, axis) => (squared = applyDistanceTransformPass(squared, strides[axis], length)),
  );
  const distancesM = new Float32Array(squared).map((value) => Math.sqrt(value) * DISTANCE_FIELD_CELL_M);

  const layerStride = cellsX * cellsY;
  return (xM, yM, zM) => {
    const x = Math.max(0, Math.min(cellsX - 1.001, (xM - minX) / DISTANCE_FIELD_CELL_M));
    const y = Math.max(0, Math.min(cellsY - 1.001, (yM - minY) / DISTANCE_FIELD_CELL_M));
    const z = Math.max(0, Math.min(cellsZ - 1.001, (zM - minZ) / DISTANCE_FIELD_CELL_M));
    const cell = (x | 0) + (y | 0) * cellsX + (z | 0) * layerStride;
    const fractionX = x - (x | 0);
    const fractionY = y - (y | 0);
    const below = lerp(
      lerp(distancesM[cell], distancesM[cell + 1], fractionX),
      lerp(distancesM[cell + cellsX], distancesM[cell + cellsX + 1], fractionX),
      fractionY,
    );
    const upperCell = cell + layerStride;
    const above = lerp(
      lerp(distancesM[upperCell], distancesM[upperCell + 1], fractionX),
      lerp(distancesM[upperCell + cellsX], distancesM[upperCell + cellsX + 1], fractionX),
      fractionY,
    );
    return lerp(below, above, z - (z | 0));
  };
}
