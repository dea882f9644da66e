import { hasSameView, resizeCamera, type Camera } from './camera.js';
import type { ColorImage, DepthImage, Frame, Image } from './frame.js';

/**
 * Coefficients are in OpenCV's order: k1 k2 p1 p2 k3 k4 k5 k6 for `radial`, k1 to k4 for `fisheye`. Omitted ones are 0.
 */
export interface Distortion {
  readonly model: 'radial' | 'fisheye';
  readonly coefficients: readonly number[];
}

/** Pinhole intrinsics with optional lens distortion. Undistorted images keep the same intrinsics. */
export interface CameraModel extends Camera {
  readonly distortion?: Distortion;
}

/** Applies the distortion model to the normalized image coordinates (x, y). */
function distortNormalizedPoint({ model, coefficients }: Distortion, x: number, y: number): [x: number, y: number] {
  const [k1 = 0, k2 = 0, coefficient3 = 0, coefficient4 = 0, k3 = 0, k4 = 0, k5 = 0, k6 = 0] = coefficients;
  const r2 = x * x + y * y;
  if (model === 'fisheye') {
    const angle = Math.atan(Math.sqrt(r2));
    const a2 = angle * angle;
    const scale =
      r2 > 0 ? (angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (coefficient3 + a2 * coefficient4))))) / Math.sqrt(r2) : 1;
    return [x * scale, y * scale];
  }
  const scale = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)));
  return [
    x * scale + 2 * coefficient3 * x * y + coefficient4 * (r2 + 2 * x * x),
    y * scale + coefficient3 * (r2 + 2 * y * y) + 2 * coefficient4 * x * y,
  ];
}

/** Maps a pixel of the undistorted image to its coordinates in the raw (distorted) image. */
export function distortPixel(
  { fx, fy, cx, cy, distortion }: CameraModel,
  column: number,
  row: number,
): [u: number, v: number] {
  if (!distortion) return [column, row];
  const [x, y] = distortNormalizedPoint(distortion, (column - cx) / fx, (row - cy) / fy);
  return [fx * x + cx, fy * y + cy];
}

/** The source location in the raw image of each undistorted pixel. */
interface RemapTable {
  readonly width: number;
  readonly height: number;
  /** Index of the nearest raw pixel, or -1 outside the image. */
  readonly nearestIndices: Int32Array;
  /**
   * Byte offset of the top-left bilinear sample. `packedWeights` holds the other three samples' weights, one byte each,
   * in units of 1/256.
   */
  readonly topLeftOffsets: Int32Array;
  readonly packedWeights: Int32Array;
}

function createRemapTable(cameraModel: CameraModel): RemapTable {
  const { width, height } = cameraModel;
  const [nearestIndices, topLeftOffsets] = [new Int32Array(width * height), new Int32Array(width * height)];
  const packedWeights = new Int32Array(width * height);
  for (let i = 0; i < nearestIndices.length; i++) {
    const [x, y] = distortPixel(cameraModel, i % width, Math.floor(i / width));
    const [column, row] = [Math.round(x), Math.round(y)];
    nearestIndices[i] = column >= 0 && column < width && row >= 0 && row < height ? row * width + column : -1;
    const u = Math.max(0, Math.min(256 * x, 256 * (width - 1) - 1));
    const v = Math.max(0, Math.min(256 * y, 256 * (height - 1) - 1));
    topLeftOffsets[i] = 3 * ((v >> 8) * width + (u >> 8));
    const [fractionX, fractionY] = [u & 0xff, v & 0xff];
    const bottomRightWeight = Math.round((fractionX * fractionY) / 256);
    packedWeights[i] =
      (fractionX - bottomRightWeight) | ((fractionY - bottomRightWeight) << 8) | (bottomRightWeight << 16);
  }
  return { width, height, nearestIndices, topLeftOffsets, packedWeights };
}

/** Uses nearest-neighbor sampling, because interpolating across a depth discontinuity creates flying pixels. */
function undistortDepthPixels(data: Float32Array, { nearestIndices }: RemapTable): Float32Array {
  const undistorted = new Float32Array(nearestIndices.length);
  for (let i = 0; i < nearestIndices.length; i++) {
    const sourceIndex = nearestIndices[i];
    undistorted[i] = sourceIndex < 0 ? NaN : data[sourceIndex];
  }
  return undistorted;
}

