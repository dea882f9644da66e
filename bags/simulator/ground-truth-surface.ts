import type { MeshInstance, Rasterizer } from '../../compute/gpu/rasterizer.js';
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import type { Bounds } from '../../core/geometry/mesh.js';
import { computePoseDistance, toColumnMajor, type Pose, type StampedPose } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';

const SURFACE_CELL_M = 0.02;
const SURFACE_PIXEL_STEP = 2;

/** Subsamples the poses by translation and rotation, so that the remaining views cover nearly the same surface. */
function selectKeyPoses(poses: readonly StampedPose[]): Pose[] {
  const views = [poses[0].pose];
  for (const { pose } of poses) {
    const { distanceM, angleRad } = computePoseDistance(views[views.length - 1], pose);
    if (distanceM > 0.2 || angleRad > 0.15) views.push(pose);
  }
  return views;
}

/**
 * Unprojects noise-free depth along the trajectory into the world frame and retains one point per voxel. As in a real
 * scan, occluded faces are excluded, and so are those seen only from beyond `maxDepthM`.
 */
export async function sampleGroundTruthSurface(
  rasterizer: Rasterizer,
  poses: readonly StampedPose[],
  { min, max }: Bounds,
  getVisibleParts: (worldFromCamera: Pose) => MeshInstance[],
  reporter = SILENT_REPORTER,
  maxDepthM = Infinity,
): Promise<LabeledCloud> {
  const { width, height, fx, fy, cx, cy } = rasterizer.camera;
  // A non-integer margin keeps surfaces at round coordinates away from voxel boundaries, where they would be sampled
  // twice.
  const [originX, originY, originZ] = min.map((value) => value - 1.37 * SURFACE_CELL_M);
  const [cellsX, cellsY, cellsZ] = max.map((value, axis) => Math.ceil((value - min[axis]) / SURFACE_CELL_M) + 3);
  const occupiedBits = new Uint8Array(Math.ceil((cellsX * cellsY * cellsZ) / 8));
  const getCellIndex = (offsetM: number) => Math.floor(offsetM / SURFACE_CELL_M);
  const clouds: LabeledCloud[] = [];

  const views = selectKeyPoses(poses);
  for (const worldFromCamera of views) {
    const positionsM: number[] = [];
    const ids: number[] = [];
    const { depth, labels } = await rasterizer.renderGroundTruth({
      parts: getVisibleParts(worldFromCamera),
      worldFromCamera,
    });
    const m = toColumnMajor(worldFromCamera);
    for (let v = 0; v < height; v += SURFACE_PIXEL_STEP) {
      for (let u = 0; u < width; u += SURFACE_PIXEL_STEP) {
        const depthM = depth.data[v * width + u];
        if (!(depthM > 0 && depthM <= maxDepthM)) continue;
        const rayX = (u - cx) / fx;
        const rayY = (v - cy) / fy;
        const x = (m[0] * rayX + m[4] * rayY + m[8]) * depthM + m[12];
        const y = (m[1] * rayX + m[5] * rayY + m[9]) * depthM + m[13];
        const z = (m[2] * rayX + m[6] * rayY + m[10]) * depthM + m[14];
        const cell =
          (getCellIndex(z - originZ) * cellsY + getCellIndex(y - originY)) * cellsX + getCellIndex(x - originX);
        const byte = Math.floor(cell / 8);
        if (occupiedBits[byte] & (1 << (cell & 7))) continue;
        occupiedBits[byte] |= 1 << (cell & 7);
        positionsM.push(x, y, z);
        ids.push(labels.data[v * width + u]);
      }
    }
    clouds.push({ positionsM: new Float32Array(positionsM), labels: new Uint16Array(ids) });
    reporter.progress('Sampling the ground-truth surface', clouds.length, views.length);
  }
  const pointCount = clouds.reduce((sum, { labels }) => sum + labels.length, 0);
  const merged = { positionsM: new Float32Array(3 * pointCount), labels: new Uint16Array(pointCount) };
  let pointOffset = 0;
  for (const { positionsM, labels } of clouds) {
    merged.positionsM.set(positionsM, 3 * pointOffset);
    merged.labels.set(labels, pointOffset);
    pointOffset += labels.length;
  }
  return merged;
}
