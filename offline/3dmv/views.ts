import type { Camera } from '../../core/geometry/camera.js';
import type { Frame } from '../../core/geometry/frame.js';
import { invertPose, computePoseDistance, toColumnMajor } from '../../core/geometry/pose.js';
import type { PosedView } from '../../core/geometry/scene.js';
import { ENET_FEATURE_SHAPE } from '../../networks/segmenter/enet.js';

const FRAME_STRIDE = 5;
/** Resolution of `fineDepthM`, which determines free space, relative to ENet's feature map. */
export const FINE_DEPTH_SCALE = 4;

/** A frame's pose and depth, resampled to align with ENet's feature map. */
export interface DownsampledView {
  readonly source: PosedView;
  /** Column-major 4 x 4 matrix. */
  readonly cameraFromWorld: readonly number[];
  /** Intrinsics of ENet's feature map and of `depthM`. */
  readonly camera: Camera;
  readonly depthM: Float32Array;
  readonly fineDepthM: Float32Array;
}

/**
 * Returns every `stride`-th view. The default stride is 1 if most consecutive views differ by more than 0.2 m or 0.25
 * rad, as keyframes do, and `FRAME_STRIDE` otherwise.
 */
export function subsampleViews(views: readonly PosedView[], stride: number | undefined): PosedView[] {
  const largeSteps = views.slice(1).filter(({ worldFromCamera }, previousIndex) => {
    const { distanceM, angleRad } = computePoseDistance(views[previousIndex].worldFromCamera, worldFromCamera);
    return distanceM > 0.2 || angleRad > 0.25;
  });
  const effectiveStride = stride ?? (2 * largeSteps.length > views.length - 1 ? 1 : FRAME_STRIDE);
  return views.filter((_, index) => index % effectiveStride === 0);
}

/**
 * Resizes depth to cover ENet's feature map (nearest neighbor) and center-crops it, as the 3DMV reference code does.
 */
export function downsampleView(source: PosedView, { camera, depth }: Frame): DownsampledView {
  const { width, height } = ENET_FEATURE_SHAPE;
  const scale = Math.max(width / camera.width, height / camera.height);
  const scaleX = Math.max(width, Math.floor(scale * camera.width)) / camera.width;
  const scaleY = Math.max(height, Math.floor(scale * camera.height)) / camera.height;
  const left = Math.round(scaleX * camera.width - width) >> 1;
  const top = Math.round(scaleY * camera.height - height) >> 1;
  const sampleDepth = (factor: number) => {
    const values = new Float32Array(width * height * factor ** 2);
    for (let y = 0, index = 0; y < factor * height; y++) {
      const row = Math.floor((top + (y + 0.5) / factor) / scaleY) * depth.width;
      for (let x = 0; x < factor * width; x++)
        values[index++] = depth.data[row + Math.floor((left + (x + 0.5) / factor) / scaleX)];
    }
    return values;
  };
  return {
    source,
    cameraFromWorld: toColumnMajor(invertPose(source.worldFromCamera)),
    camera: {
      width,
      height,
      fx: camera.fx * scaleX,
      fy: camera.fy * scaleY,
      cx: (width - 1) / 2 + (camera.cx - (camera.width - 1) / 2) * scaleX,
      cy: (height - 1) / 2 + (camera.cy - (camera.height - 1) / 2) * scaleY,
    },
    depthM: sampleDepth(1),
    fineDepthM: sampleDepth(FINE_DEPTH_SCALE),
  };
}
