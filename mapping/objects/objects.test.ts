import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { composePoses, createPose } from '../../core/geometry/pose.js';
import { createCameraPose } from '../box-room.fixture.js';
import { PoseGraph } from '../pose-graph/pose-graph.js';
import { sampleBoxPoints, createCloud } from '../shapes.fixture.js';
import { InstanceTracker } from './instance-tracker.js';
import { findInstances, assignInstanceIdsToPoints } from './instances.js';

const [WALL, FLOOR, CABINET, CHAIR, SOFA, TABLE, PICTURE, MAT, BOX] = [1, 2, 3, 5, 6, 7, 11, 20, 29];
const floor = sampleBoxPoints([0, 0, 0], [6, 6, 0], FLOOR, { stepM: 0.05 });
const findObjects = (...shapes) => findInstances(createCloud(floor, ...shapes), LABEL_SETS.nyu40).instances;
const createSeat = (x, y = 0, label = CHAIR) => sampleBoxPoints([x, y, 0], [0.5, 0.5, 0.5], label);
const assertNear = (actual, expected, tolerance) =>
  assert.ok(
    actual.every((value, i) => Math.abs(value - expected[i]) < tolerance),
    `${actual} is not ${expected}`,
  );

function createGraph(...poses) {
  const graph = new PoseGraph();
  for (const pose of poses) graph.addKeyframe(pose, undefined, 0);
  return graph;
}

