import { simulateSettings } from '../bags/simulator/settings.js';
import { formatCount } from '../core/runtime/reporter.js';
import { defineCommand } from './command.js';
import { serializeSimulation } from './json-output.js';
import { installShutdownHandlers } from './shutdown-signal.js';

export const SIMULATE_COMMAND = defineCommand({
  name: 'simulate',
  summary:
    'Render a labeled mesh or a generated scene from a handheld or wheeled camera, and write a bag with ground truth.',
  example: 'semfuse simulate --rooms 4 --people 1 --out bags/floor',
  operands: [['[MESH]', 'a PLY with NYU40 labels, or a ScanNet scan directory; by default a generated --scene']],
  settings: simulateSettings,
  async execute([mesh], settings, reporter) {
    const { out: bagPath, overwrite } = settings;
    const [
      { openDevice },
      { ensureWebGpu },
      { openSimulation },
      { withEncodedFrames },
      { assertBagPathWritable },
      { writeBag },
    ] = await Promise.all([
      import('../compute/gpu/device.js'),
      import('./webgpu.js'),
      import('../bags/simulator/simulation.js'),
      import('../bags/simulator/frame-encoding.js'),
      import('../bags/rosbag/writer.js'),
      import('../bags/rosbag/write-bag.js'),
    ]);
    assertBagPathWritable(bagPath, overwrite);
    await ensureWebGpu(settings.device, reporter);
    const startedMs = performance.now();
    const source = await openSimulation(await openDevice(settings.device), { ...settings, mesh }, reporter);
    const options = { overwrite, robot: source.robot, signal: installShutdownHandlers().signal };
    const { frames } = await writeBag(withEncodedFrames(source), bagPath, options, reporter).finally(() =>
      source.close(),
    );
    const wallTimeS = (performance.now() - startedMs) / 1000;
    const { kind, tours, events } = source;
    const tourText = tours < 1 ? `${Math.ceil(100 * tours)} % of a tour` : formatCount(tours, 'tour');
    const lines = [
      `Wrote ${formatCount(frames, 'frame')}, ${tourText} of a ${kind}, to ${bagPath} in ${wallTimeS.toFixed(1)} s.`,
      ...events.map(({ kind, endIndex }) => `  A ${kind} ends at frame ${endIndex}.`),
    ];
    return { json: serializeSimulation(bagPath, frames, tours, events, wallTimeS), text: lines.join('\n') };
  },
});
