/** Runs jobs sequentially. A failed job does not prevent later jobs from running. */
export class JobQueue {
  /** Rejects when a background job fails or `fail` is called. */
  readonly failure: Promise<never>;
  fail: (error: unknown) => void = () => {};
  #tail: Promise<unknown> = Promise.resolve();

  constructor() {
    this.failure = new Promise((_, reject) => (this.fail = reject));
  }

  add<Result>(job: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#tail.then(job);
    this.#tail = result.catch(() => {});
    return result;
  }

  addInBackground(job: () => unknown): void {
    this.add(job).catch(this.fail);
  }

  /** Resolves when all jobs queued before this call have settled. */
  waitUntilIdle(): Promise<void> {
    return this.add(() => {});
  }
}
