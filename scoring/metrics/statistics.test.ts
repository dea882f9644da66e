import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { computeMedian } from './statistics.js';

describe('median', () => {
  it('equals the middle of the sorted values, with ties, and leaves its input unchanged', async () => {
    const lists = fc.array(fc.integer({ min: -20, max: 20 }), { minLength: 1, maxLength: 60, size: 'max' });
    const property = fc.property(lists, (values) => {
      const sorted = values.toSorted((a, b) => a - b);
      const input = Float64Array.from(values);
      assert.equal(computeMedian(input), (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2);
      assert.deepEqual([...input], values);
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  it('is NaN for no values, or with a NaN', () => {
    assert.deepEqual([computeMedian([]), computeMedian([1, NaN, 2])], [NaN, NaN]);
  });
});
