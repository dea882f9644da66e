// Solves for the Gauss-Newton step and evaluates the registration on the device, so that ICP needs no host round trip.
import tgpu, { d, std } from 'typegpu';
import { declareReadonlyArray } from '../../compute/gpu/kernel.js';
import { rotateVectorGpu, CameraView } from '../geometry.js';
import {
  EFFECTIVE_SAMPLE_COUNT,
  GEOMETRIC_ROW,
  PHOTOMETRIC_ROW,
  STATISTICS_ROW,
  Observation,
  SolverState,
  IcpStage,
  SUM_ROWS,
  NormalEquationSums,
} from './normal-equations.js';
import {
  computeDampedInverse,
  NormalEquations,
  ObservableEquations,
  removeUnobservableDirections,
  computeTrace,
  createScaledIdentity,
} from './observability.js';

/** Levenberg damping, in 1/m² and 1/rad². Without a prior, it holds the initial guess along unobserved directions. */
const DAMPING = 2000;
const MIN_INTENSITY_VARIANCE = 0.03 ** 2;

const MIN_MEAN_INTENSITY = 0.05;

const MIN_OVERLAP = 0.04;

export const solveLayout = tgpu.bindGroupLayout({
  stage: { uniform: IcpStage },
  groupSums: declareReadonlyArray(d.vec4f),
  view: { storage: CameraView, access: 'mutable' },
  solverState: { storage: SolverState, access: 'mutable' },
});

const totals = tgpu.workgroupVar(NormalEquationSums);

const getHessianBlock = (row: number): d.m3x3f => {
  'use gpu';
  return d.mat3x3f(totals.$[row].xyz, totals.$[row + 1].xyz, totals.$[row + 2].xyz);
};

const getGradientBlock = (row: number): d.v3f => {
  'use gpu';
  return d.vec3f(totals.$[row].w, totals.$[row + 1].w, totals.$[row + 2].w);
};

const getTerm = (firstRow: number): NormalEquations => {
  'use gpu';
  return NormalEquations({
    translationHessian: getHessianBlock(firstRow),
    coupling: getHessianBlock(firstRow + 3),
    rotationHessian: getHessianBlock(firstRow + 6),
    translationGradient: getGradientBlock(firstRow),
    rotationGradient: getGradientBlock(firstRow + 3),
  });
};

const addEquations = (a: NormalEquations, b: NormalEquations): NormalEquations => {
  'use gpu';
  return NormalEquations({
    translationHessian: a.translationHessian.add(b.translationHessian),
    coupling: a.coupling.add(b.coupling),
    rotationHessian: a.rotationHessian.add(b.rotationHessian),
    translationGradient: a.translationGradient.add(b.translationGradient),
    rotationGradient: a.rotationGradient.add(b.rotationGradient),
  });
};

/**
 * Rotates `vector` by the Cayley transform, which is exactly orthogonal and matches the exponential map to second
 * order.
 */
const applyCayleyRotation = (rotation: d.v3f, vector: d.v3f): d.v4f => {
  'use gpu';
  const crossProduct = std.cross(rotation, vector);
  const delta = crossProduct.add(std.cross(rotation, crossProduct).mul(0.5)).div(1 + std.dot(rotation, rotation) / 4);
  return d.vec4f(vector.add(delta), 0);
};

/** A motion of the model points in the camera frame. */
const Twist = d.struct({ translation: d.vec3f, rotation: d.vec3f });
type Twist = d.Infer<typeof Twist>;

/** Returns the motion from the prior's mean to the current pose, to first order in the rotation. */
const computePriorError = (): Twist => {
  'use gpu';
  const m = solveLayout.$.view.cameraFromMap.mul(solveLayout.$.solverState.priorMapFromCamera);
  return Twist({
    translation: m.columns[3].xyz,
    rotation: d
      .vec3f(m.columns[1].z - m.columns[2].y, m.columns[2].x - m.columns[0].z, m.columns[0].y - m.columns[1].x)
      .mul(0.5),
  });
};

/** Returns the information that Jacobian errors add to a term's rotation: the inertia tensor of its point moments. */
const computeRotationNoise = (firstRow: number): d.m3x3f => {
  'use gpu';
  const moments = d.vec4f(totals.$[firstRow + 9]);
  const centroid = moments.xyz.div(std.max(moments.w, 1e-6));
  const squares = totals.$[firstRow + 10].xyz.sub(moments.xyz.mul(centroid));
  const products = totals.$[firstRow + 11].xyz.sub(moments.xyz.mul(centroid.yzx));
  const scatter = d.mat3x3f(
    d.vec3f(squares.x, products.x, products.z),
    d.vec3f(products.x, squares.y, products.y),
    d.vec3f(products.z, products.y, squares.z),
  );
  return createScaledIdentity(computeTrace(scatter)).sub(scatter);
};

