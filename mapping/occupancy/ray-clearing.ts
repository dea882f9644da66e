// Ray clearing: projects a keyframe's observed free space to a 2D virtual laser scan.
import type { Camera } from '../../core/geometry/camera.js';
import type { DepthImage } from '../../core/geometry/frame.js';
import { transformPoints, type Pose } from '../../core/geometry/pose.js';
import { getHeightAboveFloor, type FloorPlane } from './floor.js';

const SAMPLES_PER_ROW = 80;
const BEARING_COUNT = 180;
/** Depth beyond this range is too noisy for clearing. */
const MAX_RANGE_M = 5;

/** A keyframe's pose and a few thousand of its depth points in the camera frame. */
export interface KeyframeRays {
  readonly mapFromCamera: Pose;
  readonly pointsM: Float32Array;
}

/** Returns the nearest camera-frame point (m, packed xyz) of each pixel block, so that thin obstacles are preserved. */
export function sampleDepthPoints({ fx, fy, cx, cy }: Camera, { width, height, data }: DepthImage): Float32Array {
  const step = Math.ceil(width / SAMPLES_PER_ROW);
  const measurements: number[] = [];
  for (let top = 0; top + step <= height; top += step) {
    for (let left = 0; left + step <= width; left += step) {
      let [z, u, v] = [Infinity, 0, 0];
      for (let row = top; row < top + step; row++) {
        for (let column = left; column < left + step; column++) {
          const depthM = data[row * width + column];
          if (depthM > 0 && depthM < z) [z, u, v] = [depthM, column, row];
        }
      }
      if (z < Infinity) measurements.push(((u - cx) / fx) * z, ((v - cy) / fy) * z, z);
    }
  }
  return Float32Array.from(measurements);
}

/**
 * Returns the free range (m) per bearing between the two heights above the floor, limited by the first obstacle and by
 * the observed range.
 */
export function computeFreeRanges(
  { mapFromCamera, pointsM }: KeyframeRays,
  floor: FloorPlane,
  minHeightM: number,
  maxHeightM: number,
) {
  const [x0, y0, z0] = mapFromCamera.translation;
  const cameraHeightM = getHeightAboveFloor(floor, x0, y0, z0);
  const [observedM, blockedM] = [new Float32Array(BEARING_COUNT), new Float32Array(BEARING_COUNT).fill(MAX_RANGE_M)];
  const points = transformPoints(mapFromCamera, pointsM);
  for (let offset = 0; offset < points.length; offset += 3) {
    const [dx, dy] = [points[offset] - x0, points[offset + 1] - y0];
    const bearing = getBearingIndex(dx, dy);
    const heightM = getHeightAboveFloor(floor, points[offset], points[offset + 1], points[offset + 2]);
    let rangeM = Math.sqrt(dx * dx + dy * dy);
    // Clip the ray where it leaves the height band, through the top or below the floor plane.
    if (heightM > maxHeightM)
      rangeM *= cameraHeightM < maxHeightM ? (maxHeightM - cameraHeightM) / (heightM - cameraHeightM) : 0;
    else if (heightM < -minHeightM) rangeM *= cameraHeightM > 0 ? cameraHeightM / (cameraHeightM - heightM) : 0;
    if (heightM <= maxHeightM && Math.abs(heightM) > minHeightM)
      blockedM[bearing] = Math.min(blockedM[bearing], rangeM);
    observedM[bearing] = Math.max(observedM[bearing], rangeM);
  }
  return observedM.map((rangeM, bearing) => Math.min(rangeM, blockedM[bearing]));
}

function getBearingIndex(dx: number, dy: number): number {
  return Math.floor((Math.atan2(dy, dx) / (2 * Math.PI) + 0.5) * BEARING_COUNT) % BEARING_COUNT;
}

/**
 * Returns the cells whose centers lie within `rangesM` of the camera, as runs along x: row, first column, last column.
 */
export function rasterizeFreeRuns([x0, y0]: Pose['translation'], rangesM: Float32Array, cellM: number): Int32Array {
  const [xs, ys] = [[x0], [y0]];
  rangesM.forEach((rangeM, bearing) => {
    const angle = ((bearing + 0.5) / BEARING_COUNT - 0.5) * 2 * Math.PI;
    xs.push(x0 + rangeM * Math.cos(angle));
    ys.push(y0 + rangeM * Math.sin(angle));
  });
  const [left, right, bottom, top] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)].map((m) =>
    Math.floor(m / cellM),
  );
  const runs: number[] = [];
  for (let row = bottom; row <= top; row++) {
    for (let column = left, inRun = false; column <= right; column++) {
      const [dx, dy] = [(column + 0.5) * cellM - x0, (row + 0.5) * cellM - y0];
      const isClear = dx * dx + dy * dy < rangesM[getBearingIndex(dx, dy)] ** 2;
      if (isClear && inRun) runs[runs.length - 1] = column;
      else if (isClear) runs.push(row, column, column);
      inRun = isClear;
    }
  }
  return Int32Array.from(runs);
}
