import assert from 'node:assert/strict';
import { Tensor } from '../onnx/onnxruntime.js';
import { decodeColorImage, decodeScalarImage } from '../../core/io/images.js';
import { readNpy } from '../../core/io/npy.js';
import { requireTestData } from '../../testing/support.js';
import { buildEnetGraph, createEnetInput } from './enet.js';
import { computeMaxAbsError } from '../max-error.fixture.js';
import { createDeterministicNoise } from '../checkpoints/synthetic-weights.js';
import { createInferenceSession } from '../onnx/runtime.js';
import { readTorchFile } from '../checkpoints/torch-file.js';

describe('ENet', () => {
  const PIXEL_COUNT = 32 * 41;

  /** Returns logits of shape [class, row, column], including the final classifier module that 3DMV omits. */
  async function computeLogits(test, image) {
    const { checkpoint } = await readTorchFile(requireTestData(test, 'checkpoints/scannetv2_enet.pth'));
    const session = await createInferenceSession(buildEnetGraph(checkpoint), 'cpu');
    const { data } = (await session.run({ image: new Tensor(image, [1, 3, 256, 328]) })).features;
    const weight = checkpoint('26.0.weight', [41, 128, 1, 1]);
    return Array.from({ length: 41 * PIXEL_COUNT }, (_, index) => {
      const row = weight.subarray(128 * Math.floor(index / PIXEL_COUNT)).subarray(0, 128);
      return row.reduce((sum, value, i) => sum + value * data[128 * (index % PIXEL_COUNT) + i], 0);
    });
  }

  it('matches the reference logits with the published legacy checkpoint', async function () {
    const expected = (await readNpy(requireTestData(this, 'expected/enet_logits.npy'))).data;
    const maxError = computeMaxAbsError(
      expected,
      await computeLogits(this, createDeterministicNoise('image', 3 * 256 * 328)),
    );
    assert.ok(maxError < 2e-4, `max error ${maxError}`);
  });

  it('exceeds 50 % NYU40 pixel accuracy on a real image', async function () {
    const logits = await computeLogits(
      this,
      await createEnetInput(await decodeColorImage(requireTestData(this, 'nyuv2/train/rgb/0003.jpg'))),
    );
    const groundTruth = await decodeScalarImage(requireTestData(this, 'nyuv2/train/label40/0003.png'));
    let [labeledCount, correctCount] = [0, 0];
    for (let pixel = 0; pixel < PIXEL_COUNT; pixel++) {
      const id = groundTruth.data[(15 * Math.floor(pixel / 41) + 7) * groundTruth.width + 15 * (pixel % 41) + 20];
      const scores = Array.from({ length: 41 }, (_, index) => logits[index * PIXEL_COUNT + pixel]);
      labeledCount += Number(id > 0);
      correctCount += Number(id > 0 && scores.indexOf(Math.max(...scores)) === id);
    }
    assert.ok(correctCount / labeledCount > 0.5, `${correctCount} of ${labeledCount}`);
  });
});
