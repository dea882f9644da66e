import { readdir } from 'node:fs/promises';
import { isSamePath } from '../core/io/atomic-file.js';
import type { DeviceChoice } from '../core/runtime/device-choice.js';
import { DirectoryLock } from '../core/io/directory-lock.js';
import { UserError } from '../core/runtime/errors.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { readAnnotatedDataset } from '../networks/annotations/dataset.js';
import { trainSegmentationModel } from '../networks/training/train-model.js';
import type { ValidationRecord } from '../networks/segmenter/model-record.js';
import { isOrphanedModelFile, writeDinov2Model } from '../networks/segmenter/model.js';
import type { HeldOutPredictionCallback } from '../networks/training/cross-validation.js';
import { resolveNetworkDevice } from './network-device.js';

type TrainingSettings = Pick<Parameters<typeof trainSegmentationModel>[1], 'only' | 'size' | 'seed'> & {
  readonly out: string;
  readonly device: DeviceChoice;
  readonly overwrite: boolean;
};

/** Accumulates the predictions on held-out images. */
interface ValidationScorer {
  readonly addPrediction: HeldOutPredictionCallback;
  getValidationRecord(): ValidationRecord | null;
}

export interface TrainingResult {
  readonly labelSet: LabelSet;
  readonly imageCount: number;
  readonly annotationFormat: string;
  readonly validation: ValidationRecord | null;
}

/**
 * Trains a model on the annotated images at `inputPath`, and writes it with its validation scores to the directory
 * `out`.
 */
export async function trainModel(
  inputPath: string,
  { out: outputDirectory, device, overwrite, ...settings }: TrainingSettings,
  scorer: ValidationScorer,
  reporter: Reporter,
): Promise<TrainingResult> {
  if (isSamePath(inputPath, outputDirectory))
    throw new UserError(`${outputDirectory} is the input: choose another --out`);
  using _lock = new DirectoryLock(outputDirectory);
  if (!overwrite && !(await readdir(outputDirectory)).every(isOrphanedModelFile))
    throw new UserError(`${outputDirectory} is not empty: choose another --out, or add --overwrite`);
  const dataset = await readAnnotatedDataset(inputPath, reporter);
  reporter.info(`Images:   ${dataset.images.length}, annotated as ${dataset.format}`);

  const { model, imageCount } = await trainSegmentationModel(
    dataset,
    { ...settings, ...(await resolveNetworkDevice(device)) },
    scorer.addPrediction,
    reporter,
  );
  const validation = scorer.getValidationRecord();
  await writeDinov2Model(outputDirectory, model, validation);
  return { labelSet: model.labelSet, imageCount, annotationFormat: dataset.format, validation };
}
