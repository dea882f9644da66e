// The options of a file score, for the command line and the score service. Importing them loads no metric code.
import { z } from 'zod';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import { LABEL_SET_NAMES } from '../../core/labels/labels.js';
import { createNumberSchema, defineSetting } from '../../core/runtime/settings.js';
import {
  ALIGNMENTS,
  DELTA_UNITS,
  ID_SCHEMES,
  OBJECT_SOURCES,
  PROTOCOLS,
  STAMP_UNITS,
  TRAJECTORY_DEFAULTS,
} from '../metrics/options.js';

const defineTopicOption = (role: string) =>
  defineSetting(z.string().min(1).optional(), 'TOPIC', `the ${role}'s poses in a bag: a topic, or /tf:PARENT.CHILD`);
const defineUnitOption = (role: string) =>
  defineSetting(
    z.enum(STAMP_UNITS).optional(),
    STAMP_UNITS.join('|'),
    `the unit of the ${role}'s timestamps, if not seconds`,
  );
const defineIdsOption = (role: string) =>
  defineSetting(z.enum(ID_SCHEMES).optional(), 'SCHEME', `the ${role}'s label id scheme: ${ID_SCHEMES.join(', ')}`);

const trajectory = z.object({
  align: defineSetting(
    z.enum(ALIGNMENTS).default(TRAJECTORY_DEFAULTS.align),
    ALIGNMENTS.join('|'),
    'the transform that aligns the estimate to the reference',
  ),
  maxGap: defineSetting(
    createNumberSchema().min(0).default(TRAJECTORY_DEFAULTS.maxGapS),
    'SECONDS',
    'the maximum timestamp difference within a pose pair',
  ),
  timeOffset: defineSetting(
    createNumberSchema().default(0),
    'SECONDS',
    "the offset added to the estimate's timestamps",
  ),
  delta: defineSetting(
    createNumberSchema().positive().default(TRAJECTORY_DEFAULTS.delta),
    'N',
    'the segment length of the relative pose error',
  ),
  deltaUnit: defineSetting(
    z.enum(DELTA_UNITS).default(TRAJECTORY_DEFAULTS.deltaUnit),
    DELTA_UNITS.join('|'),
    'the unit of --delta',
  ),
  referenceTopic: defineTopicOption('reference'),
  estimateTopic: defineTopicOption('estimate'),
  referenceUnit: defineUnitOption('reference'),
  estimateUnit: defineUnitOption('estimate'),
});

const spatial = {
  protocol: defineSetting(
    z.enum(PROTOCOLS).default('scannet'),
    PROTOCOLS.join('|'),
    'score all ground-truth vertices; the estimated points, averaged by scene; or only the mapped vertices',
  ),
  align: defineSetting(
    z.enum(['trajectory', 'none']).default('trajectory'),
    'trajectory|none',
    "align a map built from estimated poses by its trajectory's rigid alignment to the ground truth",
  ),
  poses: defineSetting(z.string().min(1).optional(), 'FILE', 'the ground-truth trajectory, if the reference has none'),
};

const surface = z.object({
  threshold: defineSetting(
    createNumberSchema().positive().default(0.05),
    'METERS',
    'the distance threshold of precision, completeness and F-score',
  ),
  ...spatial,
});

const labels = z.object({
  classes: defineSetting(
    z.enum(LABEL_SET_NAMES).optional(),
    LABEL_SET_NAMES.join('|'),
    'the label set to score in; by default that of the inputs, or else nyu40',
  ),
  reach: defineSetting(
    createNumberSchema().positive().optional(),
    'METERS',
    'the maximum distance of label transfer: 0.05, or 0.5 for segtester',
  ),
  referenceIds: defineIdsOption('reference'),
  estimateIds: defineIdsOption('estimate'),
  ...spatial,
});

const instances = labels.extend({
  objects: defineSetting(
    z.enum(OBJECT_SOURCES).optional(),
    OBJECT_SOURCES.join('|'),
    "score the estimate's instances, if it has any, or 30 cm clusters of its labels",
  ),
});

export const SCORE_OPTIONS = { trajectory, surface, labels, instances };
export type ScoreKind = keyof typeof SCORE_OPTIONS;
export type ParsedScoreOptions<Kind extends ScoreKind> = z.output<(typeof SCORE_OPTIONS)[Kind]>;

export interface FileScoreRequest<Kind extends ScoreKind = ScoreKind> {
  readonly kind: Kind;
  /** `reference`, `estimate` and `options.poses` are the only paths in a request. */
  readonly reference: string;
  readonly estimate: string;
  /** Any keys of `SCORE_OPTIONS[kind]`, not yet validated. */
  readonly options?: Record<string, unknown>;
}

export interface ScenePaths {
  readonly reference: string;
  readonly estimate: string;
}

/** Prefixes both paths to a `UserError` whose message contains neither. Returns any other error unchanged. */
export function addPathsToError({ reference, estimate }: ScenePaths, error: unknown): unknown {
  if (!isUserError(error) || error.message.includes(reference) || error.message.includes(estimate)) return error;
  return new UserError(`cannot score ${estimate} against ${reference}: ${error.message}`);
}
