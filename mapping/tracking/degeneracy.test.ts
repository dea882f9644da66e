// Tracking in scenes that leave directions of motion unobserved.
import assert from 'node:assert/strict';
import { d } from 'typegpu';
import { openDevice } from '../../compute/gpu/device.js';
import { computePoseDistance } from '../../core/geometry/pose.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { createCameraPose, renderFrame } from '../box-room.fixture.js';
import { SurfelMapper } from '../mapper.js';
import { computeObservableProjector, createScaledIdentity } from './observability.js';

const CAMERA = { width: 128, height: 96, fx: 68, fy: 68, cx: 63.5, cy: 47.5 };
const CORRIDOR = { minCorner: [-30, -1, 0], maxCorner: [30, 1, 2.5] };
const OPEN_FLOOR = { minCorner: [-30, -30, 0], maxCorner: [30, 30, 30] };
const RATE_HZ = 15;
const getDrivingPose = (distanceM) => createCameraPose([distanceM, 0, 0.4], 0, 0.17);

describe('degenerate tracking', () => {
  let device;
  before(async () => (device = await openDevice()));

  /** `getStep(index)` returns the true `pose`, the optional `odometry` pose, and options for `renderFrame`. */
  async function trackSequence(poses, frameCount, getStep) {
    const mapper = new SurfelMapper(device, { poses, maxDepthM: 5, labelSet: LABEL_SETS.nyu40, lockstep: true });
    const results = [];
    for (let index = 0; index < frameCount; index++) {
      const { pose, odometry, ...scene } = getStep(index);
      const options = { camera: CAMERA, room: CORRIDOR, blocks: [], gain: 0, noiseM: 0.002, ...scene };
      results.push(await mapper.processFrame(renderFrame(pose, index / RATE_HZ, options), odometry, pose));
    }
    const { edges } = mapper.graph;
    await mapper.close();
    return { results, edges, positionsM: results.map(({ mapFromCamera }) => mapFromCamera.translation) };
  }

  for (const noiseM of [0, 0.005]) {
    it(`follows odometry along a textureless corridor and corrects it across, with ${noiseM} m of noise`, async () => {
      const { results, positionsM, edges } = await trackSequence('prior', 16, (index) => ({
        pose: getDrivingPose(0.04 * index),
        odometry: createCameraPose([0.041 * index, 0.002 * index, 0.4], 0.001 * index, 0.17),
        noiseM,
      }));
      const [x, y, z] = positionsM.at(-1);
      assert.ok(Math.abs(x - 0.041 * 15) < 0.003 && Math.hypot(y, z - 0.4) < 0.005, `${[x, y, z]}`);
      assert.ok(results.slice(1).every(({ isDegenerate }) => isDegenerate));
      // Keyframes are 7 frames, or 0.287 m of odometry, apart.
      assert.deepEqual(
        edges.map(({ unobservedDriftM }) => unobservedDriftM.toFixed(3)),
        ['0.014', '0.014'],
      );
    });
  }

  it('follows odometry in yaw and horizontal translation over a textureless floor', async () => {
    const getPose = (index) => createCameraPose([0.03 * index, 0.01 * index, 0.6], 0.02 * index, 0.7);
    const { results } = await trackSequence('prior', 10, (index) => ({
      pose: getPose(index),
      odometry: getPose(index),
      room: OPEN_FLOOR,
    }));
    const error = computePoseDistance(results.at(-1).mapFromCamera, getPose(9));
    assert.ok(error.distanceM < 0.002 && error.angleRad < 0.001, JSON.stringify(error));
  });

  it('overrides slipping wheels in a textured corridor', async () => {
    const { results, positionsM } = await trackSequence('prior', 10, (index) => ({
      pose: getDrivingPose(0.02 * index),
      odometry: getDrivingPose(0.04 * index),
      gain: 1,
    }));
    assert.ok(Math.abs(positionsM.at(-1)[0] - 0.18) < 0.01, `${positionsM.at(-1)}`);
    assert.ok(!results.some(({ isDegenerate }) => isDegenerate));
  });

  it('does not accelerate along a textureless corridor without odometry', async () => {
    const { positionsM } = await trackSequence('track', 16, (index) => ({ pose: getDrivingPose(0.04 * index) }));
    assert.ok(Math.hypot(...positionsM.at(-1).slice(0, 2)) < 0.01, `${positionsM.at(-1)}`);
  });

  it('extrapolates a decaying velocity once the end wall of a corridor is out of view', async () => {
    const { positionsM } = await trackSequence('track', 22, (index) => ({
      pose: getDrivingPose(0.04 * index),
      room: index < 5 ? { ...CORRIDOR, maxCorner: [2, 1, 2.5] } : CORRIDOR,
    }));
    const getStepM = (index) => positionsM[index][0] - positionsM[index - 1][0];
    assert.ok(Math.abs(getStepM(5) - 0.04) < 0.003, `${getStepM(5)}`);
    // One second at a time constant of two seconds.
    assert.ok(Math.abs(getStepM(21) / getStepM(6) - Math.exp(-0.5)) < 0.05, `${[getStepM(6), getStepM(21)]}`);
  });
});

describe('computeObservableProjector', () => {
  const getDiagonal = (information) =>
    computeObservableProjector(information, createScaledIdentity(100)).columns.map((column, axis) =>
      Math.abs(Math.round(column[axis])),
    );

  it('keeps the directions whose information exceeds the noise', () => {
    assert.deepEqual(getDiagonal(d.mat3x3f(1e4, 0, 0, 0, 10, 0, 0, 0, 1e3)), [1, 0, 1]);
  });

  it('observes nothing, instead of overflowing, if rounding has made the information indefinite', () => {
    assert.deepEqual(getDiagonal(d.mat3x3f(1e4, 0, 0, 0, -90, 0, 0, 0, 1e3)), [0, 0, 0]);
  });
});
