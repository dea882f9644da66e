import { availableParallelism } from 'node:os';
import { z } from 'zod';
import type { LabelSetName } from '../core/labels/labels.js';
import {
  commonSettings,
  MODEL_HELP,
  createNumberSchema,
  defineSetting,
  settingHelp,
} from '../core/runtime/settings.js';

export const OFFLINE_METHODS = ['refine', 'minkunet', '3dmv'] as const;
export type OfflineMethod = (typeof OFFLINE_METHODS)[number];

/** The `weights` value that selects synthetic, untrained weights, for benchmarks and pipeline tests. */
export const SYNTHETIC_WEIGHTS = 'formula';

/** Settings of the offline methods. Defined here so that importing them loads no native module. */
export const methodSettings = z.object({
  method: defineSetting(
    z.enum(OFFLINE_METHODS).default('refine'),
    OFFLINE_METHODS.join('|'),
    'the offline labeling method',
  ),
  weights: defineSetting(
    z.string().min(1).optional(),
    `PATH|ponderv2|${SYNTHETIC_WEIGHTS}`,
    `the network's checkpoint; ${SYNTHETIC_WEIGHTS} selects synthetic weights, whose labels are meaningless`,
  ),
  voxelSize: defineSetting(
    createNumberSchema().min(0.002).max(1).optional(),
    'METERS',
    'the voxel edge length (default: 0.025 for refine, 0.02 for minkunet, 0.048 for 3dmv)',
  ),
  model: defineSetting(z.string().min(1).default('default'), 'NAME|PATH', `refine: ${MODEL_HELP}`),
  classes: defineSetting(
    commonSettings.classes.clone(),
    settingHelp.get(commonSettings.classes)?.value,
    "refine: the label set (default: the model's own, but a map's nyu13 or scannet20 for a model of nyu40)",
  ),
  kernelOrder: defineSetting(
    z.enum(['cube', 'hybrid']).optional(),
    'cube|hybrid',
    "minkunet: the checkpoint's kernel offset order (default: detected for the published files)",
  ),
  memoryMib: defineSetting(
    createNumberSchema().min(1).default(1024),
    'MIB',
    'minkunet: the memory budget for activations',
  ),
  views: defineSetting(
    createNumberSchema().int().min(1).max(16).default(4),
    'N',
    '3dmv: the number of views pooled per window',
  ),
  viewStride: defineSetting(
    createNumberSchema().int().min(1).optional(),
    'N',
    "3dmv: select views from every Nth frame (default: 5, or 1 for a map's keyframes)",
  ),
  device: commonSettings.device,
});

export type MethodSettings = z.output<typeof methodSettings> & {
  /** Whether the WebGPU adapter is known to be a hardware GPU. */
  readonly hasGpu?: boolean;
  /** The label set of the scene's existing labels. */
  readonly sceneClasses?: LabelSetName;
  /** CPU thread count. Use fewer than the core count while a mapper is running. */
  readonly threads?: number;
};

/** Returns `threads`, or by default the core count capped at 8, above which these networks do not scale. */
export const getThreadCount = ({ threads }: MethodSettings): number => threads ?? Math.min(8, availableParallelism());
