import { transfer } from 'comlink';
import { d } from 'typegpu';
import { CommandBatch, createStorageBuffer, uploadBytes } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, computeWorkgroupCount } from '../../compute/gpu/kernel.js';
import { startWorker, type WorkerHandle } from '../../core/runtime/worker.js';
import { DeferredResultQueue } from '../deferred-results.js';
import type { ChunkState } from '../surfels/chunk-table.js';
import type { SurfelMap } from '../surfels/surfel-map.js';
import { getSweepWorkgroupCount } from '../surfels/sweep.js';
import { applyCrfBias, biasLayout, sampleSurfels, CrfSample, sampleLayout, SAMPLES_PER_CHUNK } from './crf-kernels.js';
import type { CrfPatches } from './crf-patches.js';
import type { CrfApi } from './crf.worker.js';

const VIEWS_PER_PASS = 24;

/** Runs the CRF every `VIEWS_PER_PASS` segmentations over the chunks that were in view since the previous pass. */
export class CrfRegularizer {
  readonly #kernels;
  readonly #list: GPUBuffer;
  readonly #deferredResults: DeferredResultQueue;
  /** Each chunk's version after its last CRF pass. */
  readonly #versions = new WeakMap<ChunkState, number>();
  #worker: WorkerHandle<CrfApi> | undefined;
  #viewCount = 0;

  /** `getSubmapChunks` returns the map's chunks grouped by submap, since each submap has its own coordinate frame. */
  constructor(
    private readonly device: Device,
    private readonly map: SurfelMap,
    private readonly getSubmapChunks: () => ChunkState[][],
    lockstep: boolean,
  ) {
    this.#kernels = {
      sampleSurfels: compileKernel(device, sampleLayout, sampleSurfels),
      applyCrfBias: compileKernel(device, biasLayout, applyCrfBias),
    };
    this.#list = map.createChunkList();
    this.#deferredResults = new DeferredResultQueue(lockstep);
  }

  /**
   * Applies any due CRF result, calls `fuseSegmentation`, and starts a pass if one is due. The result is applied first
   * because it does not include the new segmentation.
   */
  async fuseAndRegularize(fuseSegmentation: () => void): Promise<void> {
    await this.#deferredResults.advance();
    fuseSegmentation();
    if (++this.#viewCount >= VIEWS_PER_PASS && !this.#deferredResults.hasBacklog) await this.#startPass();
  }

  /** Waits until every fused segmentation has been regularized. */
  async flush(): Promise<void> {
    await this.#deferredResults.flush();
    if (this.#viewCount > 0) await this.#startPass();
    await this.#deferredResults.flush();
  }

  /** Marks `chunks` as regularized until they are next in view. */
  async markRegularized(chunks: readonly ChunkState[]): Promise<void> {
    await this.map.refreshChunkTable();
    for (const chunk of chunks) this.#versions.set(chunk, chunk.version);
  }

  async close(): Promise<void> {
    await this.#worker?.close();
  }

  async #startPass(): Promise<void> {
    this.#viewCount = 0;
    await this.map.refreshChunkTable();
    for (const submapChunks of this.getSubmapChunks()) {
      const chunks = submapChunks.filter((chunk) => chunk.version !== this.#versions.get(chunk));
      if (chunks.length === 0) continue;
      const samples = await this.#sampleChunks(chunks);
      const poses = chunks.map(({ appliedMapFromAnchor }) => appliedMapFromAnchor);
      this.#worker ??= startWorker<CrfApi>(new URL('./crf.worker.js', import.meta.url));
      const pendingResult = this.#worker.call((api) => api.inferPatches(transfer(samples, [samples.buffer])));
      // Chunks moved by a loop closure in the meantime are deferred to the next pass.
      const isUnmoved = (chunk: ChunkState, index: number) =>
        this.map.chunkTable.chunks.get(chunk.id) === chunk && chunk.appliedMapFromAnchor === poses[index];
      this.#deferredResults.add(pendingResult, 1, (result) => this.#applyBias(chunks.filter(isUnmoved), result));
    }
  }

  async #sampleChunks(chunks: readonly ChunkState[]): Promise<Float32Array> {
    const { device, map } = this;
    map.applyPendingTransforms(chunks);
    map.uploadChunkList(
      this.#list,
      chunks.map(({ id }) => id),
    );
    const count = chunks.length * SAMPLES_PER_CHUNK;
    const samples = createStorageBuffer(device, count * d.sizeOf(CrfSample));
    const batch = new CommandBatch(device);
    this.#kernels.sampleSurfels(batch, { ...map.arrays, list: this.#list, samples }, computeWorkgroupCount(count));
    return new Float32Array(await batch.submitAndCopy(samples, samples.size).finally(() => samples.destroy()));
  }

  async #applyBias(chunks: readonly ChunkState[], result: CrfPatches): Promise<void> {
    const [grid, patches] = [result.grid, result.patches].map((values) => {
      const buffer = createStorageBuffer(this.device, values.byteLength);
      uploadBytes(this.device, buffer, values);
      return buffer;
    });
    this.map.modifyChunks(
      chunks.map(({ id }) => id),
      (batch, buffers) =>
        this.#kernels.applyCrfBias(batch, { ...buffers, grid, patches }, getSweepWorkgroupCount(this.device)),
    );
    for (const buffer of [grid, patches]) buffer.destroy();
    await this.markRegularized(chunks);
  }
}
