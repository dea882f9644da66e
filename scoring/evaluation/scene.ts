// 3D evaluation of one scene. `semfuse score`, the benchmark and the scorer node all use it.
import { resizeLabelsToCamera } from '../../bags/datasets/label-images.js';
import type { Camera } from '../../core/geometry/camera.js';
import { UserError } from '../../core/runtime/errors.js';
import {
  BODY_FROM_OPTICAL,
  composePoses,
  IDENTITY,
  invertPose,
  transformPoints,
  type Pose,
} from '../../core/geometry/pose.js';
import { alignPoses, computePositionErrors } from '../metrics/alignment.js';
import { SceneEvaluator, DEFAULT_MATCH_DISTANCE_M, TRAJECTORY_ALIGNMENT } from '../metrics/scene-evaluator.js';
import { getGeometryPointCount } from '../metrics/indexed-geometry.js';
import type { ObjectSource, ScoringProtocol } from '../metrics/options.js';
import { mapEstimatedPoses, type PosePairs } from '../metrics/pose-pairs.js';
import { computeMoments, aggregateMoments } from '../metrics/statistics.js';
import type { LabelIdResolver } from './label-id-resolver.js';
import { attachInstanceMasks } from './objects.js';
import type { SceneInput, SceneInputs } from './scene-input.js';

/**
 * If less than this fraction of each input is near the other, a frame mismatch is more likely than an inaccurate
 * estimate.
 */
const LOW_OVERLAP_FRACTION = 0.4;
const MAX_ASPECT_RATIO_ERROR = 0.02;

export interface EvaluationScene extends SceneInputs {
  /** Set if the estimate needs alignment: the ground-truth poses paired with the poses in the estimate's frame. */
  readonly posePairs?: PosePairs;
  /** The inputs are compared in the frame of the source's poses, so the inverse of each `mapFromSource` is applied. */
  readonly isInSourceFrame?: boolean;
}

export interface SceneEvaluationOptions {
  readonly protocol: ScoringProtocol;
  /** The radius of label transfer; the protocol's default if undefined. */
  readonly maxDistanceM?: number;
  /** Decodes both inputs' label ids and records their co-occurrence. Without it, only the surface can be scored. */
  readonly labelIds?: LabelIdResolver;
  /** Set if instances will be scored. An undefined `source` selects the protocol's default. */
  readonly objects?: { readonly source: ObjectSource | undefined };
  /** The estimate is a map that is still being built, so it may be empty. */
  readonly isPartial?: boolean;
  /**
   * Called if at most `overlapFraction` of each input is within `maxDistanceM` of the other, which suggests a frame mismatch.
   */
  readonly onLowOverlap?: (overlapFraction: number, maxDistanceM: number) => void;
}

/** Both inputs have decoded label ids and are in the reference's frame. */
export interface SceneEvaluation extends SceneInputs {
  /** The decoded estimate in its own frame. */
  readonly unalignedEstimate: SceneInput;
  /** Computes the label, instance and surface accumulators on demand. */
  readonly evaluator: SceneEvaluator;
}

/** Resizes a label image to the reference's size, as the ScanNet benchmark does. */
function resizeToReference(reference: SceneInput, estimate: SceneInput): SceneInput {
  const [target, size] = [reference.imageSize, estimate.imageSize];
  if (!target && !size) return estimate;
  if (!target || !size) throw new UserError('a label image can be scored only against another label image');
  if (target.width === size.width && target.height === size.height) return estimate;
  if (Math.abs((target.width * size.height) / (target.height * size.width) - 1) > MAX_ASPECT_RATIO_ERROR) {
    throw new UserError(
      `the label images have different aspect ratios: the reference is ${target.width} x ${target.height} and the estimate ${size.width} x ${size.height}`,
    );
  }
  return {
    ...estimate,
    imageSize: target,
    labels: resizeLabelsToCamera({ ...size, data: estimate.labels! }, target as Camera).data,
  };
}

/**
 * Another mapper may give poses with body axes (x forward, z up), which would rotate its map by 90 degrees. Returns
 * the pairs converted to optical axes if that at least halves the position RMSE, and undefined otherwise.
 */
