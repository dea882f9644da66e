// The directory layout of Open3D's recorders and of its reconstruction system.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { MIB, readJson } from '../../core/io/text-file.js';
import { parseCameraMatrix, scaleIntrinsics } from './calibration-file.js';
import { MISSING_INTRINSICS_HINT, listDirectory, type ImageDirectory } from './image-directory.js';
import { pairImageFiles, type ImageListing } from './image-pairing.js';
import { DEFAULT_FRAMES_PER_S, readIndexedPoses } from './numbered-frames.js';

/** In Open3D's search order. */
const COLOR_DIRECTORIES = ['image', 'rgb', 'color'];
const INTRINSIC_FILES = ['camera_intrinsic.json', 'intrinsic.json'];
const TRAJECTORY_FILES = ['scene/trajectory.log', 'trajectory.log'];
const COLOR_FILE = /^[^.].*\.(jpe?g|png)$/i;
const DEPTH_FILE = /^[^.].*\.png$/i;

const CALIBRATION = z.object({
  width: z.int().positive(),
  height: z.int().positive(),
  intrinsic_matrix: z.array(z.number()).length(9),
  depth_scale: z.number().positive().optional(),
  fps: z.number().min(0.001).max(10_000).optional(),
});
/** Settings of the reconstruction system, which the Azure Kinect reader writes next to the images. */
const CONFIG = z.object({ depth_scale: z.number().positive().optional() });

export const isOpen3dDirectory = (names: readonly string[]): boolean =>
  names.includes('depth') &&
  // ScanNet's export has color/ and depth/ too.
  !names.includes('pose') &&
  (names.includes('image') ||
    (COLOR_DIRECTORIES.some((name) => names.includes(name)) && INTRINSIC_FILES.some((name) => names.includes(name))));

async function listImages(directory: string, pattern: RegExp): Promise<ImageListing> {
  return { directory, names: (await listDirectory(directory)).filter((name) => pattern.test(name)) };
}

export async function describeOpen3dDirectory(
  path: string,
  names: readonly string[],
  reporter: Reporter,
): Promise<ImageDirectory> {
  const findFile = (candidates: readonly string[]) => candidates.map((name) => join(path, name)).find(existsSync);
  const [calibrationPath, configPath, trajectoryPath] = [INTRINSIC_FILES, ['config.json'], TRAJECTORY_FILES].map(
    findFile,
  );
  const calibration = calibrationPath ? await readJson(calibrationPath, CALIBRATION, MIB) : undefined;
  const config = configPath && !calibration?.depth_scale ? await readJson(configPath, CONFIG, MIB) : undefined;
  const colorName = COLOR_DIRECTORIES.find((name) => names.includes(name))!;
  const frames = pairImageFiles(
    path,
    await listImages(join(path, 'depth'), DEPTH_FILE),
    await listImages(join(path, colorName), COLOR_FILE),
    calibration?.fps ?? DEFAULT_FRAMES_PER_S,
  );
  return {
    kind: 'Open3D recording',
    path,
    frames,
    depthUnitsPerM: calibration?.depth_scale ?? config?.depth_scale ?? 1000,
    poses: trajectoryPath ? await readIndexedPoses(trajectoryPath, frames, reporter) : [],
    worldUp: 'unknown',
    findIntrinsics(depthSize, colorSize) {
      if (!calibration) {
        throw new UserError(
          `${path} has no ${INTRINSIC_FILES.join(' or ')}, so the intrinsics are unknown. ${MISSING_INTRINSICS_HINT}`,
        );
      }
      // Open3D's recorders register depth to color, so both images have the same size.
      if (colorSize && (colorSize.width !== depthSize.width || colorSize.height !== depthSize.height)) {
        throw new UserError(
          `${path} has color images of ${colorSize.width} x ${colorSize.height} and depth images of ${depthSize.width} x ${depthSize.height}, so depth may not be registered to color. If both have the same field of view, specify the depth image's intrinsics with --intrinsics FX,FY,CX,CY.`,
        );
      }
      const camera = parseCameraMatrix(calibrationPath!, calibration.intrinsic_matrix, calibration);
      return scaleIntrinsics(calibrationPath!, camera, depthSize, reporter);
    },
  };
}
