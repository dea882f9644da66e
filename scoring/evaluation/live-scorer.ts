// The state of live scoring: the ground truth and the poses received so far.
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import { convertLabelsForScoring } from '../../core/labels/label-mapping.js';
import type { LabelSet, LabelSetName } from '../../core/labels/labels.js';
import { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import { isFinitePose, type StampedPose } from '../../core/geometry/pose.js';
import type { IdScheme } from '../metrics/options.js';
import { requirePosePairs, MAX_STAMP_GAP_S, MIN_POSE_PAIRS } from '../metrics/pose-pairs.js';
import { RunningAte } from '../metrics/running-ate.js';
import { RunScorer } from './run-scorer.js';

/** A mapper's poses may precede the ground truth by this long without being reported as a clock mismatch. */
const MAX_LEAD_S = 10;

export interface LiveScorerOptions {
  readonly maxGapS?: number;
  /** Added to the stamps of estimated poses. */
  readonly timeOffsetS?: number;
  readonly classes?: LabelSetName;
  /** The id scheme of another mapper's labels. */
  readonly estimateIds?: IdScheme;
}

const hasFinitePose = ({ pose }: StampedPose) => isFinitePose(pose);

/** Scores a trajectory and a map as they grow. Methods throw a `UserError` for inputs that cannot be compared. */
export class LiveScorer {
  readonly #maxGapS: number;
  readonly #scorer: RunScorer;
  #groundTruth: StampedPose[] = [];
  readonly #posesByStamp = new Map<number, StampedPose>();
  #poseFrameId = '';
  /** Exists once poses are appended incrementally. */
  #runningAte: RunningAte | undefined;
  #clockCheck: { cacheKey?: string; error?: Error } = {};

  constructor(private readonly options: LiveScorerOptions = {}) {
    this.#maxGapS = options.maxGapS ?? MAX_STAMP_GAP_S;
    this.#scorer = new RunScorer(this.#maxGapS);
  }

  get poseCount(): number {
    return this.#posesByStamp.size;
  }

  setGroundTruthPoses(poses: readonly StampedPose[]): void {
    this.#groundTruth = poses.filter(hasFinitePose).sort((a, b) => a.stampS - b.stampS);
    this.#scorer.setGroundTruthPoses(this.#groundTruth);
    this.#clockCheck = {};
    if (this.#runningAte) this.#restartRunningAte();
  }

  setGroundTruthSurface(surface: LabeledCloud): void {
    this.#scorer.setGroundTruthSurface(surface);
  }

  /** Replaces the estimated trajectory with `poses`, which are in the frame `frameId`. */
  replacePoses(poses: readonly StampedPose[], frameId: string): void {
    this.#posesByStamp.clear();
    this.#storePoses(poses, frameId);
  }

  appendPoses(poses: readonly StampedPose[], frameId: string): void {
    if (!this.#runningAte) this.#restartRunningAte();
    this.#storePoses(poses, frameId);
  }

  /** Returns undefined with fewer than `MIN_POSE_PAIRS` pairs. For appended poses, only `isComplete` gives all statistics. */
  scoreTrajectory(isComplete: boolean) {
    const runningAte = isComplete ? undefined : this.#runningAte;
    const scores = runningAte
      ? runningAte.pairCount >= MIN_POSE_PAIRS && runningAte.computeScores()
      : this.#scorer.scoreTrajectory(this.#listPoses());
    this.#assertSameClock(!!scores, isComplete);
    return scores || undefined;
  }

  /** Scores one of semfuse's maps, whose labels are ids of `mapLabelSet`. */
  scoreLabels(map: LabeledCloud, mapLabelSet: LabelSet, needsAlignment: boolean) {
    const { labels, labelSet } = convertLabelsForScoring(map.labels, mapLabelSet);
    const trajectory = needsAlignment ? this.#listPoses() : undefined;
    return this.#scorer.scoreLabels({ ...map, labels }, labelSet, trajectory, this.options);
  }

  /** Scores another mapper's map, which is in the frame `frameId`. */
  scoreExternalLabels(map: LabeledCloud, frameId: string, needsAlignment: boolean) {
    const [cloudFrame, poseFrame] = [frameId, this.#poseFrameId].map((name) => name.replace(/^\//, ''));
    if (needsAlignment && cloudFrame && poseFrame && cloudFrame !== poseFrame) {
      throw new UserError(
        `the frames differ: the cloud is in ${cloudFrame} and the poses in ${poseFrame}, so the poses cannot align it. Use poses in the cloud's frame, or pass --align none`,
      );
    }
    if (needsAlignment && this.#clockCheck.error) return undefined;
    return this.#scorer.scoreExternalLabels(map, needsAlignment ? this.#listPoses() : undefined, this.options);
  }

  #listPoses(): StampedPose[] {
    return [...this.#posesByStamp.values()];
  }

  #storePoses(poses: readonly StampedPose[], frameId: string): void {
    this.#poseFrameId = frameId;
    for (const { stampS, pose } of poses.filter(hasFinitePose)) {
      const shifted = { stampS: stampS + (this.options.timeOffsetS ?? 0), pose };
      this.#posesByStamp.set(shifted.stampS, shifted);
      this.#runningAte?.add(shifted);
    }
  }

  #restartRunningAte(): void {
    this.#runningAte = new RunningAte(this.#groundTruth, this.#maxGapS);
    for (const pose of this.#posesByStamp.values()) this.#runningAte.add(pose);
  }

  /** The check reads every pose, so it is repeated only when the pose count has doubled or `hasPairs` has changed. */
  #assertSameClock(hasPairs: boolean, isComplete: boolean): void {
    if (this.#groundTruth.length === 0 || this.poseCount < MIN_POSE_PAIRS) return;
    const cacheKey = `${Math.floor(Math.log2(this.poseCount))} ${hasPairs}`;
    if (isComplete || cacheKey !== this.#clockCheck.cacheKey) {
      const estimate = PackedTrajectory.from(this.#posesByStamp.values()).toSorted();
      const leadS = this.#groundTruth[0].stampS - estimate.stampsS[estimate.length - 1];
      this.#clockCheck = { cacheKey };
      try {
        if (isComplete || leadS < -1 || leadS > MAX_LEAD_S)
          requirePosePairs(PackedTrajectory.from(this.#groundTruth), estimate, this.#maxGapS);
      } catch (error) {
        if (!isUserError(error)) throw error;
        this.#clockCheck.error = error;
      }
    }
    if (this.#clockCheck.error) throw this.#clockCheck.error;
  }
}
