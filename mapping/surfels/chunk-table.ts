import { composePoses, IDENTITY, invertPose, toColumnMajor, type Pose } from '../../core/geometry/pose.js';
import { CHUNK_SURFELS } from './surfel.js';

/** The keyframe that a chunk is anchored to. A correction replaces its `mapFromCamera` object. */
export interface ChunkAnchor {
  readonly id: number;
  readonly mapFromCamera: Pose;
}

export interface ChunkState {
  readonly id: number;
  /** The anchor keyframe at the time the chunk's surfels were created. */
  readonly anchor: ChunkAnchor;
  /**
   * The anchor pose that the stored positions correspond to. Corrections are applied lazily, when the chunk is next
   * used.
   */
  appliedMapFromAnchor: Pose;
  /** Surfel count at the last refresh plus later additions; an upper bound on the actual count. */
  count: number;
  /** Increases whenever the stored surfels may have changed. */
  version: number;
}

/** Host-side table of allocated chunks. Chunks fill sequentially, so each is compact in time and space. */
export class ChunkTable {
  /** In allocation order. */
  readonly chunks = new Map<number, ChunkState>();
  /** One more than the largest chunk id ever reserved. */
  highWaterMark = 0;
  /** Whether new surfels have ever been discarded because the map was full. */
  overflowed = false;
  readonly #maxChunks: number;
  readonly #byAnchor = new Map<ChunkAnchor, Set<ChunkState>>();
  readonly #freeIds: number[] = [];
  #openChunk: { chunk: ChunkState; cursor: number } | undefined;

  constructor(maxChunks: number) {
    this.#maxChunks = maxChunks;
  }

  getChunks(anchors: Iterable<ChunkAnchor>): ChunkState[] {
    return [...anchors].flatMap((anchor) => [...(this.#byAnchor.get(anchor) ?? [])]);
  }

  /**
   * Reserves slots for `requestedCount` surfels, or fewer if the map is full. No chunk is allocated until
   * `commitSlots`.
   */
  reserveSlots(anchor: ChunkAnchor, requestedCount: number): { ids: number[]; cursor: number; capacity: number } {
    if (this.#openChunk?.chunk.anchor !== anchor) this.#openChunk = undefined;
    const ids = this.#openChunk ? [this.#openChunk.chunk.id] : [];
    const cursor = this.#openChunk?.cursor ?? 0;
    const requiredChunkCount = Math.ceil((cursor + requestedCount) / CHUNK_SURFELS) - ids.length;
    while (this.#freeIds.length < requiredChunkCount && this.highWaterMark < this.#maxChunks)
      this.#freeIds.push(this.highWaterMark++);
    ids.push(...this.#freeIds.slice(0, requiredChunkCount));
    return { ids, cursor, capacity: ids.length * CHUNK_SURFELS - cursor };
  }

  /** Records that `addedCount` surfels were written to the last reserved slots. */
  commitSlots(anchor: ChunkAnchor, addedCount: number): void {
    while (addedCount > 0) {
      const { chunk, cursor } = this.#openChunk ?? { chunk: this.allocateChunk(anchor)!, cursor: 0 };
      const slotCount = Math.min(addedCount, CHUNK_SURFELS - cursor);
      chunk.count += slotCount;
      addedCount -= slotCount;
      this.#openChunk = cursor + slotCount < CHUNK_SURFELS ? { chunk, cursor: cursor + slotCount } : undefined;
    }
  }

  /** Allocates an empty chunk. Returns `undefined` if the map is full. */
  allocateChunk(anchor: ChunkAnchor): ChunkState | undefined {
    const id = this.#freeIds.shift() ?? (this.highWaterMark < this.#maxChunks ? this.highWaterMark++ : undefined);
    if (id === undefined) return undefined;
    const chunk = { id, anchor, appliedMapFromAnchor: anchor.mapFromCamera, count: 0, version: 0 };
    this.chunks.set(id, chunk);
    this.#byAnchor.set(anchor, (this.#byAnchor.get(anchor) ?? new Set<ChunkState>()).add(chunk));
    return chunk;
  }

  /**
   * Frees empty chunks, and returns flattened (target, source) id pairs of same-anchor chunks that fit in one chunk.
   * The caller must move their surfels before the next `reserveSlots`.
   */
  planPacking(): number[] {
    const pairs: number[] = [];
    for (const chunks of this.#byAnchor.values()) {
      let sparsest: ChunkState | undefined;
      for (const chunk of chunks) {
        if (chunk === this.#openChunk?.chunk) continue;
        if (chunk.count === 0) {
          this.#releaseChunk(chunk);
        } else if (
          sparsest?.appliedMapFromAnchor === chunk.appliedMapFromAnchor &&
          sparsest.count + chunk.count <= CHUNK_SURFELS
        ) {
          pairs.push(sparsest.id, chunk.id);
          sparsest.count += chunk.count;
          sparsest = undefined;
          this.#releaseChunk(chunk);
        } else if (!sparsest || chunk.count < sparsest.count) {
          sparsest = chunk;
        }
      }
    }
    return pairs;
  }

  clear(): void {
    this.chunks.clear();
    this.#byAnchor.clear();
    this.#freeIds.length = this.highWaterMark = 0;
    this.overflowed = false;
    this.#openChunk = undefined;
  }

  #releaseChunk(chunk: ChunkState): void {
    this.chunks.delete(chunk.id);
    this.#byAnchor.get(chunk.anchor)!.delete(chunk);
    this.#freeIds.push(chunk.id);
  }
}

/** Returns each chunk's pending map-frame correction as a column-major 4 x 4 matrix. */
export function computePendingTransforms(chunks: readonly ChunkState[]): Float32Array {
  const transforms = new Float32Array(16 * chunks.length);
  chunks.forEach(({ anchor: { mapFromCamera }, appliedMapFromAnchor }, index) => {
    transforms.set(
      toColumnMajor(
        mapFromCamera === appliedMapFromAnchor
          ? IDENTITY
          : composePoses(mapFromCamera, invertPose(appliedMapFromAnchor)),
      ),
      16 * index,
    );
  });
  return transforms;
}
