import '../onnx/no-telemetry.js';
// The main thread must load sharp's native libraries, or they are unloaded when a worker that uses them exits.
import 'sharp';
import { proxy, transfer } from 'comlink';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { Segmenter } from '../../core/labels/segmentation.js';
import { startWorker } from '../../core/runtime/worker.js';
import type { SegmentationNetwork, SegmenterSettings } from './network.js';
import type { SegmenterApi } from './segmenter.worker.js';

export interface NetworkSegmenter extends Segmenter, Pick<SegmentationNetwork, 'description' | 'depth'> {
  /** The log line with the model's name, classes and license. */
  readonly modelSummary: string;
  /** Waits for pending `segment` calls, then stops the worker. */
  close(): Promise<void>;
}

const EXIT_TIMEOUT_MS = 3000;

/** Opens a segmentation network in a worker thread. `segment` copies its inputs, and results resolve in call order. */
export async function openSegmenter(settings: SegmenterSettings, reporter: Reporter): Promise<NetworkSegmenter> {
  const { model, classes, device, hasGpu, threads: threadCount } = settings;
  const worker = startWorker<SegmenterApi>(new URL('./segmenter.worker.js', import.meta.url));
  const modelInfo = await worker
    .call((api) => api.open({ model, classes, device, hasGpu, threads: threadCount }, proxy(reporter)))
    .catch(async (error: unknown) => {
      await worker.close();
      throw error;
    });
  // Terminating a worker inside ONNX Runtime aborts the process, so both `close` and process exit wait for it.
  const busyFlag = new Int32Array(new SharedArrayBuffer(4));
  const waitForWorker = (): void => void Atomics.wait(busyFlag, 0, 1, EXIT_TIMEOUT_MS);
  process.on('exit', waitForWorker);
  let queueTail: Promise<unknown> = Promise.resolve();
  let closePromise: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    await queueTail;
    process.off('exit', waitForWorker);
    await worker.call((api) => api.close()).finally(() => worker.close());
  };
  return {
    ...modelInfo,
    segment({ width, height, data }, depth) {
      if (closePromise) return Promise.reject(new Error('the segmenter is closed'));
      const copy = { width, height, data: new Uint8Array(data) };
      const depthCopy = depth && modelInfo.depth !== 'unused' ? { ...depth, data: depth.data.slice() } : undefined;
      const result = queueTail.then(() => {
        Atomics.store(busyFlag, 0, 1);
        return worker.call((api) => api.segment(transfer(copy, [copy.data.buffer]), depthCopy, busyFlag));
      });
      queueTail = result.catch(() => {});
      return result;
    },
    close: () => (closePromise ??= close()),
  };
}