function convertBodyAxes(pairs: PosePairs): PosePairs | undefined {
  const converted = mapEstimatedPoses(pairs, (pose) => composePoses(pose, BODY_FROM_OPTICAL));
  const computeRmseM = (candidate: PosePairs) =>
    aggregateMoments([computeMoments(computePositionErrors(candidate, alignPoses(candidate)))]).rmse;
  return 2 * computeRmseM(converted) < computeRmseM(pairs) ? converted : undefined;
}

function transformInput(input: SceneInput, targetFromInput: Pose): SceneInput {
  return {
    ...input,
    positionsM: transformPoints(targetFromInput, input.positionsM!),
    normals: input.normals && transformPoints({ ...IDENTITY, rotation: targetFromInput.rotation }, input.normals),
  };
}

/** Transforms `estimate`, which has positions, into the ground truth's frame. `alignment` describes the transform. */
export function alignEstimate(estimate: SceneInput, posePairs: PosePairs): { aligned: SceneInput; alignment: string } {
  const convertedPairs = estimate.isSemfuseMap ? undefined : convertBodyAxes(posePairs);
  return {
    aligned: transformInput(estimate, alignPoses(convertedPairs ?? posePairs)),
    alignment: TRAJECTORY_ALIGNMENT + (convertedPairs ? ', its poses taken as x forward, z up' : ''),
  };
}

/**
 * Extracts objects, decodes label ids, aligns the estimate and checks that the two inputs overlap. Call
 * `labelIds.validateSchemes` after the last scene.
 */
export function evaluateScene(scene: EvaluationScene, options: SceneEvaluationOptions): SceneEvaluation {
  const { protocol, maxDistanceM, labelIds, objects, isPartial, onLowOverlap } = options;
  // Object extraction needs the map's own gravity-aligned frame, so it precedes alignment.
  let rawEstimate = objects
    ? attachInstanceMasks(scene.estimate, { objects: objects.source, protocol })
    : scene.estimate;
  rawEstimate = resizeToReference(scene.reference, rawEstimate);
  // An empty mask list does not state its point count.
  if (rawEstimate.masks?.length === 0) rawEstimate = { ...rawEstimate, pointCount: scene.reference.labels?.length };

  const restoreFrame = (input: SceneInput) =>
    scene.isInSourceFrame && input.mapFromSource ? transformInput(input, invertPose(input.mapFromSource)) : input;
  const reference = restoreFrame(labelIds?.decodeInput(scene.reference, 'reference') ?? scene.reference);
  const unalignedEstimate = labelIds?.decodeInput(rawEstimate, 'estimate') ?? rawEstimate;
  const { aligned: estimate, alignment } = scene.posePairs
    ? alignEstimate(unalignedEstimate, scene.posePairs)
    : { aligned: restoreFrame(unalignedEstimate), alignment: 'none' };

  const evaluator = new SceneEvaluator(reference, estimate, {
    protocol,
    maxDistanceM,
    alignment,
    classes: labelIds?.classes,
  });
  if (!isPartial || getGeometryPointCount(estimate) > 0) evaluator.assertOverlap();
  if (onLowOverlap) {
    const overlapDistanceM = Math.max(maxDistanceM ?? 0, DEFAULT_MATCH_DISTANCE_M);
    const overlapFraction = evaluator.computeOverlapFraction(overlapDistanceM, LOW_OVERLAP_FRACTION);
    if (overlapFraction < LOW_OVERLAP_FRACTION) onLowOverlap(overlapFraction, overlapDistanceM);
  }
  labelIds?.recordCooccurrence({ reference: scene.reference, estimate: rawEstimate }, evaluator);
  return { reference, estimate, unalignedEstimate, evaluator };
}

/** Returns the warning for `onLowOverlap`. */
export function formatLowOverlap(referenceName: string, estimateName: string, fraction: number, maxDistanceM: number) {
  return `at most ${Math.ceil(100 * fraction)} % of ${referenceName} or of ${estimateName} lies within ${maxDistanceM} m of the other. Are they of one scene, in one frame?`;
}
