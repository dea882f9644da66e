import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { decodeScalarImage } from '../core/io/images.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { ConfusionMatrix } from '../scoring/metrics/confusion.js';

export async function scoreLabelDirectory(groundTruthDirectory, labelDirectory) {
  const confusion = new ConfusionMatrix(LABEL_SETS.nyu40);
  for (const name of readdirSync(groundTruthDirectory)) {
    confusion.add(
      (await decodeScalarImage(join(groundTruthDirectory, name))).data,
      (await decodeScalarImage(join(labelDirectory, name))).data,
    );
  }
  return confusion.computeScores();
}
