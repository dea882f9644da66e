// The "EXR + JPG" export of the Record3D app for iPhone and iPad.
import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { composePoses, createPose, type Pose, type Vec3 } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { MIB, readJson } from '../../core/io/text-file.js';
import { parseCameraMatrix, scaleIntrinsics } from './calibration-file.js';
import { listDirectory, type ImageDirectory } from './image-directory.js';
import { indexFilesByNumber, pairNumberedFiles } from './numbered-frames.js';

/** ARKit's camera has y up and z backward. */
const ARKIT_CAMERA_FROM_OPTICAL: Pose = { translation: [0, 0, 0], rotation: [1, 0, 0, 0] };

/** qx, qy, qz, qw, x, y, z. */
const POSE = z
  .array(z.number())
  .length(7)
  .refine((values) => Math.abs(Math.hypot(...values.slice(0, 4)) - 1) < 0.1, 'expected a unit quaternion first');

/** `K` is the camera matrix of a `w` x `h` color image. */
const METADATA = z.object({
  w: z.int().positive(),
  h: z.int().positive(),
  K: z.array(z.number()).length(9),
  fps: z.number().min(0.001).max(10_000),
  poses: z.array(POSE).default([]),
  frameTimestamps: z
    .array(z.number())
    .refine((stamps) => stamps.every((stamp, index) => !(stamp <= stamps[index - 1])), 'expected increasing values')
    .default([]),
});

export const isRecord3dExport = (names: readonly string[]): boolean =>
  ['metadata.json', 'rgb', 'depth'].every((name) => names.includes(name));

export const isRecord3dArchive = (path: string): boolean => /\.r3d$/i.test(path);

export const isExtractedRecord3dArchive = (names: readonly string[]): boolean =>
  names.includes('metadata') && names.includes('rgbd');

export function rejectRecord3dArchive(path: string): never {
  throw new UserError(
    `${path} is in Record3D's native .r3d format, whose LZFSE-compressed depth is not supported. In Record3D, export the recording as "EXR + JPG sequence" and name the directory that holds metadata.json`,
  );
}

export async function describeRecord3dExport(path: string): Promise<ImageDirectory> {
  const metadataPath = join(path, 'metadata.json');
  const { w, h, K, fps, poses, frameTimestamps } = await readJson(metadataPath, METADATA, 64 * MIB);
  const listImages = async (name: string, pattern: RegExp) =>
    indexFilesByNumber(join(path, name), await listDirectory(join(path, name)), pattern);
  const depths = await listImages('depth', /^(\d{1,8})\.exr$/i);
  const colors = await listImages('rgb', /^(\d{1,8})\.(jpe?g|png)$/i);
  // With a frame rate of 1 Hz, `stampS` is the frame number.
  const numberedFrames = pairNumberedFiles(path, depths, colors, 1);
  const lastNumber = numberedFrames.at(-1)!.stampS;
  for (const [key, { length }] of Object.entries({ poses, frameTimestamps })) {
    if (length > 0 && length <= lastNumber) {
      throw new UserError(`${metadataPath} has ${length} ${key}, but the images are numbered up to ${lastNumber}`);
    }
  }
  const getStampS = (frameNumber: number) => frameTimestamps.at(frameNumber) ?? frameNumber / fps;
  return {
    kind: 'Record3D export',
    path,
    frames: numberedFrames.map((frame) => ({ ...frame, stampS: getStampS(frame.stampS) })),
    depthUnitsPerM: 1,
    poses: poses.slice(0, lastNumber + 1).map(([qx, qy, qz, qw, ...translation], frameNumber) => ({
      stampS: getStampS(frameNumber),
      pose: composePoses(createPose(translation as Vec3, [qx, qy, qz, qw]), ARKIT_CAMERA_FROM_OPTICAL),
    })),
    worldUp: [0, 1, 0],
    // Depth is registered to color at a lower resolution, so scaling is expected and gives no warning.
    findIntrinsics: (depthSize) =>
      scaleIntrinsics(
        metadataPath,
        parseCameraMatrix(metadataPath, K, { width: w, height: h }),
        depthSize,
        SILENT_REPORTER,
      ),
  };
}
