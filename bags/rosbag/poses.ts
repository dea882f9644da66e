import { composePoses, invertPose, rotateVector, type Pose, type StampedPose } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { sortUniqueByStamp } from '../../core/geometry/stamps.js';
import { fromPath, fromPoseStamped } from '../../msgs/poses.js';
import { Path, PoseStamped } from '../../msgs/standard.js';
import type { Source } from '../source.js';
import type { BagIndex, OdometryTrack } from './bag-index.js';
import { BAG_TOPICS } from './names.js';
import { readBagMessage } from './reader.js';

type PoseSource = readonly [origin: string, at: (stampS: number) => Pose | undefined];

const isValidPose = ({ pose }: StampedPose): boolean =>
  pose.translation.every(Number.isFinite) && Math.hypot(...pose.rotation) > 0.5;

const isGroundTruthTopic = (topic: string): boolean => /truth|mocap|vicon/i.test(topic);

function createOdometrySource(
  transforms: BagIndex['transforms'],
  camera: string,
  [topic, { worldFrame, bodyFrame, tree }]: [string, OdometryTrack],
): PoseSource {
  return [
    `${topic}, ${worldFrame} to ${camera}`,
    (stampS) => {
      const [worldFromBody, bodyFromCamera] = [
        tree.lookupTransform(worldFrame, bodyFrame, stampS),
        transforms.lookupTransform(bodyFrame, camera, stampS),
      ];
      return worldFromBody && bodyFromCamera && composePoses(worldFromBody, bodyFromCamera);
    },
  ];
}

/** Returns the poses at `stampsS` of the first of `sources` that has any, with its description. */
function sampleFirstPoseSource(sources: readonly PoseSource[], stampsS: readonly number[]) {
  for (const [origin, lookUpPose] of sources) {
    const poses = stampsS.flatMap((stampS) => {
      const pose = lookUpPose(stampS);
      return pose ? [{ stampS, pose }] : [];
    });
    if (poses.length > 0) return { origin, poses };
  }
}

/**
 * Lists pose sources in priority order: TF from a frame named world, map or odom (outermost first), odometry topics,
 * then the TF root unless it is the robot base.
 */
function listPoseSources({ transforms, odometry }: BagIndex, camera: string): PoseSource[] {
  const ancestry = transforms.getAncestorChain(camera);
  const fixedFrames = ancestry
    .filter((_, i) => ancestry.slice(0, i).some((frame) => transforms.isDynamic(frame)))
    .reverse();
  const createTfSource = (world: string): PoseSource => [
    `TF, ${world} to ${camera}`,
    (stampS) => transforms.lookupTransform(world, camera, stampS),
  ];
  return [
    ...fixedFrames.filter((frame) => /(^|\/)(world|map|odom)$/.test(frame)).map(createTfSource),
    ...[...odometry]
      .sort(([a], [b]) => Number(isGroundTruthTopic(b)) - Number(isGroundTruthTopic(a)) || a.localeCompare(b))
      .map((entry) => createOdometrySource(transforms, camera, entry)),
    ...fixedFrames
      .slice(0, 1)
      .filter((root) => !/(^|\/)base/.test(root))
      .map(createTfSource),
  ];
}

/**
 * Returns the ground truth that semfuse wrote to the bag, or else `worldFromCamera` at each of `stampsS` from TF or
 * odometry.
 */
export function resolveCameraPoses(
  bagIndex: BagIndex,
  frame: string,
  stampsS: readonly number[],
  reporter: Reporter,
): StampedPose[] {
  const groundTruth = bagIndex.semfuseMessages.get(BAG_TOPICS.truthPath);
  if (groundTruth) return sortUniqueByStamp(fromPath(readBagMessage(groundTruth, Path)).filter(isValidPose));
  const found = sampleFirstPoseSource(listPoseSources(bagIndex, bagIndex.transforms.findOpticalFrame(frame)), stampsS);
  if (found) {
    reporter.info(`Poses:    ${found.origin}`);
    return found.poses;
  }
  for (const [topic, { bodyFrame }] of bagIndex.odometry) {
    reporter.warn(
      `${topic} provides no poses: it does not cover the frame timestamps, or TF does not connect ${bodyFrame} to ${frame}`,
    );
  }
  return [];
}

/** Returns `odomFromCamera` at each of `stampsS`, if the bag has an odometry topic and ground truth that semfuse wrote. */
export function resolveCameraOdometry(
  { semfuseMessages, odometry, transforms }: BagIndex,
  frame: string,
  stampsS: readonly number[],
  reporter: Reporter,
): StampedPose[] | undefined {
  if (!semfuseMessages.has(BAG_TOPICS.truthPath)) return undefined;
  const sources = [...odometry]
    .filter(([topic]) => !isGroundTruthTopic(topic))
    .map((entry) => createOdometrySource(transforms, transforms.findOpticalFrame(frame), entry));
  const found = sampleFirstPoseSource(sources, stampsS);
  if (found) reporter.info(`Odometry: ${found.origin}`);
  return found?.poses;
}

/** Inverts the gravity alignment that semfuse applied to a bag's `poses`, so that they equal the original source's. */
export function restoreOriginalFrame(
  { semfuseMessages }: BagIndex,
  poses: readonly StampedPose[],
): Pick<Source, 'poses' | 'worldUp'> {
  const location = semfuseMessages.get(BAG_TOPICS.truthOriginalFrame);
  if (!location) return { poses };
  const originalFromAligned = invertPose(fromPoseStamped(readBagMessage(location, PoseStamped)).pose);
  return {
    poses: poses
      .map(({ stampS, pose }) => ({ stampS, pose: composePoses(originalFromAligned, pose) }))
      .filter(isValidPose),
    worldUp: rotateVector(originalFromAligned, [0, 0, 1]),
  };
}
