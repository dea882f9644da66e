// The pinhole camera model and depth noise model shared by all mapping kernels.
import { d, std } from 'typegpu';
import { roundToU32 } from '../compute/gpu/rounding.js';
import type { Camera } from '../core/geometry/camera.js';
import { invertPose, toColumnMajor, type Pose } from '../core/geometry/pose.js';

export const GpuIntrinsics = d.struct({ size: d.vec2u, focal: d.vec2f, center: d.vec2f });
export type GpuIntrinsics = d.Infer<typeof GpuIntrinsics>;

/** Converts a camera to the kernels' pinhole intrinsics, in pixels. */
export function toGpuIntrinsics({ width, height, fx, fy, cx, cy }: Camera): GpuIntrinsics {
  return { size: d.vec2u(width, height), focal: d.vec2f(fx, fy), center: d.vec2f(cx, cy) };
}

/** A frame's camera pose and tracking state, as read by the kernels. */
export const CameraView = d.struct({
  cameraFromMap: d.mat4x4f,
  mapFromCamera: d.mat4x4f,
  /** Ratio of this frame's intensity to that of the last tracked frame; compensates for auto-exposure. */
  gain: d.f32,
  /** 1 if tracking succeeded. Kernels skip the frame otherwise. */
  tracked: d.u32,
  /** If 1, the frame is associated with the map but does not modify it. */
  frozen: d.u32,
  /** Number of frames this one represents: itself plus the preceding frames that were tracked but not fused. */
  frameCount: d.f32,
});

export function createCameraView(
  mapFromCamera: Pose,
  tracked: boolean,
  frozen = false,
  frameCount = 1,
): d.InferInput<typeof CameraView> {
  return {
    cameraFromMap: new Float32Array(toColumnMajor(invertPose(mapFromCamera))),
    mapFromCamera: new Float32Array(toColumnMajor(mapFromCamera)),
    gain: 1,
    tracked: Number(tracked),
    frozen: Number(frozen),
    frameCount,
  };
}

export const MIN_DEPTH_M = 0.1;
/** Sentinel for the minimum over an empty set of depth measurements. */
export const FAR_M = 1000;

/** Pixel offset of child `childIndex` (0 to 3) in the 2 x 2 block covered by a pixel of the next coarser level. */
export const getChildOffset = (childIndex: number): d.v2u => {
  'use gpu';
  return d.vec2u(childIndex & 1, childIndex >>> 1);
};

export const transformPointGpu = (transform: d.m4x4f, point: d.v3f): d.v3f => {
  'use gpu';
  return transform.mul(d.vec4f(point, 1)).xyz;
};

export const rotateVectorGpu = (transform: d.m4x4f, vector: d.v3f): d.v3f => {
  'use gpu';
  return transform.mul(d.vec4f(vector, 0)).xyz;
};

/** Projects a camera-frame point (m) to pixel coordinates. */
export const projectPoint = (intrinsics: GpuIntrinsics, point: d.v3f): d.v2f => {
  'use gpu';
  return point.xy
    .mul(1 / point.z)
    .mul(intrinsics.focal)
    .add(intrinsics.center);
};

/** Returns the camera-frame point (m) at `pixel` with z = `depthM`. */
export const unprojectPixel = (intrinsics: GpuIntrinsics, pixel: d.v2f, depthM: number): d.v3f => {
  'use gpu';
  return d.vec3f(pixel.sub(intrinsics.center).div(intrinsics.focal), 1).mul(depthM);
};

export const getPixelIndex = (intrinsics: GpuIntrinsics, pixel: d.v2u): number => {
  'use gpu';
  return pixel.y * intrinsics.size.x + pixel.x;
};

/** Returns the row-major index of `pixel + offset`, clamped to the image. */
export const getNeighborIndex = (intrinsics: GpuIntrinsics, pixel: d.v2u, offset: d.v2i): number => {
  'use gpu';
  return getPixelIndex(
    intrinsics,
    d.vec2u(std.clamp(d.vec2i(pixel).add(offset), d.vec2i(0), d.vec2i(intrinsics.size).sub(1))),
  );
};

/** Whether the camera-frame `point`, which projects to `pixel`, is beyond `MIN_DEPTH_M` and inside the image. */
export const isInView = (intrinsics: GpuIntrinsics, point: d.v3f, pixel: d.v2f): boolean => {
  'use gpu';
  const margin = std.min(pixel, d.vec2f(intrinsics.size).sub(1).sub(pixel)).add(0.49);
  return std.min(std.min(margin.x, margin.y), point.z - MIN_DEPTH_M) > 0;
};

/** Standard deviation (m) of a depth measurement from a triangulating sensor; quadratic in `depthM`. */
export const getDepthNoiseM = (depthM: number): number => {
  'use gpu';
  return 0.0012 + 0.0015 * depthM * depthM;
};

/**
 * Maximum distance (m) between a measurement at `depthM` and a surfel of the same surface: 3 sigma plus 15 mm for
 * drift.
 */
export const getSurfaceToleranceM = (depthM: number): number => {
  'use gpu';
  return 0.015 + 3 * getDepthNoiseM(depthM);
};

export const computeIntensity = (color: d.v3f): number => {
  'use gpu';
  return std.dot(color, d.vec3f(0.299, 0.587, 0.114));
};

/**
 * Packs RGB in [0, 1] at 8 bits per channel into the low bits of a positive, normal float, which devices copy
 * bit-exactly.
 */
export const packColorAsFloat = (color: d.v3f): number => {
  'use gpu';
  const rgb8 = color.mul(255);
  return std.bitcastU32toF32(roundToU32(rgb8.x) | (roundToU32(rgb8.y) << 8) | (roundToU32(rgb8.z) << 16) | (1 << 30));
};

/** Unpacks red, green and blue, each 0 to 255, from the three low bytes of `bits`. */
export const unpackRgb8 = (bits: number): d.v3f => {
  'use gpu';
  return d.vec3f(d.vec3u(bits & 0xff, (bits >>> 8) & 0xff, (bits >>> 16) & 0xff));
};

export const unpackColorFromFloat = (value: number): d.v3f => {
  'use gpu';
  return unpackRgb8(std.bitcastF32toU32(value)).mul(1 / 255);
};
