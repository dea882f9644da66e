import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { createSeededRandom } from '../../core/runtime/random.js';
import { computeMaxAbsError } from '../../networks/max-error.fixture.js';
import { createSparseGrid } from './grid.js';
import { isSparseLayer } from './layers.js';
import { GridPyramid, createTileSchedule } from './schedule.js';
import { SinglePassExecutor } from './single-pass.js';
import { TiledExecutor } from './tiled-executor.js';

/** Exceeds `MAX_UNFOLDED_CHANNELS`, so hidden layers use the sparse path while the 1-channel input is unfolded. */
const CHANNEL_COUNT = 9;
/** ONNX Runtime has a WebGPU provider only on x64. */
const GPU_PROVIDER = process.arch === 'x64' ? 'webgpu' : 'cpu';

/** Covers each layer type: a 5³ kernel, downsampling, a 3³ kernel with a residual, and upsampling with a skip. */
function createSmallUNet(random) {
  const createRandomValues = (length) => Float32Array.from({ length }, () => (random() - 0.48) / 2);
  const createLayer = (from, offsetCount, level, extra = {}) => ({
    level,
    channels: CHANNEL_COUNT,
    bias: createRandomValues(CHANNEL_COUNT),
    dense: level === from.level ? [{ from, weight: createRandomValues(CHANNEL_COUNT * from.channels) }] : [],
    sparse: {
      from,
      weights: Array.from({ length: offsetCount }, () => createRandomValues(CHANNEL_COUNT * from.channels)),
    },
    activation: 'relu',
    ...extra,
  });
  const input = { level: 0, channels: 1 };
  const stem = createLayer(input, 124, 0);
  const down = createLayer(stem, 8, 1);
  const up = createLayer(createLayer(down, 26, 1, { residual: down }), 8, 0, {
    appended: stem,
    channels: 2 * CHANNEL_COUNT,
  });
  return { input, output: createLayer(up, 26, 0, { activation: 'none' }) };
}

/** Returns a brute-force reference implementation that evaluates one voxel at a time. */
function createReferenceEvaluator(voxels, getInput) {
  const occupied = [0, 1].map((level) => new Set(voxels.map((voxel) => voxel.map((c) => c >> level).join())));
  const memo = new Map();
  const listCubeOffsets = (kernelSize) =>
    Array.from({ length: kernelSize ** 3 }, (_, k) => [
      k % kernelSize,
      Math.floor(k / kernelSize) % kernelSize,
      Math.floor(k / kernelSize ** 2),
    ]);
  function evaluateVoxel(layer, voxel) {
    if (!occupied[layer.level].has(voxel.join())) return [];
    if (!isSparseLayer(layer)) return [getInput(voxel)];
    const cached = memo.get(layer) ?? memo.set(layer, new Map()).get(layer);
    if (cached.has(voxel.join())) return cached.get(voxel.join());
    const sum = [...layer.bias];
    const accumulate = (from, sourceVoxel, data) =>
      evaluateVoxel(from, sourceVoxel).forEach((value, i) =>
        sum.forEach((_, o) => (sum[o] += value * data[CHANNEL_COUNT * i + o])),
      );
    const { from, weights } = layer.sparse;
    if (from.level < layer.level) {
      listCubeOffsets(2).forEach((step, k) =>
        accumulate(
          from,
          voxel.map((c, axis) => 2 * c + step[axis]),
          weights[k],
        ),
      );
    } else if (from.level > layer.level) {
      accumulate(
        from,
        voxel.map((c) => Math.floor(c / 2)),
        weights[voxel.reduce((k, c, axis) => k + (Math.abs(c % 2) << axis), 0)],
      );
    } else {
      const allWeights = weights.toSpliced(weights.length / 2, 0, layer.dense[0].weight);
      const kernelSize = Math.round(Math.cbrt(allWeights.length));
      listCubeOffsets(kernelSize).forEach((step, k) =>
        accumulate(
          from,
          voxel.map((c, axis) => c + step[axis] - (kernelSize - 1) / 2),
          allWeights[k],
        ),
      );
    }
    if (layer.residual) evaluateVoxel(layer.residual, voxel).forEach((value, o) => (sum[o] += value));
    const activated = sum.map((value) => (layer.activation === 'relu' ? Math.max(value, 0) : value));
    const result = layer.appended ? [...activated, ...evaluateVoxel(layer.appended, voxel)] : activated;
    cached.set(voxel.join(), result);
    return result;
  }
  return evaluateVoxel;
}

