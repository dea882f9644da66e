import type { Vec3 } from '../../core/geometry/pose.js';

const YAW_STEPS = 45;
const MAX_SAMPLES = 600;

/** A gravity-aligned box in the map frame, with its longer horizontal side along its local x axis. */
export interface OrientedBox {
  readonly centerM: Vec3;
  readonly sizeM: Vec3;
  /** Rotation about z from the map's x axis, in [-π/2, π/2]. */
  readonly yawRad: number;
}

function computeBoundsAtYaw(yawRad: number, positionsM: Float32Array, points: readonly number[], stride = 1) {
  const [cos, sin] = [Math.cos(yawRad), Math.sin(yawRad)];
  let [minX, minY, minZ, maxX, maxY, maxZ] = [Infinity, Infinity, Infinity, -Infinity, -Infinity, -Infinity];
  for (let index = 0; index < points.length; index += stride) {
    const offset = 3 * points[index];
    const x = cos * positionsM[offset] + sin * positionsM[offset + 1];
    const y = cos * positionsM[offset + 1] - sin * positionsM[offset];
    minX = Math.min(minX, x);
    maxX = Math.max(maxX, x);
    minY = Math.min(minY, y);
    maxY = Math.max(maxY, y);
    minZ = Math.min(minZ, positionsM[offset + 2]);
    maxZ = Math.max(maxZ, positionsM[offset + 2]);
  }
  const [x, y] = [(minX + maxX) / 2, (minY + maxY) / 2];
  const centerM: Vec3 = [cos * x - sin * y, sin * x + cos * y, (minZ + maxZ) / 2];
  return { centerM, sizeM: [maxX - minX, maxY - minY, maxZ - minZ] as Vec3, yawRad };
}

/**
 * Fits the box of minimum horizontal perimeter to the indexed map-frame `points`. Minimum area is ambiguous for an
 * L-shaped footprint, such as a cabinet observed from two sides.
 */
export function fitOrientedBox(positionsM: Float32Array, points: readonly number[], minSideM: number): OrientedBox {
  const stride = Math.ceil(points.length / MAX_SAMPLES);
  const best = Array.from({ length: YAW_STEPS }, (_, step) =>
    computeBoundsAtYaw((step * Math.PI) / 2 / YAW_STEPS, positionsM, points, stride),
  ).reduce((a, b) => (b.sizeM[0] + b.sizeM[1] < a.sizeM[0] + a.sizeM[1] ? b : a));
  const box = computeBoundsAtYaw(best.yawRad - (best.sizeM[0] < best.sizeM[1] ? Math.PI / 2 : 0), positionsM, points);
  return { ...box, sizeM: box.sizeM.map((sideM) => Math.max(sideM, minSideM)) as Vec3 };
}

/** Intersection over union of the boxes' axis-aligned bounds in the map frame, each expanded by `marginM`. */
export function computeBoxIou(a: OrientedBox, b: OrientedBox, marginM: number): number {
  const [halfA, halfB] = [a, b].map(({ sizeM: [x, y, z], yawRad }) => {
    const [cos, sin] = [Math.abs(Math.cos(yawRad)), Math.abs(Math.sin(yawRad))];
    return [cos * x + sin * y, sin * x + cos * y, z].map((sideM) => sideM / 2 + marginM);
  });
  const intersection = halfA.map((half, axis) => {
    const centerDistanceM = Math.abs(a.centerM[axis] - b.centerM[axis]);
    return Math.max(0, Math.min(half, halfB[axis], (half + halfB[axis] - centerDistanceM) / 2));
  });
  const computeVolume = ([x, y, z]: number[]) => x * y * z;
  return computeVolume(intersection) / (computeVolume(halfA) + computeVolume(halfB) - computeVolume(intersection));
}
