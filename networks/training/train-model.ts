import { availableParallelism } from 'node:os';
import { UserError } from '../../core/runtime/errors.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { AnnotatedDataset } from '../annotations/dataset.js';
import { readAnnotatedImage, type AnnotatedImageFiles } from '../annotations/annotated-image.js';
import { runWithBestProvider, type DeviceRequest } from '../onnx/runtime.js';
import { Dinov2Backbone } from '../segmenter/backbone.js';
import { applyHeadCalibration } from './calibration.js';
import { createTrainingPlan } from './training-plan.js';
import { readBundledModel, type Dinov2Model } from '../segmenter/model.js';
import { extractPatchSamples, AUGMENTED_VIEW_COUNT, createAugmentedViews, type PatchSample } from './samples.js';
import { MODEL_SIZES, type ModelSizeName } from '../segmenter/model-sizes.js';
import { trainHead } from './train-head.js';
import { crossValidateHead, type HeldOutPredictionCallback } from './cross-validation.js';

/** Bounds memory and time. Above it, each image's patches are randomly subsampled. */
const MAX_SAMPLES = 400_000;
/** Training patch count limit. Heads generalize to finer grids, because the zoomed crops cover that scale. */
const MAX_PATCHES = 475;

export interface TrainingSettings extends DeviceRequest {
  readonly size: ModelSizeName;
  /** Excludes the default classes from the model. */
  readonly only: boolean;
  readonly seed: number;
}

/** Reads every image before feature extraction, so that an invalid file is reported early. */
async function scanAnnotations({ images, classes, format }: AnnotatedDataset, reporter: Reporter) {
  const annotatedClassIndices = new Set<number>();
  const annotatedImages: AnnotatedImageFiles[] = [];
  for (const [index, image] of images.entries()) {
    const { data } = (await readAnnotatedImage(image)).labels;
    const present = new Uint8Array(256);
    for (let i = 0; i < data.length; i++) present[data[i]] = 1;
    const classIndices = [...present.keys()].filter((classIndex) => classIndex > 0 && present[classIndex]);
    classIndices.forEach((classIndex) => annotatedClassIndices.add(classIndex));
    // Annotation tools export an empty mask for each image that is not yet annotated.
    if (classIndices.length > 0) annotatedImages.push(image);
    reporter.progress('Checking images', index + 1, images.length);
  }
  if (annotatedImages.length === 0) throw new UserError('the images have no annotated pixel');
  const emptyCount = images.length - annotatedImages.length;
  if (emptyCount > 0) reporter.info(`${emptyCount} of the ${images.length} images have an empty mask and are skipped.`);
  const unannotatedNames = classes
    .filter((_, index) => !annotatedClassIndices.has(index + 1))
    .map(({ name }) => `"${name}"`);
  if (unannotatedNames.length > 0 && format !== 'NYU40 masks')
    reporter.warn(`No image has an annotation of ${unannotatedNames.join(' or ')}.`);
  return { annotatedClassIndices, images: annotatedImages };
}

/** Trains a head on frozen DINOv2 features: calibrates it on held-out images, then trains on all of `dataset`. */
export async function trainSegmentationModel(
  dataset: AnnotatedDataset,
  settings: TrainingSettings,
  onPrediction: HeldOutPredictionCallback,
  reporter: Reporter,
): Promise<{ model: Dinov2Model; imageCount: number }> {
  const { annotatedClassIndices, images } = await scanAnnotations(dataset, reporter);
  const size = MODEL_SIZES[settings.size];
  const isStandalone = settings.only || dataset.format === 'NYU40 masks';
  const plan = createTrainingPlan(
    dataset,
    annotatedClassIndices,
    isStandalone ? undefined : await readBundledModel(settings.size),
  );
  const patchCount = Math.min(size.patchCount, MAX_PATCHES);
  const { result: backbone, description } = await runWithBestProvider(settings, (provider) =>
    Dinov2Backbone.open({ ...size, patchCount }, provider, reporter, availableParallelism()),
  );
  try {
    reporter.info(`Network:  ${description}`);
    const random = createSeededRandom(settings.seed);
    const sampleProbability = MAX_SAMPLES / (AUGMENTED_VIEW_COUNT * patchCount * images.length);
    const samples: PatchSample[][] = [];
    for (const image of images) {
      const imageSamples: PatchSample[] = [];
      for (const { color, labels } of await createAugmentedViews(await readAnnotatedImage(image), random)) {
        imageSamples.push(
          ...extractPatchSamples(
            labels,
            await backbone.computeFeatures(color, patchCount),
            plan,
            sampleProbability,
            random,
          ),
        );
      }
      reporter.progress('Computing features', samples.push(imageSamples), images.length);
    }
    const trainOnSamples = (trainingSamples: PatchSample[], task: string) =>
      trainHead(trainingSamples, plan, random, (done, total) => reporter.progress(task, done, total));
    if (!samples.some(({ length }) => length > 0))
      throw new UserError('too few pixels are annotated: no patch yields a training sample');

    const calibration = await crossValidateHead(
      { images, samples, plan, backbone, patchCount, trainOnSamples },
      onPrediction,
      reporter,
    );
    const head = applyHeadCalibration(await trainOnSamples(samples.flat(), 'Training on all images'), calibration);
    const { labelSet, channelIds } = plan;
    return { model: { ...size, head, labelSet, channelIds }, imageCount: images.length };
  } finally {
    await backbone.close();
  }
}
