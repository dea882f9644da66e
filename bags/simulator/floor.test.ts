import assert from 'node:assert/strict';
import { openDevice } from '../../compute/gpu/device.js';
import { Rasterizer, computeFrustumPlanes } from '../../compute/gpu/rasterizer.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { generateFloorWorld } from './floor.js';
import { SimulatedCrowd } from './people.js';
import { openSimulation } from './simulation.js';
import { planSimulationTimeline } from './timeline.js';

const CAMERA = { width: 96, height: 72, fx: 79, fy: 79, cx: 47.5, cy: 35.5 };
const PERSON = 31;

describe('a generated floor', () => {
  let device, world, poses, rooms;
  before(async () => {
    device = await openDevice();
    world = generateFloorWorld(4, createSeededRandom(3), SILENT_REPORTER);
    poses = planSimulationTimeline(world.tour, { covers: 0, jumps: 0 }, createSeededRandom(1)).poses;
    rooms = new Map(
      poses.map(({ pose }) => world.getVisibleParts(pose.translation, [])[0]).map((part) => [part.mesh, part.area]),
    );
  });

  it('has a trajectory that visits every room and keeps clear of all surfaces', () => {
    assert.equal(rooms.size, 4);
    let nearestM = Infinity;
    for (const { positionsM: p } of rooms.keys()) {
      for (let i = 0; i < p.length; i += 3) {
        if (Math.abs(p[i + 2] - 1.4) > 0.5) continue;
        for (let frame = 0; frame < poses.length; frame += 15) {
          const cameraPositionM = poses[frame].pose.translation;
          nearestM = Math.min(
            nearestM,
            Math.sqrt(
              (p[i] - cameraPositionM[0]) ** 2 +
                (p[i + 1] - cameraPositionM[1]) ** 2 +
                (p[i + 2] - cameraPositionM[2]) ** 2,
            ),
          );
        }
      }
    }
    assert.ok(nearestM > 0.35 && nearestM < 0.6, `${nearestM}`);
  });

  it('renders the same depth with and without portal culling, without cracks', async () => {
    const rasterizer = new Rasterizer(device, CAMERA, world);
    const allParts = [...rooms.keys()].map((mesh) => ({ mesh }));
    const counts = [];
    for (const { pose: worldFromCamera } of poses.filter((_, i) => i % 110 === 0)) {
      const parts = world.getVisibleParts(worldFromCamera.translation, computeFrustumPlanes(CAMERA, worldFromCamera));
      const [culled, unculled] = await Promise.all(
        [parts, allParts].map((parts) => rasterizer.renderGroundTruth({ parts, worldFromCamera })),
      );
      assert.ok(culled.depth.data.every((depthM, i) => Math.abs(depthM - unculled.depth.data[i]) < 0.05));
      counts.push(parts.length);
    }
    assert.ok(counts.includes(2) && counts.filter((count) => count === 1).length > counts.length / 3, `${counts}`);
    rasterizer.destroy();
  });

  it('has people who walk continuously in free space', () => {
    const [area] = rooms.values();
    const crowd = new SimulatedCrowd(1, poses, createSeededRandom(1));
    const positions = poses
      .flatMap((_, index) => crowd.getParts(area, index).slice(0, 1))
      .map((part) => part.worldFromMesh.translation);
    const walkedM = positions
      .slice(1)
      .reduce((sum, [x, y], i) => sum + Math.hypot(x - positions[i][0], y - positions[i][1]), 0);
    assert.ok(walkedM > (0.3 * poses.length) / 30, `${walkedM}`);
    assert.ok(positions.every(([x, y]) => area.isFree(x, y)));
  });

  it('labels people in images but not on the surface, and renders empty frames while covered', async () => {
    const source = await openSimulation(device, { people: 3, covers: 1, frames: 240, size: [96, 72] });
    const images = await Promise.all([0, 40, 80].map(source.readLabels));
    assert.ok(images.some(({ data }) => data.includes(PERSON)));
    const { labels } = await source.readSurface();
    assert.ok(labels.length > 5000 && !labels.includes(PERSON));

    assert.deepEqual(source.events, [{ kind: 'cover', endIndex: 150 }]);
    const frames = await Promise.all([119, 120, 149, 150].map(source.readFrame));
    const hasSignal = frames.map(
      ({ depth, color }) => depth.data.some((value) => value > 0) || color.data.some((value) => value > 9),
    );
    assert.deepEqual(hasSignal, [true, false, false, true]);
    source.close();
  });
});
