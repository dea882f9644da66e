// SLAM suites: tracking on real sequences, loop closure, relocalization and a long run. Ground truth is only scored.
import { join } from 'node:path';
import { openSimulation, type SimulationOptions } from '../bags/simulator/simulation.js';
import type { Source } from '../bags/source.js';
import type { RunRecord } from '../pipeline/run-record.js';
import { openDevice } from '../compute/gpu/device.js';
import { UserError } from '../core/runtime/errors.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { readPly } from '../core/io/ply.js';
import { composePoses, invertPose, computePoseDistance, transformPoints, type Pose } from '../core/geometry/pose.js';
import { SurfelMapper, type TrackedCameraPose, type SurfelMapperOptions } from '../mapping/mapper.js';
import { readMapFile } from '../mapping/storage/map-file.js';
import { SceneEvaluator } from '../scoring/metrics/scene-evaluator.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import { aggregateSurfaceScores } from '../scoring/metrics/surface-metrics.js';
import { alignPoses } from '../scoring/metrics/alignment.js';
import { pairPoses } from '../scoring/metrics/pose-pairs.js';
import { PackedTrajectory } from '../core/geometry/packed-trajectory.js';
import type { Measurement, Suite } from './context.js';

const FRAMES_PER_S = 30;
const TRIAL_COUNT = 10;
/**
 * Maximum position error of a successful relocalization. It is relative to the mapper's first-pass estimate of the same
 * ground-truth pose, which excludes drift.
 */
const MAX_RELOCALIZATION_ERROR_M = 0.2;
const FALSE_RELOCALIZATION_ERROR_M = 1;

async function createMapper(options: Partial<SurfelMapperOptions> = {}): Promise<SurfelMapper> {
  return new SurfelMapper(await openDevice(), {
    poses: 'track',
    maxDepthM: 5,
    labelSet: LABEL_SETS.nyu40,
    lockstep: true,
    ...options,
  });
}

const openSimulatedSource = async (options: SimulationOptions) => openSimulation(await openDevice(), options);

const pairWithGroundTruth = (source: Source, mapper: SurfelMapper) =>
  pairPoses(PackedTrajectory.from(source.poses), PackedTrajectory.from(mapper.getTrajectory()), 0.001);

async function processFrames(
  mapper: SurfelMapper,
  source: Source,
  firstIndex = 0,
  endIndex = source.stampsS.length,
): Promise<(TrackedCameraPose | undefined)[]> {
  const poses = [];
  for (let index = firstIndex; index < endIndex; index++)
    poses.push(await mapper.processFrame(await source.readFrame(index)));
  await mapper.flush();
  return poses;
}

/** Measures ATE and tracked frames on real sequences with default settings, at strides 1, 3 and 6. */
export const benchmarkTracking: Suite = async (context) => {
  const sequencesDirectory = process.env.SEMFUSE_SEQUENCES;
  if (!sequencesDirectory)
    throw new UserError(
      'set SEMFUSE_SEQUENCES to a directory that contains the full rgbd_dataset_freiburg1_xyz and redkitchen sequences',
    );
  const sequences = [
    { name: 'fr1/xyz', path: join(sequencesDirectory, 'rgbd_dataset_freiburg1_xyz'), thresholdCm: 1.1 },
    { name: 'Red kitchen', path: join(sequencesDirectory, 'redkitchen'), thresholdCm: 2.9 },
    { name: 'scene0378_00', path: context.getDataPath('scannet/scene0378_00'), thresholdCm: 15 },
  ];
  const measurements: Measurement[] = [];
  for (const { name, path, thresholdCm } of sequences) {
    for (const stride of [1, 3, 6]) {
      const args = ['--stride', `${stride}`, '--rate', 'max', '--no-foxglove', '--out', context.createTempDirectory()];
      const { scores, frames, tracked } = (await context.runSemfuse<RunRecord>('run', path, ...args)).json;
      const label = `${name}, ${frames} frames${stride > 1 ? ` (stride ${stride})` : ''}`;
      measurements.push(
        {
          name: `${label}: ATE`,
          value: 100 * (scores.ate?.rmse ?? NaN),
          unit: 'cm',
          atMost: stride === 1 ? thresholdCm : undefined,
        },
        {
          name: `${label}: tracked frames`,
          value: (100 * tracked) / frames,
          unit: '%',
          atLeast: stride === 1 ? 90 : undefined,
        },
      );
    }
  }
  return measurements;
};

