// A ground-truth scene, and an external mapper's estimate of it in a different coordinate frame.
import { LABEL_SETS, createLabelPalette } from '../../core/labels/labels.js';
import { composePoses, createPose, transformPoints } from '../../core/geometry/pose.js';
import { toPointCloud } from '../../msgs/clouds.js';
import { toPath } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import { TOPICS } from '../topics.js';

export const START_S = 1_700_000_000;
export const MAP_FROM_GROUND_TRUTH = createPose([30, -10, 2], [0.3, 0.5, -0.2, 0.8]);

export const groundTruthPoses = Array.from({ length: 40 }, (_, i) => ({
  stampS: START_S + i / 8,
  pose: createPose([Math.cos(i / 9), Math.sin(i / 9), i / 40], [0, Math.sin(i / 30), 0, Math.cos(i / 30)]),
}));
export const estimatedPoses = groundTruthPoses.map(({ stampS, pose }) => ({
  stampS,
  pose: composePoses(MAP_FROM_GROUND_TRUTH, pose),
}));

/** Five classes of 20 points each, whose IDs differ in every supported ID scheme. */
export const CLASS_IDS = [14, 16, 24, 28, 33];
export const surface = {
  positionsM: Float32Array.from(
    { length: 300 },
    (_, index) => [(index / 3) % 10, Math.floor(index / 30), 8][index % 3] / 4,
  ),
  labels: Uint16Array.from({ length: 100 }, (_, i) => CLASS_IDS[Math.floor(i / 20)]),
};
/** The estimated map, in which the first ten points are mislabeled. */
export const estimatedMap = {
  positionsM: transformPoints(MAP_FROM_GROUND_TRUTH, surface.positionsM),
  labels: surface.labels.map((id, i) => (i < 10 ? 16 : id)),
};

export const createCloudMessage = (cloud, frame = 'world') =>
  toPointCloud(toHeader(START_S, frame), cloud, createLabelPalette(LABEL_SETS.nyu40));

export function publishGroundTruth(bus) {
  bus.advertise(TOPICS.truthPath).publish(toPath(toHeader(START_S, 'truth'), groundTruthPoses));
  bus.advertise(TOPICS.truthSurface).publish(createCloudMessage(surface, 'truth'));
}
