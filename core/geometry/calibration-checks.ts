// Checks of a camera's calibration against its images. Every source of frames uses these.
import { resizeCamera, type Camera } from './camera.js';
import { UserError } from '../runtime/errors.js';
import type { Reporter } from '../runtime/reporter.js';

export type ImageSize = Pick<Camera, 'width' | 'height'>;
export type PinholeParameters = readonly [fx: number, fy: number, cx: number, cy: number];

const MAX_SIDE_PX = 16384;
const MAX_ASPECT_RATIO = 16;
/** As multiples of the image's side: fields of view from 175 degrees down to 0.05 degrees. */
const FOCAL_LENGTH_RANGE = { min: 0.02, max: 1000 };
/**
 * Maximum distance of the principal point from the image center, as a fraction of the width and of the height.
 * An Azure Kinect's depth camera reaches 0.1 in y. Intrinsics for 640 x 480 on 848 x 480 images give 0.12 in x.
 */
const MAX_PRINCIPAL_POINT_OFFSET = { x: 0.1, y: 0.12 };
/** The same for `--intrinsics`, which may describe an off-center crop. */
const MAX_PROVIDED_PRINCIPAL_POINT_OFFSET = { x: 0.4, y: 0.4 };
/** Relative. ScanNet's 1296 x 968 color and 640 x 480 depth differ by 0.004. */
const ASPECT_RATIO_TOLERANCE = 0.02;
/** As a fraction of the focal length. Autofocus and self-calibration stay below it. */
const DRIFT_TOLERANCE = 0.03;

export const INTRINSICS_HINT = "Give the depth images' intrinsics with --intrinsics FX,FY,CX,CY";

const roundToThousandths = (value: number): number => Number(value.toFixed(3));
export const formatSize = ({ width, height }: ImageSize): string => `${width} x ${height}`;
/** Formats the intrinsics in the syntax of `--intrinsics`. */
export const formatIntrinsics = ({ fx, fy, cx, cy }: Camera): string => [fx, fy, cx, cy].map(roundToThousandths).join();
export const hasSameSize = (a: ImageSize, b: ImageSize): boolean => a.width === b.width && a.height === b.height;

/** False for a size or focal length outside the limits, such as a focal length in millimeters or a normalized one. */
export function isPlausibleCamera({ width, height, fx, fy, cx, cy }: Camera): boolean {
  const isAxisValid = (sidePx: number, otherSidePx: number, focalLengthPx: number, centerPx: number) =>
    sidePx >= 1 &&
    sidePx <= Math.min(MAX_SIDE_PX, MAX_ASPECT_RATIO * otherSidePx) &&
    focalLengthPx >= FOCAL_LENGTH_RANGE.min * sidePx &&
    focalLengthPx <= FOCAL_LENGTH_RANGE.max * sidePx &&
    Math.abs(centerPx - sidePx / 2) <= MAX_SIDE_PX;
  return isAxisValid(width, height, fx, cx) && isAxisValid(height, width, fy, cy);
}

/**
 * Whether the principal point is within `maxOffset` of the image center, plus 0.5 px, since calibrations put pixel
 * centers at either integer or half-integer coordinates.
 */
export function isPrincipalPointCentered(
  { width, height, cx, cy }: Camera,
  maxOffset = MAX_PRINCIPAL_POINT_OFFSET,
): boolean {
  const isAxisCentered = (sidePx: number, centerPx: number, maxFraction: number) =>
    Math.abs(centerPx - (sidePx - 1) / 2) <= maxFraction * sidePx + 0.5;
  return isAxisCentered(width, cx, maxOffset.x) && isAxisCentered(height, cy, maxOffset.y);
}

export function hasSameAspectRatio(a: ImageSize, b: ImageSize): boolean {
  return Math.abs(Math.log((a.width * b.height) / (a.height * b.width))) <= ASPECT_RATIO_TOLERANCE;
}

