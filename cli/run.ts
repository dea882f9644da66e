import { UserError } from '../core/runtime/errors.js';
import { LIVE_SOURCE, runSettings } from '../nodes/graphs/settings.js';
import { defineCommand } from './command.js';

export const RUN_COMMAND = defineCommand({
  name: 'run',
  summary: 'Map a recording or a live camera, label it, score it and show it in Foxglove, all in one process.',
  example: 'semfuse run rgbd_dataset_freiburg1_xyz --out runs/xyz',
  operands: [
    [
      '[SOURCE]',
      'a bag, a ScanNet, NYUv2, TUM RGB-D or 7-Scenes directory, or ros for a live camera; by default a generated room',
    ],
  ],
  settings: runSettings,
  async execute([path], settings, reporter, rawArguments) {
    const isOnRos = path === LIVE_SOURCE || settings.ros;
    if (!isOnRos && rawArguments.rosArgs.length > 0) throw new UserError('--ros-args needs the source ros, or --ros');
    await (await import('./webgpu.js')).ensureWebGpu(settings.device, reporter);
    const [{ runGraph }, { createGraphContext }, { toRunCommandOutput }] = await Promise.all([
      import('../nodes/graphs/run.js'),
      import('./graph-context.js'),
      import('./run-summary.js'),
    ]);
    const context = createGraphContext(reporter);
    if (!isOnRos) return toRunCommandOutput(await runGraph(path, settings, context));
    const { runRosNode, RUN_NODE_NAME } = await import('../nodes/graphs/ros-node.js');
    return toRunCommandOutput(
      await runRosNode(RUN_NODE_NAME, runSettings, rawArguments, reporter, (ros, mergedSettings) =>
        runGraph(path, mergedSettings, context, ros),
      ),
    );
  },
});
