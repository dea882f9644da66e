// Pairs the files of a depth directory and a color directory whose naming scheme is not specified.
import { basename, extname, join } from 'node:path';
import { computeUpperMedian } from '../../core/geometry/median.js';
import { UserError } from '../../core/runtime/errors.js';
import { computeMedianPeriodS } from '../../core/geometry/stamps.js';
import type { FrameFiles } from './image-directory.js';
import { indexFilesByNumber, pairNumberedFiles } from './numbered-frames.js';

export interface ImageListing {
  readonly directory: string;
  readonly names: readonly string[];
}

const LAST_NUMBER = /(\d+)\D*$/;
/** A long number, or one with a decimal fraction, is a timestamp and not a frame number. */
const TIMESTAMP = /\d{9}|\d\.\d/;
/** In frame periods. A larger change of the offset between color and depth timestamps indicates a missing image. */
const MAX_OFFSET_CHANGE = 0.75;

const { compare } = new Intl.Collator('en', { numeric: true });

/** Returns the part of a file name from its first digit to its last, or the base name if it has no digit. */
function getFrameKey(name: string): string {
  const baseName = basename(name, extname(name));
  return /\d(.*\d)?/.exec(baseName)?.[0] ?? baseName;
}

/** Whether the names differ only in a final frame number. */
const hasFrameNumbers = ({ names }: ImageListing): boolean =>
  names.every((name) => LAST_NUMBER.test(name) && !TIMESTAMP.test(name)) &&
  new Set(names.map((name) => name.replace(LAST_NUMBER, ''))).size <= 1;

/** Returns undefined if no number is in both directories. */
function pairByNumber(path: string, depth: ImageListing, color: ImageListing, framesPerS: number) {
  const [depths, colors] = [depth, color].map(({ directory, names }) =>
    indexFilesByNumber(directory, names, LAST_NUMBER),
  );
  const [depthNumbers, colorNumbers] = [[...depths.keys()], [...colors.keys()]];
  if (depths.size > 0 && colors.size > 0 && !depthNumbers.some((number) => colors.has(number))) return undefined;
  const offset = colorNumbers[0] - depthNumbers[0];
  if (offset && depths.size === colors.size && depthNumbers.every((number) => colors.has(number + offset))) {
    throw new UserError(
      `${path} has depth images numbered ${depthNumbers[0]} to ${depthNumbers.at(-1)} and color images numbered ${colorNumbers[0]} to ${colorNumbers.at(-1)}, so the pairing is ambiguous. ` +
        'If equal numbers are one frame, remove the unpaired images; otherwise renumber one directory',
    );
  }
  return pairNumberedFiles(path, depths, colors, framesPerS);
}

/**
 * Returns undefined unless most frame keys are in both directories. A frame with a missing image is retained, so that
 * reading it fails and is counted as an error.
 */
function pairByKey(depth: ImageListing, color: ImageListing): [string, string][] | undefined {
  const [depths, colors] = [depth, color].map(({ names }) => new Map(names.map((name) => [getFrameKey(name), name])));
  const hasUniqueKeys = depths.size === depth.names.length && colors.size === color.names.length;
  const commonKeys = new Set(depths.keys()).intersection(colors);
  if (!hasUniqueKeys || 2 * commonKeys.size <= Math.min(depths.size, colors.size)) return undefined;
  const getName = (namesByKey: Map<string, string>, key: string): string => {
    const [[siblingKey, siblingName]] = namesByKey;
    return namesByKey.get(key) ?? siblingName.replace(siblingKey, () => key);
  };
  return [...new Set(depths.keys()).union(colors)]
    .sort(compare)
    .map((key) => [getName(depths, key), getName(colors, key)]);
}

/** Pairs by natural sort order, as Open3D does. Throws if the counts or the numbers in the names contradict it. */
function pairByOrder(path: string, depth: ImageListing, color: ImageListing): [string, string][] {
  const [depthNames, colorNames] = [depth.names.toSorted(compare), color.names.toSorted(compare)];
  if (depthNames.length !== colorNames.length) {
    throw new UserError(
      `${path} has ${depthNames.length} images in ${basename(depth.directory)}/ and ${colorNames.length} in ${basename(color.directory)}/, and their names have no frame number to pair them by`,
    );
  }
  const [depthStamps, colorStamps] = [depthNames, colorNames].map((names) =>
    names.map((name) => Number(getFrameKey(name))),
  );
  const offsets = depthStamps.map((stamp, index) => colorStamps[index] - stamp);
  const medianOffset = computeUpperMedian(offsets);
  const maxChange = MAX_OFFSET_CHANGE * computeMedianPeriodS(depthStamps);
  const index = offsets.findIndex((offset) => Math.abs(offset - medianOffset) > maxChange);
  if (index >= 0) {
    throw new UserError(
      `${path} has no common names to pair its images by, and in sort order ${depthNames[index]} pairs with ${colorNames[index]}, whose timestamp does not match. Remove the unpaired images`,
    );
  }
  return depthNames.map((name, index) => [name, colorNames[index]]);
}

/** Pairs images by frame number, or else by equal names, or else by sort order. `path` is for error messages. */
export function pairImageFiles(
  path: string,
  depth: ImageListing,
  color: ImageListing,
  framesPerS: number,
): FrameFiles[] {
  const numberedFrames =
    hasFrameNumbers(depth) && hasFrameNumbers(color) && pairByNumber(path, depth, color, framesPerS);
  if (numberedFrames) return numberedFrames;
  return (pairByKey(depth, color) ?? pairByOrder(path, depth, color)).map(([depthName, colorName], index) => ({
    stampS: index / framesPerS,
    depthPath: join(depth.directory, depthName),
    colorPath: join(color.directory, colorName),
  }));
}
