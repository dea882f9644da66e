// npm run bench [SUITE...]. Run it on an otherwise idle machine. Exits with status 1 if a threshold is missed.
import { cpus } from 'node:os';
import { ensureWebGpu } from '../cli/webgpu.js';
import { getErrorMessage } from '../core/runtime/errors.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { BenchContext, type Measurement, type Suite } from './context.js';
import { formatScalingRow, isSuperlinear, SCALING_TABLE_HEADER } from './scaling.js';

const SUITES: Record<string, () => Promise<Suite>> = {
  mapping: async () => (await import('./mapping.js')).benchmarkMapping,
  frame: async () => (await import('./frame.js')).benchmarkFrame,
  labels: async () => (await import('./labels.js')).benchmarkLabels,
  segmenters: async () => (await import('./segmenters.js')).benchmarkSegmenters,
  fusion: async () => (await import('./fusion.js')).benchmarkFusion,
  objects: async () => (await import('./objects.js')).benchmarkObjects,
  tracking: async () => (await import('./slam.js')).benchmarkTracking,
  loops: async () => (await import('./slam.js')).benchmarkLoops,
  'pose-graph': async () => (await import('./pose-graph.js')).benchmarkPoseGraph,
  recovery: async () => (await import('./slam.js')).benchmarkRecovery,
  endurance: async () => (await import('./slam.js')).benchmarkEndurance,
  bags: async () => (await import('./bags.js')).benchmarkBags,
  scoring: async () => (await import('./scoring.js')).benchmarkScoring,
  voxels: async () => (await import('./voxels.js')).benchmarkVoxels,
  sens: async () => (await import('./sens.js')).benchmarkSens,
  refine: async () => (await import('./refine.js')).benchmarkRefine,
  recordings: async () => (await import('./commands.js')).benchmarkRecordings,
  networks: async () => (await import('./commands.js')).benchmarkNetworks,
  results: async () => (await import('./commands.js')).benchmarkResults,
  nodes: async () => (await import('./nodes.js')).benchmarkNodes,
  library: async () => (await import('./library.js')).benchmarkLibrary,
  maps: async () => (await import('./maps.js')).benchmarkMaps,
  start: async () => (await import('./startup.js')).benchmarkStartup,
  gpu: async () => (await import('./gpu.js')).benchmarkGpu,
  live: async () => (await import('./live.js')).benchmarkLive,
};

const isMissed = ({ value, atMost, atLeast }: Measurement): boolean =>
  (atMost !== undefined && !(value <= atMost)) || (atLeast !== undefined && !(value >= atLeast));

function formatMeasurement(measurement: Measurement): string[] {
  const { name, value, unit, atMost, atLeast } = measurement;
  const threshold = atMost !== undefined ? `at most ${atMost}` : atLeast !== undefined ? `at least ${atLeast}` : '';
  return [
    name,
    `${Number(value.toPrecision(4))} ${unit}`,
    threshold && `${threshold}: ${isMissed(measurement) ? 'MISSED' : 'met'}`,
  ];
}

/** Prints a Markdown table, or nothing if `rows` is empty. */
function printTable(header: string[], rows: string[][]): void {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`);
  if (rows.length > 0) console.log(lines.join(''));
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
const unknownNames = names.filter((name) => !Object.hasOwn(SUITES, name));
if (unknownNames.length > 0) {
  console.error(`Unknown suite ${unknownNames.join(', ')}. Available suites: ${Object.keys(SUITES).join(', ')}`);
  process.exit(1);
}

await ensureWebGpu('auto', { ...SILENT_REPORTER, info: console.error });
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}`);
const context = new BenchContext();
let hasFailed = false;
for (const name of names) {
  try {
    const startMs = performance.now();
    const results = await (await SUITES[name]())(context);
    const [measurements, stages] = [
      results.filter((result) => 'value' in result),
      results.filter((result) => 'large' in result),
    ];
    console.log(`\n${name} took ${Math.round((performance.now() - startMs) / 1000)} s\n`);
    printTable(['Stage', ...SCALING_TABLE_HEADER], stages.map(formatScalingRow));
    printTable(['Measurement', 'Value', 'Threshold'], measurements.map(formatMeasurement));
    hasFailed ||= measurements.some(isMissed) || stages.some(isSuperlinear);
  } catch (error) {
    console.error(`${name} failed: ${getErrorMessage(error)}`);
    hasFailed = true;
  }
}
context.close();
process.exit(Number(hasFailed));
