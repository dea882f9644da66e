// Settings of the node graphs, in a separate module so that `--help` does not load the nodes.
import { z } from 'zod';
import { commonSettings, defineSetting } from '../../core/runtime/settings.js';
import { OFFLINE_METHODS, methodSettings } from '../../offline/settings.js';
import { foxgloveSettings } from '../foxglove/settings.js';
import { scorerSettings } from '../score/settings.js';
import { mapperSettings, playerSettings } from '../settings.js';

/** The source operand that selects a live camera. */
export const LIVE_SOURCE = 'ros';

export const runSettings = z.object({
  ...mapperSettings.omit({ lossless: true }).shape,
  ...playerSettings.omit({ clock: true }).shape,
  then: defineSetting(
    z.enum(OFFLINE_METHODS).optional(),
    OFFLINE_METHODS.join('|'),
    'also label the finished map offline, into a subdirectory',
  ),
  ...methodSettings.pick({ weights: true, voxelSize: true, kernelOrder: true }).shape,
  ros: defineSetting(z.boolean().default(false), undefined, "also publish a replay's topics and services on ROS 2"),
  record: defineSetting(
    z.string().min(1).optional(),
    'BAG',
    "record the mapper's and the scorer's output as a rosbag2",
  ),
  score: defineSetting(z.boolean().default(true), undefined, 'do not score a replay against its ground truth'),
  scoreFolder: scorerSettings.shape.scoreFolder,
  ...foxgloveSettings.shape,
  foxglove: defineSetting(z.boolean().default(true), undefined, 'do not start the Foxglove server'),
});
export type RunSettings = z.output<typeof runSettings>;

export const playerNodeSettings = playerSettings.extend({
  source: defineSetting(z.string().min(1).optional(), 'PATH', 'the same as SOURCE, for parameter files'),
});

export const labelerNodeSettings = methodSettings.extend({
  atEnd: defineSetting(z.boolean().default(true), undefined, 'label only on request, and not when a recording ends'),
  overwrite: commonSettings.overwrite,
});
