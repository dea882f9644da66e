// Least-squares alignment of an estimated trajectory to the ground truth (Umeyama, 1991).
import { createRequire } from 'node:module';
import { createPoseFromAxes, transformPoint, type Pose, type Vec3 } from '../../core/geometry/pose.js';
import type { PosePairs } from './pose-pairs.js';

// Loaded as CommonJS: the ES module takes three times as long, a tenth of the run time of `semfuse score trajectory`.
const { determinant, Matrix, SingularValueDecomposition } = createRequire(import.meta.url)(
  'ml-matrix',
) as typeof import('ml-matrix');

type PointGetter = (index: number) => Vec3;

/** Points in the camera's optical frame, in meters: the origin, and four at typical observation distances. */
const CAMERA_POINTS: readonly Vec3[] = [
  [0, 0, 0],
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
  [0, 0, 2],
];

function computeCentroid(pointCount: number, getPoint: PointGetter): Vec3 {
  const total = new Float64Array(3);
  for (let index = 0; index < pointCount; index++) {
    const point = getPoint(index);
    for (let axis = 0; axis < 3; axis++) total[axis] += point[axis];
  }
  return [total[0] / pointCount, total[1] / pointCount, total[2] / pointCount];
}

/** Returns the `targetFromSource` that minimizes the squared distances between corresponding points. */
export function alignPoints(pointCount: number, getSource: PointGetter, getTarget: PointGetter): Pose {
  const sourceCentroid = computeCentroid(pointCount, getSource);
  const targetCentroid = computeCentroid(pointCount, getTarget);
  const covariance = new Float64Array(9);
  for (let index = 0; index < pointCount; index++) {
    const source = getSource(index);
    const target = getTarget(index);
    for (let row = 0; row < 3; row++) {
      for (let column = 0; column < 3; column++)
        covariance[3 * row + column] += (target[row] - targetCentroid[row]) * (source[column] - sourceCentroid[column]);
    }
  }
  const { leftSingularVectors: u, rightSingularVectors: v } = new SingularValueDecomposition(
    Matrix.from1DArray(3, 3, covariance),
  );
  const rotation = u.mmul(Matrix.diag([1, 1, Math.sign(determinant(u) * determinant(v))])).mmul(v.transpose());
  const origin = Matrix.columnVector(targetCentroid)
    .sub(rotation.mmul(Matrix.columnVector(sourceCentroid)))
    .to1DArray() as Vec3;
  const [axisX, axisY, axisZ] = [0, 1, 2].map((column) => rotation.getColumn(column) as Vec3);
  return createPoseFromAxes(axisX, axisY, axisZ, origin);
}

/** Returns `groundTruthFromEstimate` from positions alone, as ATE is defined. */
export function alignPositions(pairs: PosePairs): Pose {
  return alignPoints(
    pairs.length,
    (index) => pairs.getEstimatedPose(index).translation,
    (index) => pairs.getGroundTruthPose(index).translation,
  );
}

/**
 * Returns `groundTruthFromEstimate` for transforming a map. The positions of a short or straight path leave the
 * rotation about it unconstrained, so each pose contributes all of `CAMERA_POINTS`.
 */
export function alignPoses(pairs: PosePairs): Pose {
  const pointsPerPose = CAMERA_POINTS.length;
  const createGetter = (getPose: (pairIndex: number) => Pose) => (index: number) =>
    transformPoint(getPose(Math.floor(index / pointsPerPose)), CAMERA_POINTS[index % pointsPerPose]);
  return alignPoints(
    pointsPerPose * pairs.length,
    createGetter(pairs.getEstimatedPose),
    createGetter(pairs.getGroundTruthPose),
  );
}

/** Returns the least-squares factor from the estimate's positions to the ground truth's, after rigid alignment. */
export function estimateTrajectoryScale(pairs: PosePairs): number {
  const groundTruthFromEstimate = alignPositions(pairs);
  const getSource = (index: number) =>
    transformPoint(groundTruthFromEstimate, pairs.getEstimatedPose(index).translation);
  const getTarget = (index: number) => pairs.getGroundTruthPose(index).translation;
  const sourceCentroid = computeCentroid(pairs.length, getSource);
  const targetCentroid = computeCentroid(pairs.length, getTarget);
  let [sumOfProducts, sumOfSquares] = [0, 0];
  for (let index = 0; index < pairs.length; index++) {
    const source = getSource(index);
    const target = getTarget(index);
    for (let axis = 0; axis < 3; axis++) {
      const centered = source[axis] - sourceCentroid[axis];
      sumOfProducts += centered * (target[axis] - targetCentroid[axis]);
      sumOfSquares += centered * centered;
    }
  }
  return sumOfProducts / sumOfSquares;
}

/** Returns the distance in meters between two poses' positions, after transforming the estimate. */
export function computePositionError(groundTruth: Pose, estimate: Pose, groundTruthFromEstimate: Pose): number {
  const aligned = transformPoint(groundTruthFromEstimate, estimate.translation);
  return Math.hypot(...aligned.map((value, axis) => value - groundTruth.translation[axis]));
}

/** Returns `computePositionError` for each pair. */
export function computePositionErrors(pairs: PosePairs, groundTruthFromEstimate: Pose): Float64Array {
  return new Float64Array(pairs.length).map((_, index) =>
    computePositionError(pairs.getGroundTruthPose(index), pairs.getEstimatedPose(index), groundTruthFromEstimate),
  );
}
