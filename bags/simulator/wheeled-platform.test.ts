import assert from 'node:assert/strict';
import { mat3, quat, vec3 } from 'gl-matrix';
import { composePoses, computePoseDistance, invertPose, rotateVector } from '../../core/geometry/pose.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { BASE_FROM_IMU, simulateImu } from './imu.js';
import { simulateWheelOdometry } from './wheel-odometry.js';
import { planWheeledTimeline } from './wheeled-platform.js';
import { BASE_STEPS_PER_S, followRoute, interpolateBasePose } from './wheeled-trajectory.js';

const ROUTE = [
  { xM: 1, yM: 2 },
  { xM: 5, yM: 5, spins: true },
  { xM: 1, yM: 8 },
  { xM: -3, yM: 5 },
];
const DURATION_S = 40;

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const computeDeviation = (values, mean = computeMean(values)) =>
  Math.sqrt(computeMean(values.map((value) => (value - mean) ** 2)));
const getYawRad = ({ rotation }) => 2 * Math.atan2(rotation[2], rotation[3]);

describe('the wheeled platform', () => {
  const states = followRoute(ROUTE, createSeededRandom(1))
    .take(DURATION_S * BASE_STEPS_PER_S + 1)
    .toArray();
  const getOdomFromTrueBase = (timeS) =>
    composePoses(invertPose(interpolateBasePose(states, 0)), interpolateBasePose(states, timeS));

  it('has exact odometry that equals the true path, both as poses and as integrated twists', () => {
    let [xM, yM, yawRad] = [0, 0, 0];
    for (const sample of simulateWheelOdometry(states, createSeededRandom(1), 0)) {
      const expected = getOdomFromTrueBase(sample.stampS);
      const { distanceM, angleRad } = computePoseDistance(sample.odomFromBase, expected);
      assert.ok(distanceM < 1e-3 && angleRad < 1e-5, `${distanceM} m at ${sample.stampS} s`);
      const [stepM, turnRad] = [sample.linearMPerS[0] / 50, sample.angularRadPerS[2] / 50];
      xM += stepM * Math.cos(yawRad + turnRad / 2);
      yM += stepM * Math.sin(yawRad + turnRad / 2);
      yawRad += turnRad;
      assert.ok(vec3.distance([xM, yM, 0], expected.translation) < 1e-3);
    }
    assert.ok(yawRad > 3 * Math.PI, 'the path includes the full turn and the corners');
  });

  it('has an exact IMU whose strapdown integration gives the true path of the IMU', () => {
    const getWorldFromImu = (timeS) => composePoses(interpolateBasePose(states, timeS), BASE_FROM_IMU);
    const pose = structuredClone(getWorldFromImu(0));
    const velocity = [0, 0, 0];
    const getAcceleration = (sample) => vec3.add([], rotateVector(pose, sample.specificForceMPerS2), [0, 0, -9.80665]);
    const samples = simulateImu(states, createSeededRandom(1), 0).toArray();
    for (const [index, sample] of samples.slice(1).entries()) {
      const previous = samples[index];
      const stepS = sample.stampS - previous.stampS;
      const startAcceleration = getAcceleration(previous);
      const rate = vec3.lerp([], previous.angularRadPerS, sample.angularRadPerS, 0.5);
      const increment = quat.setAxisAngle([], vec3.normalize([], rate), stepS * vec3.length(rate));
      quat.multiply(pose.rotation, pose.rotation, increment);
      const acceleration = vec3.lerp([], startAcceleration, getAcceleration(sample), 0.5);
      vec3.scaleAndAdd(pose.translation, pose.translation, velocity, stepS);
      vec3.scaleAndAdd(pose.translation, pose.translation, acceleration, stepS ** 2 / 2);
      vec3.scaleAndAdd(velocity, velocity, acceleration, stepS);
      const { distanceM, angleRad } = computePoseDistance(pose, getWorldFromImu(sample.stampS));
      assert.ok(distanceM < 0.03 && angleRad < 1e-3, `${distanceM} m and ${angleRad} rad at ${sample.stampS} s`);
    }
  });

  it('has IMU noise of the published variance, around a bias that differs by seed', () => {
    const exactSamples = simulateImu(states, createSeededRandom(1), 0).take(2000).toArray();
    for (const [key, varianceKey, expectedBias] of [
      ['angularRadPerS', 'angularVariance', 0.002],
      ['specificForceMPerS2', 'specificForceVariance', 0.03],
    ]) {
      const biases = [1, 2, 3, 4, 5, 6].flatMap((seed) => {
        const samples = simulateImu(states, createSeededRandom(seed)).take(2000).toArray();
        return [0, 1, 2].map((axis) => {
          const errors = samples.map((sample, index) => sample[key][axis] - exactSamples[index][key][axis]);
          assert.ok(Math.abs(computeDeviation(errors) / Math.sqrt(samples[0][varianceKey]) - 1) < 0.07);
          return computeMean(errors);
        });
      });
      assert.ok(Math.abs(computeDeviation(biases, 0) / expectedBias - 1) < 0.4);
    }
  });

  it('has odometry that drifts and slips, by as much as its pose covariance states', () => {
    const expected = getOdomFromTrueBase(DURATION_S);
    const exactSpeeds = simulateWheelOdometry(states, createSeededRandom(1), 0)
      .map(({ linearMPerS }) => linearMPerS[0])
      .toArray();
    const runs = Array.from({ length: 30 }, (_, seed) => {
      const samples = simulateWheelOdometry(states, createSeededRandom(seed)).toArray();
      const { odomFromBase, poseCovariance } = samples.at(-1);
      const [xM, yM] = vec3.subtract([], odomFromBase.translation, expected.translation);
      const error = [xM, yM, getYawRad(odomFromBase) - getYawRad(expected)];
      const information = mat3.invert(
        [],
        [0, 1, 5, 6, 7, 11, 30, 31, 35].map((index) => poseCovariance[index]),
      );
      return {
        errorM: Math.hypot(xM, yM),
        normalizedErrorSquared: vec3.dot(error, vec3.transformMat3([], error, information)),
        hasSlipped: samples.some(({ linearMPerS }, index) => linearMPerS[0] - exactSpeeds[index] > 0.06),
      };
    });
    const [meanErrorM, meanNormalizedErrorSquared, slipFraction] = Object.keys(runs[0]).map((key) =>
      computeMean(runs.map((run) => run[key])),
    );
    assert.ok(meanErrorM > 0.2 && meanErrorM < 1.5, `${meanErrorM} m`);
    // The expected value is the number of degrees of freedom, 3.
    assert.ok(meanNormalizedErrorSquared > 2 && meanNormalizedErrorSquared < 4.5, `${meanNormalizedErrorSquared}`);
    assert.ok(slipFraction > 0.4 && slipFraction < 0.95, `${slipFraction}`);
  });

  it('applies the mount error to the true camera, and not to the published mount or the odometry', () => {
    const [exact, tilted] = [0, 2].map((mountErrorDeg) =>
      planWheeledTimeline(ROUTE, { frames: 90, covers: 0, mountErrorDeg }, createSeededRandom(5)),
    );
    const getPitchDeg = (pose) => (-Math.asin(rotateVector(pose, [0, 0, 1])[2]) * 180) / Math.PI;
    const pitchesDeg = [exact.poses[89].pose, tilted.poses[89].pose, tilted.robot.baseFromCamera].map(getPitchDeg);
    assert.deepEqual(
      pitchesDeg.map((value) => value.toFixed(4)),
      ['8.0000', '10.0000', '8.0000'],
    );
    assert.deepEqual(tilted.robot.readOdometry().toArray(), exact.robot.readOdometry().toArray());
  });
});
