import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { PackedTrajectory } from './packed-trajectory.js';

describe('PackedTrajectory', () => {
  it('keeps every value as it grows, and sorts as Array.toSorted does', async () => {
    const stampLists = fc.array(fc.integer({ min: 0, max: 50 }), { maxLength: 300, size: 'max' });
    const property = fc.property(stampLists, (stampsS) => {
      const poses = stampsS.map((stampS, index) => ({
        stampS,
        pose: { translation: [index, index + 0.1, index + 0.2], rotation: [-index, 0.4, 0.5, index + 0.6] },
      }));
      const packed = PackedTrajectory.from(poses);
      assert.deepEqual(packed.toStampedPoses(), poses);
      assert.deepEqual(
        packed.toSorted().toStampedPoses(),
        poses.toSorted((a, b) => a.stampS - b.stampS),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });
});
