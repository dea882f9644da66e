import { setImmediate } from 'node:timers/promises';
import type { SparseConvolution } from './convolution.js';
import type { SparseGrid } from './grid.js';
import type { KernelMap, RowRange } from './kernel-maps.js';
import type { SparseFeatures, SparseNetwork } from './layers.js';
import { KernelPairBuilder, type KernelPairs } from './pairs.js';
import { GridPyramid, createTileSchedule } from './schedule.js';

/** The layers of a stage are scheduled close together, so caching the pairs of a few tiles serves all of them. */
const CACHED_TILE_COUNT = 16;
const BARRIER_POLL_TIMEOUT_MS = 20;
const ABORTED = -(2 ** 30);

/** The state shared by all threads of one forward pass. */
export interface TiledJob {
  readonly grids: readonly SparseGrid[];
  readonly tileRows: number;
  readonly threadCount: number;
  readonly features: Float32Array;
  /** One ring buffer per layer, in shared memory, in the order of the schedule's `bufferRowCounts`. */
  readonly ringBuffers: readonly Float32Array[];
  /** The number of completed partitions over all steps, in shared memory. Negative once the job is aborted. */
  readonly barrierCounter: Int32Array;
}

export interface TileListener {
  /** Receives the network's output tiles in order. `values` is valid only during the call. */
  readonly onOutput: (rows: RowRange, values: Float32Array) => void;
  readonly onProgress?: (done: number, total: number) => void;
}

/** Marks the job as aborted, which releases the threads that wait at the barrier for a failed thread. */
export function abortTiledJob({ barrierCounter }: TiledJob): void {
  Atomics.store(barrierCounter, 0, ABORTED);
  Atomics.notify(barrierCounter, 0);
}

/** Increments the barrier counter and waits until it reaches `targetCount`. Returns false if the job was aborted. */
async function waitAtBarrier({ barrierCounter }: TiledJob, targetCount: number): Promise<boolean> {
  let count = Atomics.add(barrierCounter, 0, 1) + 1;
  Atomics.notify(barrierCounter, 0);
  for (; count >= 0 && count < targetCount; count = Atomics.load(barrierCounter, 0)) {
    // Yield on timeout, because a worker's exit is reported through the event loop.
    if (Atomics.wait(barrierCounter, 0, count, BARRIER_POLL_TIMEOUT_MS) === 'timed-out') await setImmediate();
  }
  return count >= 0;
}

function createPairCache(): (map: KernelMap, rows: RowRange) => KernelPairs {
  const pairBuilder = new KernelPairBuilder();
  const cache = new Map<KernelMap, { start: number; pairs: KernelPairs }[]>();
  return (map, rows) => {
    const tiles = cache.get(map) ?? [];
    const cached = tiles.find(({ start }) => start === rows.start);
    if (cached) return cached.pairs;
    pairBuilder.firstInputRow = map.getInputRange(rows).start;
    map.listPairs(rows, pairBuilder);
    const pairs = pairBuilder.finish();
    cache.set(map, [...tiles.slice(1 - CACHED_TILE_COUNT), { start: rows.start, pairs }]);
    return pairs;
  };
}

/** Copies rows out of ring buffers, because ONNX Runtime rejects shared memory. Each `slot` reuses one buffer. */
function createRowCopier(getRingBuffer: (source: SparseFeatures) => Float32Array) {
  const buffers: Float32Array[] = [];
  return (slot: number, source: SparseFeatures, { start, end }: RowRange): Float32Array => {
    const length = (end - start) * source.channels;
    if (!(buffers[slot]?.length >= length)) buffers[slot] = new Float32Array(2 * length);
    const ringBuffer = getRingBuffer(source);
    const offset = (start * source.channels) % ringBuffer.length;
    const head = ringBuffer.subarray(offset, offset + length);
    buffers[slot].set(head);
    buffers[slot].set(ringBuffer.subarray(0, length - head.length), head.length);
    return buffers[slot].subarray(0, length);
  };
}

/** Computes the partition of each step's rows that belongs to `threadIndex`, with a barrier after each step. */
export async function runPartition(
  convolution: SparseConvolution,
  network: SparseNetwork,
  job: TiledJob,
  threadIndex: number,
  listener?: TileListener,
): Promise<void> {
  const { steps, bufferRowCounts } = createTileSchedule(network.output, new GridPyramid(job.grids), job.tileRows);
  const ringBuffers = new Map([...bufferRowCounts.keys()].map((layer, index) => [layer, job.ringBuffers[index]]));
  const getRingBuffer = (source: SparseFeatures) => ringBuffers.get(source) ?? job.features;
  const getRowView = (layer: SparseFeatures, { start, end }: RowRange) => {
    const offset = (start * layer.channels) % getRingBuffer(layer).length;
    return getRingBuffer(layer).subarray(offset, offset + (end - start) * layer.channels);
  };
  const copyRows = createRowCopier(getRingBuffer);
  const getPairs = createPairCache();

  for (const [index, { layer, rows: tile, map }] of steps.entries()) {
    const [start, end] = [threadIndex, threadIndex + 1].map(
      (n) => tile.start + Math.ceil(((tile.end - tile.start) * n) / job.threadCount),
    );
    if (start < end) {
      const { bias, residual, dense, sparse, activation, appended } = layer;
      const rows = { start, end };
      const inputRange = map?.getInputRange(rows) ?? rows;
      const input = sparse && copyRows(0, sparse.from, inputRange);
      const getAlignedRows = (slot: number, source: SparseFeatures) =>
        input && source === sparse.from && source.level === layer.level
          ? input.subarray((start - inputRange.start) * source.channels, (end - inputRange.start) * source.channels)
          : copyRows(slot, source, rows);
      const values = await convolution.run({
        rowCount: end - start,
        bias,
        residual: residual && getAlignedRows(1, residual),
        appended: appended && getAlignedRows(2, appended),
        dense: dense.map(({ from, weight }, i) => ({ input: getAlignedRows(3 + i, from), weight })),
        sparse: input && map && { input, pairs: getPairs(map, rows), weights: sparse.weights },
        activation,
      });
      getRowView(layer, rows).set(values);
    }
    if (!(await waitAtBarrier(job, (index + 1) * job.threadCount))) return;
    if (layer === network.output) listener?.onOutput(tile, getRowView(layer, tile));
    listener?.onProgress?.(index + 1, steps.length);
  }
}
