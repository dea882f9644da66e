/** Values in row-major order. */
export interface HostTensor<Data = Float32Array> {
  readonly shape: readonly number[];
  readonly data: Data;
}

/** Returns a checkpoint's tensor by name. Throws an error that names it if it is missing or has another shape. */
export type TensorReader = (name: string, shape: readonly number[]) => Float32Array;

/** A fully connected layer. As in PyTorch, `weight` has one row for each output. */
export interface LinearLayer {
  readonly weight: Float32Array;
  readonly bias: Float32Array;
}

export function readLinearLayer(
  checkpoint: TensorReader,
  name: string,
  outputCount: number,
  ...inputShape: number[]
): LinearLayer {
  return {
    weight: checkpoint(`${name}.weight`, [outputCount, ...inputShape]),
    bias: checkpoint(`${name}.bias`, [outputCount]),
  };
}

/** Folds the input transform x · `scale` + `shift` into a new linear layer. */
export function foldInputAffine(
  { weight, bias }: LinearLayer,
  scale: ArrayLike<number>,
  shift: ArrayLike<number>,
): LinearLayer {
  const inputCount = scale.length;
  const folded = { weight: new Float32Array(weight.length), bias: new Float32Array(bias.length) };
  for (let output = 0, index = 0; output < bias.length; output++) {
    let sum = bias[output];
    for (let input = 0; input < inputCount; input++, index++) {
      folded.weight[index] = weight[index] * scale[input];
      sum += weight[index] * shift[input];
    }
    folded.bias[output] = sum;
  }
  return folded;
}

/** Folds a per-output `scale` into a new linear layer. */
export function foldOutputScale({ weight, bias }: LinearLayer, scale: ArrayLike<number>): LinearLayer {
  const inputCount = weight.length / bias.length;
  return {
    weight: weight.map((value, index) => value * scale[Math.floor(index / inputCount)]),
    bias: bias.map((value, output) => value * scale[output]),
  };
}

export function transposeWeights(matrix: Float32Array, rowCount: number): Float32Array {
  const columnCount = matrix.length / rowCount;
  const result = new Float32Array(matrix.length);
  for (let row = 0; row < rowCount; row++) {
    for (let column = 0; column < columnCount; column++)
      result[column * rowCount + row] = matrix[row * columnCount + column];
  }
  return result;
}

/** Quantizes `values` symmetrically to integers within ±`limit` in `output`, and returns the dequantization scale. */
export function quantizeToInt8(values: Float32Array, limit: number, output: Int8Array, stride = 1): number {
  let maxAbs = 0;
  for (let i = 0; i < values.length; i++) maxAbs = Math.max(maxAbs, Math.abs(values[i]));
  const scale = maxAbs / limit || 1;
  for (let i = 0; i < values.length; i++) output[i * stride] = Math.floor(values[i] / scale + 0.5);
  return scale;
}

export function toByteView({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}
