import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { vec3 } from 'gl-matrix';
import { createSeededRandom } from '../../core/runtime/random.js';
import { PointIndex, TriangleIndex } from './nearest-neighbors.js';

const unpackPoints = (values) =>
  Array.from({ length: values.length / 3 }, (_, i) => [...values.subarray(3 * i, 3 * i + 3)]);
// Integer coordinates produce duplicate points and degenerate triangles.
const coordinate = fc.oneof(
  fc.integer({ min: -2, max: 2 }),
  fc.integer({ min: -3000, max: 3000 }).map((mm) => mm / 1000),
);
const createPackedArbitrary = (valuesPerItem, maxLength) =>
  fc
    .array(fc.array(coordinate, { minLength: valuesPerItem, maxLength: valuesPerItem }), { maxLength, size: 'max' })
    .map((items) => Float32Array.from(items.flat()));
const assertClose = (actual, expected) =>
  assert.ok(actual === expected || Math.abs(actual - expected) < 1e-5, `${actual} ${expected}`);

/** Ternary search for the minimum of a convex function on [0, 1]. Distance is convex over a triangle. */
function minimizeConvex(evaluate) {
  let [low, high] = [0, 1];
  while (high - low > 1e-7) {
    const [a, b] = [(2 * low + high) / 3, (low + 2 * high) / 3];
    if (evaluate(a) < evaluate(b)) high = b;
    else low = a;
  }
  return evaluate(low);
}

describe('nearest-neighbor searches', () => {
  it('match brute-force search for points, at any maximum distance', async () => {
    const maxDistances = fc.constantFrom(0.3001, 1.0001, Infinity);
    const property = fc.property(
      createPackedArbitrary(3, 300),
      createPackedArbitrary(3, 30),
      maxDistances,
      (points, queries, maxDistanceM) => {
        const { indices, distancesM } = new PointIndex(points).findNearest(queries, maxDistanceM);
        const all = unpackPoints(points);
        unpackPoints(queries).forEach((query, i) => {
          const minDistanceM = Math.min(...all.map((point) => vec3.distance(point, query)));
          assertClose(distancesM[i], minDistanceM < maxDistanceM ? minDistanceM : Infinity);
          assertClose(indices[i] < 0 ? Infinity : vec3.distance(all[indices[i]], query), distancesM[i]);
        });
      },
    );
    await fc.assert(property, { seed: 1 });
  });

  const createMesh = (positionsM) => ({
    positionsM,
    triangles: new Uint32Array(positionsM.length / 3).map((_, i) => i),
  });

  it("give the distance to a triangle's face, edge or vertex, including degenerate triangles", async () => {
    const triangle = fc.oneof(
      createPackedArbitrary(9, 1),
      fc.constant(Float32Array.of(0, 0, 0, 1, 1, 1, 2, 2, 2)),
      fc.constant(new Float32Array(9)),
    );
    const property = fc.property(triangle, createPackedArbitrary(3, 3), (vertices, queries) => {
      fc.pre(vertices.length > 0);
      const [a, b, c] = unpackPoints(vertices);
      const { distancesM } = new TriangleIndex(createMesh(vertices)).findNearest(queries);
      unpackPoints(queries).forEach((query, i) => {
        const getTrianglePoint = (s, t) => vec3.lerp([], vec3.lerp([], a, b, s), c, t);
        assertClose(
          distancesM[i],
          minimizeConvex((s) => minimizeConvex((t) => vec3.distance(getTrianglePoint(s, t), query))),
        );
      });
    });
    await fc.assert(property, { seed: 2 });
  });

  it('match brute-force search for triangles', async () => {
    const property = fc.property(createPackedArbitrary(9, 60), createPackedArbitrary(3, 20), (vertices, queries) => {
      const singleResults = Array.from({ length: vertices.length / 9 }, (_, i) =>
        new TriangleIndex(createMesh(vertices.subarray(9 * i, 9 * i + 9))).findNearest(queries),
      );
      const { indices, distancesM } = new TriangleIndex(createMesh(vertices)).findNearest(queries);
      distancesM.forEach((distanceM, i) => {
        assertClose(distanceM, Math.min(...singleResults.map((result) => result.distancesM[i])));
        assertClose(singleResults[indices[i]]?.distancesM[i] ?? Infinity, distanceM);
      });
    });
    await fc.assert(property, { seed: 3, numRuns: 40 });
  });

  it('handle many duplicate points, distant outliers and non-finite values', () => {
    const random = createSeededRandom(4);
    const points = new Float32Array(150_000).map((_, getTrianglePoint) => (getTrianglePoint < 75_000 ? 0 : random()));
    points.set([NaN, 0, 0, 0, Infinity, 0, 3e38, -3e38, 1e-44]);
    const { indices, distancesM } = new PointIndex(points).findNearest(points);
    assert.deepEqual([...indices.subarray(0, 3)], [-1, -1, 2]);
    assert.ok(distancesM.subarray(2).every((distanceM) => distanceM === 0));
  });
});
