// SE(3) pose graph optimization by Gauss-Newton with a backtracking line search.
import {
  addVectorProduct6,
  computeQuadraticForm6,
  createDiagonalMatrix6,
  multiplyMatrices6,
  transposeMatrix6,
  type Matrix6,
  type Vector6,
} from '../../core/geometry/matrix6.js';
import { composePoses, invertPose, type Pose } from '../../core/geometry/pose.js';
import {
  computeAdjoint,
  computeExponential,
  computeInverseRightJacobian,
  computeLogarithm,
} from '../../core/geometry/se3.js';
import { BlockCholeskySolver } from './block-cholesky.js';

const MAX_ITERATIONS = 20;
const MIN_STEP_SCALE = 1 / 64;
/** The iteration ends when the cost, a sum of squared Mahalanobis distances, decreases by less than these. */
const ABSOLUTE_TOLERANCE = 1e-3;
const RELATIVE_TOLERANCE = 1e-3;
/** The squared Mahalanobis distance at which the Cauchy kernel halves a weight: the 95 % quantile of χ² with 6 DOF. */
const CAUCHY_SCALE = 12.59;

/** A measurement of the relative pose of two nodes, which are given by their indices. */
export interface PoseConstraint {
  readonly from: number;
  readonly to: number;
  readonly fromFromTo: Pose;
  /** Inverse covariance of the measurement's error, a twist in the frame of `to`. */
  readonly information: Matrix6;
  /** Whether the measurement may be an outlier, so that its cost has a Cauchy kernel. */
  readonly isRobust: boolean;
}

export interface PoseGraphSolution {
  readonly poses: readonly Pose[];
  /** Each constraint's squared Mahalanobis distance at `poses`, without the robust kernel. */
  readonly squaredErrors: readonly number[];
}

/** Returns the twist from a measured relative pose to an estimated one. */
export const computeResidual = (measured: Pose, estimated: Pose): Vector6 =>
  computeLogarithm(composePoses(invertPose(measured), estimated));

/**
 * Returns the maximum-likelihood poses of a connected graph, holding the first pose fixed. A correct loop starts with
 * a residual as large as the drift, which the robust kernel would ignore. The least-squares problem is therefore solved
 * first, and its solution initializes the robust one.
 */
export function optimizePoseGraph(
  initialPoses: readonly Pose[],
  constraints: readonly PoseConstraint[],
): PoseGraphSolution {
  // The fixed pose has no off-diagonal blocks, and its row solves to zero.
  const solver = new BlockCholeskySolver(
    initialPoses.length,
    constraints.filter(({ from, to }) => from > 0 && to > 0).map(({ from, to }) => [from, to]),
  );
  let state = evaluateConstraints(initialPoses, constraints);
  for (const useKernel of [false, true]) {
    const computeCost = ({ squaredErrors }: PoseGraphSolution) =>
      squaredErrors.reduce(
        (sum, error, index) =>
          sum + (useKernel && constraints[index].isRobust ? CAUCHY_SCALE * Math.log1p(error / CAUCHY_SCALE) : error),
        0,
      );
    for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
      const [{ poses }, cost] = [state, computeCost(state)];
      const steps = solveNormalEquations(solver, state, constraints, useKernel);
      for (let scale = 1; scale >= MIN_STEP_SCALE && state.poses === poses; scale /= 2) {
        const trial = evaluateConstraints(
          poses.map((pose, node) =>
            node === 0 ? pose : composePoses(pose, computeExponential(steps[node].map((value) => scale * value))),
          ),
          constraints,
        );
        if (computeCost(trial) <= cost) state = trial;
      }
      if (!(cost - computeCost(state) > ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * cost)) break;
    }
  }
  return state;
}

function evaluateConstraints(poses: readonly Pose[], constraints: readonly PoseConstraint[]) {
  const relativePoses = constraints.map(({ from, to }) => composePoses(invertPose(poses[from]), poses[to]));
  const residuals = constraints.map(({ fromFromTo }, index) => computeResidual(fromFromTo, relativePoses[index]));
  const squaredErrors = constraints.map(({ information }, index) =>
    computeQuadraticForm6(information, residuals[index]),
  );
  return { poses, relativePoses, residuals, squaredErrors };
}

/** Returns each pose's Gauss-Newton step, with the robust kernel applied by reweighting. */
function solveNormalEquations(
  solver: BlockCholeskySolver,
  { poses, relativePoses, residuals, squaredErrors }: ReturnType<typeof evaluateConstraints>,
  constraints: readonly PoseConstraint[],
  useKernel: boolean,
): Vector6[] {
  const vectors = poses.map(() => [0, 0, 0, 0, 0, 0]);
  const identity = createDiagonalMatrix6([1, 1, 1, 1, 1, 1]);
  solver.addProduct(0, 0, identity, identity);
  constraints.forEach(({ from, to, information, isRobust }, index) => {
    const weight = useKernel && isRobust ? 1 / (1 + squaredErrors[index] / CAUCHY_SCALE) : 1;
    const toJacobian = computeInverseRightJacobian(residuals[index]);
    const fromJacobian = multiplyMatrices6(toJacobian, computeAdjoint(invertPose(relativePoses[index])), -1);
    const terms = [
      { node: from, jacobian: fromJacobian },
      { node: to, jacobian: toJacobian },
    ].filter(({ node }) => node > 0);
    for (const { node, jacobian } of terms) {
      const weightedTranspose = multiplyMatrices6(transposeMatrix6(jacobian), information, weight);
      addVectorProduct6(vectors[node], weightedTranspose, residuals[index], -1);
      for (const other of terms) solver.addProduct(node, other.node, weightedTranspose, other.jacobian);
    }
  });
  solver.solveInPlace(vectors);
  return vectors;
}
