// The `value` in a benchmark step's done.json: a method's resource usage, or a scene's accumulators. The stored types
// are separate from the in-memory ones, and each field is copied by name.
import type { LabelSetName } from '../../core/labels/labels.js';
import type { MethodResult, SceneAccumulators } from '../benchmark/job.js';
import type { Detections } from '../metrics/average-precision.js';
import type { InstanceMatch } from '../metrics/greedy-matcher.js';
import type { InstanceAccumulator } from '../metrics/instance-metrics.js';
import type { LabelAccumulator } from '../metrics/label-metrics.js';
import type { AccumulatorMetadata } from '../metrics/score-metadata.js';
import type { SurfaceAccumulator } from '../metrics/surface-metrics.js';
import type { PoseErrors, TrajectoryAccumulator } from '../metrics/trajectory-metrics.js';

/** Converts between an in-memory value and its JSON form. */
export interface JsonCodec<Value, Stored> {
  readonly serialize: (value: Value) => Stored;
  readonly deserialize: (stored: Stored) => Value;
}

interface StoredMetadata {
  protocol: 'scannet' | 'segtester' | 'mapped' | 'evo';
  method: string;
  alignment: string;
  covered: number;
  coverable: number;
}

const METADATA: JsonCodec<AccumulatorMetadata, StoredMetadata> = {
  serialize: (accumulator) => ({
    protocol: accumulator.protocol,
    method: accumulator.method,
    alignment: accumulator.alignment,
    covered: accumulator.coveredCount,
    coverable: accumulator.referenceCount,
  }),
  deserialize: (stored) => ({
    protocol: stored.protocol,
    method: stored.method,
    alignment: stored.alignment,
    coveredCount: stored.covered,
    referenceCount: stored.coverable,
  }),
};

interface StoredLabelAccumulator extends StoredMetadata {
  labelSet: LabelSetName;
  confusion: readonly (readonly number[])[];
}

const LABELS: JsonCodec<LabelAccumulator, StoredLabelAccumulator> = {
  serialize: (accumulator) => ({
    ...METADATA.serialize(accumulator),
    labelSet: accumulator.labelSet,
    confusion: accumulator.confusion,
  }),
  deserialize: (stored) => ({
    ...METADATA.deserialize(stored),
    labelSet: stored.labelSet,
    confusion: stored.confusion,
  }),
};

interface StoredMatch {
  label: number;
  truePoints: number;
  intersection: number;
  union: number;
}

const MATCH: JsonCodec<InstanceMatch, StoredMatch> = {
  serialize: (match) => ({
    label: match.label,
    truePoints: match.groundTruthCount,
    intersection: match.intersection,
    union: match.union,
  }),
  deserialize: (stored) => ({
    label: stored.label,
    groundTruthCount: stored.truePoints,
    intersection: stored.intersection,
    union: stored.union,
  }),
};

interface StoredDetections {
  hits: number[];
  falseAlarms: number[];
}

const DETECTIONS: JsonCodec<Detections, StoredDetections> = {
  serialize: (detections) => ({ hits: detections.truePositives, falseAlarms: detections.falsePositives }),
  deserialize: (stored) => ({ truePositives: stored.hits, falsePositives: stored.falseAlarms }),
};

interface StoredInstanceAccumulator extends StoredMetadata {
  labelSet: LabelSetName;
  withClass: StoredMatch[];
  withoutClass: StoredMatch[];
  detections?: { id: number; targets: number; detections: StoredDetections[] }[];
}

const INSTANCES: JsonCodec<InstanceAccumulator, StoredInstanceAccumulator> = {
  serialize: (accumulator) => ({
    ...METADATA.serialize(accumulator),
    labelSet: accumulator.labelSet,
    withClass: accumulator.withClass.map(MATCH.serialize),
    withoutClass: accumulator.withoutClass.map(MATCH.serialize),
    detections: accumulator.detections?.map((entry) => ({
      id: entry.id,
      targets: entry.targetCount,
      detections: entry.detections.map(DETECTIONS.serialize),
    })),
  }),
  deserialize: (stored) => ({
    ...METADATA.deserialize(stored),
    labelSet: stored.labelSet,
    withClass: stored.withClass.map(MATCH.deserialize),
    withoutClass: stored.withoutClass.map(MATCH.deserialize),
    detections: stored.detections?.map((entry) => ({
      id: entry.id,
      targetCount: entry.targets,
      detections: entry.detections.map(DETECTIONS.deserialize),
    })),
  }),
};

interface StoredSurfaceAccumulator extends StoredMetadata {
  distancesM: { count: number; sum: number; sumOfSquares: number; max: number };
  accurate: number;
}

