import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { rotateVector, computePoseDistance } from '../../core/geometry/pose.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { COVER_FRAMES, planSimulationTimeline } from './timeline.js';

/** A 4 m square, with the camera facing the direction of travel. */
const TOUR = [
  [0, 0],
  [4, 0],
  [4, 4],
  [0, 4],
  [0, 0],
].map(([x, y], corner) => [x, y, 1.4, (corner * Math.PI) / 2, 0.3]);
const createTimeline = (options, seed = 1) =>
  planSimulationTimeline(TOUR, { covers: 0, jumps: 0, ...options }, createSeededRandom(seed));
const isWithin = (a, b, limitM, limitRad) => {
  const { distanceM, angleRad } = computePoseDistance(a.pose, b.pose);
  return distanceM < limitM && angleRad < limitRad;
};

describe("a simulation's timeline", () => {
  it('fits an integer number of tours to the frame count, ends at its start, and never repeats a pose', () => {
    for (const [frames, tours] of [
      [undefined, 1],
      [700, 1],
      [20000, 22],
    ]) {
      const { poses, ...timeline } = createTimeline({ frames });
      assert.equal(timeline.tours, tours);
      assert.ok(frames ? poses.length === frames : poses.length > (30 * 16) / 0.55);
      assert.ok(isWithin(poses[0], poses.at(-1), 0.25, 0.25));
      assert.ok(poses.every(({ pose }) => rotateVector(pose, [0, 1, 0])[2] < -0.9));
      assert.ok(poses.slice(1).every((pose) => !isWithin(poses[0], pose, 1e-3, 1e-3)));
    }
  });

  it('returns a prefix of the tour at normal speed if the frame count is too small', () => {
    assert.deepEqual(createTimeline({ frames: 100 }).poses, createTimeline({}).poses.slice(0, 100));
  });

  it('is continuous except at jumps, and every cover and jump ends at a visited pose', async () => {
    const eventCount = fc.integer({ min: 0, max: 3 });
    const property = fc.property(
      eventCount,
      eventCount,
      fc.integer({ min: 120, max: 1500 }),
      fc.nat(),
      (covers, jumps, tourFrames, seed) => {
        const frames = tourFrames + 120 * (covers + jumps);
        const { poses, events } = createTimeline({ frames, covers, jumps }, seed);
        const getEndIndices = (eventKind) =>
          events.filter(({ kind }) => kind === eventKind).map(({ endIndex }) => endIndex);
        assert.deepEqual(
          [poses.length, getEndIndices('cover').length, getEndIndices('jump').length],
          [frames, covers, jumps],
        );
        const discontinuities = [...poses.keys()].filter((i) => i > 0 && !isWithin(poses[i - 1], poses[i], 0.04, 0.04));
        assert.deepEqual(discontinuities, getEndIndices('jump'));
        for (const { endIndex } of events)
          assert.ok(poses.slice(0, tourFrames).some((visited) => isWithin(visited, poses[endIndex], 0.3, 0.3)));
        for (const end of getEndIndices('cover'))
          assert.ok(!isWithin(poses[end - COVER_FRAMES], poses[end], 0.01, 0.01));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it('rejects a frame count too small for the events', () => {
    assert.throws(() => createTimeline({ frames: 300, covers: 1, jumps: 1 }), /need 360 frames or more/);
  });
});
