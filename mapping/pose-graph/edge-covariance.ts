import { createDiagonalMatrix6, transformCovariance6, type Matrix6 } from '../../core/geometry/matrix6.js';
import { IDENTITY } from '../../core/geometry/pose.js';
import { computeAdjoint } from '../../core/geometry/se3.js';
import type { PoseGraphEdge } from './edge.js';

/**
 * Standard deviations of an odometry edge, per axis. They match the errors of a handheld structured-light camera
 * against ground truth, including the part that is systematic and so grows faster than a random walk.
 */
const TRANSLATION_SIGMA_M = 0.015;
const ROTATION_SIGMA_RAD = 0.01;
/**
 * Registration aligns the observed surfaces, so its rotation error pivots about them and displaces the camera. This is
 * their typical distance along the optical axis.
 */
const PIVOT_DEPTH_M = 2;
/** A loop is registered frame-to-frame, which is less accurate than frame-to-model odometry. */
const LOOP_VARIANCE_RATIO = 3;
/** `unobservedDriftM` is a bound, which is taken as this many standard deviations. */
const DRIFT_BOUND_SIGMAS = 3;

const CAMERA_FROM_PIVOT_ADJOINT = computeAdjoint({ ...IDENTITY, translation: [0, 0, PIVOT_DEPTH_M] });

/**
 * Returns the covariance of an edge's error, a twist in the optical frame of keyframe `to`. It depends only on fields
 * that every map format stores.
 */
export function computeEdgeCovariance({ isLoop, unobservedDriftM }: PoseGraphEdge): Matrix6 {
  const ratio = isLoop ? LOOP_VARIANCE_RATIO : 1;
  const translationVariance = ratio * TRANSLATION_SIGMA_M ** 2 + (unobservedDriftM / DRIFT_BOUND_SIGMAS) ** 2;
  const rotationVariance = ratio * ROTATION_SIGMA_RAD ** 2;
  const variances = [translationVariance, rotationVariance].flatMap((variance) => [variance, variance, variance]);
  return transformCovariance6(CAMERA_FROM_PIVOT_ADJOINT, createDiagonalMatrix6(variances));
}
