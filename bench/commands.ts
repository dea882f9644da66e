// Times each command from start to exit. A case's name describes its small input; the large input is ten times that.
import { mkdir, readdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ScanGroundTruth } from '../bags/datasets/scannet/ground-truth.js';
import { allocateCloud } from '../core/geometry/cloud.js';
import { formatPly, readPly } from '../core/io/ply.js';
import { createPose } from '../core/geometry/pose.js';
import { formatTrajectory } from '../core/io/trajectory-file.js';
import type { BenchContext, Suite } from './context.js';
import { measureScaling, type ScaleFactor, type ScalingResult, type ResourceMeasurement } from './scaling.js';
import { getCachedDirectory, getColorModelDirectory, getFloorMapPath, ROOM_COUNTS } from './inputs.js';
import { sampleNoisyCloud } from './scoring.js';

type CommandCases = Record<string, string[]>;

const CAMERA_FRAME_COUNT = 10;
const MAX_RATE_FLAGS = ['--rate', 'max', '--no-foxglove'];
const SYNTHETIC_WEIGHT_FLAGS = ['--weights', 'formula'];

/** Runs the cases in order in one directory, so a case can read the output of an earlier one. */
function timeCases(
  context: BenchContext,
  createCases: (size: ScaleFactor, getPath: (name: string) => string) => CommandCases | Promise<CommandCases>,
  baselines: Record<string, (args: string[]) => Promise<ScalingResult['baseline']>> = {},
): Promise<ScalingResult[]> {
  let cases: CommandCases;
  const measureCases = async (size: ScaleFactor) => {
    const directory = context.createTempDirectory();
    const usages: Record<string, ResourceMeasurement> = {};
    cases = await createCases(size, (name) => join(directory, name));
    for (const [name, args] of Object.entries(cases)) usages[name] = await context.runSemfuse(...args);
    return usages;
  };
  return measureScaling(measureCases, (name) => baselines[name]?.(cases[name]));
}

/** Symlinks the first `imageCount` NYUv2 training images and their label images into `directory`. */
async function linkTrainingImages(context: BenchContext, imageCount: number, directory: string): Promise<string> {
  for (const subdirectory of ['rgb', 'label40']) {
    const sourceDirectory = context.getDataPath('nyuv2/train', subdirectory);
    await mkdir(join(directory, subdirectory), { recursive: true });
    for (const name of (await readdir(sourceDirectory)).sort().slice(0, imageCount))
      await symlink(join(sourceDirectory, name), join(directory, subdirectory, name));
  }
  return directory;
}

function formatSpiralTrajectory(poseCount: number, radiusM: number): string {
  return formatTrajectory(
    Array.from({ length: poseCount }, (_, index) => ({
      stampS: index / 30,
      pose: createPose([radiusM * Math.cos(index / 50), radiusM * Math.sin(index / 50), index / 1000], [0, 0, 0, 1]),
    })),
  );
}

/** Returns the PLY file of a 1 m² horizontal plane at z = `heightM`, in three bands labeled floor, chair and table. */
function formatPlanePly(heightM: number): Uint8Array {
  const cloud = allocateCloud(2500);
  for (const point of cloud.labels.keys()) {
    cloud.positionsM.set([0.02 * (point % 50), 0.02 * Math.floor(point / 50), heightM], 3 * point);
    cloud.labels[point] = [2, 5, 7][Math.floor(point / 850)];
  }
  return formatPly(cloud);
}

/**
 * Writes a benchmark configuration of small scenes with precomputed results, so that the measured time is that of the
 * runner, the tables and the report. Returns its path.
 */
async function writeBenchmarkConfig(sceneCount: number, getPath: (name: string) => string): Promise<string> {
  const methods = [{ method: 'results', path: getPath('map.ply'), trajectory: getPath('poses.tum'), align: 'none' }];
  const createScene = (sceneIndex: number) => ({
    name: `scene${sceneIndex}`,
    path: getPath('truth.ply'),
    true_poses: getPath('truth.tum'),
  });
  await writeFile(getPath('truth.ply'), formatPlanePly(0));
  await writeFile(getPath('map.ply'), formatPlanePly(0.01));
  await writeFile(getPath('truth.tum'), formatSpiralTrajectory(500, 1));
  await writeFile(getPath('poses.tum'), formatSpiralTrajectory(500, 1.03));
  await writeFile(
    getPath('config.yaml'),
    JSON.stringify({ scenes: Array.from({ length: sceneCount }, (_, n) => createScene(n)), methods }),
  );
  return getPath('config.yaml');
}

