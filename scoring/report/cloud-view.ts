// Downsamples and quantizes clouds, so that the report is small enough to email.
import { VoxelHashGrid } from '../../compute/spatial/voxel-hash-grid.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { POINT_LAYOUT, type CloudView } from './browser/data.js';

/** The file names in the score directory of each scene. */
export const ARTIFACT_FILES = {
  views: 'views.json',
  render: 'map.png',
  groundTruthRender: 'truth.png',
  submission: 'submission',
};

export interface CloudViews {
  readonly groundTruth?: CloudView;
  readonly estimate?: CloudView;
}

const MAX_POINTS = 70_000;
const MIN_VOXEL_SIZE_M = 0.02;

/**
 * Returns one point index per voxel, shuffled, and the surface area. The voxel size grows until at most `MAX_POINTS`
 * remain.
 */
export function sampleDisplayPoints(positionsM: Float32Array): { points: Int32Array; areaM2: number } {
  let voxelSizeM = MIN_VOXEL_SIZE_M;
  let grid = new VoxelHashGrid(positionsM, voxelSizeM);
  while (grid.count > MAX_POINTS) {
    voxelSizeM *= 1.05 * Math.sqrt(grid.count / MAX_POINTS);
    grid = new VoxelHashGrid(positionsM, voxelSizeM);
  }
  const points = new Int32Array(grid.count);
  grid.cellByPoint.forEach((cell, point) => cell >= 0 && (points[cell] = point));
  const random = createSeededRandom(1);
  for (let index = points.length - 1; index > 0; index--) {
    const swapIndex = Math.floor(random() * (index + 1));
    [points[index], points[swapIndex]] = [points[swapIndex], points[index]];
  }
  // The area is measured on a coarser grid, as a sparse cloud leaves fine voxels on its surface empty.
  const coarseSizeM = Math.max(2 * voxelSizeM, 0.1);
  return { points, areaM2: new VoxelHashGrid(positionsM, coarseSizeM).count * coarseSizeM ** 2 };
}

interface DisplayPoints {
  readonly positionsM: Float32Array;
  readonly areaM2: number;
  readonly normals?: Float32Array;
  readonly labels?: Uint16Array;
  readonly verdicts?: ArrayLike<number>;
  readonly distancesM?: Float32Array;
}

export function packCloudView({ positionsM, areaM2, normals, labels, verdicts, distancesM }: DisplayPoints): CloudView {
  const getAxisValues = (axis: number) => positionsM.filter((_, index) => index % 3 === axis);
  const cornerM = [0, 1, 2].map((axis) => getAxisValues(axis).reduce((a, b) => Math.min(a, b), Infinity));
  const stepM = positionsM.reduce((maxExtentM, m, index) => Math.max(maxExtentM, m - cornerM[index % 3]), 1) / 0xffff;
  const bytes = Buffer.alloc((POINT_LAYOUT.bytes * positionsM.length) / 3);
  for (let point = 0, index = 0; index < bytes.length; point++, index += POINT_LAYOUT.bytes) {
    for (let axis = 0; axis < 3; axis++) {
      bytes.writeUInt16LE(Math.round((positionsM[3 * point + axis] - cornerM[axis]) / stepM), index + 2 * axis);
      bytes[index + POINT_LAYOUT.normal + axis] = Math.round(127 * (normals?.[3 * point + axis] ?? 0));
    }
    bytes[index + POINT_LAYOUT.label] = labels?.[point] ?? 0;
    bytes[index + POINT_LAYOUT.verdict] = verdicts?.[point] ?? 0;
    // 0 is reserved for "not measured".
    bytes[index + POINT_LAYOUT.distanceMm] = distancesM ? Math.min(1 + Math.floor(1000 * distancesM[point]), 255) : 0;
  }
  return { cornerM, stepM, areaM2, base64: bytes.toString('base64') };
}

export function truncateCloudView(maxPointCount: number, view: CloudView): CloudView {
  return { ...view, base64: view.base64.slice(0, (Math.floor(maxPointCount) * POINT_LAYOUT.bytes * 4) / 3) };
}
