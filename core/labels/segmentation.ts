import type { ColorImage, DepthImage, Image, LabelImage } from '../geometry/frame.js';
import type { LabelSet } from './labels.js';

/**
 * Number of most probable classes stored per pixel (top-k), so that downstream cost is independent of the class count.
 */
export const CANDIDATES_PER_PIXEL = 4;

/**
 * The top-k classes of each pixel, by descending probability, over the color image's field of view at any resolution.
 * Each pixel has `CANDIDATES_PER_PIXEL` values from `packCandidate`; 0 is an unused slot. Class id 0 with a nonzero
 * probability is the void class, and is fused like any other class: otherwise a single class would spread over the
 * whole map.
 */
export type Segmentation = Image<Uint32Array>;

/** The probability assumed for a class id that has no confidence value. */
export const DEFAULT_LABEL_PROBABILITY = 0.8;

export function packCandidate(classId: number, probability: number): number {
  return ((classId << 16) | Math.round(Math.min(probability, 1) * 0xffff)) >>> 0;
}

/** A semantic segmentation model: a network, or the ground truth in tests. */
export interface Segmenter {
  readonly labelSet: LabelSet;
  /** `depth` has the same field of view as `color`, at any resolution. */
  segment(color: ColorImage, depth?: DepthImage): Promise<Segmentation>;
}

export function getArgmaxLabels({ width, height, data }: Segmentation): LabelImage {
  const labels = new Uint16Array(width * height);
  for (let i = 0; i < labels.length; i++) labels[i] = data[CANDIDATES_PER_PIXEL * i] >>> 16;
  return { width, height, data: labels };
}

/** Converts a label image to a segmentation with one candidate per pixel, each with the given `probability`. */
export function createSegmentationFromLabels({ width, height, data }: LabelImage, probability: number): Segmentation {
  const candidates = new Uint32Array(CANDIDATES_PER_PIXEL * data.length);
  for (let i = 0; i < data.length; i++) candidates[CANDIDATES_PER_PIXEL * i] = packCandidate(data[i], probability);
  return { width, height, data: candidates };
}
