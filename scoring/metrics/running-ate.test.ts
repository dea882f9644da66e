import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { composePoses, IDENTITY, createPose } from '../../core/geometry/pose.js';
import { RunningAte } from './running-ate.js';
import { assertClose } from './scenes.fixture.js';
import { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import { aggregateTrajectoryScores, accumulateTrajectoryErrors } from './trajectory-metrics.js';

const position = fc.array(fc.integer({ min: -5000, max: 5000 }), { minLength: 3, maxLength: 3 });
const createStampedPose = (stampS, translation) => ({ stampS, pose: { ...IDENTITY, translation } });

describe('the running ATE', () => {
  it('equals the batch ATE for a denser estimate, in either order and far from the origin', async () => {
    const mapFromGroundTruth = createPose([4e5, 5e6, 10], [0.3, 0.5, -0.2, 0.8]);
    const steps = fc.array(fc.tuple(position, position), { minLength: 3, maxLength: 30 });
    const property = fc.property(steps, fc.boolean(), (steps, backwards) => {
      const groundTruth = steps.map(([mm], i) =>
        createStampedPose(
          i,
          mm.map((value) => value / 1000),
        ),
      );
      const estimate = steps.flatMap(([mm, noise], i) =>
        [-0.015, 0.005, 0.5].map((delayS) => {
          const { pose } = createStampedPose(
            0,
            mm.map((value, axis) => value / 1000 + noise[axis] / 1e4 + delayS),
          );
          return { stampS: i + delayS, pose: composePoses(mapFromGroundTruth, pose) };
        }),
      );
      const running = new RunningAte(groundTruth, 0.02);
      for (const pose of backwards ? estimate.toReversed() : estimate) running.add(pose);
      const { ate } = aggregateTrajectoryScores([
        accumulateTrajectoryErrors(PackedTrajectory.from(groundTruth), PackedTrajectory.from(estimate), {
          maxGapS: 0.02,
        }),
      ]);
      assertClose([running.computeScores().ate.rmse, running.pairCount], [ate.rmse, ate.pairs]);
    });
    await fc.assert(property, { numRuns: 50 });
  });

  it('reads each pose once, and returns a bounded path that ends at the latest pose', () => {
    const groundTruth = Array.from({ length: 3000 }, (_, i) => createStampedPose(i, [i, Math.sin(i), 0]));
    const running = new RunningAte(groundTruth, 0.02);
    let readCount = 0;
    const instrumented = {
      stampS: 1,
      get pose() {
        readCount++;
        return groundTruth[1].pose;
      },
    };
    for (const pose of groundTruth.with(1, instrumented)) running.add(pose);
    const { ate, alignedGroundTruth } = running.computeScores();
    assert.deepEqual(
      [readCount, ate.pairs, alignedGroundTruth.length, alignedGroundTruth.at(-1).stampS],
      [1, 3000, 1000, 2999],
    );
  });
});
