// Resolves the calibration of a color and a depth image from their camera's messages, for bags and live graphs alike.
import {
  checkIntrinsics,
  checkSharedView,
  createProvidedCamera,
  formatIntrinsics,
  formatSize,
  hasSameSize,
  INTRINSICS_HINT,
  scaleCalibration,
  type ImageSize,
  type PinholeParameters,
} from '../core/geometry/calibration-checks.js';
import { hasSameView, resizeCamera } from '../core/geometry/camera.js';
import { UserError } from '../core/runtime/errors.js';
import type { CameraModel } from '../core/geometry/distortion.js';
import { BODY_FROM_OPTICAL, computePoseDistance, IDENTITY, invertPose, type Pose } from '../core/geometry/pose.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { RgbdCalibration } from '../core/geometry/rgbd-registration.js';
import type { TransformTree } from '../core/geometry/transform-tree.js';
import { isNamedRaw, isNamedRectified, isNamedRegistered, isNamedRegisteredToColor } from './camera-names.js';
import { normalizeFrameId } from './camera-streams.js';
import type { CameraTopics } from './camera-topics.js';
import { fromCameraInfo, toCameraModel } from './cameras.js';
import type { RealSenseMetadata } from './realsense-sdk.js';
import type { CameraInfo, ImageMessage } from './standard.js';

/** The settings that override what a camera states. */
export interface CalibrationOverrides {
  readonly intrinsics?: PinholeParameters;
  readonly rectified?: boolean;
  readonly depthUnitsPerM?: number;
}

/** What a bag or a live graph states about one camera. */
export interface CameraMetadata {
  readonly topics: CameraTopics;
  /** The messages of `topics.color.info` and `topics.depth.info`. */
  readonly colorInfo: CameraInfo | undefined;
  readonly depthInfo: CameraInfo | undefined;
  readonly transforms: TransformTree;
  readonly sdk: RealSenseMetadata;
  /** The images come from the semfuse player, whose source has validated and registered them. */
  readonly isPrevalidated?: boolean;
}

export interface ImagePair {
  readonly color: ImageMessage;
  readonly depth: ImageMessage;
}

type Role = keyof ImagePair;

const COINCIDENCE_TOLERANCE = { distanceM: 0.001, angleRad: 0.002 };
const SAME_VIEW_TOLERANCE_PX = 0.5;

const FULL_SENSOR = { x_offset: 0, y_offset: 0, width: 0, height: 0, do_rectify: false };

const resizeCameraModel = (cameraModel: CameraModel, size: ImageSize): CameraModel =>
  hasSameSize(cameraModel, size)
    ? cameraModel
    : { ...cameraModel, ...resizeCamera(cameraModel, size.width, size.height) };
const createSharedCalibration = (cameraModel: CameraModel, depthSize: ImageSize): RgbdCalibration => ({
  color: cameraModel,
  depth: resizeCameraModel(cameraModel, depthSize),
  colorFromDepth: IDENTITY,
});

/**
 * No message field says whether an image is rectified, so it is inferred from the topic name. RealSense drivers use
 * `rect_raw` for color that still has its stated distortion; depth of that name in the color frame has the same
 * distortion as color. So has depth that shares color's camera info and is named neither raw nor rectified.
 */
function isRectified({ color, depth }: CameraTopics, role: Role, isInColorFrame: boolean): boolean {
  const isColorRectified = isNamedRectified(color.name) && !color.name.includes('rect_raw');
  if (role === 'color' || (isInColorFrame && depth.name.includes('rect_raw'))) return isColorRectified;
  return isNamedRectified(depth.name) || (isColorRectified && !depth.info && !isNamedRaw(depth.name));
}

function readCameraModel(info: CameraInfo, rectified: boolean, origin: string): CameraModel {
  const cameraModel = toCameraModel(info, rectified);
  // A region of interest moves the principal point legitimately, so the check applies to the full sensor.
  checkIntrinsics(toCameraModel({ ...info, roi: FULL_SENSOR }, rectified), origin);
  return cameraModel;
}

/** Whether two frames are those of one camera: equal, or its body frame and its optical frame. */
const areFramesCoincident = (aFromB: Pose): boolean =>
  [IDENTITY, BODY_FROM_OPTICAL, invertPose(BODY_FROM_OPTICAL)].some((expected) => {
    const { distanceM, angleRad } = computePoseDistance(expected, aFromB);
    return distanceM < COINCIDENCE_TOLERANCE.distanceM && angleRad < COINCIDENCE_TOLERANCE.angleRad;
  });

/**
 * Whether depth is registered although its `frame_id` is not color's, as some drivers leave the depth sensor's frame on
 * it. That takes the topic name and a camera info, if any, that agrees. Throws if one of the two contradicts the other.
 */
