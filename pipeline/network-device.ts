import type { DeviceChoice } from '../core/runtime/device-choice.js';
import { isUserError } from '../core/runtime/errors.js';
import type { DeviceRequest } from '../networks/onnx/runtime.js';

/**
 * Probes for a GPU and returns the segmenter's device request. For commands that run a network but no kernels, and so
 * require no software driver.
 */
export async function resolveNetworkDevice(device: DeviceChoice): Promise<DeviceRequest> {
  if (device === 'cpu') return { device };
  const { openDevice } = await import('../compute/gpu/device.js');
  try {
    (await openDevice('gpu')).root.device.destroy();
    return { device, hasGpu: true };
  } catch (error) {
    if (!isUserError(error)) throw error;
    return { device };
  }
}
