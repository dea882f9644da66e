import assert from 'node:assert/strict';
import { IDENTITY, createPose } from './pose.js';
import { TransformTree } from './transform-tree.js';

const createSample = (stampS, x) => ({ stampS, pose: { ...IDENTITY, translation: [x, 0, 0] } });

describe('TransformTree', () => {
  it('looks up a transform across two branches, interpolating out-of-order samples', () => {
    const tree = new TransformTree();
    for (const stampS of [2, 0, 1]) tree.add('/odom', '/base', createSample(stampS, stampS));
    tree.add('odom', 'dock', { stampS: 9, pose: createPose([1, 1, 0], [0, 0, 1, 1]) }, true);
    const { translation } = tree.lookupTransform('dock', 'base', 1.5);
    assert.deepEqual(
      translation.map((value) => Number(value.toFixed(9))),
      [-1, -0.5, 0],
    );
  });

  it('neither extrapolates nor interpolates across a dropout', () => {
    const tree = new TransformTree();
    for (let i = 0; i < 100; i++) if (i < 40 || i > 60) tree.add('world', 'camera', createSample(i, i));
    const xs = [-1, 0, 39, 50, 70.5, 99, 100].map(
      (stampS) => tree.lookupTransform('world', 'camera', stampS)?.translation[0],
    );
    assert.deepEqual(xs, [undefined, 0, 39, undefined, 70.5, 99, undefined]);
  });

  it('keeps its live history after one late or unstamped sample, and drops it after a clock reset', () => {
    const tree = new TransformTree(10);
    for (const stampS of [100, 101, 0, 102, 101.25, 103]) tree.add('odom', 'base', createSample(stampS, stampS));
    assert.equal(tree.lookupTransform('odom', 'base', 100.5).translation[0], 100.5);
    for (const stampS of [5, 6]) tree.add('odom', 'base', createSample(stampS, stampS));
    assert.deepEqual(
      [tree.lookupTransform('odom', 'base', 5.5).translation[0], tree.lookupTransform('odom', 'base', 101)],
      [5.5, undefined],
    );
  });

  it('tolerates a cycle, a second parent and NaN', () => {
    const tree = new TransformTree();
    tree.add('a', 'b', createSample(0, 1));
    tree.add('b', 'a', createSample(0, -1));
    tree.add('other', 'b', createSample(1, 5));
    tree.add('a', 'b', createSample(2, NaN));
    assert.deepEqual(tree.lookupTransform('a', 'b', 2).translation, [1, 0, 0]);
    assert.equal(tree.lookupTransform('other', 'b'), undefined);
  });
});
