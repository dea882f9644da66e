// Settings of each node, in a separate module so that `--help` does not load the nodes.
import { z } from 'zod';
import { selectionSettings, sourceSettings } from '../bags/settings.js';
import { commonSettings, createNumberSchema, defineSetting } from '../core/runtime/settings.js';
import { sessionSettings } from '../pipeline/settings.js';
import { outputSettings } from './mapper/outputs/settings.js';

const createPositiveSchema = () => createNumberSchema().positive();

const rate = z.union([z.literal('max'), createPositiveSchema()], { error: 'expected a positive number or max' });

export const playerSettings = z.object({
  rate: defineSetting(rate.default(1), 'N|max', 'playback speed; max waits for the mapper, so it drops no frame'),
  ...selectionSettings.shape,
  loop: defineSetting(
    z.boolean().default(false),
    undefined,
    'repeat playback into the same map; only the first pass is scored',
  ),
  clock: defineSetting(z.boolean().default(false), undefined, "publish the recording's time on /clock"),
  ...sourceSettings.shape,
  device: commonSettings.device,
});
export type PlayerSettings = z.output<typeof playerSettings>;

const createFrameNameSchema = (name: string) =>
  z
    .string()
    .regex(/^[^/\s]\S*$/, 'expected a frame name, with no leading slash')
    .default(name);

/** The mapper's settings for a live camera and its robot. */
const robotSettings = z.object({
  ...sourceSettings.pick({ camera: true, intrinsics: true, depthScale: true, rectified: true }).shape,
  maxGap: defineSetting(
    createPositiveSchema().max(1).optional(),
    'SECONDS',
    'maximum stamp difference between live color and depth images; by default 0.02 to 0.05, depending on the frame rate',
  ),
  mapFrame: defineSetting(createFrameNameSchema('map'), 'FRAME', "the map's frame in TF"),
  odomFrame: defineSetting(
    createFrameNameSchema('odom'),
    'FRAME',
    'the odometry frame in TF, published by semfuse or by the robot',
  ),
  baseFrame: defineSetting(createFrameNameSchema('base_link'), 'FRAME', "the robot's base frame, with z up"),
  odometry: defineSetting(
    z.string().min(1).optional(),
    'TOPIC',
    'nav_msgs/Odometry for --poses prior or given, in place of TF',
  ),
  tf: defineSetting(z.boolean().default(true), undefined, 'publish no transforms'),
  maps: defineSetting(
    z.string().min(1).optional(),
    'DIR',
    'the only directory in which services may save and load maps; by default maps/ in the run directory',
  ),
});

export const segmenterSettings = z.object({
  model: commonSettings.model,
  classes: commonSettings.classes,
  device: commonSettings.device,
});

export const mapperSettings = z.object({
  out: defineSetting(z.string().min(1).optional(), 'DIR', 'the run directory; by default a new directory under runs/'),
  overwrite: commonSettings.overwrite,
  ...sessionSettings.shape,
  ...robotSettings.shape,
  ...outputSettings.shape,
});
export type MapperSettings = z.output<typeof mapperSettings>;
