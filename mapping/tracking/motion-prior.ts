// Noise models of the motion priors. Each gives the standard deviation of a predicted pose relative to the last pose.
import { Matrix } from 'ml-matrix';
import { computePoseDistance, createPose, IDENTITY, type Pose, type Vec3 } from '../../core/geometry/pose.js';
import type { Observation } from './normal-equations.js';
import { getUnobservedProjector } from './registration-checks.js';
import type { PosePrior, RegistrationResult } from './tracker.js';

/** Error of a robot's odometry per meter traveled and per radian rotated. */
export const ODOMETRY_ERROR_RATIO = 0.05;
/** Error of a robot's odometry in any step, from vibration, timestamp jitter and the last pose's own error. */
const ODOMETRY_STEP_SIGMA = { distanceM: 0.005, angleRad: 0.005 };
/** Standard deviations of a handheld camera's change in velocity between frames. */
const VELOCITY_SIGMA = { mPerS: 0.5, radPerS: 1 };
/** Time constant with which a velocity that is no longer observed decays. */
const VELOCITY_DECAY_S = 2;

/** Returns the prior at `mapFromCamera`, which was predicted from the `motion` that a robot's odometry measured. */
export function createOdometryPrior(mapFromCamera: Pose, motion: Pose): PosePrior {
  const { distanceM, angleRad } = computePoseDistance(IDENTITY, motion);
  const motionSigma = ODOMETRY_ERROR_RATIO * (distanceM + angleRad);
  return {
    mapFromCamera,
    sigmaM: ODOMETRY_STEP_SIGMA.distanceM + motionSigma,
    sigmaRad: ODOMETRY_STEP_SIGMA.angleRad + motionSigma,
  };
}

/** Returns the prior at `mapFromCamera`, which was extrapolated over `durationS` from earlier poses. */
export function createExtrapolationPrior(mapFromCamera: Pose, durationS: number): PosePrior {
  return {
    mapFromCamera,
    sigmaM: ODOMETRY_STEP_SIGMA.distanceM + VELOCITY_SIGMA.mPerS * Math.abs(durationS),
    sigmaRad: ODOMETRY_STEP_SIGMA.angleRad + VELOCITY_SIGMA.radPerS * Math.abs(durationS),
  };
}

/**
 * Shrinks `motion`, which took `durationS`, along the directions that `registration` did not observe. Extrapolating the
 * result therefore covers a bounded distance, even if the camera has stopped.
 */
export function decayUnobservedMotion(motion: Pose, durationS: number, registration: RegistrationResult): Pose {
  const decayVector = (observation: Observation, vector: Vec3) =>
    Matrix.eye(3)
      .add(getUnobservedProjector(observation).mul(Math.expm1(-durationS / VELOCITY_DECAY_S)))
      .mmul(Matrix.columnVector(vector))
      .to1DArray() as Vec3;
  const [x, y, z, w] = motion.rotation;
  return createPose(decayVector(registration.observedTranslation, motion.translation), [
    ...decayVector(registration.observedRotation, [x, y, z]),
    w,
  ]);
}
