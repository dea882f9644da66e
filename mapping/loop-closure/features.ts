// Shi-Tomasi keypoints with 3D positions and BRIEF-style binary descriptors, for wide-baseline matching. Depth sets the
// patch scale, so no image pyramid is needed. Descriptors are not rotation-invariant: cameras seldom roll, and upright
// descriptors are more discriminative.
import { binCamera, computeBinningFactor } from '../../core/geometry/camera.js';
import type { Frame } from '../../core/geometry/frame.js';
import { createSeededRandom } from '../../core/runtime/random.js';

export const DESCRIPTOR_WORDS = 8;

export interface FrameFeatures {
  /** Keypoint positions in the camera frame, packed x, y, z. */
  readonly pointsM: Float32Array;
  readonly descriptors: Int32Array;
}

const CELL_SIZE_PX = 10;
const MAX_FEATURES = 450;
const MIN_SHI_TOMASI_RESPONSE = 30;
const MAX_DEPTH_M = 6;
const PATCH_RADIUS_M = 0.12;
const PATCH_RADIUS_PIXELS = { min: 10, max: 26 };
const SAMPLE_COUNT = 96;

const random = createSeededRandom(7);
/** Sample offsets in the unit disc, denser toward the center. */
const SAMPLE_OFFSETS = Array.from({ length: SAMPLE_COUNT }, () => {
  const [radius, angle] = [random() ** 0.7, 2 * Math.PI * random()];
  return [radius * Math.cos(angle), radius * Math.sin(angle)];
});
const COMPARISON_PAIRS = Uint8Array.from({ length: 64 * DESCRIPTOR_WORDS }, () => SAMPLE_COUNT * random());

/** Returns intensity (0 to 255) at the depth image's resolution divided by `binning`. */
function toGrayscale({ color, depth }: Frame, binning: number, width: number, height: number): Float32Array {
  const gray = new Float32Array(width * height);
  const [scaleX, scaleY] = [color.width / depth.width, color.height / depth.height];
  for (let y = 0; y < height * binning; y++) {
    const [from, to] = [Math.floor((y + 0.5) * scaleY) * color.width, Math.floor(y / binning) * width];
    for (let x = 0; x < width * binning; x++) {
      const index = 3 * (from + (((x + 0.5) * scaleX) | 0));
      gray[to + ((x / binning) | 0)] +=
        (color.data[index] + 2 * color.data[index + 1] + color.data[index + 2]) / (4 * binning * binning);
    }
  }
  return gray;
}

/** Builds an integral image, and returns a function for the mean over a square window clipped to the image. */
function createBoxFilter(
  values: Float32Array,
  width: number,
  height: number,
): (x: number, y: number, radiusPx: number) => number {
  const stride = width + 1;
  const sums = new Float64Array(stride * (height + 1));
  for (let y = 0; y < height; y++) {
    for (let x = 0, row = 0; x < width; x++) {
      row += values[y * width + x];
      sums[(y + 1) * stride + x + 1] = sums[y * stride + x + 1] + row;
    }
  }
  return (x, y, radiusPx) => {
    const left = Math.min(Math.max(x - radiusPx, 0), width - 1);
    const top = Math.min(Math.max(y - radiusPx, 0), height - 1);
    const right = Math.max(Math.min(x + radiusPx + 1, width), 1);
    const bottom = Math.max(Math.min(y + radiusPx + 1, height), 1);
    const sum =
      sums[bottom * stride + right] -
      sums[top * stride + right] -
      sums[bottom * stride + left] +
      sums[top * stride + left];
    return sum / ((right - left) * (bottom - top));
  };
}

/** Shi-Tomasi response: the smaller eigenvalue of the structure tensor over 5 x 5 pixels. */
function computeShiTomasiResponse(gray: Float32Array, width: number, height: number): Float32Array {
  const [xx, xy, yy] = [0, 1, 2].map(() => new Float32Array(gray.length));
  for (let index = width; index < gray.length - width; index++) {
    const gradientX = gray[index + 1] - gray[index - 1];
    const gradientY = gray[index + width] - gray[index - width];
    xx[index] = gradientX * gradientX;
    xy[index] = gradientX * gradientY;
    yy[index] = gradientY * gradientY;
  }
  const scores = new Float32Array(gray.length);
  for (const moment of [xx, xy, yy]) {
    for (const [from, to, step] of [
      [moment, scores, 1],
      [scores, moment, width],
    ] as const) {
      for (let index = 2 * step; index < width * height - 2 * step; index++) {
        to[index] =
          from[index - 2 * step] + from[index - step] + from[index] + from[index + step] + from[index + 2 * step];
      }
    }
  }
  for (let index = 0; index < scores.length; index++) {
    scores[index] = (xx[index] + yy[index]) / 2 - Math.sqrt(((xx[index] - yy[index]) / 2) ** 2 + xy[index] ** 2);
  }
  return scores;
}

