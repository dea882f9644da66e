import type { ColorImage } from '../../core/geometry/frame.js';
import { toSharpImage } from '../../core/io/images.js';
import { foldAffine, readBatchNorm } from '../checkpoints/batch-norm.js';
import { OnnxGraphBuilder, type GraphValue } from '../onnx/graph.js';
import type { TensorReader } from '../checkpoints/tensors.js';

/** Input size and feature map shape of the ENet encoder that 3DMV trained on ScanNet. */
export const ENET_INPUT_SIZE = { width: 328, height: 256 };
export const ENET_FEATURE_SHAPE = { width: 41, height: 32, channels: 128 };

export const ENET_RGB_MEAN = [0.496342, 0.466664, 0.440796];
export const ENET_RGB_STD = [0.277856, 0.28623, 0.291129];
const BATCH_NORM_EPSILON = 1e-3;
/** Dilations of the eight bottlenecks that are repeated twice. 0 selects an asymmetric 1 x 5 and 5 x 1 convolution. */
const DILATIONS = [1, 2, 0, 4, 1, 8, 0, 16];
const MAX_POOL_ATTRIBUTES = { kernel_shape: [2, 2], strides: [2, 2] };

type KernelShape = [outputs: number, inputs: number, rows: number, columns: number];

/** Resizes and center-crops `color` to `ENET_INPUT_SIZE`, and returns normalized planar RGB. */
export async function createEnetInput(color: ColorImage): Promise<Float32Array> {
  const { width, height } = ENET_INPUT_SIZE;
  const pixels = await toSharpImage(color).resize(width, height, { kernel: 'nearest' }).raw().toBuffer();
  const planes = new Float32Array(pixels.length);
  for (let channel = 0, index = 0; channel < 3; channel++) {
    for (let i = channel; i < pixels.length; i += 3) {
      planes[index++] = (pixels[i] / 255 - ENET_RGB_MEAN[channel]) / ENET_RGB_STD[channel];
    }
  }
  return planes;
}

/** Adds the input `image` [1, 3, rows, columns] and returns module 25's output [1, 128, rows / 8, columns / 8]. */
export function addEnetEncoder(graph: OnnxGraphBuilder, checkpoint: TensorReader): GraphValue {
  const addChannelConstant = (values: ArrayLike<number>) =>
    graph.addConstant(Float32Array.from(values), [values.length, 1, 1]);
  const addPrelu = (x: GraphValue, name: string, channels: number) =>
    graph.addOp('PRelu', [x, addChannelConstant(checkpoint(`${name}.weight`, [channels]))]);
  const readKernel = (name: string, shape: KernelShape, hasBias = false) => ({
    shape,
    weight: checkpoint(`${name}.weight`, shape),
    bias: hasBias ? checkpoint(`${name}.bias`, [shape[0]]) : new Float32Array(shape[0]),
  });
  const addConvolution = (
    x: GraphValue,
    { shape, weight, bias }: ReturnType<typeof readKernel>,
    stride = 1,
    dilation = 1,
  ) => {
    const pads = shape.slice(2).map((kernelSize) => dilation * ((kernelSize - 1) >> 1));
    const attributes = { strides: [stride, stride], dilations: [dilation, dilation], pads: [...pads, ...pads] };
    return graph.addOp('Conv', [x, graph.addConstant(weight, shape), graph.addConstant(bias)], attributes);
  };

  function addBottleneck(
    x: GraphValue,
    module: number,
    inputChannels: number,
    outputChannels: number,
    dilation: number,
  ): GraphValue {
    const innerChannels = outputChannels / 4;
    const stride = inputChannels === outputChannels ? 1 : 2;
    let layer = 0;
    const getNextLayerName = () => `${module}.0.0.${layer++}`;
    const readKernelWithBatchNorm = (shape: KernelShape, hasBias = false, gain = 1) => {
      const kernel = readKernel(getNextLayerName(), shape, hasBias);
      const { scale, shift } = readBatchNorm(checkpoint, getNextLayerName(), shape[0], BATCH_NORM_EPSILON);
      return { shape, ...foldAffine(kernel, { scale: scale.map((s) => s * gain), shift: shift.map((s) => s * gain) }) };
    };
    let main = addPrelu(
      addConvolution(x, readKernelWithBatchNorm([innerChannels, inputChannels, stride, stride]), stride),
      getNextLayerName(),
      innerChannels,
    );
    main =
      dilation === 0
        ? addConvolution(
            addConvolution(main, readKernel(getNextLayerName(), [innerChannels, innerChannels, 1, 5])),
            readKernelWithBatchNorm([innerChannels, innerChannels, 5, 1], true),
          )
        : addConvolution(main, readKernelWithBatchNorm([innerChannels, innerChannels, 3, 3], true), 1, dilation);
    main = addPrelu(main, getNextLayerName(), innerChannels);
    // The reference implementation's dropout scales activations at inference time.
    main = addConvolution(
      main,
      readKernelWithBatchNorm([outputChannels, innerChannels, 1, 1], false, module < 9 ? 0.99 : 0.9),
    );
    const addChannelPadding = () => graph.addInt64Constant(0, 0, 0, 0, 0, outputChannels - inputChannels, 0, 0);
    const shortcut =
      stride === 1 ? x : graph.addOp('Pad', [graph.addOp('MaxPool', [x], MAX_POOL_ATTRIBUTES), addChannelPadding()]);
    return addPrelu(graph.addOp('Add', [main, shortcut]), `${module}.2`, outputChannels);
  }

  const image = graph.addInput('image');
  const branches = [
    addConvolution(image, readKernel('0.0', [13, 3, 3, 3], true), 2),
    graph.addOp('MaxPool', [image], MAX_POOL_ATTRIBUTES),
  ];
  const { scale, shift } = readBatchNorm(checkpoint, '2', 16, BATCH_NORM_EPSILON);
  const scaled = graph.addOp('Mul', [graph.addOp('Concat', branches, { axis: 1 }), addChannelConstant(scale)]);
  let x = addPrelu(graph.addOp('Add', [scaled, addChannelConstant(shift)]), '3', 16);
  for (let module = 4; module <= 8; module++) x = addBottleneck(x, module, module === 4 ? 16 : 64, 64, 1);
  x = addBottleneck(x, 9, 64, 128, 1);
  for (let module = 10; module <= 25; module++) x = addBottleneck(x, module, 128, 128, DILATIONS[(module - 10) % 8]);
  return x;
}

/** Builds a graph from the input `image` to the output `features` [1, rows / 8, columns / 8, 128]. */
export function buildEnetGraph(checkpoint: TensorReader): OnnxGraphBuilder {
  const graph = new OnnxGraphBuilder();
  graph.addOutput('features', graph.addOp('Transpose', [addEnetEncoder(graph, checkpoint)], { perm: [0, 2, 3, 1] }));
  return graph;
}