/** Measures the surface error on a simulated ScanNet scan, and the end-point error with and without loop closure. */
export const benchmarkLoops: Suite = async (context) => {
  const measurements: Measurement[] = [];
  const scanDirectory = context.getDataPath('scannet/scene0000_00');
  const mesh = await readPly(join(scanDirectory, 'scene0000_00_vh_clean_2.ply'));
  for (const sensor of ['clean', 'kinect'] as const) {
    const [source, mapper] = [await openSimulatedSource({ mesh: scanDirectory, sensor }), await createMapper()];
    await processFrames(mapper, source);
    const groundTruthFromMap = alignPoses(pairWithGroundTruth(source, mapper));
    const positionsM = transformPoints(groundTruthFromMap, (await mapper.readCloud()).positionsM);
    const { mean } = aggregateSurfaceScores([new SceneEvaluator(mesh, { positionsM }).accumulateSurface()]);
    const name = `scene0000_00, ${sensor} sensor, ${source.stampsS.length} frames`;
    measurements.push(
      { name: `${name}: mean surface error`, value: 100 * mean, unit: 'cm', atMost: 1 },
      {
        name: `${name}: tracked frames`,
        value: (100 * mapper.getTrajectory().length) / source.stampsS.length,
        unit: '%',
        atLeast: 95,
      },
    );
    await mapper.close();
  }

  const source = await openSimulatedSource({ rooms: 3, size: [320, 240] });
  const endErrorsM = [];
  for (const closeLoops of [false, true]) {
    const mapper = await createMapper({ closeLoops });
    await processFrames(mapper, source);
    const pairs = pairWithGroundTruth(source, mapper);
    const getEndToEndMotion = (getPose: (index: number) => Pose) =>
      composePoses(invertPose(getPose(0)), getPose(pairs.length - 1));
    if (pairs.length < 0.95 * source.stampsS.length)
      throw new Error(`only ${pairs.length} of ${source.stampsS.length} frames were tracked; the minimum is 95 %`);
    endErrorsM.push(
      computePoseDistance(getEndToEndMotion(pairs.getGroundTruthPose), getEndToEndMotion(pairs.getEstimatedPose))
        .distanceM,
    );
    await mapper.close();
  }
  const name = `Three rooms, ${source.stampsS.length} frames: end-point error`;
  return [
    ...measurements,
    { name: `${name} with --no-loops`, value: 100 * endErrorsM[0], unit: 'cm' },
    { name: `${name} with loop closure`, value: 100 * endErrorsM[1], unit: 'cm' },
    {
      name: 'End-point error ratio, with / without loop closure',
      value: endErrorsM[1] / endErrorsM[0],
      unit: '',
      atMost: 0.5,
    },
  ];
};

/**
 * Returns a function that converts a ground-truth pose to the map frame, through the tracked frame whose ground-truth
 * position is nearest.
 */
function createPoseConverter(mapper: SurfelMapper, source: Source): (groundTruth: Pose) => Pose {
  const pairs = pairWithGroundTruth(source, mapper);
  return (groundTruth) => {
    const distancesM = Array.from(
      { length: pairs.length },
      (_, index) => computePoseDistance(pairs.getGroundTruthPose(index), groundTruth).distanceM,
    );
    const nearest = distancesM.indexOf(distancesM.reduce((a, b) => Math.min(a, b)));
    return composePoses(
      pairs.getEstimatedPose(nearest),
      composePoses(invertPose(pairs.getGroundTruthPose(nearest)), groundTruth),
    );
  };
}

