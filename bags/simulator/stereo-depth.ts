// The random errors of an active stereo camera, such as a RealSense D435, with depth aligned to color.
import type { Camera } from '../../core/geometry/camera.js';
import type { Frame } from '../../core/geometry/frame.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { sampleGaussian } from './gaussian.js';
import { lerp, smoothStep } from './room/noise.js';

/** The second imager is this far to the right of the first. */
const BASELINE_M = 0.05;
/** In 1/m: 1/32 pixel of disparity at a focal length of 640 px. */
const DISPARITY_STEP = 1 / (32 * 640 * BASELINE_M);
/** Half the side of the matching window. */
const WINDOW_RADIUS_RAD = 0.008;
/** The octaves of inverse depth noise: lattice spacing, and standard deviation in 1/m at a lattice point. */
const NOISE_OCTAVES = [
  { spacingRad: 0.021, deviation: 0.0042 },
  { spacingRad: 0.08, deviation: 0.002 },
];
const HOLE_SPACING_RAD = 0.02;
/** A window whose mean inverse depth differs from its center's by more than this, in 1/m, contains an occluding edge. */
const EDGE_INVERSE_DEPTH = 0.015;
/**
 * A pixel is invalid where a smooth noise field, of standard deviation 0.74, exceeds a threshold. These thresholds
 * apply to a strong and to a weak return of the projected pattern, and to an occluding edge.
 */
const HOLE_THRESHOLDS = { strongSignal: 1.4, weakSignal: -1.2, edge: -0.6 };
/** Where the same field is below this value, the match is wrong by `MISMATCH_INVERSE_DEPTH` in 1/m. */
const MISMATCH_THRESHOLD = -2.5;
const MISMATCH_INVERSE_DEPTH = 0.15;

/** Returns one value per pixel, interpolated from standard normal values on a randomly shifted square lattice. */
function sampleNoiseField({ width, height, fx }: Camera, spacingRad: number, random: () => number): Float32Array {
  const spacingPx = Math.max(1, spacingRad * fx);
  const [columnCount, rowCount] = [width, height].map((sizePx) => Math.ceil(sizePx / spacingPx) + 2);
  const lattice = Float32Array.from({ length: columnCount * rowCount }, () => sampleGaussian(random));
  const [offsetX, offsetY] = [random(), random()];
  const field = new Float32Array(width * height);
  const latticeRow = new Float32Array(columnCount);
  for (let v = 0; v < height; v++) {
    const y = v / spacingPx + offsetY;
    const [rowStart, weightY] = [Math.floor(y) * columnCount, smoothStep(0, 1, y % 1)];
    for (let column = 0; column < columnCount; column++)
      latticeRow[column] = lerp(lattice[rowStart + column], lattice[rowStart + columnCount + column], weightY);
    for (let u = 0; u < width; u++) {
      const x = u / spacingPx + offsetX;
      const column = Math.floor(x);
      field[v * width + u] = lerp(latticeRow[column], latticeRow[column + 1], smoothStep(0, 1, x - column));
    }
  }
  return field;
}

/** Returns the mean over a square window, which shrinks symmetrically at the borders and so preserves linear images. */
function computeWindowMeans(values: Float32Array, { width, height }: Camera, radiusPx: number): Float32Array {
  const stride = width + 1;
  const sums = new Float64Array(stride * (height + 1));
  for (let v = 0; v < height; v++) {
    for (let u = 0, rowSum = 0; u < width; u++) {
      rowSum += values[v * width + u];
      sums[(v + 1) * stride + u + 1] = sums[v * stride + u + 1] + rowSum;
    }
  }
  const means = new Float32Array(values.length);
  for (let v = 0; v < height; v++) {
    const radiusY = Math.min(radiusPx, v, height - 1 - v);
    const [top, bottom] = [(v - radiusY) * stride, (v + radiusY + 1) * stride];
    for (let u = 0; u < width; u++) {
      const radiusX = Math.min(radiusPx, u, width - 1 - u);
      const left = u - radiusX;
      const right = u + radiusX + 1;
      const sum = sums[bottom + right] - sums[bottom + left] - sums[top + right] + sums[top + left];
      means[v * width + u] = sum / ((2 * radiusX + 1) * (2 * radiusY + 1));
    }
  }
  return means;
}

