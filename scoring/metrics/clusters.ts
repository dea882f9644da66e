import { VoxelHashGrid } from '../../compute/spatial/voxel-hash-grid.js';
import { PointIndex } from '../../compute/spatial/nearest-neighbors.js';
import { computeMortonOrder, gatherPositions } from '../../compute/spatial/morton-order.js';
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import { gatherLabels } from './label-ids.js';
import { computeMeanConfidence, type InstanceMask } from './masks.js';

const VOXEL_SIZE_M = 0.1;
const LINKAGE_DISTANCE_M = 0.3;

function computeCentroids(positionsM: Float32Array, { cellByPoint, count }: VoxelHashGrid): Float32Array {
  const [sums, pointCounts] = [new Float64Array(3 * count), new Uint32Array(count)];
  for (let point = 0; point < cellByPoint.length; point++) {
    if (cellByPoint[point] < 0) continue;
    pointCounts[cellByPoint[point]]++;
    for (let axis = 0; axis < 3; axis++) sums[3 * cellByPoint[point] + axis] += positionsM[3 * point + axis];
  }
  return new Float32Array(sums.map((total, index) => total / pointCounts[Math.floor(index / 3)]));
}

/**
 * Returns the lowest index in each centroid's cluster. Centroids of one class closer than `LINKAGE_DISTANCE_M` are in the same
 * cluster.
 */
function clusterBySingleLinkage(centroids: Float32Array, labels: Uint16Array): Int32Array {
  const parents = new Int32Array(labels.length).map((_, centroid) => centroid);
  const findRoot = (centroid: number): number => {
    while (parents[centroid] !== centroid) centroid = parents[centroid] = parents[parents[centroid]];
    return centroid;
  };
  const grid = new VoxelHashGrid(centroids, LINKAGE_DISTANCE_M);
  // Each centroid is compared with the preceding ones in the 27 adjacent cells, which are stored as linked lists.
  const listHeads = new Int32Array(grid.count).fill(-1);
  const nextInList = new Int32Array(labels.length);
  for (let centroid = 0; centroid < labels.length; centroid++) {
    if (labels[centroid] === 0) continue;
    const centerCell = grid.cellByPoint[centroid];
    const [x, y, z] = grid.coordinates.subarray(3 * centerCell, 3 * centerCell + 3);
    for (let neighborIndex = 0; neighborIndex < 27; neighborIndex++) {
      const cell = grid.findCell(
        x - 1 + (neighborIndex % 3),
        y - 1 + (Math.floor(neighborIndex / 3) % 3),
        z - 1 + Math.floor(neighborIndex / 9),
      );
      for (let other = cell < 0 ? -1 : listHeads[cell]; other >= 0; other = nextInList[other]) {
        if (labels[other] !== labels[centroid]) continue;
        let squaredDistance = 0;
        for (let axis = 0; axis < 3; axis++)
          squaredDistance += (centroids[3 * centroid + axis] - centroids[3 * other + axis]) ** 2;
        if (squaredDistance >= LINKAGE_DISTANCE_M ** 2) continue;
        const [firstRoot, secondRoot] = [findRoot(centroid), findRoot(other)];
        parents[Math.max(firstRoot, secondRoot)] = Math.min(firstRoot, secondRoot);
      }
    }
    nextInList[centroid] = listHeads[centerCell];
    listHeads[centerCell] = centroid;
  }
  return parents.map((_, centroid) => findRoot(centroid));
}

/** Returns a sparse array of the indices of each nonzero label. */
function groupIndicesByLabel(labels: Uint16Array): number[][] {
  const indices: number[][] = [];
  for (let i = 0; i < labels.length; i++) if (labels[i] > 0) (indices[labels[i]] ??= []).push(i);
  return indices;
}

/**
 * Derives instances from class labels by single-linkage clustering. The cloud is downsampled to 10 cm voxel centroids,
 * each with the class of its nearest point. Centroids of one class closer than 30 cm are merged, and each point is
 * assigned to the nearest centroid of its class.
 */
export class LabelClusters {
  /** A sparse array by label: the spatial index of the label's centroids, and the cluster id of each. */
  readonly #classes: { index: PointIndex; clusterIds: number[] }[];

  /** `index` must index `cloud.positionsM`. */
  constructor(
    private readonly cloud: LabeledCloud & { readonly confidences?: Float32Array },
    index = new PointIndex(cloud.positionsM),
  ) {
    const unorderedCentroids = computeCentroids(cloud.positionsM, new VoxelHashGrid(cloud.positionsM, VOXEL_SIZE_M));
    const centroids = gatherPositions(unorderedCentroids, computeMortonOrder(unorderedCentroids));
    const labels = gatherLabels(cloud.labels, index.findNearest(centroids).indices);
    const clusterIds = clusterBySingleLinkage(centroids, labels);
    this.#classes = groupIndicesByLabel(labels).map((members) => ({
      index: new PointIndex(gatherPositions(centroids, members)),
      clusterIds: members.map((cell) => clusterIds[cell]),
    }));
  }

  /** Returns one mask of sample indices for each cluster. `sampledPoints` holds each sample's point index, or -1. */
  sampleMasks(sampledPoints: Int32Array): InstanceMask[] {
    const { positionsM, labels, confidences } = this.cloud;
    return groupIndicesByLabel(gatherLabels(labels, sampledPoints)).flatMap((samples, label) => {
      if (!(label in this.#classes)) return [];
      const { index, clusterIds } = this.#classes[label];
      const points = samples.map((sample) => sampledPoints[sample]);
      const members = new Map(clusterIds.map((clusterId) => [clusterId, [] as number[]]));
      index.findNearest(gatherPositions(positionsM, points)).indices.forEach((centroid, i) => {
        if (centroid >= 0) members.get(clusterIds[centroid])!.push(samples[i]);
      });
      return [...members.values()]
        .filter((points) => points.length > 0)
        .map((points) => {
          const cloudPoints = points.map((sample) => sampledPoints[sample]);
          return { label, confidence: computeMeanConfidence(cloudPoints, confidences), points };
        });
    });
  }
}
