// Settings of the scorer node, in a module that does not load the scoring code.
import { z } from 'zod';
import { LABEL_SET_NAMES } from '../../core/labels/labels.js';
import { createNumberSchema, defineSetting } from '../../core/runtime/settings.js';
import { SCORE_OPTIONS } from '../../scoring/evaluation/request.js';

const createNameSchema = () => z.string().min(1);

export const scorerSettings = z.object({
  poseTopic: defineSetting(createNameSchema().optional(), 'TOPIC', "another mapper's Odometry, PoseStamped or Path"),
  cloudTopic: defineSetting(createNameSchema().optional(), 'TOPIC', "another mapper's whole map, as a PointCloud2"),
  labelField: defineSetting(createNameSchema().default('label'), 'NAME', "the cloud's field that holds the class"),
  classes: defineSetting(
    z.enum(LABEL_SET_NAMES).optional(),
    LABEL_SET_NAMES.join('|'),
    "the label set to score in; by default the cloud's own, or else nyu40",
  ),
  estimateIds: SCORE_OPTIONS.labels.shape.estimateIds,
  align: defineSetting(
    z.enum(['trajectory', 'none']).optional(),
    'trajectory|none',
    "transform the cloud by the trajectory's alignment to the ground truth, which is the default with --pose-topic",
  ),
  maxGap: defineSetting(
    createNumberSchema().min(0).optional(),
    'SECONDS',
    'maximum stamp difference of an associated pose pair; by default 0.02',
  ),
  timeOffset: SCORE_OPTIONS.trajectory.shape.timeOffset,
  scoreFolder: defineSetting(
    createNameSchema().optional(),
    'DIR',
    'the only directory whose files a request to /semfuse/score may read',
  ),
});
export type ScorerSettings = z.output<typeof scorerSettings>;
