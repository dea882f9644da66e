// Background threads run at lower priority, so that tracking gets the CPU first. Only Linux has per-thread priorities.
import { getPriority, setPriority } from 'node:os';

const NICENESS_INCREMENT = 10;

/** Lowers the calling thread's priority. */
export function lowerThreadPriority(): void {
  if (process.platform === 'linux') setPriority(Math.min(getPriority() + NICENESS_INCREMENT, 19));
}
