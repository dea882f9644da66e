import { readFileSync } from 'node:fs';

/**
 * Returns a process's peak resident set size in MiB. Linux uses VmHWM, since `maxRSS` there includes the parent's peak.
 */
export function readPeakMemoryMb(pid = process.pid): number {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}