/** Whether two calibrations of one camera agree, after scaling `a` to the size of `b`. */
export function isSameCalibration(a: Camera, b: Camera): boolean {
  const scaled = resizeCamera(a, b.width, b.height);
  return (['fx', 'fy', 'cx', 'cy'] as const).every((key) => Math.abs(scaled[key] - b[key]) <= DRIFT_TOLERANCE * b.fx);
}

const describePrincipalPoint = (camera: Camera, origin: string): string =>
  `the principal point of ${origin} is (${roundToThousandths(camera.cx)}, ${roundToThousandths(camera.cy)}), ` +
  `but the center of a ${formatSize(camera)} image is (${camera.width / 2}, ${camera.height / 2})`;

/** Throws unless `camera`, which `origin` states, is plausible for images of its own size. */
export function checkIntrinsics(camera: Camera, origin: string): void {
  if (!isPlausibleCamera(camera)) {
    throw new UserError(
      `the intrinsics of ${origin} (${formatIntrinsics(camera)}) are not valid for ${formatSize(camera)} images. ${INTRINSICS_HINT}`,
    );
  }
  if (isPrincipalPointCentered(camera)) return;
  throw new UserError(
    `${describePrincipalPoint(camera, origin)}, so the calibration is probably for another image size. ${INTRINSICS_HINT}`,
  );
}

/** Scales `camera` to `imageSize`. Throws if the aspect ratios differ, since the images may then be cropped or stretched. */
export function scaleCalibration(camera: Camera, imageSize: ImageSize, origin: string, imageName: string): Camera {
  if (hasSameSize(camera, imageSize)) return camera;
  if (hasSameAspectRatio(camera, imageSize)) return resizeCamera(camera, imageSize.width, imageSize.height);
  throw new UserError(
    `${origin} is for ${formatSize(camera)} images, but those of ${imageName} are ${formatSize(imageSize)}, which is another aspect ratio. ${INTRINSICS_HINT}`,
  );
}

/** The camera of `--intrinsics`. That flag overrides a source's calibration, so only impossible values are errors. */
export function createProvidedCamera(
  [fx, fy, cx, cy]: PinholeParameters,
  { width, height }: ImageSize,
  reporter: Pick<Reporter, 'warn'>,
): Camera {
  const camera = { width, height, fx, fy: Math.abs(fy), cx, cy };
  const requirement = 'It must be in pixels of the depth images';
  if (!isPlausibleCamera(camera)) {
    throw new UserError(
      `--intrinsics ${formatIntrinsics(camera)} is not valid for ${formatSize(camera)} images. ${requirement}`,
    );
  }
  const message = `${describePrincipalPoint(camera, '--intrinsics')}. ${requirement}`;
  if (!isPrincipalPointCentered(camera, MAX_PROVIDED_PRINCIPAL_POINT_OFFSET)) throw new UserError(message);
  if (!isPrincipalPointCentered(camera)) reporter.warn(message);
  return camera;
}

/**
 * For color and depth that share one calibration, and therefore must have one field of view.
 * Different aspect ratios are an error, unless `--intrinsics` has declared the images registered.
 */
export function checkSharedView(
  sizes: { readonly color: ImageSize; readonly depth: ImageSize },
  hasProvidedIntrinsics: boolean,
  origin: string,
  reporter: Pick<Reporter, 'warn'>,
): void {
  if (hasSameAspectRatio(sizes.color, sizes.depth)) return;
  const mismatch = `the color images of ${origin} are ${formatSize(sizes.color)} and the depth images ${formatSize(sizes.depth)}, which is another aspect ratio`;
  if (hasProvidedIntrinsics) return reporter.warn(`${mismatch}; --intrinsics declares one view, so color is stretched`);
  throw new UserError(
    `${mismatch}, so depth is probably not registered to color. If both do show one field of view, give --intrinsics FX,FY,CX,CY`,
  );
}
