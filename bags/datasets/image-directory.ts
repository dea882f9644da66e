import { readdir, readFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Sharp } from 'sharp';
import {
  checkIntrinsics,
  checkSharedView,
  createProvidedCamera,
  formatSize,
  hasSameAspectRatio,
  isPrincipalPointCentered,
  isPlausibleCamera,
} from '../../core/geometry/calibration-checks.js';
import { resizeCamera, type Camera } from '../../core/geometry/camera.js';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { isExr, readExrDepth, readExrSize } from '../../core/io/exr.js';
import { convertDepthToMeters, type DepthImage } from '../../core/geometry/frame.js';
import { decodeColorImage, decodeScalarImage, toSharpImage, readImageSize } from '../../core/io/images.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { detectImageFormat } from '../../msgs/compressed-images.js';
import { Undistorter, type Distortion } from '../../core/geometry/distortion.js';
import type { EncodedFrame, Source, SourceOptions } from '../source.js';

export interface FrameFiles {
  readonly stampS: number;
  readonly depthPath: string;
  readonly colorPath: string;
}

export type IntrinsicsTuple = NonNullable<SourceOptions['intrinsics']>;

/** Description of a data set directory with one color file and one depth file per frame. */
export interface ImageDirectory extends Pick<
  Source,
  'kind' | 'poses' | 'worldUp' | 'readSurface' | 'readUnlabelledSurface'
> {
  readonly path: string;
  /** Non-empty, sorted by timestamp. */
  readonly frames: readonly FrameFiles[];
  readonly depthUnitsPerM: number;
  /** Called only if `SourceOptions.intrinsics` is not set. */
  readonly findIntrinsics: (
    depthSize: ImageSizes['depth'],
    colorSize?: ImageSizes['color'],
  ) => IntrinsicsTuple | Promise<IntrinsicsTuple>;
  /** Distortion of the camera that `findIntrinsics` describes and that depth is registered to. */
  readonly distortion?: Distortion;
  /** Fraction of the color image's width and height, centered, that the depth image covers. Defaults to 1. */
  readonly getColorCropFraction?: (camera: Camera) => number;
}

export const MISSING_INTRINSICS_HINT = 'Specify them with --intrinsics FX,FY,CX,CY.';

/** Large enough for a majority vote over a few corrupt frames, small enough to reject an invalid source quickly. */
const PROBED_FRAME_COUNT = 7;
const VGA = { width: 640, height: 480 };

export async function listDirectory(path: string): Promise<string[]> {
  const names = await readdir(path).catch((error: unknown) => {
    throw new UserError(`cannot read ${path}: ${getErrorMessage(error)}`);
  });
  return names.sort();
}

async function readDepthImage(path: string, unitsPerM: number): Promise<DepthImage> {
  if (isExr(path)) return readExrDepth(path, unitsPerM);
  const units = await decodeScalarImage(path);
  if (units.bits !== 16) throw new UserError(`cannot use ${path}: it has 8 bits per pixel; depth requires 16`);
  return convertDepthToMeters(units, unitsPerM);
}

interface ImageSizes {
  readonly depth: { readonly width: number; readonly height: number };
  readonly color: ImageSizes['depth'];
}

/**
 * Returns the most common image sizes among evenly spaced frames. Decoding is slow, so only frames up to the first
 * valid one are decoded.
 */
async function probeSizes({ path, frames }: ImageDirectory): Promise<ImageSizes> {
  const probeIndices = Array.from({ length: PROBED_FRAME_COUNT }, (_, i) =>
    Math.floor((i * frames.length) / PROBED_FRAME_COUNT),
  );
  const errors: unknown[] = [];
  const probes: (FrameFiles & { sizes: ImageSizes })[] = [];
  for (const frame of new Set(probeIndices.map((index) => frames[index]))) {
    await Promise.all([
      (isExr(frame.depthPath) ? readExrSize : readImageSize)(frame.depthPath),
      readImageSize(frame.colorPath),
    ]).then(
      ([depth, color]) => probes.push({ ...frame, sizes: { depth, color } }),
      (error: unknown) => errors.push(error),
    );
  }
  const countVotes = (sizes: ImageSizes) => probes.filter((other) => isDeepStrictEqual(other.sizes, sizes)).length;
  for (const { depthPath, colorPath, sizes } of probes.toSorted((a, b) => countVotes(b.sizes) - countVotes(a.sizes))) {
    try {
      await Promise.all([readDepthImage(depthPath, 1), decodeColorImage(colorPath)]);
      return sizes;
    } catch (error) {
      errors.push(error);
    }
  }
  throw new UserError(`found no usable frame in ${path}: ${getErrorMessage(errors[0])}`);
}

