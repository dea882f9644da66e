import '../networks/onnx/no-telemetry.js';
// The main thread must load sharp's native libraries, or they are unloaded when a worker that uses them exits.
import 'sharp';
import { proxy, type Remote } from 'comlink';
import { LABEL_SET_NAMES } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { ReconstructedScene } from '../core/geometry/scene.js';
import { startWorker } from '../core/runtime/worker.js';
import type { MethodsApi } from './methods.worker.js';
import type { SceneLabels } from './scene-labels.js';
import type { MethodSettings } from './settings.js';

export type { SceneLabels } from './scene-labels.js';
export {
  SYNTHETIC_WEIGHTS,
  OFFLINE_METHODS,
  methodSettings,
  type OfflineMethod,
  type MethodSettings,
} from './settings.js';

const EXIT_TIMEOUT_MS = 3000;

async function runInWorker<Result>(request: (api: Remote<MethodsApi>) => Promise<Result>): Promise<Result> {
  const worker = startWorker<MethodsApi>(new URL('./methods.worker.js', import.meta.url));
  try {
    return await worker.call(request);
  } finally {
    await worker.close();
  }
}

/** Downloads and loads the method's weights, so that an invalid checkpoint is reported before a long mapping run. */
export function validateMethodWeights(settings: MethodSettings, reporter: Reporter): Promise<void> {
  return runInWorker((api) => api.validateWeights(settings, proxy(reporter)));
}

/** Labels a finished scene in a worker thread. The calling thread only copies the cloud and reads the views. */
export function labelScene(
  scene: ReconstructedScene,
  settings: MethodSettings,
  reporter: Reporter,
  signal?: AbortSignal,
): Promise<SceneLabels> {
  const poses = scene.views.map(({ worldFromCamera }) => worldFromCamera);
  const readView = proxy((index: number) => scene.views[index].read());
  const sceneClasses = LABEL_SET_NAMES.find((name) => name === scene.labelSet?.name);
  const stopState = new Int32Array(new SharedArrayBuffer(4)).fill(Number(signal?.aborted));
  const requestStop = (): void => void Atomics.compareExchange(stopState, 0, 0, 1);
  // Exiting while the worker executes in ONNX Runtime would abort the process.
  const waitForWorker = (): void => {
    requestStop();
    Atomics.wait(stopState, 0, 1, EXIT_TIMEOUT_MS);
  };
  signal?.addEventListener('abort', requestStop);
  process.on('exit', waitForWorker);
  const resultPromise = runInWorker((api) =>
    api.labelScene(scene.cloud, poses, readView, { ...settings, sceneClasses }, proxy(reporter), stopState),
  );
  return resultPromise.finally(() => process.off('exit', waitForWorker));
}
