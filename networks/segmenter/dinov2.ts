import type { HubFile } from '../checkpoints/download.js';
import { OnnxGraphBuilder, type InferencePrecision, type GraphValue } from '../onnx/graph.js';
import {
  foldInputAffine,
  foldOutputScale,
  readLinearLayer,
  transposeWeights,
  type TensorReader,
  type LinearLayer,
} from '../checkpoints/tensors.js';

export interface Dinov2Variant {
  readonly title: string;
  readonly channels: number;
  /** The 1-based indices of the blocks in which a few tokens have outlier activations. */
  readonly outlierBlocks: readonly number[];
  readonly weights: HubFile;
}

export const BACKBONES = {
  'dinov2-small': {
    title: 'DINOv2-small',
    channels: 384,
    outlierBlocks: [],
    weights: {
      repository: 'facebook/dinov2-small',
      revision: 'ed25f3a31f01632728cabb09d1542f84ab7b0056',
      name: 'model.safetensors',
      sizeBytes: 88_249_960,
      sha256: 'ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1',
    },
  },
  'dinov2-base': {
    title: 'DINOv2-base',
    channels: 768,
    outlierBlocks: [9, 12],
    weights: {
      repository: 'facebook/dinov2-base',
      revision: 'f9e44c814b77203eaa57a6bdbbd535f21ede1415',
      name: 'model.safetensors',
      sizeBytes: 346_345_912,
      sha256: 'd73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841',
    },
  },
} satisfies Record<string, Dinov2Variant>;

/** The weights of the default model on all providers except CUDA. */
export const DINOV2_SMALL = BACKBONES['dinov2-small'].weights;

export const PATCH_PX = 14;
export const DINOV2_BLOCK_COUNT = 12;
const HEAD_CHANNELS = 64;
const POSITION_TABLE_SIDE = 37;
const RGB_MEAN = [0.485, 0.456, 0.406];
const RGB_STD = [0.229, 0.224, 0.225];

const readPositionEmbeddings = (checkpoint: TensorReader, channels: number): Float32Array =>
  checkpoint('embeddings.position_embeddings', [1, 1 + POSITION_TABLE_SIDE ** 2, channels]);

/**
 * Builds a graph that interpolates the position embeddings: input `size` = [1, channels, rows, columns], output
 * `positions` for `buildBackboneGraph`. It is separate because it runs only when the patch grid changes.
 */
export function buildPositionEmbeddingGraph(checkpoint: TensorReader, channels: number): OnnxGraphBuilder {
  const graph = new OnnxGraphBuilder();
  const planes = transposeWeights(
    readPositionEmbeddings(checkpoint, channels).subarray(channels),
    POSITION_TABLE_SIDE ** 2,
  );
  const table = graph.addConstant(planes, [1, channels, POSITION_TABLE_SIDE, POSITION_TABLE_SIDE]);
  // Resize requires the length of its `sizes` input to be known at load time.
  const size = graph.addOp('Reshape', [graph.addInput('size', 'int64'), graph.addInt64Constant(4)]);
  const resized = graph.addOp('Resize', [table, '', '', size], { mode: 'cubic' });
  const flat = graph.addOp('Reshape', [resized, graph.addInt64Constant(1, channels, -1)]);
  graph.addOutput('positions', graph.addOp('Transpose', [flat], { perm: [0, 2, 1] }));
  return graph;
}

function addPatchEmbedding(graph: OnnxGraphBuilder, checkpoint: TensorReader, channels: number): GraphValue {
  const area = PATCH_PX ** 2;
  const mapInputs = (getChannelValue: (color: number) => number) =>
    Array.from({ length: 3 * area }, (_, input) => getChannelValue(Math.floor(input / area)));
  const projection = foldInputAffine(
    readLinearLayer(checkpoint, 'embeddings.patch_embeddings.projection', channels, 3, PATCH_PX, PATCH_PX),
    mapInputs((color) => 1 / 255 / RGB_STD[color]),
    mapInputs((color) => -RGB_MEAN[color] / RGB_STD[color]),
  );
  // With the weights reordered to interleaved RGB, the patch convolution is a single MatMul over contiguous pixels.
  for (let offset = 0; offset < projection.weight.length; offset += 3 * area) {
    projection.weight.set(transposeWeights(projection.weight.subarray(offset, offset + 3 * area), 3), offset);
  }
  const byPatch = graph.addOp('Transpose', [graph.addInput('pixels')], { perm: [0, 2, 1, 3] });
  const patchCount = graph.addLinear(
    graph.addOp('Reshape', [byPatch, graph.addInt64Constant(1, -1, 3 * area)]),
    projection,
  );

  const positions = readPositionEmbeddings(checkpoint, channels);
  const classToken = checkpoint('embeddings.cls_token', [1, 1, channels]).map((value, i) => value + positions[i]);
  const embedded = graph.addOp('Add', [patchCount, graph.addInput('positions')]);
  return graph.addOp('Concat', [graph.addConstant(classToken, [1, 1, channels]), embedded], { axis: 1 });
}

