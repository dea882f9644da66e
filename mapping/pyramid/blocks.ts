import { binCamera } from '../../core/geometry/camera.js';
import { distortPixel, type CameraModel } from '../../core/geometry/distortion.js';
import type { ImageDimensions } from '../../core/geometry/rgbd-registration.js';

/** Depth pixel index of a binned pixel that maps outside the distorted image. */
export const INVALID_PIXEL = 0xffffffff;

/**
 * Returns, per binned pixel, the index of the first depth pixel and of the first color pixel of its `binning` x
 * `binning` block. Blocks are centered on the distorted pixel position, so binning also undistorts the images.
 */
export function computeBinningBlocks(camera: CameraModel, color: ImageDimensions, binning: number): Uint32Array {
  const { width, height } = binCamera(camera, binning);
  const blocks = new Uint32Array(2 * width * height);
  const getBlockStart = (center: number, side: number, depthSide: number) =>
    Math.max(0, Math.min(Math.round(((center + 0.5) * side) / depthSide - binning / 2), side - binning));
  const getFirstPixelIndex = (image: ImageDimensions, u: number, v: number) =>
    getBlockStart(v, image.height, camera.height) * image.width + getBlockStart(u, image.width, camera.width);
  const centerOffset = (binning - 1) / 2;
  for (let index = 0; index < width * height; index++) {
    const [u, v] = distortPixel(
      camera,
      (index % width) * binning + centerOffset,
      Math.floor(index / width) * binning + centerOffset,
    );
    const isInsideImage = u > -0.5 && v > -0.5 && u < camera.width - 0.5 && v < camera.height - 0.5;
    blocks[2 * index] = isInsideImage ? getFirstPixelIndex(camera, u, v) : INVALID_PIXEL;
    blocks[2 * index + 1] = getFirstPixelIndex(color, u, v);
  }
  return blocks;
}
