// Conversions between poses and ROS messages. Each pose is expressed in its header's `frame_id`, in meters.
import { createPose, type MotionEstimate, type Pose, type StampedPose, type Vec3 } from '../core/geometry/pose.js';
import type { TransformTree } from '../core/geometry/transform-tree.js';
import { getMessageStampS, toHeader } from './stamps.js';
import type {
  Header,
  Odometry,
  Path,
  PoseMessage,
  PoseStamped,
  TFMessage,
  Transform,
  TransformStamped,
  Vector3,
} from './standard.js';

export const toVector3 = ([x, y, z]: Vec3 = [0, 0, 0]): Vector3 => ({ x, y, z });

export function toPoseMessage({ translation: [tx, ty, tz], rotation: [x, y, z, w] }: Pose): PoseMessage {
  return { position: { x: tx, y: ty, z: tz }, orientation: { x, y, z, w } };
}

function fromPoseMessage({ position, orientation: { x, y, z, w } }: PoseMessage): Pose {
  return createPose([position.x, position.y, position.z], [x, y, z, w]);
}

export function toPoseStamped(header: Header, pose: Pose): PoseStamped {
  return { header, pose: toPoseMessage(pose) };
}

export function fromPoseStamped(message: PoseStamped): StampedPose {
  return { stampS: getMessageStampS(message), pose: fromPoseMessage(message.pose) };
}

/**
 * `pose` is that of `childFrame` in the header's frame. Velocities and covariances are zero if `estimate` is omitted.
 */
export function toOdometry(header: Header, childFrame: string, pose: Pose, estimate?: MotionEstimate): Odometry {
  return {
    header,
    child_frame_id: childFrame,
    pose: { pose: toPoseMessage(pose), covariance: estimate?.poseCovariance ?? new Float64Array(36) },
    twist: {
      twist: { linear: toVector3(estimate?.linearMPerS), angular: toVector3(estimate?.angularRadPerS) },
      covariance: estimate?.twistCovariance ?? new Float64Array(36),
    },
  };
}

export function fromOdometry({ header, pose: { pose } }: Odometry): StampedPose {
  return fromPoseStamped({ header, pose });
}

export function toPath(header: Header, poses: readonly StampedPose[]): Path {
  return { header, poses: poses.map(({ stampS, pose }) => toPoseStamped(toHeader(stampS, header.frame_id), pose)) };
}

export function fromPath({ poses }: Path): StampedPose[] {
  return poses.map(fromPoseStamped);
}

/** One entry of a `TFMessage`. */
export function toTransform(header: Header, childFrame: string, parentFromChild: Pose): TransformStamped {
  const { position, orientation } = toPoseMessage(parentFromChild);
  return { header, child_frame_id: childFrame, transform: { translation: position, rotation: orientation } };
}

export function fromTransformMessage({ translation, rotation }: Transform): Pose {
  return fromPoseMessage({ position: translation, orientation: rotation });
}

export function fromTransform(message: TransformStamped): StampedPose {
  return { stampS: getMessageStampS(message), pose: fromTransformMessage(message.transform) };
}

export function addTransforms(tree: TransformTree, { transforms }: TFMessage, isStatic: boolean): void {
  for (const entry of transforms) tree.add(entry.header.frame_id, entry.child_frame_id, fromTransform(entry), isStatic);
}
