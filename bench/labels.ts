import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import type { RunRecord } from '../pipeline/run-record.js';
import { readPly } from '../core/io/ply.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { computeAccuracyInBoxes, computeDepthCoverage, getLabeledPositions } from './map-metrics.js';
import type { Suite } from './context.js';

/** Scores the default model's fused labels on a ScanNet scan and on the generated room. */
export const benchmarkLabels: Suite = async (context) => {
  const runMapping = async (...args: string[]) =>
    (
      await context.runSemfuse<RunRecord>(
        'run',
        ...args,
        '--rate',
        'max',
        '--no-foxglove',
        '--out',
        context.createTempDirectory(),
      )
    ).json;

  const scanDirectory = context.getDataPath('scannet/scene0378_00');
  const { out: outputDirectory } = await runMapping(
    scanDirectory,
    '--poses',
    'given',
    '--every',
    '1',
    '--classes',
    'scannet20',
  );
  const { positionsM, labels = new Uint16Array() } = await readPly(join(outputDirectory, 'map.ply'));
  const source = await openSource(scanDirectory, {}, SILENT_REPORTER);
  const coverage = await computeDepthCoverage(source, source.poses, getLabeledPositions({ positionsM, labels }), 0.05);
  const roomScores = (await runMapping('--classes', 'nyu13')).scores.labels;
  return [
    {
      name: 'scene0378_00: accuracy against 3D boxes',
      value: 100 * (await computeAccuracyInBoxes(scanDirectory, { positionsM, labels })),
      unit: '%',
      atLeast: 84,
    },
    {
      name: 'scene0378_00: depth pixels within 5 cm of a labeled point',
      value: 100 * coverage,
      unit: '%',
      atLeast: 90,
    },
    { name: 'Generated room, NYU13: accuracy', value: 100 * (roomScores?.accuracy ?? NaN), unit: '%', atLeast: 70 },
    { name: 'Generated room, NYU13: mIoU', value: 100 * (roomScores?.miou ?? NaN), unit: '%' },
    { name: 'Generated room: coverage', value: 100 * (roomScores?.coverage ?? NaN), unit: '%' },
  ];
};
