import type { WebSocket } from 'ws';
import { TokenBucket } from '../../core/runtime/rate-limit.js';

/** Backpressure threshold: nothing is written while the socket's `bufferedAmount` is at least this large. */
const MAX_BUFFERED_BYTES = 64 * 1024;
/**
 * Fraction of the bandwidth used for payloads. The rest covers framing and the message in flight at the end of a
 * second.
 */
const PAYLOAD_FRACTION = 0.9;
/** Maximum fraction of the payload bandwidth for small messages. */
const SMALL_MESSAGE_FRACTION = 0.3;
/** A large-message topic that exceeds this fraction of the payload bandwidth is scheduled after all other topics. */
const PER_TOPIC_FRACTION = 0.15;
/** Token bucket capacity: the maximum unused link time that can be spent in a burst. */
const BURST_MS = 100;

/**
 * Lazily creates the fragments of one WebSocket message when it can be sent. It may instead return a function that
 * writes to the socket itself and calls `onWritten` on completion.
 */
export type DeferredWrite = () => readonly (string | Uint8Array)[] | ((onWritten: () => void) => void);
type Key = number | string;

const createLinkBudget = () => new TokenBucket({ tokensPerS: 1000, capacity: BURST_MS });

/** The pending writes of one connection: at most one per key, sent within a bandwidth limit. */
export class SendQueue {
  readonly #smallWrites = new Map<Key, DeferredWrite>();
  readonly #largeWrites = new Map<Key, { write: DeferredWrite; scheduledMs: number }>();
  readonly #nextAllowedMs = new Map<Key, number>();
  /** Tokens are milliseconds of link time. Small messages count against both budgets. */
  readonly #budgets = { small: createLinkBudget(), large: createLinkBudget() };
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly socket: WebSocket,
    private readonly getBytesPerS: () => number,
  ) {
    socket.on('close', () => clearTimeout(this.#timer));
  }

  /** A write with an already queued `key` replaces the earlier write and keeps its queue position. */
  enqueue(key: Key, write: DeferredWrite, isLarge = false): void {
    const scheduledMs =
      this.#largeWrites.get(key)?.scheduledMs ?? Math.max(performance.now(), this.#nextAllowedMs.get(key) ?? 0);
    if (isLarge) this.#largeWrites.set(key, { write, scheduledMs });
    else this.#smallWrites.set(key, write);
    this.#flush();
  }

  cancel(key: Key): void {
    for (const entries of [this.#smallWrites, this.#largeWrites, this.#nextAllowedMs]) entries.delete(key);
  }

  /** Each iteration sends all small messages and then one large message, so that neither class starves the other. */
  readonly #flush = (): void => {
    const { socket } = this;
    clearTimeout(this.#timer);
    while (socket.readyState === socket.OPEN && socket.bufferedAmount < MAX_BUFFERED_BYTES) {
      const nowMs = performance.now();
      for (const [key, write] of this.#budgets.small.balance >= 0 ? this.#smallWrites : []) {
        this.#smallWrites.delete(key);
        this.#budgets.small.consume(this.#sendMessage(write) / SMALL_MESSAGE_FRACTION);
      }
      if (this.#largeWrites.size === 0 || this.#budgets.large.balance < 0) return this.#scheduleFlush();
      const [key, { write }] = [...this.#largeWrites].reduce((a, b) => (b[1].scheduledMs < a[1].scheduledMs ? b : a));
      this.#largeWrites.delete(key);
      this.#nextAllowedMs.set(key, nowMs + this.#sendMessage(write) / PER_TOPIC_FRACTION);
    }
  };

  #scheduleFlush(): void {
    const { small, large } = this.#budgets;
    const delayMs = Math.min(
      this.#smallWrites.size > 0 ? small.remainingMs : Infinity,
      this.#largeWrites.size > 0 ? large.remainingMs : Infinity,
    );
    if (delayMs < Infinity) this.#timer = setTimeout(this.#flush, delayMs + 1);
  }

  /** Sends one message and returns its transmission time in milliseconds at the bandwidth limit. */
  #sendMessage(write: DeferredWrite): number {
    const fragments = write();
    if (typeof fragments === 'function') {
      fragments(this.#flush);
      return 0;
    }
    for (const fragment of fragments.slice(0, -1)) this.socket.send(fragment, { fin: false });
    this.socket.send(fragments.at(-1)!, this.#flush);
    const transmitMs =
      (1000 * fragments.reduce((bytes, { length }) => bytes + length, 0)) / (PAYLOAD_FRACTION * this.getBytesPerS());
    this.#budgets.large.consume(transmitMs);
    return transmitMs;
  }
}
