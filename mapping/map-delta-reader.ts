import { transfer } from 'comlink';
import type { MapCloud } from '../core/geometry/cloud.js';
import type { PoseGraph } from './pose-graph/pose-graph.js';
import type { SurfelMapper } from './mapper.js';
import type { ChunkState } from './surfels/chunk-table.js';

/**
 * A part is a range of this many consecutive chunk ids. They are filled at about the same time, so they change
 * together.
 */
const CHUNKS_PER_PART = 16;
/**
 * Read time budget, as a fraction of the time since the last call. Remaining parts are deferred, so frames are not
 * delayed.
 */
const READ_TIME_FRACTION = 0.07;
const MAX_INTERVAL_MS = 1000;

/** New contents by part index. An empty cloud marks a deleted part. */
export type PartChanges = Map<number, MapCloud>;

const getStateKey = (chunks: readonly ChunkState[]) =>
  chunks.map(({ id, version, anchor }) => [id, version, anchor.mapFromCamera.translation]).join();

/** Synchronizes a worker's copy of the map by reading only the parts that have changed. */
export class MapDeltaReader {
  /** Whether every part has been read at least once. */
  isComplete = false;
  readonly #lastReads = new Map<number, { state: string; readTimeMs: number }>();
  #lastCallMs = performance.now();
  /** The map revision at the last call that deferred no part. */
  #syncedState: { graph: PoseGraph; revision: string } | undefined;

  /** No part is read twice within `minIntervalMs`. */
  constructor(
    private readonly mapper: SurfelMapper,
    private readonly minIntervalMs: number,
  ) {}

  /** True if the map is known to be unchanged. It does not access the device, so an idle mapper stays idle. */
  get isCurrent(): boolean {
    return this.#syncedState?.graph === this.mapper.graph && this.#syncedState.revision === this.#revision;
  }

  get #revision(): string {
    const { map, graph } = this.mapper;
    return [map.version, graph.revision, graph.mainSubmapId].join();
  }

  /** Call between frames. Unless `readAll` is set, parts that exceed the time budget are deferred to a later call. */
  async readChangedChunks(readAll: boolean): Promise<PartChanges> {
    if (this.isCurrent) return new Map();
    await this.mapper.map.refreshChunkTable();
    const parts = new Map([...this.#lastReads.keys()].map((part) => [part, [] as ChunkState[]]));
    for (const chunk of this.mapper.getChunks()) {
      const part = Math.floor(chunk.id / CHUNKS_PER_PART);
      if (!parts.has(part)) parts.set(part, []);
      parts.get(part)!.push(chunk);
    }
    const startedMs = performance.now();
    const budgetMs = READ_TIME_FRACTION * Math.min(startedMs - this.#lastCallMs, MAX_INTERVAL_MS);
    this.#lastCallMs = startedMs;
    const getLastReadMs = (part: number) => this.#lastReads.get(part)?.readTimeMs ?? -this.minIntervalMs;
    const changes: PartChanges = new Map();
    this.#syncedState = { graph: this.mapper.graph, revision: this.#revision };
    // Read the least recently read parts first. Among unread parts, start with the newest, which is in the camera's
    // view.
    for (const [part, chunks] of [...parts].sort(([a], [b]) => getLastReadMs(a) - getLastReadMs(b) || b - a)) {
      const isOverBudget = changes.size > 0 && performance.now() > startedMs + budgetMs;
      if (!readAll && (isOverBudget || startedMs < getLastReadMs(part) + this.minIntervalMs)) {
        this.#syncedState = undefined;
        break;
      }
      const state = getStateKey(chunks);
      if (state === this.#lastReads.get(part)?.state) continue;
      changes.set(part, await this.mapper.readCloud(chunks));
      this.#lastReads.set(part, { state, readTimeMs: startedMs });
    }
    this.isComplete = this.#lastReads.size === parts.size;
    // Transfer the buffers to the worker instead of copying them.
    const arrays = [...changes.values()].flatMap((cloud) => Object.values(cloud) as ArrayBufferView<ArrayBuffer>[]);
    return transfer(
      changes,
      arrays.map(({ buffer }) => buffer),
    );
  }
}
