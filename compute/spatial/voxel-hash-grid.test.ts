import assert from 'node:assert/strict';
import { createSeededRandom } from '../../core/runtime/random.js';
import { VoxelHashGrid } from './voxel-hash-grid.js';

describe('VoxelHashGrid', () => {
  it('indexes cells in order of first occurrence, and finds them by their coordinates', () => {
    const random = createSeededRandom(1);
    const positionsM = new Float32Array(30_000).map(() => 8 * random() - 4).fill(NaN, 0, 1);
    const grid = new VoxelHashGrid(positionsM, 0.5);
    const indexByKey = new Map();
    for (let point = 1; point < 10_000; point++) {
      const cell = [...positionsM.subarray(3 * point, 3 * point + 3)].map((m) => Math.floor(2 * m));
      if (!indexByKey.has(cell.join())) indexByKey.set(cell.join(), indexByKey.size);
      assert.deepEqual([grid.cellByPoint[point], grid.findCell(...cell)], Array(2).fill(indexByKey.get(cell.join())));
    }
    assert.deepEqual([grid.count, grid.cellByPoint[0], grid.findCell(9, 0, 0)], [indexByKey.size, -1, -1]);
  });
});
