import { createRequire } from 'node:module';
import { parentPort, Worker } from 'node:worker_threads';
import { expose, transferHandlers, wrap, type Endpoint, type Remote } from 'comlink';
import { deserializeError, serializeError, type SerializedError } from './errors.js';
import { lowerThreadPriority } from './thread-priority.js';

// comlink's adapter has no typings that resolve as an ES module.
const createEndpoint = createRequire(import.meta.url)('comlink/dist/umd/node-adapter.js') as (
  port: unknown,
) => Endpoint;

// comlink's own handler for thrown values keeps only an error's name, message and stack.
transferHandlers.set('throw', {
  ...transferHandlers.get('throw')!,
  serialize: ({ value }: { value: unknown }) => [serializeError(value), []],
  deserialize(serialized: SerializedError) {
    throw deserializeError(serialized);
  },
});

export interface WorkerHandle<Api> extends AsyncDisposable {
  /** Rejects if the worker exits before it responds; comlink alone would never settle the promise. */
  call<Result>(request: (api: Remote<Api>) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

/** Starts a worker thread running `module`, which must call `serveWorker`. */
export function startWorker<Api>(module: URL): WorkerHandle<Api> {
  const worker = new Worker(module);
  const api = wrap<Api>(createEndpoint(worker));
  const pendingRejects = new Set<(error: Error) => void>();
  let exitError: Error | undefined;
  const rejectPendingCalls = (error: Error): void => {
    exitError ??= error;
    for (const reject of pendingRejects) reject(exitError);
  };
  // Node copies an uncaught error without its class.
  worker.on('error', (error) => rejectPendingCalls(deserializeError(serializeError(error))));
  worker.on('exit', () => rejectPendingCalls(new Error('the worker thread stopped')));
  const close = async (): Promise<void> => void (await worker.terminate());
  return {
    call: (request) =>
      new Promise((resolve, reject) => {
        if (exitError) return reject(exitError);
        pendingRejects.add(reject);
        void request(api)
          .then(resolve, reject)
          .finally(() => pendingRejects.delete(reject));
      }),
    close,
    [Symbol.asyncDispose]: close,
  };
}

export function serveWorker(api: unknown): void {
  lowerThreadPriority();
  expose(api, createEndpoint(parentPort));
}
