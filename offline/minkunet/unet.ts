import type { ChannelAffine } from '../../networks/checkpoints/batch-norm.js';

import type { SparseFeatures, SparseLayer } from '../sparse/layers.js';

/** Output channels per stage. Stages 0 to 3 (encoder) each downsample by 2, and stages 4 to 7 (decoder) upsample. */
const STAGE_CHANNELS = [32, 64, 128, 256, 256, 128, 96, 96];
const STAGE_BLOCK_COUNTS = [2, 3, 4, 6, 2, 2, 2, 2];

/** Identifies a convolution and its normalization layer within the U-Net. */
export type UNetLayerId =
  | { readonly role: 'stem' }
  | { readonly role: 'resample'; readonly stage: number }
  | { readonly role: 'conv1' | 'conv2' | 'shortcut'; readonly stage: number; readonly block: number };

/** The tensor names and layouts of one checkpoint family. */
export interface CheckpointLayout {
  readonly stemKernelSize: number;
  /** Whether a downsampling convolution outputs its stage's channel count instead of its input's. */
  readonly widensOnDownsample: boolean;
  /** The returned `kernel` has shape [kernelSize³, inputs, outputs], with x fastest. The caller may modify it. */
  readLayer(
    layerId: UNetLayerId,
    kernelSize: number,
    inputChannels: number,
    outputChannels: number,
  ): { kernel: Float32Array; norm: ChannelAffine };
}

/** Builds the MinkUNet34C backbone (96 output channels), with each normalization folded into its convolution. */
export function buildUNet34C(input: SparseFeatures, layout: CheckpointLayout): SparseLayer {
  function createConvolution(
    layerId: UNetLayerId,
    from: SparseFeatures,
    kernelSize: number,
    channels: number,
    level = from.level,
  ): SparseLayer {
    const { kernel, norm } = layout.readLayer(layerId, kernelSize, from.channels, channels);
    const { scale, shift } = norm;
    for (let offset = 0; offset < kernel.length; offset += channels)
      for (let i = 0; i < channels; i++) kernel[offset + i] *= scale[i];
    const offsetWeightCount = from.channels * channels;
    const weights = Array.from({ length: kernelSize ** 3 }, (_, k) =>
      kernel.subarray(k * offsetWeightCount, (k + 1) * offsetWeightCount),
    );
    const dense = weights.splice(weights.length >> 1, kernelSize % 2).map((weight) => ({ from, weight }));
    const sparse = kernelSize > 1 ? { from, weights } : undefined;
    return { level, channels, bias: Float32Array.from(shift), dense, sparse, activation: 'relu' };
  }

  function createResidualBlock(x: SparseLayer, stage: number, block: number): SparseLayer {
    const channels = STAGE_CHANNELS[stage];
    const first = createConvolution({ role: 'conv1', stage, block }, x, 3, channels);
    const second = createConvolution({ role: 'conv2', stage, block }, first, 3, channels);
    if (x.channels === channels) return { ...second, residual: x };
    const shortcut = createConvolution({ role: 'shortcut', stage, block }, x, 1, channels);
    const bias = second.bias.map((value, i) => value + shortcut.bias[i]);
    return { ...second, bias, dense: [...second.dense, ...shortcut.dense] };
  }

  let x = createConvolution({ role: 'stem' }, input, layout.stemKernelSize, STAGE_CHANNELS[0]);
  const skips: SparseLayer[] = [];
  STAGE_CHANNELS.forEach((stageChannels, stage) => {
    const layerId = { role: 'resample', stage } as const;
    if (stage < 4) {
      skips.push(x);
      x = createConvolution(layerId, x, 2, layout.widensOnDownsample ? stageChannels : x.channels, x.level + 1);
    } else {
      const appended = skips[x.level - 1];
      x = {
        ...createConvolution(layerId, x, 2, stageChannels, x.level - 1),
        appended,
        channels: stageChannels + appended.channels,
      };
    }
    for (let block = 0; block < STAGE_BLOCK_COUNTS[stage]; block++) x = createResidualBlock(x, stage, block);
  });
  return x;
}

/** Creates a per-voxel fully connected layer. `weight` has shape [inputs, outputs]. */
export function createPointwiseLayer(
  from: SparseFeatures,
  weight: Float32Array,
  bias: Float32Array,
  activation: SparseLayer['activation'],
): SparseLayer {
  return { level: from.level, channels: bias.length, bias, dense: [{ from, weight }], activation };
}