/**
 * Returns the prior's residual. Along a direction that only earlier iterations observed, such as faint texture at a
 * coarser level, it is measured from their result.
 */
const computePriorResidual = (observation: Observation, projector: d.m3x3f, error: d.v3f): d.v3f => {
  'use gpu';
  return error.sub(observation.offset).add(projector.mul(observation.offset));
};

const updateObservation = (observation: Observation, projector: d.m3x3f, error: d.v3f): Observation => {
  'use gpu';
  return Observation({
    projector: observation.projector.add(projector.mul(createScaledIdentity(1).sub(observation.projector))),
    offset: observation.offset.add(projector.mul(error.sub(observation.offset))),
  });
};

/** Returns the Cauchy weight of the prior's `residual`, on the scale of the image's normal equations. */
const computePriorWeight = (priorSigma: number, residual: d.v3f): number => {
  'use gpu';
  const sigma = priorSigma + solveLayout.$.stage.poseSigmaM;
  return (
    totals.$[PHOTOMETRIC_ROW + 10].w / EFFECTIVE_SAMPLE_COUNT / (sigma * sigma + 0.25 * std.dot(residual, residual))
  );
};

/** Adds the geometric and photometric terms, without the directions that neither observes. */
const combineObservableTerms = (): ObservableEquations => {
  'use gpu';
  const geometric = getTerm(GEOMETRIC_ROW);
  const photometric = getTerm(PHOTOMETRIC_ROW);
  const geometricNoise = totals.$[GEOMETRIC_ROW + 9].w;
  const photometricNoise = totals.$[PHOTOMETRIC_ROW + 9].w;
  const geometricRotationNoise = computeRotationNoise(GEOMETRIC_ROW);
  const photometricRotationNoise = computeRotationNoise(PHOTOMETRIC_ROW);
  const combined = removeUnobservableDirections(
    addEquations(geometric, photometric),
    geometricNoise + photometricNoise,
    geometricRotationNoise.add(photometricRotationNoise),
  );
  const rank = std.round(computeTrace(combined.translationProjector.add(combined.rotationProjector)));
  if (rank === 6) return ObservableEquations(combined);
  // The noise of the normals may mask faint texture, so filter the geometric term alone first.
  const filtered = removeUnobservableDirections(geometric, geometricNoise, geometricRotationNoise);
  return removeUnobservableDirections(
    addEquations(filtered.equations, photometric),
    photometricNoise,
    photometricRotationNoise,
  );
};

/** Solves the image's normal equations, restricted to the observable directions, together with the prior. */
const solveGaussNewtonStep = (): Twist => {
  'use gpu';
  const solverState = solveLayout.$.solverState;
  const image = combineObservableTerms();
  const equations = image.equations;
  const translationProjector = image.translationProjector;
  const rotationProjector = image.rotationProjector;

  const error = computePriorError();
  const translationResidual = computePriorResidual(
    solverState.observedTranslation,
    translationProjector,
    error.translation,
  );
  const rotationResidual = computePriorResidual(solverState.observedRotation, rotationProjector, error.rotation);
  const translationWeight = computePriorWeight(solverState.priorSigma.x, translationResidual);
  const rotationWeight = computePriorWeight(solverState.priorSigma.y, rotationResidual);

  // Solve the 6 x 6 system by the Schur complement of the translation block.
  const translationInverse = computeDampedInverse(equations.translationHessian, translationWeight + DAMPING);
  const eliminator = std.transpose(equations.coupling).mul(translationInverse);
  const translationGradient = equations.translationGradient.add(translationResidual.mul(translationWeight));
  const rotationGradient = equations.rotationGradient.add(rotationResidual.mul(rotationWeight));
  const rotation = computeDampedInverse(
    equations.rotationHessian.sub(eliminator.mul(equations.coupling)),
    rotationWeight + DAMPING,
  ).mul(eliminator.mul(translationGradient).sub(rotationGradient));
  const translation = translationInverse.mul(translationGradient.add(equations.coupling.mul(rotation))).mul(-1);

  solverState.observedTranslation = updateObservation(
    solverState.observedTranslation,
    translationProjector,
    error.translation.add(translation),
  );
  solverState.observedRotation = updateObservation(
    solverState.observedRotation,
    rotationProjector,
    error.rotation.add(rotation),
  );
  return Twist({ translation, rotation });
};

