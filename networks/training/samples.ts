import { toSharpImage } from '../../core/io/images.js';
import type { AnnotationMask, AnnotatedImage } from '../annotations/annotated-image.js';
import { quantizeToInt8 } from '../checkpoints/tensors.js';
import type { PatchFeatures, PatchGrid } from '../segmenter/backbone.js';
import type { TrainingPlan } from './training-plan.js';

/** One training patch. Features are quantized to int8, so that hundreds of thousands of samples fit in memory. */
export interface PatchSample {
  readonly features: Int8Array;
  readonly quantizationScale: number;
  /** Pixel fractions scaled to [0, 255]. Index 0 is unannotated (0 if ignored), and index c + 1 is channel c. */
  readonly classFractions: Uint8Array;
}

export const AUGMENTED_VIEW_COUNT = 3;

/**
 * Returns a random zoomed crop, mirrored or with blur and color jitter, to approximate a robot's close-range camera.
 */
async function createAugmentedCrop(
  { color, labels }: AnnotatedImage,
  zoom: number,
  kind: 'mirrored' | 'degraded',
  random: () => number,
): Promise<AnnotatedImage> {
  const [width, height] = [Math.ceil(color.width / zoom), Math.ceil(color.height / zoom)];
  const [left, top] = [color.width - width, color.height - height].map((marginPx) => Math.round(random() * marginPx));
  const data = new Uint8Array(width * height);
  for (let y = 0; y < height; y++) {
    const start = (top + y) * labels.width + left;
    const row = labels.data.slice(start, start + width);
    data.set(kind === 'mirrored' ? row.reverse() : row, y * width);
  }
  const crop = toSharpImage(color).extract({ left, top, width, height });
  if (kind === 'mirrored') crop.flop();
  else {
    const gain = 0.6 + 0.7 * random();
    crop.blur(0.3 + (width / 200) * random() ** 2);
    crop.linear([0, 1, 2].map(() => gain * (0.88 + 0.24 * random())), [0, 0, 0]); // prettier-ignore
  }
  return { color: { width, height, data: await crop.raw().toBuffer() }, labels: { width, height, data } };
}

/** Returns `image` followed by two augmented crops. */
export async function createAugmentedViews(image: AnnotatedImage, random: () => number): Promise<AnnotatedImage[]> {
  const mirrored = await createAugmentedCrop(image, 1.6 ** random(), 'mirrored', random);
  return [image, mirrored, await createAugmentedCrop(image, 1.3 * 2 ** random(), 'degraded', random)];
}

/** Returns each patch's pixel counts, indexed like `PatchSample.classFractions`. */
function computePatchHistograms(
  { width, height, data }: AnnotationMask,
  { rows, columns }: PatchGrid,
  plan: TrainingPlan,
): Uint32Array[] {
  const counts = Array.from({ length: rows * columns }, () => new Uint32Array(1 + plan.channelIds.length));
  const patchColumnByX = Uint16Array.from({ length: width }, (_, x) => ((x + 0.5) * columns) / width);
  for (let y = 0, pixel = 0; y < height; y++) {
    const rowStart = columns * Math.floor(((y + 0.5) * rows) / height);
    for (let x = 0; x < width; x++) counts[rowStart + patchColumnByX[x]][plan.fractionIndexByClass[data[pixel++]]]++;
  }
  return counts;
}

/** Returns the patches that have a training target, each retained with `sampleProbability`. */
export function extractPatchSamples(
  labels: AnnotationMask,
  { data, ...grid }: PatchFeatures,
  plan: TrainingPlan,
  sampleProbability: number,
  random: () => number,
): PatchSample[] {
  const channels = data.length / (grid.rows * grid.columns);
  const bytesPerSample = channels + 1 + plan.channelIds.length;
  const firstIndex = plan.unannotatedPolicy === 'skipped' ? 1 : 0;
  const selected = [...computePatchHistograms(labels, grid, plan).entries()].filter(
    ([, counts]) => counts.subarray(firstIndex).some(Boolean) && random() < sampleProbability,
  );
  // One buffer per view, because a separate ArrayBuffer per sample adds hundreds of bytes of overhead.
  const buffer = new ArrayBuffer(selected.length * bytesPerSample);
  return selected.map(([patch, counts], index) => {
    const features = new Int8Array(buffer, index * bytesPerSample, channels);
    const classFractions = new Uint8Array(buffer, index * bytesPerSample + channels, counts.length);
    const pixelCount = counts.reduce((sum, count) => sum + count);
    for (let i = firstIndex; i < counts.length; i++) classFractions[i] = Math.round((255 * counts[i]) / pixelCount);
    const quantizationScale = quantizeToInt8(data.subarray(patch * channels, (patch + 1) * channels), 127, features);
    return { features, quantizationScale, classFractions };
  });
}
