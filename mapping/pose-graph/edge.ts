import type { Pose } from '../../core/geometry/pose.js';

/** A relative pose measurement between two keyframes. */
export interface PoseGraphEdge {
  readonly from: number;
  readonly to: number;
  readonly fromFromTo: Pose;
  readonly isLoop: boolean;
  /**
   * Bound on the translation that tracking could not observe along this edge. Such edges absorb most of a loop
   * correction.
   */
  readonly unobservedDriftM: number;
}
