// Directories of label PNGs, as written by `segment` and by a run over single frames.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileAtomically } from '../core/io/atomic-file.js';
import { UserError } from '../core/runtime/errors.js';
import type { LabelImage } from '../core/geometry/frame.js';
import { encodeScalarPng } from '../core/io/images.js';
import { getStandardLabelSetName } from '../core/labels/label-mapping.js';
import { CLASSES_FILE, readLabelSet, writeLabelSet } from '../core/io/label-set-file.js';
import { describeLabelSetDifference } from '../core/labels/label-sets.js';
import type { LabelSet } from '../core/labels/labels.js';

/** Writes a grayscale PNG of class ids: 16-bit if the label set has an id above 255, otherwise 8-bit. */
export async function writeLabelImage(path: string, labels: LabelImage, { classes }: LabelSet): Promise<void> {
  const data = classes.every(({ id }) => id < 256) ? new Uint8Array(labels.data) : labels.data;
  await writeFileAtomically(path, await encodeScalarPng({ ...labels, data }));
}

/**
 * Writes `classes.json` to `directory`. It is omitted for a standard label set, unless `finalDirectory` has one that
 * must be replaced.
 */
export async function writeLabelSetIfNeeded(
  directory: string,
  labelSet: LabelSet,
  finalDirectory = directory,
): Promise<void> {
  if (!getStandardLabelSetName(labelSet) || existsSync(join(finalDirectory, CLASSES_FILE)))
    await writeLabelSet(directory, labelSet);
}

/** Throws if `directory` has a `classes.json` that differs from `labelSet`. */
export async function assertSameLabelSet(directory: string, labelSet: LabelSet): Promise<void> {
  const path = join(directory, CLASSES_FILE);
  if (existsSync(path) && describeLabelSetDifference(await readLabelSet(path), labelSet)) {
    throw new UserError(
      `${path} lists other classes: choose another --out, or relabel all its images with --overwrite`,
    );
  }
}
