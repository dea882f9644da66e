import assert from 'node:assert/strict';
import { simulateStereoDepth } from './stereo-depth.js';

const CAMERA = { width: 240, height: 200, fx: 600, fy: 600, cx: 119.5, cy: 99.5 };
const { width, height } = CAMERA;

/** Measures a uniformly gray scene whose true depth depends only on the column. */
function measureDepth(getDepthM, seed = 1, grayLevel = 180) {
  const depth = { width, height, data: new Float32Array(width * height).map((_, index) => getDepthM(index % width)) };
  const color = { width, height, data: new Uint8Array(3 * width * height).fill(grayLevel) };
  return simulateStereoDepth({ camera: CAMERA, color, depth }, [0.28, 8], seed);
}

const computeMedian = (values) => values.toSorted()[values.length >> 1];
const getValidFraction = (depthsM) => depthsM.filter((depthM) => depthM > 0).length / depthsM.length;
const selectColumns = (depthsM, from, to) => depthsM.filter((_, index) => index % width >= from && index % width < to);

describe('stereo depth', () => {
  it('has unbiased noise that grows with the squared distance', () => {
    for (const distanceM of [0.5, 1, 3]) {
      const errorsM = measureDepth(() => distanceM)
        .filter((depthM) => depthM > 0)
        .map((depthM) => depthM - distanceM);
      const expectedDeviationM = 0.0034 * distanceM ** 2;
      assert.ok(Math.abs((1.48 * computeMedian(errorsM.map(Math.abs))) / expectedDeviationM - 1) < 0.15);
      assert.ok(Math.abs(computeMedian(errorsM)) < 0.3 * expectedDeviationM);
    }
  });

  it('has noise that is correlated over patches, and depends only on the seed', () => {
    const [depthsM, otherDepthsM] = [1, 2].map((seed) => measureDepth(() => 1, seed));
    const getMedianDifferenceM = (values, offset) =>
      computeMedian(depthsM.map((depthM, index) => Math.abs(depthM - values.at(index - offset))));
    const independentM = getMedianDifferenceM(otherDepthsM, 0);
    assert.ok(getMedianDifferenceM(depthsM, 2) < 0.3 * independentM);
    assert.ok(getMedianDifferenceM(depthsM, 120) > 0.8 * independentM);
    assert.deepEqual(
      measureDepth(() => 1),
      depthsM,
    );
  });

  it('has an occlusion hole to the left of a near object, as wide as the disparity difference', () => {
    // 600 px x 0.05 m x (1 / 1 m - 1 / 3 m) = 20 px.
    const depthsM = measureDepth((column) => (column >= 100 && column < 160 ? 1 : 3));
    assert.equal(getValidFraction(selectColumns(depthsM, 81, 100)), 0);
    assert.ok(getValidFraction(selectColumns(depthsM, 70, 79)) > 0.85);
    assert.ok(getValidFraction(selectColumns(depthsM, 166, 180)) > 0.85);
  });

  it('has holes and flying pixels along an edge that both imagers see', () => {
    const edgeDepthsM = selectColumns(
      measureDepth((column) => (column < 120 ? 1 : 3)),
      117,
      123,
    );
    const flyingFraction = edgeDepthsM.filter((depthM) => depthM > 1.1 && depthM < 2.7).length / edgeDepthsM.length;
    assert.ok(flyingFraction > 0.05 && getValidFraction(edgeDepthsM) < 0.5);
  });

  it('loses most of a dark surface, and measures nothing out of range or without a surface', () => {
    assert.ok(getValidFraction(measureDepth(() => 2)) > 0.9);
    assert.ok(getValidFraction(measureDepth(() => 2, 1, 10)) < 0.4);
    for (const distanceM of [0, 0.2, 20]) assert.ok(getValidFraction(measureDepth(() => distanceM)) < 0.002);
  });
});
