import type { MapCloud } from '../core/geometry/cloud.js';
import { formatCount, type Reporter } from '../core/runtime/reporter.js';
import type { ReconstructedScene } from '../core/geometry/scene.js';
import { labelScene, type MethodSettings, type SceneLabels } from '../offline/methods.js';
import type { WebGpuPreparer } from './backends.js';
import { readLabelingInput } from './label-input.js';
import { lockLabelDirectory, UNTRAINED_WARNING, writeLabelResults } from './label-output.js';
import type { LabelRecord } from './label-record.js';
import { resolveNetworkDevice } from './network-device.js';

export interface OfflineLabels extends SceneLabels {
  /** The scene's cloud with the new labels. */
  readonly cloud: MapCloud;
  /** Wall time of labeling, including loading the weights. */
  readonly seconds: number;
}

/** Labels `scene` with `settings.method`, and measures the wall time in seconds. */
export async function runOfflineMethod(
  scene: ReconstructedScene,
  settings: MethodSettings,
  reporter: Reporter,
  signal?: AbortSignal,
): Promise<OfflineLabels> {
  const startedMs = performance.now();
  const result = await labelScene(scene, settings, reporter, signal);
  const wallTimeS = (performance.now() - startedMs) / 1000;
  return {
    ...result,
    cloud: { ...scene.cloud, labels: result.labels, confidences: result.confidences },
    seconds: wallTimeS,
  };
}

/** Labels a run directory, a map, a PLY file or a ScanNet scene, and writes the results to the directory `out`. */
export async function labelInput(
  inputPath: string,
  { out: outputDirectory, overwrite, ...settings }: MethodSettings & { out: string; overwrite: boolean },
  prepareWebGpu: WebGpuPreparer,
  reporter: Reporter,
): Promise<LabelRecord> {
  using _lock = lockLabelDirectory(inputPath, outputDirectory, overwrite);
  const scene = await readLabelingInput(inputPath, settings.device === 'cpu' ? 'cpu' : 'auto', reporter, prepareWebGpu);
  reporter.info(`Input:    ${scene.cloud.labels.length} points, ${formatCount(scene.views.length, 'view')}`);
  const result = await runOfflineMethod(
    scene,
    { ...settings, ...(await resolveNetworkDevice(settings.device)) },
    reporter,
  );
  const summary = await writeLabelResults(result.cloud, result, {
    input: inputPath,
    out: outputDirectory,
    settings,
    seconds: result.seconds,
  });
  if (result.untrained) reporter.warn(UNTRAINED_WARNING);
  return summary;
}
