// Accumulates the Gauss-Newton normal equations for frame-to-model point-to-plane ICP with a photometric residual. The
// unknown is a small camera-frame motion of the model points: p' = p + translation + rotation x p.
import tgpu, { d, std } from 'typegpu';
import {
  WORKGROUP_SIZE,
  createWorkgroupKernel,
  declareReadonlyArray,
  declareMutableArray,
} from '../../compute/gpu/kernel.js';
import { roundToVec2u } from '../../compute/gpu/rounding.js';
import {
  getDepthNoiseM,
  getPixelIndex,
  isInView,
  GpuIntrinsics,
  transformPointGpu,
  projectPoint,
  rotateVectorGpu,
  unprojectPixel,
  CameraView,
} from '../geometry.js';
import { ModelPoint } from './model-kernels.js';

/** One stage of the coarse-to-fine ICP schedule. */
export const IcpStage = d.struct({
  /** 1-based position in the schedule. */
  number: d.u32,
  pointCount: d.u32,
  groupCount: d.u32,
  /** Expected remaining pose error, added to the depth noise. */
  poseSigmaM: d.f32,
  /** Variance of the intensity gradient per pixel and axis that sensor noise causes at this stage's image level. */
  gradientVariance: d.f32,
  /** The stage has converged once a step is shorter than this. */
  convergenceM: d.f32,
});

/** What the iterations so far have observed of the translation or of the rotation, in the camera frame. */
export const Observation = d.struct({
  /** Projector onto the directions that any iteration has observed. */
  projector: d.mat3x3f,
  /** Offset from the prior's mean along those directions, as last observed. */
  offset: d.vec3f,
});
export type Observation = d.Infer<typeof Observation>;

/** Errors of neighboring pixels are correlated, so an image counts as only this many independent measurements. */
export const EFFECTIVE_SAMPLE_COUNT = 100;

/** Solver state that persists between dispatches. */
export const SolverState = d.struct({
  convergedStage: d.u32,
  iterations: d.u32,
  /** Acceptance thresholds for the view to count as tracked. */
  minInlierRatio: d.f32,
  minPhotometricNcc: d.f32,
  /** Maximum translation (m) and rotation (rad) from the initial guess. */
  maxPoseDelta: d.vec2f,
  /** Maximum length of the last step. */
  maxStepM: d.f32,
  priorMapFromCamera: d.mat4x4f,
  /** Standard deviations of the prior's translation (m) and rotation (rad). */
  priorSigma: d.vec2f,
  observedTranslation: Observation,
  observedRotation: Observation,
  /** Sum of the Gauss-Newton steps so far. */
  translation: d.vec3f,
  rotation: d.vec3f,
  /** Fraction of the model grid's points that project onto valid depth. */
  overlap: d.f32,
  /** Fraction of the overlapping points that are inliers in depth and point-to-plane distance. */
  inlierRatio: d.f32,
  /**
   * Normalized cross-correlation of intensity over the inliers; 1 if the image is too dark or has too little contrast.
   */
  photometricNcc: d.f32,
  /** RMS intensity gradient per pixel over the inliers. Shading and vignetting contribute almost nothing to it. */
  gradientRms: d.f32,
  /** Rows 0 to 8 of the two terms, added and divided by the model's point count. */
  information: d.arrayOf(d.vec4f, 9),
});

/**
 * The sums of one term. Rows 0 to 5 hold the first three columns of the 6 x 6 Hessian and, in w, the gradient; rows 6
 * to 8 hold its rotation block. Rows 9 to 11 hold the moments of the points, weighted by the information per axis that
 * errors in their Jacobians add: (x, y, z, 1), (x², y², z²) and (xy, yz, zx). The w of row 10 sums the point weights.
 * Row 12 is (overlap count, inlier count, Σ live intensity, Σ model intensity) for the geometric term, and sums (live²,
 * model², live x model, gradient²) for the photometric term.
 */
export const TERM_ROWS = 13;
/** First rows of the two terms in `NormalEquationSums`. */
export const GEOMETRIC_ROW = 0;
export const PHOTOMETRIC_ROW = TERM_ROWS;
export const STATISTICS_ROW = 12;
export const SUM_ROWS = 2 * TERM_ROWS;
export const NormalEquationSums = d.arrayOf(d.vec4f, SUM_ROWS);

