import type { LabelSet } from '../../core/labels/labels.js';
import type { StampedPose } from '../../core/geometry/pose.js';
import { fromPointCloud } from '../../msgs/clouds.js';
import type { PointCloud2 } from '../../msgs/standard.js';
import { LiveScorer } from '../../scoring/evaluation/live-scorer.js';
import { IGNORED_ID } from '../../scoring/metrics/label-ids.js';
import type { ScorerSettings } from './settings.js';

/** Metadata that semfuse's mapper and labeler publish for their clouds. */
export interface CloudMetadata {
  readonly labelSet: LabelSet;
  readonly ownOdometry: boolean;
}

/** The interface of the scorer node's worker: it decodes clouds and settings for a `LiveScorer`. */
export class LiveScorerAdapter {
  #settings: Partial<ScorerSettings> = {};
  #scorer = new LiveScorer();

  configure(settings: Partial<ScorerSettings>): void {
    const { maxGap, timeOffset, classes, estimateIds } = (this.#settings = settings);
    this.#scorer = new LiveScorer({ maxGapS: maxGap, timeOffsetS: timeOffset, classes, estimateIds });
  }

  setGroundTruthPoses(poses: readonly StampedPose[]): void {
    this.#scorer.setGroundTruthPoses(poses);
  }

  setGroundTruthSurface(cloud: PointCloud2): void {
    this.#scorer.setGroundTruthSurface(fromPointCloud(cloud));
  }

  /** Returns the number of estimated poses after the update. */
  updatePoses(poses: readonly StampedPose[], frameId: string, replacesAll: boolean): number {
    if (replacesAll) this.#scorer.replacePoses(poses, frameId);
    else this.#scorer.appendPoses(poses, frameId);
    return this.#scorer.poseCount;
  }

  scoreTrajectory(isComplete: boolean) {
    return this.#scorer.scoreTrajectory(isComplete);
  }

  /** `metadata` is undefined for another mapper's cloud. */
  scoreLabels(cloud: PointCloud2, metadata?: CloudMetadata) {
    const { labelField, align, poseTopic, cloudTopic } = this.#settings;
    const needsAlignment = align ? align === 'trajectory' : (metadata?.ownOdometry ?? (!!poseTopic || !cloudTopic));
    if (metadata) return this.#scorer.scoreLabels(fromPointCloud(cloud), metadata.labelSet, needsAlignment);
    const map = fromPointCloud(cloud, labelField, IGNORED_ID);
    return this.#scorer.scoreExternalLabels(map, cloud.header.frame_id, needsAlignment);
  }
}
