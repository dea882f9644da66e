import assert from 'node:assert/strict';
import { upsampleEdgeAware } from './edge-aware-upsampling.js';

describe('upsampleEdgeAware', () => {
  const grid = { rows: 2, columns: 4 };
  // The two left patch columns have class 0.
  const probabilities = Float32Array.from({ length: 16 }, (_, i) => Number((i % 8 < 4 ? 0 : 1) === i % 2));

  for (const [edgePx, firstCells] of [
    [23, 5],
    [28, 6],
    [33, 7],
  ]) {
    // prettier-ignore
    it(`aligns a class boundary with a color edge at pixel ${edgePx}`, () => {
      const data = Uint8Array.from({ length: 3 * 56 * 28 }, (_, i) => (Math.floor(i / 3) % 56 < edgePx ? 30 : 200));
      const upsampled = upsampleEdgeAware(probabilities, grid, { width: 56, height: 28, data });
      assert.deepEqual([upsampled.width, upsampled.height], [12, 6]);
      for (let cell = 0; cell < 72; cell++) {
        const [first, second] = upsampled.data.subarray(2 * cell);
        assert.equal(first > second, cell % 12 < firstCells);
        assert.ok(Math.abs(first + second - 1) < 1e-5);
      }
    });
  }
});
