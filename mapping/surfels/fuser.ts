import { d } from 'typegpu';
import { createStorageBuffer, type CommandBatch } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { compileKernel, computeWorkgroupCount, uploadValue } from '../../compute/gpu/kernel.js';
import { MAX_BINNED_PIXELS } from '../../core/geometry/camera.js';
import { IDENTITY, type Pose } from '../../core/geometry/pose.js';
import { CameraView, createCameraView } from '../geometry.js';
import type { ImagePyramid } from '../pyramid/pyramid.js';
import {
  appendSurfels,
  appendLayout,
  markNewPixels,
  markLayout,
  SlotAllocation,
  computePrefixSums,
  prefixSumLayout,
  APPEND_TILE_SIDE_PX,
} from './append-kernels.js';
import type { ChunkAnchor, ChunkState } from './chunk-table.js';
import type { SurfelMap } from './surfel-map.js';
import { getSweepWorkgroupCount } from './sweep.js';
import { deduplicateSurfels, dedupeLayout, updateSurfels, updateLayout } from './update-kernels.js';

/** Padding to full tiles at most doubles each image dimension, since each is at least one tile. */
const MAX_WORDS = (4 * MAX_BINNED_PIXELS) / APPEND_TILE_SIDE_PX;

export interface FusionTarget {
  /** The active chunks, which the frame may be associated with. */
  readonly chunks: readonly ChunkState[];
  /** Anchor of new surfels. If omitted, the frame is associated but the map is not modified. */
  readonly anchor?: ChunkAnchor;
  /** Also removes duplicate surfels and recounts the visible chunks. */
  readonly shouldCompact?: boolean;
}

/** Fuses the current frame into the surfel map. Has no effect if the frame is not tracked. */
export class SurfelFuser {
  /** `addedCount` receives the number of new surfels, which the caller must commit to the chunk table. */
  readonly buffers;
  readonly #device: Device;
  readonly #map: SurfelMap;
  readonly #kernels;

  constructor(device: Device, map: SurfelMap) {
    this.#device = device;
    this.#map = map;
    this.buffers = {
      associations: createStorageBuffer(device, 4 * MAX_BINNED_PIXELS),
      previousView: createStorageBuffer(device, d.sizeOf(CameraView)),
      previousNearestM: createStorageBuffer(device, MAX_BINNED_PIXELS),
      newPixelMask: createStorageBuffer(device, 8 * MAX_WORDS),
      prefixSums: createStorageBuffer(device, 4 * MAX_WORDS),
      allocation: createStorageBuffer(device, d.sizeOf(SlotAllocation)),
      openChunks: map.createChunkList(),
      addedCount: createStorageBuffer(device, 4),
    };
    this.#kernels = {
      update: compileKernel(device, updateLayout, updateSurfels),
      dedupe: compileKernel(device, dedupeLayout, deduplicateSurfels),
      mark: compileKernel(device, markLayout, markNewPixels),
      prefixSum: compileKernel(device, prefixSumLayout, computePrefixSums),
      append: compileKernel(device, appendLayout, appendSurfels),
    };
  }

  /** Records the fusion kernels, and returns the number of slots reserved for new surfels. */
  fuseFrame(
    batch: CommandBatch,
    view: GPUBuffer,
    pyramid: ImagePyramid,
    { chunks, anchor, shouldCompact }: FusionTarget,
  ): number {
    const map = this.#map;
    const { width, height } = pyramid.cameras[0];
    const { ids, cursor, capacity } = anchor
      ? map.chunkTable.reserveSlots(anchor, width * height)
      : { ids: [], cursor: 0, capacity: 0 };
    map.ensureCapacity();
    map.uploadChunkList(this.buffers.openChunks, ids);
    const tilesPerRow = Math.ceil(width / APPEND_TILE_SIDE_PX);
    const wordCount = tilesPerRow * Math.ceil(height / APPEND_TILE_SIDE_PX) * APPEND_TILE_SIDE_PX;
    uploadValue(this.#device, this.buffers.allocation, SlotAllocation, { cursor, capacity, tilesPerRow, wordCount });

    const [finest, coarser] = pyramid.levels;
    batch.encoder.clearBuffer(this.buffers.associations, 0, 4 * width * height);
    const list = map.cullChunks(batch, { view, intrinsics: finest.intrinsics }, chunks);
    const buffers = { ...finest, ...map.arrays, ...this.buffers, view, list, coarserIntrinsics: coarser.intrinsics };
    const kernels = this.#kernels;
    kernels.update(batch, { ...buffers, coarserNearestM: coarser.nearestM }, getSweepWorkgroupCount(this.#device));
    if (shouldCompact) {
      kernels.dedupe(batch, buffers, getSweepWorkgroupCount(this.#device));
      map.summarizeChunks(batch, list);
    }
    kernels.mark(batch, buffers, computeWorkgroupCount(wordCount));
    kernels.prefixSum(batch, buffers, 1);
    kernels.append(batch, buffers, computeWorkgroupCount(wordCount));
    map.summarizeChunks(batch, this.buffers.openChunks);
    return capacity;
  }

  /**
   * Saves the free-space depth of the pyramid's frame before it is overwritten. Without `mapFromCamera`, marks it
   * invalid.
   */
  storePreviousFreeSpace(
    batch: CommandBatch,
    { levels: [, coarser] }: ImagePyramid,
    mapFromCamera: Pose | undefined,
  ): void {
    uploadValue(
      this.#device,
      this.buffers.previousView,
      CameraView,
      createCameraView(mapFromCamera ?? IDENTITY, !!mapFromCamera),
    );
    batch.encoder.copyBufferToBuffer(coarser.nearestM, this.buffers.previousNearestM);
  }
}
