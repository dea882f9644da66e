// Converts images to the input tensors that a manifest specifies.
import { Tensor } from '../onnx/onnxruntime.js';
import type { ColorImage, DepthImage } from '../../core/geometry/frame.js';
import { toSharpImage } from '../../core/io/images.js';
import type { ImageDimensions } from '../../core/geometry/rgbd-registration.js';
import type { OnnxManifest } from './manifest.js';

/** With `resize: "cover"`, each side is limited to this multiple of its nominal size, which bounds the cost. */
const MAX_COVER_RATIO = 3;

/** The resized image (`content`) occupies the top-left corner of the input tensor (`canvas`). */
export interface InputLayout {
  readonly canvas: ImageDimensions;
  readonly content: ImageDimensions;
}

export function computeInputLayout(
  image: ImageDimensions,
  { width, height, resize, multipleOf }: OnnxManifest['input'],
): InputLayout {
  const nominalSize = { width, height };
  if (resize === 'stretch') return { canvas: nominalSize, content: nominalSize };
  const scale = Math[resize === 'pad' ? 'min' : 'max'](width / image.width, height / image.height);
  const step = resize === 'pad' ? 1 : multipleOf;
  const scaleSide = (side: keyof ImageDimensions) =>
    step * Math.max(1, Math.round(Math.min(scale * image[side], MAX_COVER_RATIO * nominalSize[side]) / step));
  const content = { width: scaleSide('width'), height: scaleSide('height') };
  return { canvas: resize === 'pad' ? nominalSize : content, content };
}

export function getInputTensorShape(
  { width, height }: ImageDimensions,
  channels: number,
  layout: 'nchw' | 'nhwc',
): number[] {
  return layout === 'nchw' ? [1, channels, height, width] : [1, height, width, channels];
}

/** Returns 4 if depth is the image's fourth channel (it has no separate input), and 3 otherwise. */
export const getInputChannelCount = ({ depth }: OnnxManifest): number => (depth && depth.name === undefined ? 4 : 3);

/** Returns the image tensor, followed by the depth tensor if depth is a separate input. Padding is 0. */
export async function createInputTensors(
  manifest: OnnxManifest,
  { canvas, content }: InputLayout,
  color: ColorImage,
  depth: DepthImage | undefined,
): Promise<Tensor[]> {
  const { layout, channels, scale, mean, std, interpolation } = manifest.input;
  const pixels = await toSharpImage(color)
    .resize(content.width, content.height, { fit: 'fill', kernel: interpolation })
    .raw()
    .toBuffer();
  const [area, channelCount] = [canvas.width * canvas.height, getInputChannelCount(manifest)];
  const [pixelStride, channelStride] = layout === 'nchw' ? [1, area] : [channelCount, 1];
  const image = new Float32Array(channelCount * area);
  for (let channel = 0; channel < 3; channel++) {
    const values = new Float32Array(256).map((_, byte) => (byte * scale - mean[channel]) / std[channel]);
    for (let y = 0, sourceOffset = channels === 'rgb' ? channel : 2 - channel; y < content.height; y++) {
      let targetOffset = channel * channelStride + y * canvas.width * pixelStride;
      for (let x = 0; x < content.width; x++, sourceOffset += 3, targetOffset += pixelStride)
        image[targetOffset] = values[pixels[sourceOffset]];
    }
  }
  const tensors = [new Tensor(image, getInputTensorShape(canvas, channelCount, layout))];
  if (!manifest.depth || !depth) return tensors;

  const { unitsPerM, mean: depthMean, std: depthStd, missing } = manifest.depth;
  const [plane, step] =
    channelCount === 4 ? [image.subarray(3 * channelStride), pixelStride] : [new Float32Array(area), 1];
  // Nearest-neighbor sampling, because interpolating across a depth discontinuity creates false surfaces.
  for (let y = 0; y < content.height; y++) {
    const row = Math.floor(((y + 0.5) * depth.height) / content.height) * depth.width;
    for (let x = 0; x < content.width; x++) {
      const depthM = depth.data[row + Math.floor(((x + 0.5) * depth.width) / content.width)];
      const isValid = depthM > 0 && depthM < Infinity;
      plane[(y * canvas.width + x) * step] = isValid ? (depthM * unitsPerM - depthMean) / depthStd : missing;
    }
  }
  return channelCount === 4 ? tensors : [...tensors, new Tensor(plane, getInputTensorShape(canvas, 1, layout))];
}
