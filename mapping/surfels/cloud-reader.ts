import tgpu, { d, std } from 'typegpu';
import { CommandBatch, createReadbackBuffer, createStorageBuffer, uploadBytes } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import {
  compileKernel,
  WORKGROUP_SIZE,
  createThreadKernel,
  declareReadonlyArray,
  declareMutableArray,
} from '../../compute/gpu/kernel.js';
import { allocateCloud, type MapCloud } from '../../core/geometry/cloud.js';
import { packColorAsFloat, transformPointGpu, rotateVectorGpu } from '../geometry.js';
import { unpackLabelDistribution, predictLabel } from '../labels/label-distribution.js';
import { computePendingTransforms, type ChunkState } from './chunk-table.js';
import type { SurfelMap } from './surfel-map.js';
import { CHUNK_SURFELS, unpackSurfelAttributes } from './surfel.js';

const CHUNKS_PER_READ = 128;
/** Position, packed color (-1 for an empty slot), normal, and the label plus half its probability. */
const PackedPoint = d.struct({ positionColor: d.vec4f, normalLabel: d.vec4f });
const POINT_FLOATS = d.sizeOf(PackedPoint) / 4;

const layout = tgpu.bindGroupLayout({
  classCount: { uniform: d.f32 },
  list: declareReadonlyArray(d.u32),
  transforms: declareReadonlyArray(d.mat4x4f),
  positions: declareReadonlyArray(d.vec4f),
  attributes: declareReadonlyArray(d.vec4u),
  labels: declareReadonlyArray(d.vec4u),
  points: declareMutableArray(PackedPoint),
});

const unpackSurfels = createThreadKernel(({ id }) => {
  'use gpu';
  const slot = layout.$.list[1 + id.y] * CHUNK_SURFELS + id.x;
  const position = d.vec4f(layout.$.positions[slot]);
  const attributes = unpackSurfelAttributes(layout.$.attributes[slot]);
  const prediction = predictLabel(unpackLabelDistribution(layout.$.labels[slot]), layout.$.classCount);
  const transform = std.copy(layout.$.transforms[id.y]);
  layout.$.points[id.y * CHUNK_SURFELS + id.x] = PackedPoint({
    positionColor: d.vec4f(
      transformPointGpu(transform, position.xyz),
      std.select(d.f32(-1), packColorAsFloat(attributes.color), position.w > 0 && attributes.support > 0),
    ),
    normalLabel: d.vec4f(rotateVectorGpu(transform, attributes.normal), prediction.x + prediction.y / 2),
  });
});

/** Appends the valid points of `floats` to `cloud` at index `count`, and returns the new point count. */
function appendPoints(cloud: MapCloud, count: number, floats: Float32Array): number {
  const { positionsM, normals, colors, labels, confidences } = cloud;
  const words = new Int32Array(floats.buffer);
  for (let offset = 0; offset < floats.length; offset += POINT_FLOATS) {
    const color = words[offset + 3];
    if (color < 0) continue;
    for (let axis = 0; axis < 3; axis++) {
      positionsM[3 * count + axis] = floats[offset + axis];
      normals[3 * count + axis] = floats[offset + 4 + axis];
      colors[3 * count + axis] = color >> (8 * axis);
    }
    labels[count] = floats[offset + 7];
    confidences[count] = 2 * (floats[offset + 7] - labels[count]);
    count++;
  }
  return count;
}

/**
 * Reads chunks back as a map-frame point cloud without modifying the map, so viewers cannot affect a run. The map must
 * not change during a read.
 */
export class CloudReader {
  readonly #device: Device;
  readonly #map: SurfelMap;
  readonly #buffers;
  readonly #readback: GPUBuffer;
  readonly #unpackKernel;

  constructor(device: Device, map: SurfelMap) {
    this.#device = device;
    this.#map = map;
    const bytes = CHUNKS_PER_READ * CHUNK_SURFELS * d.sizeOf(PackedPoint);
    this.#buffers = {
      classCount: createStorageBuffer(device, 4),
      list: map.createChunkList(),
      transforms: createStorageBuffer(device, CHUNKS_PER_READ * d.sizeOf(d.mat4x4f)),
      points: createStorageBuffer(device, bytes),
    };
    this.#readback = createReadbackBuffer(device, bytes);
    this.#unpackKernel = compileKernel(device, layout, unpackSurfels);
  }

  async read(chunks: readonly ChunkState[], classCount: number): Promise<MapCloud> {
    uploadBytes(this.#device, this.#buffers.classCount, Float32Array.of(classCount));
    const cloud = allocateCloud(chunks.reduce((total, chunk) => total + chunk.count, 0));
    let count = 0;
    for (let first = 0; first < chunks.length; first += CHUNKS_PER_READ) {
      const batchChunks = chunks.slice(first, first + CHUNKS_PER_READ);
      const ids = batchChunks.map(({ id }) => id);
      uploadBytes(this.#device, this.#buffers.transforms, computePendingTransforms(batchChunks));
      const bytes = ids.length * CHUNK_SURFELS * d.sizeOf(PackedPoint);
      const batch = new CommandBatch(this.#device);
      this.#map.uploadChunkList(this.#buffers.list, ids);
      this.#unpackKernel(batch, { ...this.#buffers, ...this.#map.arrays }, CHUNK_SURFELS / WORKGROUP_SIZE, ids.length);
      batch.encoder.copyBufferToBuffer(this.#buffers.points, 0, this.#readback, 0, bytes);
      count = await batch.submitAndRead(this.#readback, bytes, (data) =>
        appendPoints(cloud, count, new Float32Array(data)),
      );
    }
    return {
      positionsM: cloud.positionsM.subarray(0, 3 * count),
      normals: cloud.normals.subarray(0, 3 * count),
      colors: cloud.colors.subarray(0, 3 * count),
      labels: cloud.labels.subarray(0, count),
      confidences: cloud.confidences.subarray(0, count),
    };
  }
}
