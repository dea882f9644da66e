import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { executeProgram, type BenchContext, type Measurement, type Suite } from './context.js';

const WRITER_SCRIPT = fileURLToPath(new URL('../../testing/write_sens.py', import.meta.url));
/** Frame count by file size. A frame is 0.45 MB, with color at ScanNet's full 1296 x 968 resolution. */
const FRAME_COUNTS = { '300 MB': 670, '3 GB': 6700 };

async function measureConversion(context: BenchContext, frameCount: number) {
  const directory = context.createTempDirectory();
  const path = join(directory, 'scan.sens');
  await executeProgram(await context.getPythonProgram(), [
    '-B',
    WRITER_SCRIPT,
    context.getDataPath('scannet/scene0707_00'),
    path,
    '--frames',
    `${frameCount}`,
  ]);
  const { wallS, peakMb } = await context.runSemfuse('convert', path, join(directory, 'bag'));
  await rm(directory, { recursive: true });
  return { framesPerS: frameCount / wallS, peakMb };
}

/**
 * Times `semfuse convert` from start to exit on two `.sens` files of repeated frames. Needs 10 GB of temporary space.
 */
export const benchmarkSens: Suite = async (context) => {
  const measurements: Measurement[] = [];
  const peaksMb = [];
  for (const [size, frameCount] of Object.entries(FRAME_COUNTS)) {
    const { framesPerS, peakMb } = await measureConversion(context, frameCount);
    peaksMb.push(peakMb);
    measurements.push(
      { name: `Converting ${size}`, value: framesPerS, unit: 'frames/s', atLeast: 150 },
      { name: `Peak memory for ${size}`, value: peakMb, unit: 'MB' },
    );
  }
  return [
    ...measurements,
    { name: 'Peak memory ratio, 3 GB / 300 MB', value: peaksMb[1] / peaksMb[0], unit: 'times', atMost: 1.2 },
  ];
};
