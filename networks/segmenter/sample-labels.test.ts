import assert from 'node:assert/strict';
import { packCandidate } from '../../core/labels/segmentation.js';
import { sampleLabels } from './sample-labels.js';

const packPixel = (...pairs) => [0, 1, 2, 3].map((i) => (pairs[i] ? packCandidate(...pairs[i]) : 0));

describe('sampleLabels', () => {
  it('locates a class boundary where the interpolated probabilities are equal, on either axis', () => {
    // The margin of class 1 is +1 at x = 4.5 and -0.2 at x = 14.5, so it is zero at x = 12.83.
    const data = Uint32Array.from([...packPixel([1, 1]), ...packPixel([2, 0.6], [1, 0.4])]);
    const expected = [...Array(13).fill(1), ...Array(7).fill(2)];
    assert.deepEqual([...sampleLabels({ width: 2, height: 1, data }, 20, 1).data], expected);
    assert.deepEqual([...sampleLabels({ width: 1, height: 2, data }, 1, 20).data], expected);
  });

  it('selects the second-ranked class of two pixels at their midpoint', () => {
    const data = Uint32Array.from([...packPixel([1, 0.55], [3, 0.45]), ...packPixel([2, 0.55], [3, 0.45])]);
    assert.deepEqual([...sampleLabels({ width: 2, height: 1, data }, 3, 1).data], [1, 3, 2]);
  });
});
