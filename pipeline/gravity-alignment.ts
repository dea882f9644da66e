// The map frame is z-up. The poses of a source with another world frame are rotated before playback or conversion.
import { quat } from 'gl-matrix';
import type { Source } from '../bags/source.js';
import { isUserError, UserError } from '../core/runtime/errors.js';
import {
  composePoses,
  createPose,
  IDENTITY,
  invertPose,
  type Pose,
  type Quat,
  type Vec3,
} from '../core/geometry/pose.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { interpolatePoseAtStamp } from '../core/geometry/stamps.js';
import type { SurfelMapper } from '../mapping/mapper.js';
import { estimateWorldUp, type PosedFrame } from '../mapping/up-direction.js';

const SAMPLED_FRAME_COUNT = 12;
const MAX_POSE_GAP_S = 0.02;
/** If the world z axis is within this angle of the up direction, no rotation is applied. */
const MIN_TILT_RAD = (3 * Math.PI) / 180;

/**
 * Estimates the up direction from posed frames sampled across the entire source, so that it is independent of the frame
 * selection.
 */
async function estimateSourceUp(source: Source): Promise<Vec3 | undefined> {
  const posedFrames = source.stampsS.flatMap((stampS, index) => {
    const worldFromCamera = interpolatePoseAtStamp(source.poses, stampS, MAX_POSE_GAP_S);
    return worldFromCamera ? [{ index, worldFromCamera }] : [];
  });
  const stride = Math.ceil(posedFrames.length / SAMPLED_FRAME_COUNT);
  const views: PosedFrame[] = [];
  for (const { index, worldFromCamera } of posedFrames.filter((_, position) => position % stride === 0)) {
    try {
      views.push({ frame: await source.readFrame(index), worldFromCamera });
    } catch (error) {
      // The player reports unreadable frames.
      if (!isUserError(error)) throw error;
    }
  }
  if (views.length === 0) return undefined;
  const { up, alternativeUp } = estimateWorldUp(views);
  if (!alternativeUp) return up;
  const formatVector = (vector: Vec3) => vector.map((value) => Number(value.toFixed(2))).join(', ');
  throw new UserError(
    `the up direction of the source's poses is ambiguous: (${formatVector(up)}) and (${formatVector(alternativeUp)}) fit the depth images equally well. ` +
      'Specify the axis with --up; --up z leaves the poses unchanged',
  );
}

/** Returns the smallest rotation that makes the source's world frame z-up, or undefined if it needs none. */
async function findGravityRotation(source: Source): Promise<Pose | undefined> {
  const up = source.worldUp === 'unknown' ? await estimateSourceUp(source) : source.worldUp;
  if (!up || source.poses.length === 0 || up[2] > Math.cos(MIN_TILT_RAD)) return undefined;
  return createPose([0, 0, 0], quat.rotationTo([0, 0, 0, 1], up, [0, 0, 1]) as Quat);
}

/** Rotates only the poses: no source that needs a rotation has a ground-truth surface. */
function rotateSource(source: Source, mapFromSource: Pose | undefined, reporter: Reporter): Source {
  if (!mapFromSource) return source;
  const quaternion = mapFromSource.rotation.map((value) => value.toFixed(6)).join(' ');
  reporter.info(`Poses:    rotated to make z up, by the quaternion (x y z w) ${quaternion}`);
  const poses = source.poses.map(({ stampS, pose }) => ({ stampS, pose: composePoses(mapFromSource, pose) }));
  return { ...source, poses, worldUp: undefined, appliedRotation: mapFromSource };
}

/** Returns `source` with its poses in a z-up world frame. */
export async function alignSourceWithGravity(source: Source, reporter: Reporter): Promise<Source> {
  return rotateSource(source, await findGravityRotation(source), reporter);
}

/**
 * Returns `source` with its poses in the map frame of `mapper`, for `given` or `prior` poses. An empty map gets a z-up
 * frame and stores `mapFromSource`. A loaded map keeps its stored rotation, so that sequences with a common world frame
 * stay aligned.
 */
export async function alignSourceWithMap(source: Source, mapper: SurfelMapper, reporter: Reporter): Promise<Source> {
  if (mapper.graph.keyframes.length === 0) mapper.mapFromSource = await findGravityRotation(source);
  return rotateSource(source, mapper.mapFromSource, reporter);
}

/**
 * Returns `pose`, to which `appliedRotation` has been applied, in the map frame of `mapper`. An empty map adopts
 * `appliedRotation`; any other map keeps its own rotation.
 */
export function alignPoseWithMap(pose: Pose, appliedRotation: Pose | undefined, mapper: SurfelMapper): Pose {
  if (mapper.graph.keyframes.length === 0) mapper.mapFromSource = appliedRotation;
  if (mapper.mapFromSource === appliedRotation) return pose;
  const sourcePose = composePoses(invertPose(appliedRotation ?? IDENTITY), pose);
  return composePoses(mapper.mapFromSource ?? IDENTITY, sourcePose);
}
