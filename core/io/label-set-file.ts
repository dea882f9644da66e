import { join } from 'node:path';
import { z } from 'zod';
import { writeFileAtomically } from './atomic-file.js';
import { classListSchema, createLabelSet, singleLineTextSchema, findNamedLabelSet } from '../labels/label-sets.js';
import type { LabelSet } from '../labels/labels.js';
import { serializeLabelSet } from './stored-types.js';
import { readJson } from './text-file.js';

export const CLASSES_FILE = 'classes.json';

/** Resolves a `--classes` value: the name of a built-in label set, or the path of a JSON file with a `classes` list. */
export async function readLabelSet(nameOrPath: string): Promise<LabelSet> {
  const namedLabelSet = findNamedLabelSet(nameOrPath);
  if (namedLabelSet) return namedLabelSet;
  const { name, classes } = await readJson(
    nameOrPath,
    z.object({ name: singleLineTextSchema.default('own'), classes: classListSchema }),
  );
  return createLabelSet(name, classes).labelSet;
}

/** Writes `classes.json`, which defines the class ids used by the other files in `directory`. */
export function writeLabelSet(directory: string, labelSet: LabelSet): Promise<void> {
  const { name, classes } = serializeLabelSet(labelSet);
  const rows = classes.map((entry) => `    ${JSON.stringify(entry)}`).join(',\n');
  return writeFileAtomically(
    join(directory, CLASSES_FILE),
    `{\n  "name": ${JSON.stringify(name)},\n  "classes": [\n${rows}\n  ]\n}\n`,
  );
}
