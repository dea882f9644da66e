// Replica's rendered sequences, as NICE-SLAM distributes them.
import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { readPly } from '../../core/io/ply.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { MIB, readJson } from '../../core/io/text-file.js';
import { scaleIntrinsics } from './calibration-file.js';
import { listDirectory, type ImageDirectory } from './image-directory.js';
import { indexFilesByNumber, pairNumberedFiles, readIndexedPoses } from './numbered-frames.js';

const CAMERA_FILE = 'cam_params.json';
const positive = z.number().positive();
const CAMERA_PARAMETERS = z.object({
  camera: z.object({
    w: z.int().positive(),
    h: z.int().positive(),
    fx: positive,
    fy: positive,
    cx: z.number(),
    cy: z.number(),
    scale: positive,
  }),
});
/** The values of the distributed `cam_params.json`, for a scene that was copied without it. */
const PUBLISHED_CAMERA = { w: 1200, h: 680, fx: 600, fy: 600, cx: 599.5, cy: 339.5, scale: 6553.5 };

export const isReplicaScene = (names: readonly string[]): boolean =>
  names.includes('results') && (names.includes('traj.txt') || names.includes(CAMERA_FILE));

export async function describeReplicaScene(
  path: string,
  names: readonly string[],
  reporter: Reporter,
): Promise<ImageDirectory> {
  const imageDirectory = join(path, 'results');
  const imageNames = await listDirectory(imageDirectory);
  const frames = pairNumberedFiles(
    imageDirectory,
    indexFilesByNumber(imageDirectory, imageNames, /^depth(\d{1,8})\.png$/i),
    indexFilesByNumber(imageDirectory, imageNames, /^frame(\d{1,8})\.(jpe?g|png)$/i),
  );
  const findFile = (name: string) => [resolve(path, name), resolve(path, '..', name)].find(existsSync);
  const [cameraPath, meshPath] = [CAMERA_FILE, `${basename(resolve(path))}_mesh.ply`].map(findFile);
  if (!cameraPath) reporter.warn(`${path} has no ${CAMERA_FILE} in or beside it; using Replica's published camera`);
  const { w, h, fx, fy, cx, cy, scale } = cameraPath
    ? (await readJson(cameraPath, CAMERA_PARAMETERS, MIB)).camera
    : PUBLISHED_CAMERA;
  return {
    kind: 'Replica scene',
    path,
    frames,
    depthUnitsPerM: scale,
    poses: names.includes('traj.txt') ? await readIndexedPoses(join(path, 'traj.txt'), frames, reporter) : [],
    findIntrinsics: (depthSize) =>
      scaleIntrinsics(
        cameraPath ?? "Replica's published camera",
        { width: w, height: h, fx, fy, cx, cy },
        depthSize,
        reporter,
      ),
    readUnlabelledSurface: meshPath ? () => readPly(meshPath) : undefined,
  };
}
