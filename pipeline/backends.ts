import { openDevice, type Device } from '../compute/gpu/device.js';
import type { DeviceChoice } from '../core/runtime/device-choice.js';
import { isUserError } from '../core/runtime/errors.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { Segmenter } from '../core/labels/segmentation.js';
import type { NetworkSegmenter } from '../networks/segmenter/segmenter.js';
import type { SessionSettings } from './settings.js';

/** The WebGPU device for the kernels, and the segmentation network if this process runs one. */
export interface ComputeBackends {
  readonly device: Device;
  readonly segmenter: (Segmenter & Partial<Pick<NetworkSegmenter, 'description' | 'close'>>) | undefined;
}

/** Ensures that the process has a WebGPU driver. Operations call it only if their input requires a device. */
export type WebGpuPreparer = (choice: DeviceChoice, reporter: Reporter) => Promise<void>;

type BackendSettings = Pick<SessionSettings, 'device' | 'model' | 'classes'>;

async function openOptionalSegmenter(settings: BackendSettings, device: Device, reporter: Reporter) {
  if (settings.model === 'none') return undefined;
  const { openSegmenter } = await import('../networks/segmenter/segmenter.js');
  return openSegmenter({ ...settings, hasGpu: !device.isCpu }, reporter);
}

/**
 * Opens the WebGPU device and the segmenter. With `isNetworkOptional`, a network that fails to load logs a warning, and
 * the segmenter is undefined.
 */
export async function openBackends(settings: BackendSettings, reporter: Reporter, { isNetworkOptional = false } = {}) {
  const device = await openDevice(settings.device);
  try {
    return { device, segmenter: await openOptionalSegmenter(settings, device, reporter) };
  } catch (error) {
    if (isNetworkOptional && isUserError(error)) {
      reporter.warn(`mapping without labels: ${error.message}`);
      return { device, segmenter: undefined };
    }
    device.root.device.destroy();
    throw error;
  }
}

export async function closeBackends({ device, segmenter }: ComputeBackends): Promise<void> {
  await segmenter?.close?.();
  device.root.device.destroy();
}
