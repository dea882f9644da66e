/** Pinhole intrinsics in pixels. Pixel centers are at integer coordinates. Optical axes: x right, y down, z forward. */
export interface Camera {
  readonly width: number;
  readonly height: number;
  readonly fx: number;
  readonly fy: number;
  readonly cx: number;
  readonly cy: number;
}

/** Scales the intrinsics to a `width` x `height` image with the same field of view. */
export function resizeCamera(camera: Camera, width: number, height: number): Camera {
  const scaleX = width / camera.width;
  const scaleY = height / camera.height;
  return {
    width,
    height,
    fx: camera.fx * scaleX,
    fy: camera.fy * scaleY,
    cx: (camera.cx + 0.5) * scaleX - 0.5,
    cy: (camera.cy + 0.5) * scaleY - 0.5,
  };
}

/** Whether the intrinsics of `a`, scaled to the size of `b`, differ from those of `b` by less than `tolerancePx`. */
export function hasSameView(a: Camera, b: Camera, tolerancePx: number): boolean {
  const resized = resizeCamera(a, b.width, b.height);
  return (['fx', 'fy', 'cx', 'cy'] as const).every((key) => Math.abs(resized[key] - b[key]) < tolerancePx);
}

/** The mapper bins images to at most this pixel count, which bounds the cost per frame: 640 x 480 becomes 320 x 240. */
export const MAX_BINNED_PIXELS = 2 ** 17;

export const computeBinningFactor = ({ width, height }: Camera): number =>
  Math.ceil(Math.sqrt((width * height) / MAX_BINNED_PIXELS));

/** Returns the intrinsics after `factor` x `factor` pixel binning. Incomplete blocks at the edges are dropped. */
export function binCamera(camera: Camera, factor: number): Camera {
  const width = Math.floor(camera.width / factor);
  const height = Math.floor(camera.height / factor);
  return resizeCamera({ ...camera, width: width * factor, height: height * factor }, width, height);
}