describe('object instances', () => {
  it('fits the box of a cabinet at any position and yaw, even when observed from two sides', async () => {
    const arbitraryDouble = (min, max) => fc.double({ min, max, noNaN: true });
    const property = fc.property(
      arbitraryDouble(-2, 2),
      arbitraryDouble(-1.5, 1.5),
      fc.boolean(),
      (x, yaw, isPartial) => {
        const isSeen = ({ normal: [nx, ny] }) =>
          !isPartial || nx * Math.cos(yaw + 0.8) + ny * Math.sin(yaw + 0.8) > 0.1;
        const [{ box, label }, ...others] = findObjects(
          sampleBoxPoints([x, 1, 0], [1.2, 0.6, 0.8], CABINET, { yaw }).filter(isSeen),
        );
        assert.deepEqual([label, others], [CABINET, []]);
        assertNear([...box.centerM, ...box.sizeM, box.yawRad], [x, 1, 0.4, 1.2, 0.6, 0.8, yaw], 0.06);
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 12 });
  });

  it('splits touching and nearly touching chairs, but not an L-shaped sofa', () => {
    const armrests = sampleBoxPoints([0.3, 0, 0.4], [0.14, 0.1, 0.04], CHAIR);
    const chairs = findObjects(createSeat(0), armrests, createSeat(0.6), createSeat(1.22)).map(
      ({ box }) => box.centerM[0],
    );
    assertNear(chairs.sort(), [0, 0.6, 1.22], 0.1);
    assert.equal(chairs.length, 3);
    assert.equal(
      findObjects(sampleBoxPoints([0, 0, 0], [2, 0.8, 0.5], SOFA), sampleBoxPoints([0.6, 1, 0], [0.8, 1.2, 0.5], SOFA))
        .length,
      1,
    );
  });

  it('does not split a table when objects on it occlude most of its width', () => {
    const top = sampleBoxPoints([0, 0, 0.7], [2, 0.8, 0], TABLE).filter(
      ({ position: [x, y] }) => Math.abs(x) > 0.2 || y > 0.28,
    );
    const found = findObjects(top, sampleBoxPoints([0, -0.06, 0.7], [0.4, 0.68, 0.1], BOX));
    assert.deepEqual(
      found.map(({ label }) => label),
      [TABLE, BOX],
    );
    assert.equal(findObjects(top).length, 2);
  });

  it('merges small neighboring components, and discards isolated ones', () => {
    const leg = sampleBoxPoints([0.36, 0, 0], [0.04, 0.04, 0.4], CHAIR);
    const found = findObjects(createSeat(0), leg, sampleBoxPoints([2, 2, 1], [0.06, 0.06, 0.06], CHAIR));
    assert.equal(found.length, 1);
    assertNear([found[0].box.sizeM[0]], [0.63], 0.04);
  });

  it('ignores labels that leaked onto the floor and wall, but retains mats and pictures', () => {
    const wall = sampleBoxPoints([0, 0.36, 0], [6, 0.1, 2.4], WALL).map((point) => {
      const [x, , z] = point.position;
      return { ...point, label: Math.abs(x) < 1 && z < 0.8 ? CHAIR : x > 2.5 && z > 1.8 ? PICTURE : WALL };
    });
    const shadow = sampleBoxPoints([0, -0.6, 0], [0.5, 1, 0], CHAIR);
    const found = findObjects(wall, shadow, createSeat(0), sampleBoxPoints([-2, -2, 0.05], [1, 1, 0], MAT));
    assert.deepEqual(found.map(({ label }) => label).sort(), [CHAIR, PICTURE, MAT].sort());
    assertNear(found.find(({ label }) => label === CHAIR).box.sizeM, [0.5, 0.5, 0.5], 0.05);
  });

  describe('with voxels misclassified as wall', () => {
    const cabinet = sampleBoxPoints([0, 0, 0], [1.6, 0.6, 0.8], CABINET);
    const relabelAsWall = (points, isWall) =>
      points.map((point) => (isWall(point.position) ? { ...point, label: WALL } : point));
    function segmentShapes(shapes, wallConfidence, otherConfidence = 0.9) {
      const cloud = createCloud(...shapes, floor);
      cloud.labels.forEach(
        (label, index) => (cloud.confidences[index] = label === WALL ? wallConfidence : otherConfidence),
      );
      const partition = findInstances(cloud, LABEL_SETS.nyu40);
      return { found: partition.instances, instanceIds: assignInstanceIdsToPoints(cloud, partition) };
    }
    const band = relabelAsWall(cabinet, ([x]) => Math.abs(x) < 0.2);

    it('grows over a low-confidence band, and assigns its points to the instance', () => {
      const { found, instanceIds } = segmentShapes([band], 0.5);
      assert.equal(found.length, 1);
      assertNear(found[0].box.sizeM, [1.6, 0.6, 0.8], 0.05);
      const inBand = [...band.keys()].filter(
        (index) => Math.abs(band[index].position[0]) < 0.15 && band[index].position[2] > 0.1,
      );
      assert.ok(inBand.filter((index) => instanceIds[index] === 1).length > 0.95 * inBand.length);
    });

    it('does not grow if the wall label has high confidence or the object label has low confidence', () => {
      assert.equal(segmentShapes([band], 0.9).found.length, 2);
      assert.equal(segmentShapes([band], 0.5, 0.05).found.length, 2);
    });

    it('retains a side that is only partly labeled as wall', () => {
      const { instanceIds } = segmentShapes([relabelAsWall(cabinet, ([, , z]) => z > 0.4)], 0.9);
      const below = [...cabinet.keys()].filter((index) => Math.abs(cabinet[index].position[2] - 0.2) < 0.1);
      assert.ok(below.every((index) => instanceIds[index] === 1));
    });

    it('does not grow over a real wall, across a crease, or from label noise', () => {
      const wall = sampleBoxPoints([0, 2, 0], [3, 0.1, 2.4], PICTURE);
      const pictureOnWall = relabelAsWall(
        wall,
        ([x, y, z]) => y > 1.96 || Math.abs(x) > 0.3 || Math.abs(z - 1.5) > 0.2,
      );
      assertNear(segmentShapes([pictureOnWall], 0.5).found[0].box.sizeM, [0.6, 0.04, 0.4], 0.06);
      const [top, partition] = [
        sampleBoxPoints([0, 0, 0.7], [1, 0.6, 0], TABLE),
        sampleBoxPoints([0, 0.32, 0], [1, 0, 0.9], WALL),
      ];
      const upright = partition.map((point) => ({ ...point, normal: [0, -1, 0] }));
      assertNear(segmentShapes([top, upright], 0.5).found[0].box.sizeM, [1, 0.6, 0.04], 0.06);
      assert.deepEqual(segmentShapes([relabelAsWall(cabinet, ([x, y]) => Math.hypot(x, y) > 0.07)], 0.5).found, []);
    });
  });

  it('preserves ids through growth, displacement, class change and temporary absence, and never reuses them', () => {
    const instanceTracker = new InstanceTracker(createGraph(createCameraPose([0, -2, 1], Math.PI / 2)));
    const trackShapes = (...shapes) =>
      instanceTracker
        .assignIds(findObjects(...shapes))
        .sort((a, b) => a.box.centerM[0] - b.box.centerM[0])
        .map(({ id }) => id);
    assert.deepEqual(trackShapes(createSeat(0).filter(({ position }) => position[0] > 0.1)), [1]);
    assert.deepEqual(trackShapes(createSeat(-0.7), createSeat(0)), [2, 1]);
    assert.deepEqual(trackShapes(createSeat(-0.55), createSeat(0.15, 0, SOFA)), [2, 1]);
    assert.deepEqual(trackShapes(createSeat(0.15), createSeat(2)), [1, 3]);
    assert.deepEqual(trackShapes(createSeat(-0.55), createSeat(0.15)), [2, 1]);
  });

  it('preserves ids when a loop closure moves objects onto the previous positions of others', () => {
    const graph = createGraph(createCameraPose([-2, 0, 1], 0), createCameraPose([-2, 9, 1], 0));
    const instanceTracker = new InstanceTracker(graph);
    const trackSeats = (...positions) =>
      instanceTracker.assignIds(positions.map(([x, y]) => findObjects(createSeat(x, y))[0])).map(({ id }) => id);
    assert.deepEqual(trackSeats([0, 0], [0, 8.5], [0, 9.5]), [1, 2, 3]);
    const [, lastKeyframe] = graph.keyframes;
    lastKeyframe.mapFromCamera = composePoses(createPose([0, 1, 0], [0, 0, 0, 1]), lastKeyframe.mapFromCamera);
    assert.deepEqual(trackSeats([0, 10.5], [0, 9.5], [0, 0]), [3, 2, 1]);
  });

  it('assigns instance ids to map points, including those in voxels of another majority class', () => {
    const touching = [createSeat(0), createSeat(0.52, 0, SOFA)].map((points, side) =>
      points.filter(({ normal }) => normal[0] !== 1 - 2 * side),
    );
    const shapes = [floor, ...touching, createSeat(2)];
    const cloud = createCloud(...shapes);
    const instanceIds = assignInstanceIdsToPoints(cloud, findInstances(cloud, LABEL_SETS.nyu40));
    let start = 0;
    const idByShape = shapes.map((points) => {
      const shapeIds = instanceIds.subarray(start, (start += points.length));
      const raised = shapeIds.filter((_, index) => points === floor || points[index].position[2] > 0.1);
      assert.ok(raised.filter((number) => number === raised[0]).length > 0.995 * raised.length);
      return raised[0];
    });
    assert.deepEqual(idByShape.sort(), [0, 1, 2, 3]);
  });
});
