import { binCamera, type Camera } from '../../core/geometry/camera.js';
import { convertDepthToMeters, type Frame } from '../../core/geometry/frame.js';
import { decodeColorImage, decodeScalarImage, encodeScalarPng, toSharpImage } from '../../core/io/images.js';

/** A keyframe's compressed RGB-D images, used for loop closure and offline labeling. */
export interface KeyframeImages {
  readonly stampS: number;
  readonly camera: Camera;
  readonly colorJpeg: Uint8Array;
  /** 16-bit depth in millimeters; 0 is invalid. */
  readonly depthPng: Uint8Array;
}

/** Encodes color as JPEG and depth as PNG, reducing width and height by `downsampleFactor`. */
export async function compressKeyframeImages(
  { stampS, camera: fullCamera, color, depth }: Frame,
  downsampleFactor = 1,
): Promise<KeyframeImages> {
  const { width, height, fx, fy } = binCamera(fullCamera, downsampleFactor);
  const camera = { width, height, fx, fy, cx: fullCamera.cx / downsampleFactor, cy: fullCamera.cy / downsampleFactor };
  const millimeters = new Uint16Array(width * height);
  const measurements = depth.data;
  for (let y = 0, index = 0; y < height; y++) {
    for (let x = 0; x < width; x++, index++) {
      const depthM = measurements[downsampleFactor * (y * depth.width + x)];
      if (depthM > 0 && depthM < 65) millimeters[index] = 1000 * depthM + 0.5;
    }
  }
  const image = downsampleFactor > 1 ? toSharpImage(color).resize(width, height, { fit: 'fill' }) : toSharpImage(color);
  const [colorJpeg, depthPng] = await Promise.all([
    image.jpeg({ quality: 90, optimiseCoding: false }).toBuffer(),
    encodeScalarPng({ width, height, data: millimeters }),
  ]);
  return { stampS, camera, colorJpeg, depthPng };
}

export async function decompressKeyframeImages({
  stampS,
  camera,
  colorJpeg,
  depthPng,
}: KeyframeImages): Promise<Frame> {
  const [color, millimeters] = await Promise.all([decodeColorImage(colorJpeg), decodeScalarImage(depthPng)]);
  return { stampS, camera, color, depth: convertDepthToMeters(millimeters, 1000) };
}
