// The Lie group SE(3). A twist is ordered as ROS orders covariances: translation in meters, then rotation in radians.
// Perturbations are on the right, in the pose's child frame: `composePoses(pose, computeExponential(twist))`.
import { vec3 } from 'gl-matrix';
import { createZeroMatrix6, multiplyMatrices6, type Matrix6, type Vector6 } from './matrix6.js';
import { rotateVector, type Pose, type Vec3 } from './pose.js';

/** Below this angle the closed forms lose precision to cancellation, and their Taylor series are used. */
const SMALL_ANGLE_RAD = 0.02;

const AXES: Vec3[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

const computeCrossProduct = (a: Vec3, b: Vec3) => vec3.cross([0, 0, 0], a, b) as Vec3;

/** Returns `(I + a [rotation]× + b [rotation]×²) vector`. */
function applySkewPolynomial(rotation: Vec3, a: number, b: number, vector: Vec3): Vec3 {
  const first = computeCrossProduct(rotation, vector);
  const second = computeCrossProduct(rotation, first);
  return vector.map((component, axis) => component + a * first[axis] + b * second[axis]) as Vec3;
}

/** Returns the block matrix `[A, B; 0, A]`, given functions that apply `A` and `B` to a vector. */
function createBlockTriangular(applyA: (vector: Vec3) => Vec3, applyB: (vector: Vec3) => Vec3): Matrix6 {
  const matrix = createZeroMatrix6();
  for (let column = 0; column < 3; column++) {
    const a = applyA(AXES[column]);
    const b = applyB(AXES[column]);
    for (let row = 0; row < 3; row++) {
      matrix[6 * row + column] = matrix[6 * row + column + 21] = a[row];
      matrix[6 * row + column + 3] = b[row];
    }
  }
  return matrix;
}

export function computeExponential(twist: Vector6): Pose {
  const rotation = twist.slice(3) as Vec3;
  const angleRad = vec3.length(rotation);
  const sineRatio = angleRad > 0 ? Math.sin(angleRad / 2) / angleRad : 0.5;
  const b = angleRad < SMALL_ANGLE_RAD ? 1 / 6 - angleRad ** 2 / 120 : (angleRad - Math.sin(angleRad)) / angleRad ** 3;
  return {
    translation: applySkewPolynomial(rotation, 2 * sineRatio ** 2, b, twist.slice(0, 3) as Vec3),
    rotation: [sineRatio * rotation[0], sineRatio * rotation[1], sineRatio * rotation[2], Math.cos(angleRad / 2)],
  };
}

/** Returns the twist whose exponential is the pose, with a rotation of at most π. */
export function computeLogarithm({ translation, rotation: [x, y, z, w] }: Pose): Vector6 {
  const sine = Math.sqrt(x * x + y * y + z * z);
  const angleRad = 2 * Math.atan2(sine, Math.abs(w));
  const scale = (w < 0 ? -1 : 1) * (sine > 0 ? angleRad / sine : 2);
  const rotation: Vec3 = [scale * x, scale * y, scale * z];
  const b =
    angleRad < SMALL_ANGLE_RAD
      ? 1 / 12 + angleRad ** 2 / 720
      : (1 - angleRad / 2 / Math.tan(angleRad / 2)) / angleRad ** 2;
  return applySkewPolynomial(rotation, -0.5, b, translation).concat(rotation);
}

/** Returns the matrix that converts a twist in frame b to frame a. */
export function computeAdjoint(aFromB: Pose): Matrix6 {
  return createBlockTriangular(
    (vector) => rotateVector(aFromB, vector),
    (vector) => computeCrossProduct(aFromB.translation, rotateVector(aFromB, vector)),
  );
}

/** Returns the derivative of `log(exp(twist) · exp(δ))` with respect to δ at 0. */
export function computeInverseRightJacobian(twist: Vector6): Matrix6 {
  const [translation, rotation] = [twist.slice(0, 3) as Vec3, twist.slice(3) as Vec3];
  const angleRad = vec3.length(rotation);
  // The Bernoulli series in ad(twist) reduces to I + ad / 2 + a ad² + b ad⁴.
  let [a, b] = [1 / 12, -1 / 720];
  if (angleRad >= SMALL_ANGLE_RAD) {
    const [sine, denominator] = [Math.sin(angleRad), -8 * angleRad * Math.sin(angleRad / 2) ** 2];
    a = 2 / angleRad ** 2 + (angleRad + 3 * sine) / denominator;
    b = 1 / angleRad ** 4 + (angleRad + sine) / (denominator * angleRad ** 2);
  }
  const adjoint = createBlockTriangular(
    (vector) => computeCrossProduct(rotation, vector),
    (vector) => computeCrossProduct(translation, vector),
  );
  const square = multiplyMatrices6(adjoint, adjoint);
  const jacobian = multiplyMatrices6(square, square, b);
  for (let index = 0; index < 36; index++)
    jacobian[index] += Number(index % 7 === 0) + adjoint[index] / 2 + a * square[index];
  return jacobian;
}
