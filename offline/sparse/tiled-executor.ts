import { UserError } from '../../core/runtime/errors.js';
import { startWorker, type WorkerHandle } from '../../core/runtime/worker.js';
import type { ExecutionProvider } from '../../networks/onnx/runtime.js';
import { SparseConvolution } from './convolution.js';
import type { SparseGrid } from './grid.js';
import type { SparseNetwork } from './layers.js';
import { GridPyramid, createTileSchedule } from './schedule.js';
import { abortTiledJob, runPartition, type TiledJob, type TileListener } from './partition.js';
import type { PartitionApi } from './partition.worker.js';
import { SINGLE_PASS_BYTES_PER_VOXEL, SinglePassExecutor } from './single-pass.js';

/** Tile rows per thread, chosen so that the accumulator and one offset's rows fit in a core's cache. */
const CPU_TILE_ROWS = 2048;
const GPU_TILE_ROWS = 131_072;
const MIN_TILE_ROWS = 64;
/** Limited because each thread holds a copy of the weights. */
const MAX_THREADS = 4;
const MIB = 2 ** 20;

/**
 * Runs a sparse network tile by tile, blocking the calling thread. On the CPU, worker threads partition each tile by
 * rows, because the operators are too short to benefit from ONNX Runtime's thread pool. On a GPU, a scene that fits the
 * memory budget runs in a single pass instead.
 */
export class TiledExecutor {
  readonly #convolution: SparseConvolution;
  readonly #workers: WorkerHandle<PartitionApi>[];
  readonly #workersReady: Promise<unknown>;
  #singlePass: SinglePassExecutor | undefined;

  constructor(
    private readonly network: SparseNetwork,
    private readonly provider: ExecutionProvider,
    threadCount: number,
  ) {
    this.#convolution = new SparseConvolution(provider);
    const length = provider === 'cpu' ? Math.min(threadCount, MAX_THREADS) - 1 : 0;
    this.#workers = Array.from({ length }, () => startWorker(new URL('./partition.worker.js', import.meta.url)));
    this.#workersReady = Promise.allSettled(
      this.#workers.map((worker) => worker.call((api) => api.loadNetwork(network))),
    );
  }

  /** `features` has one row per row of `grid`. `budgetMib` limits the memory for activations. */
  async run(grid: SparseGrid, features: Float32Array, budgetMib: number, listener: TileListener): Promise<void> {
    const rowCount = grid.keys.length;
    if (this.provider !== 'cpu' && rowCount * SINGLE_PASS_BYTES_PER_VOXEL <= budgetMib * MIB) {
      listener.onProgress?.(0, 1);
      this.#singlePass ??= new SinglePassExecutor(this.network, this.provider);
      listener.onOutput({ start: 0, end: rowCount }, await this.#singlePass.run(grid, features));
      return listener.onProgress?.(1, 1);
    }
    const job = this.#createJob(grid, features, budgetMib);
    await this.#workersReady;
    const partitions = this.#workers.map((worker, index) => worker.call((api) => api.runPartition(job, index + 1)));
    partitions.push(runPartition(this.#convolution, this.network, job, 0, listener));
    // Wait for every partition before rethrowing: terminating a worker inside ONNX Runtime would abort the process.
    await Promise.all(partitions.map((partition) => partition.catch(() => abortTiledJob(job))));
    await Promise.all(partitions);
  }

  async close(): Promise<void> {
    await this.#convolution.close();
    await this.#singlePass?.close();
    await Promise.all(this.#workers.map((worker) => worker.call((api) => api.close()).finally(() => worker.close())));
  }

  #createJob(grid: SparseGrid, features: Float32Array, budgetMib: number): TiledJob {
    const threadCount = this.#workers.length + 1;
    const pyramid = new GridPyramid([grid]);
    let tileRows = this.provider === 'cpu' ? CPU_TILE_ROWS * 2 ** Math.ceil(Math.log2(threadCount)) : GPU_TILE_ROWS;
    let schedule = createTileSchedule(this.network.output, pyramid, tileRows);
    while (schedule.bufferBytes > budgetMib * MIB && tileRows > MIN_TILE_ROWS) {
      schedule = createTileSchedule(this.network.output, pyramid, (tileRows /= 2));
    }
    if (schedule.bufferBytes > budgetMib * MIB) {
      throw new UserError(
        `${grid.keys.length} voxels need ${Math.ceil(schedule.bufferBytes / MIB)} MiB, and the budget is ${budgetMib} MiB. ` +
          'Increase --memory-mib or --voxel-size.',
      );
    }
    const rings = [...schedule.bufferRowCounts].map(
      ([{ channels }, rowCount]) => new Float32Array(new SharedArrayBuffer(4 * channels * rowCount)),
    );
    return {
      grids: pyramid.grids,
      tileRows,
      threadCount,
      features,
      ringBuffers: rings,
      barrierCounter: new Int32Array(new SharedArrayBuffer(4)),
    };
  }
}
