import { setImmediate as nextTurn } from 'node:timers/promises';
import { DeviceError, getErrorMessage } from '../../core/runtime/errors.js';
import type { Device } from './device.js';

const POLL_INTERVAL_MS = { cpu: 0.4, gpu: 0.02 };
const sleepBuffer = new Int32Array(new SharedArrayBuffer(4));

/**
 * Awaits a device operation. Dawn polls on every event loop iteration, which occupies a full core and nearly halves the
 * speed of CPU kernels on two cores. Sleeping for `POLL_INTERVAL_MS` in each iteration frees that core.
 */
export async function awaitDevice<Result>(device: Device, operation: Promise<Result>): Promise<Result> {
  device.traffic.waits++;
  let isPending = true;
  const markSettled = (): boolean => (isPending = false);
  operation.then(markSettled, markSettled);
  for (await nextTurn(); isPending; await nextTurn()) {
    Atomics.wait(sleepBuffer, 0, 0, device.isCpu ? POLL_INTERVAL_MS.cpu : POLL_INTERVAL_MS.gpu);
  }
  return operation;
}

export function createStorageBuffer({ root }: Device, bytes: number): GPUBuffer {
  const { STORAGE, UNIFORM, COPY_SRC, COPY_DST } = GPUBufferUsage;
  return root.device.createBuffer({ size: 4 * Math.ceil(bytes / 4), usage: STORAGE | UNIFORM | COPY_SRC | COPY_DST });
}

export function createReadbackBuffer({ root }: Device, bytes: number): GPUBuffer {
  return root.device.createBuffer({ size: bytes, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
}

/**
 * Queues a write of `data` to `target` at the byte offset `targetOffset`. It takes effect before the next submission.
 */
export function uploadBytes(
  { root, traffic }: Device,
  target: GPUBuffer,
  data: ArrayBufferView,
  targetOffset = 0,
): void {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  traffic.uploadedBytes += bytes.length;
  const alignedByteCount = bytes.length - (bytes.length % 4);
  root.device.queue.writeBuffer(target, targetOffset, bytes.buffer, bytes.byteOffset, alignedByteCount);
  // WebGPU writes only multiples of 4 bytes, so the remainder is zero-padded.
  if (alignedByteCount < bytes.length) {
    root.device.queue.writeBuffer(
      target,
      targetOffset + alignedByteCount,
      Uint8Array.from({ length: 4 }, (_, i) => bytes[alignedByteCount + i]),
    );
  }
}

/** Records GPU commands for a single queue submission. */
export class CommandBatch {
  readonly #device: Device;
  readonly #encoder: GPUCommandEncoder;
  readonly #submitCallbacks: (() => void)[] = [];
  #pass: GPUComputePassEncoder | undefined;

  constructor(device: Device) {
    this.#device = device;
    this.#encoder = device.root.device.createCommandEncoder();
  }

  dispatch(pipeline: GPUComputePipeline, bindGroup: GPUBindGroup, groupsX: number, groupsY: number): void {
    this.#device.traffic.dispatches++;
    // WebGPU writes timestamps only at the ends of a pass, so a timed dispatch gets a pass of its own.
    const timestampWrites = this.#device.allocateTimestamps?.(pipeline.label);
    if (timestampWrites) this.#pass = this.encoder.beginComputePass({ timestampWrites });
    const pass = (this.#pass ??= this.#encoder.beginComputePass());
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindGroup);
    pass.dispatchWorkgroups(groupsX, groupsY);
  }

  /** The command encoder, for copies and clears. Ends the current compute pass, in which they are not allowed. */
  get encoder(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = undefined;
    return this.#encoder;
  }

  submit(): void {
    this.#device.traffic.submissions++;
    this.#device.root.device.queue.submit([this.encoder.finish()]);
    for (const callback of this.#submitCallbacks) callback();
  }

  /**
   * Submits, waits, and calls `readData` with the first `bytes` of `readback`. The data is valid only during that call.
   */
  submitAndRead<Result>(readback: GPUBuffer, bytes: number, readData: (data: ArrayBuffer) => Result): Promise<Result> {
    this.submit();
    return awaitDevice(this.#device, this.#mapAndRead(readback, bytes, readData));
  }

  /**
   * Records a copy of the first `bytes` of `source`, which resolves after this batch has run. It allocates a buffer, so
   * it is for infrequent reads.
   */
  enqueueReadback(source: GPUBuffer, bytes: number): Promise<ArrayBuffer> {
    const readback = createReadbackBuffer(this.#device, bytes);
    this.encoder.copyBufferToBuffer(source, 0, readback, 0, bytes);
    const copy = new Promise<void>((resolve) => this.#submitCallbacks.push(resolve))
      .then(() => this.#mapAndRead(readback, bytes, (data) => data.slice(0)))
      .finally(() => readback.destroy());
    // The wait on the batch also reports a device failure, so the caller may never await this promise.
    copy.catch(() => {});
    return copy;
  }

  submitAndCopy(source: GPUBuffer, bytes: number): Promise<ArrayBuffer> {
    const copy = this.enqueueReadback(source, bytes);
    this.submit();
    return awaitDevice(this.#device, copy);
  }

  async #mapAndRead<Result>(
    readback: GPUBuffer,
    bytes: number,
    readData: (data: ArrayBuffer) => Result,
  ): Promise<Result> {
    await readback.mapAsync(GPUMapMode.READ, 0, bytes).catch((error: unknown) => {
      this.#device.throwIfFailed();
      throw new DeviceError(`the WebGPU device failed to map a readback buffer: ${getErrorMessage(error)}`);
    });
    try {
      this.#device.throwIfFailed();
      this.#device.traffic.downloadedBytes += bytes;
      return readData(readback.getMappedRange(0, bytes));
    } finally {
      readback.unmap();
    }
  }
}
