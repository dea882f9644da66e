// Validates an ONNX model against its manifest. Each message completes "MODEL does not match MANIFEST: ".
import type { InferenceSession, Tensor } from 'onnxruntime-node';
import type { OnnxManifest } from './manifest.js';
import { getInputChannelCount, getInputTensorShape } from './onnx-input.js';

const formatShape = (shape: readonly (number | string)[]) => `[${shape.join(', ')}]`;

/** Returns the names of the image input, the separate depth input (if any) and the output. */
export function resolvePortNames(
  { inputNames, outputNames }: InferenceSession,
  { input, depth, output }: OnnxManifest,
) {
  const image = input.name ?? inputNames.find((name) => name !== depth?.name) ?? '';
  return {
    inputs: depth?.name === undefined ? [image] : [image, depth.name],
    output: output.name ?? (outputNames.includes(output.kind) ? output.kind : outputNames[0]),
  };
}

/** Describes the first mismatch between the session's inputs or outputs and `manifest`, or returns undefined. */
export function findPortMismatch(session: InferenceSession, manifest: OnnxManifest): string | undefined {
  const { inputs, output } = resolvePortNames(session, manifest);
  const { inputNames, outputNames, inputMetadata } = session;
  const missingInput = inputs.find((name) => !inputNames.includes(name));
  if (missingInput !== undefined) return `it has no input "${missingInput}", only ${inputNames.join(', ')}`;
  const unmappedInput = inputNames.find((name) => !inputs.includes(name));
  if (unmappedInput) return `it also needs the input "${unmappedInput}". If that is depth, set depth.name to it`;
  if (!outputNames.includes(output)) return `it has no output "${output}", only ${outputNames.join(', ')}`;

  const { resize, layout } = manifest.input;
  for (const port of inputMetadata) {
    if (!port.isTensor || port.type !== 'float32') {
      return `its input "${port.name}" takes ${port.isTensor ? port.type : 'no tensor'}, but semfuse provides float32`;
    }
    const size = resize === 'cover' ? { width: NaN, height: NaN } : manifest.input;
    const expectedShape = getInputTensorShape(
      size,
      port.name === inputs[0] ? getInputChannelCount(manifest) : 1,
      layout,
    );
    const matchesDimension = (dimension: number | string, axis: number) =>
      typeof dimension === 'string' || dimension < 1 || dimension === expectedShape[axis];
    if (port.shape.length === 0 || (port.shape.length === expectedShape.length && port.shape.every(matchesDimension)))
      continue;
    const expectedText = formatShape(expectedShape.map((dimension) => dimension || 'any'));
    return `its input "${port.name}" has the shape ${formatShape(port.shape)}, and the size, layout and channels give ${expectedText}`;
  }
}

/** Describes the first mismatch between the output for a probe image and the manifest, or returns undefined. */
export function findOutputMismatch(
  { type, dims, data }: Tensor,
  { output, classes }: OnnxManifest,
): string | undefined {
  const outputDescription = `its output is ${type} ${formatShape(dims)}`;
  const classCount = classes.length;
  if (output.kind === 'ids') {
    const isImage = dims[0] === 1 && dims.length >= 3 && dims.filter((dimension) => dimension > 1).length === 2;
    if (!isImage || type === 'float16') return `${outputDescription}, but ids must have the shape [1, height, width]`;
    const invalidId = Array.from(data as Float32Array, Number).find(
      (id) => !Number.isInteger(id) || (id >= classCount && id !== 255),
    );
    return invalidId === undefined
      ? invalidId
      : `it outputs the id ${invalidId}, and the ${classCount} classes are 0 to ${classCount - 1}`;
  }

  if (dims.length !== 4 || type !== 'float32') {
    const hint = type.includes('int') ? '. If those are class ids, set output.kind to "ids"' : '';
    return `${outputDescription}, but ${output.kind} must be a 4-dimensional float32 tensor${hint}`;
  }
  const [channels, otherLayoutChannels] = output.layout === 'nchw' ? [dims[1], dims[3]] : [dims[3], dims[1]];
  if (channels !== classCount) {
    const hint = otherLayoutChannels === classCount ? '. Check output.layout' : '';
    return `${outputDescription}, which as ${output.layout} has ${channels} classes, and ${classCount} are listed${hint}`;
  }
  if (classCount === 1) return 'it has one class, which would be the argmax at every pixel. Add a background channel';
  const values = data as Float32Array;
  if (values.some(Number.isNaN)) return 'its output contains NaN. Check input.scale, input.mean and input.std';
  const channelStride = output.layout === 'nchw' ? values.length / classCount : 1;
  const firstPixel = classes.map((_, channel) => values[channel * channelStride]);
  const sumsToOne = values.every((value) => value >= 0) && Math.abs(firstPixel.reduce((a, b) => a + b) - 1) < 0.01;
  if (sumsToOne === (output.kind === 'probabilities')) return undefined;
  return sumsToOne
    ? 'it outputs probabilities, but output.kind is "logits"'
    : 'output.kind is "probabilities", but its output is negative or does not sum to 1';
}
