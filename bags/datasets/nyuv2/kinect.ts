// The calibration of the Kinect that recorded NYUv2, as published with its toolbox.
import { createPoseFromRowMajor } from '../../../core/geometry/pose.js';
import type { RgbdCalibration } from '../../../core/geometry/rgbd-registration.js';

const VGA = { width: 640, height: 480 };

/** The labeled images are in the frame of the undistorted color camera. */
export const NYUV2_CALIBRATION: RgbdCalibration = {
  color: {
    ...{ ...VGA, fx: 518.857901, fy: 519.469611, cx: 325.582449, cy: 253.736166 },
    distortion: { model: 'radial', coefficients: [0.207966153, -0.586138252, 0.000722314, 0.001047963, 0.498569867] },
  },
  depth: {
    ...{ ...VGA, fx: 582.624482, fy: 582.691033, cx: 313.044759, cy: 238.443896 },
    distortion: { model: 'radial', coefficients: [-0.099897237, 0.390653246, 0.001929059, -0.001942202, -0.510317251] },
  },
  // The toolbox's constants differ in sign and order; its projection code compensates for that.
  colorFromDepth: createPoseFromRowMajor([
    ...[0.999977989, -0.005035992, -0.004319662, -0.025031875],
    ...[0.005051842, 0.999980519, 0.003666237, 0.000293423],
    ...[0.004301115, -0.003687978, 0.999983949, -0.000662387],
  ]),
};

/** Region of the color image that the depth image covers, in pixels. */
export const NYUV2_VALID_CROP = { left: 40, top: 44, width: 561, height: 427 };

/** Raw disparity has 11 bits; the maximum value marks an invalid pixel. */
export const MAX_RAW_DISPARITY = 2047;
const MIN_RAW_DISPARITY = 600;
const MAX_DEPTH_M = 10;

/** Converts raw Kinect disparity to depth in meters, or NaN if it is out of range. */
export function convertDisparityToDepthM(rawDisparity: number): number {
  const depthM = 351.3 / (1092.5 - rawDisparity);
  return rawDisparity >= MIN_RAW_DISPARITY && depthM > 0 && depthM <= MAX_DEPTH_M ? depthM : NaN;
}