/**
 * Adds multi-head attention from primitive operators. ONNX Runtime's MultiHeadAttention returns incorrect values with
 * WebGPU on Mesa's lavapipe, and is only 2 % faster on the CPU.
 */
function addAttention(graph: OnnxGraphBuilder, [query, key, value]: GraphValue[], channels: number): GraphValue {
  const splitHeads = (x: GraphValue, perm: number[]) =>
    graph.addOp(
      'Transpose',
      [graph.addOp('Reshape', [x, graph.addInt64Constant(1, -1, channels / HEAD_CHANNELS, HEAD_CHANNELS)])],
      {
        perm,
      },
    );
  const scaled = graph.addOp('Mul', [
    splitHeads(query, [0, 2, 1, 3]),
    graph.addConstant(Float32Array.of(HEAD_CHANNELS ** -0.5), []),
  ]);
  const scores = graph.addOp('MatMul', [scaled, splitHeads(key, [0, 2, 3, 1])]);
  const mixed = graph.addOp('MatMul', [graph.addOp('Softmax', [scores]), splitHeads(value, [0, 2, 1, 3])]);
  const byToken = graph.addOp('Transpose', [mixed], { perm: [0, 2, 1, 3] });
  return graph.addOp('Reshape', [byToken, graph.addInt64Constant(1, -1, channels)]);
}

/** Adds an int8 linear layer with a per-token scale. With one scale, an outlier would round other tokens to zero. */
export function addPerTokenInt8Linear(
  graph: OnnxGraphBuilder,
  x: GraphValue,
  { weight, bias }: LinearLayer,
): GraphValue {
  const tokenMax = graph.addOp('Max', [
    graph.addOp('ReduceMax', [x, graph.addInt64Constant(-1)]),
    graph.addConstant(Float32Array.of(1)),
  ]);
  const product = graph.addLinear(graph.addOp('Div', [x, tokenMax]), { weight, bias: bias.map(() => 0) }, 'int8');
  return graph.addOp('Add', [graph.addOp('Mul', [product, tokenMax]), graph.addConstant(bias)]);
}

/**
 * Builds the DINOv2 graph. Input `pixels`: interleaved RGB in [0, 255], of shape [rows, PATCH_PX, columns, 3 ·
 * PATCH_PX]. Output `tokens`: the class token, then the patches in row-major order, each with the concatenated,
 * layer-normalized outputs of `blocks` (1-based).
 */
export function buildBackboneGraph(
  checkpoint: TensorReader,
  { channels, outlierBlocks }: Dinov2Variant,
  blocks: readonly number[],
  precision: InferencePrecision,
): OnnxGraphBuilder {
  const graph = new OnnxGraphBuilder();
  const readVector = (name: string) => checkpoint(name, [channels]);
  const addLayerNorm = (x: GraphValue, name: string) => {
    const affine = ['weight', 'bias'].map((part) => graph.addConstant(readVector(`${name}.${part}`)));
    return graph.addOp('LayerNormalization', [x, ...affine], { epsilon: { float: 1e-6 } });
  };
  const addLinear = (x: GraphValue, name: string, outputs = channels) =>
    graph.addLinear(x, readLinearLayer(checkpoint, name, outputs, channels), precision);
  const readScaledLinear = (name: string, inputs: number, scale: string) =>
    foldOutputScale(readLinearLayer(checkpoint, name, channels, inputs), readVector(scale));

  const outputs: GraphValue[] = [];
  let tokens = addPatchEmbedding(graph, checkpoint, channels);
  for (let block = 1; block <= Math.max(...blocks); block++) {
    const prefix = `encoder.layer.${block - 1}`;
    const normed = addLayerNorm(tokens, `${prefix}.norm1`);
    const parts = ['query', 'key', 'value'].map((part) => addLinear(normed, `${prefix}.attention.attention.${part}`));
    const attended = addAttention(graph, parts, channels);
    const mixed = graph.addLinear(
      attended,
      readScaledLinear(`${prefix}.attention.output.dense`, channels, `${prefix}.layer_scale1.lambda1`),
      precision,
    );
    tokens = graph.addOp('Add', [tokens, mixed]);

    const hidden = graph.addOp('com.microsoft.Gelu', [
      addLinear(addLayerNorm(tokens, `${prefix}.norm2`), `${prefix}.mlp.fc1`, 4 * channels),
    ]);
    const fc2 = readScaledLinear(`${prefix}.mlp.fc2`, 4 * channels, `${prefix}.layer_scale2.lambda1`);
    const hasOutliers = precision === 'int8' && outlierBlocks.includes(block);
    tokens = graph.addOp('Add', [
      tokens,
      hasOutliers ? addPerTokenInt8Linear(graph, hidden, fc2) : graph.addLinear(hidden, fc2, precision),
    ]);
    if (blocks.includes(block)) outputs.push(addLayerNorm(tokens, 'layernorm'));
  }
  graph.addOutput('tokens', graph.addOp('Concat', outputs, { axis: 2 }));
  return graph;
}
