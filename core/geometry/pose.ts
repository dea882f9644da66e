import { mat3, mat4, quat, vec3 } from 'gl-matrix';

export type Vec3 = [x: number, y: number, z: number];
export type Quat = [x: number, y: number, z: number, w: number];

/**
 * A rigid transform, with the translation in meters. Name it after both frames: `aFromC = composePoses(aFromB,
 * bFromC)`.
 */
export interface Pose {
  readonly translation: Vec3;
  readonly rotation: Quat;
}

/** The pose of a camera's optical frame in a world frame, at a time in seconds. */
export interface StampedPose {
  readonly stampS: number;
  readonly pose: Pose;
}

/** Velocities are in the body frame. Covariances are 6 x 6, ordered x, y, z, then rotation about x, y, z. */
export interface MotionEstimate {
  readonly linearMPerS: Vec3;
  readonly angularRadPerS: Vec3;
  readonly poseCovariance: Float64Array;
  readonly twistCovariance: Float64Array;
}

export const IDENTITY: Pose = { translation: [0, 0, 0], rotation: [0, 0, 0, 1] };
/** REP 103: a body's x points forward and its z up; an optical frame's z points forward and its y down. */
export const BODY_FROM_OPTICAL: Pose = { translation: [0, 0, 0], rotation: [-0.5, 0.5, -0.5, 0.5] };

// gl-matrix writes into its output argument. Plain arrays keep double precision, unlike its default Float32Array.
const createVec3 = (): Vec3 => [0, 0, 0];
const createQuat = (): Quat => [0, 0, 0, 1];

/** Creates a pose from a translation in meters and a quaternion, which is normalized. */
export function createPose(translation: Vec3, rotation: Quat): Pose {
  return { translation, rotation: quat.normalize(createQuat(), rotation) as Quat };
}

export const isFinitePose = ({ translation, rotation }: Pose): boolean =>
  [...translation, ...rotation].every(Number.isFinite);

export function rotateVector(pose: Pose, vector: Vec3): Vec3 {
  return vec3.transformQuat(createVec3(), vector, pose.rotation) as Vec3;
}

export function transformPoint(pose: Pose, point: Vec3): Vec3 {
  return vec3.add(createVec3(), rotateVector(pose, point), pose.translation) as Vec3;
}

export function composePoses(aFromB: Pose, bFromC: Pose): Pose {
  const rotation = quat.multiply(createQuat(), aFromB.rotation, bFromC.rotation) as Quat;
  return createPose(transformPoint(aFromB, bFromC.translation), rotation);
}

export function invertPose(pose: Pose): Pose {
  const rotation = quat.conjugate(createQuat(), pose.rotation) as Quat;
  const [x, y, z] = pose.translation;
  return { translation: vec3.transformQuat(createVec3(), [-x, -y, -z], rotation) as Vec3, rotation };
}

/** Interpolates the translation linearly and the rotation by slerp. Returns `from` at `fraction` 0 and `to` at 1. */
export function interpolatePose(from: Pose, to: Pose, fraction: number): Pose {
  return createPose(
    vec3.lerp(createVec3(), from.translation, to.translation, fraction) as Vec3,
    quat.slerp(createQuat(), from.rotation, to.rotation, fraction) as Quat,
  );
}

/** Returns the translation distance and the rotation angle between two poses. */
export function computePoseDistance(a: Pose, b: Pose): { distanceM: number; angleRad: number } {
  const { translation, rotation } = composePoses(invertPose(a), b);
  const [x, y, z, w] = rotation;
  return { distanceM: Math.hypot(...translation), angleRad: 2 * Math.atan2(Math.hypot(x, y, z), Math.abs(w)) };
}

/** Returns `parentFromChild`, given the child frame's unit axes and its origin (meters) in the parent frame. */
export function createPoseFromAxes(x: Vec3, y: Vec3, z: Vec3, origin: Vec3): Pose {
  return createPose(origin, quat.fromMat3(createQuat(), [...x, ...y, ...z] as mat3) as Quat);
}

/** Creates a pose from a row-major 3 x 4 or 4 x 4 matrix, with the translation in meters. */
export function createPoseFromRowMajor(m: ArrayLike<number>): Pose {
  const getColumn = (index: number): Vec3 => [m[index], m[4 + index], m[8 + index]];
  return createPoseFromAxes(getColumn(0), getColumn(1), getColumn(2), getColumn(3));
}

/** Returns the 4 x 4 matrix in column-major order, as WGSL stores it. */
export function toColumnMajor(pose: Pose): number[] {
  return mat4.fromRotationTranslation(new Array<number>(16), pose.rotation, pose.translation) as number[];
}

/** Transforms packed x, y, z triples into a new array. */
export function transformPoints(pose: Pose, points: Float32Array): Float32Array {
  const m = toColumnMajor(pose);
  const transformed = new Float32Array(points.length);
  for (let i = 0; i < points.length; i += 3) {
    for (let row = 0; row < 3; row++) {
      transformed[i + row] = m[row] * points[i] + m[4 + row] * points[i + 1] + m[8 + row] * points[i + 2] + m[12 + row];
    }
  }
  return transformed;
}
