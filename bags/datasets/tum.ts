import { basename, join, resolve } from 'node:path';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Distortion } from '../../core/geometry/distortion.js';
import { MAX_PAIR_GAP_S } from '../../core/geometry/image-synchronizer.js';
import { IDENTITY, createPose, computePoseDistance, type StampedPose } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { sortUniqueByStamp, MAX_STAMP_S, findNearestStampIndex } from '../../core/geometry/stamps.js';
import {
  assertColumnCount,
  isNumericText,
  parseNumberCell,
  readTable,
  createRowError,
  type TextTableRow,
  type TextTable,
} from '../../core/io/text-table.js';
import { readTrajectory } from '../../core/io/trajectory-file.js';
import {
  MISSING_INTRINSICS_HINT,
  type FrameFiles,
  type ImageDirectory,
  type IntrinsicsTuple,
} from './image-directory.js';
import { DEFAULT_FRAMES_PER_S } from './numbered-frames.js';

const FREIBURG_CAMERAS: Record<string, IntrinsicsTuple> = {
  1: [517.3, 516.5, 318.6, 255.3],
  2: [520.9, 521.0, 325.1, 249.7],
  3: [535.4, 539.2, 320.1, 247.6],
};
/** The freiburg3 images are already undistorted. */
const FREIBURG_DISTORTIONS: Partial<Record<string, Distortion>> = {
  1: { model: 'radial', coefficients: [0.2624, -0.9531, -0.0054, 0.0026, 1.1633] },
  2: { model: 'radial', coefficients: [0.2312, -0.7849, -0.0033, -0.0001, 0.9172] },
};
/** The published fy is negative; `unmirrorPose` compensates for the sign. */
const ICL_NUIM_CAMERA: IntrinsicsTuple = [481.2, 480, 319.5, 239.5];
const ASSOCIATIONS = /^associat\w*\.txt$/i;
/**
 * Matches a timestamp and an image path. The path ends at its extension, so it may contain spaces and other separators.
 */
const ENTRY = /[\s,;"]*([^\s,;"]+)[\s,;"]+([^\s,;"][^"]*?\.(?:png|jpe?g))(?![^\s,;"])/giy;

interface StampedFile {
  readonly stampS: number;
  readonly path: string;
}

export function isTumDirectory(names: readonly string[]): boolean {
  return names.some((name) => /^(rgb|depth)\.txt$/i.test(name) || ASSOCIATIONS.test(name));
}

async function readIndex(path: string, columns: readonly string[]): Promise<TextTable> {
  const table = await readTable(path);
  if (table.rows.length === 0) throw new UserError(`${path} lists no images`);
  const rows = table.rows.map((row) => {
    const cells = [...row.text.matchAll(ENTRY)].flatMap(([, stamp, file]) => [stamp, file]);
    // Do not parse two entries as one path when the first has an unsupported extension.
    const isParsed =
      cells.length === columns.length && !(row.cells.length > 3 && cells.length === 2 && isNumericText(row.cells[2]));
    return isParsed ? { ...row, cells } : row;
  });
  for (const row of rows) assertColumnCount(table, row, columns);
  return { ...table, rows };
}

function parseStampedFile(table: TextTable, row: TextTableRow, column: number): StampedFile {
  const stampS = parseNumberCell(table, row, column);
  if (!Number.isFinite(stampS)) throw createRowError(table, row, `${row.cells[column]} is not a timestamp`);
  if (stampS >= MAX_STAMP_S)
    throw createRowError(table, row, `the stamp ${row.cells[column]} is too large to be in seconds`);
  return { stampS, path: resolve(table.path, '..', row.cells[column + 1].replaceAll('\\', '/')) };
}

/**
 * Sorts by timestamp and removes duplicates. Throws if over a quarter are duplicates, as after rounding by a
 * spreadsheet.
 */
function removeDuplicateStamps<Item extends { stampS: number }>(
  { path }: TextTable,
  items: Item[],
  reporter: Reporter,
): Item[] {
  const uniqueItems = sortUniqueByStamp(items);
  const duplicateCount = new Set(items.map((item) => JSON.stringify(item))).size - uniqueItems.length;
  const message = `${path}: ${duplicateCount} of ${items.length} rows have the stamp of another image`;
  if (4 * duplicateCount > items.length) throw new UserError(`${message}. Were the stamps rounded?`);
  if (duplicateCount > 0) reporter.warn(`${message}, and are skipped`);
  return uniqueItems;
}

