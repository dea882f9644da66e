import { d } from 'typegpu';
import { CommandBatch, createStorageBuffer, uploadBytes } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, WORKGROUP_SIZE, computeWorkgroupCount, uploadValue } from '../../compute/gpu/kernel.js';
import {
  cullChunks,
  cullLayout,
  packChunks,
  packLayout,
  ChunkPassParameters,
  summarizeChunks,
  summaryLayout,
} from './chunk-kernels.js';
import { ChunkTable, computePendingTransforms, type ChunkState } from './chunk-table.js';
import {
  selectRepresentatives,
  voxelDownsampleLayout,
  removeNonRepresentatives,
  transformSurfels,
  transformLayout,
  VOXEL_TABLE_SIZE,
} from './reshape-kernels.js';
import { ChunkSummary, CHUNK_ARRAY_BYTES, CHUNK_SURFELS, SLOT_BITS } from './surfel.js';
import { getSweepWorkgroupCount } from './sweep.js';

export const SURFEL_ARRAYS = ['positions', 'attributes', 'labels'] as const;
export type SurfelArrays = Record<(typeof SURFEL_ARRAYS)[number], GPUBuffer>;
export const CHUNK_BYTES = SURFEL_ARRAYS.length * CHUNK_ARRAY_BYTES;

type MapBuffers = Record<'list' | 'transforms' | 'voxelM' | 'representatives', GPUBuffer>;

const INITIAL_CAPACITY_CHUNKS = 256;

/** Chunked surfel storage on the device, with allocation, culling and compaction. */
export class SurfelMap {
  readonly chunkTable: ChunkTable;
  readonly maxChunks: number;
  /** Reallocated when the map grows. */
  arrays: SurfelArrays;

  readonly #device: Device;
  readonly #maxDepthM: number;
  readonly #buffers;
  readonly #kernels;
  #capacityChunks: number;
  #version = 0;

