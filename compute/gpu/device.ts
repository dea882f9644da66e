import tgpu, { type TgpuRoot } from 'typegpu';
import { globals } from 'webgpu';
import type { DeviceChoice } from '../../core/runtime/device-choice.js';
import { DeviceError, UserError } from '../../core/runtime/errors.js';
import { requestAdapter } from './adapter.js';
import { getDriverInstallHint, prepareDriverEnvironment, usesPrivateDriver } from './software-driver.js';

/** Cumulative counts of the commands and data transfers between the host and a device. */
export type DeviceCounters = Record<
  'submissions' | 'dispatches' | 'waits' | 'uploadedBytes' | 'downloadedBytes',
  number
>;

export interface Device {
  readonly root: TgpuRoot;
  readonly isCpu: boolean;
  readonly traffic: DeviceCounters;
  /** The adapter's name and, for the CPU, the reason that no GPU is used. */
  readonly description: string;
  /**
   * Throws a `DeviceError` if the device has failed. WebGPU reports errors asynchronously and skips the commands, so
   * call this before using read-back data.
   */
  throwIfFailed(): void;
  /** Set by a profiler. Returns the queries that time one dispatch of the kernel `kernelName`. */
  readonly allocateTimestamps?: (kernelName: string) => GPUComputePassTimestampWrites;
}

Object.assign(globalThis, globals);

/**
 * Returns the environment variables that a new process needs for `openDevice` to succeed, or undefined if it can
 * succeed in this process. LD_LIBRARY_PATH is read only at process start.
 */
export async function getDriverEnvironment(
  choice: DeviceChoice,
  log: (message: string) => void,
): Promise<NodeJS.ProcessEnv | undefined> {
  if (choice === 'gpu' || usesPrivateDriver()) return undefined;
  return (await requestAdapter(choice)) ? undefined : prepareDriverEnvironment(log);
}

/** Opens a new WebGPU device with its own queue. */
export async function openDevice(choice: DeviceChoice = 'auto'): Promise<Device> {
  const adapter = await requestAdapter(choice);
  const isCpu = adapter?.info.isFallbackAdapter ?? true;
  if (choice === 'gpu' && isCpu) {
    throw new UserError("WebGPU found no GPU. Install the vendor's Vulkan driver, or use --device auto.");
  }
  if (!adapter) throw new UserError(`WebGPU found no adapter. Install a driver with: ${await getDriverInstallHint()}`);

  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter.requestDevice({
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
    requiredFeatures: adapter.features.has('timestamp-query') ? ['timestamp-query'] : [],
  });
  const name = isCpu ? adapter.info.description : `${adapter.info.device} (${adapter.info.description})`;
  const reason = choice === 'cpu' ? 'as requested' : 'because WebGPU found no GPU with a Vulkan driver';
  let failure: string | undefined;
  device.addEventListener('uncapturederror', ({ error }) => (failure ??= error.message));
  void device.lost.then(({ message }) => (failure ??= `it was lost (${message.split('\n')[0]})`));
  return {
    root: tgpu.initFromDevice({ device }),
    isCpu,
    traffic: { submissions: 0, dispatches: 0, waits: 0, uploadedBytes: 0, downloadedBytes: 0 },
    description: isCpu ? `the CPU, ${reason} [${name}]` : name,
    throwIfFailed() {
      if (failure) throw new DeviceError(`the WebGPU device failed: ${failure}`);
    },
  };
}
