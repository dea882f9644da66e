// NYUv2's labeled images, from the .mat file or from image directories. An image's number is used as its timestamp.
import { dirname, join, parse } from 'node:path';
import { UserError } from '../../../core/runtime/errors.js';
import { decodeScalarImage } from '../../../core/io/images.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { resolveSourceCamera, listDirectory, openImageDirectory, type IntrinsicsTuple } from '../image-directory.js';
import { validateNyu40Labels, remapToNyu40, resizeLabelsToCamera } from '../label-images.js';
import type { Source, SourceOptions } from '../../source.js';
import { NYUV2_CALIBRATION, NYUV2_VALID_CROP } from './kinect.js';
import { Nyuv2LabeledFile } from './labeled-file.js';
import { filterBySplit, findClassMapping } from './metadata.js';

export const isMatFile = (path: string): boolean => /\.mat$/i.test(path);

/** Requires `label40`, since `rgb` and `depth` alone could be a sequence from any camera. */
export const isNyuv2ImageDirectory = (names: readonly string[]): boolean =>
  names.includes('rgb') && names.includes('label40');

/** Many copies are cropped to `NYUV2_VALID_CROP`, which shifts the principal point. */
function getIntrinsics({ width, height }: { width: number; height: number }): IntrinsicsTuple {
  const { fx, fy, cx, cy } = NYUV2_CALIBRATION.color;
  const isCropped = Math.abs(width - NYUV2_VALID_CROP.width) <= 1 && Math.abs(height - NYUV2_VALID_CROP.height) <= 1;
  return isCropped ? [fx, fy, cx - NYUV2_VALID_CROP.left, cy - NYUV2_VALID_CROP.top] : [fx, fy, cx, cy];
}

function assertNonEmpty(path: string, images: readonly unknown[], { split = 'all' }: SourceOptions): void {
  if (images.length === 0)
    throw new UserError(`${path} contains no images${split === 'all' ? '' : ` of --split ${split}`}`);
}

async function readLabeledFile(
  path: string,
  file: Nyuv2LabeledFile,
  options: SourceOptions,
  reporter: Reporter,
): Promise<Source> {
  const allImages = Array.from({ length: file.imageCount }, (_, imageIndex) => ({
    imageIndex,
    number: imageIndex + 1,
  }));
  const images = await filterBySplit(dirname(path), allImages, options);
  assertNonEmpty(path, images, options);
  const camera = await resolveSourceCamera(path, file, options, getIntrinsics, reporter);
  const nyu40ById = file.hasVariable('labels') ? await findClassMapping(dirname(path), reporter) : undefined;
  if (nyu40ById && !options.split) {
    reporter.info('Using both training and test images. Scores comparable to published ones need --split test.');
  }
  return {
    kind: 'NYUv2 labelled stills',
    camera,
    stills: true,
    stampsS: images.map(({ number }) => number),
    poses: [],
    async readFrame(index) {
      const { imageIndex, number } = images[index];
      const [color, depth] = await Promise.all([file.readColor(imageIndex), file.readDepth(imageIndex)]);
      const data = depth.data.map((units) => (units > 0 ? units / (options.depthUnitsPerM ?? 1) : NaN));
      return { stampS: number, camera, color, depth: { ...depth, data } };
    },
    readLabels:
      nyu40ById && (async (index) => remapToNyu40(await file.readLabels(images[index].imageIndex), nyu40ById)),
    close: () => file.close(),
  };
}

export async function openNyuv2LabeledFile(path: string, options: SourceOptions, reporter: Reporter): Promise<Source> {
  const file = await Nyuv2LabeledFile.open(path);
  return readLabeledFile(path, file, options, reporter).catch((error: unknown) => {
    file.close();
    throw error;
  });
}

/** Returns image paths by file name without extension. */
async function listImages(directory: string, pattern: RegExp): Promise<Map<string, string>> {
  const names = (await listDirectory(directory)).filter((name) => !name.startsWith('.') && pattern.test(name));
  return new Map(names.map((name) => [parse(name).name, join(directory, name)]));
}

/**
 * Opens the subdirectories `rgb`, `depth` (millimeters) and `label40`. The three files of an image have the same base
 * name.
 */
export async function openNyuv2ImageDirectory(
  path: string,
  options: SourceOptions,
  reporter: Reporter,
): Promise<Source> {
  if (!(await listDirectory(path)).includes('depth')) {
    throw new UserError(
      `${path} has no depth directory, so it cannot be mapped. It can be used with semfuse fit and semfuse segment`,
    );
  }
  const colors = await listImages(join(path, 'rgb'), /\.(jpe?g|png)$/i);
  const depths = await listImages(join(path, 'depth'), /\.png$/i);
  const labels = await listImages(join(path, 'label40'), /\.png$/i);
  const names = [...colors.keys()].sort(new Intl.Collator('en', { numeric: true }).compare);
  const isNumbered = names.every((name) => /^\d{1,9}$/.test(name)) && new Set(names.map(Number)).size === names.length;
  if (!isNumbered && (options.split ?? 'all') !== 'all') {
    throw new UserError(`--split needs the images in ${path} to be named by number, such as 0001.png`);
  }
  const allImages = names.map((name, imageIndex) => ({ name, number: isNumbered ? Number(name) : imageIndex + 1 }));
  const images = await filterBySplit(path, allImages, options);
  assertNonEmpty(path, images, options);

  const frames = images.map(({ name, number }) => ({
    stampS: number,
    colorPath: colors.get(name)!,
    depthPath: depths.get(name) ?? join(path, 'depth', `${name}.png`),
  }));
  const source = await openImageDirectory(
    { kind: 'NYUv2 folder of stills', path, frames, depthUnitsPerM: 1000, poses: [], findIntrinsics: getIntrinsics },
    options,
    reporter,
  );
  return {
    ...source,
    stills: true,
    labelledFrames: [...images.keys()].filter((index) => labels.has(images[index].name)),
    async readLabels(index) {
      const labelPath = labels.get(images[index].name)!;
      return validateNyu40Labels(resizeLabelsToCamera(await decodeScalarImage(labelPath), source.camera), labelPath);
    },
  };
}
