/** Returns monotonic time in milliseconds. */
export type Clock = () => number;

export const readMonotonicClock: Clock = () => performance.now();

export interface ThrottleOptions {
  /** Minimum time between the starts of two operations. */
  readonly minIntervalMs?: number;
  /** Maximum fraction of wall time spent in `run`. A slow operation lengthens the interval that follows it. */
  readonly maxDutyCycle?: number;
}

/** Enforces a minimum interval between operations. It starts ready, and the caller checks `isReady`. */
export class Throttle {
  #nextAllowedMs = -Infinity;

  constructor(
    private readonly options: ThrottleOptions = {},
    private readonly clock: Clock = readMonotonicClock,
  ) {}

  /** Time until the next operation is allowed; 0 when ready. */
  get remainingMs(): number {
    return Math.max(this.#nextAllowedMs - this.clock(), 0);
  }

  get isReady(): boolean {
    return this.remainingMs === 0;
  }

  /** Blocks operations for `intervalMs` from now, replacing any current interval. */
  startInterval(intervalMs = this.options.minIntervalMs ?? 0): void {
    this.#nextAllowedMs = this.clock() + intervalMs;
  }

  /** Runs `operation`, ready or not. If it succeeds, the next interval counts from its start. */
  async run(operation: () => unknown): Promise<void> {
    const { minIntervalMs = 0, maxDutyCycle = 1 } = this.options;
    const startedMs = this.clock();
    await operation();
    this.#nextAllowedMs = startedMs + Math.max(minIntervalMs, (this.clock() - startedMs) / maxDutyCycle);
  }
}

export interface TokenBucketOptions {
  readonly tokensPerS: number;
  /** Maximum balance, which is the largest burst. */
  readonly capacity: number;
}

/** A token bucket that starts full. The balance may go negative, for costs that are known only after an operation. */
export class TokenBucket {
  #balance: number;
  #updatedMs: number;

  constructor(
    private readonly options: TokenBucketOptions,
    private readonly clock: Clock = readMonotonicClock,
  ) {
    this.#balance = options.capacity;
    this.#updatedMs = clock();
  }

  /** Available tokens; negative after `consume` exceeded the balance. */
  get balance(): number {
    this.#refill();
    return this.#balance;
  }

  /** Time until the balance is no longer negative. */
  get remainingMs(): number {
    return Math.max((-1000 * this.balance) / this.options.tokensPerS, 0);
  }

  consume(tokenCount: number): void {
    this.#refill();
    this.#balance -= tokenCount;
  }

  /** Consumes `tokenCount` and returns true if the balance covers it. */
  tryConsume(tokenCount = 1): boolean {
    const isCovered = this.balance >= tokenCount;
    if (isCovered) this.consume(tokenCount);
    return isCovered;
  }

  #refill(): void {
    const { tokensPerS, capacity } = this.options;
    const nowMs = this.clock();
    this.#balance = Math.min(this.#balance + (tokensPerS * (nowMs - this.#updatedMs)) / 1000, capacity);
    this.#updatedMs = nowMs;
  }
}
