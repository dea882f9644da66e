import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { ImageSynchronizer } from './image-synchronizer.js';

function synchronizeEvents(events) {
  const pairs = [];
  const synchronizer = new ImageSynchronizer((color, depth) => pairs.push([color, depth]));
  for (const [kind, stampS] of events) synchronizer[kind === 'color' ? 'addColor' : 'addDepth'](stampS, stampS);
  return { pairs, unpairedCount: synchronizer.unpairedCount };
}

describe('ImageSynchronizer', () => {
  it('pairs each depth image with the nearest color image, for any stamp offset, latency and dropped images', async () => {
    const dropPatterns = fc.array(fc.integer({ min: 0, max: 5 }), { minLength: 30, maxLength: 30 });
    const property = fc.property(
      fc.constantFrom(30, 90),
      fc.integer({ min: -16, max: 16 }),
      fc.integer({ min: -40, max: 40 }),
      dropPatterns,
      (hz, offsetMs, delayMs, dropCodes) => {
        const depths = dropCodes.flatMap((dropCode, index) => (dropCode === 0 ? [] : index / hz));
        const colors = [...dropCodes, 2, 2, 2].flatMap((dropCode, index) =>
          dropCode === 1 && index % 2 ? [] : index / hz + offsetMs / 1000,
        );
        const events = [
          ...colors.map((stampS) => ['color', stampS, stampS + delayMs / 1000]),
          ...depths.map((stampS) => ['depth', stampS, stampS]),
        ];
        const expected = depths
          .map((depth) => [
            colors.reduce((best, color) => (Math.abs(color - depth) < Math.abs(best - depth) ? color : best)),
            depth,
          ])
          .filter(([color, depth]) => Math.abs(color - depth) <= 0.02);
        assert.deepEqual(synchronizeEvents(events.sort((a, b) => a[2] - b[2])), {
          pairs: expected,
          unpairedCount: depths.length - expected.length,
        });
      },
    );
    await fc.assert(property, { seed: 1 });
  });

  it('continues after a clock reset, whichever image arrives first', () => {
    for (const kinds of [
      ['color', 'depth'],
      ['depth', 'color'],
    ]) {
      const stamps = [5, 5.1, 0, 0.1];
      const { pairs } = synchronizeEvents(stamps.flatMap((stampS) => kinds.map((kind) => [kind, stampS])));
      assert.deepEqual(
        pairs,
        stamps.map((stampS) => [stampS, stampS]),
      );
    }
  });

  it('loses no other pair to an outlier stamp in either stream, whichever stream is ahead', async () => {
    const property = fc.property(
      fc.constantFrom(0, 99.55, 1e9),
      fc.subarray(['color', 'depth'], { minLength: 1 }),
      fc.integer({ min: 1, max: 8 }),
      fc.constantFrom(-2.5, -0.5, 0.5, 2.5),
      (outlierS, outlierKinds, outlierIndex, colorDelayFrames) => {
        const stampsS = Array.from({ length: 12 }, (_, index) => 100 + index / 30);
        const events = ['color', 'depth'].flatMap((kind) =>
          stampsS.map((stampS, index) => [
            kind,
            index === outlierIndex && outlierKinds.includes(kind) ? outlierS : stampS,
            index + (kind === 'color' ? colorDelayFrames : 0),
          ]),
        );
        const { pairs } = synchronizeEvents(events.sort((a, b) => a[2] - b[2]));
        assert.deepEqual(
          pairs.filter(([, depthS]) => depthS !== outlierS),
          stampsS.toSpliced(outlierIndex, 1).map((stampS) => [stampS, stampS]),
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('pairs by arrival order while stamps are constant, whichever image arrives first or is dropped', () => {
    for (const arrivals of ['c1 d1 c2 d2 c3 c4 d4', 'd1 c1 d2 c2 d3 d4 c4']) {
      const pairs = [];
      const synchronizer = new ImageSynchronizer((color, depth) => pairs.push(color + depth));
      for (const name of arrivals.split(' ')) synchronizer[name[0] === 'c' ? 'addColor' : 'addDepth'](0, name);
      assert.deepEqual(pairs, ['c1d1', 'c2d2', 'c4d4']);
    }
  });
});
