// Dead reckoning from wheel encoders, with calibration errors, noise and slip.
import type { OdometrySample } from '../../core/geometry/robot-sensors.js';
import { sampleGaussian } from './gaussian.js';
import { lerp } from './room/noise.js';
import { BASE_STEPS_PER_S, createPlanarPose, type BaseState } from './wheeled-trajectory.js';

const SAMPLES_PER_S = 50;
const STEPS_PER_SAMPLE = BASE_STEPS_PER_S / SAMPLES_PER_S;
const WHEEL_SEPARATION_M = 0.4;
/** Nominal relative errors of distance and of rotation, and the yaw drift in rad/m from unequal wheel radii. */
const CALIBRATION_ERRORS = [0.01, 0.01, 0.0035];
/** Variance of one wheel's measured travel in m², per meter that it rolls. */
const WHEEL_VARIANCE_M = 2e-6;
const MEAN_SLIP_INTERVAL_M = 15;
const SLIP_LENGTH_M = 0.3;
/** During a slip, the wheels roll farther than the base advances, by this ratio on average. */
const MEAN_SLIP_RATIO = 0.15;
/** Standard deviation of each wheel's slip ratio, relative to the mean of both wheels. */
const SLIP_ASYMMETRY = 0.1;
/** Variance of the coordinates that a planar base does not measure: z, roll, pitch and the lateral speed. */
const CONSTRAINED_VARIANCE = 1e-6;
/** Indices of x, y and yaw in a 6 x 6 covariance. */
const PLANAR_AXES = [0, 1, 5];

function createDiagonalCovariance(): Float64Array {
  return new Float64Array(36).map((_, index) => (index % 7 === 0 ? CONSTRAINED_VARIANCE : 0));
}

/**
 * Propagates the covariance of (x, y, yaw) and the three calibration errors, as a filter on the robot would. It knows
 * the statistics of the errors and not their values, and treats slip as white noise.
 */
class OdometryCovariance {
  #matrix = Array.from({ length: 6 }, (_, row) =>
    Array.from({ length: 6 }, (_, column) => (row === column && row >= 3 ? CALIBRATION_ERRORS[row - 3] ** 2 : 0)),
  );

  /** Adds one measured increment at the heading `yawRad`, and returns the pose and twist covariances. */
  propagate(distanceM: number, turnRad: number, yawRad: number) {
    const [cosine, sine] = [Math.cos(yawRad), Math.sin(yawRad)];
    const wheelTravelM = Math.max(Math.abs(distanceM), (Math.abs(turnRad) * WHEEL_SEPARATION_M) / 2);
    const slipVariance = ((MEAN_SLIP_RATIO * SLIP_LENGTH_M) ** 2 * Math.abs(distanceM)) / MEAN_SLIP_INTERVAL_M;
    const distanceVariance = (WHEEL_VARIANCE_M * wheelTravelM) / 2 + slipVariance;
    const turnVariance =
      (2 * WHEEL_VARIANCE_M * wheelTravelM + (2 * SLIP_ASYMMETRY) ** 2 * slipVariance) / WHEEL_SEPARATION_M ** 2;

    const applyTransition = ([x, y, yaw, scale, turnScale, drift]: number[]) => [
      x + distanceM * (cosine * scale - sine * yaw),
      y + distanceM * (sine * scale + cosine * yaw),
      yaw + turnRad * turnScale + distanceM * drift,
      scale,
      turnScale,
      drift,
    ];
    const product = this.#matrix.map(applyTransition);
    const matrix = (this.#matrix = product.map((_, column) => applyTransition(product.map((row) => row[column]))));
    const direction = [cosine, sine];
    for (const row of [0, 1])
      for (const column of [0, 1]) matrix[row][column] += distanceVariance * direction[row] * direction[column];
    matrix[2][2] += turnVariance;

    const [poseCovariance, twistCovariance] = [createDiagonalCovariance(), createDiagonalCovariance()];
    for (const [row, rowAxis] of PLANAR_AXES.entries())
      for (const [column, columnAxis] of PLANAR_AXES.entries())
        poseCovariance[6 * rowAxis + columnAxis] += matrix[row][column];
    twistCovariance[0] += distanceVariance * SAMPLES_PER_S ** 2;
    twistCovariance[35] += turnVariance * SAMPLES_PER_S ** 2;
    return { poseCovariance, twistCovariance };
  }
}

/**
 * Yields the odometry of the true `states`, in a frame whose origin is the first of them. A twist is the mean since the
 * previous sample. `errorScale` multiplies all errors, so 0 gives exact encoders.
 */
export function* simulateWheelOdometry(
  states: readonly BaseState[],
  random: () => number,
  errorScale = 1,
): Generator<OdometrySample> {
  // The magnitudes are bounded below, so that no seed gives a calibrated robot.
  const [scaleError, turnScaleError, driftRadPerM] = CALIBRATION_ERRORS.map(
    (nominal) => errorScale * nominal * lerp(0.5, 1.5, random()) * (random() < 0.5 ? -1 : 1),
  );
  const covariance = new OdometryCovariance();
  let [xM, yM, yawRad, remainingSlipM] = [0, 0, 0, 0];
  let slipRatios = [0, 0];
  for (let step = 0; step < states.length; step += STEPS_PER_SAMPLE) {
    const [from, to] = [states[Math.max(0, step - STEPS_PER_SAMPLE)], states[step]];
    const trueDistanceM = Math.hypot(to.xM - from.xM, to.yM - from.yM);
    const trueTurnRad = to.yawRad - from.yawRad;
    remainingSlipM -= trueDistanceM;
    if (random() < trueDistanceM / MEAN_SLIP_INTERVAL_M) {
      const [meanRatio, asymmetry] = [
        MEAN_SLIP_RATIO * lerp(0.5, 1.5, random()),
        SLIP_ASYMMETRY * sampleGaussian(random),
      ];
      slipRatios = [meanRatio * (1 - asymmetry), meanRatio * (1 + asymmetry)];
      remainingSlipM = SLIP_LENGTH_M;
    }
    const [leftM, rightM] = [-1, 1].map((side, wheel) => {
      const travelM = trueDistanceM + (side * trueTurnRad * WHEEL_SEPARATION_M) / 2;
      const slipM = remainingSlipM > 0 ? slipRatios[wheel] * trueDistanceM : 0;
      return travelM + errorScale * (slipM + Math.sqrt(WHEEL_VARIANCE_M * Math.abs(travelM)) * sampleGaussian(random));
    });
    const distanceM = ((1 + scaleError) * (leftM + rightM)) / 2;
    const turnRad = ((1 + turnScaleError) * (rightM - leftM)) / WHEEL_SEPARATION_M + driftRadPerM * distanceM;
    const meanYawRad = yawRad + turnRad / 2;
    xM += distanceM * Math.cos(meanYawRad);
    yM += distanceM * Math.sin(meanYawRad);
    yawRad += turnRad;
    yield {
      stampS: step / BASE_STEPS_PER_S,
      odomFromBase: createPlanarPose(xM, yM, yawRad),
      linearMPerS: [distanceM * SAMPLES_PER_S, 0, 0],
      angularRadPerS: [0, 0, turnRad * SAMPLES_PER_S],
      ...covariance.propagate(distanceM, turnRad, meanYawRad),
    };
  }
}
