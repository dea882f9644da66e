import tgpu, { d, std } from 'typegpu';
import { declareReadonlyArray, declareMutableArray } from '../../compute/gpu/kernel.js';
import {
  getPixelIndex,
  isInView,
  GpuIntrinsics,
  transformPointGpu,
  projectPoint,
  getSurfaceToleranceM,
  rotateVectorGpu,
  CameraView,
} from '../geometry.js';
import { SurfelAttributes, packSurfelAttributes, unpackSurfelAttributes } from '../surfels/surfel.js';
import { createSweepKernel } from '../surfels/sweep.js';
import {
  getCandidateClass,
  LabelDistribution,
  fuseObservation,
  packLabelDistribution,
  getCandidateProbability,
  getClassProbability,
  unpackLabelDistribution,
} from './label-distribution.js';

export const LabelFusionParameters = d.struct({
  size: d.vec2u,
  /** Class id of people, or 0 to disable their suppression. */
  personId: d.u32,
  /**
   * 1 if labels were already fused from this viewpoint. `first` is then that segmentation, with pose `firstFromMap`.
   */
  isRepeat: d.u32,
  firstFromMap: d.mat4x4f,
  /** Cap on the total weight of earlier views. */
  maxWeight: d.f32,
  /** If positive, replaces the computed weight of every view. */
  uniformWeight: d.f32,
});
const MIN_PERSON_PROBABILITY = 0.5;
/**
 * Support assigned to person surfels. A misclassified surfel recovers after this many frames without the person label.
 */
const PERSON_SUPPORT = -90;
/** Range of maximum view weight. At shorter range the network lacks context; at longer range, resolution. */
const BEST_RANGE_M = 2.5;
/**
 * Below this incidence cosine the weight falls linearly, because a foreshortened surface takes its neighbors' labels.
 */
const GRAZING_COSINE = 0.3;
/** Weight at the image border, where the network lacks context. The image center has a weight of about 1. */
const BORDER_WEIGHT = 0.05;
/** Increase in a class's probability, observed from the same viewpoint, that indicates a scene change. */
const SCENE_CHANGE_THRESHOLD = 0.5;
/** A scene change is fully fused once the surfel's probability is within this tolerance of the view's. */
const CONVERGENCE_TOLERANCE = 0.2;

export const labelLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  intrinsics: { uniform: GpuIntrinsics },
  image: { uniform: LabelFusionParameters },
  candidates: declareReadonlyArray(d.vec4u),
  first: declareReadonlyArray(d.vec4u),
  list: declareReadonlyArray(d.u32),
  pixels: declareReadonlyArray(d.vec4f),
  positions: declareReadonlyArray(d.vec4f),
  attributes: declareMutableArray(d.vec4u),
  labels: declareMutableArray(d.vec4u),
});

/** Projects a camera-frame point to normalized image coordinates in [0, 1). */
const projectToUv = (point: d.v3f): d.v2f => {
  'use gpu';
  return std.clamp(
    projectPoint(labelLayout.$.intrinsics, point).add(0.5).div(d.vec2f(labelLayout.$.intrinsics.size)),
    d.vec2f(),
    d.vec2f(0.9999),
  );
};

const getSegmentationIndex = (uv: d.v2f): number => {
  'use gpu';
  const cell = d.vec2u(uv.mul(d.vec2f(labelLayout.$.image.size)));
  return cell.y * labelLayout.$.image.size.x + cell.x;
};

/** Returns the view weight: about 1 for a confident, frontal view at `BEST_RANGE_M` in the image center. */
const computeViewWeight = (depthM: number, cosine: number, uv: d.v2f, probability: number): number => {
  'use gpu';
  const range = (depthM * depthM) / (BEST_RANGE_M * BEST_RANGE_M);
  const inside = uv.mul(d.vec2f(1).sub(uv));
  const centrality = BORDER_WEIGHT + 16 * inside.x * inside.y;
  const confidenceWeight = probability * probability * probability;
  return ((2 * range) / (1 + range * range)) * std.min(cosine / GRAZING_COSINE, 1) * centrality * confidenceWeight;
};

