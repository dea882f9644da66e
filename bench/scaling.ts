// Measures how resource usage scales from a small input to one ten times as large. Requires Linux (/proc).
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { readPeakMemoryMb } from '../core/runtime/memory.js';

export const SCALE_FACTORS = [1, 10] as const;
export type ScaleFactor = (typeof SCALE_FACTORS)[number];
/** Maximum large-to-small usage ratio: 10 for linear scaling, plus a margin for O(n log n) sorts and cache misses. */
const MAX_USAGE_RATIO = 13;
/** Lower bounds on the small input's usage in that ratio, since it can reuse memory that is already allocated. */
const MIN_SMALL_USAGE = { cpuS: 0.15, peakMb: 50 };
const TICKS_PER_S = 100;

export interface ResourceMeasurement {
  readonly wallS: number;
  readonly cpuS: number;
  readonly peakMb: number;
}

export interface ScalingResult {
  readonly name: string;
  readonly small: ResourceMeasurement;
  readonly large: ResourceMeasurement;
  /** The baseline's wall time on the large input. */
  readonly baseline?: { readonly name: string; readonly wallS: number };
}

function readCpuTimeS(pid: number): number {
  if (pid === process.pid) return (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(system)) / TICKS_PER_S;
}

/**
 * Returns the CPU time of the live threads of `pid`, in seconds. It has nanosecond resolution, unlike `startUsageMeter`, but
 * omits threads that have exited.
 */
export function readThreadCpuTimeS(pid: number): number {
  const readRunTimeNs = (thread: string) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + readRunTimeNs(thread), 0) / 1e9;
}

/** Resets the peak RSS of `pid`, and returns a function that reads the process's resource usage since this call. */
export function startUsageMeter(pid: number): () => ResourceMeasurement {
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  const [startMs, beforeS] = [performance.now(), readCpuTimeS(pid)];
  return () => ({
    wallS: (performance.now() - startMs) / 1000,
    cpuS: readCpuTimeS(pid) - beforeS,
    peakMb: readPeakMemoryMb(pid),
  });
}

/** Measures the resource usage of `operation` in this process. `peakMb` is the increase over the initial RSS. */
export async function measureUsage(operation: () => unknown): Promise<ResourceMeasurement> {
  setFlagsFromString('--expose-gc');
  // The second collection waits until the array buffers of the first are freed.
  runInNewContext('gc(), gc()');
  const readUsage = startUsageMeter(process.pid);
  const { peakMb: beforeMb } = readUsage();
  await operation();
  const resourceUsage = readUsage();
  return { ...resourceUsage, peakMb: Math.max(resourceUsage.peakMb - beforeMb, 0) };
}

/** Calls `measureStages` with each size, and pairs the results by stage name. */
export async function measureScaling(
  measureStages: (size: ScaleFactor) => Promise<Record<string, ResourceMeasurement>>,
  timeBaseline?: (name: string) => Promise<ScalingResult['baseline']> | undefined,
): Promise<ScalingResult[]> {
  const [small, large] = [await measureStages(SCALE_FACTORS[0]), await measureStages(SCALE_FACTORS[1])];
  const stages: ScalingResult[] = [];
  for (const name of Object.keys(small))
    stages.push({ name, small: small[name], large: large[name], baseline: await timeBaseline?.(name) });
  return stages;
}

export function isSuperlinear({ small, large }: ScalingResult): boolean {
  return (['cpuS', 'peakMb'] as const).some(
    (key) => large[key] > MAX_USAGE_RATIO * Math.max(small[key], MIN_SMALL_USAGE[key]),
  );
}

export const SCALING_TABLE_HEADER = ['Wall, s', 'CPU, s', 'Peak, MB', 'CPU ratio', 'Baseline'];

export function formatScalingRow(stage: ScalingResult): string[] {
  const { name, small, large, baseline } = stage;
  const formatSeconds = (value: number) => value.toFixed(value < 10 ? 2 : 1);
  const formatPair = (key: keyof ResourceMeasurement, format: (value: number) => string) =>
    `${format(small[key])} → ${format(large[key])}`;
  const cpuRatio = small.cpuS > 0 ? (large.cpuS / small.cpuS).toFixed(1) : '';
  return [
    name,
    formatPair('wallS', formatSeconds),
    formatPair('cpuS', formatSeconds),
    formatPair('peakMb', (mb) => mb.toFixed(0)),
    isSuperlinear(stage) ? `${cpuRatio}: SUPERLINEAR` : cpuRatio,
    baseline
      ? `${(large.wallS / baseline.wallS).toFixed(2)} of ${baseline.name}'s ${formatSeconds(baseline.wallS)} s`
      : '',
  ];
}