/** Returns the nearest depth around a pixel, because a keypoint on a silhouette belongs to the foreground object. */
function findNearestDepthM({ width, data }: Frame['depth'], x: number, y: number, radiusPx: number): number {
  let nearest = Infinity;
  for (let row = y - radiusPx; row <= y + radiusPx; row += radiusPx) {
    for (let index = row * width + x - radiusPx; index <= row * width + x + radiusPx; index += radiusPx) {
      if (data[index] > 0 && data[index] < nearest) nearest = data[index];
    }
  }
  const centerDepthM = data[y * width + x];
  return centerDepthM > 0 && centerDepthM < 1.05 * nearest ? centerDepthM : nearest;
}

export function extractFeatures(frame: Frame): FrameFeatures {
  const binning = computeBinningFactor(frame.camera);
  const { width, height, fx, fy, cx, cy } = binCamera(frame.camera, binning);
  const gray = toGrayscale(frame, binning, width, height);
  const scores = computeShiTomasiResponse(gray, width, height);

  // Select the strongest response per cell, so that weakly textured regions also get keypoints.
  const keypoints: { x: number; y: number; score: number; depthM: number }[] = [];
  for (let top = CELL_SIZE_PX / 2; top + 1.5 * CELL_SIZE_PX <= height; top += CELL_SIZE_PX) {
    for (let left = CELL_SIZE_PX / 2; left + 1.5 * CELL_SIZE_PX <= width; left += CELL_SIZE_PX) {
      let best = top * width + left;
      for (let y = top; y < top + CELL_SIZE_PX; y++) {
        for (let index = y * width + left; index < y * width + left + CELL_SIZE_PX; index++)
          if (scores[index] > scores[best]) best = index;
      }
      const [x, y, score] = [best % width, Math.floor(best / width), scores[best]];
      const isPeak = score >= Math.max(scores[best - 1], scores[best + 1], scores[best - width], scores[best + width]);
      const depthM = findNearestDepthM(frame.depth, x * binning, y * binning, 2 * binning);
      if (isPeak && score > MIN_SHI_TOMASI_RESPONSE && depthM < MAX_DEPTH_M) keypoints.push({ x, y, score, depthM });
    }
  }
  keypoints.sort((a, b) => b.score - a.score).splice(MAX_FEATURES);

  const getBoxMean = createBoxFilter(gray, width, height);
  const pointsM = new Float32Array(3 * keypoints.length);
  const descriptors = new Int32Array(DESCRIPTOR_WORDS * keypoints.length);
  const intensities = new Float32Array(SAMPLE_COUNT);
  keypoints.forEach(({ x, y, depthM }, index) => {
    pointsM.set([((x - cx) * depthM) / fx, ((y - cy) * depthM) / fy, depthM], 3 * index);
    const radius = Math.min(Math.max((PATCH_RADIUS_M * fx) / depthM, PATCH_RADIUS_PIXELS.min), PATCH_RADIUS_PIXELS.max);
    SAMPLE_OFFSETS.forEach(([offsetX, offsetY], sample) => {
      intensities[sample] = getBoxMean(
        Math.round(x + radius * offsetX),
        Math.round(y + radius * offsetY),
        Math.round(radius / 7),
      );
    });
    for (let bit = 0; bit < 32 * DESCRIPTOR_WORDS; bit++) {
      if (intensities[COMPARISON_PAIRS[2 * bit]] < intensities[COMPARISON_PAIRS[2 * bit + 1]])
        descriptors[DESCRIPTOR_WORDS * index + (bit >> 5)] |= 1 << bit;
    }
  });
  return { pointsM, descriptors };
}

/** Returns the Hamming distance between descriptor `indexA` of `a` and descriptor `indexB` of `b`. */
export function computeHammingDistance(a: Int32Array, indexA: number, b: Int32Array, indexB: number): number {
  let bytes = 0;
  for (let word = 0; word < DESCRIPTOR_WORDS; word++) {
    let bits = a[DESCRIPTOR_WORDS * indexA + word] ^ b[DESCRIPTOR_WORDS * indexB + word];
    bits -= (bits >>> 1) & 0x55555555;
    bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
    bytes = (bytes + ((bits + (bits >>> 4)) & 0x0f0f0f0f)) | 0;
  }
  return (bytes & 0xff) + ((bytes >>> 8) & 0xff) + ((bytes >>> 16) & 0xff) + (bytes >>> 24);
}
