import { CommandBatch } from '../compute/gpu/batch.js';
import type { Device } from '../compute/gpu/device.js';

/** WebGPU's limit for one query set. */
const QUERIES_PER_SET = 4096;
const DISPATCHES_PER_SET = QUERIES_PER_SET / 2;

export interface KernelTime {
  readonly kernelName: string;
  readonly dispatchCount: number;
  readonly totalMs: number;
}

/** Measures the device time of each kernel with timestamp queries. Pass `device` to the code under test. */
export class KernelTimer {
  readonly device: Device;
  readonly #querySets: GPUQuerySet[] = [];
  readonly #kernelNames: string[] = [];

  constructor(device: Device) {
    this.device = { ...device, allocateTimestamps: (kernelName) => this.#allocateTimestamps(kernelName) };
  }

  /** Returns the recorded kernels, in descending order of `totalMs`. */
  async readTimes(): Promise<KernelTime[]> {
    const { QUERY_RESOLVE, COPY_SRC } = GPUBufferUsage;
    const size = 8 * QUERIES_PER_SET * this.#querySets.length;
    const resolved = this.device.root.device.createBuffer({ size, usage: QUERY_RESOLVE | COPY_SRC });
    const batch = new CommandBatch(this.device);
    for (const [index, querySet] of this.#querySets.entries())
      batch.encoder.resolveQuerySet(querySet, 0, QUERIES_PER_SET, resolved, 8 * QUERIES_PER_SET * index);
    const timestampsNs = new BigInt64Array(await batch.submitAndCopy(resolved, size));
    const getDurationMs = (dispatch: number) =>
      Number(timestampsNs[2 * dispatch + 1] - timestampsNs[2 * dispatch]) / 1e6;
    return [...Map.groupBy(this.#kernelNames.keys(), (dispatch) => this.#kernelNames[dispatch])]
      .map(([kernelName, dispatches]) => ({
        kernelName,
        dispatchCount: dispatches.length,
        totalMs: dispatches.reduce((sum, dispatch) => sum + getDurationMs(dispatch), 0),
      }))
      .sort((a, b) => b.totalMs - a.totalMs);
  }

  #allocateTimestamps(kernelName: string): GPUComputePassTimestampWrites {
    const queryIndex = 2 * ((this.#kernelNames.push(kernelName) - 1) % DISPATCHES_PER_SET);
    if (queryIndex === 0)
      this.#querySets.push(this.device.root.device.createQuerySet({ type: 'timestamp', count: QUERIES_PER_SET }));
    return {
      querySet: this.#querySets.at(-1)!,
      beginningOfPassWriteIndex: queryIndex,
      endOfPassWriteIndex: queryIndex + 1,
    };
  }
}
