// Dense 6 x 6 algebra for pose covariances and Jacobians. The fixed size makes it fast enough for a sparse solver's blocks.

/** 36 elements in row-major order. */
export type Matrix6 = number[];
/** 6 elements. */
export type Vector6 = number[];

/** Filled with a fraction first, so that V8 stores it and its copies as unboxed doubles from the start. */
const ZERO_MATRIX6: Matrix6 = Array.from({ length: 36 }, () => 0.5).fill(0);

export const createZeroMatrix6 = (): Matrix6 => ZERO_MATRIX6.slice();

export function createDiagonalMatrix6(diagonal: Vector6): Matrix6 {
  const matrix = createZeroMatrix6();
  for (let index = 0; index < 6; index++) matrix[7 * index] = diagonal[index];
  return matrix;
}

export function transposeMatrix6(matrix: Matrix6): Matrix6 {
  const transpose = createZeroMatrix6();
  for (let row = 0; row < 6; row++) {
    for (let column = 0; column < 6; column++) transpose[6 * row + column] = matrix[6 * column + row];
  }
  return transpose;
}

/** Adds `scale · a · b` to `sum` in place, and returns `sum`. */
export function addMatrixProduct6(sum: Matrix6, a: Matrix6, b: Matrix6, scale = 1): Matrix6 {
  for (let row = 0; row < 36; row += 6) {
    const a0 = a[row];
    const a1 = a[row + 1];
    const a2 = a[row + 2];
    const a3 = a[row + 3];
    const a4 = a[row + 4];
    const a5 = a[row + 5];
    for (let i = 0; i < 6; i++)
      sum[row + i] +=
        scale * (a0 * b[i] + a1 * b[i + 6] + a2 * b[i + 12] + a3 * b[i + 18] + a4 * b[i + 24] + a5 * b[i + 30]);
  }
  return sum;
}

/** Returns `scale · a · b`. */
export const multiplyMatrices6 = (a: Matrix6, b: Matrix6, scale = 1): Matrix6 =>
  addMatrixProduct6(createZeroMatrix6(), a, b, scale);

/** Returns `jacobian · covariance · jacobianᵀ`. */
export const transformCovariance6 = (jacobian: Matrix6, covariance: Matrix6): Matrix6 =>
  multiplyMatrices6(multiplyMatrices6(jacobian, covariance), transposeMatrix6(jacobian));

/** Adds `scale · matrix · vector` to `sum` in place, and returns `sum`. */
export function addVectorProduct6(sum: Vector6, matrix: Matrix6, vector: Vector6, scale = 1): Vector6 {
  for (let row = 0; row < 6; row++) {
    for (let column = 0; column < 6; column++) sum[row] += scale * matrix[6 * row + column] * vector[column];
  }
  return sum;
}

/** Returns `vectorᵀ · matrix · vector`. */
export function computeQuadraticForm6(matrix: Matrix6, vector: Vector6): number {
  let sum = 0;
  for (let row = 0; row < 6; row++) {
    for (let column = 0; column < 6; column++) sum += vector[row] * matrix[6 * row + column] * vector[column];
  }
  return sum;
}

/** Inverts a symmetric positive definite matrix by Gauss-Jordan elimination, which needs no pivoting for that class. */
export function invertPositiveDefinite6(matrix: Matrix6): Matrix6 {
  const inverse = matrix.slice();
  for (let pivot = 0; pivot < 6; pivot++) {
    const scale = 1 / inverse[7 * pivot];
    inverse[7 * pivot] = 1;
    for (let column = 0; column < 6; column++) inverse[6 * pivot + column] *= scale;
    for (let row = 0; row < 6; row++) {
      if (row === pivot) continue;
      const factor = inverse[6 * row + pivot];
      inverse[6 * row + pivot] = 0;
      for (let column = 0; column < 6; column++) inverse[6 * row + column] -= factor * inverse[6 * pivot + column];
    }
  }
  return inverse;
}
