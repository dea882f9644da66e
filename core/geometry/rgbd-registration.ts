import { resizeCamera, type Camera } from './camera.js';
import type { ColorImage, DepthImage, Image } from './frame.js';
import { Undistorter, type CameraModel } from './distortion.js';
import { IDENTITY, computePoseDistance, toColumnMajor, type Pose } from './pose.js';

export interface ImageDimensions {
  readonly width: number;
  readonly height: number;
}

/** A rectangular region of an image, in pixels. */
export interface CropWindow extends ImageDimensions {
  readonly left: number;
  readonly top: number;
}

export interface RgbdCalibration {
  readonly color: CameraModel;
  /** Scaled to the resolution of the depth images. */
  readonly depth: CameraModel;
  readonly colorFromDepth: Pose;
}

/** Margin added to each depth pixel's splat, to close the holes that parallax opens on slanted surfaces. */
const SPLAT_MARGIN_PX = 0.15;
/** Below the minimum range of any sensor. It bounds the splat size. */
const MIN_DEPTH_M = 0.05;
/** Extrinsics below these limits shift no pixel, so the two cameras are treated as coincident. */
const COINCIDENT_POSE_TOLERANCE = { distanceM: 1e-4, angleRad: 1e-4 };
const EDGE_SNAP_TOLERANCE_PX = 1;

/**
 * Reprojects a depth image (meters) from `sourceCamera` into `targetCamera` by z-buffered splatting. Disoccluded pixels
 * are NaN.
 */
export function registerDepth(
  { data }: DepthImage,
  sourceCamera: Camera,
  targetCamera: Camera,
  targetFromSource: Pose,
): DepthImage {
  const { width, height, fx, fy, cx, cy } = targetCamera;
  const [xx, yx, zx, , xy, yy, zy, , xz, yz, zz, , tx, ty, tz] = toColumnMajor(targetFromSource);
  const halfWidth = 0.5 * fx * (Math.abs(xx) / sourceCamera.fx + Math.abs(xy) / sourceCamera.fy);
  const halfHeight = 0.5 * fy * (Math.abs(yx) / sourceCamera.fx + Math.abs(yy) / sourceCamera.fy);
  const xs = Float64Array.from(
    { length: sourceCamera.width },
    (_, column) => (column - sourceCamera.cx) / sourceCamera.fx,
  );
  const registered = new Float32Array(width * height).fill(NaN);
  for (let row = 0, i = 0; row < sourceCamera.height; row++) {
    const y = (row - sourceCamera.cy) / sourceCamera.fy;
    const [rowX, rowY, rowZ] = [xy * y + xz, yy * y + yz, zy * y + zz];
    for (let column = 0; column < xs.length; column++, i++) {
      const depthM = data[i];
      const x = xs[column];
      const zM = (zx * x + rowZ) * depthM + tz;
      if (!(depthM > 0 && zM > MIN_DEPTH_M && zM < Infinity)) continue;
      const inverseZ = 1 / zM;
      // Pixel coordinates plus 1, so that truncation gives the first pixel center past a splat's edge.
      const u = fx * ((xx * x + rowX) * depthM + tx) * inverseZ + cx + 1;
      const v = fy * ((yx * x + rowY) * depthM + ty) * inverseZ + cy + 1;
      if (!(u > 0 && v > 0 && u < width + 1 && v < height + 1)) continue;
      const radiusX = halfWidth * depthM * inverseZ + SPLAT_MARGIN_PX;
      const radiusY = halfHeight * depthM * inverseZ + SPLAT_MARGIN_PX;
      const left = Math.max((u - radiusX) | 0, 0);
      const right = Math.min((u + radiusX) | 0, width);
      const bottom = Math.min((v + radiusY) | 0, height);
      for (let top = Math.max((v - radiusY) | 0, 0); top < bottom; top++) {
        for (let index = top * width + left; index < top * width + right; index++)
          if (!(registered[index] <= zM)) registered[index] = zM;
      }
    }
  }
  return { width, height, data: registered };
}

/**
 * Returns the region of `outer`'s image that the coincident camera `inner` covers. Undefined if it exceeds that image.
 */
function findCropWindow(outer: Camera, inner: Camera): CropWindow | undefined {
  const computeSpan = (size: 'width' | 'height', focal: 'fx' | 'fy', center: 'cx' | 'cy') => {
    const scale = outer[focal] / inner[focal];
    const start = outer[center] + 0.5 - scale * (inner[center] + 0.5);
    const snapToBorder = (edge: number, border: number) =>
      Math.abs(edge - border) <= EDGE_SNAP_TOLERANCE_PX * scale ? border : Math.round(edge);
    return [snapToBorder(start, 0), snapToBorder(start + scale * inner[size], outer[size])];
  };
  const [left, right] = computeSpan('width', 'fx', 'cx');
  const [top, bottom] = computeSpan('height', 'fy', 'cy');
  if (left < 0 || top < 0 || right > outer.width || bottom > outer.height) return undefined;
  return { left, top, width: right - left, height: bottom - top };
}

