// Detects a wrong depth unit, from metric source poses or from the range that depth cameras can measure.
import { FatalInputError } from '../core/runtime/errors.js';
import type { ColorImage, Frame } from '../core/geometry/frame.js';
import {
  composePoses,
  IDENTITY,
  interpolatePose,
  invertPose,
  toColumnMajor,
  type Pose,
} from '../core/geometry/pose.js';
import { computeUpperMedian } from '../core/geometry/median.js';

/** Translation at the first comparison with a reference frame. It doubles while the scale is unobservable. */
const BASELINE_M = { min: 0.06, max: 0.5 };
/** Candidate factors from reported to metric depth: 1/32 to 32, in steps of 9 %. */
const STEPS_PER_OCTAVE = 8;
const CANDIDATE_SCALES = Array.from({ length: 10 * STEPS_PER_OCTAVE + 1 }, (_, i) => 2 ** (i / STEPS_PER_OCTAVE - 5));
/** Factors on the source's rotation angle, for wheel slip in turns and time offsets. */
const ROTATION_FACTORS = [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5];
const SAMPLE_GRID = { columnCount: 24, rowCount: 18 };
const MIN_OVERLAP_SAMPLE_COUNT = 60;
/** Residuals at which the cost of a sample saturates: relative depth, and intensity out of 255. */
const RESIDUAL_LIMIT = { depthRatio: 0.03, intensity: 20 };
/** Costs are mean truncated squared residuals, from 0 to 1. A cost above the minimum by both margins is excluded. */
const COST_MARGIN = { absolute: 0.08, relative: 0.3 };
/** Scales that confirm the unit. The upper bound is wider because slipping wheels overstate translation. */
const ACCEPTED_SCALE = { min: 0.55, max: 3 };
const CONFIRMING_ESTIMATE_COUNT = 2;
/** Up to this scale, wheel slip is a possible cause, so the contradiction must persist for longer. */
const MAX_SLIP_SCALE = 7;
const CONTRADICTING_ESTIMATE_COUNT = { default: 3, possibleSlip: 10 };
/** Maximum ratio between two scale estimates of one depth unit. */
const MAX_ESTIMATE_SPREAD = 1.5;
/** No depth camera measures outside this range. A RealSense D405 reaches down to about 0.07 m. */
const MEASURABLE_DEPTH_M = { min: 0.04, max: 100 };

/** A point in the camera frame, in reported depth units. */
interface Sample {
  readonly x: number;
  readonly y: number;
  readonly z: number;
  readonly intensity: number;
}

const isValidDepth = (depthM: number): boolean => depthM > 0 && depthM < Infinity;
const roundToDigits = (value: number, digitCount: number): number => Number(value.toPrecision(digitCount));

/** `u` and `v` are fractions of the image's width and height. */
function readIntensity({ width, height, data }: ColorImage, u: number, v: number): number {
  const offset = 3 * (Math.floor(v * height) * width + Math.floor(u * width));
  return (data[offset] + data[offset + 1] + data[offset + 2]) / 3;
}

function samplePoints({ camera: { fx, fy, cx, cy }, depth: { width, height, data }, color }: Frame): Sample[] {
  const samples: Sample[] = [];
  for (let gridRow = 0.5; gridRow < SAMPLE_GRID.rowCount; gridRow++) {
    for (let gridColumn = 0.5; gridColumn < SAMPLE_GRID.columnCount; gridColumn++) {
      const column = Math.floor((gridColumn * width) / SAMPLE_GRID.columnCount);
      const row = Math.floor((gridRow * height) / SAMPLE_GRID.rowCount);
      const z = data[row * width + column];
      if (!isValidDepth(z)) continue;
      const intensity = readIntensity(color, (column + 0.5) / width, (row + 0.5) / height);
      samples.push({ x: ((column - cx) * z) / fx, y: ((row - cy) * z) / fy, z, intensity });
    }
  }
  return samples;
}

/** Depth and photometric cost of warping `samples` into `frame`, if metric depth is `scale` times reported depth. */
function computeWarpCost(samples: readonly Sample[], frame: Frame, cameraFromReference: Pose, scale: number): number {
  const { fx, fy, cx, cy } = frame.camera;
  const { width, height, data } = frame.depth;
  const m = toColumnMajor(cameraFromReference);
  let [costSum, overlapCount] = [0, 0];
  for (const { x, y, z, intensity } of samples) {
    const warpedZ = m[2] * x + m[6] * y + m[10] * z + m[14] / scale;
    const column = Math.round((fx * (m[0] * x + m[4] * y + m[8] * z + m[12] / scale)) / warpedZ + cx);
    const row = Math.round((fy * (m[1] * x + m[5] * y + m[9] * z + m[13] / scale)) / warpedZ + cy);
    if (!(warpedZ > 0 && column >= 0 && column < width && row >= 0 && row < height)) continue;
    const measuredZ = data[row * width + column];
    if (!isValidDepth(measuredZ)) continue;
    const depthResidual = (measuredZ / warpedZ - 1) / RESIDUAL_LIMIT.depthRatio;
    const measuredIntensity = readIntensity(frame.color, (column + 0.5) / width, (row + 0.5) / height);
    const intensityResidual = (measuredIntensity - intensity) / RESIDUAL_LIMIT.intensity;
    costSum += Math.min(depthResidual ** 2 + intensityResidual ** 2, 1);
    overlapCount++;
  }
  return overlapCount < MIN_OVERLAP_SAMPLE_COUNT ? 1 : costSum / overlapCount;
}

const isAcceptedScale = (scale: number): boolean => scale > ACCEPTED_SCALE.min && scale < ACCEPTED_SCALE.max;

