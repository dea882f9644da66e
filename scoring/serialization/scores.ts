// Serializes scores for `score --json`, the score service, run.json, results.json and the library. The keys and their
// order are public. Each field is copied by name, so in-memory names can change.
import type { LabelScoresRecord, ScoresRecord } from '../../pipeline/run-record.js';
import type { ScoreKind } from '../evaluation/request.js';
import type { ScoreResults } from '../evaluation/score-results.js';
import type { ClassScores } from '../metrics/confusion.js';
import type { MatchScores, AggregateInstanceScores } from '../metrics/instance-metrics.js';
import type { AggregateLabelScores } from '../metrics/label-metrics.js';
import type { RunLabelScores, RunScores } from '../metrics/run-scores.js';
import type { ScoreMetadata } from '../metrics/score-metadata.js';
import type { ErrorStatistics } from '../metrics/statistics.js';
import type { AggregateSurfaceScores } from '../metrics/surface-metrics.js';
import type { AggregateTrajectoryScores } from '../metrics/trajectory-metrics.js';

const serializeMetadata = (metadata: ScoreMetadata) => ({
  protocol: metadata.protocol,
  method: metadata.method,
  alignment: metadata.alignment,
  /** The fraction of the reference that the estimate covers. */
  coverage: metadata.coverage,
});

const serializeErrors = (errors: ErrorStatistics) => ({
  rmse: errors.rmse,
  mean: errors.mean,
  std: errors.std,
  max: errors.max,
  median: errors.median,
  min: errors.min,
  pairs: errors.pairs,
});

const serializeClassScores = (scores: ClassScores) => ({
  id: scores.id,
  name: scores.name,
  points: scores.points,
  accuracy: scores.accuracy,
  iou: scores.iou,
});

const serializeOverlap = (scores: Omit<MatchScores, 'classes'>) => ({
  points: scores.points,
  accuracy: scores.accuracy,
  miou: scores.miou,
  fiou: scores.fiou,
});

const serializeMatchScores = (scores: MatchScores) => ({
  ...serializeOverlap(scores),
  classes: scores.classes.map((entry) => ({ id: entry.id, name: entry.name, ...serializeOverlap(entry) })),
});

/** `ate` and `rpe` are in meters. */
export const serializeTrajectoryScores = (scores: AggregateTrajectoryScores) => ({
  ...serializeMetadata(scores),
  ate: serializeErrors(scores.ate),
  ateDegrees: serializeErrors(scores.ateDegrees),
  rpe: serializeErrors(scores.rpe),
  rpeDegrees: serializeErrors(scores.rpeDegrees),
});

/** Distances are in meters; `precision`, `completeness` and `fscore` are fractions. */
export const serializeSurfaceScores = (scores: AggregateSurfaceScores) => ({
  ...serializeMetadata(scores),
  points: scores.points,
  rmse: scores.rmse,
  mean: scores.mean,
  std: scores.std,
  max: scores.max,
  worstSceneMean: scores.worstSceneMean,
  precision: scores.precision,
  completeness: scores.completeness,
  fscore: scores.fscore,
});

export const serializeLabelScores = (scores: AggregateLabelScores) => ({
  ...serializeMetadata(scores),
  labelSet: scores.labelSet,
  points: scores.points,
  accuracy: scores.accuracy,
  miou: scores.miou,
  fiou: scores.fiou,
  classes: scores.classes.map(serializeClassScores),
  confusion: scores.confusion,
});

export const serializeInstanceScores = (scores: AggregateInstanceScores) => ({
  ...serializeMetadata(scores),
  labelSet: scores.labelSet,
  ap: scores.ap,
  ap50: scores.ap50,
  ap25: scores.ap25,
  classes: scores.classes.map((entry) => ({
    id: entry.id,
    name: entry.name,
    targets: entry.targets,
    ap: entry.ap,
    ap50: entry.ap50,
    ap25: entry.ap25,
  })),
  withClass: serializeMatchScores(scores.withClass),
  withoutClass: serializeMatchScores(scores.withoutClass),
});

export interface ScoresJson {
  trajectory: ReturnType<typeof serializeTrajectoryScores> & { scale: number };
  surface: ReturnType<typeof serializeSurfaceScores>;
  labels: ReturnType<typeof serializeLabelScores>;
  instances: ReturnType<typeof serializeInstanceScores>;
}

const SERIALIZERS: { [Kind in ScoreKind]: (scores: ScoreResults[Kind]['scores']) => ScoresJson[Kind] } = {
  trajectory: (scores) => ({ ...serializeTrajectoryScores(scores), scale: scores.scale }),
  surface: serializeSurfaceScores,
  labels: serializeLabelScores,
  instances: serializeInstanceScores,
};

export function serializeScores<Kind extends ScoreKind>(
  kind: Kind,
  scores: ScoreResults[Kind]['scores'],
): ScoresJson[Kind] {
  return SERIALIZERS[kind](scores);
}

/** What `semfuse score --json` prints, and what the score service returns for files. */
export function serializeScoreResponse<Kind extends ScoreKind>(
  request: { readonly kind: Kind; readonly reference: string; readonly estimate: string },
  result: ScoreResults[Kind],
) {
  return {
    kind: request.kind,
    reference: request.reference,
    estimate: request.estimate,
    scenes: result.accumulators.length,
    ...serializeScores(request.kind, result.scores),
  };
}

export function serializeRunLabelScores(scores: RunLabelScores): LabelScoresRecord {
  const head = { labelSet: scores.labelSet, protocol: scores.protocol };
  const body = {
    points: scores.points,
    accuracy: scores.accuracy,
    miou: scores.miou,
    fiou: scores.fiou,
    classes: scores.classes.map(serializeClassScores),
  };
  return scores.images === undefined
    ? { ...head, coverage: scores.coverage, ...body }
    : { ...head, images: scores.images, ...body, coverage: scores.coverage };
}

/** The `scores` of run.json, and the score service's response to an empty request. */
export function serializeRunScores(scores: RunScores): ScoresRecord {
  const errors = scores.ate;
  return {
    ate: errors && {
      rmse: errors.rmse,
      mean: errors.mean,
      std: errors.std,
      max: errors.max,
      median: errors.median,
      min: errors.min,
      pairs: errors.pairs,
    },
    latestErrorM: scores.latestErrorM,
    labels: scores.labels && serializeRunLabelScores(scores.labels),
  };
}
