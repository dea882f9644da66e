import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { MISSING_INTRINSICS_HINT, listDirectory, openImageDirectory, type ImageDirectory } from '../image-directory.js';
import {
  DEFAULT_FRAMES_PER_S,
  indexFilesByNumber,
  pairNumberedFiles,
  readIntrinsics,
  readNumberedPoses,
} from '../numbered-frames.js';
import type { Source, SourceOptions } from '../../source.js';
import { hasImageDirectories, type ScanFiles } from './scan.js';
import { openSensFile } from './sens.js';

/** Name of the intrinsics file in `scannet_frames_25k`, which differs from the exporter's. */
export const FRAMES_25K_INTRINSICS = 'intrinsics_depth.txt';

/** A scan's images and poses. No file handle stays open. */
export interface ScanFrames {
  readonly source: Source;
  /** Frame numbers in the complete scan, which are also the names of the label images. */
  readonly frameNumbers: readonly number[];
}

async function describeImageDirectories({ directory, names }: ScanFiles, reporter: Reporter): Promise<ImageDirectory> {
  const listNumberedFiles = async (name: string, pattern: RegExp) =>
    indexFilesByNumber(
      join(directory, name),
      names.includes(name) ? await listDirectory(join(directory, name)) : [],
      pattern,
    );
  const is25k = names.includes(FRAMES_25K_INTRINSICS);
  return {
    kind: is25k ? 'ScanNet frames_25k folder' : 'ScanNet folder',
    path: directory,
    frames: pairNumberedFiles(
      directory,
      await listNumberedFiles('depth', /^(\d+)\.png$/i),
      await listNumberedFiles('color', /^(\d+)\.(jpe?g|png)$/i),
    ),
    depthUnitsPerM: 1000,
    poses: await readNumberedPoses(await listNumberedFiles('pose', /^(\d+)\.txt$/i), reporter),
    findIntrinsics() {
      const file = join(directory, is25k ? FRAMES_25K_INTRINSICS : 'intrinsic/intrinsic_depth.txt');
      if (existsSync(file)) return readIntrinsics(file);
      throw new UserError(`${file} is missing, so the intrinsics are unknown. ${MISSING_INTRINSICS_HINT}`);
    },
  };
}

/** Prefers the `.sens` file, since exported images are often only a subset of the frames. */
export async function openScanFrames(
  scan: ScanFiles,
  options: SourceOptions,
  reporter: Reporter,
): Promise<ScanFrames | undefined> {
  if (scan.sensPath) {
    const source = await openSensFile(scan.sensPath, options, reporter);
    return { source, frameNumbers: [...source.stampsS.keys()] };
  }
  if (!hasImageDirectories(scan.names)) return undefined;
  const source = await openImageDirectory(await describeImageDirectories(scan, reporter), options, reporter);
  return { source, frameNumbers: source.stampsS.map((stampS) => Math.round(stampS * DEFAULT_FRAMES_PER_S)) };
}
