// Aggregates a benchmark's per-scene results into the scores of each method configuration.
import { formatCount } from '../../core/runtime/reporter.js';
import { aggregateInstanceScores } from '../metrics/instance-metrics.js';
import { aggregateLabelScores } from '../metrics/label-metrics.js';
import { sumValues, sumBy } from '../metrics/statistics.js';
import { aggregateSurfaceScores } from '../metrics/surface-metrics.js';
import { aggregateTrajectoryScores } from '../metrics/trajectory-metrics.js';
import type { BenchmarkPlan } from './plan.js';
import type { SceneResult, ResourceUsage } from './job.js';

function aggregateResourceUsage(usages: readonly ResourceUsage[]) {
  const seconds = sumBy(usages, ({ durationS }) => durationS);
  return {
    framesPerS: sumValues(usages.map(({ frameCount = NaN }) => frameCount)) / seconds,
    secondsPerScene: seconds / usages.length,
    peakMemoryMb: Math.max(...usages.map(({ peakMemoryMb }) => peakMemoryMb)),
    machines: [...new Set(usages.map(({ machine }) => machine))],
  };
}

/** Aggregates each kind of score over the scenes that have it, and lists those scenes in `scenes`. */
export function aggregateSceneResults(sceneResults: readonly SceneResult[]) {
  function aggregateKind<Accumulator, Scores>(
    getAccumulator: (sceneResult: SceneResult) => Accumulator | undefined,
    aggregate: (accumulators: Accumulator[]) => Scores,
  ) {
    const scoredResults = sceneResults.filter(getAccumulator);
    if (scoredResults.length === 0) return undefined;
    return {
      ...aggregate(scoredResults.map((sceneResult) => getAccumulator(sceneResult)!)),
      scenes: scoredResults.map(({ scene }) => scene.name),
    };
  }
  return {
    labels: aggregateKind(({ accumulators }) => accumulators?.labels, aggregateLabelScores),
    instances: aggregateKind(({ accumulators }) => accumulators?.instances, aggregateInstanceScores),
    images: aggregateKind(({ accumulators }) => accumulators?.images, aggregateLabelScores),
    surface: aggregateKind(({ accumulators }) => accumulators?.surface, aggregateSurfaceScores),
    trajectory: aggregateKind(({ accumulators }) => accumulators?.trajectory, aggregateTrajectoryScores),
    cost: aggregateKind(({ cost }) => cost, aggregateResourceUsage),
  };
}

function summarizeSceneResult(sceneResult: SceneResult) {
  const { labels, instances, images, surface, trajectory } = aggregateSceneResults([sceneResult]);
  return {
    scene: sceneResult.scene.name,
    error: sceneResult.error,
    accuracy: labels?.accuracy,
    miou: labels?.miou,
    ap50: instances?.ap50,
    imageAccuracy: images?.accuracy,
    imageMiou: images?.miou,
    surfaceMeanM: surface?.mean,
    fscore: surface?.fscore,
    ateRmseM: trajectory?.ate.rmse,
    trajectoryCoverage: trajectory?.coverage,
    frames: sceneResult.cost?.frameCount,
    seconds: sceneResult.cost?.durationS,
    peakMemoryMb: sceneResult.cost?.peakMemoryMb,
    machine: sceneResult.cost?.machine,
  };
}

export function aggregateBenchmarkResults(plan: BenchmarkPlan, sceneResults: readonly SceneResult[]) {
  const { name, description, classes, protocol } = plan;
  const rows = plan.methodConfigs.map((methodConfig) => {
    const methodResults = sceneResults.filter((sceneResult) => sceneResult.methodConfig === methodConfig);
    return {
      name: methodConfig.name,
      method: methodConfig.method,
      settings: methodConfig.settings,
      input: methodConfig.input?.name,
      untrained: methodConfig.untrained || methodResults.some(({ untrained }) => untrained),
      failed: methodResults.flatMap(({ scene, error }) => (error === undefined ? [] : { scene: scene.name, error })),
      ...aggregateSceneResults(methodResults),
      scenes: methodResults.map(summarizeSceneResult),
    };
  });
  const scenes = plan.scenes.map((scene) => scene.name);
  return { name, description, classes, protocol, scenes, rows };
}

export type BenchmarkResults = ReturnType<typeof aggregateBenchmarkResults>;
export type MethodSummary = BenchmarkResults['rows'][number];

/** Returns, for each row, a map from scene name to that scene's scores. */
export const indexScoresByScene = ({ rows }: BenchmarkResults) =>
  rows.map(({ scenes }) => new Map(scenes.map((scores) => [scores.scene, scores])));

/** Returns a row's name, followed by its untrained status and failure count. All tables and the report use it. */
export function formatMethodTitle({ name, untrained, failed }: MethodSummary): string {
  const failures = `${formatCount(failed.length, 'scene')} failed`;
  const qualifiers = [untrained && 'untrained', failed.length > 0 && failures].filter(Boolean);
  return qualifiers.length > 0 ? `${name} (${qualifiers.join(', ')})` : name;
}
