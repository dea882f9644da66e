// Checks on a registration result beyond the tracker's acceptance thresholds.
import { EigenvalueDecomposition, Matrix } from 'ml-matrix';
import type { Observation } from './normal-equations.js';
import type { RegistrationResult } from './tracker.js';

/** Minimum RMS intensity gradient per pixel; well above sensor noise after binning. */
const MIN_GRADIENT_RMS = 0.012;
/**
 * Minimum ratio of smallest to largest eigenvalue of the information matrix's translation block. Below it, ICP is
 * ill-conditioned; noise on a plane gives about 0.04.
 */
const MIN_EIGENVALUE_RATIO = 0.04;

/**
 * Whether a registration is reliable without any pose prior. Requires texture, since textureless walls and corners all
 * match.
 */
export function passesLoopVerification({
  overlap,
  inlierRatio,
  photometricNcc,
  gradientRms,
}: RegistrationResult): boolean {
  return overlap > 0.25 && inlierRatio > 0.8 && photometricNcc > 0.8 && gradientRms > MIN_GRADIENT_RMS;
}

/** Whether a textured registration has very high photometric correlation and a majority of depth inliers. */
export function isPhotometricallyConsistent({
  overlap,
  inlierRatio,
  photometricNcc,
  gradientRms,
}: RegistrationResult): boolean {
  return overlap > 0.25 && inlierRatio > 0.65 && photometricNcc > 0.95 && gradientRms > MIN_GRADIENT_RMS;
}

/** Returns the 3 x 3 projector onto the camera-frame directions that no ICP iteration observed. */
export function getUnobservedProjector({ projector }: Observation): Matrix {
  return Matrix.eye(3).sub(new Matrix(projector.columns.map(({ x, y, z }) => [x, y, z])).transpose());
}

/** Whether the scene left a direction of translation or rotation to the prior, as a textureless wall or corridor does. */
export function isDegenerate({ observedTranslation, observedRotation }: RegistrationResult): boolean {
  // The trace of a projector is its rank.
  return [observedTranslation, observedRotation].some(
    (observation) => Math.round(getUnobservedProjector(observation).trace()) > 0,
  );
}

/** Whether translation is much less constrained in one direction than in another, even if all are observed. */
export function isTranslationIllConditioned({ information }: RegistrationResult): boolean {
  const translationBlock = new Matrix(information.slice(0, 3).map(({ x, y, z }) => [x, y, z]));
  const { realEigenvalues } = new EigenvalueDecomposition(translationBlock, { assumeSymmetric: true });
  return Math.min(...realEigenvalues) < MIN_EIGENVALUE_RATIO * Math.max(...realEigenvalues);
}
