import assert from 'node:assert/strict';
import { createPose } from '../../core/geometry/pose.js';
import { aggregateLabelScores } from './label-metrics.js';
import { Reprojector } from './reprojection.js';

describe('scores by reprojection', () => {
  const createImage = (data) => ({ width: 5, height: 1, data });
  // Rotated by 90 degrees about y, the camera at (0, 0, 1) faces +x, and its pixels unproject to (2, 0, 3) through (2,
  // 0, -1).
  const view = {
    camera: { width: 5, height: 1, fx: 2, fy: 2, cx: 2, cy: 0 },
    depth: createImage(Float32Array.of(2, 2, 2, NaN, 2)),
    groundTruth: createImage(Uint16Array.of(1, 5, 5, 5, 0)),
    mapFromCamera: createPose([0, 0, 1], [0, 1, 0, 1]),
  };
  const positionsM = Float32Array.of(2, 0.04, 3, 2, 0, 2, 2, 0.06, 1, 2, 0, 0, 2, 0, -1);
  const reprojector = new Reprojector({ positionsM, labels: Uint16Array.of(12, 4, 4, 4, 4) }, 'nyu13');

  it('match each unprojected pixel to the map point within 5 cm', () => {
    assert.deepEqual([...reprojector.findPixelPoints(view)], [0, 1, -1, -1, 4]);
  });

  it('skip void pixels, count unmatched ones as false negatives, and aggregate frames after a JSON round trip', () => {
    const allWall = reprojector.accumulateLabels({ ...view, groundTruth: createImage(Uint16Array.of(1, 1, 0, 0, 0)) });
    const scores = aggregateLabelScores(JSON.parse(JSON.stringify([reprojector.accumulateLabels(view), allWall])));
    assert.deepEqual([scores.points, scores.accuracy, scores.coverage], [6, 3 / 6, 4 / 6]);
    assert.equal(scores.miou, (2 / 3 + 1 / 4) / 2);
  });

  it("reject a label image whose size differs from the depth image's", () => {
    assert.throws(
      () => reprojector.accumulateLabels({ ...view, groundTruth: { ...view.groundTruth, width: 4 } }),
      /label image is 4 x 1, but the depth image is 5 x 1/,
    );
  });
});
