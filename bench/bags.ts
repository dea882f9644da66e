import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import { writeBag } from '../bags/rosbag/write-bag.js';
import type { Source } from '../bags/source.js';
import { createPose } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { RgbdRegistration } from '../core/geometry/rgbd-registration.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import type { BenchContext, Measurement, Suite } from './context.js';

/** Frame counts that give bags of about 300 MB and 3 GB. */
const FRAME_COUNTS = [760, 7600];

function measureMedianMs(operation: () => unknown): number {
  return computeMedian(
    Array.from({ length: 60 }, () => {
      const startMs = performance.now();
      operation();
      return performance.now() - startMs;
    }),
  );
}

async function measureRegistration(source: Source): Promise<Measurement[]> {
  const { camera, color, depth } = await source.readFrame(10);
  const colorFromDepth = createPose([0.025, 0, 0], [0, 0.005, 0, 1]);
  const unregistered = new RgbdRegistration({ color: { ...camera, fx: 525, fy: 525 }, depth: camera, colorFromDepth });
  const cameraModel = { ...camera, distortion: { model: 'radial', coefficients: [0.2, -0.5, 0, 0, 0.5] } } as const;
  const distorted = new RgbdRegistration({
    color: cameraModel,
    depth: cameraModel,
    colorFromDepth: createPose([0, 0, 0], [0, 0, 0, 1]),
  });
  return [
    {
      name: 'Register 640 x 480 depth',
      value: measureMedianMs(() => unregistered.alignDepth(depth)),
      unit: 'ms',
      atMost: 5,
    },
    {
      name: 'Undistort color and depth',
      value: measureMedianMs(() => [distorted.alignColor(color), distorted.alignDepth(depth)]),
      unit: 'ms',
    },
  ];
}

/**
 * Times `info` and `convert` on a bag of `frameCount` frames that repeats `source`. `convert` reads and writes every frame.
 */
async function measureConversion(context: BenchContext, source: Source, frameCount: number): Promise<Measurement[]> {
  const directory = context.createTempDirectory();
  const [bagPath, outputPath] = [join(directory, 'bag.mcap'), join(directory, 'copy.mcap')];
  const stampsS = Array.from({ length: frameCount }, (_, index) => index / 30);
  const readEncoded = (index: number) => source.readEncoded!(index % source.stampsS.length);
  await writeBag({ ...source, stampsS, readEncoded }, bagPath, {}, SILENT_REPORTER);
  const name = `${Math.round((await stat(bagPath)).size / 1e6)} MB bag`;
  const info = await context.runSemfuse('info', bagPath);
  const { json, peakMb } = await context.runSemfuse<{ seconds: number }>('convert', bagPath, outputPath);
  await rm(directory, { recursive: true });
  return [
    { name: `${name}: info`, value: info.wallS, unit: 's' },
    { name: `${name}: convert, excluding indexing`, value: frameCount / json.seconds, unit: 'frames/s' },
    { name: `${name}: peak memory of convert`, value: peakMb, unit: 'MB' },
  ];
}

/** Measures bag read and write throughput, depth registration and undistortion. */
export const benchmarkBags: Suite = async (context) => {
  const source = await openSource(context.getDataPath('scannet/scene0378_00'), {}, SILENT_REPORTER);
  const measurements = await measureRegistration(source);
  for (const frameCount of FRAME_COUNTS) measurements.push(...(await measureConversion(context, source, frameCount)));
  return measurements;
};