const SURFACE: JsonCodec<SurfaceAccumulator, StoredSurfaceAccumulator> = {
  serialize: (accumulator) => ({
    ...METADATA.serialize(accumulator),
    distancesM: {
      count: accumulator.distancesM.count,
      sum: accumulator.distancesM.sum,
      sumOfSquares: accumulator.distancesM.sumOfSquares,
      max: accumulator.distancesM.max,
    },
    accurate: accumulator.inlierCount,
  }),
  deserialize: (stored) => ({
    ...METADATA.deserialize(stored),
    distancesM: {
      count: stored.distancesM.count,
      sum: stored.distancesM.sum,
      sumOfSquares: stored.distancesM.sumOfSquares,
      max: stored.distancesM.max,
    },
    inlierCount: stored.accurate,
  }),
};

interface StoredPoseErrors {
  metres: number[];
  degrees: number[];
}

const POSE_ERRORS: JsonCodec<PoseErrors, StoredPoseErrors> = {
  serialize: (errors) => ({ metres: [...errors.translationM], degrees: [...errors.rotationDeg] }),
  deserialize: (stored) => ({
    translationM: new Float64Array(stored.metres),
    rotationDeg: new Float64Array(stored.degrees),
  }),
};

/** Packed x, y, z in memory; one array for each position in JSON. */
const POSITIONS: JsonCodec<Float64Array, number[][]> = {
  serialize: (packed) =>
    Array.from({ length: packed.length / 3 }, (_, index) => [...packed.subarray(3 * index, 3 * index + 3)]),
  deserialize: (stored) => new Float64Array(stored.flat()),
};

interface StoredTrajectoryAccumulator extends StoredMetadata {
  scale: number;
  stampsS: number[];
  truthM: number[][];
  estimateM: number[][];
  absolute: StoredPoseErrors;
  relative: StoredPoseErrors;
}

const TRAJECTORY: JsonCodec<TrajectoryAccumulator, StoredTrajectoryAccumulator> = {
  serialize: (accumulator) => ({
    ...METADATA.serialize(accumulator),
    scale: accumulator.scale,
    stampsS: [...accumulator.stampsS],
    truthM: POSITIONS.serialize(accumulator.groundTruthM),
    estimateM: POSITIONS.serialize(accumulator.estimateM),
    absolute: POSE_ERRORS.serialize(accumulator.absolute),
    relative: POSE_ERRORS.serialize(accumulator.relative),
  }),
  deserialize: (stored) => ({
    ...METADATA.deserialize(stored),
    scale: stored.scale,
    stampsS: new Float64Array(stored.stampsS),
    groundTruthM: POSITIONS.deserialize(stored.truthM),
    estimateM: POSITIONS.deserialize(stored.estimateM),
    absolute: POSE_ERRORS.deserialize(stored.absolute),
    relative: POSE_ERRORS.deserialize(stored.relative),
  }),
};

interface StoredAccumulators {
  trajectory?: StoredTrajectoryAccumulator;
  images?: StoredLabelAccumulator;
  surface?: StoredSurfaceAccumulator;
  labels?: StoredLabelAccumulator;
  instances?: StoredInstanceAccumulator;
}

export const ACCUMULATORS_CODEC: JsonCodec<SceneAccumulators, StoredAccumulators> = {
  serialize: (accumulators) => ({
    trajectory: accumulators.trajectory && TRAJECTORY.serialize(accumulators.trajectory),
    images: accumulators.images && LABELS.serialize(accumulators.images),
    surface: accumulators.surface && SURFACE.serialize(accumulators.surface),
    labels: accumulators.labels && LABELS.serialize(accumulators.labels),
    instances: accumulators.instances && INSTANCES.serialize(accumulators.instances),
  }),
  deserialize: (stored) => ({
    trajectory: stored.trajectory && TRAJECTORY.deserialize(stored.trajectory),
    images: stored.images && LABELS.deserialize(stored.images),
    surface: stored.surface && SURFACE.deserialize(stored.surface),
    labels: stored.labels && LABELS.deserialize(stored.labels),
    instances: stored.instances && INSTANCES.deserialize(stored.instances),
  }),
};

interface StoredMethodResult {
  cost?: { frames?: number; seconds: number; peakMemoryMb: number; machine: string };
  untrained?: boolean;
}

export const METHOD_RESULT_CODEC: JsonCodec<MethodResult, StoredMethodResult> = {
  serialize: (result) => ({
    cost: result.cost && {
      frames: result.cost.frameCount,
      seconds: result.cost.durationS,
      peakMemoryMb: result.cost.peakMemoryMb,
      machine: result.cost.machine,
    },
    untrained: result.untrained,
  }),
  deserialize: (stored) => ({
    cost: stored.cost && {
      frameCount: stored.cost.frames,
      durationS: stored.cost.seconds,
      peakMemoryMb: stored.cost.peakMemoryMb,
      machine: stored.cost.machine,
    },
    untrained: stored.untrained,
  }),
};

/** For a step whose only output is files. */
export const VOID_CODEC: JsonCodec<void, undefined> = { serialize: () => undefined, deserialize: () => undefined };
