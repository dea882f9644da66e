import assert from 'node:assert/strict';

/** Compares numbers or arrays to six decimal digits by default. NaN equals NaN. */
export function assertClose(actual, expected, tolerance = 5e-7) {
  const [actualValues, expectedValues] = [[actual].flat(), [expected].flat()];
  const isClose = actualValues.every(
    (value, i) => Object.is(value, expectedValues[i]) || Math.abs(value - expectedValues[i]) <= tolerance,
  );
  assert.ok(
    isClose && actualValues.length === expectedValues.length,
    `got ${actualValues.join(', ')}; expected ${expectedValues.join(', ')}`,
  );
}

export const roundTripJson = (value) => JSON.parse(JSON.stringify(value));
export const findIndices = (values, predicate) => [...values.keys()].filter((i) => predicate(values[i], i));
export const computeMean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

/** Returns a cloud with `labels` at the x coordinates `xs`. */
export const createPointRow = (xs, labels) => ({
  positionsM: Float32Array.from(xs.flatMap((x) => [x, 0, 0])),
  labels: Uint16Array.from(labels),
});

/** Computes accuracy, mIoU and frequency-weighted IoU from their definitions, over the labels in `classIds`. */
export function computeReferenceOverlap(groundTruth, predicted, classIds) {
  const countPoints = (predicate) => findIndices(groundTruth, (t, i) => predicate(t, predicted[i])).length;
  const rows = classIds
    .map((id) => [
      countPoints((t) => t === id),
      countPoints((t, p) => t === id && p === id) / countPoints((t, p) => t === id || p === id),
    ])
    .filter(([, iou]) => !Number.isNaN(iou));
  const weighted = rows.reduce((sum, [size, iou]) => sum + size * iou, 0);
  return [
    countPoints((t, p) => t === p) / groundTruth.length,
    computeMean(rows.map(([, iou]) => iou)),
    weighted / groundTruth.length,
  ];
}

export const listOverlapScores = ({ accuracy, miou, fiou }) => [accuracy, miou, fiou];
