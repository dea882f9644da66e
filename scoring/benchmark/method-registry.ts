// The methods that a benchmark configuration can name, and the settings that each accepts.
import { z } from 'zod';
import { selectionSettings, sourceSettings } from '../../bags/settings.js';
import { simulateSettings } from '../../bags/simulator/settings.js';
import { defineSetting } from '../../core/runtime/settings.js';
import { sessionSettings } from '../../pipeline/settings.js';
import { SYNTHETIC_WEIGHTS, OFFLINE_METHODS, methodSettings, type OfflineMethod } from '../../offline/settings.js';
import { ID_SCHEMES } from '../metrics/options.js';
import type { MethodRegistry, MethodDefinition } from './plan.js';

export const ONLINE_METHOD = 'online';
export const RESULTS_METHOD = 'results';

const definePathSetting = (help: string) => defineSetting(z.string().min(1).optional(), 'PATH', help);

const defineOfflineMethod = (method: OfflineMethod): MethodDefinition => ({
  role: 'labeler',
  settings: methodSettings.omit({ method: true, classes: true }),
  isUntrained: ({ weights }) => weights === SYNTHETIC_WEIGHTS,
  validateSettings({ weights }, { classes, protocol }) {
    if (method === 'refine') return weights ? 'refine takes model, not weights' : undefined;
    if (!weights) return `${method} needs weights: a path, or ${SYNTHETIC_WEIGHTS} for untrained ones`;
    const isLabelSetSupported = classes === 'scannet20' || (classes === 'nyu13' && protocol === 'segtester');
    return method === 'minkunet' && !isLabelSetSupported
      ? `minkunet predicts ScanNet's 20 classes, not ${classes}; set classes: scannet20`
      : undefined;
  },
});

export const METHOD_REGISTRY: MethodRegistry = {
  methods: {
    [ONLINE_METHOD]: {
      role: 'mapper',
      settings: sessionSettings
        .pick({ poses: true, model: true, every: true, maxDepth: true, loops: true, maxMemory: true, device: true })
        .extend({ stride: selectionSettings.shape.stride }),
    },
    ...Object.fromEntries(OFFLINE_METHODS.map((method) => [method, defineOfflineMethod(method)])),
    [RESULTS_METHOD]: {
      role: 'external',
      settings: z.object({
        path: definePathSetting("the method's map or labels"),
        trajectory: definePathSetting("the method's poses, in the frame of its map"),
        images: definePathSetting("the method's label images of single frames"),
        ids: z.enum(ID_SCHEMES).optional(),
        align: z.enum(['trajectory', 'none']).optional(),
        untrained: z.boolean().optional(),
      }),
      isUntrained: ({ untrained }) => untrained === true,
      validateSettings: ({ path, trajectory, images }) =>
        (path ?? trajectory ?? images) ? undefined : `${RESULTS_METHOD} needs a path, a trajectory or images`,
    },
  },
  scene: z.object({
    truth: definePathSetting('the ground-truth surface'),
    truePoses: definePathSetting('the ground-truth trajectory'),
    ...sessionSettings.pick({ poses: true, every: true }).shape,
    ...sourceSettings.shape,
    ...selectionSettings.shape,
  }),
  simulation: simulateSettings
    .omit({ out: true, overwrite: true })
    .extend({ mesh: definePathSetting('the mesh to render') }),
};
