import assert from 'node:assert/strict';
import { openDevice } from '../compute/gpu/device.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { BODY_FROM_OPTICAL, composePoses, createPose } from '../core/geometry/pose.js';
import { createCameraPose, renderFrame } from './box-room.fixture.js';
import { SurfelMapper } from './mapper.js';
import { estimateMotion, OdometryAccumulator } from './odometry-covariance.js';

const BASE_FROM_CAMERA = createCameraPose([0.2, 0, 1.2], 0, 0.4);
const createPlanarPose = (x, y, yaw) => createPose([x, y, 0], [0, 0, Math.sin(yaw / 2), Math.cos(yaw / 2)]);

describe('estimateMotion', () => {
  it('reports the twist of the base frame, and a covariance that grows with distance', () => {
    const odometer = new OdometryAccumulator();
    // A circle of radius 2 m at 1 m/s.
    const estimates = [0, 0.02, 0.04, 0.06].map((timeS) => {
      const odomFromBase = createPlanarPose(2 * Math.sin(1 + timeS / 2), -2 * Math.cos(1 + timeS / 2), 1 + timeS / 2);
      return estimateMotion(
        odometer.addPose(timeS, composePoses(odomFromBase, BASE_FROM_CAMERA), {}),
        BASE_FROM_CAMERA,
      );
    });
    const { linearMPerS, angularRadPerS } = estimates[3];
    [...linearMPerS, ...angularRadPerS].forEach((rate, i) =>
      assert.ok(Math.abs(rate - [1, 0, 0, 0, 0, 0.5][i]) < 0.01),
    );
    assert.ok(estimates[0].twistCovariance[0] >= 1e6);
    assert.ok(estimates[3].poseCovariance[0] > estimates[1].poseCovariance[0]);
  });

  it('reports high variance parallel to a textureless wall, and low variance along its normal', async () => {
    const mapper = new SurfelMapper(await openDevice('auto'), {
      poses: 'track',
      maxDepthM: 5,
      labelSet: LABEL_SETS.nyu40,
    });
    const renderWall = (stampS) => renderFrame(createCameraPose([1.2, 0, 1.2], 0, 0), stampS, { blocks: [], gain: 0 });
    await mapper.processFrame(renderWall(0));
    const pose = await mapper.processFrame(renderWall(0.1));
    await mapper.close();
    const { poseCovariance } = estimateMotion(
      new OdometryAccumulator().addPose(0.1, BODY_FROM_OPTICAL, pose),
      BODY_FROM_OPTICAL,
    );
    const [x, y, z, roll, pitch, yaw] = [0, 1, 2, 3, 4, 5].map((i) => Math.sqrt(poseCovariance[7 * i]));
    assert.ok(x < 0.002 && Math.max(pitch, yaw) < 0.01, `${[x, pitch, yaw]}`);
    assert.ok(Math.min(y, z, roll) > 0.05, `${[y, z, roll]}`);
  });
});
