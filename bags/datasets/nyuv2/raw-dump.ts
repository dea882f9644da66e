import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { getErrorMessage, UserError } from '../../../core/runtime/errors.js';
import type { DepthImage } from '../../../core/geometry/frame.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { RgbdRegistration } from '../../../core/geometry/rgbd-registration.js';
import { findNearestStampIndex } from '../../../core/geometry/stamps.js';
import { listDirectory } from '../image-directory.js';
import { remapToNyu40 } from '../label-images.js';
import { findInAncestors } from '../find-in-ancestors.js';
import type { Source, SourceOptions } from '../../source.js';
import { NYUV2_CALIBRATION, MAX_RAW_DISPARITY, convertDisparityToDepthM } from './kinect.js';
import { NYUV2_LABELED_FILE_NAME, Nyuv2LabeledFile } from './labeled-file.js';
import { filterBySplit, findClassMapping } from './metadata.js';

const DEPTH_NAME = /^d-(\d+\.\d+)-\d+\.pgm$/i;
const COLOR_NAME = /^r-(\d+\.\d+)-\d+\.ppm$/i;
/** The color and depth streams are unsynchronized, at 20 to 30 Hz. */
const MAX_COLOR_GAP_S = 0.05;
const { width, height } = NYUV2_CALIBRATION.depth;

export const isNyuv2RawDump = (names: readonly string[]): boolean =>
  names.some((name) => DEPTH_NAME.test(name) || COLOR_NAME.test(name));

function listStampedFiles(names: readonly string[], pattern: RegExp) {
  return names
    .map((name) => ({ name, stampS: Number(pattern.exec(name)?.[1]) }))
    .filter(({ stampS }) => stampS >= 0)
    .sort((a, b) => a.stampS - b.stampS);
}