  constructor(device: Device, maxDepthM: number, maxBytes = Infinity) {
    this.#device = device;
    this.#maxDepthM = maxDepthM;
    const { maxStorageBufferBindingSize, maxBufferSize } = device.root.device.limits;
    const deviceChunks = Math.min(maxStorageBufferBindingSize, maxBufferSize) / CHUNK_ARRAY_BYTES;
    this.maxChunks = Math.floor(Math.min(deviceChunks, 2 ** SLOT_BITS / CHUNK_SURFELS, maxBytes / CHUNK_BYTES));
    this.chunkTable = new ChunkTable(this.maxChunks);
    this.#capacityChunks = this.#computeCapacity(INITIAL_CAPACITY_CHUNKS);
    this.arrays = this.#createArrays();
    this.#buffers = {
      pass: createStorageBuffer(device, d.sizeOf(ChunkPassParameters)),
      chunks: createStorageBuffer(device, d.sizeOf(ChunkSummary) * this.maxChunks),
      transforms: createStorageBuffer(device, d.sizeOf(d.mat4x4f) * this.maxChunks),
      voxelM: createStorageBuffer(device, 4),
      representatives: createStorageBuffer(device, 4 * VOXEL_TABLE_SIZE),
      candidates: this.createChunkList(),
      list: this.createChunkList(),
    };
    this.#kernels = {
      cullChunks: compileKernel(device, cullLayout, cullChunks),
      summarizeChunks: compileKernel(device, summaryLayout, summarizeChunks),
      packChunks: compileKernel(device, packLayout, packChunks),
      transformSurfels: compileKernel(device, transformLayout, transformSurfels),
      selectRepresentatives: compileKernel(device, voxelDownsampleLayout, selectRepresentatives),
      removeNonRepresentatives: compileKernel(device, voxelDownsampleLayout, removeNonRepresentatives),
    };
  }

  get surfelCount(): number {
    let count = 0;
    for (const chunk of this.chunkTable.chunks.values()) count += chunk.count;
    return count;
  }

  /** Increases with every batch that may modify a surfel. */
  get version(): number {
    return this.#version;
  }

  get allocatedBytes(): number {
    return this.#capacityChunks * CHUNK_BYTES;
  }

  /** Creates a buffer for a count followed by that many chunk ids. */
  createChunkList(): GPUBuffer {
    return createStorageBuffer(this.#device, 4 * (1 + this.maxChunks));
  }

  uploadChunkList(list: GPUBuffer, ids: readonly number[]): void {
    uploadBytes(this.#device, list, Uint32Array.from([ids.length, ...ids]));
  }

  /** Starts a batch that modifies the map. Submit it before starting another. */
  beginBatch(): CommandBatch {
    uploadValue(this.#device, this.#buffers.pass, ChunkPassParameters, {
      version: ++this.#version,
      maxDepthM: this.#maxDepthM,
    });
    return new CommandBatch(this.#device);
  }

  /** Grows the arrays to hold every reserved chunk. Call before recording commands that use the arrays. */
  ensureCapacity(): void {
    if (this.chunkTable.highWaterMark <= this.#capacityChunks) return;
    const old = this.arrays;
    this.#capacityChunks = this.#computeCapacity(Math.max(2 * this.#capacityChunks, this.chunkTable.highWaterMark));
    this.arrays = this.#createArrays();
    const batch = new CommandBatch(this.#device);
    for (const name of SURFEL_ARRAYS)
      batch.encoder.copyBufferToBuffer(old[name], 0, this.arrays[name], 0, old[name].size);
    batch.submit();
    for (const name of SURFEL_ARRAYS) old[name].destroy();
  }

  /**
   * Transforms the chunks whose anchor pose has been corrected. Submits its own batch, so call it before `beginBatch`.
   */
  applyPendingTransforms(chunks: readonly ChunkState[]): void {
    const stale = chunks.filter(({ anchor, appliedMapFromAnchor }) => anchor.mapFromCamera !== appliedMapFromAnchor);
    if (stale.length === 0) return;
    uploadBytes(this.#device, this.#buffers.transforms, computePendingTransforms(stale));
    for (const chunk of stale) chunk.appliedMapFromAnchor = chunk.anchor.mapFromCamera;
    this.modifyChunks(
      stale.map(({ id }) => id),
      (batch, buffers) => this.#kernels.transformSurfels(batch, buffers, CHUNK_SURFELS / WORKGROUP_SIZE, stale.length),
    );
  }

  /**
   * Returns the list of `chunks` in the view frustum, or an empty list if the view is not tracked. Pending transforms
   * must be applied first.
   */
  cullChunks(
    batch: CommandBatch,
    camera: Record<'view' | 'intrinsics', GPUBuffer>,
    chunks: readonly ChunkState[],
  ): GPUBuffer {
    this.uploadChunkList(
      this.#buffers.candidates,
      chunks.map(({ id }) => id),
    );
    this.uploadChunkList(this.#buffers.list, []);
    this.#kernels.cullChunks(batch, { ...camera, ...this.#buffers }, Math.max(computeWorkgroupCount(chunks.length), 1));
    return this.#buffers.list;
  }

  summarizeChunks(batch: CommandBatch, list: GPUBuffer): void {
    this.#kernels.summarizeChunks(
      batch,
      { ...this.#buffers, ...this.arrays, list },
      getSweepWorkgroupCount(this.#device) / 4,
    );
  }

  /** Submits the commands that `record` adds for the chunks `ids`, followed by an update of their counts and bounds. */
  modifyChunks(
    ids: readonly number[],
    record?: (batch: CommandBatch, buffers: SurfelArrays & MapBuffers) => void,
  ): void {
    const batch = this.beginBatch();
    this.uploadChunkList(this.#buffers.list, ids);
    record?.(batch, { ...this.#buffers, ...this.arrays });
    this.summarizeChunks(batch, this.#buffers.list);
    batch.submit();
  }

  /** Downsamples `chunks` to one surfel per voxel of size `voxelM`. `compact` then reclaims the slots. */
  voxelDownsample(chunks: readonly ChunkState[], voxelM: number): void {
    this.applyPendingTransforms(chunks);
    uploadBytes(this.#device, this.#buffers.voxelM, Float32Array.of(voxelM));
    this.modifyChunks(
      chunks.map(({ id }) => id),
      (batch, buffers) => {
        batch.encoder.clearBuffer(buffers.representatives);
        this.#kernels.selectRepresentatives(batch, buffers, getSweepWorkgroupCount(this.#device));
        this.#kernels.removeNonRepresentatives(batch, buffers, getSweepWorkgroupCount(this.#device));
      },
    );
  }

  /** Copies the chunk summaries at the end of `batch` for `refreshChunkTable`, which avoids a separate readback. */
  copyChunkTable(batch: CommandBatch): Promise<ArrayBuffer> {
    return batch.enqueueReadback(this.#buffers.chunks, this.#tableBytes);
  }

  /** Updates the chunk table's counts and versions from the device. */
  async refreshChunkTable(
    copy = new CommandBatch(this.#device).submitAndCopy(this.#buffers.chunks, this.#tableBytes),
  ): Promise<void> {
    const stride = d.sizeOf(ChunkSummary) / 4;
    const table = new Uint32Array(await copy);
    const countOffset = d.memoryLayoutOf(ChunkSummary, (chunk) => chunk.count).offset / 4;
    const versionOffset = d.memoryLayoutOf(ChunkSummary, (chunk) => chunk.version).offset / 4;
    for (const chunk of this.chunkTable.chunks.values()) {
      chunk.count = table[stride * chunk.id + countOffset];
      chunk.version = table[stride * chunk.id + versionOffset];
    }
  }

  /** Reclaims the slots that were empty at the last refresh. Returns whether another pass might reclaim more. */
  compact(): boolean {
    const pairs = this.chunkTable.planPacking();
    if (pairs.length > 0)
      this.modifyChunks(pairs, (batch, buffers) => this.#kernels.packChunks(batch, buffers, pairs.length / 2));
    return pairs.length > 0;
  }

  clear(): void {
    const batch = new CommandBatch(this.#device);
    for (const buffer of [this.arrays.positions, this.#buffers.chunks]) batch.encoder.clearBuffer(buffer);
    batch.submit();
    this.chunkTable.clear();
  }

  /** Frees the surfel buffers immediately instead of at garbage collection. */
  destroy(): void {
    for (const name of SURFEL_ARRAYS) this.arrays[name].destroy();
  }

  get #tableBytes(): number {
    return d.sizeOf(ChunkSummary) * Math.max(this.chunkTable.highWaterMark, 1);
  }

  /** Old and new arrays coexist during growth, so the final growth starts from at most a third of `maxChunks`. */
  #computeCapacity(chunks: number): number {
    return chunks > this.maxChunks / 3 ? this.maxChunks : chunks;
  }

  #createArrays(): SurfelArrays {
    const createArray = () => createStorageBuffer(this.#device, this.#capacityChunks * CHUNK_ARRAY_BYTES);
    return { positions: createArray(), attributes: createArray(), labels: createArray() };
  }
}
