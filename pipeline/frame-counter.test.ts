import assert from 'node:assert/strict';
import { FrameCounter } from './frame-counter.js';

describe('FrameCounter', () => {
  it('counts each frame once, and reclassifies it when its submap is merged', () => {
    const [counter, mainKeyframe, unmergedKeyframe] = [new FrameCounter(), { submapId: 0 }, { submapId: 1 }];
    counter.recordFrame({ state: 'tracking', anchoredPose: { anchor: mainKeyframe } });
    for (const state of ['apart', 'blind']) counter.recordFrame({ state, anchoredPose: { anchor: unmergedKeyframe } });
    assert.deepEqual(counter.getTotals(0), { posedCount: 3, unmergedCount: 2, deadReckoningCount: 0 });
    unmergedKeyframe.submapId = 0;
    assert.deepEqual(counter.getTotals(0), { posedCount: 3, unmergedCount: 0, deadReckoningCount: 1 });
  });
});
