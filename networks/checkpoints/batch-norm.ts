import type { TensorReader, LinearLayer } from './tensors.js';

/** The per-channel transform x · scale + shift. */
export interface ChannelAffine {
  readonly scale: Float64Array;
  readonly shift: Float64Array;
}

/** Reads the batch norm `name` as its inference-time affine transform. */
export function readBatchNorm(
  checkpoint: TensorReader,
  name: string,
  channels: number,
  epsilon: number,
): ChannelAffine {
  const [weight, bias, mean, variance] = ['weight', 'bias', 'running_mean', 'running_var'].map((part) =>
    checkpoint(`${name}.${part}`, [channels]),
  );
  const scale = Float64Array.from(weight, (value, i) => value / Math.sqrt(variance[i] + epsilon));
  return { scale, shift: scale.map((value, i) => bias[i] - mean[i] * value) };
}

/** Folds a per-channel affine transform into the preceding linear layer, modifying its arrays in place. */
export function foldAffine({ weight, bias }: LinearLayer, { scale, shift }: ChannelAffine): LinearLayer {
  const inputCount = weight.length / bias.length;
  for (let output = 0, index = 0; output < bias.length; output++) {
    for (let input = 0; input < inputCount; input++) weight[index++] *= scale[output];
    bias[output] = bias[output] * scale[output] + shift[output];
  }
  return { weight, bias };
}
