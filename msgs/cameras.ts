import { INTRINSICS_HINT, isPlausibleCamera } from '../core/geometry/calibration-checks.js';
import { binCamera, type Camera } from '../core/geometry/camera.js';
import { UserError } from '../core/runtime/errors.js';
import type { Distortion, CameraModel } from '../core/geometry/distortion.js';
import type { Pose } from '../core/geometry/pose.js';
import { toPoseMessage } from './poses.js';
import type { CameraInfo, Header, Marker } from './standard.js';

const LINE_LIST = 5;
const FRUSTUM_DEPTH_M = 0.25;

export function toCameraInfo(header: Header, { width, height, fx, fy, cx, cy, distortion }: CameraModel): CameraInfo {
  const d = Float64Array.from(distortion?.coefficients ?? [0, 0, 0, 0, 0]);
  const radialModel = d.length > 5 ? 'rational_polynomial' : 'plumb_bob';
  return {
    header,
    height,
    width,
    distortion_model: distortion?.model === 'fisheye' ? 'equidistant' : radialModel,
    d,
    k: Float64Array.of(fx, 0, cx, 0, fy, cy, 0, 0, 1),
    r: Float64Array.of(1, 0, 0, 0, 1, 0, 0, 0, 1),
    p: Float64Array.of(fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0),
    binning_x: 0,
    binning_y: 0,
    roi: { x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false },
  };
}

/** Returns the size and `k` as stated: unvalidated, and for the full sensor. */
export function getStatedCamera({ width, height, k: [fx, , cx, , fy, cy] }: CameraInfo): Camera {
  return { width, height, fx, fy, cx, cy };
}

/** Returns the pinhole intrinsics of the published images, after applying the region of interest and binning. */
export function fromCameraInfo({ width, height, k, roi, binning_x, binning_y }: CameraInfo): Camera {
  const [fx, , cx, , fy, cy] = k;
  if (!isPlausibleCamera({ width, height, fx, fy, cx, cy })) {
    throw new UserError(
      `the camera is not calibrated: its camera info is ${width} x ${height} with k [${k.join(', ')}]. ${INTRINSICS_HINT}`,
    );
  }
  const region = {
    width: roi.width || width,
    height: roi.height || height,
    fx,
    fy,
    cx: cx - roi.x_offset,
    cy: cy - roi.y_offset,
  };
  const binnedX = binning_x > 1 ? binCamera(region, binning_x) : region;
  const binnedY = binning_y > 1 ? binCamera(region, binning_y) : region;
  const camera = { ...binnedX, height: binnedY.height, fy: binnedY.fy, cy: binnedY.cy };
  if (isPlausibleCamera(camera)) return camera;
  throw new UserError(
    `the camera info's binning and region of interest leave ${camera.width} x ${camera.height} of its ${width} x ${height} pixels, from ${roi.x_offset}, ${roi.y_offset}`,
  );
}

/** Matches the distortion model names of ROS and of the RealSense SDK. */
const DISTORTION_MODELS: [name: RegExp, model: Distortion['model']][] = [
  [/^(plumb_bob|rational_polynomial|radtan|(modified |inverse )?brown conrady|)$/i, 'radial'],
  [/^(equidistant|fisheye|kannala brandt4)$/i, 'fisheye'],
];

/**
 * Returns the camera model of the raw images or, if `rectified`, the pinhole intrinsics of the projection matrix `p`.
 */
export function toCameraModel(info: CameraInfo, rectified = false): CameraModel {
  const { distortion_model: name, d, k, p } = info;
  if (rectified) return fromCameraInfo({ ...info, k: p[0] > 0 ? p.filter((_, i) => i % 4 < 3) : k });
  const camera = fromCameraInfo(info);
  if (d.every((coefficient) => coefficient === 0)) return camera;
  const model = DISTORTION_MODELS.find(([pattern]) => pattern.test(name))?.[1];
  if (!model || !d.every(Number.isFinite)) {
    throw new UserError(
      `cannot undo the distortion ${JSON.stringify(name)} [${d.join(', ')}]; ` +
        'the known models are plumb_bob, rational_polynomial and equidistant',
    );
  }
  return { ...camera, distortion: { model, coefficients: [...d] } };
}

/**
 * Returns the camera's frustum as a wireframe marker. `pose` is in the header's frame, so a viewer needs no transform.
 */
export function toFrustumMarker(header: Header, { width, height, fx, fy, cx, cy }: Camera, pose: Pose): Marker {
  const z = FRUSTUM_DEPTH_M;
  const unprojectPixel = (u: number, v: number) => ({ x: ((u - cx) / fx) * z, y: ((v - cy) / fy) * z, z });
  const corners = [
    unprojectPixel(0, 0),
    unprojectPixel(width - 1, 0),
    unprojectPixel(width - 1, height - 1),
    unprojectPixel(0, height - 1),
  ];
  return {
    header,
    ns: 'camera',
    type: LINE_LIST,
    pose: toPoseMessage(pose),
    scale: { x: 0.015, y: 1, z: 1 },
    color: { r: 1, g: 0.2, b: 0.6, a: 1 },
    points: corners.flatMap((corner, i) => [{ x: 0, y: 0, z: 0 }, corner, corner, corners[(i + 1) % 4]]),
  };
}
