import assert from 'node:assert/strict';
import { composePoses, invertPose } from '../../core/geometry/pose.js';
import { createCameraPose, createGroundTruthSegmenter, renderFrame } from '../box-room.fixture.js';
import { passesColorVerification } from './color-verification.js';

const [WALL, FLOOR, CABINET] = [1, 2, 3];
const BEIGE_AND_RED = { [WALL]: [1, 0.92, 0.8], [FLOOR]: [1, 0.72, 0.6], [CABINET]: [0.4, 0.9, 0.5] };
const GREEN_AND_YELLOW = { [WALL]: [0.87, 1, 0.8], [FLOOR]: [0.92, 0.8, 0.52], [CABINET]: [0.4, 0.9, 0.5] };
const POSES = [createCameraPose([0, 0, 1.3], 0, 0.45), createCameraPose([0.1, -0.2, 1.25], 0.1, 0.5)];

/** Renders the box room with an RGB reflectance per label, and an RGB gain for the whole image. */
async function renderColoredFrame(pose, stampS, reflectances, gains = [1, 1, 1]) {
  const frame = renderFrame(pose, stampS, { noiseM: 0.002 });
  const labels = [];
  await createGroundTruthSegmenter({ change: (label) => (labels.push(label), label) }).segment(frame.color);
  const { data } = frame.color;
  const colored = data.map((_, index) =>
    Math.min(
      data[index - (index % 3)] * reflectances[labels[Math.floor(index / 3)]][index % 3] * gains[index % 3],
      255,
    ),
  );
  return { ...frame, color: { ...frame.color, data: colored } };
}

describe('color verification', () => {
  for (const [name, reflectances, gains, expected] of [
    ['half the exposure', BEIGE_AND_RED, [0.5, 0.5, 0.5], true],
    ['overexposure', BEIGE_AND_RED, [1.7, 1.7, 1.7], true],
    ['warmer light', BEIGE_AND_RED, [1.15, 1, 0.78], true],
    ['a green room with a yellow floor', GREEN_AND_YELLOW, [1, 1, 1], false],
    ['a cabinet of another color', { ...BEIGE_AND_RED, [CABINET]: [0.9, 0.5, 0.9] }, [1, 1, 1], false],
  ]) {
    it(`${expected ? 'accepts' : 'rejects'} ${name}`, async () => {
      const reference = await renderColoredFrame(POSES[0], 0, BEIGE_AND_RED);
      const frame = await renderColoredFrame(POSES[1], 1, reflectances, gains);
      assert.equal(passesColorVerification(reference, frame, composePoses(invertPose(POSES[0]), POSES[1])), expected);
    });
  }
});
