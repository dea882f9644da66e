interface PendingResult {
  readonly dueStep: number;
  /** Resolves to the callback that applies the result on the mapper's thread. */
  readonly ready: Promise<() => void | Promise<void>>;
  isReady: boolean;
}

/** Queue of asynchronous results, which are applied between frames in submission order. */
export class DeferredResultQueue {
  /** Total time spent waiting for results, in milliseconds. */
  waitedMs = 0;
  readonly #lockstep: boolean;
  readonly #pending: PendingResult[] = [];
  #currentStep = 0;

  /**
   * With `lockstep`, each result is applied at a fixed step, so runs are deterministic. Otherwise `advance` never
   * blocks.
   */
  constructor(lockstep: boolean) {
    this.#lockstep = lockstep;
  }

  /** True if results are pending outside lockstep, so that new work would only lengthen the queue. */
  get hasBacklog(): boolean {
    return !this.#lockstep && this.#pending.length > 0;
  }

  add<Result>(work: Promise<Result>, lagSteps: number, applyResult: (result: Result) => void | Promise<void>): void {
    const ready = work.then(
      (result) => () => applyResult(result),
      (error: Error) => () => Promise.reject(error),
    );
    const entry = { dueStep: this.#currentStep + lagSteps, ready, isReady: false };
    void ready.then(() => (entry.isReady = true));
    this.#pending.push(entry);
  }

  /** Increments the step counter and applies the results that are due. Call once per frame. */
  advance(): Promise<void> {
    this.#currentStep++;
    return this.#applyWhile((entry) => (this.#lockstep ? entry.dueStep <= this.#currentStep : entry.isReady));
  }

  flush(): Promise<void> {
    return this.#applyWhile(() => true);
  }

  async #applyWhile(isDue: (entry: PendingResult) => boolean): Promise<void> {
    while (this.#pending.length > 0 && isDue(this.#pending[0])) {
      const startedMs = performance.now();
      const apply = await this.#pending.shift()!.ready;
      this.waitedMs += performance.now() - startedMs;
      await apply();
    }
  }
}
