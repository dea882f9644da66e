import { availableParallelism } from 'node:os';
import { readScanNetScene } from '../bags/datasets/scannet/scene.js';
import type { LabelRecord } from '../pipeline/label-record.js';
import type { MapCloud } from '../core/geometry/cloud.js';
import { getSyntheticTensor } from '../networks/checkpoints/synthetic-weights.js';
import { voxelizeCloud } from '../offline/minkunet/label.js';
import { buildMinkowskiNetwork } from '../offline/minkunet/minkowski.js';
import { createSparseGrid } from '../offline/sparse/grid.js';
import { TiledExecutor } from '../offline/sparse/tiled-executor.js';
import type { Measurement, Suite } from './context.js';

/** Recorded times of the fastest CPU build of MinkowskiEngine 0.5.4 on two idle AMD EPYC cores. It is not run here. */
const BASELINE_TIMES = [
  { voxelSizeM: 0.02, baselineS: 2.7 },
  { voxelSizeM: 0.05, baselineS: 0.55 },
];

/**
 * Uses the protocol of `BASELINE_TIMES`: the minimum of 3 passes, including coordinate maps, excluding loading and
 * voxelization.
 */
async function measureFastestPassS(executor: TiledExecutor, cloud: MapCloud, voxelSizeM: number): Promise<number> {
  const { grid, features } = voxelizeCloud(cloud, voxelSizeM, 3);
  const unsorted = Int32Array.from(
    [...new Set(grid.rowByInput)].flatMap((row) => [...grid.coordinates.subarray(3 * row, 3 * row + 3)]),
  );
  let bestMs = Infinity;
  for (let pass = 0; pass < 3; pass++) {
    const startMs = performance.now();
    await executor.run(createSparseGrid(unsorted), features, 1024, { onOutput() {} });
    bestMs = Math.min(bestMs, performance.now() - startMs);
  }
  return bestMs / 1000;
}

/**
 * Times the offline networks on the CPU with synthetic weights, whose inference time equals that of trained weights.
 */
export const benchmarkVoxels: Suite = async (context) => {
  const runLabelCommand = (input: string, ...args: string[]) =>
    context.runSemfuse<LabelRecord>(
      'label',
      input,
      ...args,
      '--weights',
      'formula',
      '--device',
      'cpu',
      '--out',
      context.createTempDirectory(),
    );
  const measurements: Measurement[] = [];

  const pointsDirectory = context.getDataPath('scannet-points/scene0025_00');
  const { cloud } = await readScanNetScene(pointsDirectory);
  const executor = new TiledExecutor(
    buildMinkowskiNetwork(getSyntheticTensor),
    'cpu',
    Math.min(2, availableParallelism()),
  );
  for (const { voxelSizeM, baselineS } of BASELINE_TIMES) {
    const name = `MinkUNet34C, scene0025_00, ${100 * voxelSizeM} cm`;
    const passS = await measureFastestPassS(executor, cloud, voxelSizeM);
    const { wallS, peakMb } = await runLabelCommand(
      pointsDirectory,
      '--method',
      'minkunet',
      '--voxel-size',
      String(voxelSizeM),
    );
    measurements.push(
      { name: `${name}: one pass on two threads`, value: passS, unit: 's', atMost: baselineS },
      {
        name: `${name}: ratio to MinkowskiEngine's recorded ${baselineS} s`,
        value: passS / baselineS,
        unit: 'x',
        atMost: 0.5,
      },
      { name: `${name}: end-to-end command time`, value: wallS, unit: 's' },
      { name: `${name}: peak memory`, value: peakMb, unit: 'MB', atMost: 2000 },
    );
  }
  await executor.close();

  const runDirectory = context.createTempDirectory();
  const mappingFlags = '--poses given --model none --rate max --no-foxglove'.split(' ');
  await context.runSemfuse('run', context.getDataPath('scannet/scene0378_00'), ...mappingFlags, '--out', runDirectory);
  const { wallS, peakMb } = await runLabelCommand(runDirectory, '--method', '3dmv');
  return [
    ...measurements,
    { name: '3DMV, a map of scene0378_00: end-to-end command time', value: wallS, unit: 's', atMost: 60 },
    { name: '3DMV, a map of scene0378_00: peak memory', value: peakMb, unit: 'MB' },
  ];
};
