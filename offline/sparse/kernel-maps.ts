import { findLowerBound, type SparseGrid } from './grid.js';
import type { KernelPairBuilder } from './pairs.js';

/** The half-open row range [`start`, `end`). */
export interface RowRange {
  readonly start: number;
  readonly end: number;
}

/** Maps input rows to output rows per kernel offset. Offsets are indexed with x fastest, then y, then z. */
export interface KernelMap {
  /** Returns a range that contains every input row of `outputs`. */
  getInputRange(outputs: RowRange): RowRange;
  /** Adds the pairs of `outputs` to `pairBuilder`, with output indices relative to `outputs.start`. */
  listPairs(outputs: RowRange, pairBuilder: Pick<KernelPairBuilder, 'begin' | 'add'>): void;
}

/**
 * Creates the map of a submanifold convolution with odd `kernelSize`. The center offset is an identity mapping and is
 * excluded from the offset indices.
 */
export function createNeighborMap({ keys, axes, strides }: SparseGrid, kernelSize: number): KernelMap {
  const radius = kernelSize >> 1;
  const center = (kernelSize ** 3) >> 1;
  const maxKeyOffset = radius * (strides[0] + strides[1] + strides[2]);
  const [slowStride, middleStride, fastStride] = axes.map((axis) => kernelSize ** axis);
  return {
    getInputRange: ({ start, end }) => ({
      start: findLowerBound(keys, keys[start] - maxKeyOffset),
      end: findLowerBound(keys, keys[end - 1] + maxKeyOffset + 1),
    }),
    listPairs({ start, end }, pairBuilder) {
      pairBuilder.begin(kernelSize ** 3 - 1, end - start);
      for (let a = -radius; a <= radius; a++) {
        for (let b = -radius; b <= radius; b++) {
          // Neighbors along the last axis have consecutive keys, so one cursor serves a full line of offsets.
          const lineKeyOffset = a * strides[axes[0]] + b * strides[axes[1]] - radius;
          const firstOffset = center + a * slowStride + b * middleStride - radius * fastStride;
          let cursor = findLowerBound(keys, keys[start] + lineKeyOffset);
          for (let row = start; row < end; row++) {
            const firstKey = keys[row] + lineKeyOffset;
            while (cursor < keys.length && keys[cursor] < firstKey) cursor++;
            for (
              let neighborRow = cursor;
              neighborRow < keys.length && keys[neighborRow] < firstKey + kernelSize;
              neighborRow++
            ) {
              const offset = firstOffset + ((keys[neighborRow] - firstKey) | 0) * fastStride;
              if (offset !== center) pairBuilder.add(offset > center ? offset - 1 : offset, neighborRow, row - start);
            }
          }
        }
      }
    },
  };
}

/**
 * Returns the rows of `target` in the same slices, along the most significant axis, as a row range of `source`. `scale`
 * is the ratio of the source voxel size to the target voxel size.
 */
function findOverlappingSliceRows(
  source: SparseGrid,
  { start, end }: RowRange,
  target: SparseGrid,
  scale: number,
): RowRange {
  const [axis] = source.axes;
  const findFirstRow = (slice: number) =>
    findLowerBound(target.keys, (slice - target.coordinates[axis]) * target.strides[axis]);
  return {
    start: findFirstRow(Math.floor(scale * source.coordinates[3 * start + axis])),
    end: findFirstRow(Math.ceil(scale * (source.coordinates[3 * (end - 1) + axis] + 1))),
  };
}

const getOctantIndex = ({ coordinates }: SparseGrid, row: number): number =>
  (coordinates[3 * row] & 1) + 2 * (coordinates[3 * row + 1] & 1) + 4 * (coordinates[3 * row + 2] & 1);

/** Creates the map of a convolution with kernel size 2 and stride 2, from child voxels to their parent. */
export function createDownsampleMap(fine: SparseGrid, coarse: SparseGrid): KernelMap {
  const getInputRange = (parents: RowRange) => findOverlappingSliceRows(coarse, parents, fine, 2);
  return {
    getInputRange,
    listPairs(parents, pairBuilder) {
      pairBuilder.begin(8, parents.end - parents.start);
      const { start, end } = getInputRange(parents);
      for (let child = start; child < end; child++) {
        const parent = coarse.rowByInput[child];
        if (parent >= parents.start && parent < parents.end)
          pairBuilder.add(getOctantIndex(fine, child), child, parent - parents.start);
      }
    },
  };
}

/** Creates the transpose of `createDownsampleMap`, from each parent voxel to its children. */
export function createUpsampleMap(fine: SparseGrid, coarse: SparseGrid): KernelMap {
  return {
    getInputRange: (children) => findOverlappingSliceRows(fine, children, coarse, 1 / 2),
    listPairs({ start, end }, pairBuilder) {
      pairBuilder.begin(8, end - start);
      for (let child = start; child < end; child++)
        pairBuilder.add(getOctantIndex(fine, child), coarse.rowByInput[child], child - start);
    },
  };
}
