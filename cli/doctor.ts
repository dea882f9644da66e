import { z } from 'zod';
import { defineCommand } from './command.js';
import { serializeChecks } from './json-output.js';

export const DOCTOR_COMMAND = defineCommand({
  name: 'doctor',
  summary:
    'Check the device, model and ROS installation, and print a fix for each missing dependency. Modifies nothing.',
  example: 'semfuse doctor',
  operands: [],
  settings: z.object({}),
  async execute() {
    const checks = await (await import('../nodes/environment-checks.js')).runEnvironmentChecks();
    const lines = checks.flatMap(({ name, state, found, fix }) => [
      `${state.padEnd(9)}${`${name}:`.padEnd(15)}${found}`,
      ...(fix ? [`${''.padEnd(24)}${fix}`] : []),
    ]);
    const isReady = checks.every(({ state }) => state !== 'missing');
    const conclusion = isReady
      ? 'semfuse can map recordings on this machine.'
      : 'Apply the fixes above, then run semfuse doctor again.';
    return { json: serializeChecks(checks, isReady), text: [...lines, '', conclusion].join('\n') };
  },
});
