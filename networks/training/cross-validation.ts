import type { Reporter } from '../../core/runtime/reporter.js';
import { readAnnotatedImage, type AnnotatedImageFiles } from '../annotations/annotated-image.js';
import { PixelClassifier } from '../segmenter/classifier.js';
import { sampleLabels } from '../segmenter/sample-labels.js';
import type { Dinov2Backbone } from '../segmenter/backbone.js';
import {
  applyHeadCalibration,
  fitHeadCalibration,
  type HeadCalibration,
  type CalibrationSample,
} from './calibration.js';
import { openHeadSession } from '../segmenter/head.js';
import type { TrainingPlan } from './training-plan.js';
import type { SegmentationHead } from '../segmenter/model.js';
import type { PatchSample } from './samples.js';

/** Receives a held-out image's annotated class indices, and the class ids predicted by a head trained without it. */
export type HeldOutPredictionCallback = (
  plan: TrainingPlan,
  annotatedClassIndices: Uint8Array,
  predicted: ArrayLike<number>,
) => void;

interface TrainingContext {
  readonly images: readonly AnnotatedImageFiles[];
  /** The samples of each image. */
  readonly samples: readonly PatchSample[][];
  readonly plan: TrainingPlan;
  readonly backbone: Dinov2Backbone;
  readonly patchCount: number;
  readonly trainOnSamples: (samples: PatchSample[], task: string) => Promise<SegmentationHead>;
}

const MAX_CROSS_VALIDATION_IMAGES = 120;
const MAX_CALIBRATION_SAMPLES = 80_000;

/**
 * Returns the held-out image indices of each fold. Folds consist of contiguous runs, because consecutive files often
 * show the same room. A small dataset uses 3-fold cross-validation, so that rare classes are scored; a large one holds
 * out one sixth.
 */
function createFolds(imageCount: number): number[][] {
  const indices = [...Array(imageCount).keys()];
  const createFold = (runLength: number, period: number, phase: number) =>
    indices.filter((index) => Math.floor(index / runLength) % period === phase);
  if (imageCount > MAX_CROSS_VALIDATION_IMAGES) return [createFold(Math.ceil(imageCount / 60), 6, 5)];
  return [0, 1, 2].map((phase) => createFold(Math.ceil(imageCount / 12), 3, phase)).filter(({ length }) => length > 0);
}

async function computeCalibrationSamples(
  head: SegmentationHead,
  samples: readonly PatchSample[],
): Promise<CalibrationSample[]> {
  const [headSession, classCount] = [await openHeadSession(head), head.scores.bias.length];
  const calibrationSamples: CalibrationSample[] = [];
  for (let start = 0; start < samples.length; start += 512) {
    const batch = samples.slice(start, start + 512);
    const features = new Float32Array(batch.length * batch[0].features.length);
    batch.forEach(({ features: bytes, quantizationScale }, row) => {
      for (let i = 0; i < bytes.length; i++) features[row * bytes.length + i] = quantizationScale * bytes[i];
    });
    const logits = await headSession.computeLogits(features);
    batch.forEach(({ classFractions }, row) =>
      calibrationSamples.push({ classFractions, logits: logits.subarray(row * classCount, (row + 1) * classCount) }),
    );
  }
  await headSession.close();
  return calibrationSamples;
}

/** Trains a head per fold, fits the calibration on the held-out images, and passes their labels to `onPrediction`. */
export async function crossValidateHead(
  { images, samples, plan, backbone, patchCount, trainOnSamples }: TrainingContext,
  onPrediction: HeldOutPredictionCallback,
  reporter: Reporter,
): Promise<HeadCalibration> {
  const folds = createFolds(images.length);
  const rounds: { heldOut: number[]; head: SegmentationHead }[] = [];
  let calibrationSamples: CalibrationSample[] = [];
  for (const [round, heldOut] of folds.entries()) {
    const trainingSamples = samples.filter((_, index) => !heldOut.includes(index)).flat();
    if (trainingSamples.length === 0) continue;
    const head = await trainOnSamples(trainingSamples, `Training validation fold ${round + 1} of ${folds.length}`);
    rounds.push({ heldOut, head });
    const heldOutSamples = heldOut.flatMap((index) => samples[index]);
    const stride = Math.ceil((folds.length * heldOutSamples.length) / MAX_CALIBRATION_SAMPLES);
    calibrationSamples = calibrationSamples.concat(await computeCalibrationSamples(head, heldOutSamples.filter((_, index) => index % stride === 0))); // prettier-ignore
  }
  const calibration = fitHeadCalibration(calibrationSamples, plan);

  const classifier = new PixelClassifier(plan);
  const total = rounds.flatMap(({ heldOut }) => heldOut).length;
  let completedCount = 0;
  for (const { heldOut, head } of rounds) {
    const headSession = await openHeadSession(applyHeadCalibration(head, calibration));
    for (const index of heldOut) {
      const { color, labels } = await readAnnotatedImage(images[index]);
      const segmentation = await classifier.classify(
        await headSession.computeScores(backbone, color, patchCount, false),
      );
      onPrediction(plan, labels.data, sampleLabels(segmentation, labels.width, labels.height).data);
      reporter.progress('Validating', ++completedCount, total);
    }
    await headSession.close();
  }
  await classifier.close();
  return calibration;
}
