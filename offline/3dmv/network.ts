import { Tensor, type InferenceSession } from '../../networks/onnx/onnxruntime.js';
import { foldAffine, readBatchNorm } from '../../networks/checkpoints/batch-norm.js';
import { OnnxGraphBuilder, type GraphValue } from '../../networks/onnx/graph.js';
import { createInferenceSession, type ExecutionProvider } from '../../networks/onnx/runtime.js';
import {
  readLinearLayer,
  transposeWeights,
  type TensorReader,
  type LinearLayer,
} from '../../networks/checkpoints/tensors.js';
import { SparseConvolution } from '../sparse/convolution.js';
import { KernelPairBuilder } from '../sparse/pairs.js';

/** A window's height and its horizontal radius around the column that it labels, in voxels. */
export const WINDOW_HEIGHT_VOXELS = 62;
export const WINDOW_RADIUS_VOXELS = 15;
/** Output classes: "empty", the 40 NYU40 classes, and "unannotated". */
export const JOINT_CLASS_COUNT = 42;
export const IMAGE_FEATURE_CHANNELS = 128;

const KERNEL_HEIGHT = 4;
const KERNEL_OFFSET_COUNT = KERNEL_HEIGHT * 9;
const FIRST_CONVOLUTION = { channels: 64, height: 30, layersPerBatch: 3 };

/** The union of the input windows of a square of columns. Voxel indices are in [z, y, x] order, with x fastest. */
export interface VoxelWindow {
  readonly sideLength: number;
  /** Shape [z, 2, y, x]. Channel 0 is "occupied" and channel 1 is "observed". */
  readonly occupancy: Float32Array;
  /** Indices of the voxels that have image features. The features of all other voxels are zero. */
  readonly voxels: ArrayLike<number>;
  /** `IMAGE_FEATURE_CHANNELS` values per entry of `voxels`. */
  readonly features: Float32Array;
}

function readLinearWithBatchNorm(
  checkpoint: TensorReader,
  prefix: string,
  index: number,
  outputChannels: number,
  ...inputShape: number[]
): LinearLayer {
  const linear = readLinearLayer(checkpoint, `${prefix}.${index}`, outputChannels, ...inputShape);
  return foldAffine(linear, readBatchNorm(checkpoint, `${prefix}.${index + 1}`, outputChannels, 1e-5));
}

/** Reorders the weights from [output, input, z, y, x] to [output, z, input, y, x]. */
function transposeToHeightMajor({ weight, bias }: LinearLayer, height: number): LinearLayer {
  const inputChannels = weight.length / (bias.length * height * 9);
  const reordered = new Float32Array(weight.length);
  for (let output = 0, sourceIndex = 0; output < bias.length; output++) {
    for (let input = 0; input < inputChannels; input++) {
      for (let z = 0; z < height; z++) {
        for (let i = 0; i < 9; i++)
          reordered[((output * height + z) * inputChannels + input) * 9 + i] = weight[sourceIndex++];
      }
    }
  }
  return { weight: reordered, bias };
}

/**
 * Builds the joint network without the first convolution of the color branch. Strides in x and y are replaced by
 * dilation of the following layers, so one pass evaluates every window in the square. The z layers form a batch of 2D
 * images, because 2D convolutions are fast on every execution provider.
 */
function buildDenseGraph(checkpoint: TensorReader): OnnxGraphBuilder {
  const graph = new OnnxGraphBuilder();
  const addConvolution = (x: GraphValue, { weight, bias }: LinearLayer, kernelSize = 1, dilation = 1) => {
    const kernel = graph.addConstant(weight, [
      bias.length,
      weight.length / bias.length / kernelSize ** 2,
      kernelSize,
      kernelSize,
    ]);
    return graph.addOp('Conv', [x, kernel, graph.addConstant(bias)], { dilations: [dilation, dilation] });
  };
  const addRelu = (x: GraphValue) => graph.addOp('Relu', [x]);
  const stackLayers = (x: GraphValue, channels: number) =>
    graph.addOp('Reshape', [x, graph.addInt64Constant(-1, channels, 0, 0)]);
  const sliceLayers = (x: GraphValue, start: number, end: number) =>
    graph.addOp('Slice', [x, graph.addInt64Constant(start), graph.addInt64Constant(end)]);
  const addPointwiseConvolutions = (x: GraphValue, prefix: string, index: number, channels: number) =>
    [3, 6].reduce(
      (y, step) =>
        addRelu(
          addConvolution(y, readLinearWithBatchNorm(checkpoint, prefix, index + step, channels, channels, 1, 1, 1)),
        ),
      x,
    );
  const addStage = (
    x: GraphValue,
    prefix: string,
    index: number,
    inputChannels: number,
    outputChannels: number,
    dilation: number,
  ) => {
    const layerPairs = stackLayers(x, 2 * inputChannels);
    const layerQuadruples = graph.addOp(
      'Concat',
      [sliceLayers(layerPairs, 0, -1), sliceLayers(layerPairs, 1, WINDOW_HEIGHT_VOXELS)],
      { axis: 1 },
    );
    const kernel = transposeToHeightMajor(
      readLinearWithBatchNorm(checkpoint, prefix, index, outputChannels, inputChannels, KERNEL_HEIGHT, 3, 3),
      KERNEL_HEIGHT,
    );
    return addPointwiseConvolutions(
      addRelu(addConvolution(layerQuadruples, kernel, 3, dilation)),
      prefix,
      index,
      outputChannels,
    );
  };

  const planes = graph.addOp('Transpose', [graph.addInput('color')], { perm: [0, 3, 1, 2] });
  const color = addStage(
    addPointwiseConvolutions(planes, 'features2d', 0, FIRST_CONVOLUTION.channels),
    'features2d',
    10,
    64,
    32,
    2,
  );
  const geometry = addStage(
    addStage(graph.addInput('occupancy'), 'features3d', 0, 2, 32, 1),
    'features3d',
    10,
    32,
    64,
    2,
  );
  const joint = addStage(graph.addOp('Concat', [geometry, color], { axis: 1 }), 'features', 0, 96, 128, 4);
  const hidden = addConvolution(
    stackLayers(joint, 6 * 128),
    transposeToHeightMajor(readLinearLayer(checkpoint, 'classifier.0', 1024, 6912), 6),
    3,
    8,
  );
  const columns = graph.addOp('Transpose', [addRelu(hidden)], { perm: [0, 2, 3, 1] });
  graph.addOutput(
    'logits',
    graph.addLinear(
      columns,
      readLinearLayer(checkpoint, 'classifier.3', WINDOW_HEIGHT_VOXELS * JOINT_CLASS_COUNT, 1024),
    ),
  );
  return graph;
}

