// Surface, label and instance scores of files: one scene or image, or directories of them.
import { UserError } from '../../core/runtime/errors.js';
import { SILENT_REPORTER, type Reporter } from '../../core/runtime/reporter.js';
import type { SceneEvaluator } from '../metrics/scene-evaluator.js';
import { hasSamePoints } from '../metrics/indexed-geometry.js';
import { aggregateInstanceScores } from '../metrics/instance-metrics.js';
import { aggregateLabelScores } from '../metrics/label-metrics.js';
import { requirePosePairs, MAX_STAMP_GAP_S } from '../metrics/pose-pairs.js';
import type { AccumulatorMetadata } from '../metrics/score-metadata.js';
import { aggregateSurfaceScores } from '../metrics/surface-metrics.js';
import { assertKnownMapFrame, pairScenePaths, readSceneInput } from './inputs.js';
import { hasIdsAboveNyu13, listAmbiguousRoles, LabelIdResolver } from './label-id-resolver.js';
import { resolveInsideRoot } from './path-sandbox.js';
import { addPathsToError, type ScenePaths, type ParsedScoreOptions } from './request.js';
import type { SceneInputs } from './scene-input.js';
import { evaluateScene, formatLowOverlap, type EvaluationScene, type SceneEvaluationOptions } from './scene.js';
import type { ScoreResults } from './score-results.js';
import { readScoredTrajectory } from './trajectories.js';

type SpatialOptions = Omit<ParsedScoreOptions<'surface'>, 'threshold'>;

/** Reads both inputs, and their trajectories if the estimate was built from estimated poses. */
async function readScene(paths: ScenePaths, options: SpatialOptions, reporter: Reporter): Promise<EvaluationScene> {
  const reference = await readSceneInput(paths.reference, reporter);
  const estimate = await readSceneInput(paths.estimate, reporter);
  if (options.align === 'none' || hasSamePoints(reference, estimate)) return { reference, estimate };
  assertKnownMapFrame(estimate);
  if (!estimate.hasEstimatedPoses) return { reference, estimate, isInSourceFrame: true };

  const groundTruthPath = options.poses ? await resolveInsideRoot(options.poses) : reference.posesPath;
  if (!groundTruthPath || !estimate.posesPath) {
    throw new UserError(
      "the map was built from estimated poses, so its frame differs from the reference's. Pass the ground-truth trajectory with --poses, or pass --align none",
    );
  }
  const { trajectory: groundTruthPoses } = await readScoredTrajectory(groundTruthPath, 'reference', SILENT_REPORTER);
  const { trajectory: estimatedPoses } = await readScoredTrajectory(estimate.posesPath, 'estimate', SILENT_REPORTER);
  return { reference, estimate, posePairs: requirePosePairs(groundTruthPoses, estimatedPoses, MAX_STAMP_GAP_S, 1) };
}

/** Loads one scene at a time, so that memory does not grow with the scene count. */
async function accumulateScenes<Accumulator>(
  scenePaths: readonly ScenePaths[],
  options: SpatialOptions,
  reporter: Reporter,
  accumulateScene: (scene: EvaluationScene, sceneOptions: SceneEvaluationOptions) => Accumulator | Promise<Accumulator>,
): Promise<Accumulator[]> {
  const accumulators: Accumulator[] = [];
  for (const paths of scenePaths) {
    const onLowOverlap = (fraction: number, maxDistanceM: number) =>
      reporter.warn(formatLowOverlap(paths.reference, paths.estimate, fraction, maxDistanceM));
    try {
      const scene = await readScene(paths, options, reporter);
      accumulators.push(await accumulateScene(scene, { protocol: options.protocol, onLowOverlap }));
    } catch (error) {
      throw addPathsToError(paths, error);
    }
    reporter.progress('Scoring', accumulators.length, scenePaths.length);
  }
  return accumulators;
}

/** If an input's id scheme is ambiguous in `firstScene`, the other scenes are searched for an id above 13. */
async function createLabelIdResolver(
  firstScene: SceneInputs,
  otherScenePaths: readonly ScenePaths[],
  options: ParsedScoreOptions<'labels'>,
  reporter: Reporter,
): Promise<LabelIdResolver> {
  const nyu40Roles = new Set<keyof SceneInputs>();
  for (const role of listAmbiguousRoles(firstScene, options)) {
    for (const paths of otherScenePaths) {
      if (!hasIdsAboveNyu13(await readSceneInput(paths[role], reporter))) continue;
      nyu40Roles.add(role);
      break;
    }
  }
  return new LabelIdResolver(firstScene, options, reporter, nyu40Roles);
}

async function accumulateLabeledScenes<Accumulator extends AccumulatorMetadata>(
  paths: ScenePaths,
  options: ParsedScoreOptions<'labels'>,
  reporter: Reporter,
  computeAccumulator: (evaluator: SceneEvaluator) => Accumulator,
  objects?: SceneEvaluationOptions['objects'],
): Promise<Accumulator[]> {
  const scenePaths = await pairScenePaths(paths, reporter);
  let labelIds: LabelIdResolver | undefined;
  const accumulators = await accumulateScenes(scenePaths, options, reporter, async (scene, sceneOptions) => {
    labelIds ??= await createLabelIdResolver(scene, scenePaths.slice(1), options, reporter);
    const { evaluator } = evaluateScene(scene, { ...sceneOptions, maxDistanceM: options.reach, labelIds, objects });
    const accumulator = computeAccumulator(evaluator);
    return scene.reference.imageSize
      ? { ...accumulator, method: accumulator.method.replace('true vertex', 'labelled pixel') }
      : accumulator;
  });
  labelIds?.validateSchemes();
  if (accumulators.every(({ referenceCount }) => referenceCount === 0))
    throw new UserError(`the reference has no label of ${labelIds?.classes}`);
  if (options.protocol !== 'segtester' && accumulators.every(({ coveredCount }) => coveredCount === 0)) {
    throw new UserError(
      'the reference and the estimate do not overlap in space: no labeled ground-truth vertex has an estimated point within --reach',
    );
  }
  return accumulators;
}

export async function scoreLabelFiles(
  paths: ScenePaths,
  options: ParsedScoreOptions<'labels'>,
  reporter: Reporter,
): Promise<ScoreResults['labels']> {
  const accumulators = await accumulateLabeledScenes(paths, options, reporter, (evaluator) =>
    evaluator.accumulateLabels(),
  );
  return { scores: aggregateLabelScores(accumulators), accumulators };
}

export async function scoreInstanceFiles(
  paths: ScenePaths,
  options: ParsedScoreOptions<'instances'>,
  reporter: Reporter,
): Promise<ScoreResults['instances']> {
  const objects = { source: options.objects };
  const accumulators = await accumulateLabeledScenes(
    paths,
    options,
    reporter,
    (evaluator) => evaluator.accumulateInstances(),
    objects,
  );
  return { scores: aggregateInstanceScores(accumulators), accumulators };
}

export async function scoreSurfaceFiles(
  paths: ScenePaths,
  options: ParsedScoreOptions<'surface'>,
  reporter: Reporter,
): Promise<ScoreResults['surface']> {
  const accumulators = await accumulateScenes(
    await pairScenePaths(paths, reporter),
    options,
    reporter,
    (scene, sceneOptions) =>
      evaluateScene(scene, { ...sceneOptions, maxDistanceM: options.threshold }).evaluator.accumulateSurface(
        options.threshold,
      ),
  );
  return { scores: aggregateSurfaceScores(accumulators), accumulators };
}
