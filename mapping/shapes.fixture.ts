// Labeled point clouds of analytic shapes.
import { allocateCloud } from '../core/geometry/cloud.js';

/** Uniformly samples the sides and top of an upright box. A box of zero height is an upward-facing plane. */
export function sampleBoxPoints([x, y, z], size, label, { yaw = 0, stepM = 0.02, color = [100, 100, 100] } = {}) {
  const counts = size.map((side) => Math.round(side / stepM));
  const rotateByYaw = ([a, b, c]) => [Math.cos(yaw) * a - Math.sin(yaw) * b, Math.sin(yaw) * a + Math.cos(yaw) * b, c];
  const points = [];
  for (let i = 0; i <= counts[0]; i++) {
    for (let j = 0; j <= counts[1]; j++) {
      const outwardNormal = [Number(i === counts[0]) - Number(i === 0), Number(j === counts[1]) - Number(j === 0), 0];
      for (let k = outwardNormal.some(Boolean) ? 0 : counts[2]; k <= counts[2]; k++) {
        const [dx, dy, dz] = rotateByYaw([i * stepM - size[0] / 2, j * stepM - size[1] / 2, k * stepM]);
        points.push({
          position: [x + dx, y + dy, z + dz],
          normal: k === counts[2] ? [0, 0, 1] : rotateByYaw(outwardNormal),
          label,
          color,
        });
      }
    }
  }
  return points;
}

export function createCloud(...shapes) {
  const points = shapes.flat();
  const cloud = allocateCloud(points.length);
  points.forEach(({ position, normal, label, color }, index) => {
    cloud.positionsM.set(position, 3 * index);
    cloud.normals.set(normal, 3 * index);
    cloud.colors.set(color, 3 * index);
    cloud.labels[index] = label;
  });
  cloud.confidences.fill(0.9);
  return cloud;
}

export const getCostAt = ({ originM, cellM, width, costs }, x, y) =>
  costs[Math.floor((y - originM[1]) / cellM) * width + Math.floor((x - originM[0]) / cellM)];
