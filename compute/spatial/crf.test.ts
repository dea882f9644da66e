import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { createSeededRandom } from '../../core/runtime/random.js';
import { runMeanField } from './crf.js';
import { computeSupervoxels, computeVoxels } from './supervoxels.js';

const GRAY = [128, 128, 128];
const UP = [0, 0, 1];

/**
 * A square grid of patches. `createPatch` maps grid coordinates in meters to a position, a normal, a color and logits.
 */
function createPatchGrid(patchesPerSide, stepM, createPatch) {
  const all = Array.from({ length: patchesPerSide ** 2 }, (_, i) =>
    createPatch(stepM * (i % patchesPerSide), stepM * Math.floor(i / patchesPerSide)),
  );
  const [positionsM, normals, colors, logits] = [0, 1, 2, 3].map((k) =>
    Float32Array.from(all.flatMap((patch) => patch[k] ?? [])),
  );
  return { positionsM, normals, colors, logits };
}

describe('supervoxels', () => {
  it('do not cross a color edge or a crease that intersects the seed grid', () => {
    const edgeM = 0.43;
    const colorEdge = createPatchGrid(50, 0.02, (x, y) => [[x, y, 0], UP, x < edgeM ? [40, 40, 40] : [200, 200, 200]]);
    const crease = createPatchGrid(50, 0.02, (x, y) =>
      x < edgeM ? [[x, y, 0], UP, GRAY] : [[edgeM, y, x - edgeM], [-1, 0, 0], GRAY],
    );
    for (const patches of [colorEdge, crease]) {
      const { clusterByMember, positionsM } = computeSupervoxels(patches, 0.08);
      const sides = [true, false].map(
        (left) => new Set(clusterByMember.filter((_, i) => 0.02 * (i % 50) < edgeM === left)),
      );
      assert.equal(sides[0].size + sides[1].size, positionsM.length / 3);
      assert.ok(positionsM.length < patches.positionsM.length / 10);
    }
  });

  it('assign every point of any cloud to a nearby cluster', async () => {
    const meters = fc.integer({ min: -300, max: 300 }).map((value) => value / 1000);
    await fc.assert(
      fc.property(fc.array(fc.tuple(meters, meters, meters), { minLength: 1, maxLength: 300 }), (points) => {
        const positionsM = Float32Array.from(points.flat());
        const colors = Uint8Array.from(positionsM, (value) => 7919 * value);
        const voxels = computeVoxels({ positionsM, colors, normals: new Float32Array(positionsM.length) }, 0.025);
        const groups = computeSupervoxels(voxels, 0.08);
        points.forEach((point, i) => {
          const offset = 3 * groups.clusterByMember[voxels.clusterByMember[i]];
          assert.ok(Math.hypot(...point.map((value, axis) => value - groups.positionsM[offset + axis])) < 0.3);
        });
      }),
      { seed: 1, numRuns: 30 },
    );
  });
});

describe('the CRF', () => {
  const isInner = (x, y) => Math.abs(x - 0.8) < 0.15 && Math.abs(y - 0.8) < 0.15;
  const countSecondClass = (patches) =>
    runMeanField(patches, patches.logits).filter((p, offset) => offset % 2 === 1 && p > 0.5).length;

  it('removes random label noise from a plane', () => {
    const random = createSeededRandom(1);
    assert.equal(
      countSecondClass(createPatchGrid(20, 0.08, (x, y) => [[x, y, 0], UP, GRAY, random() < 0.25 ? [0, 2] : [2, 0]])),
      0,
    );
  });

  it('preserves a small region only if it differs in color, height or normal', () => {
    const createWithInnerRegion = (z, normal, color) =>
      createPatchGrid(20, 0.08, (x, y) =>
        isInner(x, y) ? [[x, y, z], normal, color, [0, 1]] : [[x, y, 0], UP, GRAY, [3, 0]],
      );
    assert.equal(countSecondClass(createWithInnerRegion(0, UP, GRAY)), 0);
    assert.equal(countSecondClass(createWithInnerRegion(0, UP, [220, 40, 40])), 9);
    assert.equal(countSecondClass(createWithInnerRegion(0.12, UP, GRAY)), 9);
    assert.equal(countSecondClass(createWithInnerRegion(0, [0, 0, -1], GRAY)), 9);
  });

  it('propagates a belief along its surface, and not to a disconnected surface', () => {
    const patches = createPatchGrid(10, 0.08, (x, y) => [[x, y, x < 0.5 ? 0 : 3], UP, GRAY, x === 0 ? [0, 4] : [0, 0]]);
    const beliefs = runMeanField(patches, patches.logits);
    for (let i = 0; i < 100; i++) {
      if (patches.positionsM[3 * i + 2] === 0) assert.ok(beliefs[2 * i + 1] > 0.9);
      else assert.deepEqual([beliefs[2 * i], beliefs[2 * i + 1]], [0, 0]);
    }
  });
});
