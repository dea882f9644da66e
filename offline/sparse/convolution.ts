import { Tensor, type InferenceSession } from '../../networks/onnx/onnxruntime.js';
import { ONNX_ELEMENT_TYPES, OnnxGraphBuilder, type GraphValue } from '../../networks/onnx/graph.js';
import { createInferenceSession, type ExecutionProvider } from '../../networks/onnx/runtime.js';
import type { KernelPairs } from './pairs.js';

/** `unit` is L2 normalization of each row. */
export type Activation = 'relu' | 'unit' | 'none';

/**
 * Operands of activation(bias + residual + Σ dense + Σ sparse), concatenated with the channels of `appended`. Features
 * have one row per voxel, and weights have shape [inputs, outputs].
 */
export interface ConvolutionOperands {
  readonly rowCount: number;
  readonly bias: Float32Array;
  readonly residual?: Float32Array;
  /** Terms whose input rows correspond one-to-one to the output rows. */
  readonly dense: readonly { readonly input: Float32Array; readonly weight: Float32Array }[];
  readonly sparse?: {
    readonly input: Float32Array;
    readonly pairs: KernelPairs;
    readonly weights: readonly Float32Array[];
  };
  readonly activation: Activation;
  readonly appended?: Float32Array;
}

/**
 * Each ScatterND copies the entire accumulator, so it handles as many offsets as keep their products in the CPU cache.
 */
const OFFSETS_PER_SCATTER = 4;

/** Splits per-offset items into groups of at most `OFFSETS_PER_SCATTER`. */
export function groupKernelOffsets<Item>(offsets: readonly Item[]): Item[][] {
  const length = Math.ceil(offsets.length / OFFSETS_PER_SCATTER);
  return Array.from({ length }, (_, i) => offsets.slice(i * OFFSETS_PER_SCATTER, (i + 1) * OFFSETS_PER_SCATTER));
}

/** Adds `activation` of `sum` to `graph`, then concatenates the channels of `appended`. */
export function addActivation(
  graph: OnnxGraphBuilder,
  sum: GraphValue,
  activation: Activation,
  appended?: GraphValue,
): GraphValue {
  if (activation === 'relu') sum = graph.addOp('Relu', [sum]);
  if (activation === 'unit') sum = graph.addOp('LpNormalization', [sum]);
  return appended ? graph.addOp('Concat', [sum, appended], { axis: 1 }) : sum;
}

/** Weights are graph inputs, so a few small graphs serve all layers and session creation copies no weights. */
function buildConvolutionGraph({
  residual,
  dense,
  sparse,
  activation,
  appended,
}: ConvolutionOperands): OnnxGraphBuilder {
  const graph = new OnnxGraphBuilder();
  let sum = graph.addInput('bias');
  if (residual) sum = graph.addOp('Add', [graph.addInput('residual'), sum]);
  else if (dense.length === 0) sum = graph.addOp('Expand', [sum, graph.addInput('shape', 'int64')]);
  dense.forEach(
    (_, i) => (sum = graph.addOp('Gemm', [graph.addInput(`dense${i}`), graph.addInput(`denseWeight${i}`), sum])),
  );

  if (sparse) {
    const input = graph.addInput('input');
    const addOffsetProduct = (offset: number) =>
      graph.addOp('MatMul', [
        graph.addOp('Gather', [input, graph.addInput(`inputs${offset}`, 'int32')]),
        graph.addInput(`weight${offset}`),
      ]);
    groupKernelOffsets([...sparse.weights.keys()]).forEach((offsets, group) => {
      const outputs = graph.addOp('Cast', [graph.addInput(`outputs${group}`, 'int32')], {
        to: ONNX_ELEMENT_TYPES.int64,
      });
      sum = graph.addOp(
        'ScatterND',
        [sum, outputs, graph.addOp('Concat', offsets.map(addOffsetProduct), { axis: 0 })],
        {
          reduction: 'add',
        },
      );
    });
  }
  graph.addOutput('output', addActivation(graph, sum, activation, appended && graph.addInput('appended')));
  return graph;
}

/** Concatenates row-major matrices of equal shape vertically. */
export function stackMatrices(weights: readonly Float32Array[]): Float32Array {
  const result = new Float32Array(weights.length * weights[0].length);
  weights.forEach((weight, index) => result.set(weight, index * weight.length));
  return result;
}

