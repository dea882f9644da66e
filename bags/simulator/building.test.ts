import assert from 'node:assert/strict';
import { openDevice } from '../../compute/gpu/device.js';
import { Rasterizer } from '../../compute/gpu/rasterizer.js';
import { BODY_FROM_OPTICAL, composePoses, computePoseDistance } from '../../core/geometry/pose.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createBuildingWorld } from './building.js';
import { generateCorridors } from './corridor.js';
import { generateFloorWorld } from './floor.js';
import { SimulatedSensor } from './sensor.js';
import { planSimulationTimeline } from './timeline.js';
import { generateWarehouse } from './warehouse.js';
import { planWheeledTimeline } from './wheeled-platform.js';
import { createPlanarPose } from './wheeled-trajectory.js';

const CAMERA = { width: 64, height: 48, fx: 52, fy: 52, cx: 31.5, cy: 23.5 };

const planWheeledPoses = ({ route }) =>
  planWheeledTimeline(route, { covers: 0, mountErrorDeg: 0 }, createSeededRandom(1)).poses;

/** Returns the minimum horizontal distance from a camera position to a vertex of 0.05 to 1.8 m in height. */
function computeClearanceM(world, poses) {
  let minSquaredM2 = Infinity;
  for (const { pose } of poses.filter((_, index) => index % 10 === 0)) {
    const [xM, yM] = pose.translation;
    const { positionsM } = world.getVisibleParts(pose.translation, [])[0].mesh;
    for (let i = 0; i < positionsM.length; i += 3) {
      if (positionsM[i + 2] > 0.05 && positionsM[i + 2] < 1.8)
        minSquaredM2 = Math.min(minSquaredM2, (positionsM[i] - xM) ** 2 + (positionsM[i + 1] - yM) ** 2);
    }
  }
  return Math.sqrt(minSquaredM2);
}

describe('the scenes of a wheeled robot', () => {
  let worlds, rasterizer, sensor;
  before(async () => {
    const device = await openDevice();
    rasterizer = new Rasterizer(device, CAMERA, { cullBackFaces: true });
    sensor = new SimulatedSensor(device, rasterizer);
    worlds = {
      warehouse: createBuildingWorld(generateWarehouse(createSeededRandom(4)), SILENT_REPORTER),
      corridor: createBuildingWorld(generateCorridors(createSeededRandom(4)), SILENT_REPORTER),
    };
  });
  const createView = (world, worldFromCamera) => ({
    parts: world.getVisibleParts(worldFromCamera.translation, []),
    worldFromCamera,
  });
  /** A level camera, 0.6 m above the floor, that faces +x. */
  const createForwardView = (world, xM, yM) =>
    createView(world, composePoses(createPlanarPose(xM, yM, 0), { ...BODY_FROM_OPTICAL, translation: [0, 0, 0.6] }));

  for (const [scene, expectedClasses] of [
    ['warehouse', ['wall', 'floor', 'shelves', 'box', 'otherstructure']],
    ['corridor', ['wall', 'floor', 'ceiling']],
  ]) {
    it(`${scene}: both platforms close a ring without collision, and see only labeled front faces`, async () => {
      const world = worlds[scene];
      const walkingPoses = planSimulationTimeline(world.tour, { covers: 0, jumps: 0 }, createSeededRandom(1)).poses;
      const labelIds = new Set();
      for (const poses of [planWheeledPoses(world), walkingPoses]) {
        assert.ok(computeClearanceM(world, poses) > 0.5);
        const errors = poses.map(({ pose }) => computePoseDistance(pose, poses[0].pose));
        assert.ok(errors.some(({ distanceM }) => distanceM > 10));
        assert.ok(errors.slice(-300).some(({ distanceM, angleRad }) => distanceM < 0.2 && angleRad < 0.2));
        for (const { pose } of poses.filter((_, index) => index % 250 === 0)) {
          const { labels } = await rasterizer.renderGroundTruth(createView(world, pose));
          for (const id of labels.data) labelIds.add(id);
        }
      }
      assert.ok(!labelIds.has(0), 'a pixel shows no surface');
      const names = LABEL_SETS.nyu40.classes.filter(({ id }) => labelIds.has(id)).map(({ name }) => name);
      assert.deepEqual(
        expectedClasses.filter((name) => !names.includes(name)),
        [],
      );
    });
  }

  it('rooms: the robot passes the furniture and the doorway without collision', () => {
    const world = generateFloorWorld(2, createSeededRandom(2), SILENT_REPORTER, true);
    const poses = planWheeledPoses(world);
    assert.equal(new Set(poses.map(({ pose }) => world.getVisibleParts(pose.translation, [])[0].mesh)).size, 2);
    assert.ok(computeClearanceM(world, poses) > 0.25);
  });

  it('warehouse: two aisles look alike, but are not identical', async () => {
    const thirdAisleYM = worlds.warehouse.route[4].yM;
    assert.ok(thirdAisleYM > 5);
    const [first, third] = await Promise.all(
      [0, thirdAisleYM].map((yM) => rasterizer.renderGroundTruth(createForwardView(worlds.warehouse, 0, yM))),
    );
    const { data } = first.depth;
    const equalFraction = data.filter((value, i) => Math.abs(value - third.depth.data[i]) < 0.03).length / data.length;
    assert.ok(equalFraction > 0.8 && equalFraction < 0.99, `${equalFraction}`);
  });

  it('corridor: a step along it changes neither depth nor color within the range of the sensor', async () => {
    const [first, second] = await Promise.all(
      [3, 3.45].map((xM) => sensor.captureFrame(createForwardView(worlds.corridor, xM, 0), 1)),
    );
    const indices = [...first.depth.data.keys()].filter((i) => first.depth.data[i] > 0);
    assert.ok(indices.length > 0.7 * first.depth.data.length);
    const isChanged = (i) =>
      Math.abs(first.depth.data[i] - second.depth.data[i]) > 0.001 ||
      Math.abs(first.color.data[3 * i] - second.color.data[3 * i]) > 2;
    assert.ok(indices.filter(isChanged).length < 0.01 * indices.length);
  });
});