/** Returns the probability of `classId` at the map-frame `positionM` in this viewpoint's first segmentation. */
const getFirstViewProbability = (positionM: d.v3f, classId: number): number => {
  'use gpu';
  const first = d.vec4u(
    labelLayout.$.first[
      getSegmentationIndex(projectToUv(transformPointGpu(labelLayout.$.image.firstFromMap, positionM)))
    ],
  );
  let probability = d.f32(0);
  for (const rank of tgpu.unroll([0, 1, 2, 3]))
    probability += std.select(
      d.f32(0),
      getCandidateProbability(first[rank]),
      getCandidateClass(first[rank]) === classId,
    );
  return probability;
};

/** Fuses a view from a known viewpoint. It adds only the weight that the surfel lacks, unless the scene has changed. */
const fuseRepeatedView = (
  prior: LabelDistribution,
  candidates: d.v4u,
  weight: number,
  positionM: d.v3f,
): LabelDistribution => {
  'use gpu';
  const classId = getCandidateClass(candidates.x);
  const probability = getCandidateProbability(candidates.x);
  let hasChanged = probability > getClassProbability(prior, classId) + CONVERGENCE_TOLERANCE;
  // After a change the first segmentation is outdated, so the comparison with it is skipped.
  if (hasChanged && prior.isChanging === 0)
    hasChanged = probability > getFirstViewProbability(positionM, classId) + SCENE_CHANGE_THRESHOLD;
  const effectiveWeight = std.select(std.max(weight - prior.weight, 0), weight, hasChanged);
  const distribution = fuseObservation(prior, candidates, effectiveWeight, labelLayout.$.image.maxWeight);
  if (hasChanged && 2 * getClassProbability(distribution, classId) > probability) {
    distribution.isChanging = 1;
    distribution.crfBias = 0;
  }
  return distribution;
};

/** Updates the label distribution of a surfel that is front-facing and matches the segmented frame's depth. */
const labelSurfel = (slot: number): void => {
  'use gpu';
  const position = d.vec4f(labelLayout.$.positions[slot]);
  const point = transformPointGpu(labelLayout.$.view.cameraFromMap, position.xyz);
  const subpixel = projectPoint(labelLayout.$.intrinsics, point);
  if (position.w <= 0 || !isInView(labelLayout.$.intrinsics, point, subpixel)) return;
  const depthM = labelLayout.$.pixels[getPixelIndex(labelLayout.$.intrinsics, d.vec2u(subpixel.add(0.5)))].x;
  if (std.abs(depthM - point.z) > getSurfaceToleranceM(depthM)) return;
  const attributes = unpackSurfelAttributes(labelLayout.$.attributes[slot]);
  const cosine = -std.dot(rotateVectorGpu(labelLayout.$.view.cameraFromMap, attributes.normal), std.normalize(point));
  const uv = projectToUv(point);
  const candidates = d.vec4u(labelLayout.$.candidates[getSegmentationIndex(uv)]);
  if (cosine <= 0 || candidates.x === 0) return;

  let weight = labelLayout.$.image.uniformWeight;
  if (weight === 0) weight = computeViewWeight(depthM, cosine, uv, getCandidateProbability(candidates.x));
  let distribution = unpackLabelDistribution(labelLayout.$.labels[slot]);
  if (labelLayout.$.image.isRepeat === 1) {
    distribution = fuseRepeatedView(distribution, candidates, weight, position.xyz);
  } else {
    distribution = fuseObservation(distribution, candidates, weight, labelLayout.$.image.maxWeight);
    distribution.isChanging = 0;
  }
  distribution.needsCrf = 1;
  labelLayout.$.labels[slot] = packLabelDistribution(distribution);

  // Person surfels are retained with negative support only to prevent new surfels from being created there.
  if (
    labelLayout.$.image.personId > 0 &&
    getClassProbability(distribution, labelLayout.$.image.personId) > MIN_PERSON_PROBABILITY
  ) {
    attributes.support = PERSON_SUPPORT;
    labelLayout.$.attributes[slot] = packSurfelAttributes(SurfelAttributes(attributes));
  }
};

export const fuseSurfelLabels = createSweepKernel(labelLayout, labelSurfel);
