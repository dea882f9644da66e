// Preloaded with --import into a timed command. On exit, writes the resource usage of all its threads to USAGE_FILE.
import { writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { readPeakMemoryMb } from '../core/runtime/memory.js';

if (isMainThread) {
  process.on('exit', () =>
    writeFileSync(process.env.USAGE_FILE!, JSON.stringify({ ...process.resourceUsage(), peakMb: readPeakMemoryMb() })),
  );
}
