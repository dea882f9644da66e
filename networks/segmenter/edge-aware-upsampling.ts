import type { ColorImage, Image } from '../../core/geometry/frame.js';
import type { PatchGrid } from './backbone.js';

// Tuned on held-out NYUv2 training images, where a larger factor did not improve accuracy.
const UPSAMPLE_FACTOR = 3;
const SPATIAL_SIGMA_PATCHES = 0.8;
/** The RGB distance at which a patch's weight is halved. */
const COLOR_HALF_WIDTH = 30;

/** For each cell of a patch, the Gaussian spatial weights of the 3 x 3 neighboring patches. */
const SPATIAL_WEIGHTS = Float32Array.from({ length: UPSAMPLE_FACTOR * UPSAMPLE_FACTOR * 9 }, (_, index) => {
  const [cell, neighbor] = [Math.floor(index / 9), index % 9];
  const getOffset = (inPatch: number, patch: number) => (inPatch + 0.5) / UPSAMPLE_FACTOR + 0.5 - patch;
  const [dx, dy] = [
    getOffset(cell % UPSAMPLE_FACTOR, neighbor % 3),
    getOffset(Math.floor(cell / UPSAMPLE_FACTOR), Math.floor(neighbor / 3)),
  ];
  return Math.exp(-(dx * dx + dy * dy) / (2 * SPATIAL_SIGMA_PATCHES ** 2));
});

/** Downsamples an RGB image to `columns` x `rows` by box averaging. */
function computeMeanColors(
  { width, height, data }: Image<Uint8Array | Float32Array>,
  columns: number,
  rows: number,
): Float32Array {
  const result = new Float32Array(3 * columns * rows);
  const getCellBoundary = (index: number, classCount: number, pixels: number) =>
    Math.round((index * pixels) / classCount);
  for (let row = 0, cell = 0; row < rows; row++) {
    const [top, bottom] = [getCellBoundary(row, rows, height), getCellBoundary(row + 1, rows, height)];
    for (let column = 0; column < columns; column++, cell += 3) {
      const left = getCellBoundary(column, columns, width);
      const right = getCellBoundary(column + 1, columns, width);
      let red = 0, green = 0, blue = 0; // prettier-ignore
      for (let y = top; y < bottom; y++) {
        for (let index = 3 * (y * width + left); index < 3 * (y * width + right); index += 3) {
          red += data[index];
          green += data[index + 1];
          blue += data[index + 2];
        }
      }
      const inverseArea = 1 / ((bottom - top) * (right - left));
      result[cell] = inverseArea * red;
      result[cell + 1] = inverseArea * green;
      result[cell + 2] = inverseArea * blue;
    }
  }
  return result;
}

/** Writes the normalized, weighted sum of nine rows of `p`. Unrolled to keep the weights and offsets in registers. */
// prettier-ignore
function blendProbabilities(p: Float32Array, sourceOffsets: Int32Array, w: Float32Array, output: Float32Array, outputOffset: number, classCount: number): void {
  const w0 = w[0], w1 = w[1], w2 = w[2], w3 = w[3], w4 = w[4], w5 = w[5], w6 = w[6], w7 = w[7], w8 = w[8];
  const a = sourceOffsets[0], b = sourceOffsets[1], c = sourceOffsets[2], d = sourceOffsets[3], e = sourceOffsets[4], f = sourceOffsets[5], g = sourceOffsets[6], h = sourceOffsets[7], k = sourceOffsets[8];
  let sum = 0;
  for (let i = 0; i < classCount; i++) {
    const mean = w0 * p[a + i] + w1 * p[b + i] + w2 * p[c + i] + w3 * p[d + i] + w4 * p[e + i] + w5 * p[f + i] +
      w6 * p[g + i] + w7 * p[h + i] + w8 * p[k + i];
    // Averaged probabilities are underconfident. An exponent of 1.25 calibrates them on held-out images.
    sum += output[outputOffset + i] = mean * Math.sqrt(Math.sqrt(mean));
  }
  for (let i = outputOffset, scale = 1 / sum; i < outputOffset + classCount; i++) output[i] *= scale;
}

/**
 * Joint bilateral upsampling (Kopf et al. 2007) of per-patch `probabilities`, guided by `color`. Each output cell
 * averages the neighboring patches, weighted by distance and color similarity, which aligns class boundaries with image
 * edges.
 */
export function upsampleEdgeAware(
  probabilities: Float32Array,
  { rows, columns }: PatchGrid,
  color: ColorImage,
): Image<Float32Array> {
  const classCount = probabilities.length / (rows * columns);
  const [width, height] = [UPSAMPLE_FACTOR * columns, UPSAMPLE_FACTOR * rows];
  const fine = computeMeanColors(color, width, height);
  const coarse = computeMeanColors({ width, height, data: fine }, columns, rows);
  const data = new Float32Array(classCount * width * height);
  const [w, sourceOffsets] = [new Float32Array(9), new Int32Array(9)];
  for (let y = 0, cell = 0; y < height; y++) {
    for (let x = 0; x < width; x++, cell++) {
      for (let n = 0; n < 9; n++) {
        const row = Math.min(rows - 1, Math.max(0, Math.floor(y / UPSAMPLE_FACTOR) + Math.floor(n / 3) - 1));
        const patch = row * columns + Math.min(columns - 1, Math.max(0, Math.floor(x / UPSAMPLE_FACTOR) + (n % 3) - 1));
        let squaredColorDistance = 0;
        for (let i = 0; i < 3; i++) squaredColorDistance += (fine[3 * cell + i] - coarse[3 * patch + i]) ** 2;
        w[n] =
          SPATIAL_WEIGHTS[9 * (UPSAMPLE_FACTOR * (y % UPSAMPLE_FACTOR) + (x % UPSAMPLE_FACTOR)) + n] /
          (COLOR_HALF_WIDTH ** 2 + squaredColorDistance);
        sourceOffsets[n] = classCount * patch;
      }
      blendProbabilities(probabilities, sourceOffsets, w, data, classCount * cell, classCount);
    }
  }
  return { width, height, data };
}
