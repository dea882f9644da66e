// Twist and covariance of the mapper's odometry. docs/robot.md states the noise model.
import { inverse, Matrix } from 'ml-matrix';
import {
  composePoses,
  invertPose,
  rotateVector,
  computePoseDistance,
  type MotionEstimate,
  type Pose,
  type StampedPose,
  type Vec3,
} from '../core/geometry/pose.js';
import type { TrackedCameraPose } from './mapper.js';
import { EFFECTIVE_SAMPLE_COUNT } from './tracking/normal-equations.js';
import { getUnobservedProjector } from './tracking/registration-checks.js';

/** Variance along a direction that the scene does not constrain, in m² and rad². */
const UNCONSTRAINED_VARIANCE = 0.1 ** 2;
/** Variance of a step without an ICP result, such as one taken from the source poses. */
const SOURCE_POSE_VARIANCE = 0.01 ** 2;
/** ROS convention for an unknown value. */
const UNKNOWN_VARIANCE = 1e6;
/** Drift in meters and radians per meter traveled or radian rotated. */
const DRIFT_RATIO = 0.01;

const AXES: Vec3[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
const createDiagonal = (variance: number): Matrix => Matrix.eye(6, 6, variance);
const propagateCovariance = (jacobian: Matrix, covariance: Matrix): Matrix =>
  jacobian.mmul(covariance).mmul(jacobian.transpose());

/**
 * Returns the SE(3) adjoint, which maps a (translation, rotation) perturbation from the pose's child frame to its
 * parent.
 */
function computeAdjoint(pose: Pose): Matrix {
  const rotation = new Matrix(AXES.map((axis) => rotateVector(pose, axis))).transpose();
  const [x, y, z] = pose.translation;
  const skew = new Matrix([
    [0, -z, y],
    [z, 0, -x],
    [-y, x, 0],
  ]);
  return Matrix.zeros(6, 6)
    .setSubMatrix(rotation, 0, 0)
    .setSubMatrix(rotation, 3, 3)
    .setSubMatrix(skew.mmul(rotation), 0, 3);
}

/** Returns the 6 x 6 camera-frame pose covariance from the ICP information matrix, and from the prior along unobserved directions. */
function computePoseCovariance({
  information,
  observedTranslation,
  observedRotation,
  priorSigma,
}: NonNullable<TrackedCameraPose['registration']>): Matrix {
  const getBlock = (row: number) => new Matrix(information.slice(row, row + 3).map(({ x, y, z }) => [x, y, z]));
  const matrix = Matrix.zeros(6, 6)
    .setSubMatrix(getBlock(0), 0, 0)
    .setSubMatrix(getBlock(3), 3, 0)
    .setSubMatrix(getBlock(3).transpose(), 0, 3)
    .setSubMatrix(getBlock(6), 3, 3);
  const symmetric = Matrix.add(matrix, matrix.transpose()).mul(EFFECTIVE_SAMPLE_COUNT / 2);
  const imageCovariance = inverse(symmetric.add(createDiagonal(1 / UNCONSTRAINED_VARIANCE)));
  const unobserved = Matrix.zeros(6, 6)
    .setSubMatrix(getUnobservedProjector(observedTranslation), 0, 0)
    .setSubMatrix(getUnobservedProjector(observedRotation), 3, 3);
  const priorCovariance = Matrix.diag([priorSigma.x, priorSigma.y].flatMap((sigma) => AXES.map(() => sigma ** 2)));
  return propagateCovariance(Matrix.eye(6).sub(unobserved), imageCovariance).add(
    propagateCovariance(unobserved, priorCovariance),
  );
}

function computeSo3Log({ rotation: [x, y, z, w] }: Pose): Vec3 {
  const sine = Math.hypot(x, y, z);
  const scale = sine > 0 ? (2 * Math.sign(w || 1) * Math.atan2(sine, Math.abs(w))) / sine : 0;
  return [scale * x, scale * y, scale * z];
}

/** The camera motion between two consecutive poses. */
export interface OdometryStep {
  readonly odomFromCamera: Pose;
  readonly odomFromLastCamera: Pose;
  /** 0 if the motion is unknown. */
  readonly durationS: number;
  readonly driftVariance: number;
  readonly registration: TrackedCameraPose['registration'];
}

/** Accumulates path length and relocalizations into an odometry drift variance. */
export class OdometryAccumulator {
  last: StampedPose | undefined;
  #pathLength = 0;
  #relocalizationCount = 0;

  addPose(stampS: number, odomFromCamera: Pose, { registration, relocalized }: TrackedCameraPose): OdometryStep {
    const last = this.last ?? { stampS, pose: odomFromCamera };
    if (this.last && relocalized) this.#relocalizationCount++;
    this.last = { stampS, pose: odomFromCamera };
    const { distanceM, angleRad } = computePoseDistance(last.pose, odomFromCamera);
    this.#pathLength += distanceM + angleRad;
    return {
      odomFromCamera,
      odomFromLastCamera: last.pose,
      durationS: relocalized ? 0 : stampS - last.stampS,
      driftVariance: (DRIFT_RATIO * this.#pathLength) ** 2 + this.#relocalizationCount * UNCONSTRAINED_VARIANCE,
      registration,
    };
  }
}

/**
 * Returns the body-frame twist (m/s, rad/s) with its covariance, and the pose covariance along the odom frame's axes.
 */
export function estimateMotion(step: OdometryStep, bodyFromCamera: Pose): MotionEstimate {
  const { durationS, driftVariance, registration } = step;
  const odomFromBody = composePoses(step.odomFromCamera, invertPose(bodyFromCamera));
  const bodyFromLastBody = composePoses(
    invertPose(odomFromBody),
    composePoses(step.odomFromLastCamera, invertPose(bodyFromCamera)),
  );
  const toRate = (vector: Vec3) => vector.map((component) => (durationS > 0 ? -component / durationS : 0)) as Vec3;

  const inBody = registration
    ? propagateCovariance(computeAdjoint(bodyFromCamera), computePoseCovariance(registration))
    : createDiagonal(SOURCE_POSE_VARIANCE);
  const inOdom = propagateCovariance(computeAdjoint({ ...odomFromBody, translation: [0, 0, 0] }), inBody);
  const twistCovariance = durationS > 0 ? inBody.mul(2 / durationS ** 2) : createDiagonal(UNKNOWN_VARIANCE);
  return {
    linearMPerS: toRate(bodyFromLastBody.translation),
    angularRadPerS: toRate(computeSo3Log(bodyFromLastBody)),
    poseCovariance: Float64Array.from(inOdom.add(createDiagonal(driftVariance)).to1DArray()),
    twistCovariance: Float64Array.from(twistCovariance.to1DArray()),
  };
}
