// Loads a method's output and a scene's ground truth, and computes every score that the two allow.
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { openSource } from '../../bags/open.js';
import {
  findScanFiles,
  hasImageDirectories,
  isPointceptScene,
  isScanNetDirectory,
  isSensFile,
  MESH_SUFFIX,
} from '../../bags/datasets/scannet/scan.js';
import type { Source } from '../../bags/source.js';
import { UserError } from '../../core/runtime/errors.js';
import { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import { SILENT_REPORTER, type Reporter } from '../../core/runtime/reporter.js';
import { selectionSettings, sourceSettings } from '../../bags/settings.js';
import { RunDirectory } from '../../pipeline/run-directory.js';
import type { ImageEstimate, MapEstimate } from '../evaluation/frames.js';
import { assertKnownMapFrame, readSceneInput } from '../evaluation/inputs.js';
import { LabelIdResolver } from '../evaluation/label-id-resolver.js';
import { SCORE_OPTIONS } from '../evaluation/request.js';
import type { SceneInput } from '../evaluation/scene-input.js';
import { alignEstimate, evaluateScene, formatLowOverlap, type SceneEvaluation } from '../evaluation/scene.js';
import { readScoredTrajectory } from '../evaluation/trajectories.js';
import { hasSamePoints } from '../metrics/indexed-geometry.js';
import type { InputRole } from '../metrics/label-ids.js';
import { requirePosePairs, MAX_STAMP_GAP_S, type PosePairs } from '../metrics/pose-pairs.js';
import { accumulateTrajectoryErrors } from '../metrics/trajectory-metrics.js';
import { writeReportArtifacts } from '../report/artifacts.js';
import { scoreSceneFrames } from './frames.js';
import type { BenchmarkJob, SceneAccumulators } from './job.js';
import { ONLINE_METHOD, RESULTS_METHOD } from './method-registry.js';
import { getRunSettings } from './methods.js';
import type { ScoringConfig } from './plan.js';

interface GroundTruth {
  /** Undefined for a scene without frames. */
  readonly source?: Source;
  readonly surface?: SceneInput;
  /** Empty if the scene has no poses. */
  readonly trajectory: PackedTrajectory;
}

interface MethodOutput {
  readonly map?: SceneInput;
  /** In the map's frame. */
  readonly trajectory?: PackedTrajectory;
  /** The method estimated the poses, so the map frame differs from the ground truth's. */
  readonly isTracked: boolean;
  readonly imageDirectory?: string;
}

/** Without a ground-truth surface, `reference` and `evaluator` are undefined. */
type MapEvaluation = Pick<SceneEvaluation, 'estimate' | 'unalignedEstimate'> & Partial<SceneEvaluation>;

const readTrajectoryInput = async (path: unknown, role: InputRole) =>
  (await readScoredTrajectory(String(path), role, SILENT_REPORTER)).trajectory;

const getIdScheme = (job: BenchmarkJob) => SCORE_OPTIONS.labels.shape.estimateIds.parse(job.settings.ids);

async function readGroundTruth({ scene, sourcePath: path }: BenchmarkJob): Promise<GroundTruth> {
  const settings = sourceSettings.parse(scene.settings);
  const scan =
    isSensFile(path) || isScanNetDirectory(await readdir(path).catch(() => [])) ? await findScanFiles(path) : undefined;
  const isSurface =
    /\.(ply|pcd)$/i.test(path) || (scan && (isPointceptScene(scan.names) || !!scan.findFile(MESH_SUFFIX)));
  const hasFrames = scan ? !!scan.sensPath || hasImageDirectories(scan.names) : !isSurface;
  const source = hasFrames
    ? await openSource(path, { ...settings, depthUnitsPerM: settings.depthScale }, SILENT_REPORTER)
    : undefined;
  try {
    const { truth: surfacePath = scene.simulation?.mesh, truePoses: posesPath } = scene.settings;
    const trajectory = posesPath
      ? await readTrajectoryInput(posesPath, 'reference')
      : PackedTrajectory.from(source?.poses ?? []);
    if (surfacePath || source?.readUnlabelledSurface || (isSurface && !source?.readSurface))
      return { source, trajectory, surface: await readSceneInput(String(surfacePath ?? path), SILENT_REPORTER) };
    const surface = await source?.readSurface?.();
    return { source, trajectory, surface: surface && { ...surface, labelSet: 'nyu40' } };
  } catch (error) {
    source?.close();
    throw error;
  }
}

async function readMethodOutput(job: BenchmarkJob): Promise<MethodOutput> {
  const { methodConfig, settings, input } = job;
  if (methodConfig.method === RESULTS_METHOD) {
    const map = settings.path ? await readSceneInput(String(settings.path), SILENT_REPORTER) : undefined;
    const posesPath = settings.trajectory ?? map?.posesPath;
    return {
      map,
      trajectory: posesPath ? await readTrajectoryInput(posesPath, 'estimate') : undefined,
      isTracked: !!(settings.trajectory ?? map?.hasEstimatedPoses),
      imageDirectory: settings.images?.toString(),
    };
  }
  const isOnline = methodConfig.method === ONLINE_METHOD;
  const { path, labelImagesPath, cloudPath } = new RunDirectory(job.outputDirectory);
  if (isOnline && existsSync(labelImagesPath)) return { isTracked: false, imageDirectory: labelImagesPath };
  if (!existsSync(cloudPath)) return { isTracked: false };
  const map = await readSceneInput(path, SILENT_REPORTER);
  const mappingJob = isOnline ? job : input;
  return {
    map: isOnline && settings.model === 'none' ? { ...map, labels: undefined } : map,
    trajectory: mappingJob && (await readTrajectoryInput(mappingJob.outputDirectory, 'estimate')),
    isTracked: !!mappingJob && getRunSettings(mappingJob).poses !== 'given',
  };
}

/** Returns the pose pairs that align `map` to the ground truth, or undefined if it is not to be aligned. */
function pairPosesForAlignment(
  groundTruth: GroundTruth,
  { trajectory, isTracked }: MethodOutput,
  map: SceneInput,
): PosePairs | undefined {
  if (groundTruth.surface && hasSamePoints(groundTruth.surface, map)) return undefined;
  if (!trajectory) assertKnownMapFrame(map);
  if (!isTracked || !map.positionsM) return undefined;
  if (trajectory && groundTruth.trajectory.length > 0)
    return requirePosePairs(groundTruth.trajectory, trajectory, MAX_STAMP_GAP_S, 1);
  if (!groundTruth.surface) return undefined;
  throw new UserError(
    'the map was built from estimated poses, and the scene has no ground-truth trajectory to align it with; set true_poses',
  );
}

function evaluateMap(
  job: BenchmarkJob,
  scene: { reference?: SceneInput; estimate: SceneInput; posePairs?: PosePairs },
  { classes, protocol, objects, submission }: ScoringConfig,
  reporter: Reporter,
): MapEvaluation {
  const { reference, estimate, posePairs } = scene;
  const labelIds = new LabelIdResolver(
    { reference: reference ?? { labelSet: 'nyu40' }, estimate },
    { classes, protocol, estimateIds: getIdScheme(job) },
    SILENT_REPORTER,
  );
  if (!reference) {
    const unalignedEstimate = labelIds.decodeInput(estimate, 'estimate');
    const aligned = posePairs ? alignEstimate(unalignedEstimate, posePairs).aligned : unalignedEstimate;
    return { unalignedEstimate, estimate: aligned };
  }
  const evaluation = evaluateScene(
    {
      reference,
      estimate,
      posePairs,
      isInSourceFrame: !posePairs && job.settings.align !== 'none' && !hasSamePoints(reference, estimate),
    },
    {
      protocol,
      labelIds,
      objects: reference.instances || submission ? { source: objects } : undefined,
      onLowOverlap: (fraction, maxDistanceM) =>
        reporter.warn(formatLowOverlap(job.scene.name, `the map of ${job.methodConfig.name}`, fraction, maxDistanceM)),
    },
  );
  labelIds.validateSchemes();
  return evaluation;
}

/** Returns the map and the poses to reproject it with, or undefined if either is missing. */
function getReprojectionInput(
  groundTruth: GroundTruth,
  output: MethodOutput,
  { reference, unalignedEstimate: map }: MapEvaluation,
): MapEstimate | undefined {
  const isOnReference = !!reference && hasSamePoints(reference, map);
  const trajectory = (!isOnReference && output.trajectory) || groundTruth.trajectory;
  const { labels, labelSet, positionsM = reference?.positionsM } = map;
  if (!labels || !positionsM || trajectory.length === 0) return undefined;
  return { map: { positionsM, labels, labelSet }, poses: trajectory.toStampedPoses() };
}

function accumulateMapScores({ reference, estimate, unalignedEstimate, evaluator }: MapEvaluation): SceneAccumulators {
  if (!reference || !evaluator) return {};
  return {
    surface: hasSamePoints(reference, unalignedEstimate) ? undefined : evaluator.accumulateSurface(),
    labels: reference.labels && estimate.labels && evaluator.accumulateLabels(),
    instances: reference.instances && (estimate.labels ?? estimate.masks) && evaluator.accumulateInstances(),
  };
}

async function scoreOutput(
  groundTruth: GroundTruth,
  job: BenchmarkJob,
  scoring: ScoringConfig,
  outputDirectory: string,
  reporter: Reporter,
): Promise<SceneAccumulators> {
  const { source, surface } = groundTruth;
  const output = await readMethodOutput(job);
  const { map, imageDirectory } = output;
  const scoreFrames = (frameSource: Source, estimate: MapEstimate | ImageEstimate) =>
    scoreSceneFrames(frameSource, selectionSettings.parse(job.scene.settings), estimate, {
      classes: scoring.classes,
      reporter: { ...SILENT_REPORTER, warn: (message) => reporter.warn(`${job.scene.name}: ${message}`) },
    });

  const accumulators: SceneAccumulators = {};
  if (output.isTracked && output.trajectory && groundTruth.trajectory.length > 0 && !job.input)
    accumulators.trajectory = accumulateTrajectoryErrors(groundTruth.trajectory, output.trajectory);
  if (source?.stills && imageDirectory)
    accumulators.images = await scoreFrames(source, { imageDirectory, ids: getIdScheme(job) });
  if (!map) return accumulators;

  const posePairs = job.settings.align === 'none' ? undefined : pairPosesForAlignment(groundTruth, output, map);
  const evaluation = evaluateMap(job, { reference: surface, estimate: map, posePairs }, scoring, reporter);
  if (source && !source.stills) {
    const reprojectionInput = getReprojectionInput(groundTruth, output, evaluation);
    accumulators.images = reprojectionInput && (await scoreFrames(source, reprojectionInput));
  }
  const { previewPath } = new RunDirectory(job.outputDirectory);
  const { reference, estimate, evaluator } = evaluation;
  const renderPath = existsSync(previewPath) ? previewPath : undefined;
  const mapAccumulators = accumulateMapScores(evaluation);
  await writeReportArtifacts(outputDirectory, { reference, map: estimate, evaluator, renderPath }, scoring);
  return { ...accumulators, ...mapAccumulators };
}

/** Also writes the report's views and renders, and any submission files, to `outputDirectory`. */
export async function scoreJob(
  job: BenchmarkJob,
  scoring: ScoringConfig,
  outputDirectory: string,
  reporter: Reporter,
): Promise<SceneAccumulators> {
  const groundTruth = await readGroundTruth(job);
  const accumulators = await scoreOutput(groundTruth, job, scoring, outputDirectory, reporter).finally(() =>
    groundTruth.source?.close(),
  );
  if (job.methodConfig.method === RESULTS_METHOD && !Object.values(accumulators).some(Boolean) && !scoring.submission)
    throw new UserError('the scene has no ground truth that these results can be scored against');
  return accumulators;
}
