import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { openDevice } from '../../compute/gpu/device.js';
import { computePoseDistance } from '../../core/geometry/pose.js';
import { getIntensity, getDistanceToSurface, getPoints, getSweepPose } from '../box-room.fixture.js';
import { readMapFile } from './map-file.js';
import { readMapScene } from './map-scene.js';

// Two checkpoints of the box room at 44 x 33 pixels. Every later release must open this file; never regenerate it.
const FORMAT_1 = fileURLToPath(new URL('../../../mapping/storage/format-1.semfuse', import.meta.url));

describe('a map stored in format 1', () => {
  it('loads all surfels, colors, labels, keyframes and frames', async () => {
    const { cloud, views, labelSet } = await readMapScene(await openDevice(), FORMAT_1);
    assert.deepEqual([cloud.labels.length, views.length, labelSet.name], [2033, 2, 'nyu40']);
    const points = getPoints(cloud);
    const getFraction = (predicate) => points.filter(predicate).length / points.length;
    assert.ok(getFraction((point) => getDistanceToSurface(point) < 0.02) > 0.95);
    assert.ok(getFraction((point, index) => Math.abs(cloud.colors[3 * index] - 255 * getIntensity(point)) < 15) > 0.9);
    assert.ok(getFraction((point, index) => point[2] < 0.01 === (cloud.labels[index] === 2)) > 0.9);
    assert.ok(computePoseDistance(views[0].worldFromCamera, getSweepPose(0)).distanceM < 1e-9);
    assert.equal((await views[0].read()).depth.data.filter((depthM) => depthM > 1).length, 44 * 33);
    assert.deepEqual(
      (await readMapFile(FORMAT_1)).frames.map(({ stampS }) => stampS),
      [0, 10 / 30, 20 / 30],
    );
  });
});
