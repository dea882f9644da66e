// Separate from device.ts, so that the CLI can request an adapter without loading TypeGPU.
import { create } from 'webgpu';
import type { DeviceChoice } from '../../core/runtime/device-choice.js';
import { filterDawnWarnings } from './dawn-log.js';

/** By default Dawn rounds timestamps to 65 µs, which is longer than most kernels take on a GPU. */
const DAWN_OPTIONS = ['disable-dawn-features=timestamp_quantization'];

// Dawn aborts the process if an instance is garbage-collected, so all instances are retained.
const instancesByDriver: Record<string, { any?: GPU; cpu?: GPU }> = {};

export async function requestAdapter(choice: DeviceChoice): Promise<GPUAdapter | null> {
  // An instance enumerates drivers only once, so a driver that is loaded later needs a new instance.
  const instances = (instancesByDriver[process.env.VK_DRIVER_FILES ?? ''] ??= {});
  if (choice !== 'cpu')
    return filterDawnWarnings(() =>
      (instances.any ??= create(DAWN_OPTIONS)).requestAdapter({ powerPreference: 'high-performance' }),
    );
  // Dawn's `forceFallbackAdapter` finds only SwiftShader. Selecting by name throws if there is no such adapter.
  try {
    return await filterDawnWarnings(() => (instances.cpu ??= create(['adapter=llvmpipe'])).requestAdapter());
  } catch {
    return null;
  }
}
