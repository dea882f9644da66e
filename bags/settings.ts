// The settings for reading a source. They are apart from the readers so that `--help` loads none of them.
import { z } from 'zod';
import { createNumberSchema, defineSetting } from '../core/runtime/settings.js';
import { CAMERA_PRESETS } from '../msgs/camera-presets.js';

const intrinsics = z.preprocess(
  (value) => (typeof value === 'string' ? value.trim().split(/[\s,]+/) : value),
  z.tuple(
    [
      createNumberSchema().positive(),
      createNumberSchema().refine(Boolean, 'FY cannot be 0'),
      createNumberSchema(),
      createNumberSchema(),
    ],
    {
      error: 'expected FX,FY,CX,CY',
    },
  ),
);

/** How to read a source. */
export const sourceSettings = z.object({
  intrinsics: defineSetting(
    intrinsics.optional(),
    'FX,FY,CX,CY',
    'in pixels of the depth image, for sources that do not state them',
  ),
  depthScale: defineSetting(
    createNumberSchema().positive().optional(),
    'UNITS_PER_M',
    'of the depth images, for sources that do not state it',
  ),
  rectified: defineSetting(
    z.boolean().optional(),
    undefined,
    "the images are already rectified, so their camera info's distortion does not apply",
  ),
  up: defineSetting(
    z.enum(['x', 'y', 'z', '-x', '-y', '-z']).optional(),
    'AXIS',
    "the axis of the source's poses that points up: x, y, z, -x, -y or -z",
  ),
  labelTable: defineSetting(
    z.string().min(1).optional(),
    'FILE',
    "ScanNet's scannetv2-labels.combined.tsv, when it is not beside or above the scan",
  ),
  split: defineSetting(
    z.enum(['train', 'test', 'all']).optional(),
    'train|test|all',
    "which of NYUv2's labeled images to use",
  ),
  camera: defineSetting(
    z.string().min(1).optional(),
    'NAME',
    `which camera: part of its topics' names, COLOUR_TOPIC,DEPTH_TOPIC, or one of ${Object.keys(CAMERA_PRESETS).join(', ')}`,
  ),
});

/** Which of a source's frames to take. */
export const selectionSettings = z.object({
  start: defineSetting(createNumberSchema().min(0).optional(), 'SECONDS', 'begin this long after the first frame'),
  end: defineSetting(createNumberSchema().min(0).optional(), 'SECONDS', 'stop this long after the first frame'),
  frames: defineSetting(createNumberSchema().int().min(1).optional(), 'N', 'stop after this many frames'),
  stride: defineSetting(createNumberSchema().int().min(1).default(1), 'N', 'take every Nth frame'),
});
