import { Tensor, type InferenceSession } from '../../networks/onnx/onnxruntime.js';
import { OnnxGraphBuilder, type GraphValue } from '../../networks/onnx/graph.js';
import { createInferenceSession, type ExecutionProvider } from '../../networks/onnx/runtime.js';
import { addActivation, groupKernelOffsets, createMatrixTensor, stackMatrices } from './convolution.js';
import type { SparseGrid } from './grid.js';
import { isSparseLayer, type SparseFeatures, type SparseLayer, type SparseNetwork } from './layers.js';
import { GridPyramid } from './schedule.js';

/**
 * Peak device memory per voxel for MinkUNet34C: four gathered offsets, a few layers' activations, and gather tables.
 */
export const SINGLE_PASS_BYTES_PER_VOXEL = 4096;

interface KernelMapSpec {
  readonly fromLevel: number;
  readonly toLevel: number;
  readonly offsetCount: number;
}

const getTableName = ({ fromLevel, toLevel, offsetCount }: KernelMapSpec, group: number) =>
  [fromLevel, toLevel, offsetCount, group].join('_');
const getOffsetGroups = ({ offsetCount }: KernelMapSpec) =>
  groupKernelOffsets(Array.from({ length: offsetCount }, (_, offset) => offset));

/**
 * Returns one table per offset group with the 1-based input rows of each output row. Index 0 selects a row of zeros.
 */
function createGatherTables(spec: KernelMapSpec, pyramid: GridPyramid): [string, Tensor][] {
  const rowCount = pyramid.getGrid(spec.toLevel).keys.length;
  const groups = getOffsetGroups(spec);
  const tables = groups.map(({ length }) => new Int32Array(rowCount * length));
  const tableColumns = groups.flatMap(({ length }, group) =>
    Array.from({ length }, (_, column) => ({ table: tables[group], width: length, column })),
  );
  const addPair = (offset: number, input: number, output: number) => {
    const { table, width, column } = tableColumns[offset];
    table[output * width + column] = input + 1;
  };
  pyramid
    .getKernelMap(spec.fromLevel, spec.toLevel, spec.offsetCount)
    .listPairs({ start: 0, end: rowCount }, { begin() {}, add: addPair });
  return tables.map((table, group) => [getTableName(spec, group), new Tensor(table, [rowCount, groups[group].length])]);
}

/**
 * Runs the entire network as one ONNX graph, for a GPU: one call and one readback. Missing neighbors are multiplied as
 * zeros, which is faster on a GPU than scattering and makes the summation order deterministic.
 */
export class SinglePassExecutor {
  readonly #graph = new OnnxGraphBuilder();
  /** Weights are graph inputs, because a session runs only once and would copy constant initializers twice. */
  readonly #weights: Record<string, Tensor> = {};
  readonly #values = new Map<SparseFeatures, GraphValue>();
  readonly #kernelMapSpecs = new Map<string, KernelMapSpec>();
  #session: InferenceSession | undefined;

  constructor(
    private readonly network: SparseNetwork,
    private readonly provider: ExecutionProvider,
  ) {
    this.#graph.addOutput('output', this.#getGraphValue(network.output));
  }

  async run(grid: SparseGrid, features: Float32Array): Promise<Float32Array> {
    const pyramid = new GridPyramid([grid]);
    const tables = Object.fromEntries(
      [...this.#kernelMapSpecs.values()].flatMap((spec) => createGatherTables(spec, pyramid)),
    );
    const feeds = { ...this.#weights, ...tables, input: createMatrixTensor(features, this.network.input.channels) };
    this.#session ??= await createInferenceSession(this.#graph, this.provider);
    return (await this.#session.run(feeds)).output.data as Float32Array;
  }

  async close(): Promise<void> {
    await this.#session?.release();
  }

  #getGraphValue(features: SparseFeatures): GraphValue {
    const value =
      this.#values.get(features) ??
      (isSparseLayer(features) ? this.#addLayer(features) : this.#graph.addInput('input'));
    this.#values.set(features, value);
    return value;
  }

  #addLayer({ level, bias, residual, dense, sparse, activation, appended }: SparseLayer): GraphValue {
    const graph = this.#graph;
    const terms = dense.map(({ from, weight }) => ({ input: this.#getGraphValue(from), weight }));
    if (sparse) {
      const { from, weights } = sparse;
      const spec = { fromLevel: from.level, toLevel: level, offsetCount: weights.length };
      const zeros = graph.addConstant(new Float32Array(from.channels), [1, from.channels]);
      const padded = graph.addOp('Concat', [zeros, this.#getGraphValue(from)], { axis: 0 });
      for (const [group, groupWeights] of groupKernelOffsets(weights).entries()) {
        if (!this.#kernelMapSpecs.has(getTableName(spec, 0))) graph.addInput(getTableName(spec, group), 'int32');
        const input = graph.addOp('Flatten', [graph.addOp('Gather', [padded, getTableName(spec, group)])]);
        terms.push({ input, weight: stackMatrices(groupWeights) });
      }
      this.#kernelMapSpecs.set(getTableName(spec, 0), spec);
    }
    let sum = graph.addConstant(bias);
    if (residual) sum = graph.addOp('Add', [this.#getGraphValue(residual), sum]);
    for (const { input, weight } of terms) {
      const name = `weight${Object.keys(this.#weights).length}`;
      this.#weights[name] = createMatrixTensor(weight, bias.length);
      sum = graph.addOp('Gemm', [input, graph.addInput(name), sum]);
    }
    return addActivation(graph, sum, activation, appended && this.#getGraphValue(appended));
  }
}
