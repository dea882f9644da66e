import { formatCount } from '../core/runtime/reporter.js';
import { commonSettings } from '../core/runtime/settings.js';
import { selectionSettings, sourceSettings } from '../bags/settings.js';
import { assertBagIsNotSource } from '../pipeline/bag-output.js';
import { defineCommand } from './command.js';
import { serializeConversion } from './json-output.js';
import { installShutdownHandlers } from './shutdown-signal.js';

export const CONVERT_COMMAND = defineCommand({
  name: 'convert',
  summary: 'Convert a recording and its ground truth to a rosbag2 for ROS 2 and Foxglove.',
  example: 'semfuse convert scans/scene0000_00 bags/scene0000_00',
  operands: [
    ['<SOURCE>', 'a dataset or a bag'],
    ['<BAG>', 'a new directory, or a .mcap file'],
  ],
  settings: sourceSettings.extend({ ...selectionSettings.shape, overwrite: commonSettings.overwrite }),
  async execute([path, bagPath], settings, reporter) {
    const [{ openSource }, { selectFrames }, { assertBagPathWritable }, { writeBag }, { alignSourceWithGravity }] =
      await Promise.all([
        import('../bags/open.js'),
        import('../bags/selection.js'),
        import('../bags/rosbag/writer.js'),
        import('../bags/rosbag/write-bag.js'),
        import('../pipeline/gravity-alignment.js'),
      ]);
    assertBagIsNotSource(path, bagPath);
    assertBagPathWritable(bagPath, settings.overwrite);
    const source = await openSource(path, { ...settings, depthUnitsPerM: settings.depthScale }, reporter);
    const startedMs = performance.now();
    const options = { ...settings, indices: selectFrames(source, settings), signal: installShutdownHandlers().signal };
    const { frames, skipped } = await alignSourceWithGravity(source, reporter)
      .then((aligned) => writeBag(aligned, bagPath, options, reporter))
      .finally(() => source.close());
    const wallTimeS = (performance.now() - startedMs) / 1000;
    const skippedText = skipped > 0 ? `, and skipped ${skipped} that could not be read` : '';
    return {
      json: serializeConversion(bagPath, frames, skipped, wallTimeS),
      text: `Wrote ${formatCount(frames, 'frame')} to ${bagPath} in ${wallTimeS.toFixed(1)} s${skippedText}.`,
    };
  },
});
