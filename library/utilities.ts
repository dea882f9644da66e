import * as frames from '../core/geometry/frame.js';
import * as labels from '../core/labels/labels.js';
import * as poses from '../core/geometry/pose.js';
import { fromPublicImage, fromPublicPose, toPublicImage, toPublicLabelSet, toPublicPose } from './conversions.js';
import type { DepthImage, Image, LabelSet, LabelSetName, Pose } from './types.js';

export const LABEL_SETS: Record<LabelSetName, LabelSet> = {
  nyu40: toPublicLabelSet(labels.LABEL_SETS.nyu40),
  nyu13: toPublicLabelSet(labels.LABEL_SETS.nyu13),
  scannet20: toPublicLabelSet(labels.LABEL_SETS.scannet20),
};

/** Composes two rigid transforms, and returns `aFromC`. */
export function composePoses(aFromB: Pose, bFromC: Pose): Pose {
  return toPublicPose(poses.composePoses(fromPublicPose(aFromB), fromPublicPose(bFromC)));
}

/** Inverts a rigid transform, and returns `bFromA`. */
export function invertPose(aFromB: Pose): Pose {
  return toPublicPose(poses.invertPose(fromPublicPose(aFromB)));
}

/** Converts a sensor's integer depth to meters. 0 and 65535 both become NaN. */
export function convertDepthToMeters(image: Image<Uint16Array>, unitsPerM: number): DepthImage {
  return toPublicImage(frames.convertDepthToMeters(fromPublicImage(image), unitsPerM));
}
