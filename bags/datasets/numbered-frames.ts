import { basename, join } from 'node:path';
import { vec3 } from 'gl-matrix';
import { isUserError, getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { createPoseFromRowMajor, type Pose, type StampedPose, type Vec3 } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { readMatrix } from '../../core/io/text-table.js';
import { readTrajectoryFile } from '../../core/io/trajectory-file.js';
import type { FrameFiles, IntrinsicsTuple } from './image-directory.js';

/** Frame rate of the data sets whose frames have numbers but no timestamps. */
export const DEFAULT_FRAMES_PER_S = 30;

/** File paths by frame number, in ascending order. */
export type NumberedFiles = ReadonlyMap<number, string>;

/** Indexes the files that match `pattern`, whose first capture group is the frame number. */
export function indexFilesByNumber(directory: string, names: readonly string[], pattern: RegExp): NumberedFiles {
  const entries = names.flatMap((name) => {
    const match = pattern.exec(name);
    return match ? [[Number(match[1]), join(directory, name)] as const] : [];
  });
  return new Map(entries.sort(([a], [b]) => a - b));
}

/**
 * Pairs depth and color files by frame number. A frame with a missing image is retained, so that reading it fails and
 * is counted as an error.
 */
export function pairNumberedFiles(
  directory: string,
  depths: NumberedFiles,
  colors: NumberedFiles,
  framesPerS = DEFAULT_FRAMES_PER_S,
): FrameFiles[] {
  if (depths.size === 0) throw new UserError(`${directory} contains no depth images`);
  if (colors.size === 0) throw new UserError(`${directory} contains no color images`);
  const getPath = (files: NumberedFiles, number: number): string => {
    const [sibling] = files.values();
    return files.get(number) ?? sibling.replace(/\d+(?=\D*$)/, (digits) => `${number}`.padStart(digits.length, '0'));
  };
  return [...new Set([...depths.keys(), ...colors.keys()])]
    .sort((a, b) => a - b)
    .map((number) => ({
      stampS: number / framesPerS,
      depthPath: getPath(depths, number),
      colorPath: getPath(colors, number),
    }));
}

/** Whether a row-major 3 x 4 or 4 x 4 matrix is a rigid transform. */
export function isRigidMatrix(matrix: readonly number[]): boolean {
  const [x, y, z] = [0, 4, 8].map((offset) => matrix.slice(offset, offset + 3) as Vec3);
  const orthonormalityError = Math.max(
    vec3.distance(vec3.cross([0, 0, 0], x, y), z),
    ...[x, y, z].map((axis) => Math.abs(vec3.length(axis) - 1)),
  );
  return matrix.every(Number.isFinite) && orthonormalityError <= 0.02 && Math.hypot(...matrix.slice(12, 15)) <= 1e-4;
}

/** Returns undefined for a non-finite matrix, which is how ScanNet marks tracking loss. */
async function readPose(path: string): Promise<Pose | undefined> {
  const rows = await readMatrix(path);
  if (!rows.flat().every(Number.isFinite)) return undefined;
  if (rows[0].length !== 4 || !isRigidMatrix(rows.flat())) {
    throw new UserError(`${path} does not contain a rigid transform`);
  }
  return createPoseFromRowMajor(rows.flat());
}

/** Reads one `worldFromCamera` matrix per file. Invalid files are skipped with a warning. */
export async function readNumberedPoses(files: NumberedFiles, reporter: Reporter): Promise<StampedPose[]> {
  const poses: StampedPose[] = [];
  const errors: string[] = [];
  for (const [number, path] of files) {
    const pose = await readPose(path).catch((error: unknown) => void errors.push(getErrorMessage(error)));
    if (pose) poses.push({ stampS: number / DEFAULT_FRAMES_PER_S, pose });
  }
  if (errors.length > 0) reporter.warn(`skipped ${errors.length} of ${files.size} poses: ${errors[0]}`);
  return poses;
}

/** Reads one pose matrix per frame. If the poses cannot be matched to `frames`, warns and returns none. */
export async function readIndexedPoses(
  path: string,
  frames: readonly FrameFiles[],
  reporter: Reporter,
): Promise<StampedPose[]> {
  try {
    const { trajectory, unstampedRowCount: poseCount } = await readTrajectoryFile(path, reporter);
    const poses = trajectory.toStampedPoses();
    if (poseCount === undefined) throw new UserError(`${path} contains stamped poses, not pose matrices`);
    if (poseCount === frames.length)
      return poses.map(({ stampS: index, pose }) => ({ stampS: frames[index].stampS, pose }));
    // A subset of the images keeps its original numbers, which index the full trajectory.
    const numbers = frames.map(({ depthPath }) => Number(/(\d+)\D*$/.exec(basename(depthPath))?.[1]));
    const [first, last] = [numbers[0], numbers.at(-1)!];
    const isOneBased = last === poseCount && first > 0;
    const isSubset =
      numbers.every((number, index) => index === 0 || number > numbers[index - 1]) && (isOneBased || last < poseCount);
    if (!isSubset) throw new UserError(`${path} contains ${poseCount} poses for ${frames.length} frames`);
    if (!isOneBased && first > 0)
      reporter.warn(
        `${path} contains ${poseCount} poses for frames ${first} to ${last}; assuming that its first pose is that of frame 0`,
      );
    const posesByIndex = new Map(poses.map(({ stampS: index, pose }) => [index, pose]));
    return frames.flatMap(({ stampS }, index) => {
      const pose = posesByIndex.get(numbers[index] - Number(isOneBased));
      return pose ? [{ stampS, pose }] : [];
    });
  } catch (error) {
    if (!isUserError(error)) throw error;
    reporter.warn(`continuing without the source's poses: ${error.message}`);
    return [];
  }
}

export async function readIntrinsics(path: string): Promise<IntrinsicsTuple> {
  const [[fx, , cx], [, fy, cy]] = await readMatrix(path);
  if (![fx, fy, cx, cy].every((value) => Number.isFinite(value) && value > 0)) {
    throw new UserError(`${path} is not a camera matrix: fx, fy, cx and cy are ${[fx, fy, cx, cy].join(', ')}`);
  }
  return [fx, fy, cx, cy];
}
