// Times each operation on a finished map in one process, for one room and for a floor of 11 rooms.
import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openSimulation } from '../bags/simulator/simulation.js';
import type { RunRecord } from '../pipeline/run-record.js';
import { concatenateClouds } from '../compute/spatial/cloud-operations.js';
import { openDevice, type Device } from '../compute/gpu/device.js';
import { findNearestWithinRadius } from '../compute/spatial/nearest-neighbors.js';
import { allocateCloud, type MapCloud } from '../core/geometry/cloud.js';
import { LABEL_SETS, createLabelPalette } from '../core/labels/labels.js';
import { formatPly, readPly } from '../core/io/ply.js';
import { transformPoints } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { SurfelMapper } from '../mapping/mapper.js';
import { readMapFile } from '../mapping/storage/map-file.js';
import { toPointCloud } from '../msgs/clouds.js';
import { toHeader } from '../msgs/stamps.js';
import { PointCloud2 } from '../msgs/standard.js';
import type { Topic } from '../nodes/bus/bus.js';
import { openInProcessBus } from '../nodes/bus/in-process.js';
import { MapPublisher } from '../nodes/mapper/outputs/map-publisher.js';
import { LiveScorerAdapter } from '../nodes/score/live.js';
import { TOPICS } from '../nodes/topics.js';
import { renderMapPreview } from '../pipeline/map-preview.js';
import { executeProgram, ROOT, type BenchContext, type Measurement, type Suite } from './context.js';
import { measureScaling, measureUsage, type ScalingResult, type ResourceMeasurement } from './scaling.js';
import {
  getCachedDirectory,
  getFloorFromRoom,
  getFloorMapPath,
  createSyntheticLabelSet,
  getRoomRunDirectory,
  ROOM_COUNTS,
} from './inputs.js';

const HEADER = toHeader(1, 'map');
const STAGE_NAMES = {
  write: 'Write `map.ply`',
  read: 'Read `map.ply`',
  nearest: 'Nearest surfel to each ground-truth point',
};

async function readFloorCloud(path: string, roomCount: number): Promise<MapCloud> {
  const { positionsM, labels } = await readPly(path);
  const roomCloud = { ...allocateCloud(labels!.length), labels: labels! };
  return concatenateClouds(
    Array.from({ length: roomCount }, (_, copyIndex) => ({
      ...roomCloud,
      positionsM: transformPoints(getFloorFromRoom(copyIndex), positionsM),
    })),
  );
}

async function getRoomGroundTruthPath(device: Device): Promise<string> {
  const directory = await getCachedDirectory('room-truth', async (directory) => {
    const groundTruth = await (await openSimulation(device, {})).readSurface!();
    await writeFile(
      join(directory, 'truth.ply'),
      formatPly({ ...allocateCloud(groundTruth.labels.length), ...groundTruth }),
    );
  });
  return join(directory, 'truth.ply');
}

