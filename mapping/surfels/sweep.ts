import { std } from 'typegpu';
import type { Device } from '../../compute/gpu/device.js';
import { WORKGROUP_SIZE, createWorkgroupKernel } from '../../compute/gpu/kernel.js';
import { CHUNK_SURFELS } from './surfel.js';

/**
 * Workgroup count of a sweep kernel. The workgroups partition the chunk list, so the host need not know its length. A
 * GPU needs many threads to hide memory latency; on a CPU each thread adds overhead.
 */
export const getSweepWorkgroupCount = ({ isCpu }: Device): number => (isCpu ? 64 : 2048);
const ROWS_PER_CHUNK = CHUNK_SURFELS / WORKGROUP_SIZE;

/** Creates a kernel that calls `visit` for every slot of every chunk in `list` (a count followed by chunk ids). */
export function createSweepKernel(layout: { $: { list: number[] } }, visit: (slot: number) => void) {
  return createWorkgroupKernel(({ group, groups, thread }) => {
    'use gpu';
    // Use equal contiguous ranges, because lavapipe assigns each core a contiguous range of workgroups.
    const rows = layout.$.list[0] * ROWS_PER_CHUNK;
    const end = std.intdiv((group.x + 1) * rows, groups.x);
    for (let row = std.intdiv(group.x * rows, groups.x); row < end; row++) {
      const first = layout.$.list[1 + std.intdiv(row, ROWS_PER_CHUNK)] * CHUNK_SURFELS;
      visit(first + (row % ROWS_PER_CHUNK) * WORKGROUP_SIZE + thread);
    }
  });
}
