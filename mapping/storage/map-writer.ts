import { statSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { CommandBatch, createReadbackBuffer } from '../../compute/gpu/batch.js';
import type { Device } from '../../compute/gpu/device.js';
import { writeFileAtomically } from '../../core/io/atomic-file.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { Pose } from '../../core/geometry/pose.js';
import type { PoseGraph } from '../pose-graph/pose-graph.js';
import type { InstanceRegistry } from '../objects/instance-tracker.js';
import type { ChunkState } from '../surfels/chunk-table.js';
import { CHUNK_BYTES, SURFEL_ARRAYS, type SurfelMap } from '../surfels/surfel-map.js';
import { CHUNK_ARRAY_BYTES } from '../surfels/surfel.js';
import { encodeRecord, MAGIC } from './map-file.js';
import type { MapRecord } from './map-records.js';
import {
  serializeChunk,
  serializeCommit,
  serializeFrames,
  serializeHeader,
  serializeKeyframeImages,
  type ChunkArrays,
} from './map-serializer.js';

const CHUNKS_PER_READ = 128;
/** Records are batched into writes of about this size, because each write is a round trip to the thread pool. */
const WRITE_BYTES = 2 ** 20;
/** The file is rewritten when its size exceeds this multiple of the size of its live records. */
const MAX_FILE_TO_LIVE_RATIO = 4;

/** One record of the map. It is not written again if `state` is identical to the state last written under `key`. */
interface SnapshotEntry {
  readonly key: string;
  readonly state: unknown;
  /** Undefined if the file already contains the record. */
  readonly createRecord?: () => MapRecord | Promise<MapRecord>;
}

interface WrittenRecord {
  readonly state: unknown;
  readonly offset: number;
  readonly length: number;
}

/** A point-in-time view of the map, holding data only for the records that differ from the file. */
export interface MapSnapshot {
  readonly entries: readonly SnapshotEntry[];
  readonly shouldCompact: boolean;
}

/** Compacts a chunk's three arrays in place, and returns views without the empty slots. */
function removeEmptySlots(words: Uint32Array): ChunkArrays {
  const radii = new Float32Array(words.buffer, words.byteOffset, words.length);
  const length = CHUNK_ARRAY_BYTES / 4;
  let count = 0;
  for (let wordIndex = 0; wordIndex < length; wordIndex++) {
    if (!(radii[wordIndex | 3] > 0)) continue;
    for (let start = 0; start < words.length; start += length) words[start + count] = words[start + wordIndex];
    count++;
  }
  const [places, looks, labels] = SURFEL_ARRAYS.map(
    (_, index) => new Uint8Array(words.buffer, words.byteOffset + index * CHUNK_ARRAY_BYTES, 4 * count),
  );
  return { positions: places, attributes: looks, labels };
}

/**
 * Writes incremental checkpoints of one map by appending changed records. A failed write preserves the last checkpoint.
 */
export class MapWriter {
  readonly #path: string;
  readonly #device: Device;
  readonly #labelSet: LabelSet;
  readonly #getRegistry: () => InstanceRegistry;
  readonly #getMapFromSource: () => Pose | undefined;
  #written = new Map<string, WrittenRecord>();
  #size = 0;

  constructor(
    path: string,
    device: Device,
    labelSet: LabelSet,
    getRegistry: () => InstanceRegistry,
    getMapFromSource: () => Pose | undefined,
  ) {
    this.#path = path;
    this.#device = device;
    this.#labelSet = labelSet;
    this.#getRegistry = getRegistry;
    this.#getMapFromSource = getMapFromSource;
  }

  /**
   * Captures the changes since the last write. The map must not change during this call. Write each snapshot before
   * taking the next.
   * With `shouldCompact`, the file is rewritten without outdated records, independently of earlier checkpoints. Surfels
   * are then read lazily, so the map must not change until the write completes.
   */
  async takeSnapshot(graph: PoseGraph, map: SurfelMap, shouldCompact = false): Promise<MapSnapshot> {
    // Rewrite the file if the map was reset or loaded, or if the file was moved or modified externally.
    const size = statSync(this.#path, { throwIfNoEntry: false })?.size;
    if (this.#written.get('header')?.state !== graph || size !== this.#size) this.#written = new Map();
    const createEntry = (key: string, state: unknown, createRecord: SnapshotEntry['createRecord']): SnapshotEntry =>
      this.#written.get(key)?.state === state ? { key, state } : { key, state, createRecord };

    await map.refreshChunkTable();
    const chunks = [...map.chunkTable.chunks.values()];
    const unread = chunks.filter(({ id, version }) => this.#written.get(`chunk ${id}`)?.state !== version);
    const arraysById = new Map<number, ChunkArrays>();
    const readNextBatch = () => this.#readChunks(map, unread.splice(0, CHUNKS_PER_READ), arraysById);
    while (!shouldCompact && unread.length > 0) await readNextBatch();
    const earlierFrames = [...this.#written]
      .filter(([key]) => !shouldCompact && key.startsWith('frames'))
      .map(([key, { state }]) => ({ key, state }));
    const frames = graph.frames
      .slice((earlierFrames.at(-1)?.state as number | undefined) ?? 0)
      .map((frame) => ({ ...frame, anchor: frame.anchor.id }));
    const commit = serializeCommit({
      keyframes: graph.keyframes,
      edges: graph.edges,
      chunkIds: chunks.map(({ id }) => id),
      mainSubmapId: graph.mainSubmapId,
      isInSourceFrame: graph.isInSourceFrame,
      objects: this.#getRegistry(),
    });
    const header = serializeHeader(this.#labelSet, this.#getMapFromSource());
    const entries = [
      createEntry('header', graph, () => header),
      ...graph.keyframes.map(({ id, images }) =>
        createEntry(`keyframe ${id}`, images, async () => serializeKeyframeImages(id, await images)),
      ),
      ...chunks.map(({ id, anchor, appliedMapFromAnchor, version }) =>
        createEntry(`chunk ${id}`, version, async () => {
          if (!arraysById.has(id)) await readNextBatch();
          const arrays = arraysById.get(id)!;
          arraysById.delete(id);
          return serializeChunk({ id, anchor: anchor.id, appliedMapFromAnchor, ...arrays });
        }),
      ),
      ...earlierFrames,
      ...(frames.length > 0
        ? [
            createEntry(
              `frames ${graph.frames.length - frames.length} to ${graph.frames.length}`,
              graph.frames.length,
              () => serializeFrames(frames),
            ),
          ]
        : []),
      createEntry('commit', commit, () => commit),
    ];
    return { entries, shouldCompact };
  }

  async write({ entries, shouldCompact }: MapSnapshot): Promise<void> {
    const liveBytes = [...this.#written.values()].reduce((sum, { length }) => sum + length, 0);
    const shouldRewrite = shouldCompact || this.#size > MAX_FILE_TO_LIVE_RATIO * liveBytes || liveBytes === 0;
    const written = new Map<string, WrittenRecord>();
    const existingFile = liveBytes > 0 ? await open(this.#path, 'r+') : undefined;
    let size = shouldRewrite ? MAGIC.length : this.#size;

    const previousRecords = this.#written;
    async function* encodeRecords(): AsyncGenerator<Buffer> {
      const pending: Buffer[] = shouldRewrite ? [MAGIC] : [];
      let yieldedTo = size;
      for (const { key, state, createRecord } of entries) {
        const existing = previousRecords.get(key)!;
        if (!createRecord && !shouldRewrite) {
          written.set(key, existing);
          continue;
        }
        const bytes = createRecord
          ? encodeRecord(await createRecord())
          : (await existingFile!.read(Buffer.alloc(existing.length), 0, existing.length, existing.offset)).buffer;
        written.set(key, { state, offset: size, length: bytes.length });
        size += bytes.length;
        pending.push(bytes);
        if (size < yieldedTo + WRITE_BYTES) continue;
        yieldedTo = size;
        yield Buffer.concat(pending.splice(0));
      }
      yield Buffer.concat(pending);
    }

    try {
      if (shouldRewrite) await writeFileAtomically(this.#path, encodeRecords());
      else await writeFile(this.#path, encodeRecords(), { flag: 'a', flush: true });
      [this.#written, this.#size] = [written, size];
    } catch (error) {
      if (!shouldRewrite) await existingFile!.truncate(this.#size);
      throw error;
    } finally {
      await existingFile?.close();
    }
  }

  async #readChunks(
    map: SurfelMap,
    chunks: readonly ChunkState[],
    arraysById: Map<number, ChunkArrays>,
  ): Promise<void> {
    const readback = createReadbackBuffer(this.#device, chunks.length * CHUNK_BYTES);
    const batch = new CommandBatch(this.#device);
    chunks.forEach(({ id }, chunkIndex) => {
      SURFEL_ARRAYS.forEach((name, index) => {
        const to = chunkIndex * CHUNK_BYTES + index * CHUNK_ARRAY_BYTES;
        batch.encoder.copyBufferToBuffer(map.arrays[name], id * CHUNK_ARRAY_BYTES, readback, to, CHUNK_ARRAY_BYTES);
      });
    });
    const data = await batch.submitAndRead(readback, readback.size, (mapped) => mapped.slice(0));
    readback.destroy();
    chunks.forEach(({ id }, chunkIndex) =>
      arraysById.set(id, removeEmptySlots(new Uint32Array(data, chunkIndex * CHUNK_BYTES, CHUNK_BYTES / 4))),
    );
  }
}
