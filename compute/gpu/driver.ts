import type { DeviceChoice } from '../../core/runtime/device-choice.js';
import { getDriverEnvironment } from './device.js';
import { loadPrivateDriver } from './software-driver.js';

/** If WebGPU has no adapter, loads the software Vulkan driver into this process, downloading it on first use. */
export async function ensureDriver(choice: DeviceChoice, log: (message: string) => void): Promise<void> {
  const environment = await getDriverEnvironment(choice, log);
  if (environment) await loadPrivateDriver(environment);
}
