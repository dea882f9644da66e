import { z } from 'zod';
import { commonSettings, createNumberSchema, defineSetting } from '../core/runtime/settings.js';
import type { ValidationRecord } from '../networks/segmenter/model-record.js';
import { MODEL_SIZE_NAMES } from '../networks/segmenter/model-sizes.js';
import { defineCommand } from './command.js';
import { serializeTraining } from './json-output.js';
import { formatPercent, formatTable } from './terminal.js';

function formatValidation(validation: ValidationRecord | null): string {
  if (!validation) return 'There are too few annotated images for cross-validation.';
  const { classes, stills: imageCount, accuracy, miou } = validation;
  const rows = classes
    .filter(({ points }) => points > 0)
    .map(({ id, name, accuracy, iou }) => [String(id), name, formatPercent(accuracy), formatPercent(iou)]);
  return (
    `${formatTable(['Id', 'Class', 'Accuracy', 'IoU'], rows)}\n` +
    `Cross-validation on ${imageCount} held-out images: ` +
    `accuracy ${formatPercent(accuracy)}, mIoU ${formatPercent(miou)}.`
  );
}

export const FIT_COMMAND = defineCommand({
  name: 'fit',
  summary: 'Train a model with custom classes on annotated images, for use with --model.',
  example: 'semfuse fit my-images --out my-model',
  operands: [['<IMAGES>', 'a directory of images with COCO JSON, LabelMe JSON or PNG masks; or a COCO file']],
  settings: z.object({
    out: defineSetting(z.string().min(1), 'MODEL', 'the output directory of the model'),
    only: defineSetting(
      z.boolean().default(false),
      undefined,
      'predict only the annotated classes, without the default 40',
    ),
    size: defineSetting(
      z.enum(MODEL_SIZE_NAMES).default('balanced'),
      MODEL_SIZE_NAMES.join('|'),
      'the size of the base model',
    ),
    seed: defineSetting(
      createNumberSchema().int().default(1),
      'N',
      'the random seed; training is deterministic on one device',
    ),
    device: commonSettings.device,
    overwrite: commonSettings.overwrite,
  }),

  async execute([inputPath], settings, reporter) {
    const { trainModel } = await import('../pipeline/model-training.js');
    const { HeldOutScores } = await import('../scoring/evaluation/held-out-scores.js');
    const result = await trainModel(inputPath, settings, new HeldOutScores(), reporter);
    const { out: outputDirectory } = settings;
    return {
      json: serializeTraining(outputDirectory, result),
      text: `${formatValidation(result.validation)}\nWrote a model of ${result.labelSet.classes.length} classes to ${outputDirectory}. Pass that directory to --model.`,
    };
  },
});
