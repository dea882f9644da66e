import { existsSync, realpathSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { basename, join, parse } from 'node:path';
import { writeFilesAtomically } from '../core/io/atomic-file.js';
import { DirectoryLock } from '../core/io/directory-lock.js';
import { isUserError, UserError } from '../core/runtime/errors.js';
import { convertDepthToMeters, type ColorImage, type DepthImage } from '../core/geometry/frame.js';
import { decodeScalarImage } from '../core/io/images.js';
import { CLASSES_FILE } from '../core/io/label-set-file.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { sampleLabels } from '../networks/segmenter/sample-labels.js';
import { openSegmenter } from '../networks/segmenter/segmenter.js';
import {
  indexPathsByStem,
  listImageFiles,
  isExistingDirectory,
  readOrientedImage,
} from '../networks/annotations/image-files.js';
import { assertSameLabelSet, writeLabelImage, writeLabelSetIfNeeded } from './label-images.js';
import { resolveNetworkDevice } from './network-device.js';
import type { SegmentSettings } from './settings.js';

export interface SegmentationResult {
  readonly imageCount: number;
  readonly labelSet: LabelSet;
  readonly deviceDescription: string;
}

interface SegmentationJob {
  readonly imagePath: string;
  readonly outputPath: string;
}

async function planJobs(inputPaths: string[], outputDirectory: string, overwrite: boolean): Promise<SegmentationJob[]> {
  const missingPath = inputPaths.find((inputPath) => !existsSync(inputPath));
  if (missingPath !== undefined) throw new UserError(`${missingPath} does not exist`);
  const images = await Promise.all(
    inputPaths.map(async (path) => ((await isExistingDirectory(path)) ? listImageFiles(path) : [path])),
  );
  const jobs = [...indexPathsByStem(images.flat())].map(([name, imagePath]) => ({
    imagePath,
    outputPath: join(outputDirectory, `${name}.png`),
  }));

  const realInputPaths = new Set(
    jobs.filter(({ imagePath }) => existsSync(imagePath)).map(({ imagePath }) => realpathSync(imagePath)),
  );
  const existingOutputs = jobs.map(({ outputPath }) => outputPath).filter((output) => existsSync(output));
  const replacedInput = existingOutputs.find((output) => realInputPaths.has(realpathSync(output)));
  if (replacedInput) throw new UserError(`labels would replace the image ${replacedInput}: choose another --out`);
  if (existingOutputs.length > 0 && !overwrite)
    throw new UserError(`${existingOutputs[0]} exists: choose another --out, or add --overwrite`);
  return jobs;
}

/**
 * Returns a reader of the depth image, in meters, with the same base name as a color image. If `path` is a file, it
 * belongs to the first image regardless of its name.
 */
async function createDepthReader(path: string, unitsPerM: number, jobs: readonly SegmentationJob[]) {
  if (!existsSync(path)) throw new UserError(`${path} does not exist`);
  const depthPathByName = (await isExistingDirectory(path))
    ? indexPathsByStem(await listImageFiles(path))
    : new Map([[parse(jobs[0].imagePath).name, path]]);
  const jobWithoutDepth = jobs.find(({ imagePath }) => !depthPathByName.has(parse(imagePath).name));
  if (jobWithoutDepth)
    throw new UserError(`${path} contains no depth image with the base name of ${jobWithoutDepth.imagePath}`);
  const paths = new Set([...depthPathByName.values()].map((depthPath) => realpathSync(depthPath)));
  const conflictingJob = jobs.find(({ outputPath }) => existsSync(outputPath) && paths.has(realpathSync(outputPath)));
  if (conflictingJob)
    throw new UserError(`labels would replace the depth image ${conflictingJob.outputPath}: choose another --out`);

  return async (imagePath: string, color: ColorImage): Promise<DepthImage> => {
    const depthPath = depthPathByName.get(parse(imagePath).name)!;
    const rawDepth = await decodeScalarImage(depthPath);
    if (rawDepth.bits !== 16) throw new UserError(`${depthPath} has 8 bits per pixel; a depth image must have 16`);
    if (Math.abs(Math.log((color.width * rawDepth.height) / (color.height * rawDepth.width))) > 0.02) {
      throw new UserError(
        `${depthPath} is ${rawDepth.width} x ${rawDepth.height}, but its image is ${color.width} x ${color.height}`,
      );
    }
    return convertDepthToMeters(rawDepth, unitsPerM);
  };
}

/**
 * Writes `out/NAME.png`, with one class id per pixel, for each image in `inputPaths`, which are files or directories.
 */
export async function segmentImages(
  inputPaths: string[],
  settings: SegmentSettings,
  reporter: Reporter,
): Promise<SegmentationResult> {
  const { out: outputDirectory, model, classes, depth, depthScale, device, overwrite } = settings;
  if (model === 'none') throw new UserError('segment needs a model, so --model cannot be "none"');
  using _lock = new DirectoryLock(outputDirectory);
  const jobs = await planJobs(inputPaths, outputDirectory, overwrite);
  const readDepth = depth === undefined ? undefined : await createDepthReader(depth, depthScale, jobs);

  const threadCount = availableParallelism();
  const segmenter = await openSegmenter(
    { model, classes, threads: threadCount, ...(await resolveNetworkDevice(device)) },
    reporter,
  );
  reporter.info(`${segmenter.modelSummary}\nNetwork:  ${segmenter.description}`);
  const queue = jobs.values();
  let completedCount = 0;
  let unreadableCount = 0;
  const segmentImageFile = async (imagePath: string) => {
    const color = await readOrientedImage(imagePath);
    return sampleLabels(await segmenter.segment(color, await readDepth?.(imagePath, color)), color.width, color.height);
  };
  const consumeQueue = async (directory: string): Promise<void> => {
    for (const { imagePath, outputPath } of queue) {
      const labels = await segmentImageFile(imagePath).catch((error: unknown) => {
        if (!isUserError(error)) throw error;
        reporter.warn(error.message);
        unreadableCount++;
      });
      if (labels) await writeLabelImage(join(directory, basename(outputPath)), labels, segmenter.labelSet);
      reporter.progress('Labeling', ++completedCount, jobs.length);
    }
  };
  const writeLabelImages = async (directory: string): Promise<void> => {
    await writeLabelSetIfNeeded(directory, segmenter.labelSet, outputDirectory);
    // Two concurrent consumers, so that decoding and writing overlap with inference.
    await Promise.all([consumeQueue(directory), consumeQueue(directory)]);
    if (unreadableCount === jobs.length)
      throw new UserError(`no image was labeled: ${unreadableCount} could not be read`);
  };
  try {
    if (segmenter.depth === 'required' && !readDepth)
      throw new UserError(`model ${model} requires depth images: pass --depth`);
    const outputNames = new Set(jobs.map(({ outputPath }) => basename(outputPath)));
    const images = (await readdir(outputDirectory)).filter((name) => name.endsWith('.png'));
    const replacedNames = images.filter((name) => outputNames.has(name));
    // Label images that are not replaced would be interpreted with the new classes.json.
    if (!overwrite || replacedNames.length < images.length)
      await assertSameLabelSet(outputDirectory, segmenter.labelSet);
    await (replacedNames.length > 0
      ? writeFilesAtomically(outputDirectory, [CLASSES_FILE, ...replacedNames], writeLabelImages)
      : writeLabelImages(outputDirectory));
  } finally {
    await segmenter.close();
  }

  if (unreadableCount > 0)
    throw new UserError(
      `${unreadableCount} could not be read; labeled ${jobs.length - unreadableCount} of ${jobs.length} images in ${outputDirectory}`,
    );
  return { imageCount: jobs.length, labelSet: segmenter.labelSet, deviceDescription: segmenter.description };
}
