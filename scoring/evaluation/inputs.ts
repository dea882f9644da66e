// Reads the reference or the estimate of a surface, label or instance score from a path.
import { existsSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { basename, dirname, extname, join } from 'node:path';
import { z } from 'zod';
import { isReplicaScene } from '../../bags/datasets/replica.js';
import { isBagFile, isBagDirectory } from '../../bags/rosbag/files.js';
import { findScanFiles, isPointceptScene, isScanNetDirectory, MESH_SUFFIX } from '../../bags/datasets/scannet/scan.js';
import { UserError } from '../../core/runtime/errors.js';
import { convertLabelsForScoring, getScoringLabelSetName } from '../../core/labels/label-mapping.js';
import { CLASSES_FILE, readLabelSet } from '../../core/io/label-set-file.js';
import { LABEL_SET_NAMES } from '../../core/labels/labels.js';
import { readNpy } from '../../core/io/npy.js';
import { readPly } from '../../core/io/ply.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { readJson } from '../../core/io/text-file.js';
import { readMapFromSource } from '../../mapping/storage/map-file.js';
import { RUN_FILES, RunDirectory } from '../../pipeline/run-directory.js';
import { IGNORED_ID } from '../metrics/label-ids.js';
import { resolveInsideRoot } from './path-sandbox.js';
import { assertLabelTableInsideRoot, openScoredRecording } from './recordings.js';
import type { ScenePaths } from './request.js';
import type { SceneInput } from './scene-input.js';
import { readTextLabels, toLabels } from './text-labels.js';

const LABEL_FILE_PATTERN = /^[^.].*\.(ply|pcd|png|txt|npy)$/i;
/** A model-specific label set parses as undefined, and is read from `classes.json`. */
const LABEL_SET_NAME_SCHEMA = z.enum(LABEL_SET_NAMES).optional().catch(undefined);
const RUN_SUMMARY_SCHEMA = z.object({
  settings: z.object({ classes: LABEL_SET_NAME_SCHEMA, poses: z.string().optional() }).optional(),
});
const LABEL_SUMMARY_SCHEMA = z.object({
  input: z.string(),
  inputFromOut: z.string().optional(),
  labelSet: LABEL_SET_NAME_SCHEMA,
  untrained: z.boolean().optional(),
});
type LabelSummary = z.output<typeof LABEL_SUMMARY_SCHEMA>;

const listDirectory = (path: string): Promise<string[] | undefined> => readdir(path).catch(() => undefined);
const isSceneDirectory = (names: readonly string[]) =>
  names.includes(RUN_FILES.cloud) || isScanNetDirectory(names) || isReplicaScene(names) || isBagDirectory(names);

async function readRecord<Content>(path: string, schema: z.ZodType<Content>): Promise<Content | undefined> {
  return existsSync(path) ? readJson(path, schema) : undefined;
}

/** Reads the label set and the map frame's properties from a run directory. */
async function readRunMetadata(directoryPath: string): Promise<SceneInput> {
  const directory = new RunDirectory(directoryPath);
  const run = await readRecord(directory.summaryPath, RUN_SUMMARY_SCHEMA);
  // A killed or running run has no summary to state its pose source, so its poses are assumed to be estimated.
  const isUnfinished = !run && directory.hasMap;
  const { classes, poses = isUnfinished ? 'track' : 'given' } = run?.settings ?? {};
  const posesPath = existsSync(directory.trajectoryPath) ? directoryPath : undefined;
  const hasExternalPoses = poses === 'given';
  const mapFromSource =
    hasExternalPoses && directory.hasMap
      ? await readMapFromSource(await resolveInsideRoot(directory.mapPath))
      : undefined;
  return { labelSet: classes, posesPath, hasEstimatedPoses: !hasExternalPoses, mapFromSource };
}

/**
 * Returns the input path of `semfuse label`. Directories are often moved together, so the relative path is tried first.
 */
async function resolveLabelInput(directoryPath: string, { input, inputFromOut }: LabelSummary): Promise<string> {
  const relocatedPath =
    inputFromOut && (await resolveInsideRoot(join(await realpath(directoryPath), inputFromOut)).catch(() => undefined));
  return relocatedPath && existsSync(relocatedPath) ? relocatedPath : resolveInsideRoot(input);
}

/**
 * The output of `semfuse label` is in the frame of its input, so the chain of inputs is followed back to its origin.
 */
async function readFrameMetadata(directoryPath: string, visited: readonly string[] = []): Promise<SceneInput> {
  const labelSummary = await readRecord(new RunDirectory(directoryPath).labelSummaryPath, LABEL_SUMMARY_SCHEMA);
  if (!labelSummary) return readRunMetadata(directoryPath);
  const input = await resolveLabelInput(directoryPath, labelSummary);
  const isMap = basename(input) === RUN_FILES.cloud || basename(input) === RUN_FILES.map;
  if (!isMap && /\.(ply|pcd|sens)$/i.test(input)) return {};
  if (!existsSync(input) || visited.includes(input)) return { missingInputPath: input };
  return readFrameMetadata(isMap ? dirname(input) : input, [...visited, input]);
}

export function assertKnownMapFrame({ missingInputPath }: SceneInput): void {
  if (!missingInputPath) return;
  throw new UserError(
    `the estimate was labeled from ${missingInputPath}, which defines its frame and does not exist. Restore it, or pass --align none if the reference and the estimate are in the same frame`,
  );
}

/**
 * Converts the labels of `input` from the set in the directory's `classes.json`, if there is one, to a scorable label
 * set.
 */
async function applyClassesFile(directoryPath: string, input: SceneInput): Promise<SceneInput> {
  const path = join(directoryPath, CLASSES_FILE);
  if (!input.labels || !existsSync(path)) return input;
  const storedLabelSet = await readLabelSet(await resolveInsideRoot(path));
  return {
    ...input,
    ...(getScoringLabelSetName(storedLabelSet)
      ? convertLabelsForScoring(input.labels, storedLabelSet)
      : { unscorableLabelSet: storedLabelSet.name }),
  };
}

/** Reads the map that `semfuse run` or `semfuse label` wrote. */
async function readMap(directoryPath: string, reporter: Reporter): Promise<SceneInput> {
  const directory = new RunDirectory(directoryPath);
  const cloud = await readPly(directory.cloudPath, IGNORED_ID);
  const labelSummary = await readRecord(directory.labelSummaryPath, LABEL_SUMMARY_SCHEMA);
  if (labelSummary?.untrained)
    reporter.warn(`${directoryPath} was labeled with untrained weights, so its label scores are meaningless`);
  const map = {
    ...cloud,
    ...(await readFrameMetadata(directoryPath)),
    ...(labelSummary && { labelSet: labelSummary.labelSet }),
  };
  return applyClassesFile(directoryPath, { ...map, isSemfuseMap: !!labelSummary || directory.isFinished });
}

async function readScan(path: string): Promise<SceneInput> {
  const scan = await findScanFiles(path);
  if (isPointceptScene(scan.names)) {
    const { cloud, groundTruth } = await (
      await import('../../bags/datasets/scannet/pointcept.js')
    ).readPointceptScene(scan);
    return groundTruth ? { ...groundTruth, labelSet: 'scannet20' } : { positionsM: cloud.positionsM };
  }
  await assertLabelTableInsideRoot(scan);
  const groundTruth = await (
    await (await import('../../bags/datasets/scannet/ground-truth.js')).findGroundTruthReader(scan, {})
  )?.();
  if (groundTruth) return { ...groundTruth, labelSet: 'nyu40', posesPath: path };
  const meshPath = scan.findFile(MESH_SUFFIX);
  if (!meshPath) throw new UserError(`${path} has no mesh (*${MESH_SUFFIX})`);
  return { ...(await readPly(meshPath)), posesPath: path };
}

async function readRecording(path: string, reporter: Reporter): Promise<SceneInput> {
  const source = await openScoredRecording(path, reporter);
  try {
    if (source.readUnlabelledSurface) return { ...(await source.readUnlabelledSurface()), posesPath: path };
    if (!source.readSurface) throw new UserError(`${path} has no ground-truth surface`);
    return { ...(await source.readSurface()), labelSet: 'nyu40', posesPath: path };
  } finally {
    source.close();
  }
}

export async function readSceneInput(path: string, reporter: Reporter): Promise<SceneInput> {
  const names = await listDirectory(path);
  if (names?.includes(RUN_FILES.cloud)) return readMap(path, reporter);
  if (names ? isScanNetDirectory(names) : /\.sens$/i.test(path)) return readScan(path);
  if (names || isBagFile(path)) return readRecording(path, reporter);
  if (basename(path) === RUN_FILES.cloud) return readMap(dirname(path), reporter);
  switch (extname(path).toLowerCase()) {
    case '.ply':
    case '.pcd':
      return readPly(path, IGNORED_ID);
    case '.png': {
      const { data, width, height } = await (await import('../../core/io/images.js')).decodeScalarImage(path);
      return applyClassesFile(dirname(path), { labels: data, imageSize: { width, height } });
    }
    case '.npy': {
      const { shape, data } = await readNpy(path);
      if (data.length === shape[0] && data.every(Number.isInteger)) return { labels: toLabels(data) };
      throw new UserError(`${path} must contain one integer per point; its shape is (${shape.join(', ')})`);
    }
    case '.txt':
    case '.csv':
      return readTextLabels(path);
    default:
      throw new UserError(
        `${path} is not a PLY, a PCD, a label PNG, a .txt or .npy of ids, a scene directory or a run directory`,
      );
  }
}

/** Returns the paths of a directory's scenes or images by name, or undefined if `path` is a single scene. */
async function listSceneEntries(path: string): Promise<Map<string, string> | undefined> {
  const names = await listDirectory(path);
  if (!names || isSceneDirectory(names)) return undefined;
  const pathsByName = new Map<string, string>();
  for (const name of names.sort()) {
    const childNames = await listDirectory(join(path, name));
    if (childNames ? !isSceneDirectory(childNames) : !LABEL_FILE_PATTERN.test(name)) continue;
    const key = childNames ? name : name.replace(/(_vh_clean_2(\.labels)?)?\.\w+$/, '');
    if (pathsByName.has(key))
      throw new UserError(
        `${pathsByName.get(key)} and ${join(path, name)} have the same scene name "${key}"; remove one`,
      );
    pathsByName.set(key, join(path, name));
  }
  if (pathsByName.size === 0)
    throw new UserError(`${path} is not a scene or a run, and contains no scenes, runs, or PLY, PNG or text files`);
  return pathsByName;
}

/** Pairs each estimate with its reference. The entries of two directories are matched by name. */
export async function pairScenePaths(paths: ScenePaths, reporter: Reporter): Promise<ScenePaths[]> {
  const [references, estimates] = [await listSceneEntries(paths.reference), await listSceneEntries(paths.estimate)];
  if (!references && !estimates) return [paths];
  if (!references || !estimates) {
    const [directoryPath, singlePath] = references
      ? [paths.reference, paths.estimate]
      : [paths.estimate, paths.reference];
    throw new UserError(
      `${directoryPath} is a directory of files or scenes, but ${singlePath} is a single one; pass two directories or two single inputs`,
    );
  }
  const pairs = [...estimates].map(([name, estimate]) => {
    const reference = references.get(name);
    if (!reference) throw new UserError(`${estimate} has no reference named "${name}" in ${paths.reference}`);
    return { reference, estimate };
  });
  const missing = [...references.keys()].filter((name) => !estimates.has(name));
  if (missing.length > 0) {
    reporter.warn(
      `${missing.length} of ${references.size} references have no estimate and are not scored, such as ${missing[0]}`,
    );
  }
  return pairs;
}
