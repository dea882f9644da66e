import type { LabelImage } from '../../core/geometry/frame.js';
import { CANDIDATES_PER_PIXEL, type Segmentation } from '../../core/labels/segmentation.js';

/** For each of `count` output pixels, returns the two adjacent source pixels and the weight of the second. */
function computeBilinearTaps(count: number, sourceCount: number): { first: number; second: number; weight: number }[] {
  return Array.from({ length: count }, (_, index) => {
    const position = Math.min(sourceCount - 1, Math.max(0, ((index + 0.5) * sourceCount) / count - 0.5));
    return { first: Math.floor(position), second: Math.ceil(position), weight: position % 1 };
  });
}

/** Resamples `segmentation` to `width` x `height` labels: the argmax of the bilinearly interpolated probabilities. */
export function sampleLabels(segmentation: Segmentation, width: number, height: number): LabelImage {
  const { data } = segmentation;
  const labels = new Uint16Array(width * height);
  const sums = new Float32Array(2 ** 16);
  let best = 0;
  const accumulateCandidates = (offset: number, weight: number): void => {
    for (let i = offset; i < offset + CANDIDATES_PER_PIXEL; i++) {
      const id = data[i] >>> 16;
      sums[id] += weight * (data[i] & 0xffff);
      if (sums[id] > sums[best]) best = id;
    }
  };
  const columns = computeBilinearTaps(width, segmentation.width);
  let pixel = 0;
  for (const row of computeBilinearTaps(height, segmentation.height)) {
    const top = row.first * segmentation.width;
    const bottom = row.second * segmentation.width;
    for (const { first, second, weight } of columns) {
      const topLeft = CANDIDATES_PER_PIXEL * (top + first);
      const topRight = CANDIDATES_PER_PIXEL * (top + second);
      const bottomLeft = CANDIDATES_PER_PIXEL * (bottom + first);
      const bottomRight = CANDIDATES_PER_PIXEL * (bottom + second);
      best = data[topLeft] >>> 16;
      if (best !== data[topRight] >>> 16 || best !== data[bottomLeft] >>> 16 || best !== data[bottomRight] >>> 16) {
        accumulateCandidates(topLeft, (1 - row.weight) * (1 - weight));
        accumulateCandidates(topRight, (1 - row.weight) * weight);
        accumulateCandidates(bottomLeft, row.weight * (1 - weight));
        accumulateCandidates(bottomRight, row.weight * weight);
        for (let i = 0; i < CANDIDATES_PER_PIXEL; i++) {
          sums[data[topLeft + i] >>> 16] = sums[data[topRight + i] >>> 16] = 0;
          sums[data[bottomLeft + i] >>> 16] = sums[data[bottomRight + i] >>> 16] = 0;
        }
      }
      labels[pixel++] = best;
    }
  }
  return { width, height, data: labels };
}