/**
 * Returns the factor from reported to metric depth that best aligns two frames under the source's relative pose.
 * Returns undefined if the cost has no distinct minimum (degenerate scene, camera at rest, unrelated views), or if an
 * error in the source's rotation explains the images equally well.
 */
function estimateScale(samples: readonly Sample[], frame: Frame, cameraFromReference: Pose): number | undefined {
  const costs = CANDIDATE_SCALES.map((scale) => computeWarpCost(samples, frame, cameraFromReference, scale));
  const minCost = Math.min(...costs);
  const index = costs.indexOf(minCost);
  const isWorse = (cost = minCost) => cost > minCost + Math.max(COST_MARGIN.absolute, COST_MARGIN.relative * minCost);
  if (!isWorse(costs[index - STEPS_PER_OCTAVE]) || !isWorse(costs[index + STEPS_PER_OCTAVE])) return undefined;
  const scale = CANDIDATE_SCALES[index];
  const excludesRotationError = () =>
    ROTATION_FACTORS.every((factor) =>
      isWorse(computeWarpCost(samples, frame, interpolatePose(IDENTITY, cameraFromReference, factor), 1)),
    );
  return isAcceptedScale(scale) || excludesRotationError() ? scale : undefined;
}

/**
 * Compares the depth unit with the translation of metric source poses, until the unit is confirmed. It does not use
 * the tracker, which a wrong unit can defeat, and it sees depth beyond `maxDepthM`.
 */
export class DepthScaleCheck {
  #reference: { samples: Sample[]; worldFromCamera: Pose; baselineM: number } | undefined;
  #confirmingCount = 0;
  #error: FatalInputError | undefined;
  /** Consecutive estimates outside `ACCEPTED_SCALE` that agree with each other. */
  #contradictions: { scale: number; translationM: number }[] = [];

  /** Throws a `FatalInputError` once the frames so far contradict the poses, and on every later call. */
  addFrame(frame: Frame, worldFromCamera: Pose): void {
    if (this.#error) throw this.#error;
    if (this.#confirmingCount >= CONFIRMING_ESTIMATE_COUNT) return;
    const reference = this.#reference;
    if (reference && reference.samples.length >= MIN_OVERLAP_SAMPLE_COUNT) {
      const cameraFromReference = composePoses(invertPose(worldFromCamera), reference.worldFromCamera);
      const translationM = Math.hypot(...cameraFromReference.translation);
      if (translationM < reference.baselineM) return;
      const scale = estimateScale(reference.samples, frame, cameraFromReference);
      reference.baselineM = 2 * translationM;
      if (scale !== undefined) this.#addEstimate(scale, translationM);
      else if (reference.baselineM <= BASELINE_M.max) return;
    }
    this.#reference = { samples: samplePoints(frame), worldFromCamera, baselineM: BASELINE_M.min };
  }

  #addEstimate(scale: number, translationM: number): void {
    if (isAcceptedScale(scale)) {
      this.#confirmingCount++;
      this.#contradictions = [];
      return;
    }
    const agreesWithScale = (other: { scale: number }) =>
      Math.max(other.scale / scale, scale / other.scale) < MAX_ESTIMATE_SPREAD;
    if (!this.#contradictions.every(agreesWithScale)) this.#contradictions = [];
    const estimateCount = this.#contradictions.push({ scale, translationM });
    const isPossibleSlip = scale > 1 && scale < MAX_SLIP_SCALE;
    if (estimateCount < CONTRADICTING_ESTIMATE_COUNT[isPossibleSlip ? 'possibleSlip' : 'default']) return;

    const sourceDistanceM = this.#contradictions.reduce((sum, estimate) => sum + estimate.translationM, 0);
    const ratio = 1 / computeUpperMedian(this.#contradictions.map((estimate) => estimate.scale));
    const roundedRatio = roundToDigits(ratio, 2);
    this.#error = new FatalInputError(
      `the depth unit contradicts the source's poses: the camera moved ${roundToDigits(sourceDistanceM, 2)} m by the poses ` +
        `and ${roundToDigits(ratio * sourceDistanceM, 2)} m by the depth images. Set --depth-scale to about ${roundedRatio} ` +
        `times the units per meter now in use (${roundToDigits(1000 * ratio, 2)} if depth is now read as millimeters). ` +
        'If the poses are not metric, use --poses track',
    );
    throw this.#error;
  }
}

/** Returns the median depth if over 95 % of the valid pixels are outside `MEASURABLE_DEPTH_M`. */
function findUnmeasurableDepthM(frame: Frame): number | undefined {
  const depthsM = samplePoints(frame).map(({ z }) => z);
  const measurableCount = depthsM.filter((z) => z >= MEASURABLE_DEPTH_M.min && z <= MEASURABLE_DEPTH_M.max).length;
  return measurableCount < 0.05 * depthsM.length ? computeUpperMedian(depthsM) : undefined;
}

/** Throws a `FatalInputError` if all `frames`, sampled across one recording, have depth that no camera measures. */
export async function assertMeasurableDepth(frames: AsyncIterable<Frame>): Promise<void> {
  const mediansM: number[] = [];
  for await (const frame of frames) {
    const medianM = findUnmeasurableDepthM(frame);
    if (medianM === undefined) return;
    mediansM.push(medianM);
  }
  if (mediansM.length === 0) return;
  throw new FatalInputError(
    `the median depth is ${roundToDigits(computeUpperMedian(mediansM), 2)} m, but depth cameras measure from ` +
      `${MEASURABLE_DEPTH_M.min} to ${MEASURABLE_DEPTH_M.max} m. Set --depth-scale to the depth images' units per ` +
      'meter, such as 1000 for millimeters or 1 for meters',
  );
}
