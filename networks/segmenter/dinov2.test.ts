import assert from 'node:assert/strict';
import { Tensor } from '../onnx/onnxruntime.js';
import { decodeColorImage } from '../../core/io/images.js';
import { readNpy } from '../../core/io/npy.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { requireTestData } from '../../testing/support.js';
import {
  buildBackboneGraph,
  BACKBONES,
  DINOV2_SMALL,
  addPerTokenInt8Linear,
  buildPositionEmbeddingGraph,
} from './dinov2.js';
import { downloadToCache } from '../checkpoints/download.js';
import { computeMaxAbsError } from '../max-error.fixture.js';
import { createDeterministicNoise } from '../checkpoints/synthetic-weights.js';
import { OnnxGraphBuilder } from '../onnx/graph.js';
import { createInferenceSession } from '../onnx/runtime.js';
import { readSafetensors } from '../checkpoints/safetensors.js';

describe('DINOv2', () => {
  const [width, height] = [224, 168];

  async function computeTokens(pixels, precision, provider) {
    const checkpoint = await readSafetensors(await downloadToCache(DINOV2_SMALL, SILENT_REPORTER));
    const positionSession = await createInferenceSession(buildPositionEmbeddingGraph(checkpoint, 384), 'cpu');
    const { positions } = await positionSession.run({ size: new Tensor('int64', [1, 384, 12, 16]) });
    const network = await createInferenceSession(
      buildBackboneGraph(checkpoint, BACKBONES['dinov2-small'], [12], precision),
      provider,
    );
    const { tokens } = await network.run({ pixels: new Tensor(pixels, [12, 14, 16, 42]), positions });
    await network.release();
    return tokens.data;
  }

  // ONNX Runtime has a WebGPU provider only on x64.
  for (const provider of process.arch === 'x64' ? ['cpu', 'webgpu'] : ['cpu']) {
    it(`matches the reference hidden state with the ${provider} provider`, async function () {
      const expected = (await readNpy(requireTestData(this, 'expected/dinov2_hidden.npy'))).data;
      const noise = createDeterministicNoise('image', 3 * width * height);
      // The reference model received the noise as normalized, planar input.
      const pixels = Float32Array.from({ length: 3 * width * height }, (_, i) => {
        const normalized = noise[(i % 3) * width * height + Math.floor(i / 3)];
        return 255 * (normalized * [0.229, 0.224, 0.225][i % 3] + [0.485, 0.456, 0.406][i % 3]);
      });
      const tokens = await computeTokens(pixels, 'float32', provider);
      assert.equal(tokens.length, expected.length);
      const maxError = computeMaxAbsError(tokens, expected);
      assert.ok(maxError < 2e-3, `max error ${maxError}`);
    });
  }

  it('computes int8 features with a cosine similarity above 0.98 to float32', async function () {
    const image = await decodeColorImage(requireTestData(this, 'nyuv2/train/rgb/0003.jpg'), (image) =>
      image.resize(width, height),
    );
    const float = await computeTokens(new Float32Array(image.data), 'float32', 'cpu');
    const int8 = await computeTokens(new Float32Array(image.data), 'int8', 'cpu');
    const computeDotProduct = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
    const cosine =
      computeDotProduct(float, int8) / Math.sqrt(computeDotProduct(float, float) * computeDotProduct(int8, int8));
    assert.ok(cosine > 0.98, `cosine ${cosine}`);
  });

  it('preserves the int8 precision of other tokens when one token has outlier activations', async () => {
    const [graph, outlier] = [new OnnxGraphBuilder(), 1000];
    const identity = { weight: Float32Array.of(1, 0, 0, 1), bias: Float32Array.of(10, 20) };
    graph.addOutput('y', addPerTokenInt8Linear(graph, graph.addInput('x'), identity));
    const { y } = await (
      await createInferenceSession(graph, 'cpu')
    ).run({ x: new Tensor(Float32Array.of(outlier, 0, 0.3, 1.5), [1, 2, 2]) });
    assert.ok(computeMaxAbsError(y.data, [outlier + 10, 20, 10.3, 21.5]) < 0.01);
  });
});