async function measureStages(context: BenchContext, device: Device, roomCount: number, directory: string) {
  const [path, labelSet] = [await getFloorMapPath(context, roomCount), createSyntheticLabelSet(150)];
  const usages: Record<string, ResourceMeasurement> = {};
  const timeStage = async (name: string, operation: () => unknown) =>
    void (usages[name] = await measureUsage(operation));

  const mapper = new SurfelMapper(device, { poses: 'track', maxDepthM: 5, labelSet });
  await mapper.map.refreshChunkTable();
  await timeStage('Load, and index the keyframes', async () => {
    await mapper.load(await readMapFile(path));
    await mapper.flush();
  });
  const writer = mapper.createWriter(join(directory, 'map.semfuse'));
  const saveMap = async (shouldCompact: boolean) =>
    writer.write(await writer.takeSnapshot(mapper.graph, mapper.map, shouldCompact));
  await timeStage('Full save', () => saveMap(true));
  await timeStage('Checkpoint without changes', () => saveMap(false));
  await timeStage('Save after checkpoints', () => saveMap(true));

  let cloud = allocateCloud(0);
  const plyPath = join(directory, 'map.ply');
  await timeStage('Read the cloud from the device', async () => (cloud = await mapper.readCloud()));
  await timeStage(STAGE_NAMES.write, () => writeFile(plyPath, formatPly(cloud)));
  await timeStage(STAGE_NAMES.read, () => readPly(plyPath));
  await timeStage('Render `map.png`', () => renderMapPreview(cloud, labelSet));

  const timePublication = async (
    name: string,
    topics: readonly Topic<unknown>[],
    onMessage: (message: never) => unknown,
  ) => {
    const bus = openInProcessBus();
    const outputs = new MapPublisher(
      bus,
      mapper,
      labelSet,
      { mapFrame: 'map' },
      { ...SILENT_REPORTER, warn: console.error },
    );
    let messageCount = 0;
    for (const topic of topics) bus.subscribe(topic, (message) => void (messageCount++, onMessage(message as never)));
    await timeStage(name, () => outputs.publishChanges({ headerStampS: 0, revision: 0 }, true));
    await outputs.close();
    if (messageCount === 0) throw new Error(`${name}: nothing was published`);
  };
  await timePublication('Publish the full cloud, as CDR', [TOPICS.map], (map) => PointCloud2.encode(map));
  await timePublication('Publish all tiles', TOPICS.tiles, () => {});
  await timePublication('Publish the grid', [TOPICS.grid], () => {});
  await timePublication('Publish the objects', [TOPICS.objects], () => {});
  await mapper.close();

  const groundTruth = await readFloorCloud(await getRoomGroundTruthPath(device), roomCount);
  await writeFile(join(directory, 'truth.ply'), formatPly(groundTruth));
  await timeStage(STAGE_NAMES.nearest, () => findNearestWithinRadius(cloud.positionsM, groundTruth.positionsM, 0.05));
  const palette = createLabelPalette(LABEL_SETS.nyu40);
  const scorer = new LiveScorerAdapter();
  scorer.setGroundTruthSurface(toPointCloud(HEADER, groundTruth, palette));
  const map = toPointCloud(
    HEADER,
    await readFloorCloud(join(await getRoomRunDirectory(context), 'map.ply'), roomCount),
    palette,
  );
  await timeStage('Score the labels live, in NYU40', () =>
    scorer.scoreLabels(map, { labelSet: LABEL_SETS.nyu40, ownOdometry: false }),
  );
  return usages;
}

async function measureRoomSize(context: BenchContext): Promise<Measurement[]> {
  const directory = await getRoomRunDirectory(context);
  const { surfels, keyframes, mapMb } = JSON.parse(await readFile(join(directory, 'run.json'), 'utf8')) as RunRecord;
  const measureFileSize = async (name: string) => ({
    name: `One room: \`${name}\``,
    value: (await stat(join(directory, name))).size / 1e6,
    unit: 'MB',
  });
  return [
    { name: `One room: surfels, with ${keyframes} keyframes`, value: surfels / 1e6, unit: 'million' },
    { name: 'One room: memory', value: mapMb, unit: 'MB' },
    ...(await Promise.all(['map.semfuse', 'map.ply'].map(measureFileSize))),
  ];
}

export const benchmarkMaps: Suite = async (context) => {
  const [device, directory] = [await openDevice(), context.createTempDirectory()];
  const createOpen3dBaseline = (operation: string, ...files: string[]) => {
    const args = [join(ROOT, 'bench/open3d_clouds.py'), operation, ...files.map((name) => join(directory, name))];
    return async () => {
      const stdout = await executeProgram(await context.getPythonProgram(), ['-B', ...args]);
      return { name: 'Open3D', wallS: Number(stdout.trim().split('\n').at(-1)) };
    };
  };
  const baselines: Record<string, () => Promise<ScalingResult['baseline']>> = {
    [STAGE_NAMES.write]: createOpen3dBaseline('write', 'map.ply', 'copy.ply'),
    [STAGE_NAMES.read]: createOpen3dBaseline('read', 'map.ply'),
    [STAGE_NAMES.nearest]: createOpen3dBaseline('nearest', 'map.ply', 'truth.ply'),
  };
  const stages = await measureScaling(
    (size) => measureStages(context, device, ROOM_COUNTS[size], directory),
    (name) => baselines[name]?.(),
  );
  return [...stages, ...(await measureRoomSize(context))];
};
