import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { addVectorProduct6 } from './matrix6.js';
import { composePoses, invertPose } from './pose.js';
import { computeAdjoint, computeExponential, computeInverseRightJacobian, computeLogarithm } from './se3.js';

/** Twists with a rotation below π, whose scales lie on both sides of the small-angle threshold. */
const arbitraryTwist = fc
  .tuple(
    fc.array(fc.integer({ min: -1000, max: 1000 }), { minLength: 6, maxLength: 6 }),
    fc.constantFrom(0, 1e-9, 0.01, 0.03, 0.5, 1.8),
  )
  .map(([values, maxRotationRad]) => values.map((value, index) => (value / 1000) * (index < 3 ? 5 : maxRotationRad)));

function assertClose(actual, expected, tolerance) {
  assert.ok(
    actual.every((value, index) => Math.abs(value - expected[index]) < tolerance),
    `${actual} differs from ${expected}`,
  );
}

describe('SE(3)', () => {
  it('maps a constant twist to a helix', () => {
    const { translation, rotation } = computeExponential([Math.PI, 0, 3, 0, 0, Math.PI / 2]);
    assertClose([...translation, ...rotation], [2, 2, 3, 0, 0, Math.SQRT1_2, Math.SQRT1_2], 1e-12);
  });

  it('inverts the exponential with the logarithm, for both signs of the quaternion', () => {
    const property = fc.property(arbitraryTwist, fc.constantFrom(1, -1), (twist, sign) => {
      const { translation, rotation } = computeExponential(twist);
      assertClose(computeLogarithm({ translation, rotation: rotation.map((value) => sign * value) }), twist, 1e-9);
    });
    return fc.assert(property, { seed: 1 });
  });

  it('converts twists between frames with the adjoint', () => {
    const property = fc.property(arbitraryTwist.map(computeExponential), arbitraryTwist, (pose, twist) => {
      const expected = computeLogarithm(composePoses(composePoses(pose, computeExponential(twist)), invertPose(pose)));
      assertClose(addVectorProduct6([0, 0, 0, 0, 0, 0], computeAdjoint(pose), twist), expected, 1e-9);
    });
    return fc.assert(property, { seed: 1 });
  });

  it('has an inverse right Jacobian that matches central differences', () => {
    const property = fc.property(arbitraryTwist, (twist) => {
      const jacobian = computeInverseRightJacobian(twist);
      for (let column = 0; column < 6; column++) {
        const [after, before] = [1e-5, -1e-5].map((step) =>
          computeLogarithm(
            composePoses(computeExponential(twist), computeExponential(new Array(6).fill(0).with(column, step))),
          ),
        );
        assertClose(
          after.map((_, row) => jacobian[6 * row + column]),
          after.map((value, row) => (value - before[row]) / 2e-5),
          1e-6,
        );
      }
    });
    return fc.assert(property, { seed: 1 });
  });
});