/** Uses bilinear sampling. Coordinates outside the raw image are clamped to its border. */
function undistortColorPixels(data: Uint8Array, { width, topLeftOffsets, packedWeights }: RemapTable): Uint8Array {
  // Pixels are read and written as 32-bit words, which is three times as fast. The last write needs one byte of
  // padding.
  const undistorted = new Uint8Array(data.length + 1);
  const [sourceView, targetView] = [
    new DataView(data.buffer, data.byteOffset, data.length),
    new DataView(undistorted.buffer),
  ];
  const rowBytes = 3 * width;
  for (let i = 0; i < topLeftOffsets.length; i++) {
    const offset = topLeftOffsets[i];
    const packed = packedWeights[i];
    const weightB = packed & 0xff;
    const weightC = (packed >> 8) & 0xff;
    const weightD = packed >> 16;
    const weightA = 256 - weightB - weightC - weightD;
    const a = sourceView.getInt32(offset, true);
    const b = sourceView.getInt32(offset + 2, true) >> 8;
    const c = sourceView.getInt32(offset + rowBytes, true);
    const d = sourceView.getInt32(offset + rowBytes + 2, true) >> 8;
    // Red and blue are interpolated together, in separate 16-bit lanes.
    const redBlue =
      Math.imul(a & 0xff00ff, weightA) +
      Math.imul(b & 0xff00ff, weightB) +
      Math.imul(c & 0xff00ff, weightC) +
      Math.imul(d & 0xff00ff, weightD);
    const green =
      Math.imul(a & 0xff00, weightA) +
      Math.imul(b & 0xff00, weightB) +
      Math.imul(c & 0xff00, weightC) +
      Math.imul(d & 0xff00, weightD);
    targetView.setInt32(3 * i, (((redBlue + 0x800080) >> 8) & 0xff00ff) | (((green + 0x8000) >> 8) & 0xff00), true);
  }
  return undistorted.subarray(0, data.length);
}

const isSameDistortion = (a: Distortion | undefined, b: Distortion | undefined): boolean =>
  a?.model === b?.model && a?.coefficients.join() === b?.coefficients.join();

const SAME_VIEW_TOLERANCE_PX = 0.01;

/**
 * The raw image and camera model of each undistorted image. Keyed by identity, so a modified copy has no stale entry.
 */
const rawImageByUndistorted = new WeakMap<Image<unknown>, { image: Image<unknown>; cameraModel: CameraModel }>();

/**
 * Returns `frame` with its raw images and their distortion, if both images come unmodified from an `Undistorter` with
 * the same camera model. Otherwise returns `frame` itself.
 */
export function getRawFrame(frame: Frame): Frame & { readonly camera: CameraModel } {
  const [color, depth] = [rawImageByUndistorted.get(frame.color), rawImageByUndistorted.get(frame.depth)];
  if (!color || !depth) return frame;
  const { distortion } = depth.cameraModel;
  if (!isSameDistortion(color.cameraModel.distortion, distortion)) return frame;
  if (![color, depth].every(({ cameraModel }) => hasSameView(cameraModel, frame.camera, SAME_VIEW_TOLERANCE_PX)))
    return frame;
  const camera = { ...frame.camera, distortion };
  return { stampS: frame.stampS, camera, color: color.image as ColorImage, depth: depth.image as DepthImage };
}

/**
 * Undistorts the images of one camera, at any resolution. Without distortion it returns the input image.
 * Pixels are computed lazily, on the first read of `data`. Most frames are never computed, because the mapper's kernels
 * use `getRawFrame`.
 */
export class Undistorter {
  readonly #cameraModel: CameraModel;
  #remapTable: RemapTable | undefined;

  constructor(cameraModel: CameraModel) {
    this.#cameraModel = cameraModel;
  }

  undistortDepth(image: DepthImage): DepthImage {
    return this.#undistortLazily(image, undistortDepthPixels);
  }

  undistortColor(image: ColorImage): ColorImage {
    return this.#undistortLazily(image, undistortColorPixels);
  }

  #undistortLazily<Pixels>(
    image: Image<Pixels>,
    undistortPixels: (data: Pixels, getRemapTable: RemapTable) => Pixels,
  ): Image<Pixels> {
    const [{ width, height }, { distortion }] = [image, this.#cameraModel];
    if (!distortion || Math.min(width, height) < 2) return image;
    const cameraModel = { ...resizeCamera(this.#cameraModel, width, height), distortion };
    const getRemapTable = () =>
      this.#remapTable?.width === width && this.#remapTable.height === height
        ? this.#remapTable
        : (this.#remapTable = createRemapTable(cameraModel));
    let data: Pixels | undefined;
    const undistorted = {
      width,
      height,
      get data() {
        return (data ??= undistortPixels(image.data, getRemapTable()));
      },
    };
    rawImageByUndistorted.set(undistorted, { image, cameraModel });
    return undistorted;
  }
}
