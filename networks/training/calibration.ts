// Temperature scaling and per-class bias calibration of a head, estimated on held-out images.
import { foldOutputScale } from '../checkpoints/tensors.js';
import type { TrainingPlan } from './training-plan.js';
import type { SegmentationHead } from '../segmenter/model.js';

export interface CalibrationSample {
  readonly logits: Float32Array;
  /** See `PatchSample.classFractions`. */
  readonly classFractions: Uint8Array;
}

export interface HeadCalibration {
  /** Divisor of the logits. */
  readonly temperature: number;
  /** Per-channel offsets, added after temperature scaling. */
  readonly biasOffsets: readonly number[];
}

const TEMPERATURE_RANGE = { lowest: 0.5, highest: 3 };
const CANDIDATE_BIAS_OFFSETS = Array.from({ length: 21 }, (_, i) => i / 4 - 2);
/** A bias offset with fewer true-positive patches is treated as noise. */
const MIN_TRUE_POSITIVES = 10;

/** Returns the maximum-likelihood softmax temperature (Guo et al. 2017), by bisection on the loss derivative. */
export function fitTemperature(samples: readonly CalibrationSample[]): number {
  const isOverconfident = (temperature: number): boolean => {
    let derivative = 0;
    for (const { logits, classFractions } of samples) {
      const maxLogit = logits.reduce((a, b) => Math.max(a, b));
      let [sum, expected] = [0, 0];
      for (let i = 0; i < logits.length; i++) {
        const weight = Math.exp((logits[i] - maxLogit) / temperature);
        sum += weight;
        expected += weight * logits[i];
      }
      for (let i = 0; i < logits.length; i++) derivative += classFractions[1 + i] * (expected / sum - logits[i]);
    }
    return derivative > 0;
  };
  let { lowest, highest } = TEMPERATURE_RANGE;
  while (highest - lowest > 0.01) {
    const middle = (lowest + highest) / 2;
    if (isOverconfident(middle)) lowest = middle;
    else highest = middle;
  }
  return (lowest + highest) / 2;
}

/**
 * Returns the bias offset of `channel` that maximizes precision x recall. Partial annotation makes the head
 * underconfident, but this product is proportional to truePositives² / predictions for any annotated fraction (Lee and
 * Liu 2003), so it needs no complete labels.
 */
export function fitBiasOffset(samples: readonly CalibrationSample[], channel: number): number {
  const margins = samples.map(({ logits }) => {
    const maxOtherLogit = logits.reduce((best, value, i) => (i === channel ? best : Math.max(best, value)), -Infinity);
    return logits[channel] - maxOtherLogit;
  });
  const computeObjective = (biasOffset: number): number => {
    const predicted = samples.filter((_, index) => margins[index] + biasOffset > 0);
    const truePositives = predicted.reduce((sum, { classFractions }) => sum + classFractions[1 + channel] / 255, 0);
    // Penalize large offsets, because the estimate is noisy with few images.
    return truePositives < MIN_TRUE_POSITIVES
      ? 0
      : ((1 - 0.03 * Math.abs(biasOffset)) * truePositives ** 2) / predicted.length;
  };
  const objectives = CANDIDATE_BIAS_OFFSETS.map(computeObjective);
  const best = Math.max(...objectives);
  return best > 0 ? CANDIDATE_BIAS_OFFSETS[objectives.indexOf(best)] : 0;
}

export function fitHeadCalibration(
  samples: readonly CalibrationSample[],
  { unannotatedPolicy, addedChannels, channelIds }: TrainingPlan,
): HeadCalibration {
  return {
    // Temperature scaling needs complete ground truth, which partial annotations lack. A base head is already scaled.
    temperature: unannotatedPolicy === 'skipped' && samples.length > 0 ? fitTemperature(samples) : 1,
    biasOffsets: channelIds.map((_, channel) =>
      addedChannels.includes(channel) ? fitBiasOffset(samples, channel) : 0,
    ),
  };
}

export function applyHeadCalibration(
  { hidden, scores }: SegmentationHead,
  { temperature, biasOffsets }: HeadCalibration,
): SegmentationHead {
  const { weight, bias } = foldOutputScale(scores, biasOffsets.map(() => 1 / temperature)); // prettier-ignore
  return { hidden, scores: { weight, bias: bias.map((value, channel) => value + biasOffsets[channel]) } };
}
