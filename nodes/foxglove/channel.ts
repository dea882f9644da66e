import { MarkerArray, OccupancyGrid } from '../../msgs/navigation.js';
import { CompressedImage, ImageMessage, Path, PointCloud2, TFMessage } from '../../msgs/standard.js';
import type { Bus, Qos, Topic } from '../bus/bus.js';

const LARGE_MESSAGE_TYPES = [PointCloud2, ImageMessage, CompressedImage, Path, OccupancyGrid, MarkerArray].map(
  ({ name }) => name,
);

/** Merges static transforms by child frame, because each publisher sends its transforms only once. */
function mergeStaticTransforms(previous: TFMessage, { transforms }: TFMessage): TFMessage {
  const byChild = new Map(
    [...previous.transforms, ...transforms].map((transform) => [transform.child_frame_id, transform]),
  );
  return { transforms: [...byChild.values()] };
}

/**
 * A Foxglove channel for one topic. It subscribes on the bus only while it has listeners, and stores only the latest
 * message.
 */
export class FoxgloveChannel {
  readonly #listeners = new Set<() => void>();
  #unsubscribe: (() => void) | undefined;
  #latest: { message: unknown; bytes?: Uint8Array } | undefined;

  constructor(
    readonly id: number,
    private readonly bus: Bus,
    private readonly topic: Topic<unknown>,
    private readonly qos?: Partial<Qos>,
  ) {}

  get isLarge(): boolean {
    return LARGE_MESSAGE_TYPES.includes(this.topic.type.name);
  }

  get advertisement(): object {
    const { name, type } = this.topic;
    return {
      id: this.id,
      topic: name.startsWith('/') ? name : `/${name}`,
      encoding: 'cdr',
      schemaName: type.name,
      schemaEncoding: 'ros2msg',
      schema: type.schema,
    };
  }

  /**
   * Calls `listener` for each message, and immediately if one is stored. Returns a function that removes the listener.
   */
  addListener(listener: () => void): () => void {
    this.#listeners.add(listener);
    if (this.#latest) listener();
    this.#unsubscribe ??= this.bus.subscribe(this.topic, (message) => this.#handleMessage(message), this.qos);
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#unsubscribe?.();
      this.#unsubscribe = this.#latest = undefined;
    };
  }

  /**
   * Returns the latest message as CDR, encoded lazily and once for all clients. Call only after a listener has been
   * notified.
   */
  getLatestBytes(): Uint8Array {
    const latest = this.#latest!;
    return (latest.bytes ??= this.topic.type.encode(latest.message));
  }

  #handleMessage(message: unknown): void {
    const { type, qos } = this.topic;
    const previous = type === TFMessage && qos.latched && (this.#latest?.message as TFMessage | undefined);
    this.#latest = { message: previous ? mergeStaticTransforms(previous, message as TFMessage) : message };
    for (const listener of this.#listeners) listener();
  }
}
