import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import type { RunRecord } from '../pipeline/run-record.js';
import { readPly } from '../core/io/ply.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { readTrajectory } from '../core/io/trajectory-file.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import { computeDepthCoverage } from './map-metrics.js';
import { executeProgram, type BenchContext, type Suite, type TimedResult } from './context.js';

const ROUND_COUNT = 3;
const FR1_INTRINSICS = [517.3, 516.5, 318.6, 255.3] as const;
const FR1_DISTORTION = [0.2624, -0.9531, -0.0054, 0.0026, 1.1633];

async function computeEvoAteCm(context: BenchContext, sequenceDirectory: string, trajectory: string): Promise<number> {
  const args = ['tum', join(sequenceDirectory, 'groundtruth.txt'), trajectory, '-a', '--t_max_diff', '0.02'];
  return 100 * Number(/rmse\s+(\S+)/.exec(await executeProgram(await context.getPythonProgram('evo_ape'), args))![1]);
}

/** Compares `semfuse run` with default settings on TUM fr1/xyz to Open3D's dense SLAM (interleaved) and ORB-SLAM3. */
export const benchmarkMapping: Suite = async (context) => {
  const sequenceDirectory = context.getDataPath('rgbd_dataset_freiburg1_xyz');
  const runMapping = (...args: string[]) =>
    context.runSemfuse<RunRecord>(
      'run',
      sequenceDirectory,
      '--out',
      context.createTempDirectory(),
      '--port',
      '0',
      ...args,
    );
  const runBaseline = async (script: string, ...args: (string | number)[]) => {
    const trajectory = join(context.createTempDirectory(), 'peer.tum');
    const pythonArgs = [
      '-B',
      context.getBaselineScriptPath(script),
      sequenceDirectory,
      trajectory,
      '--intrinsics',
      ...FR1_INTRINSICS,
      ...args,
    ];
    const report = (await executeProgram(await context.getPythonProgram(), pythonArgs.map(String)))
      .trim()
      .split('\n')
      .at(-1)!;
    return { trajectory, frameMs: (JSON.parse(report) as { ms_per_frame: number }).ms_per_frame };
  };
  const orbSlam = await runBaseline('orbslam3.py', '--distortion', ...FR1_DISTORTION);
  const open3d: (typeof orbSlam)[] = [];
  const realTimeRuns: TimedResult<RunRecord>[] = [];
  const maxRateRuns: TimedResult<RunRecord>[] = [];
  for (let round = 0; round < ROUND_COUNT; round++) {
    open3d.push(await runBaseline('open3d_slam.py'));
    realTimeRuns.push(await runMapping());
    maxRateRuns.push(await runMapping('--rate', 'max'));
  }

  const { out: outputDirectory, scores } = realTimeRuns[0].json;
  const trajectory = join(outputDirectory, 'trajectory.tum');
  const { positionsM } = await readPly(join(outputDirectory, 'map.ply'));
  // Explicit intrinsics disable undistortion, so the coverage is computed from the raw depth pixels.
  const coverage = await computeDepthCoverage(
    await openSource(sequenceDirectory, { intrinsics: FR1_INTRINSICS }, SILENT_REPORTER),
    await readTrajectory(trajectory),
    positionsM,
    0.03,
  );
  const ateCm = 100 * (scores.ate?.rmse ?? NaN);
  const getMedianMapMs = (runs: typeof realTimeRuns) => computeMedian(runs.map(({ json }) => json.timing.mapMs));
  const open3dFrameMs = computeMedian(open3d.map(({ frameMs }) => frameMs));
  const endToEndFrameMs = computeMedian(maxRateRuns.map(({ wallS, json }) => (1000 * wallS) / json.frames));
  const maxRateFramesPerS = computeMedian(maxRateRuns.map(({ json }) => json.timing.framesPerS ?? NaN));
  return [
    { name: 'ATE reported by semfuse', value: ateCm, unit: 'cm', atMost: 1.5 },
    {
      name: 'ATE difference from evo',
      value: Math.abs((await computeEvoAteCm(context, sequenceDirectory, trajectory)) - ateCm),
      unit: 'cm',
      atMost: 0.0001,
    },
    {
      name: "Open3D's ATE, by evo",
      value: await computeEvoAteCm(context, sequenceDirectory, open3d[0].trajectory),
      unit: 'cm',
    },
    { name: 'Depth pixels below 3 m within 3 cm of the map', value: 100 * coverage, unit: '%', atLeast: 90 },
    { name: "Open3D's mapping time", value: open3dFrameMs, unit: 'ms/frame' },
    {
      name: "ORB-SLAM3's ATE, by evo",
      value: await computeEvoAteCm(context, sequenceDirectory, orbSlam.trajectory),
      unit: 'cm',
    },
    { name: "ORB-SLAM3's tracking time", value: orbSlam.frameMs, unit: 'ms/frame' },
    { name: 'mapMs at 30 Hz', value: getMedianMapMs(realTimeRuns), unit: 'ms' },
    {
      name: 'Speedup over Open3D at 30 Hz',
      value: open3dFrameMs / getMedianMapMs(realTimeRuns),
      unit: 'times',
      atLeast: 5,
    },
    {
      name: 'mapMs at --rate max, concurrent with decoding and segmentation',
      value: getMedianMapMs(maxRateRuns),
      unit: 'ms',
    },
    {
      name: 'Speedup over Open3D at --rate max',
      value: open3dFrameMs / getMedianMapMs(maxRateRuns),
      unit: 'times',
      atLeast: 5,
    },
    {
      name: 'Frames dropped at 30 Hz, maximum of all rounds',
      value: Math.max(...realTimeRuns.map(({ json }) => json.dropped)),
      unit: '',
      atMost: 0,
    },
    { name: 'Pipeline throughput at --rate max', value: maxRateFramesPerS, unit: 'frames/s', atLeast: 30 },
    { name: 'End-to-end command time at --rate max', value: endToEndFrameMs, unit: 'ms/frame' },
    {
      name: "End-to-end speedup over Open3D's mapping time",
      value: open3dFrameMs / endToEndFrameMs,
      unit: 'times',
      atLeast: 3,
    },
    {
      name: 'Peak memory, maximum of all rounds',
      value: Math.max(...[...realTimeRuns, ...maxRateRuns].map(({ peakMb }) => peakMb)),
      unit: 'MB',
      atMost: 1500,
    },
  ];
};
