import assert from 'node:assert/strict';
import { composePoses, IDENTITY, createPose, transformPoints } from '../../core/geometry/pose.js';
import { RunScorer } from './run-scorer.js';
import { assertClose, createPointRow } from '../metrics/scenes.fixture.js';

describe('live scores', () => {
  // A straight path, whose positions alone leave the rotation about it unconstrained.
  const groundTruth = [0, 1, 2, 3].map((stampS) => ({ stampS, pose: { ...IDENTITY, translation: [0, stampS, 0] } }));
  const mapFromGroundTruth = createPose([3, -1, 2], [0.3, 0.5, -0.2, 0.8]);
  const estimatedPoses = groundTruth.map(({ stampS, pose }) => ({
    stampS,
    pose: composePoses(mapFromGroundTruth, pose),
  }));
  const scorer = new RunScorer();
  scorer.setGroundTruthPoses(groundTruth);
  scorer.setGroundTruthSurface(createPointRow([1, 2, 3, 4], [1, 2, 5, 5]));

  it('align a trajectory once there are three pose pairs', () => {
    assert.equal(scorer.scoreTrajectory(estimatedPoses.slice(0, 2)), undefined);
    assertClose(scorer.scoreTrajectory(estimatedPoses).ate.rmse, 0);
  });

  it('align the map by its trajectory, and score only the mapped points', () => {
    const map = createPointRow([1, 2], [12, 4]);
    const scores = scorer.scoreLabels(
      { ...map, positionsM: transformPoints(mapFromGroundTruth, map.positionsM) },
      'nyu13',
      estimatedPoses,
    );
    assert.deepEqual([scores.accuracy, scores.coverage], [0.5, 0.5]);
    assert.match(scores.protocol, /rigid alignment/);
  });

  it('accept an empty map', () => {
    assert.equal(scorer.scoreLabels(createPointRow([], []), 'nyu40').coverage, 0);
  });
});
