import { join } from 'node:path';
import { CLASSES_FILE } from '../core/io/label-set-file.js';
import { segmentSettings } from '../pipeline/settings.js';
import { defineCommand } from './command.js';
import { serializeSegmentation } from './json-output.js';

const MAX_LISTED_CLASS_COUNT = 60;

export const SEGMENT_COMMAND = defineCommand({
  name: 'segment',
  summary: 'Segment images: writes DIR/NAME.png with one class id per pixel.',
  example: 'semfuse segment photos --out labels --classes nyu13',
  operands: [['<IMAGES...>', 'image files, or directories of them']],
  settings: segmentSettings,

  async execute(operands, settings, reporter) {
    const { segmentImages } = await import('../pipeline/segment-images.js');
    const result = await segmentImages(operands, settings, reporter);
    const { out: outputDirectory } = settings;
    const { imageCount } = result;
    const { classes } = result.labelSet;
    const legendText =
      classes.length > MAX_LISTED_CLASS_COUNT
        ? `see ${join(outputDirectory, CLASSES_FILE)}`
        : classes.map(({ id, name }) => `${id} ${name}`).join(', ');
    return {
      json: serializeSegmentation(outputDirectory, result),
      text: `Labeled ${imageCount} of ${imageCount} images in ${outputDirectory}. Ids: ${legendText}.`,
    };
  },
});
