import type { MeshInstance, Rasterizer } from '../../compute/gpu/rasterizer.js';
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import type { Bounds } from '../../core/geometry/mesh.js';
import type { Pose, StampedPose, Vec3 } from '../../core/geometry/pose.js';
import type { Waypoint } from './handheld-trajectory.js';

/** A room, or an entire mesh. */
export interface WalkableArea {
  /** The floor is at the minimum z. */
  readonly bounds: Bounds;
  /** Whether a person can stand at this position without collision. */
  readonly isFree: (xM: number, yM: number) => boolean;
}

/** A corner of a wheeled robot's route. */
export interface RoutePoint {
  readonly xM: number;
  readonly yM: number;
  /** The robot stops here and makes one full turn. */
  readonly spins?: boolean;
}

/** A z-up environment to render. */
export interface SimulatedWorld {
  readonly kind: string;
  readonly cullBackFaces: boolean;
  /**
   * A closed tour: the last waypoint equals the first, up to multiples of 2π in heading. The segments between waypoints
   * are collision-free.
   */
  readonly tour: readonly Waypoint[];
  /** A cyclic route on the floor at z = 0, with room for a wheeled robot. Undefined if the world has none. */
  readonly route?: readonly RoutePoint[];
  /** Set if the ground truth is in a different frame from the rendered world. */
  readonly groundTruthFromWorld?: Pose;
  /** Returns the parts potentially visible from the camera position within the frustum planes, each with its area. */
  getVisibleParts(
    cameraPositionM: Vec3,
    frustumPlanes: readonly Vec3[],
  ): (MeshInstance & { readonly area: WalkableArea })[];
  readSurface(rasterizer: Rasterizer, poses: readonly StampedPose[]): Promise<LabeledCloud>;
}
