// A consumer-grade MEMS gyroscope and accelerometer on a wheeled base.
import { createPose, invertPose, rotateVector, type Vec3 } from '../../core/geometry/pose.js';
import type { ImuSample } from '../../core/geometry/robot-sensors.js';
import { sampleGaussian } from './gaussian.js';
import { BASE_STEPS_PER_S, type BaseState } from './wheeled-trajectory.js';

/** The IMU is off center and upside down, with x to the left, so a consumer that ignores TF gets wrong values. */
export const BASE_FROM_IMU = createPose([-0.1, 0.05, 0.15], [1, 1, 0, 0]);
const IMU_FROM_BASE = invertPose(BASE_FROM_IMU);
const SAMPLES_PER_S = 200;
const GRAVITY_M_PER_S2 = 9.80665;

/** Standard deviations per axis: of one sample's white noise, of the initial bias, and of the bias change in 1 s. */
interface InertialErrors {
  readonly noise: number;
  readonly initialBias: number;
  readonly biasWalk: number;
}

const GYROSCOPE_ERRORS_RAD_PER_S: InertialErrors = { noise: 0.003, initialBias: 0.002, biasWalk: 2e-5 };
const ACCELEROMETER_ERRORS_M_PER_S2: InertialErrors = { noise: 0.03, initialBias: 0.03, biasWalk: 5e-4 };

/** Returns a function that converts consecutive true vectors in the base's axes to measurements in the IMU's. */
function createInertialSensor(
  { noise, initialBias, biasWalk }: InertialErrors,
  random: () => number,
  errorScale: number,
): (trueVector: Vec3) => Vec3 {
  const bias = [0, 1, 2].map(() => initialBias * sampleGaussian(random));
  return (trueVector) =>
    rotateVector(IMU_FROM_BASE, trueVector).map((value, axis) => {
      bias[axis] += (biasWalk / Math.sqrt(SAMPLES_PER_S)) * sampleGaussian(random);
      return value + errorScale * (bias[axis] + noise * sampleGaussian(random));
    }) as Vec3;
}

/** Yields the IMU samples of the true `states`. `errorScale` multiplies bias and noise, so 0 gives an exact IMU. */
export function* simulateImu(states: readonly BaseState[], random: () => number, errorScale = 1): Generator<ImuSample> {
  const measureAngularVelocity = createInertialSensor(GYROSCOPE_ERRORS_RAD_PER_S, random, errorScale);
  const measureSpecificForce = createInertialSensor(ACCELEROMETER_ERRORS_M_PER_S2, random, errorScale);
  const [leverXM, leverYM] = BASE_FROM_IMU.translation;
  for (let step = 0; step < states.length; step += BASE_STEPS_PER_S / SAMPLES_PER_S) {
    const { speedMPerS, yawRateRadPerS, accelerationMPerS2, yawAccelerationRadPerS2 } = states[step];
    yield {
      stampS: step / BASE_STEPS_PER_S,
      angularRadPerS: measureAngularVelocity([0, 0, yawRateRadPerS]),
      angularVariance: GYROSCOPE_ERRORS_RAD_PER_S.noise ** 2,
      // The acceleration of the base's origin, plus the tangential and centripetal terms of the lever arm.
      specificForceMPerS2: measureSpecificForce([
        accelerationMPerS2 - yawAccelerationRadPerS2 * leverYM - yawRateRadPerS ** 2 * leverXM,
        speedMPerS * yawRateRadPerS + yawAccelerationRadPerS2 * leverXM - yawRateRadPerS ** 2 * leverYM,
        GRAVITY_M_PER_S2,
      ]),
      specificForceVariance: ACCELEROMETER_ERRORS_M_PER_S2.noise ** 2,
    };
  }
}
