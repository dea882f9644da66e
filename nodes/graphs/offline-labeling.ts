// Runs the labeler, as `semfuse node labeler` or as the last step of `run --then`.
import { dirname } from 'node:path';
import { openDevice } from '../../compute/gpu/device.js';
import { isUserError, getErrorMessage } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { parseSettings } from '../../core/runtime/settings.js';
import {
  assertLabelOutputWritable,
  lockLabelDirectory,
  UNTRAINED_WARNING,
  writeLabelResults,
} from '../../pipeline/label-output.js';
import { RunDirectory } from '../../pipeline/run-directory.js';
import type { RunOutput } from '../../pipeline/run-output.js';
import type { LabelScoresRecord, OfflineRecord, RunRecord } from '../../pipeline/run-record.js';
import { REMOTE_MODEL } from '../../pipeline/settings.js';
import { validateMethodWeights, methodSettings, type MethodSettings } from '../../offline/methods.js';
import type { Bus } from '../bus/bus.js';
import { LabelerNode, type OfflineLabeledMap } from '../labeler.js';
import { SERVICES } from '../topics.js';
import type { GraphContext, RunCompletion, ShutdownRequest } from './context.js';
import type { RunSettings } from './settings.js';

async function startLabeler(bus: Bus, settings: MethodSettings, reporter: Reporter): Promise<LabelerNode> {
  const device = await openDevice(settings.device);
  const request = { ...settings, hasGpu: !device.isCpu };
  await validateMethodWeights(request, reporter);
  return new LabelerNode(bus, device, request, reporter);
}

const getOutputPath = (mapPath: string, { method }: MethodSettings): string =>
  new RunDirectory(dirname(mapPath)).getOfflineLabelsDirectory(method).path;

async function saveLabels(
  labeledMap: OfflineLabeledMap,
  outputDirectory: string,
  settings: MethodSettings,
  overwrite: boolean,
): Promise<void> {
  using _lock = lockLabelDirectory(labeledMap.mapPath, outputDirectory, overwrite);
  await writeLabelResults(labeledMap.cloud, labeledMap, {
    input: labeledMap.mapPath,
    out: outputDirectory,
    settings,
    seconds: labeledMap.seconds,
  });
}

/** Runs until Ctrl-C, and returns the directories written. It replaces results of other commands only with `overwrite`. */
export async function runLabelerNode(
  bus: Bus,
  { overwrite, atEnd, ...settings }: MethodSettings & { overwrite: boolean; atEnd: boolean },
  { reporter, watchForShutdown }: GraphContext,
): Promise<string[]> {
  const node = await startLabeler(bus, settings, reporter);
  const shutdown = watchForShutdown();
  const written = new Set<string>();
  node.serveRequests(atEnd, async (labeledMap) => {
    const outputDirectory = getOutputPath(labeledMap.mapPath, settings);
    await saveLabels(labeledMap, outputDirectory, settings, overwrite || written.has(outputDirectory));
    written.add(outputDirectory);
    return `Saved in ${outputDirectory}`;
  });
  const triggers = `${atEnd ? 'when a recording ends, and ' : ''}on a call to ${SERVICES.label.name}`;
  reporter.info(`Labeling with ${settings.method} ${triggers}.`);
  await shutdown.requested;
  await node.close();
  return [...written];
}

interface FinishedRun {
  readonly output: RunOutput;
  /** Already written to `output`. */
  readonly record: RunRecord;
  readonly shutdown: ShutdownRequest;
  /** True if Ctrl-C is the only way to end the source, in which case the first Ctrl-C does not cancel labeling. */
  readonly isUnbounded: boolean;
  readonly scoreLabels?: (labeledMap: OfflineLabeledMap) => Promise<LabelScoresRecord | undefined>;
}

export type RunLabeler = (finishedRun: FinishedRun) => Promise<RunCompletion>;

/**
 * Validates the `--then` settings and starts the labeler; call before mapping. Returns the function that labels the
 * saved run.
 */
export async function prepareOfflineLabeling(bus: Bus, run: RunSettings, reporter: Reporter): Promise<RunLabeler> {
  const { then: method, weights, voxelSize, kernelOrder, device, classes } = run;
  const model = run.model === REMOTE_MODEL ? undefined : run.model;
  const rawSettings = { method, weights, voxelSize, kernelOrder, device, classes, model };
  const settings = parseSettings(methodSettings, rawSettings, (key) => key);
  const mapPath = run.out && new RunDirectory(run.out).mapPath;
  if (mapPath) assertLabelOutputWritable(mapPath, getOutputPath(mapPath, settings), run.overwrite);
  const node = await startLabeler(bus, settings, reporter);
  node.serveRequests(false);

  async function labelAndScore({ output, scoreLabels }: FinishedRun): Promise<OfflineRecord> {
    const labeledMap = await node.labelMap(output.directory.mapPath);
    const outputDirectory = getOutputPath(labeledMap.mapPath, settings);
    await saveLabels(labeledMap, outputDirectory, settings, true);
    const { seconds, untrained } = labeledMap;
    if (untrained) reporter.warn(UNTRAINED_WARNING);
    return {
      method: settings.method,
      out: outputDirectory,
      seconds,
      untrained,
      labels: await scoreLabels?.(labeledMap),
    };
  }

  return async (finishedRun) => {
    const { output, shutdown, isUnbounded } = finishedRun;
    const wasAborted = shutdown.signal.aborted;
    const isCanceled = () => shutdown.signal.aborted && !(wasAborted && isUnbounded);
    shutdown.signal.addEventListener('abort', () => node.abortJobs());
    let offline: OfflineRecord = { method: settings.method, error: 'labeling was stopped' };
    try {
      if (!isCanceled()) {
        reporter.info(`The map is saved. Labeling it with ${settings.method}; Ctrl-C skips this step.`);
        offline = await labelAndScore(finishedRun);
      }
    } catch (error) {
      if (!isUserError(error)) reporter.warn(String((error as Error).stack));
      offline = { method: settings.method, error: getErrorMessage(error) };
    }
    await node.close();

    const record = { ...finishedRun.record, offline };
    await output.finish(record);
    return { record, isLabelingCanceled: offline.error !== undefined && isCanceled() };
  };
}