/** Returns the cosine between a pixel's ray and the surface normal, from the gradient of `inverseDepths`. */
function computeIncidenceCosine(inverseDepths: Float32Array, camera: Camera, u: number, v: number): number {
  const { width, height, fx, fy, cx, cy } = camera;
  const index = Math.min(v, height - 2) * width + Math.min(u, width - 2);
  const normalX = (inverseDepths[index + 1] - inverseDepths[index]) * fx;
  const normalY = (inverseDepths[index + width] - inverseDepths[index]) * fy;
  const rayX = (u - cx) / fx;
  const rayY = (v - cy) / fy;
  const normalZ = inverseDepths[index] - normalX * rayX - normalY * rayY;
  return inverseDepths[index] / Math.sqrt((normalX ** 2 + normalY ** 2 + normalZ ** 2) * (rayX ** 2 + rayY ** 2 + 1));
}

/** Returns the measured depth in meters, 0 where invalid, of a frame whose depth is noise-free and 0 without a surface. */
export function simulateStereoDepth(
  { camera, color, depth }: Pick<Frame, 'camera' | 'color' | 'depth'>,
  [minDepthM, maxDepthM]: readonly [number, number],
  seed: number,
): Float32Array<ArrayBuffer> {
  const { width, height, fx } = camera;
  const random = createSeededRandom(seed);
  const [fineNoise, coarseNoise] = NOISE_OCTAVES.map(({ spacingRad }) => sampleNoiseField(camera, spacingRad, random));
  const holeNoise = sampleNoiseField(camera, HOLE_SPACING_RAD, random);
  const inverseDepths = depth.data.map((depthM) => (depthM > 0 ? 1 / depthM : 0));
  // Averaging over the window rounds creases, and puts flying pixels between the two sides of an edge.
  const windowMeans = computeWindowMeans(inverseDepths, camera, Math.max(1, Math.round(WINDOW_RADIUS_RAD * fx)));
  const depthsM = new Float32Array(width * height);
  for (let v = 0; v < height; v++) {
    // A point is hidden from the second imager if a point to its right projects to its left there.
    let minSecondColumn = Infinity;
    for (let u = width - 1; u >= 0; u--) {
      const index = v * width + u;
      const inverseDepth = inverseDepths[index];
      const secondColumn = u - fx * BASELINE_M * inverseDepth;
      if (inverseDepth === 0 || secondColumn >= minSecondColumn) continue;
      minSecondColumn = secondColumn;

      const brightness = (color.data[3 * index] + color.data[3 * index + 1] + color.data[3 * index + 2]) / 765;
      const signal = brightness * computeIncidenceCosine(inverseDepths, camera, u, v) * Math.min(1, 3 * inverseDepth);
      const isEdge = Math.abs(windowMeans[index] - inverseDepth) > EDGE_INVERSE_DEPTH;
      const signalThreshold = lerp(HOLE_THRESHOLDS.weakSignal, HOLE_THRESHOLDS.strongSignal, Math.min(1, 7 * signal));
      if (holeNoise[index] > Math.min(signalThreshold, isEdge ? HOLE_THRESHOLDS.edge : Infinity)) continue;

      const error =
        NOISE_OCTAVES[0].deviation * fineNoise[index] +
        NOISE_OCTAVES[1].deviation * coarseNoise[index] +
        (holeNoise[index] < MISMATCH_THRESHOLD ? Math.sign(coarseNoise[index]) * MISMATCH_INVERSE_DEPTH : 0);
      const depthM = 1 / (Math.round((windowMeans[index] + error) / DISPARITY_STEP) * DISPARITY_STEP);
      if (depthM > minDepthM && depthM < maxDepthM) depthsM[index] = depthM;
    }
  }
  return depthsM;
}
