import { readBatchNorm, type ChannelAffine } from '../../networks/checkpoints/batch-norm.js';
import { readLinearLayer, transposeWeights, type TensorReader } from '../../networks/checkpoints/tensors.js';
import type { SparseNetwork } from '../sparse/layers.js';
import { createPointwiseLayer, buildUNet34C, type UNetLayerId } from './unet.js';

const CONTEXT_CHANNELS = 256;
const TEXT_CHANNELS = 512;
/** The model is conditioned on three datasets. ScanNet has context embedding index 1 and batch norm index 0. */
const [DATASET_COUNT, SCANNET_CONTEXT_INDEX, SCANNET_NORM_INDEX] = [3, 1, 0];
/** Indices of ScanNet's 20 classes among the 36 text embeddings. */
const [TEXT_EMBEDDING_COUNT, SCANNET_EMBEDDING_INDICES] = [
  36,
  [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 20, 22, 24, 25, 27, 34],
];

function getTensorPrefixes(layerId: UNetLayerId): [convolution: string, norm: string] {
  if (layerId.role === 'stem') return ['conv_input.conv', 'conv_input.bn'];
  const [resample, blocks, level] =
    layerId.stage < 4 ? ['down', 'enc', layerId.stage] : ['up', 'dec', 7 - layerId.stage];
  if (layerId.role === 'resample') return [`${resample}.${level}.conv`, `${resample}.${level}.bn`];
  const block = `${blocks}.${level}.block${layerId.block}`;
  if (layerId.role === 'shortcut') return [`${block}.proj_conv`, `${block}.proj_norm`];
  return [`${block}.${layerId.role}`, `${block}.${layerId.role.replace('conv', 'bn')}`];
}

/** Converts spconv's [outputs, x, y, z, inputs] layout in place to [offsets, inputs, outputs], with x fastest. */
function convertSpconvKernel(
  stored: Float32Array,
  kernelSize: number,
  inputChannels: number,
  outputChannels: number,
): Float32Array {
  // spconv stores a 1 x 1 x 1 kernel with the same shape, but interprets its data as [inputs, outputs].
  if (kernelSize === 1) return stored;
  const zFastest = transposeWeights(stored, outputChannels);
  const offsetWeightCount = inputChannels * outputChannels;
  for (let k = 0; k < kernelSize ** 3; k++) {
    const [x, y, z] = [Math.floor(k / kernelSize ** 2), Math.floor(k / kernelSize) % kernelSize, k % kernelSize];
    stored.set(
      zFastest.subarray(k * offsetWeightCount, (k + 1) * offsetWeightCount),
      (x + kernelSize * (y + kernelSize * z)) * offsetWeightCount,
    );
  }
  return stored;
}

/** Folds a batch norm and the dataset-conditioned scale and shift that follow it into one affine transform. */
function readConditionalNorm(
  checkpoint: TensorReader,
  name: string,
  channels: number,
  context: Float64Array,
): ChannelAffine {
  const { scale, shift } = readBatchNorm(checkpoint, `${name}.bns.${SCANNET_NORM_INDEX}`, channels, 1e-3);
  const { weight, bias } = readLinearLayer(checkpoint, `${name}.modulation.1`, 2 * channels, CONTEXT_CHANNELS);
  const modulation = Float64Array.from(bias, (start, row) =>
    context.reduce((sum, value, i) => sum + value * weight[row * CONTEXT_CHANNELS + i], start),
  );
  const getGain = (channel: number) => 1 + modulation[channels + channel];
  return {
    scale: scale.map((value, i) => value * getGain(i)),
    shift: shift.map((value, i) => value * getGain(i) + modulation[i]),
  };
}

/** Builds PonderV2's ScanNet model. Input: RGB / 127.5 - 1 and the unit normal. Output: ScanNet20 logits. */
export function buildPonderNetwork(checkpoint: TensorReader): SparseNetwork {
  const contexts = checkpoint('embedding_table.weight', [DATASET_COUNT, CONTEXT_CHANNELS]).subarray(
    SCANNET_CONTEXT_INDEX * CONTEXT_CHANNELS,
  );
  const context = Float64Array.from(contexts.subarray(0, CONTEXT_CHANNELS), (value) => value / (1 + Math.exp(-value)));
  const input = { level: 0, channels: 6 };
  const backbone = buildUNet34C(input, {
    stemKernelSize: 5,
    widensOnDownsample: true,
    readLayer(layerId, kernelSize, inputChannels, outputChannels) {
      const [convolution, norm] = getTensorPrefixes(layerId);
      const stored = checkpoint(`backbone.${convolution}.weight`, [
        outputChannels,
        kernelSize,
        kernelSize,
        kernelSize,
        inputChannels,
      ]);
      return {
        kernel: convertSpconvKernel(stored, kernelSize, inputChannels, outputChannels),
        norm: readConditionalNorm(checkpoint, `backbone.${norm}`, outputChannels, context),
      };
    },
  });

  const { weight, bias } = readLinearLayer(checkpoint, 'proj_head', TEXT_CHANNELS, backbone.channels);
  const unitEmbedding = createPointwiseLayer(backbone, transposeWeights(weight, TEXT_CHANNELS), bias, 'unit');
  const textEmbeddings = checkpoint('class_embedding', [TEXT_EMBEDDING_COUNT, TEXT_CHANNELS]);
  const logitScale = Math.exp(checkpoint('logit_scale', [])[0]);
  const classCount = SCANNET_EMBEDDING_INDICES.length;
  const similarity = Float32Array.from(
    { length: TEXT_CHANNELS * classCount },
    (_, index) =>
      logitScale *
      textEmbeddings[SCANNET_EMBEDDING_INDICES[index % classCount] * TEXT_CHANNELS + Math.floor(index / classCount)],
  );
  return { input, output: createPointwiseLayer(unitEmbedding, similarity, new Float32Array(classCount), 'none') };
}
