// A surfel's class distribution, packed in 16 bytes for any class count. docs/formats.md gives the bit layout.
import tgpu, { d, std } from 'typegpu';

export const PROBABILITY_STEPS = 65535;
const BIAS_STEPS = 31;
/** The weight is stored as a quantized base-2 logarithm in 1 to 511; 0 encodes zero weight. */
const STEPS_PER_OCTAVE = 32;
const STEPS_AT_ONE = 416;
/**
 * Maximum CRF bias on a class's log-probability. It overrides a low-confidence label, but not a high-confidence one.
 */
const MAX_BIAS_NATS = 3.5;
const PROBABILITY_FLOOR = 0.02;
/** Class id for a segmentation's "none of the classes", because 0 marks an empty entry here. */
const NO_CLASS = 65535;

export const LabelDistribution = d.struct({
  /** The three most probable classes, and the weighted mean of each one's observed probability. */
  classes: d.vec3u,
  probabilities: d.vec3f,
  /** Total weight of the observations; 0 before the first. */
  weight: d.f32,
  /** The class inferred by the CRF, and its bias in [0, 1]. The bias is never fed back into `probabilities`. */
  crfClass: d.u32,
  crfBias: d.f32,
  /** 1 if the surfel has been observed since the last CRF pass. */
  needsCrf: d.u32,
  /** 1 if the label has changed while the camera was stationary. */
  isChanging: d.u32,
});
export type LabelDistribution = d.Infer<typeof LabelDistribution>;

export const unpackLabelDistribution = (bits: d.v4u): LabelDistribution => {
  'use gpu';
  const classes = std.bitShiftRight(bits, 16);
  const lowBits = bits.sub(std.bitShiftLeft(classes, 16));
  const steps = lowBits.w & 511;
  return LabelDistribution({
    classes: classes.xyz,
    probabilities: d.vec3f(lowBits.xyz).div(PROBABILITY_STEPS),
    weight: std.select(d.f32(0), std.exp2((d.f32(steps) - STEPS_AT_ONE) / STEPS_PER_OCTAVE), steps > 0),
    crfClass: classes.w,
    crfBias: d.f32(lowBits.w >>> 11) / BIAS_STEPS,
    needsCrf: (lowBits.w >>> 10) & 1,
    isChanging: (lowBits.w >>> 9) & 1,
  });
};

export const quantizeWeight = (weight: number): number => {
  'use gpu';
  const steps = std.clamp(std.log2(std.max(weight, 1e-9)) * STEPS_PER_OCTAVE + STEPS_AT_ONE + 0.5, 1, 511);
  return d.u32(std.select(d.f32(0), steps, weight > 0));
};

export const packLabelDistribution = (distribution: LabelDistribution): d.v4u => {
  'use gpu';
  const flags = (distribution.needsCrf << 10) | (distribution.isChanging << 9);
  const state = (d.u32(distribution.crfBias * BIAS_STEPS + 0.5) << 11) | flags | quantizeWeight(distribution.weight);
  const probabilities = d.vec3u(std.saturate(distribution.probabilities).mul(PROBABILITY_STEPS).add(0.5));
  return std.bitShiftLeft(d.vec4u(distribution.classes, distribution.crfClass), 16).add(d.vec4u(probabilities, state));
};

const getMaxComponent = (values: d.v3f): number => {
  'use gpu';
  return std.max(std.max(values.x, values.y), values.z);
};

/** Returns a one-hot vector that marks the first maximum of `values`. */
const computeArgmaxMask = (values: d.v3f): d.v3f => {
  'use gpu';
  const order = std.select(d.vec3f(), d.vec3f(3, 2, 1), std.eq(values, d.vec3f(getMaxComponent(values))));
  return std.step(d.vec3f(getMaxComponent(order)), order);
};

/** Returns the class id of a candidate packed by `packCandidate`. */
export const getCandidateClass = (candidate: number): number => {
  'use gpu';
  return std.select(candidate >>> 16, d.u32(NO_CLASS), candidate >>> 16 === 0);
};

export const getCandidateProbability = (candidate: number): number => {
  'use gpu';
  return d.f32(candidate & 0xffff) / PROBABILITY_STEPS;
};

export const getClassProbability = (distribution: LabelDistribution, classId: number): number => {
  'use gpu';
  return getMaxComponent(
    std.select(d.vec3f(), distribution.probabilities, std.eq(distribution.classes, d.vec3u(classId))),
  );
};

/**
 * Adds a pixel's top candidates to the running weighted mean. A Bayesian product would treat the views as independent,
 * so one confident misclassification could suppress the correct class.
 */
export const fuseObservation = (
  prior: LabelDistribution,
  candidates: d.v4u,
  weight: number,
  maxWeight: number,
): LabelDistribution => {
  'use gpu';
  const distribution = LabelDistribution(prior);
  distribution.weight = std.min(prior.weight, maxWeight) + weight;
  // Discard a bias that was assigned before any observation.
  if (prior.weight === 0) distribution.crfBias = 0;
  const blend = weight / std.max(distribution.weight, 1e-9);
  distribution.probabilities = prior.probabilities.mul(1 - blend);
  for (const rank of tgpu.unroll([0, 1, 2])) {
    const classId = d.vec3u(getCandidateClass(candidates[rank]));
    const increment = blend * getCandidateProbability(candidates[rank]);
    const matches = std.eq(distribution.classes, classId);
    // A class outside the top three replaces the least probable entry if its probability is higher.
    const isReplaced = std.gt(
      computeArgmaxMask(distribution.probabilities.mul(-1)).mul(increment * d.f32(!std.any(matches))),
      distribution.probabilities,
    );
    distribution.classes = std.select(distribution.classes, classId, isReplaced);
    distribution.probabilities = std.select(
      std.select(distribution.probabilities, distribution.probabilities.add(increment), matches),
      d.vec3f(increment),
      isReplaced,
    );
  }
  return distribution;
};

/** Returns the most probable class after the CRF bias, and its observed probability; (0, 0) if there is none. */
export const predictLabel = (distribution: LabelDistribution, classCount: number): d.v2f => {
  'use gpu';
  const maxProbability = getMaxComponent(distribution.probabilities);
  const crfProbability = getClassProbability(distribution, distribution.crfClass);
  let prediction = d.vec2f(
    std.dot(computeArgmaxMask(distribution.probabilities), d.vec3f(distribution.classes)) * d.f32(maxProbability > 0),
    maxProbability,
  );
  if (
    distribution.crfBias > 0 &&
    (crfProbability + PROBABILITY_FLOOR) * std.exp(MAX_BIAS_NATS * distribution.crfBias) >
      maxProbability + PROBABILITY_FLOOR
  )
    prediction = d.vec2f(d.f32(distribution.crfClass), std.max(crfProbability, 1 / classCount));
  return prediction.mul(d.f32(prediction.x !== NO_CLASS));
};