const INTENSITY_NOISE = 0.02;
const MIN_NORMAL_COSINE = 0.6;
/** Variance (rad²) of the error that the model's and the frame's normals share, as where a pixel spans a crease. */
const SHARED_NORMAL_VARIANCE = 0.005;
/** Variance (rad²) of the direction of an intensity gradient, which aliasing causes at sharp edges. */
const GRADIENT_DIRECTION_VARIANCE = 0.03;

export const sumLayout = tgpu.bindGroupLayout({
  view: { uniform: CameraView },
  solverState: { uniform: SolverState },
  stage: { uniform: IcpStage },
  intrinsics: { uniform: GpuIntrinsics },
  pixels: declareReadonlyArray(d.vec4f),
  surfaces: declareReadonlyArray(d.vec4f),
  points: declareReadonlyArray(ModelPoint),
  groupSums: declareMutableArray(d.vec4f),
});

const sums = tgpu.privateVar(NormalEquationSums);
/** Holds one term at a time, because both would exceed WebGPU's default limit on workgroup memory. */
const threadSums = tgpu.workgroupVar(d.arrayOf(d.arrayOf(d.vec4f, TERM_ROWS), WORKGROUP_SIZE));

/**
 * Creates a function that accumulates a Cauchy-weighted residual into the term at `firstRow`. The residual's derivative
 * with respect to `point` is `translationJacobian`, whose error has `jacobianVariance` per axis.
 */
const createResidualAccumulator =
  (firstRow: number) =>
  (
    point: d.v3f,
    translationJacobian: d.v3f,
    jacobianVariance: number,
    residual: number,
    sigma: number,
    pointWeight: number,
  ): void => {
    'use gpu';
    const weight = pointWeight / (sigma * sigma + 0.25 * residual * residual);
    const rotationJacobian = std.cross(point, translationJacobian);
    const row = d.vec4f(translationJacobian, residual).mul(weight);
    for (const axis of tgpu.unroll([0, 1, 2])) {
      sums.$[firstRow + axis] = sums.$[firstRow + axis].add(row.mul(translationJacobian[axis]));
      sums.$[firstRow + 3 + axis] = sums.$[firstRow + 3 + axis].add(row.mul(rotationJacobian[axis]));
      sums.$[firstRow + 6 + axis] = sums.$[firstRow + 6 + axis].add(
        d.vec4f(rotationJacobian.mul(weight * rotationJacobian[axis]), 0),
      );
    }
    const noiseMoments = d.vec4f(point, 1).mul(weight * jacobianVariance);
    sums.$[firstRow + 9] = sums.$[firstRow + 9].add(noiseMoments);
    sums.$[firstRow + 10] = sums.$[firstRow + 10].add(d.vec4f(noiseMoments.xyz.mul(point), pointWeight));
    sums.$[firstRow + 11] = sums.$[firstRow + 11].add(d.vec4f(noiseMoments.xyz.mul(point.yzx), 0));
  };
const addGeometricResidual = createResidualAccumulator(GEOMETRIC_ROW);
const addPhotometricResidual = createResidualAccumulator(PHOTOMETRIC_ROW);