describe('TiledExecutor', () => {
  const network = createSmallUNet(createSeededRandom(1));
  const singlePass = new SinglePassExecutor(network, GPU_PROVIDER);
  let executors;
  before(() => {
    executors = [
      ...[1, 3].map((threadCount) => new TiledExecutor(network, 'cpu', threadCount)),
      new TiledExecutor(network, GPU_PROVIDER, 1),
    ];
  });
  after(() => Promise.all([...executors, singlePass].map((executor) => executor.close())));

  it('matches the brute-force reference for random voxels, axes, memory budgets and thread counts, and in a single pass', () => {
    const cases = [fc.integer(), fc.integer({ min: 1, max: 900 }), fc.nat(2)];
    const property = fc.property(...cases, async (seed, count, longAxis) => {
      const random = createSeededRandom(seed);
      const voxels = Array.from({ length: count }, () =>
        [0, 1, 2].map((axis) => Math.floor((random() - 0.6) * (axis === longAxis ? 90 : 5))),
      );

      const getInput = ([x, y, z]) => Math.fround(Math.sin(x + 2 * y + 3 * z));
      const grid = createSparseGrid(Int32Array.from(voxels.flat()));
      const rows = Array.from(grid.keys, (_, row) => [...grid.coordinates.subarray(3 * row, 3 * row + 3)]);
      assert.deepEqual(
        Array.from(grid.rowByInput, (row) => rows[row]),
        voxels,
      );
      const evaluateVoxel = createReferenceEvaluator(voxels, getInput);
      const expected = rows.flatMap((voxel) => evaluateVoxel(network.output, voxel));
      assert.ok(computeMaxAbsError(expected, await singlePass.run(grid, Float32Array.from(rows, getInput))) < 1e-4);
      for (const budgetMib of [
        100,
        createTileSchedule(network.output, new GridPyramid([grid]), 64).bufferBytes / 2 ** 20,
      ]) {
        for (const executor of executors) {
          const actual = [];
          await executor.run(grid, Float32Array.from(rows, getInput), budgetMib, {
            onOutput: (_, values) => actual.push(...values),
          });
          assert.ok(computeMaxAbsError(expected, actual) < 1e-4);
        }
      }
    });
    return fc.assert(property, { seed: 1, numRuns: 12, examples: [[1, 1, 0]] });
  });

  it('uses the same buffer size for a corridor ten times as long', () => {
    const getBufferBytes = (length) => {
      const voxels = Array.from({ length: 32 * length }, (_, i) => [i % 32, i >> 5, 0]);
      return createTileSchedule(
        network.output,
        new GridPyramid([createSparseGrid(Int32Array.from(voxels.flat()))]),
        256,
      ).bufferBytes;
    };
    assert.equal(getBufferBytes(2000), getBufferBytes(200));
  });

  it('reports the required memory when the budget is too small', () => {
    const run = executors[0].run(createSparseGrid(new Int32Array(3)), new Float32Array(1), 1e-6, {
      onOutput: assert.fail,
    });
    return assert.rejects(run, /1 voxels need 1 MiB/);
  });

  it('aborts all threads when one throws', () => {
    const listener = { onOutput: assert.fail, onProgress: () => assert.fail('listener failed') };
    return assert.rejects(
      executors[1].run(createSparseGrid(new Int32Array(3)), new Float32Array(1), 1, listener),
      /listener failed/,
    );
  });
});
