import assert from 'node:assert/strict';
import { UserError } from '../../core/runtime/errors.js';
import { IDENTITY } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { aggregateLabelScores } from '../metrics/label-metrics.js';
import { evaluateFrames } from './frames.js';

const [WALL, FLOOR] = [1, 2];
const SIZE = { width: 2, height: 1 };
const camera = { ...SIZE, fx: 1, fy: 1, cx: 0, cy: 0 };

/** Each frame shows the points (0, 0, 1) and (1, 0, 1), both wall. Frame 2 is unreadable. */
const source = {
  readLabels: async () => ({ ...SIZE, data: Uint8Array.of(WALL, WALL) }),
  async readFrame(index) {
    if (index === 2) throw new UserError('frame 2 is truncated');
    return { stampS: index, camera, depth: { ...SIZE, data: Float32Array.of(1, 1) } };
  },
};
const map = { positionsM: Float32Array.of(0, 0, 1, 1, 0, 1), labels: Uint16Array.of(WALL, FLOOR) };

describe('evaluateFrames', () => {
  it('counts a frame without a pose as false negatives, and skips an unreadable frame with a warning', async () => {
    const warnings = [];
    const reporter = { ...SILENT_REPORTER, warn: (message) => warnings.push(message) };
    const estimate = { map, poses: [{ stampS: 0, pose: IDENTITY }] };
    const accumulators = await evaluateFrames(source, [0, 1, 2], estimate, { classes: 'nyu40', reporter });
    const { points, accuracy, coverage } = aggregateLabelScores(accumulators);
    assert.deepEqual({ points, accuracy, coverage }, { points: 4, accuracy: 0.25, coverage: 0.5 });
    assert.match(warnings.join(), /frame 2 is truncated/);
  });
});