/** Times `simulate`, `run`, `info` and `convert` at camera resolutions that were not used for tuning. */
export const benchmarkRecordings: Suite = (context) => {
  const convertCaseName = '`convert`, the 1280 x 720 bag';
  return timeCases(
    context,
    (size, getPath) => ({
      ...Object.fromEntries(
        ['848x480', '1280x720'].flatMap((resolution) => {
          const [input, frames] = [
            `${CAMERA_FRAME_COUNT} frames of ${resolution.replace('x', ' x ')}`,
            `${size * CAMERA_FRAME_COUNT}`,
          ];
          return [
            [
              `\`simulate\`, ${input}`,
              ['simulate', '--size', resolution, '--frames', frames, '--out', getPath(resolution)],
            ],
            [
              `\`run\`, ${input}`,
              ['run', getPath(resolution), ...MAX_RATE_FLAGS, '--out', getPath(`run-${resolution}`)],
            ],
          ];
        }),
      ),
      '`info`, the 1280 x 720 bag': ['info', getPath('1280x720')],
      [convertCaseName]: ['convert', getPath('1280x720'), getPath('copy')],
    }),
    {
      [convertCaseName]: ([, bag, outputPath]) =>
        context.timeBaseline('rosbags-convert', '--src', bag, '--dst', `${outputPath}-peer`, '--dst-storage', 'mcap'),
    },
  );
};

/** Times the commands that run a network on images or on a map. */
export const benchmarkNetworks: Suite = (context) =>
  timeCases(context, async (size, getPath) => {
    const imageDirectory = await linkTrainingImages(context, 4 * size, getPath('stills'));
    const floorMapPath = await getFloorMapPath(context, ROOM_COUNTS[size]);
    const scanArgs = [
      context.getDataPath('scannet/scene0378_00'),
      '--poses',
      'given',
      '--model',
      'none',
      ...MAX_RATE_FLAGS,
    ];
    const runDirectory = await getCachedDirectory(`scan-${size}`, (outputDirectory) =>
      context.runSemfuse('run', ...scanArgs, '--frames', `${6 * size}`, '--out', outputDirectory),
    );
    const deskArgs = [
      context.getDataPath('rgbd_dataset_freiburg1_xyz'),
      '--frames',
      '30',
      '--every',
      '1',
      ...MAX_RATE_FLAGS,
    ];
    return {
      '`run`, 15 classes on each of 30 frames': [
        'run',
        ...deskArgs,
        '--model',
        await getColorModelDirectory(15 * size),
        '--out',
        getPath('run'),
      ],
      '`segment`, 4 images': ['segment', join(imageDirectory, 'rgb'), '--out', getPath('labels')],
      '`fit`, 4 images': ['fit', imageDirectory, '--out', getPath('model')],
      '`label` with `refine`, a map of 6 frames': ['label', runDirectory, '--out', getPath('refine')],
      '`label` with `3dmv`, a map of 6 frames': [
        'label',
        runDirectory,
        '--method',
        '3dmv',
        ...SYNTHETIC_WEIGHT_FLAGS,
        '--out',
        getPath('3dmv'),
      ],
      '`label` with `minkunet` at 5 cm, one room': [
        'label',
        floorMapPath,
        '--method',
        'minkunet',
        '--voxel-size',
        '0.05',
        ...SYNTHETIC_WEIGHT_FLAGS,
        '--out',
        getPath('minkunet'),
      ],
    };
  });

/** Times `export`, `score` and `benchmark`. */
export const benchmarkResults: Suite = (context) => {
  const scanDirectory = context.getDataPath('scannet/scene0000_00');
  const trajectoryCaseName = '`score trajectory`, 3,000 poses';
  return timeCases(
    context,
    async (size, getPath) => {
      const floorMapPath = await getFloorMapPath(context, ROOM_COUNTS[size]);
      const cloudDirectory = await getCachedDirectory(`noisy-${size}`, async (directory) => {
        const mesh = await readPly(join(scanDirectory, 'scene0000_00_vh_clean_2.labels.ply'));
        await writeFile(
          join(directory, 'cloud.ply'),
          formatPly(sampleNoisyCloud(mesh as ScanGroundTruth, 500_000 * size)),
        );
      });
      await writeFile(getPath('true.tum'), formatSpiralTrajectory(3000 * size, 1));
      await writeFile(getPath('found.tum'), formatSpiralTrajectory(3000 * size, 1.03));
      const benchmarkArgs = [
        'benchmark',
        await writeBenchmarkConfig(30 * size, getPath),
        '--out',
        getPath('benchmark'),
      ];
      const createCases = (variants: string[], createCase: (variant: string) => [string, string[]]) =>
        Object.fromEntries(variants.map(createCase));
      return {
        ...createCases(['ply', 'json', 'yaml'], (type) => [
          `\`export\` to .${type}, one room`,
          ['export', floorMapPath, getPath(`floor.${type}`)],
        ]),
        ...createCases(['labels', 'instances', 'surface'], (kind) => [
          `\`score ${kind}\`, 500,000 points on a scan`,
          ['score', kind, scanDirectory, join(cloudDirectory, 'cloud.ply')],
        ]),
        [trajectoryCaseName]: ['score', 'trajectory', getPath('true.tum'), getPath('found.tum')],
        '`benchmark`, 30 small scenes of results': benchmarkArgs,
        '`benchmark --merge`: their tables and report': [...benchmarkArgs, '--merge'],
      };
    },
    { [trajectoryCaseName]: (args) => context.timeBaseline('evo_ape', 'tum', ...args.slice(2), '--align') },
  );
};
