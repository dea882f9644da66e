import assert from 'node:assert/strict';
import { toTime } from '../../msgs/stamps.js';
import { MapVersion } from './map-version.js';

describe('MapVersion', () => {
  it('stamps each change between frames one microsecond later, and counts frames with equal stamps', () => {
    const version = new MapVersion();
    assert.ok(!version.hasStamp);
    version.recordFrame(100);
    for (let count = 0; count < 3; count++) version.recordChange();
    assert.deepEqual([version.revision, toTime(version.headerStampS)], [4, { sec: 100, nanosec: 3000 }]);
    version.recordFrame(100);
    assert.deepEqual([version.revision, version.headerStampS], [5, 100]);
  });
});
