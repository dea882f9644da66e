import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import tgpu, { d } from 'typegpu';
import { CommandBatch, createStorageBuffer, uploadBytes } from '../../compute/gpu/batch.js';
import { openDevice } from '../../compute/gpu/device.js';
import {
  compileKernel,
  createThreadKernel,
  declareReadonlyArray,
  declareMutableArray,
} from '../../compute/gpu/kernel.js';
import { packCandidate } from '../../core/labels/segmentation.js';
import { migrateFormat1Labels } from '../storage/format-1.js';
import { fuseObservation, packLabelDistribution, unpackLabelDistribution, predictLabel } from './label-distribution.js';

const CLASSES = 150;
/** `list` holds the view count, the initial distribution, and then each view's candidate and weight in hundredths. */
const layout = tgpu.bindGroupLayout({ list: declareReadonlyArray(d.vec4u), predictions: declareMutableArray(d.vec2f) });
const fuseViews = createThreadKernel(({ id }) => {
  'use gpu';
  let bits = d.vec4u(layout.$.list[1]);
  for (let index = d.u32(0); index < layout.$.list[0].x; index++) {
    const view = d.vec4u(layout.$.list[index + 2]);
    bits = packLabelDistribution(
      fuseObservation(unpackLabelDistribution(bits), d.vec4u(view.x, 0, 0, 0), d.f32(view.y) / 100, d.f32(4)),
    );
  }
  layout.$.predictions[id.x] = predictLabel(unpackLabelDistribution(bits), d.f32(CLASSES));
});

describe('LabelDistribution', () => {
  let predictAfter;
  before(async () => {
    const device = await openDevice();
    const kernel = compileKernel(device, layout, fuseViews);
    const buffers = { list: createStorageBuffer(device, 8192), predictions: createStorageBuffer(device, 512) };
    predictAfter = async (views, start = [0, 0, 0, 0]) => {
      const words = views.flatMap(([id, probability, weight]) => [packCandidate(id, probability), weight, 0, 0]);
      uploadBytes(device, buffers.list, Uint32Array.of(views.length, 0, 0, 0, ...start, ...words));
      const batch = new CommandBatch(device);
      kernel(batch, buffers, 1);
      return [...new Float32Array(await batch.submitAndCopy(buffers.predictions, 8))];
    };
  });
  const views = (ids, maxLength) =>
    fc.array(fc.tuple(ids, fc.double({ min: 0.01, max: 1, noNaN: true }), fc.integer({ min: 5, max: 40 })), {
      minLength: 1,
      maxLength,
    });

  it('predicts no class before any observation', async () => assert.deepEqual(await predictAfter([]), [0, 0]));

  it('equals the weighted mean of the observations for up to three classes, regardless of class ids', async () => {
    const property = fc.property(views(fc.constantFrom(1, 150, 65534), 10), async (observations) => {
      const total = observations.reduce((sum, view) => sum + view[2], 0);
      const means = new Map();
      for (const [id, probability, weight] of observations)
        means.set(id, (means.get(id) ?? 0) + (probability * weight) / total);
      const [label, confidence] = await predictAfter(observations);
      assert.ok(means.get(label) > Math.max(...means.values()) - 0.02);
      assert.ok(Math.abs(confidence - means.get(label)) < 0.02);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('switches to a new class after eight confident observations, regardless of history', async () => {
    const property = fc.property(views(fc.integer({ min: 1, max: 9 }), 300), async (observations) => {
      assert.equal((await predictAfter([...observations, ...new Array(8).fill([99, 0.9, 70])]))[0], 99);
    });
    await fc.assert(property, { seed: 2, numRuns: 40 });
  });

  it('preserves the label and probability encoded by format 1 log-odds', async () => {
    const steps = fc.oneof(fc.integer({ min: 0, max: 1500 }), fc.integer({ min: 51198, max: 51200 }), fc.constant(0));
    const property = fc.property(fc.tuple(steps, steps, steps, steps), async (logOddsSteps) => {
      const ids = [40, 7, 150, 1];
      const format1Words = Uint32Array.from(logOddsSteps, (step, rank) => ids[rank] * 2 ** 16 + step);
      const words = new Uint32Array(migrateFormat1Labels(new Uint8Array(format1Words.buffer), CLASSES).buffer);
      const [label, confidence] = await predictAfter([], words);
      const maxSteps = Math.max(...logOddsSteps);
      const odds = logOddsSteps.reduce((sum, step) => sum + Math.exp(step / 256), CLASSES - 4);
      assert.equal(label, maxSteps && ids[logOddsSteps.indexOf(maxSteps)]);
      assert.ok(Math.abs(confidence - (maxSteps && Math.exp(maxSteps / 256) / odds)) < 1e-4);
    });
    await fc.assert(property, { seed: 3, numRuns: 80 });
  });
});
