import { downsampleGrid, type SparseGrid } from './grid.js';
import {
  createDownsampleMap,
  createNeighborMap,
  createUpsampleMap,
  type KernelMap,
  type RowRange,
} from './kernel-maps.js';
import { isSparseLayer, type SparseFeatures, type SparseLayer } from './layers.js';

/** The evaluation of one layer on one tile, which is a row range of the layer's grid. */
export interface TileStep {
  readonly layer: SparseLayer;
  readonly rows: RowRange;
  readonly map?: KernelMap;
}

export interface TileSchedule {
  readonly steps: readonly TileStep[];
  /** Ring buffer size of each layer, in rows: a multiple of its tile size, or its total row count. */
  readonly bufferRowCounts: ReadonlyMap<SparseFeatures, number>;
  readonly bufferBytes: number;
}

/** A multi-resolution grid pyramid. Coarser levels and kernel maps are created lazily. */
export class GridPyramid {
  readonly grids: SparseGrid[];
  readonly #maps = new Map<string, KernelMap>();

  constructor(initialGrids: readonly SparseGrid[]) {
    this.grids = [...initialGrids];
  }

  getGrid(level: number): SparseGrid {
    return (this.grids[level] ??= downsampleGrid(this.getGrid(level - 1)));
  }

  getKernelMap(fromLevel: number, toLevel: number, offsetCount: number): KernelMap {
    const key = [fromLevel, toLevel, offsetCount].join();
    const [from, to] = [this.getGrid(fromLevel), this.getGrid(toLevel)];
    const map =
      this.#maps.get(key) ??
      (from === to
        ? createNeighborMap(to, Math.round(Math.cbrt(offsetCount)))
        : fromLevel < toLevel
          ? createDownsampleMap(from, to)
          : createUpsampleMap(to, from));
    this.#maps.set(key, map);
    return map;
  }
}

/**
 * Orders the tiles of all layers so that each is computed just before its first consumer. No row is computed twice, and
 * buffer memory is proportional to the scene's cross-section instead of its length.
 */
export function createTileSchedule(output: SparseLayer, pyramid: GridPyramid, tileRows: number): TileSchedule {
  const steps: TileStep[] = [];
  const computedRowCounts = new Map<SparseFeatures, number>();
  const bufferRowCounts = new Map<SparseFeatures, number>();
  const getRowCount = ({ level }: SparseFeatures) => pyramid.getGrid(level).keys.length;
  // Coarse levels use smaller tiles: they have more channels, and each of their rows depends on more fine rows.
  const getTileRowCount = ({ level }: SparseFeatures) => tileRows / Math.min(4, Math.max(1, 2 ** (level - 1)));

  function scheduleRows(layer: SparseLayer, end: number): void {
    for (let start = computedRowCounts.get(layer) ?? 0; start < end; start += getTileRowCount(layer)) {
      const rows = { start, end: Math.min(start + getTileRowCount(layer), getRowCount(layer)) };
      const { sparse, dense, residual, appended } = layer;
      const map = sparse && pyramid.getKernelMap(sparse.from.level, layer.level, sparse.weights.length);
      const dependencies = [
        { from: sparse?.from, rows: map?.getInputRange(rows) ?? rows },
        ...[residual, appended, ...dense.map(({ from }) => from)].map((from) => ({ from, rows })),
      ].flatMap(({ from, rows }) => (from && isSparseLayer(from) ? [{ from, rows }] : []));
      for (const { from, rows } of dependencies) scheduleRows(from, rows.end);
      for (const { from, rows } of dependencies) {
        const tileCount = Math.ceil(((computedRowCounts.get(from) ?? 0) - rows.start) / getTileRowCount(from));
        bufferRowCounts.set(
          from,
          Math.max(bufferRowCounts.get(from) ?? 0, Math.min(tileCount * getTileRowCount(from), getRowCount(from))),
        );
      }
      steps.push({ layer, rows, map });
      computedRowCounts.set(layer, rows.end);
    }
  }

  scheduleRows(output, getRowCount(output));
  // Double buffering: the listener reads one output tile while the next is written.
  bufferRowCounts.set(output, Math.min(2 * getTileRowCount(output), getRowCount(output)));
  const bufferBytes = [...bufferRowCounts].reduce((sum, [{ channels }, rows]) => sum + 4 * channels * rows, 0);
  return { steps, bufferRowCounts, bufferBytes };
}
