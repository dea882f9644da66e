import type { Mesh } from '../../core/geometry/mesh.js';
import { Bvh } from './bvh.js';

/** A nearest-neighbor index over points, packed as x, y, z in meters. Build it once for many queries. */
export class PointIndex extends Bvh {
  constructor(positionsM: Float32Array) {
    super(positionsM, 24);
  }

  protected searchLeaf(start: number, end: number, bestIndex: number): number {
    const { vertices, queryState } = this;
    for (let leafIndex = start; leafIndex < end; leafIndex++) {
      const x = vertices[3 * leafIndex] - queryState[0];
      const y = vertices[3 * leafIndex + 1] - queryState[1];
      const z = vertices[3 * leafIndex + 2] - queryState[2];
      const squaredDistance = x * x + y * y + z * z;
      if (squaredDistance >= queryState[3]) continue;
      queryState[3] = squaredDistance;
      bestIndex = leafIndex;
    }
    return bestIndex;
  }
}

/** For each query point, the index of the nearest of `points` that is closer than `radiusM`, or -1. */
export function findNearestWithinRadius(points: Float32Array, queries: Float32Array, radiusM: number): Int32Array {
  return new PointIndex(points).findNearest(queries, radiusM).indices;
}

/** Squared distance from the point p to the segment from the origin to e. */
function computeSquaredSegmentDistance(px: number, py: number, pz: number, ex: number, ey: number, ez: number): number {
  const projection = px * ex + py * ey + pz * ez;
  const squaredLength = ex * ex + ey * ey + ez * ez;
  const fraction = projection <= 0 ? 0 : projection >= squaredLength ? 1 : projection / squaredLength;
  return (px - fraction * ex) ** 2 + (py - fraction * ey) ** 2 + (pz - fraction * ez) ** 2;
}

/** A nearest-neighbor index over the triangles of a mesh. */
export class TriangleIndex extends Bvh {
  constructor({ positionsM, triangles }: Mesh) {
    super(positionsM, 4, 3, triangles);
  }

  protected searchLeaf(start: number, end: number, bestIndex: number): number {
    const { vertices, queryState } = this;
    for (let leafIndex = start; leafIndex < end; leafIndex++) {
      // Relative to the first vertex: u and v are the edges, p is the query, and n = u x v is the normal.
      const offset = 9 * leafIndex;
      const px = queryState[0] - vertices[offset];
      const py = queryState[1] - vertices[offset + 1];
      const pz = queryState[2] - vertices[offset + 2];
      const ux = vertices[offset + 3] - vertices[offset];
      const uy = vertices[offset + 4] - vertices[offset + 1];
      const uz = vertices[offset + 5] - vertices[offset + 2];
      const vx = vertices[offset + 6] - vertices[offset];
      const vy = vertices[offset + 7] - vertices[offset + 1];
      const vz = vertices[offset + 8] - vertices[offset + 2];
      const nx = uy * vz - uz * vy;
      const ny = uz * vx - ux * vz;
      const nz = ux * vy - uy * vx;
      const nn = nx * nx + ny * ny + nz * nz;
      const scaledSquaredHeight = (px * nx + py * ny + pz * nz) ** 2;
      if (scaledSquaredHeight > queryState[3] * nn) continue;

      // The projection of p onto the plane is (s u + t v) / nn. If it is outside the triangle, the nearest point is on
      // an edge whose barycentric constraint it violates.
      const wx = ny * pz - nz * py;
      const wy = nz * px - nx * pz;
      const wz = nx * py - ny * px;
      const s = vx * wx + vy * wy + vz * wz;
      const t = -(ux * wx + uy * wy + uz * wz);
      let squaredDistance = s > 0 && t > 0 && s + t < nn ? scaledSquaredHeight / nn : Infinity;
      if (t <= 0) squaredDistance = computeSquaredSegmentDistance(px, py, pz, ux, uy, uz);
      if (s <= 0) squaredDistance = Math.min(squaredDistance, computeSquaredSegmentDistance(px, py, pz, vx, vy, vz));
      if (s + t >= nn)
        squaredDistance = Math.min(
          squaredDistance,
          computeSquaredSegmentDistance(px - ux, py - uy, pz - uz, vx - ux, vy - uy, vz - uz),
        );
      if (squaredDistance >= queryState[3]) continue;
      queryState[3] = squaredDistance;
      bestIndex = leafIndex;
    }
    return bestIndex;
  }
}
