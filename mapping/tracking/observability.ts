// Separates the directions that a scene constrains from those that only appear constrained. Errors in normals and image
// gradients give every direction information. It has no restoring force, because points are associated anew in each
// iteration, so any bias along such a direction moves the pose by the same amount in every iteration.
import { d, std } from 'typegpu';

/** Each iteration steepens the transition at a signal-to-noise ratio of 1 by a factor of 1.5. */
const PURIFICATION_ITERATIONS = 8;
/** Bound on the sum of a projector's absolute elements. A larger sum means that the purification diverges. */
const MAX_PROJECTOR_NORM = 1000;

/** Gauss-Newton normal equations in (translation, rotation), by 3 x 3 blocks. */
export const NormalEquations = d.struct({
  translationHessian: d.mat3x3f,
  /** Rows are translation and columns are rotation. */
  coupling: d.mat3x3f,
  rotationHessian: d.mat3x3f,
  translationGradient: d.vec3f,
  rotationGradient: d.vec3f,
});
export type NormalEquations = d.Infer<typeof NormalEquations>;

/** Normal equations without their unobservable directions, and the projectors onto the remaining directions. */
export const ObservableEquations = d.struct({
  equations: NormalEquations,
  translationProjector: d.mat3x3f,
  rotationProjector: d.mat3x3f,
});
export type ObservableEquations = d.Infer<typeof ObservableEquations>;

export const createScaledIdentity = (scale: number): d.m3x3f => {
  'use gpu';
  return d.mat3x3f(scale, 0, 0, 0, scale, 0, 0, 0, scale);
};

export const computeTrace = (m: d.m3x3f): number => {
  'use gpu';
  return m.columns[0].x + m.columns[1].y + m.columns[2].z;
};

/**
 * Inverts a positive semidefinite matrix after adding `damping` and, to compensate for float32 rounding, 10⁻⁵ of its
 * trace. Uses the LDLᵀ factorization, because the determinant of a rank-1 matrix so damped is below float32's rounding.
 */
export const computeDampedInverse = (m: d.m3x3f, damping: number): d.m3x3f => {
  'use gpu';
  const minPivot = damping + 1e-5 * std.abs(computeTrace(m));
  const pivotX = std.max(m.columns[0].x, 0) + minPivot;
  const lower = m.columns[0].yz.div(pivotX);
  const pivotY = std.max(m.columns[1].y - lower.x * m.columns[0].y, 0) + minPivot;
  const lowerZy = (m.columns[1].z - lower.y * m.columns[0].y) / pivotY;
  const pivotZ = std.max(m.columns[2].z - lower.y * m.columns[0].z - lowerZy * lowerZy * pivotY, 0) + minPivot;
  // The rows of L⁻¹.
  const x = d.vec3f(1, 0, 0);
  const y = d.vec3f(-lower.x, 1, 0);
  const z = d.vec3f(lower.x * lowerZy - lower.y, -lowerZy, 1);
  return d.mat3x3f(x.div(pivotX), y.div(pivotY), z.div(pivotZ)).mul(std.transpose(d.mat3x3f(x, y, z)));
};

/** Returns the zero matrix if `projector` has diverged, before its powers can overflow. */
const discardIfDiverged = (projector: d.m3x3f): d.m3x3f => {
  'use gpu';
  const rowSums = std.abs(projector.columns[0]).add(std.abs(projector.columns[1])).add(std.abs(projector.columns[2]));
  if (rowSums.x + rowSums.y + rowSums.z < MAX_PROJECTOR_NORM) return std.copy(projector);
  return createScaledIdentity(0);
};

/**
 * Returns the projector onto the generalized eigenvectors along which `information` exceeds `noiseInformation`, the
 * information that Jacobian errors alone would give. The eigenvalues of (H + N)⁻¹ H lie in [0, 1], and McWeeny's
 * purification 3 P² − 2 P³ drives those above ½ to 1 and the others to 0, without an eigendecomposition. With few
 * points, float32 cancellation can leave H indefinite. The iteration then diverges, and no direction counts as observed.
 */
export const computeObservableProjector = (information: d.m3x3f, noiseInformation: d.m3x3f): d.m3x3f => {
  'use gpu';
  let projector = discardIfDiverged(computeDampedInverse(information.add(noiseInformation), 1).mul(information));
  for (let iteration = 0; iteration < PURIFICATION_ITERATIONS; iteration++) {
    projector = discardIfDiverged(projector.mul(projector).mul(createScaledIdentity(3).sub(projector.mul(2))));
  }
  return projector;
};

/**
 * Removes the directions in which `equations` have less information than Jacobian errors alone would give.
 * `translationNoise` is that information per axis, and `rotationNoise` is that of rotations about the points' centroid.
 */
export const removeUnobservableDirections = (
  equations: NormalEquations,
  translationNoise: number,
  rotationNoise: d.m3x3f,
): ObservableEquations => {
  'use gpu';
  // The cost separates into a term in `translation + lever * rotation` and a term in the rotation.
  const lever = computeDampedInverse(equations.translationHessian, 1).mul(equations.coupling);
  const leverTransposed = std.transpose(lever);
  const schurComplement = equations.rotationHessian.sub(leverTransposed.mul(equations.coupling));
  const schurGradient = equations.rotationGradient.sub(leverTransposed.mul(equations.translationGradient));
  const translationProjector = computeObservableProjector(
    equations.translationHessian,
    createScaledIdentity(translationNoise),
  );
  const rotationProjector = computeObservableProjector(schurComplement, rotationNoise);

  const translationHessian = equations.translationHessian.mul(translationProjector);
  const translationGradient = std.transpose(translationProjector).mul(equations.translationGradient);
  const coupling = translationHessian.mul(lever);
  return ObservableEquations({
    equations: NormalEquations({
      translationHessian,
      coupling,
      rotationHessian: schurComplement.mul(rotationProjector).add(leverTransposed.mul(coupling)),
      translationGradient,
      rotationGradient: std
        .transpose(rotationProjector)
        .mul(schurGradient)
        .add(leverTransposed.mul(translationGradient)),
    }),
    translationProjector,
    rotationProjector,
  });
};
