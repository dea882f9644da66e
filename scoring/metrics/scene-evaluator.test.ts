import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { SceneEvaluator } from './scene-evaluator.js';
import { aggregateLabelScores } from './label-metrics.js';
import {
  assertClose,
  computeMean,
  listOverlapScores,
  computeReferenceOverlap,
  createPointRow,
  roundTripJson,
} from './scenes.fixture.js';
import { aggregateSurfaceScores } from './surface-metrics.js';

describe('label scores', () => {
  const ids = LABEL_SETS.scannet20.classes.map(({ id }) => id);
  // The two grids are offset, so that each nearest neighbor is unique.
  const createCloud = (offsetM) =>
    fc
      .uniqueArray(fc.tuple(fc.nat(80), fc.constantFrom(0, 1, 2, 5, 13, 39)), {
        minLength: 1,
        maxLength: 40,
        size: 'max',
        selector: ([x]) => x,
      })
      .map((points) => points.map(([x, label]) => ({ x: 0.03 * x + offsetM, label })));
  const scenes = fc.array(fc.tuple(createCloud(0), createCloud(0.007)), { minLength: 1, maxLength: 3 });
  const findNearest = (points, { x }, maxDistanceM) =>
    points
      .filter((point) => Math.abs(point.x - x) < maxDistanceM)
      .sort((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x))[0];
  const aggregateScenes = (scenePairs, protocol) =>
    aggregateLabelScores(
      scenePairs.map((sides) => {
        const [groundTruth, estimate] = sides.map((points) =>
          createPointRow(
            points.map(({ x }) => x),
            points.map(({ label }) => label),
          ),
        );
        return roundTripJson(
          new SceneEvaluator(groundTruth, estimate, { protocol, classes: 'scannet20' }).accumulateLabels(),
        );
      }),
    );
  const computeExpectedScores = (pairs, classIds) =>
    computeReferenceOverlap(
      pairs.map(([t]) => t),
      pairs.map(([, p]) => p),
      classIds,
    );

  it('match a brute-force count over all ground-truth vertices, or over the mapped ones', async () => {
    const property = fc.property(scenes, (scenePairs) => {
      const pairs = scenePairs.flatMap(([groundTruth, estimate]) =>
        groundTruth
          .filter(({ label }) => ids.includes(label))
          .map((point) => [point.label, findNearest(estimate, point, 0.05)?.label]),
      );
      const mapped = pairs.filter(([, predicted]) => predicted !== undefined);
      assertClose(listOverlapScores(aggregateScenes(scenePairs, 'scannet')), computeExpectedScores(pairs, ids));
      assertClose(listOverlapScores(aggregateScenes(scenePairs, 'mapped')), computeExpectedScores(mapped, ids));
      assertClose(aggregateScenes(scenePairs, 'mapped').coverage, mapped.length / pairs.length);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('follow segtester: estimated points, means over scenes, and "unlabeled" as a class', async () => {
    const property = fc.property(scenes, (scenePairs) => {
      const byScene = scenePairs
        .map(([groundTruth, estimate]) =>
          estimate
            .map((point) => [findNearest(groundTruth, point, 0.5)?.label, ids.includes(point.label) ? point.label : 0])
            .filter(([label]) => ids.includes(label)),
        )
        .filter((pairs) => pairs.length > 0);
      const means = [1, 2].map((index) =>
        computeMean(byScene.map((pairs) => computeExpectedScores(pairs, [0, ...ids])[index])),
      );
      assertClose(listOverlapScores(aggregateScenes(scenePairs, 'segtester')), [
        computeExpectedScores(byScene.flat(), ids)[0],
        ...means,
      ]);
    });
    await fc.assert(property, { seed: 2 });
  });

  it('reject mixed label sets or protocols', () => {
    const geometry = createPointRow([0], [1]);
    const accumulateLabels = (options, estimate = geometry) =>
      new SceneEvaluator(geometry, estimate, options).accumulateLabels();
    assert.throws(
      () => aggregateLabelScores([accumulateLabels({}), accumulateLabels({ classes: 'nyu13' })]),
      /cannot pool scores of nyu40 and nyu13/,
    );
    assert.throws(
      () => aggregateLabelScores([accumulateLabels({}), accumulateLabels({ protocol: 'mapped' })]),
      /scannet and mapped/,
    );
    assert.throws(() => accumulateLabels({}, { ...geometry, labelSet: 'nyu13' }), /label sets differ/);
  });
});

describe('surface scores', () => {
  const square = {
    positionsM: Float32Array.of(0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0),
    triangles: Uint32Array.of(0, 1, 2, 0, 2, 3),
  };
  const createCloud = (...points) => ({ positionsM: Float32Array.from(points.flat()) });
  const [first, second] = [
    createCloud([0.3, 0.4, 0], [0, 0, -0.04], [1.3, 1, 0.4], [NaN, 0, 0]),
    createCloud([1, 0, 0.02]),
  ];
  const aggregateScenes = (protocol) =>
    aggregateSurfaceScores(
      [first, second].map((estimate) =>
        roundTripJson(new SceneEvaluator(square, estimate, { protocol }).accumulateSurface()),
      ),
    );
  const computeMeanSquare = (values) => computeMean(values.map((value) => value ** 2));
  const computeVariance = (values) => computeMeanSquare(values) - computeMean(values) ** 2;

  it('measure to the nearest triangle, and aggregate all points', () => {
    const {
      mean: average,
      std,
      rmse,
      max,
      worstSceneMean,
      precision,
      completeness,
      fscore,
    } = aggregateScenes('scannet');
    const distances = [0, 0.04, 0.5, 0.02];
    assertClose(
      [average, std, rmse],
      [0.14, Math.sqrt(computeVariance(distances)), Math.sqrt(computeMeanSquare(distances))],
    );
    assertClose([max, worstSceneMean, precision, completeness, fscore], [0.5, 0.18, 3 / 4, 2 / 8, 3 / 8]);
  });

  it('measure to the nearest vertex for segtester, and weight scenes equally', () => {
    const { mean: average, std, rmse } = aggregateScenes('segtester');
    const scenes = [[0.5, 0.04, 0.5], [0.02]];
    assertClose(
      [average, std ** 2, rmse ** 2],
      [computeMean, computeVariance, computeMeanSquare].map((computeStatistic) =>
        computeMean(scenes.map(computeStatistic)),
      ),
    );
  });

  it("count a mesh's faces towards completeness", () => {
    const larger = { ...square, positionsM: square.positionsM.map((m, index) => (index % 3 === 2 ? 0.01 : 3 * m - 1)) };
    assert.equal(aggregateSurfaceScores([new SceneEvaluator(square, larger).accumulateSurface()]).completeness, 1);
  });

  it('reject disjoint inputs, and give full overlap if either input is a subset of the other', () => {
    assert.throws(
      () => new SceneEvaluator(square, createCloud([0, 0, 9])).assertOverlap(),
      /do not overlap in space.*\(0.0, 0.0, 9.0\)/,
    );
    assert.throws(() => new SceneEvaluator(square, createCloud()).assertOverlap(), /the estimate has no points/);
    const [complete, partial] = [createPointRow([...Array(99).keys()], []), createPointRow([0.01], [])];
    assert.deepEqual(
      [
        new SceneEvaluator(complete, partial).computeOverlapFraction(0.05),
        new SceneEvaluator(partial, complete).computeOverlapFraction(0.05),
      ],
      [1, 1],
    );
  });
});
