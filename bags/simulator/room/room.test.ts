import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { openDevice } from '../../../compute/gpu/device.js';
import { LABEL_SETS } from '../../../core/labels/labels.js';
import { rotateVector, computePoseDistance, transformPoint } from '../../../core/geometry/pose.js';
import { createSeededRandom } from '../../../core/runtime/random.js';
import { DISTANCE_FIELD_CELL_M, MAX_FIELD_DISTANCE_M, computeDistanceField } from './distance-field.js';
import { generateHandheldTrajectory } from '../handheld-trajectory.js';
import { openGeneratedRoom } from './room.js';

const getClassId = (className) => LABEL_SETS.nyu40.classes.find(({ name }) => name === className).id;

describe('the generated room', () => {
  let device, room, points;
  before(async () => {
    device = await openDevice();
    room = await openGeneratedRoom(device);
    const { positionsM, labels } = await room.readSurface();
    points = Array.from(labels, (label, i) => ({ label, position: [...positionsM.subarray(3 * i, 3 * i + 3)] }));
  });
  after(() => room.close());
  const getPoints = (name) => {
    const id = getClassId(name);
    return points.filter(({ label }) => label === id).map(({ position }) => position);
  };

  it('has a labeled surface with the floor at z = 0 and about 2 cm point spacing', () => {
    assert.ok(points.every(({ label }) => label >= 1 && label <= 40));
    for (const name of [
      'bed',
      'sofa',
      'table',
      'chair',
      'books',
      'picture',
      'window',
      'curtain',
      'television',
      'lamp',
      'door',
      'floor mat',
      'ceiling',
    ]) {
      assert.ok(getPoints(name).length > 500, name);
    }
    assert.ok(getPoints('floor').every(([, , z]) => Math.abs(z) < 0.001));
    assert.ok(getPoints('wall').every(([x, y]) => Math.min(2.8 - Math.abs(x), 2.4 - Math.abs(y)) < 0.015));
    const countInSquareMeter = getPoints('floor').filter(([x, y]) => x > 1.2 && x < 2.2 && y > -1.5 && y < -0.5).length;
    assert.ok(Math.abs(countInSquareMeter / 2500 - 1) < 0.05, `${countInSquareMeter}`);
  });

  it('excludes occluded faces from the surface', () => {
    assert.ok(
      !getPoints('floor').some(([x, y]) => Math.abs(x + 1.15) < 0.9 && Math.abs(y - 0.75) < 0.6),
      'under the rug',
    );
    assert.ok(
      !getPoints('wall').some(([x, y, z]) => x > 2.7 && Math.abs(y - 1.02) < 0.45 && z > 1.4 && z < 1.9),
      'behind a picture',
    );
  });

  it('renders depth, poses and labels consistent with the surface', async () => {
    const getCellKey = (cell) => (cell[0] * 1000 + cell[1]) * 1000 + cell[2];
    const getCell = (point) => point.map((value) => Math.floor(value / 0.04));
    const labelsByCell = new Map();
    for (const { label, position } of points)
      labelsByCell.set(getCellKey(getCell(position)), [
        label,
        ...(labelsByCell.get(getCellKey(getCell(position))) ?? []),
      ]);
    const neighbors = [-1, 0, 1].flatMap((x) =>
      [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((z) => getCellKey([x, y, z]))),
    );

    const { width, fx, fy, cx, cy } = room.camera;
    for (const index of [7, 111, 233, 345, 456, 599]) {
      const [{ depth, stampS }, labels] = await Promise.all([room.readFrame(index), room.readLabels(index)]);
      assert.equal(stampS, room.poses[index].stampS);
      assert.ok(
        labels.data.every((id) => id > 0),
        'no cracks',
      );
      let [validCount, matchCount] = [0, 0];
      for (let i = 0; i < depth.data.length; i += 101) {
        const z = depth.data[i];
        if (!(z > 0)) continue;
        const point = transformPoint(room.poses[index].pose, [
          (((i % width) - cx) / fx) * z,
          ((Math.floor(i / width) - cy) / fy) * z,
          z,
        ]);
        validCount++;
        if (neighbors.some((step) => labelsByCell.get(getCellKey(getCell(point)) + step)?.includes(labels.data[i])))
          matchCount++;
      }
      assert.ok(
        validCount > (0.9 * depth.data.length) / 101 && matchCount > 0.99 * validCount,
        `${index}: ${matchCount} of ${validCount}`,
      );
    }
  });

  it('is independent of read order, and differs between seeds', async () => {
    const [sameSeed, other] = [await openGeneratedRoom(device, 1), await openGeneratedRoom(device, 2)];
    const [, frame] = await Promise.all([sameSeed.readFrame(300), sameSeed.readFrame(5), sameSeed.readLabels(9)]);
    assert.deepEqual(frame, await room.readFrame(5));
    const { data } = (await other.readFrame(5)).color;
    assert.ok(data.filter((value, i) => Math.abs(value - frame.color.data[i]) > 20).length > 0.1 * data.length);
    sameSeed.close();
    other.close();
  });

  it('has a smooth, upright trajectory that turns 360 degrees and ends near its start', async () => {
    const property = fc.property(fc.integer(), (seed) => {
      const poses = generateHandheldTrajectory(createSeededRandom(seed)).map(({ pose }) => pose);
      const steps = poses.slice(1).map((pose, i) => computePoseDistance(poses[i], pose));
      assert.ok(steps.every(({ distanceM, angleRad }) => distanceM < 0.5 / 30 && angleRad < 0.8 / 30));
      assert.ok(poses.every((pose) => rotateVector(pose, [0, 1, 0])[2] < -0.8));
      assert.ok(computePoseDistance(poses[0], poses[300]).angleRad > 2.8);
      const { distanceM, angleRad } = computePoseDistance(poses[0], poses[599]);
      assert.ok(distanceM < 0.1 && angleRad < 0.1);
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it('has a distance field that matches the analytic distance to a floor and a wall', async () => {
    const distanceField = computeDistanceField({
      positionsM: new Float32Array([0, 0, 0, 0, 2, 0, 2, 0, 0, 2, 2, 0, 0, 0, 2, 0, 2, 2]),
      triangles: new Uint32Array([0, 1, 2, 3, 2, 1, 0, 1, 4, 5, 4, 1]),
    });
    const meters = fc.double({ min: 0, max: 1, noNaN: true });
    const property = fc.property(
      meters,
      meters,
      meters,
      (x, y, z) => Math.abs(distanceField(x, y, z) - Math.min(x, z, MAX_FIELD_DISTANCE_M)) < DISTANCE_FIELD_CELL_M / 2,
    );
    await fc.assert(property, { seed: 1 });
  });
});
