import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { Matrix, solve } from 'ml-matrix';
import { computeQuadraticForm6, createDiagonalMatrix6 } from '../../core/geometry/matrix6.js';
import { composePoses, IDENTITY, invertPose, createPose, computePoseDistance } from '../../core/geometry/pose.js';
import { computeExponential } from '../../core/geometry/se3.js';
import { BlockCholeskySolver } from './block-cholesky.js';
import { computeResidual, optimizePoseGraph } from './optimizer.js';

const arbitraryNumbers = (length, size) =>
  fc.array(
    fc.integer({ min: -1000, max: 1000 }).map((value) => (size * value) / 1000),
    { minLength: length, maxLength: length },
  );
const arbitraryMotion = (maxTranslationM, maxRotationRad) =>
  fc
    .tuple(arbitraryNumbers(3, maxTranslationM), arbitraryNumbers(3, maxRotationRad))
    .map((parts) => computeExponential(parts.flat()));
const arbitraryInformation = arbitraryNumbers(36, 50).map((values) => {
  const root = Matrix.from1DArray(6, 6, values);
  return root
    .transpose()
    .mmul(root)
    .add(Matrix.eye(6, 6, 1000))
    .to1DArray();
});

const createIsotropicInformation = (sigma) => createDiagonalMatrix6(new Array(6).fill(sigma ** -2));
const translateX = (x) => createPose([x, 0, 0], [0, 0, 0, 1]);
const createConstraintX = (from, to, x, sigma, isRobust = false) => ({
  from,
  to,
  fromFromTo: translateX(x),
  information: createIsotropicInformation(sigma),
  isRobust,
});

describe('BlockCholeskySolver', () => {
  it('matches a dense solver on random sparsity patterns, on repeated solves', () => {
    const node = fc.nat(7);
    const terms = fc.array(fc.tuple(node, node, arbitraryNumbers(36, 1), arbitraryNumbers(36, 1)), { maxLength: 20 });
    const property = fc.property(terms, arbitraryNumbers(48, 1), (terms, rightHandSide) => {
      const solver = new BlockCholeskySolver(8, terms);
      for (let repetition = 0; repetition < 2; repetition++) {
        const [dense, identity] = [Matrix.eye(48), createIsotropicInformation(1)];
        for (let node = 0; node < 8; node++) solver.addProduct(node, node, identity, identity);
        for (const [from, to, ...values] of terms) {
          const blocks = [from, to].map((node, index) => [node, Matrix.from1DArray(6, 6, values[index])]);
          const jacobian = Matrix.zeros(6, 48);
          for (const [row, a] of blocks) {
            jacobian.add(Matrix.zeros(6, 48).setSubMatrix(a, 0, 6 * row));
            for (const [column, b] of blocks) solver.addProduct(row, column, a.transpose().to1DArray(), b.to1DArray());
          }
          dense.add(jacobian.transpose().mmul(jacobian));
        }
        const vectors = Matrix.from1DArray(8, 6, rightHandSide).to2DArray();
        solver.solveInPlace(vectors);
        assert.ok(
          solve(dense, Matrix.columnVector(rightHandSide)).sub(Matrix.columnVector(vectors.flat())).norm() < 1e-9,
        );
      }
    });
    return fc.assert(property, { seed: 1, numRuns: 15 });
  });
});

describe('optimizePoseGraph', () => {
  it('recovers the ground-truth poses from exact constraints, regardless of the initial drift', () => {
    const steps = fc.array(fc.tuple(arbitraryMotion(0.3, 0.6), arbitraryMotion(0.02, 0.02)), {
      minLength: 2,
      maxLength: 60,
      size: 'max',
    });
    const property = fc.property(steps, fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 8 }), (steps, loops) => {
      const [groundTruth, drifted] = [[IDENTITY], [IDENTITY]];
      for (const [step, error] of steps) {
        groundTruth.push(composePoses(groundTruth.at(-1), step));
        drifted.push(composePoses(composePoses(drifted.at(-1), step), error));
      }
      const pairs = [
        ...steps.map((_, id) => [id, id + 1]),
        ...loops.map((ends) => ends.map((end) => end % groundTruth.length)),
      ];
      const constraints = pairs.map(([from, to], index) => ({
        from,
        to,
        fromFromTo: composePoses(invertPose(groundTruth[from]), groundTruth[to]),
        information: createIsotropicInformation(index % 7 === 0 ? 0.5 : 0.01),
        isRobust: index >= steps.length,
      }));
      optimizePoseGraph(drifted, constraints).poses.forEach((pose, id) => {
        const { distanceM, angleRad } = computePoseDistance(pose, groundTruth[id]);
        assert.ok(distanceM < 1e-5 && angleRad < 1e-5);
      });
    });
    return fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('ends where the numeric gradient vanishes, with noisy constraints and full information matrices', () => {
    const edge = fc.tuple(arbitraryMotion(1, 1), arbitraryMotion(0.05, 0.05), arbitraryInformation);
    const property = fc.property(fc.array(edge, { minLength: 4, maxLength: 8 }), (edges) => {
      const initialPoses = edges.map(([pose]) => pose);
      const constraints = edges.map(([pose, noise, information], from) => {
        const to = (from + 1) % edges.length;
        const fromFromTo = composePoses(composePoses(invertPose(pose), initialPoses[to]), noise);
        return { from, to, fromFromTo, information, isRobust: false };
      });
      const computeCost = (poses) =>
        constraints.reduce((sum, { from, to, fromFromTo, information }) => {
          const residual = computeResidual(fromFromTo, composePoses(invertPose(poses[from]), poses[to]));
          return sum + computeQuadraticForm6(information, residual);
        }, 0);
      const computeGradientNorm = (poses) =>
        Math.hypot(
          ...Array.from({ length: 6 * poses.length }, (_, index) => {
            const node = Math.floor(index / 6);
            const [after, before] = [1e-6, -1e-6].map((step) => {
              const perturbation = computeExponential(new Array(6).fill(0).with(index % 6, step));
              return computeCost(poses.with(node, composePoses(poses[node], perturbation)));
            });
            return (after - before) / 2e-6;
          }),
        );
      const { poses } = optimizePoseGraph(initialPoses, constraints);
      assert.equal(poses[0], initialPoses[0]);
      assert.ok(computeGradientNorm(poses) <= 1e-4 * computeGradientNorm(initialPoses) + 1e-6);
    });
    return fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it('distributes a loop residual in proportion to the variances', () => {
    const constraints = [
      createConstraintX(0, 1, 1, 0.1),
      createConstraintX(1, 2, 1, 0.2),
      createConstraintX(0, 2, 2.9, 0.2),
    ];
    const { poses, squaredErrors } = optimizePoseGraph([0, 1, 2].map(translateX), constraints);
    assert.deepEqual(
      [...poses.map(({ translation }) => translation[0]), ...squaredErrors].map((value) => value.toFixed(6)),
      ['0.000000', '1.100000', '2.500000', '1.000000', '4.000000', '4.000000'],
    );
  });

  it('follows correct loops with large initial residuals, and ignores an outlier among them', () => {
    const constraints = [
      createConstraintX(0, 1, 1, 1),
      ...[3, 3, 5].map((x) => createConstraintX(0, 1, x, 0.01, true)),
    ];
    const { poses } = optimizePoseGraph([0, 1].map(translateX), constraints);
    assert.ok(Math.abs(poses[1].translation[0] - 3) < 0.001);
  });
});
