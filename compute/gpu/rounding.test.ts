import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import tgpu, { d } from 'typegpu';
import { CommandBatch, createStorageBuffer, uploadBytes } from './batch.js';
import { openDevice } from './device.js';
import {
  compileKernel,
  computeWorkgroupCount,
  createThreadKernel,
  declareReadonlyArray,
  declareMutableArray,
} from './kernel.js';
import { roundToU32 } from './rounding.js';

const layout = tgpu.bindGroupLayout({ values: declareReadonlyArray(d.f32), integers: declareMutableArray(d.u32) });
const roundValues = createThreadKernel(({ id }) => {
  'use gpu';
  layout.$.integers[id.x] = roundToU32(layout.$.values[id.x]);
});

describe('roundToU32', () => {
  it("rounds to the nearest integer after the device's shader compiler has optimized it", async () => {
    const device = await openDevice();
    const values = Float32Array.from([
      ...(await fc.sample(fc.float({ min: -1000, max: 2 ** 22 - 1, noNaN: true }), { seed: 1, numRuns: 512 })),
      ...Array.from({ length: 512 }, (_, index) => index * 0.137 - 1),
    ]);
    const buffers = { values: createStorageBuffer(device, 4096), integers: createStorageBuffer(device, 4096) };
    uploadBytes(device, buffers.values, values);
    const kernel = compileKernel(device, layout, roundValues);
    const batch = new CommandBatch(device);
    kernel(batch, buffers, computeWorkgroupCount(values.length));
    new Uint32Array(await batch.submitAndCopy(buffers.integers, 4096)).forEach((rounded, index) =>
      assert.ok(Math.abs(rounded - Math.max(values[index], 0)) <= 0.5, `${values[index]} gave ${rounded}`),
    );
  });
});
