// Times the public library API.
import { join } from 'node:path';
import { openMapper, openSource, score, type Frame, type Mapper } from '../library/index.js';
import type { Suite } from './context.js';
import { measureScaling, measureUsage } from './scaling.js';

const FRAME_COUNT = 20;

export const benchmarkLibrary: Suite = (context) =>
  measureScaling(async (size) => {
    const [sequenceDirectory, outputDirectory] = [
      context.getDataPath('rgbd_dataset_freiburg1_xyz'),
      context.createTempDirectory(),
    ];
    const frames: Frame[] = [];
    let mapper: Mapper;
    const usages = {
      [`\`openSource\` and \`readFrame\`, ${FRAME_COUNT} frames of fr1/xyz`]: await measureUsage(async () => {
        const source = await openSource(sequenceDirectory);
        while (frames.length < size * FRAME_COUNT) frames.push(await source.readFrame(frames.length));
        source.close();
      }),
      '`openMapper` (independent of input size)': await measureUsage(async () => (mapper = await openMapper())),
      '`process`, all frames': await measureUsage(async () => {
        for (const frame of frames) await mapper.process(frame);
        await mapper.trajectory();
      }),
      '`cloud`': await measureUsage(() => mapper.cloud()),
      '`save`': await measureUsage(() => mapper.save(outputDirectory)),
      '`score`, the trajectory': await measureUsage(() =>
        score('trajectory', sequenceDirectory, join(outputDirectory, 'trajectory.tum')),
      ),
    };
    await mapper!.close();
    return usages;
  });