export const createMatrixTensor = (data: Float32Array, columnCount: number) =>
  new Tensor(data, [data.length / columnCount, columnCount]);

function createFeeds({
  rowCount,
  bias,
  residual,
  dense,
  sparse,
  appended,
}: ConvolutionOperands): Record<string, Tensor> {
  const feeds: Record<string, Tensor> = { bias: new Tensor(bias) };
  const createRowTensor = (data: Float32Array) => createMatrixTensor(data, data.length / rowCount);
  if (residual) feeds.residual = createRowTensor(residual);
  else if (dense.length === 0) feeds.shape = new Tensor('int64', [rowCount, bias.length]);
  dense.forEach(({ input, weight }, i) => {
    feeds[`dense${i}`] = createRowTensor(input);
    feeds[`denseWeight${i}`] = createMatrixTensor(weight, bias.length);
  });
  if (sparse) {
    const { inputs, outputs, counts } = sparse.pairs;
    feeds.input = createMatrixTensor(sparse.input, sparse.weights[0].length / bias.length);
    let pairIndex = 0;
    counts.forEach(
      (count, offset) => (feeds[`inputs${offset}`] = new Tensor(inputs.subarray(pairIndex, (pairIndex += count)))),
    );
    pairIndex = 0;
    groupKernelOffsets([...counts]).forEach((groupCounts, group) => {
      const count = groupCounts.reduce((a, b) => a + b);
      feeds[`outputs${group}`] = new Tensor(outputs.subarray(pairIndex, (pairIndex += count)), [count, 1]);
    });
    sparse.weights.forEach((weight, offset) => (feeds[`weight${offset}`] = createMatrixTensor(weight, bias.length)));
  }
  if (appended) feeds.appended = createRowTensor(appended);
  return feeds;
}

/** Up to this channel count (RGB input, for example), dense multiplication is much faster than gather and scatter. */
const MAX_UNFOLDED_CHANNELS = 8;

/** Gather-multiply-scatter sparse convolution in ONNX Runtime. Inference blocks the calling thread. */
export class SparseConvolution {
  readonly #sessions = new Map<string, InferenceSession>();

  #unfolded = new Float32Array(0);

  constructor(private readonly provider: ExecutionProvider) {}

  async run(originalOperands: ConvolutionOperands): Promise<Float32Array> {
    const operands = this.#unfoldSparseTerm(originalOperands);
    const { residual, dense, sparse, activation, appended } = operands;
    const graphKey = [!residual, dense.length, sparse?.weights.length, activation, !appended].join();
    // One thread only: with more, ScatterND has a data race on repeated output rows. Memory patterns are disabled
    // because every run has different shapes, so cached patterns would only accumulate.
    const session =
      this.#sessions.get(graphKey) ??
      (await createInferenceSession(buildConvolutionGraph(operands), this.provider, 1, { enableMemPattern: false }));
    this.#sessions.set(graphKey, session);
    return (await session.run(createFeeds(operands))).output.data as Float32Array;
  }

  async close(): Promise<void> {
    for (const session of this.#sessions.values()) await session.release();
  }

  /** Converts a sparse term with few channels to a dense one (im2col): each row concatenates all its neighbors. */
  #unfoldSparseTerm(operands: ConvolutionOperands): ConvolutionOperands {
    const { rowCount, bias, dense, sparse } = operands;
    const channels = sparse ? sparse.weights[0].length / bias.length : Infinity;
    if (!sparse || channels > MAX_UNFOLDED_CHANNELS) return operands;
    const { inputs, outputs, counts } = sparse.pairs;
    const width = channels * counts.length;
    if (this.#unfolded.length < rowCount * width) this.#unfolded = new Float32Array(rowCount * width);
    const [source, input] = [sparse.input, this.#unfolded.subarray(0, rowCount * width).fill(0)];
    for (let offset = 0, pair = 0; offset < counts.length; offset++) {
      for (const end = pair + counts[offset]; pair < end; pair++) {
        const targetOffset = outputs[pair] * width + offset * channels;
        for (let i = 0; i < channels; i++) input[targetOffset + i] = source[inputs[pair] * channels + i];
      }
    }
    return { ...operands, dense: [...dense, { input, weight: stackMatrices(sparse.weights) }], sparse: undefined };
  }
}
