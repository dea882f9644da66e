// Runs each method configuration on each scene, and caches each finished step until its inputs change.
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { VERSION } from '../../core/runtime/version.js';
import { METHOD_RESULT_CODEC, ACCUMULATORS_CODEC, VOID_CODEC } from '../serialization/step-results.js';
import { ContentDigestCache } from './digests.js';
import { listImpliedInputs } from './implied-inputs.js';
import type { SceneResult, BenchmarkJob, MethodResult } from './job.js';
import { getSimulatedBagPath, runMethod, simulateScene } from './methods.js';
import {
  toSafeFileName,
  substituteSceneName,
  computeJsonHash,
  type BenchmarkPlan,
  type PlannedScene,
  type MethodConfig,
  type BenchmarkSettings,
} from './plan.js';
import { scoreJob } from './scores.js';
import { StepCache } from './step-cache.js';

const MARKER_FILE = '.semfuse-benchmark';

export interface BenchmarkRunOptions {
  readonly outputDirectory: string;
  /** Selects every `shardCount`th scene, starting at the 1-based `shardNumber`. */
  readonly shard?: readonly [index: number, count: number];
  /** Reads cached results only. A step without one counts as failed. */
  readonly merge?: boolean;
}

/** The benchmark deletes and replaces files in `outputDirectory`, so a non-empty directory without `MARKER_FILE` is rejected. */
async function prepareOutputDirectory(outputDirectory: string): Promise<void> {
  await mkdir(outputDirectory, { recursive: true });
  const names = await readdir(outputDirectory);
  if (names.some((name) => !name.startsWith('.')) && !names.includes(MARKER_FILE))
    throw new UserError(
      `${outputDirectory} is not empty and is not a benchmark's output directory; choose another --out`,
    );
  await writeFile(join(outputDirectory, MARKER_FILE), '');
}

export async function runBenchmarkPlan(
  plan: BenchmarkPlan,
  options: BenchmarkRunOptions,
  reporter: Reporter,
): Promise<SceneResult[]> {
  const { outputDirectory, shard: [shardNumber, shardCount] = [1, 1], merge } = options;
  await prepareOutputDirectory(outputDirectory);
  const digests = new ContentDigestCache(outputDirectory);
  const cache = new StepCache(!!merge, reporter);

  async function computeCacheKey(settings: BenchmarkSettings, ...extraInputs: unknown[]): Promise<string> {
    const impliedDigests = [];
    for (const path of await listImpliedInputs(settings)) impliedDigests.push(await digests.getPathDigest(path));
    return computeJsonHash([VERSION, await digests.getSettingsDigests(settings), impliedDigests, extraInputs]);
  }

  async function openScene({ path, simulation, settings }: PlannedScene, sceneDirectory: string, title: string) {
    if (path !== undefined) return { source: path, key: await computeCacheKey({ ...settings, path }) };
    const [directory, key] = [join(sceneDirectory, 'simulation'), await computeCacheKey(simulation!)];
    await cache.getOrExecute({
      directory,
      cacheKey: key,
      title: `${title}: simulating`,
      codec: VOID_CODEC,
      execute: () => simulateScene(simulation!, directory),
    });
    return { source: getSimulatedBagPath(directory), key: await computeCacheKey(settings, key) };
  }

  const sceneResults: SceneResult[] = [];
  const scenes = plan.scenes.filter((_, sceneIndex) => sceneIndex % shardCount === shardNumber - 1);
  for (const [sceneIndex, scene] of scenes.entries()) {
    const methodConfigs = plan.methodConfigs.filter((methodConfig) => methodConfig.scenes.includes(scene));
    const sceneDirectory = join(outputDirectory, 'scenes', toSafeFileName(scene.name));
    const title = `[${sceneIndex + 1}/${scenes.length}] ${scene.name}`;
    const finishedJobs = new Map<MethodConfig, BenchmarkJob & MethodResult & { key: string }>();
    let scenePromise: ReturnType<typeof openScene> | undefined;
    for (const methodConfig of methodConfigs) {
      const [directory, scoreDirectory] = ['made', 'scored'].map((stepName) =>
        join(sceneDirectory, stepName, toSafeFileName(methodConfig.name)),
      );
      const [sceneResult, previousExecutedCount] = [{ methodConfig, scene, scoreDirectory }, cache.executedCount];
      try {
        const { source, key: sceneKey } = await (scenePromise ??= openScene(scene, sceneDirectory, title));
        const input = methodConfig.input && finishedJobs.get(methodConfig.input);
        if (methodConfig.input && !input) throw new UserError(`its input, ${methodConfig.input.name}, failed`);
        const job = {
          methodConfig,
          scene,
          settings: substituteSceneName(methodConfig.settings, scene.name),
          sourcePath: source,
          outputDirectory: directory,
          input,
        };
        const key = await computeCacheKey(job.settings, methodConfig.method, plan.classes, sceneKey, input?.key);
        const methodResult = await cache.getOrExecute({
          directory,
          cacheKey: key,
          title: `${title}: ${methodConfig.name}`,
          codec: METHOD_RESULT_CODEC,
          execute: () => runMethod(job, plan),
        });
        finishedJobs.set(methodConfig, { ...job, ...methodResult, key });
        const scoresKey = computeJsonHash([key, plan.protocol, plan.submission, plan.objects ?? 'default']);
        const accumulators = await cache.getOrExecute({
          directory: scoreDirectory,
          cacheKey: scoresKey,
          title: `${title}: scoring ${methodConfig.name}`,
          codec: ACCUMULATORS_CODEC,
          execute: () => scoreJob(job, plan, scoreDirectory, reporter),
        });
        sceneResults.push({
          ...sceneResult,
          ...methodResult,
          accumulators,
          isCached: cache.executedCount === previousExecutedCount,
        });
      } catch (error) {
        reporter.warn(`${methodConfig.name} failed on ${scene.name}: ${getErrorMessage(error)}`);
        sceneResults.push({ ...sceneResult, error: getErrorMessage(error), isCached: false });
      }
    }
  }
  return sceneResults;
}