/**
 * Returns the camera for depth images of the given size, from `options.intrinsics` or else `findIntrinsics`, validated
 * against that size. Resized copies of data sets keep the intrinsics of their 640 x 480 originals; this is detected
 * from the principal point, and the intrinsics are rescaled.
 */
export async function resolveSourceCamera(
  path: string,
  { width, height }: ImageSizes['depth'],
  options: SourceOptions,
  findIntrinsics: ImageDirectory['findIntrinsics'],
  reporter: Reporter,
): Promise<Camera> {
  if (options.intrinsics) return createProvidedCamera(options.intrinsics, { width, height }, reporter);
  const [fx, fy, cx, cy] = await findIntrinsics({ width, height });
  if (!(fx > 0 && fy > 0)) throw new UserError(`${path} specifies no focal length. ${MISSING_INTRINSICS_HINT}`);
  const camera = { width, height, fx, fy, cx, cy };
  const vgaCamera = { ...camera, ...VGA };
  if (
    !isPrincipalPointCentered(camera) &&
    isPrincipalPointCentered(vgaCamera) &&
    isPlausibleCamera(vgaCamera) &&
    hasSameAspectRatio(vgaCamera, camera)
  ) {
    reporter.info(`scaled the intrinsics of ${path} from ${formatSize(VGA)} to its ${formatSize(camera)} images`);
    return resizeCamera(vgaCamera, width, height);
  }
  checkIntrinsics(camera, path);
  return camera;
}

export async function openImageDirectory(
  directory: ImageDirectory,
  options: SourceOptions,
  reporter: Reporter,
): Promise<Source> {
  const { kind, frames, poses, worldUp, readSurface, readUnlabelledSurface: readUnlabeledSurface } = directory;
  const sizes = await probeSizes(directory);
  const { width, height } = sizes.depth;
  const findIntrinsics = (size: ImageSizes['depth']) => directory.findIntrinsics(size, sizes.color);
  const camera = await resolveSourceCamera(directory.path, sizes.depth, options, findIntrinsics, reporter);
  checkSharedView(sizes, options.intrinsics !== undefined, directory.path, reporter);

  const distortion = options.intrinsics || options.rectified ? undefined : directory.distortion;
  const undistorter = new Undistorter({ ...camera, distortion });

  const fraction = directory.getColorCropFraction?.(camera) ?? 1;
  const left = Math.round((sizes.color.width * (1 - fraction)) / 2);
  const top = Math.round((sizes.color.height * (1 - fraction)) / 2);
  const crop = { left, top, width: sizes.color.width - 2 * left, height: sizes.color.height - 2 * top };
  const resizeToDepth = (image: Sharp) =>
    (fraction < 1 ? image.extract(crop) : image).resize(width, height, { fit: 'fill', kernel: 'linear' });

  const croppedCamera = resizeCamera(camera, crop.width, crop.height);
  const colorCamera =
    fraction < 1
      ? { ...croppedCamera, ...sizes.color, cx: croppedCamera.cx + left, cy: croppedCamera.cy + top }
      : undefined;

  async function readDepth(path: string): Promise<DepthImage> {
    const depth = await readDepthImage(path, options.depthUnitsPerM ?? directory.depthUnitsPerM);
    if (depth.width !== width || depth.height !== height) {
      throw new UserError(
        `cannot use ${path}: it is ${depth.width} x ${depth.height}, and the other depth images are ${width} x ${height}`,
      );
    }
    return depth;
  }

  async function readStoredColor(path: string): Promise<EncodedFrame['color']> {
    const bytes = await readFile(path).catch((error: unknown) => {
      throw new UserError(`cannot read ${path}: ${getErrorMessage(error)}`);
    });
    const format = detectImageFormat(bytes);
    if (format) return { format, bytes, camera: colorCamera };
    return {
      format: 'png',
      bytes: await toSharpImage(await decodeColorImage(path))
        .png()
        .toBuffer(),
      camera: colorCamera,
    };
  }

  return {
    kind,
    camera,
    stampsS: frames.map(({ stampS }) => stampS),
    poses,
    worldUp,
    readSurface,
    readUnlabelledSurface: readUnlabeledSurface,
    async readFrame(index) {
      const { stampS, depthPath, colorPath } = frames[index];
      const [depth, color] = await Promise.all([readDepth(depthPath), decodeColorImage(colorPath, resizeToDepth)]);
      return { stampS, camera, color: undistorter.undistortColor(color), depth: undistorter.undistortDepth(depth) };
    },
    async readEncoded(index) {
      const { depthPath, colorPath } = frames[index];
      const [depth, color] = await Promise.all([readDepth(depthPath), readStoredColor(colorPath)]);
      return { color, depth, distortion };
    },
    close() {},
  };
}
