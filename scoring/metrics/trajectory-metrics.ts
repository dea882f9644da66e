import { UserError } from '../../core/runtime/errors.js';
import type { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import { composePoses, IDENTITY, invertPose, computePoseDistance, type Pose } from '../../core/geometry/pose.js';
import { alignPositions, estimateTrajectoryScale } from './alignment.js';
import { computeMedianInterval } from './clocks.js';
import { TRAJECTORY_DEFAULTS, type AlignmentMode, type DeltaUnit } from './options.js';
import { requirePosePairs, mapEstimatedPoses, type PosePairs } from './pose-pairs.js';
import { aggregateMetadata, type AccumulatorMetadata, type ScoreMetadata } from './score-metadata.js';
import { countMatching, summarizeErrors, sumBy, type ErrorStatistics } from './statistics.js';

export interface TrajectoryErrorOptions {
  readonly align?: AlignmentMode;
  readonly maxGapS?: number;
  /** The segment length of the relative pose error (RPE), measured on the estimate in `deltaUnit`. */
  readonly delta?: number;
  readonly deltaUnit?: DeltaUnit;
}

export interface PoseErrors {
  readonly translationM: Float64Array;
  readonly rotationDeg: Float64Array;
}

export interface TrajectoryAccumulator extends AccumulatorMetadata {
  /** The scale factor that was applied to the estimate's positions. */
  readonly scale: number;
  /** The ground truth's stamp for each pair. */
  readonly stampsS: Float64Array;
  /** Packed x, y, z for each pair, after alignment, for plots. */
  readonly groundTruthM: Float64Array;
  readonly estimateM: Float64Array;
  /** The absolute pose error of each pair. */
  readonly absolute: PoseErrors;
  /** The relative pose error of each segment of length `delta`. */
  readonly relative: PoseErrors;
}

/** Statistics over the pairs of all scenes. `ate` and `rpe` are in meters. */
export interface AggregateTrajectoryScores extends ScoreMetadata {
  readonly ate: ErrorStatistics;
  readonly ateDegrees: ErrorStatistics;
  readonly rpe: ErrorStatistics;
  readonly rpeDegrees: ErrorStatistics;
}

/** A gap between pairs that exceeds both limits is a tracking dropout, and not an interval between keyframes. */
const DROPOUT_THRESHOLD = { durationS: 1, medianIntervals: 10 };
const DEGREES_PER_RAD = 180 / Math.PI;

const ALIGNERS: Record<AlignmentMode, { fitsScale: boolean; computeTransform: (pairs: PosePairs) => Pose }> = {
  rigid: { fitsScale: false, computeTransform: alignPositions },
  similarity: { fitsScale: true, computeTransform: alignPositions },
  scale: { fitsScale: true, computeTransform: () => IDENTITY },
  origin: {
    fitsScale: false,
    computeTransform: (pairs) => composePoses(pairs.getGroundTruthPose(0), invertPose(pairs.getEstimatedPose(0))),
  },
  none: { fitsScale: false, computeTransform: () => IDENTITY },
};

const measureStep = (pairs: PosePairs, end: number) =>
  computePoseDistance(pairs.getEstimatedPose(end - 1), pairs.getEstimatedPose(end));

/** The length of the estimate's step from pair `end - 1` to pair `end`. */
const STEP_LENGTHS: Record<DeltaUnit, (pairs: PosePairs, end: number) => number> = {
  frames: () => 1,
  s: (pairs, end) => pairs.getEstimatedStampS(end) - pairs.getEstimatedStampS(end - 1),
  m: (pairs, end) => measureStep(pairs, end).distanceM,
  deg: (pairs, end) => DEGREES_PER_RAD * measureStep(pairs, end).angleRad,
};

const allocateErrors = (count: number): PoseErrors => ({
  translationM: new Float64Array(count),
  rotationDeg: new Float64Array(count),
});

function setError({ translationM, rotationDeg }: PoseErrors, index: number, groundTruth: Pose, estimate: Pose): void {
  const { distanceM, angleRad } = computePoseDistance(groundTruth, estimate);
  translationM[index] = distanceM;
  rotationDeg[index] = DEGREES_PER_RAD * angleRad;
}

/** The absolute pose error of each pair, and the relative pose error over consecutive segments of length `delta`. */
function computePoseErrors(pairs: PosePairs, delta: number, unit: DeltaUnit) {
  const [groundTruthM, estimateM] = [new Float64Array(3 * pairs.length), new Float64Array(3 * pairs.length)];
  const [absolute, relative] = [allocateErrors(pairs.length), allocateErrors(pairs.length)];
  const getStepLength = STEP_LENGTHS[unit];
  let [groundTruthStart, estimateStart] = [pairs.getGroundTruthPose(0), pairs.getEstimatedPose(0)];
  let [segmentCount, segmentLength] = [0, 0];
  for (let index = 0; index < pairs.length; index++) {
    const groundTruth = pairs.getGroundTruthPose(index);
    const estimate = pairs.getEstimatedPose(index);
    for (let axis = 0; axis < 3; axis++) {
      groundTruthM[3 * index + axis] = groundTruth.translation[axis];
      estimateM[3 * index + axis] = estimate.translation[axis];
    }
    setError(absolute, index, groundTruth, estimate);
    if (index === 0 || (segmentLength += getStepLength(pairs, index)) < delta) continue;
    const groundTruthMotion = composePoses(invertPose(groundTruthStart), groundTruth);
    setError(relative, segmentCount++, groundTruthMotion, composePoses(invertPose(estimateStart), estimate));
    groundTruthStart = groundTruth;
    estimateStart = estimate;
    segmentLength = 0;
  }
  const [translationM, rotationDeg] = [relative.translationM, relative.rotationDeg].map((errors) =>
    errors.subarray(0, segmentCount),
  );
  return { groundTruthM, estimateM, absolute, relative: { translationM, rotationDeg } };
}

/** Counts the ground-truth poses from the first pair to the last, excluding those in tracking dropouts. */
function countCoveredPoses(groundTruthStampsS: Float64Array, pairedS: Float64Array): number {
  const longestStepS = Math.max(
    DROPOUT_THRESHOLD.durationS,
    DROPOUT_THRESHOLD.medianIntervals * computeMedianInterval(pairedS),
  );
  let next = 0;
  return countMatching(groundTruthStampsS, (stampS) => {
    while (pairedS[next] < stampS) next++;
    return pairedS[next] === stampS || pairedS[next] - pairedS[next - 1] <= longestStepS;
  });
}

/** Pairs and aligns two trajectories, each sorted by stamp, and returns their errors in meters and degrees. */
export function accumulateTrajectoryErrors(
  groundTruth: PackedTrajectory,
  estimate: PackedTrajectory,
  options: TrajectoryErrorOptions = {},
): TrajectoryAccumulator {
  const {
    align = TRAJECTORY_DEFAULTS.align,
    maxGapS = TRAJECTORY_DEFAULTS.maxGapS,
    delta = TRAJECTORY_DEFAULTS.delta,
    deltaUnit = TRAJECTORY_DEFAULTS.deltaUnit,
  } = options;
  const { fitsScale, computeTransform } = ALIGNERS[align];
  const pairs = requirePosePairs(groundTruth, estimate, maxGapS);
  const scale = fitsScale ? estimateTrajectoryScale(pairs) : 1;
  if (!(scale > 0 && scale < 1e12))
    throw new UserError(`cannot estimate a scale (got ${scale}), because a trajectory is stationary`);
  const scaledPairs = mapEstimatedPoses(pairs, ({ translation, rotation }) => ({
    translation: [scale * translation[0], scale * translation[1], scale * translation[2]],
    rotation,
  }));
  const groundTruthFromEstimate = computeTransform(scaledPairs);
  const alignedPairs = mapEstimatedPoses(scaledPairs, (pose) => composePoses(groundTruthFromEstimate, pose));

  const stampsS = new Float64Array(pairs.length).map((_, index) => pairs.getGroundTruthStampS(index));
  return {
    protocol: 'evo',
    method: `nearest stamps within ${maxGapS} s; relative error over back-to-back steps of ${delta} ${deltaUnit}`,
    alignment: align,
    coveredCount: countCoveredPoses(groundTruth.stampsS, stampsS),
    referenceCount: groundTruth.length,
    scale,
    stampsS,
    ...computePoseErrors(alignedPairs, delta, deltaUnit),
  };
}

function concatenateArrays(arrays: readonly Float64Array[]): Float64Array {
  if (arrays.length === 1) return arrays[0];
  const result = new Float64Array(sumBy(arrays, ({ length }) => length));
  let offset = 0;
  for (const array of arrays) {
    result.set(array, offset);
    offset += array.length;
  }
  return result;
}

export function aggregateTrajectoryScores(accumulators: readonly TrajectoryAccumulator[]): AggregateTrajectoryScores {
  const summarize = (getErrors: (accumulator: TrajectoryAccumulator) => Float64Array) =>
    summarizeErrors(concatenateArrays(accumulators.map(getErrors)));
  return {
    ...aggregateMetadata(accumulators),
    ate: summarize(({ absolute }) => absolute.translationM),
    ateDegrees: summarize(({ absolute }) => absolute.rotationDeg),
    rpe: summarize(({ relative }) => relative.translationM),
    rpeDegrees: summarize(({ relative }) => relative.rotationDeg),
  };
}
