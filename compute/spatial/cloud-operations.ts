import { allocateCloud, type MapCloud } from '../../core/geometry/cloud.js';
import { VoxelHashGrid } from './voxel-hash-grid.js';

export function selectPoints(cloud: MapCloud, indices: ArrayLike<number>): MapCloud {
  const selected = allocateCloud(indices.length);
  for (let targetIndex = 0; targetIndex < indices.length; targetIndex++) {
    const sourceIndex = indices[targetIndex];
    for (let axis = 0; axis < 3; axis++) {
      selected.positionsM[3 * targetIndex + axis] = cloud.positionsM[3 * sourceIndex + axis];
      selected.normals[3 * targetIndex + axis] = cloud.normals[3 * sourceIndex + axis];
      selected.colors[3 * targetIndex + axis] = cloud.colors[3 * sourceIndex + axis];
    }
    selected.labels[targetIndex] = cloud.labels[sourceIndex];
    selected.confidences[targetIndex] = cloud.confidences[sourceIndex];
  }
  return selected;
}

export function filterPoints(cloud: MapCloud, predicate: (label: number, point: number) => boolean): MapCloud {
  const indices: number[] = [];
  for (let point = 0; point < cloud.labels.length; point++)
    if (predicate(cloud.labels[point], point)) indices.push(point);
  return selectPoints(cloud, indices);
}

export function concatenateClouds(clouds: readonly MapCloud[]): MapCloud {
  const concatenated = allocateCloud(clouds.reduce((count, { labels }) => count + labels.length, 0));
  let count = 0;
  for (const cloud of clouds) {
    for (const name of ['positionsM', 'normals', 'colors'] as const) concatenated[name].set(cloud[name], 3 * count);
    for (const name of ['labels', 'confidences'] as const) concatenated[name].set(cloud[name], count);
    count += cloud.labels.length;
  }
  return concatenated;
}

/**
 * Keeps one point per voxel of side `voxelSizeM`, at the centroid, with the attributes of the most confident point.
 * Non-finite points are dropped.
 */
export function voxelDownsample(
  cloud: MapCloud,
  voxelSizeM: number,
  grid = new VoxelHashGrid(cloud.positionsM, voxelSizeM),
): MapCloud {
  const { cellByPoint, count } = grid;
  const [mostConfidentPoints, pointCounts, sums] = [
    new Uint32Array(count),
    new Uint32Array(count),
    new Float64Array(3 * count),
  ];
  for (let point = 0; point < cellByPoint.length; point++) {
    const cell = cellByPoint[point];
    if (cell < 0) continue;
    if (pointCounts[cell]++ === 0 || cloud.confidences[point] > cloud.confidences[mostConfidentPoints[cell]])
      mostConfidentPoints[cell] = point;
    for (let axis = 0; axis < 3; axis++) sums[3 * cell + axis] += cloud.positionsM[3 * point + axis];
  }
  const downsampled = selectPoints(cloud, mostConfidentPoints);
  for (let offset = 0; offset < sums.length; offset++)
    downsampled.positionsM[offset] = sums[offset] / pointCounts[(offset / 3) | 0];
  return downsampled;
}
