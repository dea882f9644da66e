import { readBatchNorm } from '../../networks/checkpoints/batch-norm.js';
import type { TensorReader } from '../../networks/checkpoints/tensors.js';
import type { SparseNetwork } from '../sparse/layers.js';
import { createPointwiseLayer, buildUNet34C, type UNetLayerId } from './unet.js';

export type KernelOrder = 'cube' | 'hybrid';

const CLASS_COUNT = 20;

/**
 * The cube-order index of each offset in hybrid order: the center first, then for each of x, y and z the -1 and +1
 * neighbors of every offset listed so far.
 */
const HYBRID_OFFSETS = [1, 3, 9].reduce(
  (offsets, step) => [...offsets, ...offsets.flatMap((offset) => [offset - step, offset + step])],
  [13],
);

function getTensorPrefixes(layerId: UNetLayerId): [convolution: string, norm: string] {
  if (layerId.role === 'stem') return ['conv0p1s1', 'bn0'];
  const { stage } = layerId;
  if (layerId.role === 'resample') {
    return stage < 4
      ? [`conv${stage + 1}p${2 ** stage}s2`, `bn${stage + 1}`]
      : [`convtr${stage}p${2 ** (8 - stage)}s2`, `bntr${stage}`];
  }
  const block = `block${stage + 1}.${layerId.block}`;
  if (layerId.role === 'shortcut') return [`${block}.downsample.0`, `${block}.downsample.1`];
  return [`${block}.${layerId.role}`, `${block}.${layerId.role.replace('conv', 'norm')}`];
}

function convertHybridToCubeOrder(kernel: Float32Array): Float32Array {
  const offsetWeightCount = kernel.length / HYBRID_OFFSETS.length;
  const reordered = new Float32Array(kernel.length);
  HYBRID_OFFSETS.forEach((cube, hybrid) =>
    reordered.set(
      kernel.subarray(hybrid * offsetWeightCount, (hybrid + 1) * offsetWeightCount),
      cube * offsetWeightCount,
    ),
  );
  return reordered;
}

/** Builds MinkowskiEngine's MinkUNet34C or Res16UNet34C. Input: RGB / 255 - 0.5. Output: ScanNet20 logits. */
export function buildMinkowskiNetwork(
  checkpoint: TensorReader,
  order: KernelOrder = 'cube',
  stemKernelSize = 5,
): SparseNetwork {
  const input = { level: 0, channels: 3 };
  const backbone = buildUNet34C(input, {
    stemKernelSize,
    widensOnDownsample: false,
    readLayer(layerId, kernelSize, inputChannels, outputChannels) {
      const [convolution, norm] = getTensorPrefixes(layerId);
      const kernel = checkpoint(
        `${convolution}.kernel`,
        kernelSize === 1 ? [inputChannels, outputChannels] : [kernelSize ** 3, inputChannels, outputChannels],
      );
      const isHybrid = order === 'hybrid' && kernelSize === 3 && layerId.role !== 'stem';
      return {
        kernel: isHybrid ? convertHybridToCubeOrder(kernel) : kernel,
        norm: readBatchNorm(checkpoint, `${norm}.bn`, outputChannels, 1e-5),
      };
    },
  });
  const weight = checkpoint('final.kernel', [backbone.channels, CLASS_COUNT]);
  return { input, output: createPointwiseLayer(backbone, weight, checkpoint('final.bias', [1, CLASS_COUNT]), 'none') };
}
