// The settings of the pipeline's operations, in a separate module so that `--help` does not load the implementations.
import { z } from 'zod';
import { commonSettings, MODEL_HELP, createNumberSchema, defineSetting } from '../core/runtime/settings.js';
import { gridSettings } from '../mapping/occupancy/settings.js';

/** The `--model` value that selects a segmenter in another process. */
export const REMOTE_MODEL = 'remote';

const BYTES_PER_UNIT: Record<string, number> = { m: 1e6, g: 1e9, mi: 2 ** 20, gi: 2 ** 30 };
const MIN_MEMORY_BYTES = 32e6;
const byteSizeSchema = z
  .union([z.number(), z.string()])
  .transform((text) => {
    const [, amount, unit] = /^([\d.]+)\s*([mg]i?)?b?$/i.exec(String(text).trim()) ?? [];
    return Number(amount) * (BYTES_PER_UNIT[unit?.toLowerCase()] ?? 1);
  })
  .pipe(z.number({ error: 'expected a size such as 500MB or 2GB' }).min(MIN_MEMORY_BYTES, 'expected at least 32MB'));

export const sessionSettings = z.object({
  poses: defineSetting(
    z.enum(['track', 'prior', 'given']).default('track'),
    'track|prior|given',
    "visual odometry only; the source's poses as a motion prior; or the source's poses unchanged",
  ),
  model: defineSetting(
    z.string().min(1).default('default'),
    `NAME|PATH|${REMOTE_MODEL}|none`,
    `${MODEL_HELP}. ${REMOTE_MODEL} receives labels from another node`,
  ),
  every: defineSetting(createNumberSchema().int().min(1).default(10), 'N', 'label every Nth frame'),
  classes: commonSettings.classes,
  maxDepth: defineSetting(
    createNumberSchema().min(0.3).max(60).default(5),
    'METERS',
    'ignore depth measurements beyond this distance',
  ),
  device: commonSettings.device,
  load: defineSetting(
    z.string().min(1).optional(),
    'MAP',
    'relocalize in a saved map or run directory, and resume mapping',
  ),
  localise: defineSetting(
    z.boolean().default(false),
    undefined,
    'with --load, only track the camera and do not modify the map',
  ),
  loops: defineSetting(z.boolean().default(true), undefined, 'do not close loops'),
  maxMemory: defineSetting(
    byteSizeSchema.prefault('1GB'),
    'SIZE',
    "the map's memory budget, such as 500MB; distant regions are downsampled to meet it",
  ),
  lossless: defineSetting(
    z.boolean().default(false),
    undefined,
    'queue frames instead of dropping them, for a player at --rate max',
  ),
});
export type SessionSettings = z.output<typeof sessionSettings>;

export const exportSettings = z.object({
  only: defineSetting(z.string().min(1).optional(), 'CLASS,...', 'for .ply and .json, keep only these classes'),
  ...gridSettings.shape,
  device: commonSettings.device,
  overwrite: commonSettings.overwrite,
});
export type ExportSettings = z.output<typeof exportSettings>;

export const segmentSettings = z.object({
  out: defineSetting(z.string().min(1), 'DIR', 'the output directory for the label images'),
  model: commonSettings.model,
  classes: commonSettings.classes,
  depth: defineSetting(
    z.string().min(1).optional(),
    'DIR|FILE',
    'for RGB-D models: 16-bit PNGs with the base names of the images',
  ),
  depthScale: defineSetting(
    createNumberSchema().positive().default(1000),
    'UNITS_PER_M',
    "the depth images' units per meter",
  ),
  device: commonSettings.device,
  overwrite: commonSettings.overwrite,
});
export type SegmentSettings = z.output<typeof segmentSettings>;
