// Runs the benchmark's methods. The built-in ones run as semfuse subcommands in child processes.
import { existsSync } from 'node:fs';
import { cpus } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { sourceSettings } from '../../bags/settings.js';
import { simulateSettings } from '../../bags/simulator/settings.js';
import { UserError } from '../../core/runtime/errors.js';
import { readJson } from '../../core/io/text-file.js';
import type { LabelRecord } from '../../pipeline/label-record.js';
import { RUN_FILES, RunDirectory } from '../../pipeline/run-directory.js';
import type { RunRecord } from '../../pipeline/run-record.js';
import { sessionSettings } from '../../pipeline/settings.js';
import { methodSettings } from '../../offline/settings.js';
import type { BenchmarkJob, MethodResult } from './job.js';
import { ONLINE_METHOD, RESULTS_METHOD } from './method-registry.js';
import type { ScoringConfig, BenchmarkSettings } from './plan.js';
import { formatFlags, getLogPath, runSemfuseCommand } from './subprocess.js';

export const getSimulatedBagPath = (directory: string): string => join(directory, 'bag');

export async function simulateScene({ mesh, ...settings }: BenchmarkSettings, directory: string): Promise<void> {
  const flags = formatFlags({ ...settings, out: getSimulatedBagPath(directory) }, simulateSettings.shape);
  await runSemfuseCommand('simulate', mesh ? [String(mesh), ...flags] : flags, directory);
}

/** Returns the settings of `semfuse run` for a job. The method's settings override the scene's. */
export const getRunSettings = ({ scene, settings }: BenchmarkJob): Partial<BenchmarkSettings> => ({
  ...scene.settings,
  ...settings,
  truth: undefined,
  truePoses: undefined,
});

const describeProcessor = () => `${cpus().length} cores of ${cpus()[0]?.model.trim()}`;

async function mapOnline(job: BenchmarkJob, { classes }: ScoringConfig): Promise<MethodResult> {
  const settings = { ...getRunSettings(job), classes, out: job.outputDirectory };
  const flags = formatFlags(settings, { ...sessionSettings.shape, ...sourceSettings.shape });
  const args = [job.sourcePath, ...flags, '--rate=max', '--no-foxglove', '--no-score'];
  const { result, peakMemoryMb } = await runSemfuseCommand<RunRecord>('run', args, job.outputDirectory);
  if (result.interrupted) throw new UserError('semfuse run was interrupted before the last frame');
  if (job.settings.model !== 'none' && !result.device.network)
    throw new UserError(`the segmenter could not be loaded; see ${getLogPath(job.outputDirectory)}`);
  const machine = `${describeProcessor()}; kernels on ${result.device.kernels}`;
  return { cost: { frameCount: result.frames, durationS: result.timing.wallS!, peakMemoryMb, machine } };
}

/** The returned resource usage includes that of the `input` job, whose map is labeled. */
async function labelOffline(
  { methodConfig, scene, settings, sourcePath, outputDirectory, input }: BenchmarkJob,
  { classes }: ScoringConfig,
): Promise<MethodResult> {
  if (input && !new RunDirectory(input.outputDirectory).hasMap)
    throw new UserError(
      'a scene of single frames has no map to label; restrict this method to the other scenes with "only"',
    );
  const inputPath = input?.outputDirectory ?? String(scene.simulation?.mesh ?? sourcePath);
  const flags = formatFlags(
    {
      ...settings,
      method: methodConfig.method,
      classes: methodConfig.method === 'refine' ? classes : undefined,
      out: outputDirectory,
    },
    methodSettings.shape,
  );
  const { result, peakMemoryMb } = await runSemfuseCommand<LabelRecord>(
    'label',
    [inputPath, ...flags],
    outputDirectory,
  );
  const inputCost = input?.cost ?? { durationS: 0, peakMemoryMb: 0, machine: describeProcessor() };
  const seconds = inputCost.durationS + result.seconds;
  return { cost: { ...inputCost, durationS: seconds, peakMemoryMb: Math.max(inputCost.peakMemoryMb, peakMemoryMb) } };
}

/** Only checks whether existing results are the output of `semfuse label` with untrained weights. */
async function importResults({ settings }: BenchmarkJob): Promise<MethodResult> {
  if (!settings.path) return {};
  const path = String(settings.path);
  const { labelSummaryPath } = new RunDirectory(basename(path) === RUN_FILES.cloud ? dirname(path) : path);
  if (!existsSync(labelSummaryPath)) return {};
  const summary = await readJson(labelSummaryPath, z.object({ untrained: z.boolean().optional() }));
  return { untrained: summary.untrained };
}

/** Writes the method's output to `job.outputDirectory`, which must be empty. */
export function runMethod(job: BenchmarkJob, scoring: ScoringConfig): Promise<MethodResult> {
  const { method } = job.methodConfig;
  return method === RESULTS_METHOD
    ? importResults(job)
    : (method === ONLINE_METHOD ? mapOnline : labelOffline)(job, scoring);
}
