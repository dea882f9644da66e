import { UserError } from '../../core/runtime/errors.js';

/** Empty voxels around the occupied ones, so that a neighbor's key never wraps to another line of the grid. */
const PADDING_VOXELS = 2;

/**
 * Occupied voxels as rows sorted by key. Neighbors are found by a linear scan of the keys, without hashing, and all
 * neighbors of a row range lie in one slightly larger range.
 */
export interface SparseGrid {
  /** Interleaved x, y, z voxel coordinates of each row. */
  readonly coordinates: Int32Array;
  readonly keys: Float64Array;
  /** Axis indices in sort order, most significant first. */
  readonly axes: readonly number[];
  /** Key increment per voxel along x, y and z. */
  readonly strides: readonly number[];
  /** The row index of each input voxel. */
  readonly rowByInput: Int32Array;
}

/** Returns the first index whose key is not less than `value`, by binary search. */
export function findLowerBound(sortedKeys: Float64Array, value: number): number {
  let [low, high] = [0, sortedKeys.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sortedKeys[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Creates a grid from interleaved x, y, z voxel coordinates, merging duplicates. By default the longest axis is the
 * most significant, which keeps neighbor ranges short.
 */
export function createSparseGrid(voxels: Int32Array, axisOrder?: readonly number[]): SparseGrid {
  const [min, extents] = [
    [0, 0, 0],
    [0, 0, 0],
  ];
  for (let axis = 0; axis < 3; axis++) {
    let [low, high] = [voxels[axis], voxels[axis]];
    for (let index = axis; index < voxels.length; index += 3) {
      low = Math.min(low, voxels[index]);
      high = Math.max(high, voxels[index]);
    }
    min[axis] = low;
    extents[axis] = high - low + 1 + 2 * PADDING_VOXELS;
  }
  if (extents[0] * extents[1] * extents[2] > Number.MAX_SAFE_INTEGER) {
    throw new UserError(
      `the cloud spans ${extents.join(' x ')} voxels; the limit is 2^53 in total. Coordinates must be in meters`,
    );
  }
  const axes = axisOrder ?? [0, 1, 2].sort((a, b) => extents[b] - extents[a]);
  const strides = [1, 1, 1];
  strides[axes[1]] = extents[axes[2]];
  strides[axes[0]] = extents[axes[2]] * extents[axes[1]];

  const unsortedKeys = new Float64Array(voxels.length / 3);
  for (let i = 0; i < unsortedKeys.length; i++) {
    for (let axis = 0; axis < 3; axis++) unsortedKeys[i] += (voxels[3 * i + axis] - min[axis]) * strides[axis];
  }
  const sortedKeys = unsortedKeys.slice().sort();
  let rowCount = 0;
  for (let i = 0; i < sortedKeys.length; i++)
    if (i === 0 || sortedKeys[i] !== sortedKeys[rowCount - 1]) sortedKeys[rowCount++] = sortedKeys[i];
  const keys = sortedKeys.slice(0, rowCount);

  const rowByInput = new Int32Array(unsortedKeys.length);
  const coordinates = new Int32Array(3 * rowCount);
  for (let i = 0, row = 0; i < rowByInput.length; i++) {
    if (keys[row] !== unsortedKeys[i])
      row = keys[row + 1] === unsortedKeys[i] ? row + 1 : findLowerBound(keys, unsortedKeys[i]);
    rowByInput[i] = row;
    for (let axis = 0; axis < 3; axis++) coordinates[3 * row + axis] = voxels[3 * i + axis];
  }
  return { coordinates, keys, axes, strides, rowByInput };
}

/** Returns the grid with twice the voxel size. Its `rowByInput` maps each fine row to its parent row. */
export function downsampleGrid({ coordinates, axes }: SparseGrid): SparseGrid {
  return createSparseGrid(
    coordinates.map((coordinate) => coordinate >> 1),
    axes,
  );
}
