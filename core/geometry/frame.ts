import type { Camera } from './camera.js';

/** Row-major pixels, with no padding. */
export interface Image<Pixels> {
  readonly width: number;
  readonly height: number;
  readonly data: Pixels;
}

/** Three bytes per pixel: red, green, blue. */
export type ColorImage = Image<Uint8Array>;
/** Meters along the optical axis. Any value that is not positive and finite is an invalid measurement. */
export type DepthImage = Image<Float32Array>;
/** One class id per pixel; 0 is unlabeled. */
export type LabelImage = Image<Uint16Array>;

/** An undistorted RGB-D frame, the mapper's input. `color` has the same field of view as `depth`, at any resolution. */
export interface Frame {
  readonly stampS: number;
  /** The intrinsics of `depth`. */
  readonly camera: Camera;
  readonly depth: DepthImage;
  readonly color: ColorImage;
}

/** Converts a sensor's integer depth to meters. The invalid values 0 and 65535 become NaN. */
export function convertDepthToMeters({ width, height, data }: Image<Uint16Array>, unitsPerM: number): DepthImage {
  const depthsM = new Float32Array(data.length);
  for (let i = 0; i < data.length; i++) depthsM[i] = data[i] === 0 || data[i] === 0xffff ? NaN : data[i] / unitsPerM;
  return { width, height, data: depthsM };
}
