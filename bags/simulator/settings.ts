// The settings of `semfuse simulate`. They are apart from the simulator so that `--help` does not load it.
import { z } from 'zod';
import { commonSettings, createNumberSchema, defineSetting } from '../../core/runtime/settings.js';

function createIntegerSchema(min: number, max: number) {
  const error = `expected a whole number from ${min} to ${max}`;
  return createNumberSchema().int(error).min(min, error).max(max, error);
}

const size = z.preprocess(
  (value) => String(value).split(/[x×,]/i),
  z.tuple([createIntegerSchema(32, 4096), createIntegerSchema(32, 4096)], {
    error: 'expected WIDTHxHEIGHT, such as 320x240',
  }),
);

export const simulateSettings = z.object({
  out: defineSetting(z.string().min(1), 'BAG', 'a new directory, or a .mcap file'),
  scene: defineSetting(
    z.enum(['rooms', 'warehouse', 'corridor']).optional(),
    'rooms|warehouse|corridor',
    'furnished rooms (the default), repeated racks, or bare corridors and a hall',
  ),
  platform: defineSetting(
    z.enum(['handheld', 'wheeled']).default('handheld'),
    'handheld|wheeled',
    'wheeled adds drifting wheel odometry and an IMU',
  ),
  mountError: defineSetting(
    createNumberSchema().min(-10).max(10).default(0),
    'DEGREES',
    "how much farther the wheeled platform's camera is pitched down than TF states",
  ),
  rooms: defineSetting(createIntegerSchema(1, 40).optional(), 'N', 'how many rooms to generate; one by default'),
  frames: defineSetting(
    createIntegerSchema(1, 200_000).optional(),
    'N',
    'at 30 Hz; by default one tour, and any covers and jumps',
  ),
  seed: defineSetting(createIntegerSchema(0, 2 ** 31).default(1), 'N', 'picks the rooms, the path and the noise'),
  size: defineSetting(size.optional(), 'WIDTHxHEIGHT', 'of the images; 640x480 by default'),
  sensor: defineSetting(
    z.enum(['clean', 'kinect', 'stereo']).default('kinect'),
    'clean|kinect|stereo',
    'clean has noise but no systematic error; stereo models a RealSense',
  ),
  people: defineSetting(createIntegerSchema(0, 8).default(0), 'N', 'how many walk about in each room, or in the mesh'),
  covers: defineSetting(createIntegerSchema(0, 100).default(0), 'N', 'how many times the lens is covered for a second'),
  jumps: defineSetting(
    createIntegerSchema(0, 100).default(0),
    'N',
    'how many times the camera jumps to a place that it has seen',
  ),
  device: commonSettings.device,
  overwrite: commonSettings.overwrite,
});
