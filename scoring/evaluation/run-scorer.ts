import type { LabeledCloud } from '../../core/geometry/cloud.js';
import type { LabelSetName } from '../../core/labels/labels.js';
import { PackedTrajectory } from '../../core/geometry/packed-trajectory.js';
import { composePoses, invertPose, type StampedPose } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { alignPositions, computePositionErrors } from '../metrics/alignment.js';
import { aggregateLabelScores } from '../metrics/label-metrics.js';
import type { IdScheme } from '../metrics/options.js';
import { MAX_STAMP_GAP_S, MIN_POSE_PAIRS, pairPoses, type PosePairs } from '../metrics/pose-pairs.js';
import type { RunLabelScores, TrajectoryScores } from '../metrics/run-scores.js';
import { summarizeErrors } from '../metrics/statistics.js';
import { LabelIdResolver } from './label-id-resolver.js';
import type { SceneInput } from './scene-input.js';
import { evaluateScene } from './scene.js';

interface LabelOptions {
  /** The label set to score in; by default the map's. */
  readonly classes?: LabelSetName;
  readonly estimateIds?: IdScheme;
}

/** Scores a mapper's in-memory output by the `mapped` protocol. Either part of the ground truth may be missing. */
export class RunScorer {
  #groundTruthPoses = PackedTrajectory.from([]);
  #groundTruthSurface: SceneInput | undefined;

  constructor(private readonly maxGapS = MAX_STAMP_GAP_S) {}

  /** `poses` are in time order. */
  setGroundTruthPoses(poses: readonly StampedPose[]): void {
    this.#groundTruthPoses = PackedTrajectory.from(poses);
  }

  /** `labels` are NYU40 ids. */
  setGroundTruthSurface({ positionsM, labels }: LabeledCloud): void {
    this.#groundTruthSurface = { positionsM, labels, labelSet: 'nyu40' };
  }

  /** Also returns the paired ground-truth poses in the estimate's frame, for display. */
  scoreTrajectory(
    estimate: readonly StampedPose[],
  ): (TrajectoryScores & { alignedGroundTruth: StampedPose[] }) | undefined {
    const pairs = this.#pairWithGroundTruth(estimate);
    if (pairs.length < MIN_POSE_PAIRS) return undefined;
    const groundTruthFromMap = alignPositions(pairs);
    const errorsM = computePositionErrors(pairs, groundTruthFromMap);
    const mapFromGroundTruth = invertPose(groundTruthFromMap);
    return {
      ate: summarizeErrors(errorsM),
      latestErrorM: errorsM[errorsM.length - 1],
      alignedGroundTruth: Array.from({ length: pairs.length }, (_, index) => ({
        stampS: pairs.getGroundTruthStampS(index),
        pose: composePoses(mapFromGroundTruth, pairs.getGroundTruthPose(index)),
      })),
    };
  }

  /**
   * `trajectory` holds the poses in the map frame, which align the map. Without it, the map is in the ground truth's
   * frame.
   */
  scoreLabels(
    { positionsM, labels }: LabeledCloud,
    labelSet: LabelSetName,
    trajectory?: readonly StampedPose[],
    { classes }: Pick<LabelOptions, 'classes'> = {},
  ): RunLabelScores | undefined {
    return this.#evaluateMap({ positionsM, labels, labelSet, isSemfuseMap: true }, trajectory, { classes });
  }

  /** As `scoreLabels`, for another mapper's map, whose id scheme and pose axes are not stated. */
  scoreExternalLabels(
    { positionsM, labels }: LabeledCloud,
    trajectory: readonly StampedPose[] | undefined,
    options: LabelOptions,
  ): RunLabelScores | undefined {
    return this.#evaluateMap({ positionsM, labels }, trajectory, options);
  }

  #evaluateMap(
    estimate: SceneInput,
    trajectory: readonly StampedPose[] | undefined,
    options: LabelOptions,
  ): RunLabelScores | undefined {
    const reference = this.#groundTruthSurface;
    const posePairs = trajectory && this.#pairWithGroundTruth(trajectory);
    if (!reference || posePairs?.length === 0) return undefined;
    const scene = { reference, estimate, posePairs };
    const labelIds = new LabelIdResolver(scene, { ...options, protocol: 'mapped' }, SILENT_REPORTER);
    const { evaluator } = evaluateScene(scene, { protocol: 'mapped', labelIds, isPartial: true });
    labelIds.validateSchemes({ isPartial: true });
    const scores = aggregateLabelScores([evaluator.accumulateLabels()]);
    const { labelSet, method, alignment, coverage, points, accuracy, miou, fiou, classes } = scores;
    const protocol = alignment === 'none' ? method : `${method}; map ${alignment}`;
    return { labelSet, protocol, coverage, points, accuracy, miou, fiou, classes };
  }

  #pairWithGroundTruth(estimate: readonly StampedPose[]): PosePairs {
    return pairPoses(this.#groundTruthPoses, PackedTrajectory.from(estimate).toSorted(), this.maxGapS);
  }
}