const applyGaussNewtonStep = (): number => {
  'use gpu';
  const step = solveGaussNewtonStep();
  const translation = d.vec3f(step.translation);
  const rotation = d.vec3f(step.rotation);
  const previous = std.copy(solveLayout.$.view.cameraFromMap);
  const x = applyCayleyRotation(rotation, previous.columns[0].xyz);
  const y = applyCayleyRotation(rotation, previous.columns[1].xyz);
  const z = applyCayleyRotation(rotation, previous.columns[2].xyz);
  const origin = applyCayleyRotation(rotation, previous.columns[3].xyz).add(d.vec4f(translation, 1));
  const inverseRotation = std.transpose(d.mat4x4f(x, y, z, d.vec4f()));
  const position = d.vec4f(rotateVectorGpu(inverseRotation, origin.xyz).mul(-1), 1);
  solveLayout.$.view.cameraFromMap = d.mat4x4f(x, y, z, origin);
  solveLayout.$.view.mapFromCamera = d.mat4x4f(
    inverseRotation.columns[0],
    inverseRotation.columns[1],
    inverseRotation.columns[2],
    position,
  );
  solveLayout.$.solverState.translation = solveLayout.$.solverState.translation.add(translation);
  solveLayout.$.solverState.rotation = solveLayout.$.solverState.rotation.add(rotation);
  return std.length(translation) + std.length(rotation);
};

const evaluateRegistration = (): void => {
  'use gpu';
  const solverState = solveLayout.$.solverState;
  const counts = d.vec4f(totals.$[GEOMETRIC_ROW + STATISTICS_ROW]);
  const products = d.vec4f(totals.$[PHOTOMETRIC_ROW + STATISTICS_ROW]);
  const inlierCount = std.max(counts.y, 1);
  const means = counts.zw.div(inlierCount);
  const covariance = products.xyz.div(inlierCount).sub(d.vec3f(means.mul(means), means.x * means.y));
  const isComparable =
    std.max(covariance.x, covariance.y) > MIN_INTENSITY_VARIANCE && std.min(means.x, means.y) > MIN_MEAN_INTENSITY;
  solveLayout.$.view.gain = std.clamp((means.x + 0.001) / (means.y + 0.001), 0.25, 4);
  solverState.gradientRms = std.sqrt(products.w / inlierCount);
  solverState.overlap = counts.x / d.f32(solveLayout.$.stage.pointCount);
  const pointCount = d.f32(solveLayout.$.stage.pointCount);
  for (let row = 0; row < 9; row++)
    solverState.information[row] = totals.$[GEOMETRIC_ROW + row].add(totals.$[PHOTOMETRIC_ROW + row]).div(pointCount);
  solverState.inlierRatio = counts.y / std.max(counts.x, 1);
  solverState.photometricNcc = std.select(
    d.f32(1),
    covariance.z * std.inverseSqrt(std.max(covariance.x * covariance.y, 1e-12)),
    isComparable,
  );
  solveLayout.$.view.tracked = d.u32(
    solverState.overlap > MIN_OVERLAP &&
      solverState.inlierRatio > solverState.minInlierRatio &&
      solverState.photometricNcc > solverState.minPhotometricNcc &&
      std.all(
        std.lt(
          d.vec2f(std.length(solverState.translation), std.length(solverState.rotation)),
          solverState.maxPoseDelta,
        ),
      ),
  );
};

export const solveNormalEquations = tgpu.computeFn({
  in: { thread: d.builtin.localInvocationIndex },
  workgroupSize: [SUM_ROWS],
})(({ thread }) => {
  'use gpu';
  const stage = IcpStage(solveLayout.$.stage);
  let total = d.vec4f();
  for (let group = d.u32(0); group < stage.groupCount; group++) {
    total = total.add(solveLayout.$.groupSums[group * SUM_ROWS + thread]);
  }
  totals.$[thread] = d.vec4f(total);
  std.workgroupBarrier();
  if (thread > 0 || solveLayout.$.solverState.convergedStage === stage.number) return;

  evaluateRegistration();
  solveLayout.$.solverState.iterations += 1;
  const stepM = applyGaussNewtonStep();
  if (stepM < stage.convergenceM) solveLayout.$.solverState.convergedStage = stage.number;
  if (stepM > solveLayout.$.solverState.maxStepM) solveLayout.$.view.tracked = 0;
});
