import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, dirname, extname, join } from 'node:path';
import { filterPoints, voxelDownsample } from '../compute/spatial/cloud-operations.js';
import { openDevice } from '../compute/gpu/device.js';
import { writeFileAtomically, writeFilesAtomically } from '../core/io/atomic-file.js';
import { UserError } from '../core/runtime/errors.js';
import { formatPly } from '../core/io/ply.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { findInstances, assignInstanceIdsToPoints } from '../mapping/objects/instances.js';
import { GRID_VOXEL_M, OccupancyGridBuilder, UNKNOWN_COST } from '../mapping/occupancy/grid.js';
import { formatNav2Map } from '../mapping/occupancy/nav2-map.js';
import { resolveClassId, splitCommaList } from '../mapping/occupancy/settings.js';
import { sampleDepthPoints, type KeyframeRays } from '../mapping/occupancy/ray-clearing.js';
import type { MapScene } from '../mapping/storage/map-scene.js';
import type { WebGpuPreparer } from './backends.js';
import { roundToThousandths, serializeObjectList } from './objects-record.js';
import { isRunResultPath, resolveMapPath } from './run-directory.js';
import { readSavedScene } from './saved-scene.js';
import type { ExportSettings as Settings } from './settings.js';

export type ExportResult =
  | { file: string; points: number }
  | { file: string; objects: number }
  | { file: string; image: string; width: number; height: number; floorZM: number; freeM2: number; knownM2: number };

type ExportWriter = (
  scene: MapScene,
  outputPath: string,
  settings: Settings,
  reporter: Reporter,
) => Promise<ExportResult>;

const getPgmPath = (outputPath: string) => `${outputPath.slice(0, -extname(outputPath).length)}.pgm`;

function createClassFilter({ labelSet }: MapScene, { only }: Settings): (label: number) => boolean {
  const ids =
    only === undefined ? undefined : splitCommaList(only).map((nameOrId) => resolveClassId(nameOrId, labelSet));
  return (label) => ids?.includes(label) ?? true;
}

function assertWritable(paths: readonly string[], { overwrite }: Settings): void {
  const existingPath = paths.find((path) => existsSync(path));
  if (existingPath && !overwrite)
    throw new UserError(`${existingPath} exists; choose another output path, or pass --overwrite`);
}

/** Writes the main submap to `outputPath`, and each unmerged submap to `NAME.submap-N.ply` beside it. */
const writeCloud: ExportWriter = async (scene, outputPath, settings, reporter) => {
  const isSelected = createClassFilter(scene, settings);
  const submapPaths = scene.unmerged.clouds.map((_, index) => outputPath.replace(/\.ply$/i, `.submap-${index + 1}$&`));
  assertWritable(submapPaths, settings);
  const partition = findInstances(scene.cloud, scene.labelSet);
  const ids = scene.instanceTracker.assignIds(partition.instances).map(({ id }) => id);
  let [cloud, instances] = [scene.cloud, assignInstanceIdsToPoints(scene.cloud, partition, ids)];
  if (settings.only !== undefined) {
    instances = instances.filter((_, pointIndex) => isSelected(scene.cloud.labels[pointIndex]));
    cloud = filterPoints(cloud, isSelected);
  }
  await writeFileAtomically(outputPath, formatPly(cloud, instances));
  for (const [index, path] of submapPaths.entries()) {
    await writeFileAtomically(path, formatPly(filterPoints(scene.unmerged.clouds[index], isSelected)));
    reporter.warn(
      `${outputPath} omits an unmerged submap, whose pose in the map frame is unknown; it is written to ${path}`,
    );
  }
  return { file: outputPath, points: cloud.labels.length };
};

const writeObjects: ExportWriter = async (scene, outputPath, settings) => {
  const { cloud, labelSet } = scene;
  const isSelected = createClassFilter(scene, settings);
  if (!cloud.labels.some(Boolean)) throw new UserError('cannot export objects: the map has no labels');
  const objects = scene.instanceTracker
    .assignIds(findInstances(cloud, labelSet).instances)
    .filter(({ label }) => isSelected(label))
    .sort((a, b) => a.id - b.id);
  await writeFileAtomically(outputPath, `${JSON.stringify(serializeObjectList(objects, labelSet), undefined, 2)}\n`);
  return { file: outputPath, objects: objects.length };
};

const writeGrid: ExportWriter = async ({ cloud, views, labelSet }, outputPath, settings) => {
  const keyframeRaysList: KeyframeRays[] = [];
  for (const view of views) {
    const { camera, depth } = await view.read();
    keyframeRaysList.push({ mapFromCamera: view.worldFromCamera, pointsM: sampleDepthPoints(camera, depth) });
  }
  const grid = new OccupancyGridBuilder().build(
    [voxelDownsample(cloud, GRID_VOXEL_M)],
    keyframeRaysList,
    labelSet,
    settings,
  );
  if (!grid) throw new UserError("no floor plane was found in the map; set the floor's height with --floor-z");
  const imagePath = getPgmPath(outputPath);
  const { yaml, pgm } = formatNav2Map(grid, basename(imagePath));
  await writeFilesAtomically(
    dirname(outputPath),
    [basename(outputPath), basename(imagePath)],
    async (stagingDirectory) => {
      await writeFileAtomically(join(stagingDirectory, basename(imagePath)), pgm);
      await writeFileAtomically(join(stagingDirectory, basename(outputPath)), yaml);
    },
  );
  const { width, height, cellM, costs } = grid;
  const freeM2 = roundToThousandths(costs.filter((cost) => cost === 0).length * cellM ** 2);
  const knownM2 = roundToThousandths(costs.filter((cost) => cost !== UNKNOWN_COST).length * cellM ** 2);
  return {
    file: outputPath,
    image: imagePath,
    width,
    height,
    floorZM: roundToThousandths(grid.floorZM),
    freeM2,
    knownM2,
  };
};

const WRITERS_BY_EXTENSION: Partial<Record<string, ExportWriter>> = {
  '.ply': writeCloud,
  '.json': writeObjects,
  '.yaml': writeGrid,
  '.yml': writeGrid,
};

/**
 * Writes the main submap of `inputPath`, a map file or a run directory, in the format that the extension of
 * `outputPath` selects. Coordinates are meters in the map frame.
 */
export async function exportSavedMap(
  inputPath: string,
  outputPath: string,
  settings: Settings,
  prepareWebGpu: WebGpuPreparer,
  reporter: Reporter,
): Promise<ExportResult> {
  const writeExport = WRITERS_BY_EXTENSION[extname(outputPath).toLowerCase()];
  if (!writeExport)
    throw new UserError(`${outputPath} must end in .ply (the cloud), .json (the objects) or .yaml (a Nav2 map)`);
  if (writeExport === writeGrid && settings.only !== undefined)
    throw new UserError('--only does not apply to a Nav2 map; to ignore a class, set its cost to 0 with --costs');
  if (isRunResultPath(outputPath)) throw new UserError(`${outputPath} belongs to a run; choose another output path`);
  assertWritable([outputPath, ...(writeExport === writeGrid ? [getPgmPath(outputPath)] : [])], settings);
  const mapPath = resolveMapPath(inputPath);

  await prepareWebGpu(settings.device, reporter);
  const scene = await readSavedScene(await openDevice(settings.device), mapPath, reporter, {
    readsUnmergedClouds: writeExport === writeCloud,
  });
  await mkdir(dirname(outputPath), { recursive: true });
  return writeExport(scene, outputPath, settings, reporter);
}
