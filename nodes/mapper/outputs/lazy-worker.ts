import { getErrorMessage } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { startWorker, type WorkerHandle } from '../../../core/runtime/worker.js';

/**
 * A worker thread that starts on its first job and runs one job at a time. Mapping does not wait for it, and its errors
 * are only logged.
 */
export class LazyWorker<Api> {
  #worker: WorkerHandle<Api> | undefined;
  #job: Promise<void> | undefined;
  #lastError: string | undefined;

  constructor(
    private readonly moduleUrl: URL,
    private readonly outputName: string,
    private readonly reporter: Reporter,
  ) {}

  /** Starts a job unless one is running. With `isFinal`, waits for the running job and then for the new one. */
  async runIfIdle(isFinal: boolean, prepareJob: () => Promise<(call: WorkerHandle<Api>['call']) => Promise<void>>) {
    if (this.#job && !isFinal) return;
    await this.#job;
    const job = await prepareJob();
    const worker = (this.#worker ??= startWorker<Api>(this.moduleUrl));
    this.#job = job((request) => worker.call(request))
      .catch((error: unknown) => {
        if (getErrorMessage(error) !== this.#lastError)
          this.reporter.warn(`cannot compute ${this.outputName}: ${getErrorMessage(error)}`);
        this.#lastError = getErrorMessage(error);
      })
      .finally(() => (this.#job = undefined));
    if (isFinal) await this.#job;
  }

  async close(): Promise<void> {
    await this.#job;
    await this.#worker?.close();
  }
}
