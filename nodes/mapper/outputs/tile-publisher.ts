import { TokenBucket } from '../../../core/runtime/rate-limit.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { getMapFromCamera } from '../../../mapping/pose-graph/pose-graph.js';
import { MapDeltaReader } from '../../../mapping/map-delta-reader.js';
import type { SurfelMapper } from '../../../mapping/mapper.js';
import type { MapTiler, TileRequest } from '../../../mapping/tiles/tiler.js';
import { toColoredCloud } from '../../../msgs/clouds.js';
import type { Header, PointCloud2 } from '../../../msgs/standard.js';
import type { Bus, Publisher } from '../../bus/bus.js';
import { TOPICS } from '../../topics.js';
import { LazyWorker } from './lazy-worker.js';

/**
 * Bandwidth limit for all tiles combined. It leaves client bandwidth for other topics and limits load on wireless ROS 2
 * links.
 */
const BYTES_PER_S = 650_000;
const MAX_BURST_S = 0.4;
const CHUNK_READ_INTERVAL_MS = 650;

/**
 * Publishes the map's tiles while they have subscribers. The topics are latched, so late subscribers need no
 * retransmission.
 */
export class TilePublisher {
  readonly #mapper: SurfelMapper;
  readonly #publishers: Publisher<PointCloud2>[];
  readonly #reader: MapDeltaReader;
  readonly #worker: LazyWorker<MapTiler>;
  /** The latched message of each tile, to publish again if the map frame is renamed. */
  readonly #latched = new Map<number, PointCloud2>();
  readonly #byteBudget = new TokenBucket({ tokensPerS: BYTES_PER_S, capacity: BYTES_PER_S * MAX_BURST_S });
  /** Set while the worker has no pending tile for this palette. */
  #drainedState: { palette: Uint8Array | undefined } | undefined;

  constructor(bus: Bus, mapper: SurfelMapper, reporter: Reporter) {
    this.#mapper = mapper;
    this.#publishers = TOPICS.tiles.map((topic) => bus.advertise(topic));
    this.#reader = new MapDeltaReader(mapper, CHUNK_READ_INTERVAL_MS);
    this.#worker = new LazyWorker(
      new URL('../../../mapping/tiles/tiler.worker.js', import.meta.url),
      "the map's tiles",
      reporter,
    );
  }

  async publishChanges(header: Header, palette: Uint8Array | undefined, isFinal: boolean): Promise<void> {
    for (const [index, cloud] of this.#latched)
      if (cloud.header.frame_id !== header.frame_id) this.#publishTile(index, { ...cloud, header });
    if (!this.#publishers.some((publisher) => publisher.getSubscriberCount() > 0)) return;
    if (this.#reader.isCurrent && this.#drainedState && this.#drainedState.palette === palette) return;
    await this.#worker.runIfIdle(isFinal, async () => {
      this.#drainedState = undefined;
      const changes = await this.#reader.readChangedChunks(isFinal);
      const lastFrame = this.#mapper.graph.frames.at(-1);
      return async (call) => {
        await call((tiler) => tiler.update(changes));
        const bytes = isFinal ? Infinity : this.#byteBudget.balance;
        const request: TileRequest = {
          palette,
          cameraM: lastFrame ? getMapFromCamera(lastFrame).translation : [0, 0, 0],
          maxBytes: bytes,
        };
        for (const [index, words] of await call((tiler) => tiler.takeTiles(request))) {
          this.#publishTile(index, toColoredCloud(header, words));
          if (!isFinal) this.#byteBudget.consume(words.byteLength);
        }
        if (changes.size === 0 && (await call((tiler) => tiler.isDrained()))) this.#drainedState = { palette };
      };
    });
  }

  close(): Promise<void> {
    return this.#worker.close();
  }

  #publishTile(index: number, cloud: PointCloud2): void {
    this.#latched.set(index, cloud);
    this.#publishers[index].publish(cloud);
  }
}
