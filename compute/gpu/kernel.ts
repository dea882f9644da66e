import tgpu, { d, writeToArrayBuffer, type TgpuBindGroupLayout, type TgpuComputeFn } from 'typegpu';
import { CommandBatch, createStorageBuffer, uploadBytes } from './batch.js';
import type { Device } from './device.js';

/** Threads per workgroup: a multiple of every vendor's subgroup size, and within WebGPU's minimum guaranteed limit. */
export const WORKGROUP_SIZE = 64;

/** Creates a compute entry point whose threads are independent, indexed by the global invocation id. */
export const createThreadKernel = tgpu.computeFn({
  in: { id: d.builtin.globalInvocationId },
  workgroupSize: [WORKGROUP_SIZE],
});
/** Creates a compute entry point whose threads cooperate within a workgroup, by dividing work or sharing memory. */
export const createWorkgroupKernel = tgpu.computeFn({
  in: { group: d.builtin.workgroupId, groups: d.builtin.numWorkgroups, thread: d.builtin.localInvocationIndex },
  workgroupSize: [WORKGROUP_SIZE],
});

export const declareReadonlyArray = <T extends d.AnyWgslData>(element: T) =>
  ({ storage: d.arrayOf(element), access: 'readonly' }) as const;
export const declareMutableArray = <T extends d.AnyWgslData>(element: T) =>
  ({ storage: d.arrayOf(element), access: 'mutable' }) as const;

export function computeWorkgroupCount(threadCount: number): number {
  return Math.ceil(threadCount / WORKGROUP_SIZE);
}

export function uploadValue<T extends d.AnyWgslData>(
  device: Device,
  target: GPUBuffer,
  schema: T,
  value: d.InferInput<T>,
): void {
  const bytes = new ArrayBuffer(d.sizeOf(schema));
  writeToArrayBuffer(bytes, schema, value);
  uploadBytes(device, target, new Uint8Array(bytes));
}

/** Dispatches a kernel. `buffers` is keyed by the layout's binding names; extra keys are ignored. */
export type Kernel<Name extends string> = (
  batch: CommandBatch,
  buffers: Readonly<Record<Name, GPUBuffer>>,
  groupsX: number,
  groupsY?: number,
) => void;

const BIND_GROUP_CACHE_SIZE = 8;
const WARM_UP_BYTES = 4096;

/** Pipelines are cached per device, since compilation dominates mapper start-up and components share kernels. */
const pipelineCache = new WeakMap<Device, Map<TgpuComputeFn, GPUComputePipeline>>();

export function compileKernel<Layout extends TgpuBindGroupLayout>(
  device: Device,
  layout: Layout,
  compute: TgpuComputeFn,
): Kernel<keyof Layout['entries'] & string> {
  const { root } = device;
  const pipelines = pipelineCache.get(device) ?? new Map<TgpuComputeFn, GPUComputePipeline>();
  // TypeGPU names layouts after their variables, but not functions that come from a shared shell.
  const kernelName = root.unwrap(layout).label.replace(/Layout$/, '');
  const pipeline = pipelines.get(compute) ?? root.unwrap(root.createComputePipeline({ compute }).$name(kernelName));
  pipelineCache.set(device, pipelines.set(compute, pipeline));
  const names: (keyof Layout['entries'] & string)[] = Object.keys(layout.entries);
  // Buffers are replaced when the map grows or the camera changes. Keying bind groups by buffer avoids invalidation.
  const bindGroupCache: { bound: GPUBuffer[]; group: GPUBindGroup }[] = [];

  const kernel: Kernel<(typeof names)[number]> = (batch, buffers, groupsX, groupsY = 1) => {
    let entry = bindGroupCache.find(({ bound }) => names.every((name, index) => buffers[name] === bound[index]));
    if (!entry) {
      const bound = names.map((name) => buffers[name]);
      const entries = bound.map((buffer, binding) => ({ binding, resource: { buffer } }));
      entry = { bound, group: root.device.createBindGroup({ layout: root.unwrap(layout), entries }) };
      bindGroupCache.unshift(entry);
      bindGroupCache.splice(BIND_GROUP_CACHE_SIZE);
    }
    batch.dispatch(pipeline, entry.group, groupsX, groupsY);
  };

  // Warm-up: lavapipe compiles at the first dispatch, which would drop a live run's first frames. Zero-filled buffers
  // make it a no-op.
  const zeroBuffers = names.map((name) => [name, createStorageBuffer(device, WARM_UP_BYTES)] as const);
  const batch = new CommandBatch(device);
  kernel(batch, Object.fromEntries(zeroBuffers) as Parameters<typeof kernel>[1], 1);
  batch.submit();
  for (const [, buffer] of zeroBuffers) buffer.destroy();
  return kernel;
}