/** Measures relocalization in three rooms after `TRIAL_COUNT` camera occlusions, pose jumps and map loads each. */
export const benchmarkRecovery: Suite = async (context) => {
  const source = await openSimulatedSource({
    rooms: 3,
    size: [320, 240],
    covers: TRIAL_COUNT,
    jumps: TRIAL_COUNT,
    seed: 2,
  });
  const mapper = await createMapper();
  const mappingEndIndex = source.events[0].endIndex - 2 * FRAMES_PER_S;
  await processFrames(mapper, source, 0, mappingEndIndex);
  const path = join(context.createTempDirectory(), 'map.semfuse');
  const writer = mapper.createWriter(path);
  await writer.write(await writer.takeSnapshot(mapper.graph, mapper.map));
  const getExpectedPose = createPoseConverter(mapper, source);

  const successCounts = { cover: 0, jump: 0, load: 0 };
  let falsePoseCount = 0;
  const computeErrorsM = (poses: (TrackedCameraPose | undefined)[], firstIndex: number) =>
    poses.map((pose, index) =>
      pose?.state === 'tracking'
        ? computePoseDistance(pose.mapFromCamera, getExpectedPose(source.poses[firstIndex + index].pose)).distanceM
        : NaN,
    );
  const countRelocalization = (errorsM: number[]) =>
    Number(errorsM.slice(0, FRAMES_PER_S).some((errorM) => errorM < MAX_RELOCALIZATION_ERROR_M));

  const eventErrorsM = computeErrorsM(await processFrames(mapper, source, mappingEndIndex), mappingEndIndex);
  for (const { kind, endIndex } of source.events)
    successCounts[kind] += countRelocalization(eventErrorsM.slice(endIndex - mappingEndIndex));
  falsePoseCount += eventErrorsM.filter((errorM) => errorM > FALSE_RELOCALIZATION_ERROR_M).length;

  // Each trial starts at a frame that is not in the saved map.
  const savedMap = await readMapFile(path);
  for (let trial = 0; trial < TRIAL_COUNT; trial++) {
    const firstIndex = source.events[2 * trial].endIndex + 40;
    await mapper.load(savedMap);
    const errorsM = computeErrorsM(
      await processFrames(mapper, source, firstIndex, Math.min(firstIndex + FRAMES_PER_S, source.stampsS.length)),
      firstIndex,
    );
    successCounts.load += countRelocalization(errorsM);
    falsePoseCount += errorsM.filter((errorM) => errorM > FALSE_RELOCALIZATION_ERROR_M).length;
  }
  await mapper.close();
  return [
    ...Object.entries(successCounts).map(([kind, value]) => ({
      name: `Relocalized within 1 s of a ${kind}`,
      value,
      unit: `of ${TRIAL_COUNT}`,
      atLeast: 9,
    })),
    { name: 'Tracked frames with a position error above 1 m', value: falsePoseCount, unit: '', atMost: 0 },
  ];
};

/** Maps 20,000 frames of 20 rooms under a 300 MB memory budget, which the full-resolution map exceeds. */
export const benchmarkEndurance: Suite = async () => {
  const [frameCount, maxBytes] = [20_000, 300e6];
  const [source, mapper] = [
    await openSimulatedSource({ rooms: 20, frames: frameCount }),
    await createMapper({ maxBytes }),
  ];
  const [wallMs, cpuMs, residentMb]: number[][] = [[], [], []];
  let peakBytes = 0;
  for (let index = 0; index < frameCount; index++) {
    const frame = await source.readFrame(index);
    const [startMs, resourceUsage] = [performance.now(), process.cpuUsage()];
    await mapper.processFrame(frame);
    const { user, system } = process.cpuUsage(resourceUsage);
    wallMs.push(performance.now() - startMs);
    cpuMs.push((user + system) / 1000);
    peakBytes = Math.max(peakBytes, mapper.budget.usedBytes);
    if (index % 20 === 0) residentMb.push(process.memoryUsage.rss() / 1e6);
  }
  const computeMean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;
  const computeSlowdown = (timesMs: number[]) =>
    computeMean(timesMs.slice(-1000)) / computeMean(timesMs.slice(0, 1000));
  const measurements: Measurement[] = [
    { name: 'Peak map memory', value: peakBytes / 1e6, unit: 'MB', atMost: maxBytes / 1e6 },
    {
      name: 'RSS growth, including the simulator',
      value: computeMedian(residentMb.slice(-50)) - computeMedian(residentMb.slice(0, 10)),
      unit: 'MB',
    },
    {
      name: 'Surfel storage overflowed (0 or 1)',
      value: Number(mapper.map.chunkTable.overflowed),
      unit: '',
      atMost: 0,
    },
    { name: 'Maximum frame time', value: Math.max(...wallMs), unit: 'ms' },
    { name: 'Mean frame time', value: computeMean(wallMs), unit: 'ms' },
    { name: 'Wall time ratio, last / first 1,000 frames', value: computeSlowdown(wallMs), unit: 'times', atMost: 1.3 },
    { name: 'CPU time ratio, last / first 1,000 frames', value: computeSlowdown(cpuMs), unit: 'times', atMost: 1.3 },
    { name: 'Tracked frames', value: (100 * mapper.getTrajectory().length) / frameCount, unit: '%', atLeast: 95 },
    { name: 'Keyframes', value: mapper.graph.keyframes.length, unit: '' },
  ];
  await mapper.close();
  return measurements;
};
