import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { vec3 } from 'gl-matrix';
import { createSeededRandom } from '../../core/runtime/random.js';
import { LabelClusters } from './clusters.js';
import { SceneEvaluator } from './scene-evaluator.js';
import { assignPredictedInstances } from './greedy-matcher.js';
import { aggregateInstanceScores } from './instance-metrics.js';
import { aggregateLabelScores } from './label-metrics.js';
import { createInstanceMasks } from './masks.js';
import {
  assertClose,
  findIndices,
  computeMean,
  listOverlapScores,
  computeReferenceOverlap,
  roundTripJson,
} from './scenes.fixture.js';

const createInstanceLabels = (instances, classes) => ({
  instances: Uint16Array.from(instances),
  labels: Uint16Array.from(instances, (instance) => classes[instance - 1] ?? 0),
});
const accumulateInstances = (groundTruth, masks, options = {}) =>
  roundTripJson(
    new SceneEvaluator(groundTruth, { masks, pointCount: groundTruth.labels.length }, options).accumulateInstances(),
  );
const createRange = (start, length) => Array.from({ length }, (_, i) => start + i);

describe('the greedy matcher', () => {
  const groundTruth = createInstanceLabels([1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3], [4, 4, 10]);
  const predicted = createInstanceLabels([1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4], [4, 4, 4, 9]);

  for (const protocol of ['segtester', 'scannet']) {
    it(`gives segtester's check values under the protocol ${protocol}`, () => {
      const options = { protocol, classes: 'nyu40' };
      const { withClass, withoutClass } = aggregateInstanceScores([
        accumulateInstances(groundTruth, createInstanceMasks(predicted), options),
      ]);
      assertClose(
        listOverlapScores(
          aggregateLabelScores([new SceneEvaluator(groundTruth, predicted, options).accumulateLabels()]),
        ),
        [9 / 12, 0.3, 0.675],
      );
      assertClose(listOverlapScores(withClass), [6 / 12, 0.22, 0.408333]);
      assertClose(listOverlapScores(withoutClass), [8 / 12, 0.441667, 0.575]);
    });
  }

  it('relabels as segtester does', () => {
    const [withClass, without] = [true, false].map((matchMode) =>
      assignPredictedInstances(groundTruth, createInstanceMasks(predicted), matchMode).predicted.join(' '),
    );
    assert.deepEqual([withClass, without], ['4 4 1 1 1 1 2 2 2 2 5 5', '4 4 1 1 1 1 2 2 2 2 3 3']);
  });

  it('matches pairs in descending IoU, and breaks ties by the later mask and the lower instance id', async () => {
    const classes = fc.array(fc.constantFrom(4, 5), { minLength: 4, maxLength: 4 });
    const mask = fc.record({
      label: fc.constantFrom(4, 5),
      confidence: fc.constant(1),
      points: fc.subarray(createRange(0, 40)),
    });
    const instances = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 40, maxLength: 40 });
    const property = fc.property(instances, classes, fc.array(mask, { maxLength: 6 }), (instances, classes, masks) => {
      const scores = aggregateInstanceScores([accumulateInstances(createInstanceLabels(instances, classes), masks)]);
      for (const matchMode of ['withClass', 'withoutClass']) {
        const pairs = masks
          .flatMap(({ label, points }, mask) =>
            createRange(1, 4).map((object) => {
              const members = findIndices(instances, (instance) => instance === object);
              const iou =
                members.filter((point) => points.includes(point)).length / new Set([...members, ...points]).size;
              return { mask, object, iou: matchMode === 'withClass' && label !== classes[object - 1] ? 0 : iou };
            }),
          )
          .filter(({ iou }) => iou > 0)
          .sort((a, b) => b.iou - a.iou || b.mask - a.mask || a.object - b.object);
        // With equal IoUs on one instance, the assignment depends on the processing order.
        fc.pre(new Set(pairs.map(({ object, iou }) => `${object} ${iou}`)).size === pairs.length);
        const matches = [];
        for (const { mask, object } of pairs) if (!matches[mask] && !matches.includes(object)) matches[mask] = object;
        const relabeled = instances.map((_, point) => {
          const mask = masks.findLastIndex(({ points }) => points.includes(point));
          return mask < 0 ? 0 : (matches[mask] ?? 5 + mask);
        });
        assertClose(
          listOverlapScores(scores[matchMode]),
          computeReferenceOverlap(instances, relabeled, createRange(1, 11)),
        );
      }
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe("ScanNet's average precision", () => {
  const [WALL, CHAIR, TABLE] = [1, 5, 7];
  const createScene = (objects) =>
    createInstanceLabels(
      objects.flatMap(([label, size], index) => Array(size).fill(label && index + 1)),
      objects.map(([label]) => label),
    );
  const createChairMask = (start, length, confidence) => ({
    label: CHAIR,
    confidence,
    points: createRange(start, length),
  });
  const computeAps = (objects, masks) => {
    const { ap, ap50, ap25 } = aggregateInstanceScores([accumulateInstances(createScene(objects), masks)]);
    return [ap, ap50, ap25];
  };

  it('needs an IoU above each of nine thresholds', () => {
    assertClose(computeAps([[CHAIR, 200]], [createChairMask(0, 100, 1)]), [0, 0, 1]);
    assertClose(computeAps([[CHAIR, 200]], [createChairMask(0, 141, 1)]), [5 / 9, 1, 1]);
  });

  it('ignores masks on void and on small instances, and integrates trapezoids without a precision envelope', () => {
    const objects = [
      [CHAIR, 100],
      [WALL, 100],
      [CHAIR, 99],
      [TABLE, 100],
    ];
    const truePositive = createChairMask(0, 100, 0.5);
    // The table is never detected, which halves each mean.
    assertClose(
      computeAps(objects, [
        truePositive,
        createChairMask(100, 100, 0.9),
        createChairMask(151, 148, 0.9),
        createChairMask(300, 99, 0.9),
      ]),
      [0.5, 0.5, 0.5],
    );
    assertClose(computeAps(objects, [truePositive, createChairMask(299, 100, 0.9)]), [0.125, 0.125, 0.125]);
  });

  /** A direct implementation of the ScanNet benchmark's rules, on sets of points. */
  function computeReferenceAp(scenes, label, threshold) {
    const outcomes = [];
    let targetCount = 0;
    for (const { truth: groundTruth, masks } of scenes) {
      const objects = [...new Set(groundTruth.instances)]
        .map(
          (instance) =>
            new Set(
              findIndices(
                groundTruth.instances,
                (members, i) => members === instance && groundTruth.labels[i] === label,
              ),
            ),
        )
        .filter(({ size }) => size > 0);
      const members = masks.filter((mask) => mask.label === label && mask.points.length >= 100);
      const matches = ({ points }, object) => {
        const intersection = points.filter((point) => object.has(point)).length;
        return intersection / (points.length + object.size - intersection) > threshold;
      };
      const used = [];
      for (const object of objects.filter(({ size }) => size >= 100)) {
        targetCount++;
        let bestMatch;
        for (const mask of members.filter((mask) => !used.includes(mask) && matches(mask, object))) {
          if (bestMatch) {
            outcomes.push({ isCorrect: false, score: Math.min(bestMatch.score, mask.confidence) });
            bestMatch.score = Math.max(bestMatch.score, mask.confidence);
          } else {
            used.push(mask);
            outcomes.push((bestMatch = { isCorrect: true, score: mask.confidence }));
          }
        }
      }
      const isIgnored = (point) =>
        groundTruth.labels[point] <= WALL || objects.some((object) => object.size < 100 && object.has(point));
      for (const mask of members.filter((mask) => !objects.some((object) => matches(mask, object)))) {
        if (mask.points.filter(isIgnored).length / mask.points.length <= threshold)
          outcomes.push({ isCorrect: false, score: mask.confidence });
      }
    }
    const curve = [...new Set(outcomes.map(({ score }) => score))].sort().map((minScore) => {
      const selected = outcomes.filter(({ score }) => score >= minScore);
      const isCorrect = selected.filter(({ isCorrect }) => isCorrect).length;
      return [isCorrect / selected.length, isCorrect / targetCount];
    });
    curve.push([1, 0]);
    const getRecall = (i) => curve[Math.max(i, 0)]?.[1] ?? 0;
    return targetCount === 0
      ? NaN
      : curve.reduce((area, [precision], i) => area + (precision * (getRecall(i - 1) - getRecall(i + 1))) / 2, 0);
  }

  it('aggregates scenes as the reference implementation does', async () => {
    const object = fc.tuple(
      fc.constantFrom(0, WALL, CHAIR, CHAIR, CHAIR, TABLE),
      fc.constantFrom(60, 99, 100, 140, 200),
    );
    const boundaryError = fc.constantFrom(0, 0, 5, 20, 50, 140, -5, -20, -50);
    const prediction = fc.tuple(
      fc.nat(),
      boundaryError,
      boundaryError,
      fc.constantFrom(CHAIR, CHAIR, TABLE, WALL),
      fc.constantFrom(0.2, 0.4, 0.6, 0.8),
    );
    const scene = fc
      .tuple(fc.array(object, { minLength: 1, maxLength: 5 }), fc.array(prediction, { maxLength: 8 }))
      .map(([objects, predictions]) => {
        const groundTruth = createScene(objects);
        const masks = predictions.map(([objectIndex, before, after, label, confidence]) => {
          const start = objects.slice(0, objectIndex % objects.length).reduce((sum, [, size]) => sum + size, 0);
          const end = start + objects[objectIndex % objects.length][1];
          return {
            label,
            confidence,
            points: findIndices(groundTruth.labels, (_, i) => i >= start - before && i < end + after),
          };
        });
        return { truth: groundTruth, masks };
      });
    const property = fc.property(fc.array(scene, { minLength: 1, maxLength: 3 }), (scenes) => {
      const { classes } = aggregateInstanceScores(
        scenes.map(({ truth: groundTruth, masks }) => accumulateInstances(groundTruth, masks)),
      );
      for (const label of [CHAIR, TABLE]) {
        const { ap, ap50, ap25 } = classes.find(({ id }) => id === label);
        const areas = [25, 50, 55, 60, 65, 70, 75, 80, 85, 90].map((percent) =>
          computeReferenceAp(scenes, label, percent / 100),
        );
        assertClose([ap, ap50, ap25], [computeMean(areas.slice(1)), areas[1], areas[0]]);
      }
    });
    await fc.assert(property, { seed: 2, numRuns: 150 });
  });
});

describe('objects from labels', () => {
  it('match brute-force single-linkage clustering of 10 cm centroids', async () => {
    const property = fc.property(fc.nat(), (seed) => {
      const random = createSeededRandom(seed);
      const points = createRange(0, 120).map(() => ({
        position: [2, 1, 0.2].map((size) => Math.fround(size * (random() - 0.5))),
        label: Math.floor(5 * random()),
      }));
      const findNearest = (others, position) =>
        others.toSorted((a, b) => vec3.distance(a.position, position) - vec3.distance(b.position, position))[0];
      const getCellKey = ({ position }) => position.map((m) => Math.floor(m / 0.1)).join();
      const centroids = [...new Set(points.map(getCellKey))].map((cell, group) => {
        const members = points.filter((point) => getCellKey(point) === cell);
        const position = [0, 1, 2].map((axis) =>
          Math.fround(computeMean(members.map(({ position }) => position[axis]))),
        );
        // Two points are equidistant from their centroid, so they need the same label to avoid a tie.
        if (members.length === 2) members[1].label = members[0].label;
        return { position, group };
      });
      for (const centroid of centroids) centroid.label = findNearest(points, centroid.position).label;
      for (const a of centroids) {
        for (const { group } of centroids.filter(
          (b) => a.label === b.label && vec3.distance(a.position, b.position) < 0.3,
        )) {
          for (const other of centroids.filter((other) => other.group === group)) other.group = a.group;
        }
      }
      const groups = points.map(({ position, label }) =>
        label === 0
          ? undefined
          : findNearest(
              centroids.filter((c) => c.label === label),
              position,
            )?.group,
      );
      const expected = [...new Set(groups)]
        .filter((group) => group !== undefined)
        .map((group) => findIndices(groups, (members) => members === group).join());

      const cloud = {
        positionsM: Float32Array.from(points.flatMap(({ position }) => position)),
        labels: Uint16Array.from(points, ({ label }) => label),
      };
      const masks = new LabelClusters(cloud).sampleMasks(Int32Array.from(points.keys()));
      assert.deepEqual(masks.map(({ points }) => points.join()).sort(), expected.sort());
    });
    await fc.assert(property, { seed: 3, numRuns: 20 });
  });

  it('are transferred to the ground-truth vertices through the nearest estimated point', () => {
    const xs = createRange(0, 400).map((i) => 0.004 * i + (i < 200 ? 0 : 1));
    const toPositions = (xs) => Float32Array.from(xs.flatMap((x) => [x, 0, 0]));
    const groundTruth = {
      ...createInstanceLabels(
        xs.map((x) => (x < 1 ? 1 : 2)),
        [5, 5],
      ),
      positionsM: toPositions(xs),
    };
    const sparse = xs.filter((_, i) => i % 10 === 5);
    const estimate = { positionsM: toPositions(sparse), labels: new Uint16Array(40).fill(5) };
    const withMasks = { ...estimate, masks: [{ label: 5, confidence: 1, points: createRange(0, 20) }] };
    const [clustered, provided] = [estimate, withMasks].map((variant) =>
      aggregateInstanceScores([new SceneEvaluator(groundTruth, variant).accumulateInstances()]),
    );
    assert.deepEqual([clustered.ap, clustered.withClass.miou, provided.ap, provided.withClass.miou], [1, 1, 0.5, 0.5]);
  });
});