function isRegisteredDespiteFrame(
  { topics, transforms }: CameraMetadata,
  frames: Record<Role, string>,
  colorInfo: CameraInfo,
  depthInfo: CameraInfo | undefined,
): boolean {
  const { name, info } = topics.depth;
  if (!depthInfo) return isNamedRegistered(name);
  const [color, depth] = [colorInfo, depthInfo].map((cameraInfo) => fromCameraInfo(cameraInfo));
  const hasColorIntrinsics = hasSameView(color, depth, SAME_VIEW_TOLERANCE_PX);
  const isInfoInColorFrame = normalizeFrameId(depthInfo.header.frame_id) === frames.color;
  if (isNamedRegistered(name) && (hasColorIntrinsics || isInfoInColorFrame)) return true;
  const remedy = `If depth is registered to color, give --intrinsics ${formatIntrinsics(resizeCamera(color, depth.width, depth.height))}`;
  if (isNamedRegisteredToColor(name)) {
    throw new UserError(
      `${name} is named as registered, but it is in the frame ${frames.depth} with the intrinsics ${formatIntrinsics(depth)}, and color is in ${frames.color} with ${formatIntrinsics(color)}. ${remedy}`,
    );
  }
  const colorFromDepth = transforms.lookupTransform(frames.color, frames.depth);
  if (hasColorIntrinsics && isInfoInColorFrame && colorFromDepth && !areFramesCoincident(colorFromDepth)) {
    throw new UserError(
      `${name} is in the frame ${frames.depth}, but ${info} has the frame ${frames.color} and the intrinsics of color. ${remedy}; otherwise correct the frame_id of ${info}`,
    );
  }
  return false;
}

function checkImageSize(
  cameraModel: CameraModel,
  image: ImageSize,
  origin: string,
  topic: string,
  reporter: Reporter,
): void {
  if (hasSameSize(cameraModel, image)) return;
  scaleCalibration(cameraModel, image, origin, topic);
  reporter.info(
    `scaled the calibration of ${origin} from ${formatSize(cameraModel)} to the ${formatSize(image)} of ${topic}`,
  );
}

/** Throws a `UserError` if the calibration is missing or contradicts the images. `reporter` gets each assumption made. */
export function resolveCalibration(
  images: ImagePair,
  metadata: CameraMetadata,
  { intrinsics, rectified }: CalibrationOverrides,
  reporter: Reporter,
): RgbdCalibration {
  const { topics, transforms, sdk } = metadata;
  const cameraName = `${topics.color.name} and ${topics.depth.name}`;
  if (intrinsics) {
    checkSharedView(images, true, cameraName, reporter);
    return createSharedCalibration(createProvidedCamera(intrinsics, images.depth, reporter), images.depth);
  }
  if (metadata.isPrevalidated && metadata.colorInfo)
    return createSharedCalibration(toCameraModel(metadata.colorInfo, rectified), images.depth);

  const colorInfo = metadata.colorInfo ?? sdk.getCameraInfo(topics.color.name);
  const depthInfo = metadata.depthInfo ?? sdk.getCameraInfo(topics.depth.name);
  if (!colorInfo) throw new UserError(`no camera info describes ${topics.color.name}. ${INTRINSICS_HINT}`);
  const getOrigin = (role: Role) => topics[role].info ?? `the camera info of ${topics[role].name}`;
  const colorFrame = normalizeFrameId(images.color.header.frame_id || images.depth.header.frame_id);
  const depthFrame = normalizeFrameId(images.depth.header.frame_id) || colorFrame;
  const frames = { color: colorFrame, depth: depthFrame };
  const isInColorFrame = depthFrame === colorFrame || isRegisteredDespiteFrame(metadata, frames, colorInfo, depthInfo);
  const colorFromDepth: Pose | undefined =
    sdk.getColorFromDepth(topics.color.name, topics.depth.name) ??
    (isInColorFrame ? IDENTITY : transforms.lookupTransform(colorFrame, depthFrame));
  const readLens = (role: Role, info: CameraInfo, origin: string) =>
    readCameraModel(info, rectified ?? isRectified(topics, role, isInColorFrame), origin);
  const color = readLens('color', colorInfo, getOrigin('color'));

  if (!depthInfo) {
    if (!colorFromDepth || !areFramesCoincident(colorFromDepth)) {
      throw new UserError(
        `depth is in the frame ${depthFrame} and color in ${colorFrame}, and registering them needs the camera info of each. ` +
          `Provide both; or, if they are registered already, give --intrinsics ${formatIntrinsics(resizeCameraModel(color, images.depth))}`,
      );
    }
    checkSharedView(images, false, cameraName, reporter);
    if (!hasSameSize(color, images.color))
      checkImageSize(color, images.depth, getOrigin('color'), topics.depth.name, reporter);
    if (!isInColorFrame)
      reporter.info(`${depthFrame} has no camera info and is at the position of ${colorFrame}; using that calibration`);
    const depth = resizeCameraModel(readLens('depth', colorInfo, getOrigin('color')), images.depth);
    return { color, depth, colorFromDepth: IDENTITY };
  }

  const depth = readLens('depth', depthInfo, getOrigin('depth'));
  for (const [role, info, otherFrame] of [
    ['color', colorInfo, depthFrame],
    ['depth', depthInfo, colorFrame],
  ] as const) {
    if (isInColorFrame || normalizeFrameId(info.header.frame_id) !== otherFrame) continue;
    reporter.warn(
      `${getOrigin(role)} has the frame ${otherFrame}, but ${topics[role].name} has ${frames[role]}; using its intrinsics with the images' frame`,
    );
  }
  checkImageSize(color, images.color, getOrigin('color'), topics.color.name, reporter);
  checkImageSize(depth, images.depth, getOrigin('depth'), topics.depth.name, reporter);
  if (!colorFromDepth && !hasSameView(color, depth, SAME_VIEW_TOLERANCE_PX)) {
    throw new UserError(
      `depth is not registered to color, and no transform in TF joins ${depthFrame} to ${colorFrame}`,
    );
  }
  return { color, depth: resizeCameraModel(depth, images.depth), colorFromDepth: colorFromDepth ?? IDENTITY };
}
