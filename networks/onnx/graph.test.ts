import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { Tensor } from './onnxruntime.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { computeMaxAbsError } from '../max-error.fixture.js';
import { OnnxGraphBuilder } from './graph.js';
import { createInferenceSession } from './runtime.js';

async function runLinear(x, linear, precision) {
  const graph = new OnnxGraphBuilder();
  graph.addOutput('y', graph.addLinear(graph.addInput('x'), linear, precision));
  const { y } = await (await createInferenceSession(graph, 'cpu')).run({ x: new Tensor(x, [1, x.length]) });
  return y.data;
}

describe('OnnxGraphBuilder.addLinear', () => {
  it('matches a direct matrix-vector product in float32 and int8', () =>
    fc.assert(
      fc.property(
        fc.integer({ min: 1, max: 40 }),
        fc.integer({ min: 1, max: 40 }),
        fc.integer(),
        async (inputs, outputs, seed) => {
          const random = createSeededRandom(seed);
          const createRandomValues = (length) => Float32Array.from({ length }, () => 2 * random() - 1);
          const [x, weight, bias] = [
            createRandomValues(inputs),
            createRandomValues(inputs * outputs),
            createRandomValues(outputs),
          ];
          const expected = bias.map((b, row) => x.reduce((sum, value, i) => sum + value * weight[row * inputs + i], b));
          assert.ok(computeMaxAbsError(await runLinear(x, { weight, bias }, 'float32'), expected) < 1e-5);
          assert.ok(computeMaxAbsError(await runLinear(x, { weight, bias }, 'int8'), expected) < 0.08);
        },
      ),
      { seed: 1, numRuns: 25 },
    ));

  it('does not saturate on the largest int8 products', async () => {
    const weight = new Float32Array(128).fill(1, 0, 64).fill(-1, 64);
    const y = await runLinear(new Float32Array(64).fill(1), { weight, bias: new Float32Array(2) }, 'int8');
    assert.ok(computeMaxAbsError(y, [64, -64]) < 1e-3, `got ${y}`);
  });
});
