// The true motion of a differential-drive base that follows a route on a flat floor.
import { createPose, type Pose } from '../../core/geometry/pose.js';
import { createSmoothNoise } from './handheld-trajectory.js';
import { lerp, smoothStep } from './room/noise.js';
import type { RoutePoint } from './world.js';

/** A common multiple of the rates of the camera, the odometry and the IMU. */
export const BASE_STEPS_PER_S = 600;
const STEP_S = 1 / BASE_STEPS_PER_S;
const STANDSTILL_S = 0.5;
const CRUISE_M_PER_S = 0.7;
const MAX_TURN_RAD_PER_S = 0.7;
const STEERING_GAIN_PER_S = 1.6;
/** The base steers toward the point of the route that is this far ahead. */
const LOOK_AHEAD_M = 0.5;
/** The base advances to the next segment this far before the end of the current one. */
const CORNER_DISTANCE_M = 0.3;
const LATERAL_DEVIATION_M = 0.05;
/** Commands pass through two first-order lags with this time constant, so the acceleration is continuous. */
const LAG_S = 0.12;
const FULL_TURN_RAD = 2 * Math.PI;

/** The state of the base, whose x axis points forward. `yawRad` is unwrapped. */
export interface BaseState {
  readonly xM: number;
  readonly yM: number;
  readonly yawRad: number;
  readonly speedMPerS: number;
  readonly yawRateRadPerS: number;
  readonly accelerationMPerS2: number;
  readonly yawAccelerationRadPerS2: number;
  /** Number of route segments completed, including the fraction of the current one. */
  readonly routeProgress: number;
}

export const createPlanarPose = (xM: number, yM: number, yawRad: number): Pose =>
  createPose([xM, yM, 0], [0, 0, Math.sin(yawRad / 2), Math.cos(yawRad / 2)]);

/** Returns `worldFromBase` at `timeS`, from one state per step. The time is clamped to the range of `states`. */
export function interpolateBasePose(states: readonly BaseState[], timeS: number): Pose {
  const step = Math.min(states.length - 1, Math.max(0, timeS * BASE_STEPS_PER_S));
  const [from, to] = [states[Math.floor(step)], states[Math.ceil(step)]];
  const [xM, yM, yawRad] = (['xM', 'yM', 'yawRad'] as const).map((key) => lerp(from[key], to[key], step % 1));
  return createPlanarPose(xM, yM, yawRad);
}

/** Yields one state per step, endlessly, for a pure pursuit controller on the cyclic `route`. */
export function* followRoute(route: readonly RoutePoint[], random: () => number): Generator<BaseState, never> {
  const sampleLateralNoise = createSmoothNoise(random);
  let { xM, yM } = route[0];
  let yawRad = Math.atan2(route[1].yM - yM, route[1].xM - xM);
  let [speedMPerS, yawRateRadPerS, laggedSpeedMPerS, laggedYawRateRadPerS] = [0, 0, 0, 0];
  let [segmentIndex, remainingSpinRad] = [0, 0];
  for (let step = 0; ; step++) {
    const timeS = step * STEP_S;
    const [from, to] = [route[segmentIndex % route.length], route[(segmentIndex + 1) % route.length]];
    const lengthM = Math.hypot(to.xM - from.xM, to.yM - from.yM);
    const [directionX, directionY] = [(to.xM - from.xM) / lengthM, (to.yM - from.yM) / lengthM];
    const alongM = (xM - from.xM) * directionX + (yM - from.yM) * directionY;
    const leftM = (yM - from.yM) * directionX - (xM - from.xM) * directionY;
    const targetYawRad =
      Math.atan2(directionY, directionX) +
      Math.atan2(LATERAL_DEVIATION_M * sampleLateralNoise(timeS / 4) - leftM, LOOK_AHEAD_M);
    const yawErrorRad = Math.atan2(Math.sin(targetYawRad - yawRad), Math.cos(targetYawRad - yawRad));

    let speedCommandMPerS =
      CRUISE_M_PER_S *
      smoothStep(1.2, 0.1, Math.abs(yawErrorRad)) *
      lerp(0.5, 1, smoothStep(CORNER_DISTANCE_M, 1, lengthM - alongM));
    let yawRateCommandRadPerS =
      MAX_TURN_RAD_PER_S * Math.tanh((STEERING_GAIN_PER_S * yawErrorRad) / MAX_TURN_RAD_PER_S);
    if (timeS < STANDSTILL_S) [speedCommandMPerS, yawRateCommandRadPerS] = [0, 0];
    else if (remainingSpinRad > 0) [speedCommandMPerS, yawRateCommandRadPerS] = [0, MAX_TURN_RAD_PER_S];

    const accelerationMPerS2 = (laggedSpeedMPerS - speedMPerS) / LAG_S;
    const yawAccelerationRadPerS2 = (laggedYawRateRadPerS - yawRateRadPerS) / LAG_S;
    const routeProgress = segmentIndex + Math.max(0, alongM / lengthM);
    yield { xM, yM, yawRad, speedMPerS, yawRateRadPerS, accelerationMPerS2, yawAccelerationRadPerS2, routeProgress };

    // Second-order integration keeps the poses consistent with the reported velocities and accelerations.
    laggedSpeedMPerS += ((speedCommandMPerS - laggedSpeedMPerS) / LAG_S) * STEP_S;
    laggedYawRateRadPerS += ((yawRateCommandRadPerS - laggedYawRateRadPerS) / LAG_S) * STEP_S;
    const distanceM = (speedMPerS + (accelerationMPerS2 * STEP_S) / 2) * STEP_S;
    const turnRad = (yawRateRadPerS + (yawAccelerationRadPerS2 * STEP_S) / 2) * STEP_S;
    xM += distanceM * Math.cos(yawRad + turnRad / 2);
    yM += distanceM * Math.sin(yawRad + turnRad / 2);
    yawRad += turnRad;
    speedMPerS += accelerationMPerS2 * STEP_S;
    yawRateRadPerS += yawAccelerationRadPerS2 * STEP_S;

    if (remainingSpinRad > 0) remainingSpinRad -= turnRad;
    else if (lengthM - alongM < CORNER_DISTANCE_M) {
      segmentIndex++;
      if (to.spins) remainingSpinRad = FULL_TURN_RAD;
    }
  }
}