function associateByTimestamp(depthIndex: TextTable, colorIndex: TextTable, reporter: Reporter): FrameFiles[] {
  const [depths, colors] = [depthIndex, colorIndex].map((table) =>
    removeDuplicateStamps(
      table,
      table.rows.map((row) => parseStampedFile(table, row, 0)),
      reporter,
    ),
  );
  const colorStampsS = colors.map(({ stampS }) => stampS);
  const frames = depths.flatMap(({ stampS, path }) => {
    const color = colors[findNearestStampIndex(colorStampsS, stampS)];
    return Math.abs(color.stampS - stampS) <= MAX_PAIR_GAP_S ? { stampS, depthPath: path, colorPath: color.path } : [];
  });
  if (frames.length === 0) {
    throw new UserError(
      `no RGB-D pairs: none of the ${depths.length} depth timestamps in ${depthIndex.path} has a color timestamp within ${MAX_PAIR_GAP_S} s in ${basename(colorIndex.path)}`,
    );
  }
  if (frames.length < depths.length) {
    reporter.info(
      `skipped ${depths.length - frames.length} of ${depths.length} images in ${depthIndex.path} with no color image within ${MAX_PAIR_GAP_S} s in ${basename(colorIndex.path)}`,
    );
  }
  return frames;
}

/** Parses an associations file. The order of the color and depth columns varies between tools. */
function parseAssociations(table: TextTable, reporter: Reporter): FrameFiles[] {
  const [, first, , second] = table.rows[0].cells;
  const depthColumn = /depth/i.test(first) && !/depth/i.test(second) ? 0 : 2;
  return removeDuplicateStamps(
    table,
    table.rows.map((row) => {
      const { stampS, path } = parseStampedFile(table, row, depthColumn);
      return { stampS, depthPath: path, colorPath: parseStampedFile(table, row, 2 - depthColumn).path };
    }),
    reporter,
  );
}

/** Negates the camera and world y axes, which are inverted in ICL-NUIM. */
function unmirrorPose({ stampS, pose }: StampedPose): StampedPose {
  const [x, y, z] = pose.translation;
  const [qx, qy, qz, qw] = pose.rotation;
  return { stampS, pose: createPose([x, -y, z], [-qx, qy, -qz, qw]) };
}

export async function describeTumDirectory(
  path: string,
  names: readonly string[],
  reporter: Reporter,
): Promise<ImageDirectory> {
  const findFileName = (lowercaseName: string) => names.findLast((name) => name.toLowerCase() === lowercaseName);
  const getPath = (name: string) => join(path, findFileName(name) ?? name);
  const associations =
    findFileName('rgb.txt') && findFileName('depth.txt') ? undefined : names.find((name) => ASSOCIATIONS.test(name));
  const columns = ['timestamp', 'filename'];
  const indexes = associations
    ? [await readIndex(join(path, associations), [...columns, ...columns])]
    : [await readIndex(getPath('depth.txt'), columns), await readIndex(getPath('rgb.txt'), columns)];
  const frames = associations
    ? parseAssociations(indexes[0], reporter)
    : associateByTimestamp(indexes[0], indexes[1], reporter);

  const iclNuimPosesName = names.find((name) => name.endsWith('.gt.freiburg'));
  const posesName = iclNuimPosesName ?? findFileName('groundtruth.txt');
  const poses = !posesName
    ? []
    : await readTrajectory(join(path, posesName), reporter).catch((error: unknown) => {
        reporter.warn(`continuing without the source's poses: ${getErrorMessage(error)}`);
        return [];
      });

  const commonFields = { path, depthUnitsPerM: 5000 };
  if (iclNuimPosesName) {
    const isNumbered = frames.every(({ stampS }) => Number.isInteger(stampS));
    const toSeconds = <Item extends { stampS: number }>(item: Item): Item =>
      isNumbered ? { ...item, stampS: item.stampS / DEFAULT_FRAMES_PER_S } : item;
    return {
      ...commonFields,
      kind: 'ICL-NUIM folder',
      frames: frames.map(toSeconds),
      poses: poses.map(unmirrorPose).map(toSeconds),
      worldUp: 'unknown',
      findIntrinsics: () => ICL_NUIM_CAMERA,
    };
  }
  const searchText = [...indexes.flatMap(({ heading }) => heading.flat()), basename(resolve(path))].join(' ');
  const cameraNumber = /(?<![a-z])(?:freiburg|fr)([123])(?!\d)/i.exec(searchText)?.[1];
  const findIntrinsics = (): IntrinsicsTuple => {
    if (!cameraNumber)
      throw new UserError(
        `${path} does not identify its camera, so the intrinsics are unknown. ${MISSING_INTRINSICS_HINT}`,
      );
    return FREIBURG_CAMERAS[cameraNumber];
  };
  return {
    ...commonFields,
    kind: 'TUM RGB-D folder',
    frames,
    poses,
    // Poses that start at the identity are relative to the first camera, as a SLAM system writes them.
    worldUp: poses.length > 0 && computePoseDistance(poses[0].pose, IDENTITY).angleRad < 1e-3 ? 'unknown' : undefined,
    findIntrinsics,
    distortion: FREIBURG_DISTORTIONS[cameraNumber ?? ''],
  };
}