const addPoint = (
  intrinsics: GpuIntrinsics,
  cameraFromMap: d.m4x4f,
  poseSigmaM: number,
  gain: number,
  model: ModelPoint,
): void => {
  'use gpu';
  const point = transformPointGpu(cameraFromMap, model.positionIntensity.xyz);
  const pixel = projectPoint(intrinsics, point);
  if (model.normalWeight.w === 0 || !isInView(intrinsics, point, pixel)) return;

  const corner = std.min(roundToVec2u(std.floor(pixel)), intrinsics.size.sub(2));
  const index = getPixelIndex(intrinsics, corner);
  const a = d.vec4f(sumLayout.$.pixels[index]);
  const b = d.vec4f(sumLayout.$.pixels[index + 1]);
  const c = d.vec4f(sumLayout.$.pixels[index + intrinsics.size.x]);
  const e = d.vec4f(sumLayout.$.pixels[index + intrinsics.size.x + 1]);
  if (std.min(std.min(a.x, b.x), std.min(c.x, e.x)) === 0) return;
  const fraction = pixel.sub(d.vec2f(corner));
  const live = std.mix(std.mix(a, b, fraction.x), std.mix(c, e, fraction.x), fraction.y);
  const liveNormal = sumLayout.$.surfaces[getPixelIndex(intrinsics, roundToVec2u(pixel))].xyz;

  const livePoint = unprojectPixel(intrinsics, pixel, live.x);
  const normal = rotateVectorGpu(cameraFromMap, model.normalWeight.xyz);
  const distanceM = std.dot(normal, point.sub(livePoint));
  const noiseM = getDepthNoiseM(live.x) + poseSigmaM;
  const isNear = std.abs(live.x - point.z) < 0.03 + 8 * noiseM;
  const normalCosine = std.dot(normal, liveNormal);
  const isAligned = normalCosine > MIN_NORMAL_COSINE;
  const pointWeight = std.select(d.f32(0), model.normalWeight.w, isNear);
  // 1 - cos is the sum of the two normals' variances per axis, and half of it is attributed to the model's.
  const normalVariance = SHARED_NORMAL_VARIANCE + 0.5 * (1 - normalCosine);
  addGeometricResidual(livePoint, normal, normalVariance, distanceM, noiseM, pointWeight * d.f32(isAligned));

  const gradient = live.zw.mul(intrinsics.focal).div(point.z);
  const photometricJacobian = d.vec3f(gradient, -std.dot(gradient, point.xy) / point.z);
  const pixelsPerM = intrinsics.focal.x / point.z;
  const gradientVariance =
    GRADIENT_DIRECTION_VARIANCE * std.dot(gradient, gradient) +
    sumLayout.$.stage.gradientVariance * pixelsPerM * pixelsPerM;
  const intensityError = live.y - gain * model.positionIntensity.w;
  addPhotometricResidual(point, photometricJacobian, gradientVariance, intensityError, INTENSITY_NOISE, pointWeight);

  const inlierMask = d.f32(isNear) * d.f32(std.abs(distanceM) < 0.005 + 3 * noiseM);
  const intensities = d.vec2f(live.y, model.positionIntensity.w).mul(inlierMask);
  sums.$[GEOMETRIC_ROW + STATISTICS_ROW] = sums.$[GEOMETRIC_ROW + STATISTICS_ROW].add(
    d.vec4f(1, inlierMask, intensities),
  );
  sums.$[PHOTOMETRIC_ROW + STATISTICS_ROW] = sums.$[PHOTOMETRIC_ROW + STATISTICS_ROW].add(
    d.vec4f(intensities.mul(intensities), intensities.x * intensities.y, inlierMask * std.dot(live.zw, live.zw)),
  );
};

export const accumulateNormalEquations = createWorkgroupKernel(({ group, thread }) => {
  'use gpu';
  const stage = IcpStage(sumLayout.$.stage);
  if (sumLayout.$.solverState.convergedStage === stage.number) return;
  const intrinsics = GpuIntrinsics(sumLayout.$.intrinsics);
  const cameraFromMap = std.copy(sumLayout.$.view.cameraFromMap);
  const gain = sumLayout.$.view.gain;
  for (let i = group.x * WORKGROUP_SIZE + thread; i < stage.pointCount; i += stage.groupCount * WORKGROUP_SIZE) {
    addPoint(intrinsics, cameraFromMap, stage.poseSigmaM, gain, ModelPoint(sumLayout.$.points[i]));
  }

  for (const firstRow of tgpu.unroll([GEOMETRIC_ROW, PHOTOMETRIC_ROW])) {
    for (const row of tgpu.unroll(std.range(TERM_ROWS))) threadSums.$[thread][row] = d.vec4f(sums.$[firstRow + row]);
    std.workgroupBarrier();
    if (thread < TERM_ROWS) {
      let total = d.vec4f();
      for (let other = 0; other < WORKGROUP_SIZE; other++) total = total.add(threadSums.$[other][thread]);
      sumLayout.$.groupSums[group.x * SUM_ROWS + firstRow + thread] = d.vec4f(total);
    }
    std.workgroupBarrier();
  }
});
