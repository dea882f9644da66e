// A CRF with Gaussian Potts potentials (Krähenbühl and Koltun 2011) over surface patches, with mean-field inference.
import { VoxelHashGrid } from './voxel-hash-grid.js';
import {
  findAdjacentCells,
  groupMembersByCluster,
  computeSquaredDistance,
  type SurfacePatches,
} from './supervoxels.js';

/**
 * Standard deviations of the Gaussian kernel: spatial distance, point-to-plane distance, unit normal difference, and
 * RGB difference (0-255).
 */
const SPATIAL_SIGMA_M = 0.25;
const PLANE_SIGMA_M = 0.025;
const NORMAL_SIGMA = 0.6;
const COLOR_SIGMA = 40;
/** The kernel is truncated beyond this radius, and below `MIN_KERNEL_WEIGHT`. */
const CUTOFF_RADIUS_M = 2 * SPATIAL_SIGMA_M;
const MIN_KERNEL_WEIGHT = 0.02;
/** Weight of the pairwise potential: the log-probability added to a class on which all of a patch's neighbors agree. */
const PAIRWISE_WEIGHT_NATS = 4;
const ITERATION_COUNT = 10;
/** Smaller beliefs send no message, so the cost scales with the number of probable classes. */
const MIN_BELIEF = 0.01;
/** Added to every probability, so that no class has a log-probability of minus infinity. */
const PROBABILITY_FLOOR = 0.001;

export const computeUnaryLogit = (probability: number): number => Math.log1p(probability / PROBABILITY_FLOOR);

interface Neighborhood {
  readonly neighborIndices: Uint32Array;
  readonly weights: Float32Array;
  /** Sum of `weights` plus the self-weight 1, which attenuates the messages of a patch with few neighbors. */
  readonly totalWeight: number;
}

/**
 * Squared Mahalanobis distance between patches `i` and `j` in plane offset, normal and color. Excludes the spatial
 * term.
 */
function computeFeatureDistance({ positionsM, normals, colors }: SurfacePatches, i: number, j: number): number {
  let planeDistanceM = 0;
  for (let axis = 0; axis < 3; axis++) {
    const normal = (normals[3 * i + axis] + normals[3 * j + axis]) / 2;
    planeDistanceM += normal * (positionsM[3 * i + axis] - positionsM[3 * j + axis]);
  }
  return (
    (planeDistanceM / PLANE_SIGMA_M) ** 2 +
    computeSquaredDistance(normals, i, normals, j) / NORMAL_SIGMA ** 2 +
    computeSquaredDistance(colors, i, colors, j) / COLOR_SIGMA ** 2
  );
}

function buildNeighborhoods(patches: SurfacePatches): Neighborhood[] {
  const { positionsM } = patches;
  const count = positionsM.length / 3;
  const grid = new VoxelHashGrid(positionsM, CUTOFF_RADIUS_M);
  const { starts, members } = groupMembersByCluster(grid.cellByPoint, grid.count);
  const [adjacentCells, neighborIndices, weights] = [
    new Int32Array(27),
    new Uint32Array(count),
    new Float32Array(count),
  ];
  return Array.from({ length: count }, (_, i) => {
    let [neighborCount, totalWeight] = [0, 1];
    for (let k = findAdjacentCells(grid, grid.cellByPoint[i], adjacentCells) - 1; k >= 0; k--) {
      for (let offset = starts[adjacentCells[k]]; offset < starts[adjacentCells[k] + 1]; offset++) {
        const j = members[offset];
        const squaredDistance = computeSquaredDistance(positionsM, i, positionsM, j);
        if (squaredDistance > CUTOFF_RADIUS_M ** 2 || j === i) continue;
        const value = Math.exp(-(squaredDistance / SPATIAL_SIGMA_M ** 2 + computeFeatureDistance(patches, i, j)) / 2);
        if (value < MIN_KERNEL_WEIGHT) continue;
        neighborIndices[neighborCount] = j;
        totalWeight += weights[neighborCount++] = value;
      }
    }
    return {
      neighborIndices: neighborIndices.slice(0, neighborCount),
      weights: weights.slice(0, neighborCount),
      totalWeight,
    };
  });
}

/**
 * Runs mean-field inference, and returns each patch's class probabilities.
 * `logits` holds one row of unary logits per patch. An all-zero row has no evidence, and its output stays zero until it
 * receives a message. Time and memory scale with the number of patches within `CUTOFF_RADIUS_M` (0.5 m) of each, so
 * pass supervoxels rather than points.
 */
export function runMeanField(patches: SurfacePatches, logits: Float32Array): Float32Array {
  const neighborhoods = buildNeighborhoods(patches);
  const classCount = logits.length / neighborhoods.length;
  const beliefs = new Float32Array(logits.length);
  const messages = new Float32Array(logits.length);
  for (let iteration = 0; ; iteration++) {
    neighborhoods.forEach(({ totalWeight }, i) => {
      const [start, end] = [i * classCount, (i + 1) * classCount];
      let [maxLogit, sum, hasEvidence] = [-Infinity, 0, false];
      for (let c = start; c < end; c++) {
        beliefs[c] = logits[c] + (PAIRWISE_WEIGHT_NATS * messages[c]) / totalWeight;
        maxLogit = Math.max(maxLogit, beliefs[c]);
        hasEvidence ||= beliefs[c] !== 0;
      }
      if (!hasEvidence) return;
      const zeroLogitWeight = Math.exp(-maxLogit);
      for (let c = start; c < end; c++)
        sum += beliefs[c] = beliefs[c] === 0 ? zeroLogitWeight : Math.exp(beliefs[c] - maxLogit);
      for (let c = start; c < end; c++) beliefs[c] /= sum;
    });
    if (iteration === ITERATION_COUNT) return beliefs;
    messages.fill(0);
    neighborhoods.forEach(({ neighborIndices, weights }, i) => {
      for (let c = 0; c < classCount; c++) {
        const belief = beliefs[i * classCount + c];
        if (belief < MIN_BELIEF) continue;
        for (let k = 0; k < neighborIndices.length; k++)
          messages[neighborIndices[k] * classCount + c] += weights[k] * belief;
      }
    });
  }
}