/** Reads the pixel data of a binary PGM or PPM file of the Kinect's resolution. */
async function readSamples(path: string, magic: 'P5' | 'P6', pixelBytes: number): Promise<Buffer> {
  try {
    const bytes = await readFile(path);
    const header = /^(P\d)\s+(?:#.*\s+)*(\d+)\s+(\d+)\s+\d+\s/.exec(bytes.toString('latin1', 0, 256));
    if (header?.[1] !== magic) throw new Error(`it does not start with a ${magic} header`);
    if (+header[2] !== width || +header[3] !== height) {
      throw new Error(`it is ${header[2]} x ${header[3]}, and a Kinect's images are ${width} x ${height}`);
    }
    const end = header[0].length + pixelBytes * width * height;
    if (bytes.length < end) throw new Error(`it is truncated at byte ${bytes.length} of ${end}`);
    return bytes.subarray(header[0].length, end);
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${getErrorMessage(error)}`);
  }
}

async function readDepth(path: string): Promise<DepthImage> {
  const bytes = await readSamples(path, 'P5', 2);
  const data = new Float32Array(width * height);
  for (let i = 0; i < data.length; i++) {
    // Little-endian, contrary to the PGM standard.
    const rawDisparity = bytes[2 * i] | (bytes[2 * i + 1] << 8);
    if (rawDisparity > MAX_RAW_DISPARITY)
      throw new UserError(`cannot use ${path}: it contains ${rawDisparity}, but Kinect disparity has 11 bits`);
    data[i] = convertDisparityToDepthM(rawDisparity);
  }
  return { width, height, data };
}

/** Finds the labeled images that were extracted from this sequence, indexed by depth file name. */
async function findLabeledImages(
  directory: string,
  names: readonly string[],
  options: SourceOptions,
  reporter: Reporter,
) {
  const path = findInAncestors(directory, NYUV2_LABELED_FILE_NAME);
  if (!path) return undefined;
  const file = await Nyuv2LabeledFile.open(path).catch((error: unknown) =>
    reporter.warn(`continuing without labels: ${getErrorMessage(error)}`),
  );
  if (!file) return undefined;
  try {
    const fileNames = new Set(names);
    const [depthNames, colorNames] = ['rawDepthFilenames', 'rawRgbFilenames'].map((variable) =>
      file.readStrings(variable).map((name) => basename(name)),
    );
    const matchingImages = depthNames
      .map((depthName, imageIndex) => ({
        imageIndex,
        number: imageIndex + 1,
        depthName,
        colorName: colorNames[imageIndex],
      }))
      .filter(({ depthName, colorName }) => fileNames.has(depthName) && fileNames.has(colorName));
    const images = await filterBySplit(dirname(path), matchingImages, options);
    const nyu40ById = images.length > 0 && (await findClassMapping(dirname(path), reporter));
    if (nyu40ById)
      return {
        file,
        nyu40ById,
        byDepthName: new Map(images.map((labeledImage) => [labeledImage.depthName, labeledImage])),
      };
  } catch (error) {
    file.close();
    throw error;
  }
  file.close();
  return undefined;
}

/**
 * Opens a scene of NYUv2's raw release. Like the labeled images, frames are undistorted and registered to the color
 * camera.
 */
export async function openNyuv2RawDump(path: string, options: SourceOptions, reporter: Reporter): Promise<Source> {
  if (options.intrinsics || options.depthUnitsPerM || options.rectified) {
    throw new UserError(
      `${path} is read with NYUv2's published calibration; omit --intrinsics, --depth-scale and --rectified`,
    );
  }
  const names = await listDirectory(path);
  const [depths, colors] = [listStampedFiles(names, DEPTH_NAME), listStampedFiles(names, COLOR_NAME)];
  const colorStampsS = colors.map(({ stampS }) => stampS);
  if (depths.length === 0) throw new UserError(`${path} contains no depth images (d-*.pgm)`);
  if (colors.length === 0) throw new UserError(`${path} contains no color images (r-*.ppm)`);
  const labeled = await findLabeledImages(path, names, options, reporter);

  const pairs = depths.flatMap(({ name, stampS }) => {
    const labeledImage = labeled?.byDepthName.get(name);
    const nearest = colors[findNearestStampIndex(colorStampsS, stampS)];
    if (!labeledImage && Math.abs(nearest.stampS - stampS) > MAX_COLOR_GAP_S) return [];
    // Labels refer to a specific color image, which may not be the nearest in time.
    return { stampS, depthName: name, colorName: labeledImage?.colorName ?? nearest.name, labeledImage };
  });
  // Timestamps must be strictly increasing. Among duplicates, a labeled frame is retained.
  const frames = pairs
    .sort((a, b) => a.stampS - b.stampS || Number(!a.labeledImage) - Number(!b.labeledImage))
    .filter(({ stampS }, i) => stampS !== pairs[i - 1]?.stampS);
  const unpaired = `depth images in ${path} have a duplicate timestamp or no color image within ${MAX_COLOR_GAP_S} s`;
  if (frames.length === 0) throw new UserError(`no RGB-D pairs: all ${depths.length} ${unpaired}`);
  if (frames.length < depths.length)
    reporter.info(`${depths.length - frames.length} of ${depths.length} ${unpaired}, and are skipped`);

  const registration = new RgbdRegistration(NYUV2_CALIBRATION);
  return {
    kind: 'NYUv2 raw dump',
    camera: registration.camera,
    stampsS: frames.map(({ stampS }) => stampS),
    poses: [],
    async readFrame(index) {
      const { stampS, depthName, colorName } = frames[index];
      const [depth, data] = await Promise.all([
        readDepth(join(path, depthName)),
        readSamples(join(path, colorName), 'P6', 3),
      ]);
      return {
        stampS,
        camera: registration.camera,
        depth: registration.alignDepth(depth),
        color: registration.alignColor({ width, height, data }),
      };
    },
    labelledFrames: labeled && [...frames.keys()].filter((index) => frames[index].labeledImage),
    readLabels:
      labeled &&
      (async (index) =>
        remapToNyu40(await labeled.file.readLabels(frames[index].labeledImage!.imageIndex), labeled.nyu40ById)),
    close: () => labeled?.file.close(),
  };
}
