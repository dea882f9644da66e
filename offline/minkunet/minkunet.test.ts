import assert from 'node:assert/strict';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getCachePath } from '../../core/runtime/cache.js';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { readNpy } from '../../core/io/npy.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { computeMaxAbsError } from '../../networks/max-error.fixture.js';
import { getSyntheticTensor, createDeterministicNoise } from '../../networks/checkpoints/synthetic-weights.js';
import { collectSyntheticTensors, encodeLegacyCheckpoint } from '../../networks/checkpoints/torch.fixture.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';

import { createSparseGrid } from '../sparse/grid.js';
import { TiledExecutor } from '../sparse/tiled-executor.js';
import { voxelizeCloud } from './label.js';
import { buildMinkowskiNetwork } from './minkowski.js';
import { buildPonderNetwork } from './ponder.js';
import { loadSparseNetwork } from './weights.js';

describe('MinkUNet34C', () => {
  const readExpected = async (test, name) =>
    (await readNpy(requireTestData(test, `expected/minkunet_${name}.npy`))).data;

  /** Returns the logits of the 4000 voxels of the reference outputs, in the reference order. */
  async function computeLogits(test, network, features, budgetMib = 1024) {
    const grid = createSparseGrid(Int32Array.from(await readExpected(test, 'coords')));
    const { channels } = network.input;
    const sorted = new Float32Array(features.length);
    grid.rowByInput.forEach((row, i) =>
      sorted.set(features.subarray(channels * i, channels * (i + 1)), channels * row),
    );
    const logits = new Float32Array(20 * grid.keys.length);
    const executor = new TiledExecutor(network, 'cpu', 1);
    await executor.run(grid, sorted, budgetMib, { onOutput: ({ start }, values) => logits.set(values, 20 * start) });
    await executor.close();
    return Array.from(grid.rowByInput, (row) => [...logits.subarray(20 * row, 20 * row + 20)]);
  }

  async function computeMaxError(test, network, budgetMib?) {
    const logits = await computeLogits(test, network, await readExpected(test, 'features'), budgetMib);
    return computeMaxAbsError(await readExpected(test, 'logits'), logits.flat());
  }

  it("matches MinkowskiEngine's logits, including with a memory budget that forces small tiles", async function () {
    const network = buildMinkowskiNetwork(getSyntheticTensor);
    for (const budgetMib of [1024, 10]) {
      const maxError = await computeMaxError(this, network, budgetMib);
      assert.ok(maxError < 1e-5, `max error ${maxError} with a budget of ${budgetMib} MiB`);
    }
  });

  it('loads a published training checkpoint in hybrid order, and requires --kernel-order for an unknown one', async function () {
    const CUBE_INDEX_BY_HYBRID_INDEX = [
      13, 12, 14, 10, 16, 9, 15, 11, 17, 4, 22, 3, 21, 5, 23, 1, 19, 7, 25, 0, 18, 6, 24, 2, 20, 8, 26,
    ];
    const tensors = await collectSyntheticTensors(buildMinkowskiNetwork);
    for (const { shape, data } of Object.values(tensors).filter(({ shape }) => shape[0] === 27)) {
      const [cube, offsetWeightCount] = [data.slice(), shape[1] * shape[2]];
      CUBE_INDEX_BY_HYBRID_INDEX.forEach((k, hybrid) =>
        data.set(cube.subarray(k * offsetWeightCount, (k + 1) * offsetWeightCount), hybrid * offsetWeightCount),
      );
    }
    const weights = join(createTempDirectory(), 'custom.pth');
    writeFileSync(
      weights,
      encodeLegacyCheckpoint(tensors, (state_dict) => ({ state_dict, arch: 'Res16UNet34C' })),
    );
    await assert.rejects(loadSparseNetwork({ weights }, SILENT_REPORTER), /Pass --kernel-order/);
    const published = join(dirname(weights), 'MinkUNet34C-train-conv1-5.pth');
    renameSync(weights, published);
    assert.ok((await computeMaxError(this, await loadSparseNetwork({ weights: published }, SILENT_REPORTER))) < 1e-5);
  });

  it("matches PonderV2's logits with a cached checkpoint", async function () {
    // Logits of classes 0, 4, 8, 12 and 16 for three voxels, from the PonderV2 reference model on spconv 2.3.8.
    const expectedLogits = {
      0: [-0.06732, 0.15578, 0.30283, -0.10729, 0.00852],
      1333: [-0.04136, 0.26537, 0.29124, 0.075, 0.06488],
      3999: [-0.21649, 0.21508, 0.34079, 0.10172, -0.24611],
    };
    const previousCacheHome = process.env.XDG_CACHE_HOME;
    process.env.XDG_CACHE_HOME = createTempDirectory();
    const path = getCachePath('models/HaoyiZhu/PonderV2/checkpoints/ponderv2-ppt-ft-semseg-scannet.pth');
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      path,
      encodeLegacyCheckpoint(await collectSyntheticTensors(buildPonderNetwork), (state_dict) => ({ state_dict })),
    );
    const network = await loadSparseNetwork({ weights: 'ponderv2' }, SILENT_REPORTER).finally(() => {
      if (previousCacheHome === undefined) delete process.env.XDG_CACHE_HOME;
      else process.env.XDG_CACHE_HOME = previousCacheHome;
    });
    const logits = await computeLogits(this, network, createDeterministicNoise('features', 6 * 4000));
    for (const [voxel, values] of Object.entries(expectedLogits)) {
      const maxError = computeMaxAbsError(
        values,
        logits[voxel].filter((_, index) => index % 4 === 0),
      );
      assert.ok(maxError < 2e-5, `voxel ${voxel} has max error ${maxError}`);
    }
  });

  it("floors voxel coordinates, and averages colors and normals in each model's input range", () => {
    const cloud = {
      ...allocateCloud(3),
      positionsM: Float32Array.of(-0.01, 0, 0, 0.01, 0, 0, -0.04, 0.04, 0),
      colors: Uint8Array.of(255, 0, 0, 0, 0, 255, 255, 255, 0),
      normals: Float32Array.of(0, 0, 1, 1, 0, 0, 0, 1, 0),
    };
    const { grid, features } = voxelizeCloud(cloud, 0.05, 3);
    assert.deepEqual([...grid.coordinates], [-1, 0, 0, 0, 0, 0]);
    assert.deepEqual([...features], [0.5, 0, -0.5, -0.5, -0.5, 0.5]);
    assert.ok(
      computeMaxAbsError([1, 0, -1, 0, Math.SQRT1_2, Math.SQRT1_2], voxelizeCloud(cloud, 0.05, 6).features) < 1e-6,
    );
  });
});
