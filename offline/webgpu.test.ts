import assert from 'node:assert/strict';
import { Tensor } from '../networks/onnx/onnxruntime.js';
import { buildEnetGraph } from '../networks/segmenter/enet.js';
import { computeMaxAbsError } from '../networks/max-error.fixture.js';
import { getSyntheticTensor, createDeterministicNoise } from '../networks/checkpoints/synthetic-weights.js';
import { createInferenceSession } from '../networks/onnx/runtime.js';
import { IMAGE_FEATURE_CHANNELS, WINDOW_HEIGHT_VOXELS, JointNetwork } from './3dmv/network.js';

async function assertSameAsOnCpu(run) {
  const [expected, actual] = [await run('cpu'), await run('webgpu')];
  const maxError =
    computeMaxAbsError(expected, actual) / expected.reduce((max, value) => Math.max(max, Math.abs(value)), 0);
  assert.ok(maxError < 1e-4, `max error ${maxError}, relative to the largest value`);
}

// ONNX Runtime has a WebGPU provider only on x64.
(process.arch === 'x64' ? describe : describe.skip)("ONNX Runtime's WebGPU provider", () => {
  it("runs ENet without CPU fallback, and matches the CPU provider's features", () =>
    assertSameAsOnCpu(async (provider) => {
      const sessionOptions = provider === 'cpu' ? {} : { extra: { session: { disable_cpu_ep_fallback: '1' } } };
      const session = await createInferenceSession(buildEnetGraph(getSyntheticTensor), provider, 1, sessionOptions);
      const { features } = await session.run({
        image: new Tensor(createDeterministicNoise('image', 3 * 64 * 72), [1, 3, 64, 72]),
      });
      await session.release();
      return features.data;
    }));

  it("matches the CPU provider's logits for a 3DMV window", () =>
    assertSameAsOnCpu(async (provider) => {
      const network = await JointNetwork.open(getSyntheticTensor, provider, 1);
      const sideLength = 31;
      const voxels = Int32Array.from({ length: 500 }, (_, i) => 113 * i);
      const occupancy = createDeterministicNoise('occupancy', WINDOW_HEIGHT_VOXELS * 2 * sideLength ** 2).map((value) =>
        Number(value > 0),
      );
      const features = createDeterministicNoise('features', voxels.length * IMAGE_FEATURE_CHANNELS);
      return network.computeLogits({ sideLength, occupancy, voxels, features }).finally(() => network.close());
    }));
});
