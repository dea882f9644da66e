// Map quality metrics that use reference data which the product never reads. Shared with the tests.
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Source } from '../bags/source.js';
import { findNearestWithinRadius } from '../compute/spatial/nearest-neighbors.js';
import type { LabeledCloud } from '../core/geometry/cloud.js';
import { createIdMapFromNyu40 } from '../core/labels/labels.js';
import { createPoseFromRowMajor, transformPoints, type StampedPose } from '../core/geometry/pose.js';

const MAX_DEPTH_M = 3;
const PIXEL_STEP = 7;

/**
 * Returns the fraction of valid depth pixels below `MAX_DEPTH_M`, sampled every `PIXEL_STEP` pixels, that lie within
 * `radiusM` of a point of `positionsM` (map frame, meters). All pixels of a frame without a pose count as uncovered.
 */
export async function computeDepthCoverage(
  source: Source,
  poses: readonly StampedPose[],
  positionsM: Float32Array,
  radiusM: number,
): Promise<number> {
  const pointsByFrame: Float32Array[] = [];
  let validPixelCount = 0;
  for (const index of source.stampsS.keys()) {
    const { camera, depth, stampS } = await source.readFrame(index);
    const points: number[] = [];
    for (let y = index % PIXEL_STEP; y < depth.height; y += PIXEL_STEP) {
      for (let x = index % PIXEL_STEP; x < depth.width; x += PIXEL_STEP) {
        const z = depth.data[y * depth.width + x];
        if (z > 0 && z < MAX_DEPTH_M)
          points.push(((x - camera.cx) * z) / camera.fx, ((y - camera.cy) * z) / camera.fy, z);
      }
    }
    validPixelCount += points.length / 3;
    const pose = poses.find((stampedPose) => Math.abs(stampedPose.stampS - stampS) < 1e-6)?.pose;
    if (pose) pointsByFrame.push(transformPoints(pose, Float32Array.from(points)));
  }
  const queries = Float32Array.from(pointsByFrame.flatMap((points) => [...points]));
  return (
    findNearestWithinRadius(positionsM, queries, radiusM).reduce(
      (coveredCount, point) => coveredCount + Number(point >= 0),
      0,
    ) / validPixelCount
  );
}

interface AnnotatedBox {
  nyu40id: number;
  center: number[];
  size: number[];
}

/**
 * Returns the label accuracy against the scan's 3D boxes, with one point per 5 cm voxel. A point counts only if all
 * boxes that contain it have the same class, and that class is in ScanNet20.
 */
export async function computeAccuracyInBoxes(
  scanDirectory: string,
  { positionsM, labels }: LabeledCloud,
): Promise<number> {
  const boxes = JSON.parse(await readFile(join(scanDirectory, 'boxes.json'), 'utf8')) as AnnotatedBox[];
  const alignment = /^axisAlignment = (.*)$/m.exec(
    await readFile(join(scanDirectory, `${basename(scanDirectory)}.txt`), 'utf8'),
  )![1];
  const alignedPositionsM = transformPoints(
    createPoseFromRowMajor(alignment.trim().split(' ').map(Number)),
    positionsM,
  );
  const scoredIds = createIdMapFromNyu40('scannet20');
  const visitedVoxels = new Set<string>();
  let [correctCount, scoredCount] = [0, 0];
  for (let point = 0; point < labels.length; point++) {
    const position = [...alignedPositionsM.subarray(3 * point, 3 * point + 3)];
    const voxelKey = position.map((coordinateM) => Math.floor(coordinateM / 0.05)).join();
    if (visitedVoxels.has(voxelKey)) continue;
    visitedVoxels.add(voxelKey);
    const containingBoxes = boxes.filter(({ center, size }) =>
      position.every((coordinateM, axis) => Math.abs(coordinateM - center[axis]) <= size[axis] / 2),
    );
    const [classId, ...otherClassIds] = new Set(containingBoxes.map(({ nyu40id }) => nyu40id));
    if (otherClassIds.length > 0 || !scoredIds[classId]) continue;
    scoredCount++;
    correctCount += Number(labels[point] === classId);
  }
  return correctCount / scoredCount;
}

export function getLabeledPositions({ positionsM, labels }: LabeledCloud): Float32Array {
  return positionsM.filter((_, index) => labels[Math.floor(index / 3)] > 0);
}
