import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import type { Camera } from '../../core/geometry/camera.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { ImageDirectory, IntrinsicsTuple } from './image-directory.js';
import { indexFilesByNumber, pairNumberedFiles, readIntrinsics, readNumberedPoses } from './numbered-frames.js';

const KINECT_DEPTH: IntrinsicsTuple = [585, 585, 320, 240];
const KINECT_COLOR_FOCAL_LENGTH = 525;
const INTRINSICS_FILE = 'camera-intrinsics.txt';

export function isSevenScenesDirectory(names: readonly string[]): boolean {
  return names.some((name) => /^frame-\d+\.(color|depth|pose)\./i.test(name));
}

/**
 * The 7-Scenes Kinect is unregistered, with a wider color field of view. Other cameras stored in this layout are
 * registered.
 */
function getColorCropFraction({ width, fx, fy }: Camera): number {
  const isKinect = [fx, fy].every((focalLength) => Math.abs((focalLength * 640) / width - KINECT_DEPTH[0]) < 0.01);
  return isKinect ? KINECT_COLOR_FOCAL_LENGTH / KINECT_DEPTH[0] : 1;
}

export async function describeSevenScenesDirectory(
  path: string,
  names: readonly string[],
  reporter: Reporter,
): Promise<ImageDirectory> {
  const listFiles = (pattern: RegExp) => indexFilesByNumber(path, names, pattern);
  return {
    kind: '7-Scenes folder',
    path,
    frames: pairNumberedFiles(
      path,
      listFiles(/^frame-(\d+)\.depth\.png$/i),
      listFiles(/^frame-(\d+)\.color\.(jpe?g|png)$/i),
    ),
    depthUnitsPerM: 1000,
    poses: await readNumberedPoses(listFiles(/^frame-(\d+)\.pose\.txt$/i), reporter),
    worldUp: 'unknown',
    getColorCropFraction,
    findIntrinsics() {
      // 3DMatch's copies store one intrinsics file next to their seq-NN directories.
      const directories = /^seq-\d+$/.test(basename(resolve(path))) ? [path, join(path, '..')] : [path];
      const file = directories.map((directory) => join(directory, INTRINSICS_FILE)).find(existsSync);
      return file ? readIntrinsics(file) : KINECT_DEPTH;
    },
  };
}
