import { Matrix, solve } from 'ml-matrix';
import { findClassIdByRole } from '../../core/labels/class-names.js';
import type { MapCloud } from '../../core/geometry/cloud.js';
import type { LabelSet } from '../../core/labels/labels.js';

const BIN_M = 0.05;
const MIN_NORMAL_Z = 0.9;
/** Minimum count of a height histogram bin, as a fraction of the largest bin, to be a floor candidate. */
const MIN_PEAK_FRACTION = 0.15;
const MIN_LABELED = 200;
const MAX_SAMPLES = 20_000;
const FIT_BANDS_M = [0.1, 0.08, 0.06, 0.04];
/** Ridge term that keeps the plane horizontal when the floor points are collinear or clustered. */
const SLOPE_REGULARIZATION_M2 = 0.01;

/**
 * The floor plane in the map frame. An estimated gravity direction is off by about 1°, or a step's height across a
 * room.
 */
export interface FloorPlane {
  /** Height of the plane at x = y = 0. */
  readonly zM: number;
  readonly slopeX: number;
  readonly slopeY: number;
}

/** Returns the vertical distance (m) of a map-frame point above the floor plane. */
export const getHeightAboveFloor = ({ zM, slopeX, slopeY }: FloorPlane, x: number, y: number, z: number) =>
  z - zM - slopeX * x - slopeY * y;

function findLowestPeakHeightM(points: readonly Float32Array[]): number {
  const counts = new Map<number, number>();
  for (const [, , z] of points) counts.set(Math.round(z / BIN_M), (counts.get(Math.round(z / BIN_M)) ?? 0) + 1);
  const maxCount = Math.max(...counts.values());
  let bin = Math.min(...[...counts.keys()].filter((bin) => counts.get(bin)! >= MIN_PEAK_FRACTION * maxCount));
  while ((counts.get(bin + 1) ?? 0) > counts.get(bin)!) bin++;
  return bin * BIN_M;
}

function refitPlane(floor: FloorPlane, points: readonly Float32Array[], bandM: number): FloorPlane {
  const inliers = points.filter(([x, y, z]) => Math.abs(getHeightAboveFloor(floor, x, y, z)) < bandM);
  if (inliers.length === 0) return floor;
  const mean = [0, 1, 2].map((axis) => inliers.reduce((sum, point) => sum + point[axis], 0) / inliers.length);
  const computeCovariance = (a: number, b: number) =>
    inliers.reduce((sum, point) => sum + (point[a] - mean[a]) * (point[b] - mean[b]), 0) / inliers.length;
  const covariance = new Matrix([
    [computeCovariance(0, 0) + SLOPE_REGULARIZATION_M2, computeCovariance(0, 1)],
    [computeCovariance(0, 1), computeCovariance(1, 1) + SLOPE_REGULARIZATION_M2],
  ]);
  const [slopeX, slopeY] = solve(
    covariance,
    Matrix.columnVector([computeCovariance(0, 2), computeCovariance(1, 2)]),
  ).to1DArray();
  return { zM: mean[2] - slopeX * mean[0] - slopeY * mean[1], slopeX, slopeY };
}

/**
 * Fits a plane to the lowest large upward-facing surface, using only floor-labeled points if there are enough. Returns
 * `undefined` if no point faces up.
 */
export function findFloorPlane(clouds: readonly MapCloud[], labelSet: LabelSet): FloorPlane | undefined {
  const floorLabel = findClassIdByRole(labelSet, 'floor');
  const stride = Math.ceil(clouds.reduce((count, { labels }) => count + labels.length, 0) / MAX_SAMPLES);
  const upward: Float32Array[] = [];
  const labeled: Float32Array[] = [];
  for (const { positionsM, normals, labels } of clouds) {
    for (let point = 0; point < labels.length; point += stride) {
      if (!(normals[3 * point + 2] > MIN_NORMAL_Z)) continue;
      upward.push(positionsM.subarray(3 * point, 3 * point + 3));
      if (labels[point] === floorLabel) labeled.push(upward.at(-1)!);
    }
  }
  const points = labeled.length >= MIN_LABELED ? labeled : upward;
  if (points.length === 0) return undefined;
  const initialPlane = { zM: findLowestPeakHeightM(points), slopeX: 0, slopeY: 0 };
  return FIT_BANDS_M.reduce((floor, bandM) => refitPlane(floor, points, bandM), initialPlane);
}
