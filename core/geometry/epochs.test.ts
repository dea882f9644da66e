import assert from 'node:assert/strict';
import { EpochEncoder, selectFirstEpoch } from './epochs.js';

/** `passes` holds the stamps of each epoch. */
function encodePasses(passes) {
  const encoder = new EpochEncoder();
  return passes.flatMap((stampsS, epoch) => stampsS.map((stampS) => ({ stampS: encoder.encodeStamp(epoch, stampS) })));
}
const getStamps = (poses) => poses.map(({ stampS }) => stampS);

describe('epochs in stamps', () => {
  it('add 1,000,000 s for each clock reset, and leave the first epoch to score', () => {
    const poses = encodePasses([[10, 11], [10, 11], [2]]);
    assert.deepEqual(getStamps(poses), [10, 11, 1_000_010, 1_000_011, 2_000_002]);
    assert.deepEqual(getStamps(selectFirstEpoch(poses, 2)), [10, 11]);
  });

  it('are not confused with a forward clock jump', () => {
    const poses = encodePasses([[0, 10, 1_000_010, 1.8e9]]);
    assert.deepEqual(getStamps(selectFirstEpoch(poses, 1.8e9)), [0, 10, 1_000_010, 1.8e9]);
  });
});
