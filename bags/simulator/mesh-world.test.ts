import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDevice } from '../../compute/gpu/device.js';
import { findNearestWithinRadius } from '../../compute/spatial/nearest-neighbors.js';
import { readPly } from '../../core/io/ply.js';
import { rotateVector, transformPoints } from '../../core/geometry/pose.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { openSimulation } from './simulation.js';

/** Writes a 7 x 5 x 2.5 m hall of large quads, with no ceiling and a 1 x 1 m pillar at (3, 2). */
function writeHall({ transform = (point) => point, floorLabel = 2, labelled: labeled = true, faces = true } = {}) {
  const createRectangle = (x, y, width, depth) => [
    [x, y],
    [x + width, y],
    [x + width, y + depth],
    [x, y + depth],
  ];
  const createWalls = (corners) =>
    corners.map((a, i) => [
      [...a, 0],
      [...corners[(i + 1) % 4], 0],
      [...corners[(i + 1) % 4], 2.5],
      [...a, 2.5],
    ]);
  const quads = [
    createRectangle(0, 0, 7, 5).map((corner) => [...corner, 0]),
    ...createWalls(createRectangle(0, 0, 7, 5)),
    ...createWalls(createRectangle(2.5, 1.5, 1, 1)),
  ];
  const vertices = quads.flatMap((quad, i) =>
    quad.map((point) => [...transform(point), i === 0 ? floorLabel : 1].join(' ')),
  );
  const path = join(createTempDirectory(), 'hall.ply');
  const lines = [
    `ply\nformat ascii 1.0\nelement vertex ${vertices.length}`,
    ...['x', 'y', 'z', labeled ? 'label' : 'other'].map((name) => `property float ${name}`),
    `element face ${faces ? quads.length : 0}\nproperty list uchar int vertex_indices\nend_header`,
    ...vertices,
    ...(faces ? quads.map((_, i) => [4, 4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3].join(' ')) : []),
  ];
  writeFileSync(path, lines.join('\n') + '\n');
  return path;
}

describe('a simulation in a mesh', () => {
  let device;
  before(async () => (device = await openDevice()));

  for (const [name, options, toUpright] of [
    ['with z up and no floor label', { floorLabel: 0 }, (point) => point],
    ['with y down', { transform: ([x, y, z]) => [x, -z, y] }, ([x, y, z]) => [x, z, -y]],
  ]) {
    it(`keeps the camera upright and clear of the walls in a hall ${name}`, async () => {
      const source = await openSimulation(device, { mesh: writeHall(options), size: [64, 48], sensor: 'clean' });
      for (const { pose } of source.poses) {
        const [x, y, z] = toUpright(pose.translation);
        assert.ok(Math.min(x, y, 7 - x, 5 - y, Math.max(Math.abs(x - 3), Math.abs(y - 2)) - 0.5) > 0.3);
        assert.ok(Math.abs(z - 1.45) < 0.2 && toUpright(rotateVector(pose, [0, 1, 0]))[2] < -0.7);
      }
      // Floor pixels, unprojected with the returned poses, lie in the floor plane.
      let checkedCount = 0;
      for (let index = 0; index < source.poses.length; index += 200) {
        const [{ depth, camera }, labels] = await Promise.all([source.readFrame(index), source.readLabels(index)]);
        const [i, { pose }] = [47 * 64 + 32, source.poses[index]];
        if (labels.data[i] === 1) continue;
        const ray = rotateVector(pose, [0.5 / camera.fx, 23.5 / camera.fy, 1]);
        assert.ok(Math.abs(toUpright(pose.translation)[2] + depth.data[i] * toUpright(ray)[2]) < 0.05);
        checkedCount++;
      }
      assert.ok(checkedCount > 2);
      source.close();
    });
  }

  it('reports why a mesh is invalid', async () => {
    for (const [options, message] of [
      [{ faces: false }, /hall.ply: it has no faces/],
      [{ labelled: false }, /no label/],
      [{ floorLabel: 93 }, /label 93.*NYU40/],
      [{ transform: (point) => point.map((value) => 100 * value) }, /700.0 x 500.0 x 250.0.*meters/],
      [{ transform: (point) => point.map((value) => value / 10) }, /no traversable floor/],
    ]) {
      await assert.rejects(openSimulation(device, { mesh: writeHall(options) }), message);
    }
  });

  it('covers most of a ScanNet scan, keeps clear of its surfaces, and has mostly valid depth', async function () {
    const mesh = requireTestData(this, 'scannet', 'scene0000_00');
    const source = await openSimulation(device, { mesh, size: [96, 72], sensor: 'clean' });
    const { positionsM, labels } = await readPly(join(mesh, 'scene0000_00_vh_clean_2.labels.ply'));
    assert.deepEqual(await source.readSurface(), { positionsM, labels });
    const cameraPositionsM = new Float32Array(source.poses.flatMap(({ pose }) => pose.translation));
    assert.ok(findNearestWithinRadius(positionsM, cameraPositionsM, 0.2).every((vertex) => vertex < 0));

    const [points, validFractions] = [[], []];
    const { width, fx, cx, cy } = source.camera;
    for (let index = 0; index < source.poses.length; index += 50) {
      const { data } = (await source.readFrame(index)).depth;
      const visiblePoints = [...data].flatMap((z, i) =>
        z > 0 ? [(((i % width) - cx) / fx) * z, ((Math.floor(i / width) - cy) / fx) * z, z] : [],
      );
      points.push(transformPoints(source.poses[index].pose, new Float32Array(visiblePoints)));
      validFractions.push(visiblePoints.length / 3 / data.length);
    }
    const cloud = new Float32Array(
      new Uint8Array(Buffer.concat(points.map(({ buffer }) => new Uint8Array(buffer)))).buffer,
    );
    const covered =
      findNearestWithinRadius(cloud, positionsM, 0.05).filter((point) => point >= 0).length / labels.length;
    const meanValidFraction = validFractions.reduce((sum, fraction) => sum + fraction) / validFractions.length;
    assert.ok(
      covered > 0.8 && meanValidFraction > 0.85,
      `${covered} of the vertices covered; ${meanValidFraction} of the pixels valid`,
    );
    source.close();
  });
});