function cropImage(image: ColorImage, { left, top, width, height }: CropWindow): ColorImage {
  if (width === image.width && height === image.height) return image;
  const data = new Uint8Array(3 * width * height);
  for (let row = 0; row < height; row++) {
    const start = 3 * ((top + row) * image.width + left);
    data.set(image.data.subarray(start, start + 3 * width), 3 * row * width);
  }
  return { width, height, data };
}

/**
 * Undistorts and registers the images of a color and a depth camera into one pinhole view in the color optical frame.
 */
export class RgbdRegistration {
  /** The intrinsics of the images that `alignDepth` returns. */
  readonly camera: Camera;
  /** Whether depth must be reprojected into the color camera. */
  readonly needsReprojection: boolean;
  readonly #calibration: RgbdCalibration;
  readonly #colorUndistorter: Undistorter;
  readonly #depthUndistorter: Undistorter;
  #cachedSourceIndices: { size: ImageDimensions; image: Image<Float32Array> } | undefined;

  constructor(calibration: RgbdCalibration) {
    const { color, depth, colorFromDepth } = (this.#calibration = calibration);
    this.#colorUndistorter = new Undistorter(color);
    this.#depthUndistorter = new Undistorter(depth);
    const { distanceM, angleRad } = computePoseDistance(IDENTITY, colorFromDepth);
    this.needsReprojection =
      distanceM > COINCIDENT_POSE_TOLERANCE.distanceM ||
      angleRad > COINCIDENT_POSE_TOLERANCE.angleRad ||
      !findCropWindow(color, depth);
    const { width, height, fx, fy, cx, cy } = depth;
    // Limit the output to the depth sensor's pixel count, since upsampling costs time and adds no information.
    const scale = Math.min(1, Math.sqrt((width * height) / (color.width * color.height)));
    this.camera = this.needsReprojection
      ? resizeCamera(color, Math.round(scale * color.width), Math.round(scale * color.height))
      : { width, height, fx, fy, cx, cy };
  }

  /** Returns the crop that `alignColor` applies to an image of `size`. Undefined if it also undistorts. */
  getCropOnlyWindow(size: ImageDimensions): CropWindow | undefined {
    return this.#calibration.color.distortion ? undefined : this.#getCropWindow(size);
  }

  /** Undistorts and crops a color image. Returns `image` itself if neither is needed. */
  alignColor(image: ColorImage): ColorImage {
    return cropImage(this.#colorUndistorter.undistortColor(image), this.#getCropWindow(image));
  }

  /** Undistorts and reprojects a depth image. Returns `image` itself if neither is needed. */
  alignDepth(image: DepthImage): DepthImage {
    const { depth, colorFromDepth } = this.#calibration;
    const undistorted = this.#depthUndistorter.undistortDepth(image);
    return this.needsReprojection ? registerDepth(undistorted, depth, this.camera, colorFromDepth) : undistorted;
  }

  /** For each pixel that `alignColor` outputs for an input of `size`, the index of the nearest input pixel, or NaN. */
  getColorSourceIndices(size: ImageDimensions): Image<Float32Array> {
    const { width, height } = size;
    if (this.#cachedSourceIndices?.size.width === width && this.#cachedSourceIndices.size.height === height)
      return this.#cachedSourceIndices.image;
    const indices = new Float32Array(width * height).map((_, i) => i);
    const undistorted = new Undistorter(this.#calibration.color).undistortDepth({ width, height, data: indices }).data;
    const cropWindow = this.#getCropWindow(size);
    const data = new Float32Array(cropWindow.width * cropWindow.height).map(
      (_, i) =>
        undistorted[
          (cropWindow.top + Math.floor(i / cropWindow.width)) * width + cropWindow.left + (i % cropWindow.width)
        ],
    );
    this.#cachedSourceIndices = {
      size: { width, height },
      image: { width: cropWindow.width, height: cropWindow.height, data },
    };
    return this.#cachedSourceIndices.image;
  }

  #getCropWindow({ width, height }: ImageDimensions): CropWindow {
    const color = resizeCamera(this.#calibration.color, width, height);
    return findCropWindow(color, this.camera) ?? { left: 0, top: 0, width, height };
  }
}
