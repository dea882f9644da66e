import { join } from 'node:path';
import { openSimulation } from '../bags/simulator/simulation.js';
import { openDevice } from '../compute/gpu/device.js';
import { writeFileAtomically } from '../core/io/atomic-file.js';
import { formatPly } from '../core/io/ply.js';
import type { ScoresJson } from '../scoring/serialization/scores.js';
import type { Measurement, Suite } from './context.js';
import { mapViews, SIMULATION_STRIDE, readSegmentedViews } from './replay.js';

/** Compares the instance AP of `--objects own` and `--objects clusters` on the same labels, on a simulated scan. */
export const benchmarkObjects: Suite = async (context) => {
  const scanDirectory = context.getDataPath('scannet/scene0000_00');
  const device = await openDevice();
  const source = await openSimulation(device, { mesh: scanDirectory, size: [320, 240] });
  const measurements: Measurement[] = [];
  for (const labelSource of ['network', 'true'] as const) {
    const { cloud } = await mapViews(device, await readSegmentedViews(source, SIMULATION_STRIDE, labelSource));
    const runDirectory = context.createTempDirectory();
    await writeFileAtomically(join(runDirectory, 'map.ply'), formatPly(cloud));
    await writeFileAtomically(join(runDirectory, 'run.json'), JSON.stringify({ settings: { classes: 'scannet20' } }));
    const scoreInstances = async (kind: string) =>
      (
        await context.runSemfuse<ScoresJson['instances']>(
          'score',
          'instances',
          scanDirectory,
          runDirectory,
          '--objects',
          kind,
        )
      ).json;
    const [clusterScores, objectScores] = [await scoreInstances('clusters'), await scoreInstances('own')];
    for (const metric of ['ap25', 'ap50', 'ap'] as const) {
      const name = `scene0000_00, ${labelSource} labels: ${metric.toUpperCase()}`;
      const atLeast = metric === 'ap' ? undefined : 0.1;
      measurements.push(
        { name: `${name} of clusters`, value: 100 * clusterScores[metric], unit: '%' },
        { name: `${name} of objects`, value: 100 * objectScores[metric], unit: '%' },
        { name: `${name} gain`, value: 100 * (objectScores[metric] - clusterScores[metric]), unit: 'points', atLeast },
      );
    }
  }
  source.close();
  return measurements;
};
