import { copyFileSync, mkdirSync, readdirSync } from 'node:fs';
import { join, parse } from 'node:path';
import { decodeColorImage } from '../core/io/images.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { MODEL_SIZE_NAMES } from '../networks/segmenter/model-sizes.js';
import { openSegmenter } from '../networks/segmenter/segmenter.js';
import type { ScoresJson } from '../scoring/serialization/scores.js';
import { computeMedian } from '../scoring/metrics/statistics.js';
import type { BenchContext, Measurement, Suite } from './context.js';

const MIOU_THRESHOLDS = { fast: undefined, balanced: 48, accurate: 53 };

/** Returns the median single-threaded CPU time of segmenting one decoded image, in milliseconds. */
async function measureSegmentationCpuMs(model: string, imagePath: string): Promise<number> {
  const color = await decodeColorImage(imagePath);
  const segmenter = await openSegmenter({ model, device: 'cpu', threads: 1 }, SILENT_REPORTER);
  const cpuTimesMs: number[] = [];
  while (cpuTimesMs.length < (model === 'accurate' ? 5 : 31)) {
    const usageBefore = process.cpuUsage();
    await segmenter.segment(color);
    const { user, system } = process.cpuUsage(usageBefore);
    cpuTimesMs.push((user + system) / 1000);
  }
  await segmenter.close();
  return computeMedian(cpuTimesMs);
}

async function measureTraining(context: BenchContext): Promise<Measurement> {
  const imageDirectory = context.createTempDirectory();
  for (const subdirectory of ['rgb', 'label40']) mkdirSync(join(imageDirectory, subdirectory));
  for (const file of readdirSync(context.getDataPath('nyuv2/train/rgb')).sort().slice(0, 50)) {
    for (const path of [`rgb/${file}`, `label40/${parse(file).name}.png`]) {
      copyFileSync(context.getDataPath('nyuv2/train', path), join(imageDirectory, path));
    }
  }
  const { wallS } = await context.runSemfuse(
    'fit',
    imageDirectory,
    '--out',
    context.createTempDirectory(),
    '--device',
    'cpu',
  );
  return { name: 'Training 40 classes on 50 images', value: wallS, unit: 's', atMost: 60 };
}

/** Scores each model size on the NYUv2 test images, and times training. */
export const benchmarkSegmenters: Suite = async (context) => {
  const [imageDirectory, groundTruthDirectory] = ['rgb', 'label40'].map((subdirectory) =>
    context.getDataPath('nyuv2/test', subdirectory),
  );
  const measurements: Measurement[] = [];
  for (const size of MODEL_SIZE_NAMES) {
    const labelDirectory = context.createTempDirectory();
    await context.runSemfuse('segment', imageDirectory, '--model', size, '--out', labelDirectory, '--device', 'cpu');
    const { accuracy, miou } = (
      await context.runSemfuse<ScoresJson['labels']>('score', 'labels', groundTruthDirectory, labelDirectory)
    ).json;
    const cpuMs = await measureSegmentationCpuMs(size, join(imageDirectory, readdirSync(imageDirectory)[0]));
    measurements.push(
      { name: `${size}: NYU40 accuracy`, value: 100 * accuracy, unit: '%' },
      { name: `${size}: NYU40 mIoU`, value: 100 * miou, unit: '%', atLeast: MIOU_THRESHOLDS[size] },
      { name: `${size}: CPU time per image`, value: cpuMs, unit: 'ms' },
    );
  }
  return [...measurements, await measureTraining(context)];
};
