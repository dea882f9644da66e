import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import type { LabelRecord } from '../pipeline/label-record.js';
import type { RunRecord } from '../pipeline/run-record.js';
import { readPly } from '../core/io/ply.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { computeAccuracyInBoxes, computeDepthCoverage, getLabeledPositions } from './map-metrics.js';
import type { Suite } from './context.js';

async function readLabeledCloud(directory: string) {
  const { positionsM, labels = new Uint16Array() } = await readPly(join(directory, 'map.ply'));
  return { positionsM, labels };
}

/** Compares the labels of `refine` to the online labels of the same map, on a ScanNet scan. */
export const benchmarkRefine: Suite = async (context) => {
  const scanDirectory = context.getDataPath('scannet/scene0378_00');
  const mappingFlags = [
    '--poses',
    'given',
    '--every',
    '10',
    '--classes',
    'scannet20',
    '--rate',
    'max',
    '--no-foxglove',
  ];
  const run = await context.runSemfuse<RunRecord>(
    'run',
    scanDirectory,
    ...mappingFlags,
    '--out',
    context.createTempDirectory(),
  );
  const label = await context.runSemfuse<LabelRecord>('label', run.json.out, '--out', context.createTempDirectory());

  const refined = await readLabeledCloud(label.json.out);
  const mapped = await readLabeledCloud(run.json.out);
  const onlineAccuracy = 100 * (await computeAccuracyInBoxes(scanDirectory, mapped));
  // `--every 10` leaves much of this scan unlabeled, which inflates the gain, so also score only the labeled points.
  const labeledOnly = { positionsM: getLabeledPositions(mapped), labels: mapped.labels.filter(Boolean) };
  const labeledOnlyAccuracy = 100 * (await computeAccuracyInBoxes(scanDirectory, labeledOnly));
  const refinedAccuracy = 100 * (await computeAccuracyInBoxes(scanDirectory, refined));
  const source = await openSource(scanDirectory, {}, SILENT_REPORTER);
  const coverage = await computeDepthCoverage(source, source.poses, getLabeledPositions(refined), 0.05);
  return [
    { name: 'scene0378_00: online accuracy against 3D boxes, --every 10', value: onlineAccuracy, unit: '%' },
    { name: 'scene0378_00: online accuracy, labeled points only', value: labeledOnlyAccuracy, unit: '%' },
    { name: 'scene0378_00: refined accuracy against 3D boxes', value: refinedAccuracy, unit: '%', atLeast: 86 },
    { name: 'scene0378_00: gain', value: refinedAccuracy - onlineAccuracy, unit: 'points', atLeast: 3 },
    {
      name: 'scene0378_00: depth pixels within 5 cm of a labeled point',
      value: 100 * coverage,
      unit: '%',
      atLeast: 90,
    },
    { name: `semfuse label, ${run.json.keyframes} keyframes: wall time`, value: label.wallS, unit: 's', atMost: 60 },
    { name: 'semfuse label: CPU time', value: label.cpuS, unit: 's' },
    { name: 'semfuse label: peak memory', value: label.peakMb, unit: 'MB' },
  ];
};
