import { computeUnaryLogit } from '../../compute/spatial/crf.js';
import { groupMembersByCluster, type PatchClusters } from '../../compute/spatial/supervoxels.js';
import type { Frame } from '../../core/geometry/frame.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { invertPose, toColumnMajor, type Pose } from '../../core/geometry/pose.js';
import { CANDIDATES_PER_PIXEL, type Segmentation } from '../../core/labels/segmentation.js';

/** A voxel is visible if its depth differs from the measured depth by less than this fraction of max(depth, 1 m). */
const RELATIVE_DEPTH_TOLERANCE = 0.04;
/** Vote weight at the image border, where the network lacks context. The weight at the image center is about 1. */
const BORDER_WEIGHT = 0.05;
/** Upper bound on the distance from a voxel to its supervoxel's center. */
const MAX_SUPERVOXEL_RADIUS_M = 0.3;

/** Accumulates, per supervoxel, the weighted mean of the class probabilities at the projections of its voxels. */
export class SupervoxelVotes {
  /** The class id of each column. The last column is id 0 (unlabeled). */
  readonly classIds: readonly number[];
  readonly #voxelsM: Float32Array;
  readonly #centersM: Float32Array;
  readonly #supervoxelMembers: ReturnType<typeof groupMembersByCluster>;
  readonly #columnByClassId = new Uint16Array(2 ** 16);
  readonly #columnCount: number;
  readonly #votes: Float32Array;
  readonly #weights: Float32Array;

  constructor(voxels: PatchClusters, supervoxels: PatchClusters, { classes }: LabelSet) {
    const supervoxelCount = supervoxels.positionsM.length / 3;
    this.#voxelsM = voxels.positionsM;
    this.#centersM = supervoxels.positionsM;
    this.#supervoxelMembers = groupMembersByCluster(supervoxels.clusterByMember, supervoxelCount);
    this.classIds = [...classes.map(({ id }) => id), 0];
    this.classIds.forEach((id, index) => (this.#columnByClassId[id] = index));
    this.#columnCount = this.classIds.length;
    this.#votes = new Float32Array(supervoxelCount * this.#columnCount);
    this.#weights = new Float32Array(supervoxelCount);
  }

  addView(worldFromCamera: Pose, { camera, depth }: Frame, { width, height, data }: Segmentation): void {
    const m = toColumnMajor(invertPose(worldFromCamera));
    const getCameraCoordinate = (axis: number, points: Float32Array, i: number) =>
      m[axis] * points[3 * i] + m[4 + axis] * points[3 * i + 1] + m[8 + axis] * points[3 * i + 2] + m[12 + axis];
    const maxDepthM =
      depth.data.reduce((max, depthM) => (depthM > max ? depthM : max), 0) * (1 + RELATIVE_DEPTH_TOLERANCE);
    const [voxelsM, { starts, members }] = [this.#voxelsM, this.#supervoxelMembers];

    for (let supervoxel = 0; supervoxel < this.#weights.length; supervoxel++) {
      const centerDepthM = getCameraCoordinate(2, this.#centersM, supervoxel);
      if (centerDepthM < -MAX_SUPERVOXEL_RADIUS_M || centerDepthM > maxDepthM + MAX_SUPERVOXEL_RADIUS_M) continue;
      for (let i = starts[supervoxel]; i < starts[supervoxel + 1]; i++) {
        const z = getCameraCoordinate(2, voxelsM, members[i]);
        // Image coordinates, normalized to [0, 1).
        const u = ((getCameraCoordinate(0, voxelsM, members[i]) * camera.fx) / z + camera.cx + 0.5) / camera.width;
        const v = ((getCameraCoordinate(1, voxelsM, members[i]) * camera.fy) / z + camera.cy + 0.5) / camera.height;
        if (!(z > 0 && u >= 0 && v >= 0 && u < 1 && v < 1)) continue;
        const measuredDepthM = depth.data[Math.floor(v * depth.height) * depth.width + Math.floor(u * depth.width)];
        if (!(Math.abs(measuredDepthM - z) < RELATIVE_DEPTH_TOLERANCE * Math.max(z, 1))) continue;

        const weight = BORDER_WEIGHT + 16 * u * (1 - u) * v * (1 - v);
        const pixel = CANDIDATES_PER_PIXEL * (Math.floor(v * height) * width + Math.floor(u * width));
        this.#weights[supervoxel] += weight;
        for (let rank = 0; rank < CANDIDATES_PER_PIXEL; rank++) {
          const candidate = data[pixel + rank];
          const index = this.#columnByClassId[candidate >>> 16];
          this.#votes[supervoxel * this.#columnCount + index] += (weight * (candidate & 0xffff)) / 0xffff;
        }
      }
    }
  }

  /** Returns one row of logits per supervoxel. The row of an unobserved supervoxel is zero. */
  computeLogits(): Float32Array {
    return this.#votes.map(
      (vote, i) => vote && computeUnaryLogit(vote / this.#weights[Math.floor(i / this.#columnCount)]),
    );
  }
}
