import type { ColorImage, LabelImage } from '../geometry/frame.js';

const MAX_WIDTH_PX = 480;

/**
 * Blends label colors equally with `color`, downsampled to at most `MAX_WIDTH_PX` for streaming. `palette` comes from
 * `createLabelPalette`.
 */
export function overlayLabels(color: ColorImage, labels: LabelImage, palette: Uint8Array): ColorImage {
  const stride = Math.ceil(color.width / MAX_WIDTH_PX);
  const [width, height] = [Math.floor(color.width / stride), Math.floor(color.height / stride)];
  const data = new Uint8Array(3 * width * height);
  for (let y = 0, offset = 0; y < height; y++) {
    const labelRow = Math.floor(((y + 0.5) * labels.height) / height) * labels.width;
    for (let x = 0; x < width; x++) {
      const label = labels.data[labelRow + Math.floor(((x + 0.5) * labels.width) / width)];
      const sourceOffset = 3 * stride * (y * color.width + x);
      for (let channel = 0; channel < 3; channel++)
        data[offset++] = (color.data[sourceOffset + channel] + palette[3 * label + channel]) >> 1;
    }
  }
  return { width, height, data };
}
