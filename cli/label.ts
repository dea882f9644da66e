import { z } from 'zod';
import { commonSettings, defineSetting } from '../core/runtime/settings.js';
import { methodSettings } from '../offline/settings.js';
import { defineCommand } from './command.js';
import { formatPercent, formatTable } from './terminal.js';

const MAX_LISTED_CLASS_COUNT = 10;

export const LABEL_COMMAND = defineCommand({
  name: 'label',
  summary: 'Relabel a finished map offline with a voxel method.',
  example: 'semfuse label runs/office --out runs/office/refine',
  operands: [['<INPUT>', 'a run directory, a .semfuse map, a colored PLY or PCD (z-up, in meters) or a ScanNet scene']],
  settings: z.object({
    out: defineSetting(z.string().min(1), 'DIR', 'the output directory for map.ply, map.png and labels.json'),
    ...methodSettings.shape,
    overwrite: commonSettings.overwrite,
  }),

  async execute([inputPath], settings, reporter) {
    const { labelInput } = await import('../pipeline/offline-labeling.js');
    const summary = await labelInput(
      inputPath,
      settings,
      async (...args) => (await import('./webgpu.js')).ensureWebGpu(...args),
      reporter,
    );
    const { out: outputDirectory, seconds, untrained } = summary;
    const rows = summary.classes
      .slice(0, MAX_LISTED_CLASS_COUNT)
      .map(({ name, points }) => [name, formatPercent(points / summary.points)]);
    const method = `${settings.method}${untrained ? ' (untrained)' : ''}`;
    return {
      json: summary,
      text: `${formatTable(['Class', 'Points'], rows)}\nLabeled ${summary.points} points with ${method} in ${seconds.toFixed(1)} s: ${outputDirectory}`,
    };
  },
});