/** 3DMV's joint geometry and color network. Inference blocks the calling thread. */
export class JointNetwork {
  readonly #pairBuilder = new KernelPairBuilder();

  private constructor(
    private readonly firstConvolution: { bias: Float32Array; weights: Float32Array[] },
    private readonly convolution: SparseConvolution,
    private readonly session: InferenceSession,
  ) {}

  static async open(checkpoint: TensorReader, provider: ExecutionProvider, threadCount: number): Promise<JointNetwork> {
    const { weight, bias } = readLinearWithBatchNorm(
      checkpoint,
      'features2d',
      0,
      FIRST_CONVOLUTION.channels,
      IMAGE_FEATURE_CHANNELS,
      KERNEL_HEIGHT,
      3,
      3,
    );
    const byOffset = transposeWeights(weight, FIRST_CONVOLUTION.channels * IMAGE_FEATURE_CHANNELS);
    const offsetWeightCount = byOffset.length / KERNEL_OFFSET_COUNT;
    const weights = Array.from({ length: KERNEL_OFFSET_COUNT }, (_, k) =>
      transposeWeights(
        byOffset.subarray(k * offsetWeightCount, (k + 1) * offsetWeightCount),
        FIRST_CONVOLUTION.channels,
      ),
    );
    const session = await createInferenceSession(buildDenseGraph(checkpoint), provider, threadCount);
    return new JointNetwork({ bias, weights }, new SparseConvolution(provider), session);
  }

  /** Returns logits of shape [y, x, z, class] for the columns at least `WINDOW_RADIUS_VOXELS` from the border. */
  async computeLogits(window: VoxelWindow): Promise<Float32Array> {
    const { sideLength, occupancy } = window;
    const { logits } = await this.session.run({
      color: new Tensor(await this.#runFirstConvolution(window), [
        FIRST_CONVOLUTION.height,
        sideLength - 2,
        sideLength - 2,
        FIRST_CONVOLUTION.channels,
      ]),
      occupancy: new Tensor(occupancy, [WINDOW_HEIGHT_VOXELS, 2, sideLength, sideLength]),
    });
    return logits.data as Float32Array;
  }

  async close(): Promise<void> {
    await this.session.release();
    await this.convolution.close();
  }

  /**
   * Runs as a sparse convolution: only voxels near a surface have features, and a dense one would dominate the cost.
   */
  async #runFirstConvolution({ sideLength, voxels, features }: VoxelWindow): Promise<Float32Array> {
    const { bias, weights } = this.firstConvolution;
    const { channels, height, layersPerBatch } = FIRST_CONVOLUTION;
    const outputSideLength = sideLength - 2;
    const rowCount = layersPerBatch * outputSideLength ** 2;

    const result = new Float32Array(height * outputSideLength ** 2 * channels);
    for (let firstLayer = 0; firstLayer < height; firstLayer += layersPerBatch) {
      this.#pairBuilder.begin(KERNEL_OFFSET_COUNT, rowCount);
      for (let row = 0; row < voxels.length; row++) {
        const z = Math.floor(voxels[row] / sideLength ** 2) - 2 * firstLayer;
        for (let dz = z & 1; dz < KERNEL_HEIGHT; dz += 2) {
          const layer = (z - dz) >> 1;
          if (layer < 0 || layer >= layersPerBatch) continue;
          const [y, x] = [Math.floor(voxels[row] / sideLength) % sideLength, voxels[row] % sideLength];
          for (let dy = Math.max(0, y - outputSideLength + 1); dy <= Math.min(2, y); dy++) {
            for (let dx = Math.max(0, x - outputSideLength + 1); dx <= Math.min(2, x); dx++) {
              this.#pairBuilder.add(
                9 * dz + 3 * dy + dx,
                row,
                (layer * outputSideLength + y - dy) * outputSideLength + x - dx,
              );
            }
          }
        }
      }
      const sparse = { input: features, pairs: this.#pairBuilder.finish(), weights };
      const values = await this.convolution.run({ rowCount, bias, dense: [], sparse, activation: 'relu' });
      result.set(values, firstLayer * outputSideLength ** 2 * channels);
    }
    return result;
  }
}
