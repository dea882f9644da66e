import { setFlagsFromString } from 'node:v8';
import { ensureDriver } from '../compute/gpu/driver.js';
import type { DeviceChoice } from '../core/runtime/device-choice.js';
import type { Reporter } from '../core/runtime/reporter.js';

/** Ensures that a WebGPU driver is available, and tunes V8's garbage collector for frame processing. */
export async function ensureWebGpu(choice: DeviceChoice, reporter: Reporter): Promise<void> {
  await ensureDriver(choice, (message) => reporter.info(message));
  // V8 counts image buffers against a limit that it derives from the small JavaScript heap, and would otherwise run a
  // full garbage collection every fourth frame.
  setFlagsFromString('--heap-growing-percent=400');
}
