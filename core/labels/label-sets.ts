// Label sets other than the three ground-truth sets: ADE20K, and those of user-provided models.
import { z } from 'zod';
import { ADE20K_TABLE } from './ade20k.js';
import { isVoidClassName, getNyu40Id, toClassNameKey } from './class-names.js';
import { UserError } from '../runtime/errors.js';
import { LABEL_SETS, type LabelClass, type LabelSet, type Rgb } from './labels.js';

export const MAX_CLASSES = 4096;
const FIRST_OTHER_ID = getNyu40Id('otherstructure');

/**
 * Generates a color for `id`: consecutive hues differ by the golden angle, and cycle through three intensity levels.
 */
function generateClassColor(id: number): Rgb {
  const [meanLevel, amplitude] = [[150, 100], [190, 60], [110, 70]][id % 3]; // prettier-ignore
  const computeChannel = (channelIndex: number) =>
    Math.round(meanLevel + amplitude * Math.cos(2 * Math.PI * (0.382 * id - channelIndex / 3)));
  return [computeChannel(0), computeChannel(1), computeChannel(2)];
}

/** The first class that maps to an NYU40 class gets that class's color, so that colors are consistent across models. */
function assignClassColors(classes: readonly { id: number; name: string }[]): LabelClass[] {
  const unusedColors = new Map(LABEL_SETS.nyu40.classes.map(({ id, color }) => [id, color]));
  return classes.map(({ id, name }) => {
    const nyu40Id = getNyu40Id(name);
    const color = (nyu40Id < FIRST_OTHER_ID && unusedColors.get(nyu40Id)) || generateClassColor(id);
    unusedColors.delete(nyu40Id);
    return { id, name, color };
  });
}

const NAMED_SETS: readonly LabelSet[] = [
  ...Object.values(LABEL_SETS),
  { name: 'ade20k', classes: assignClassColors(ADE20K_TABLE.map(([name], index) => ({ id: index + 1, name }))) },
];
export const findNamedLabelSet = (setName: string): LabelSet | undefined =>
  NAMED_SETS.find(({ name }) => name === setName);

/** A single line of text, without control characters or characters that are invalid in XML. */
export const singleLineTextSchema = z
  .string()
  .transform((text) => text.replace(/[\s\p{Cc}\p{Cs}\ufffe\uffff]+/gu, ' ').trim())
  .pipe(z.string().min(1, 'expected some text').max(200));

const byteSchema = z.int().min(0).max(255);
const color = z.preprocess(
  (value) =>
    typeof value === 'string' && /^#[\da-f]{6}$/i.test(value)
      ? [1, 3, 5].map((offset) => parseInt(value.slice(offset, offset + 2), 16))
      : value,
  z.tuple([byteSchema, byteSchema, byteSchema], 'expected [red, green, blue] or "#rrggbb"'),
);
const entry = z.preprocess(
  (value) => (typeof value === 'string' ? { name: value } : value),
  z
    .strictObject({ name: singleLineTextSchema, id: z.int().min(1).max(0xfffe).optional(), color: color.optional() })
    .nullable(),
);

/** A built-in set's name, or a list of names or `{ name, id, color }` objects. A null entry is the void class. */
export const classListSchema = z.preprocess(
  (value) => (typeof value === 'string' ? (findNamedLabelSet(value)?.classes ?? value) : value),
  z
    .array(entry, `expected a list, or one of ${NAMED_SETS.map(({ name }) => name).join(', ')}`)
    .min(1, 'expected at least one class')
    .max(MAX_CLASSES, `expected at most ${MAX_CLASSES} classes`),
);

/**
 * Builds a label set from `list`, and returns it with each entry's class id. Entries with the same name are merged, and
 * ids default to consecutive integers from 1. A list of exactly the classes of a built-in set, in any order, gives that
 * set.
 */
export function createLabelSet(
  name: string,
  list: z.output<typeof classListSchema>,
): { labelSet: LabelSet; channelIds: number[] } {
  const entries = list.map((entry) => (entry && !isVoidClassName(entry.name) ? entry : undefined));
  const distinctEntries = [...new Map(entries.flatMap((entry) => (entry ? [[entry.name, entry]] : []))).values()];
  if (distinctEntries.length === 0) throw new UserError(`${name} lists no class`);

  const findClassInSet = ({ classes }: LabelSet, { id, name }: (typeof distinctEntries)[number]) =>
    classes.find((known) => toClassNameKey(known.name) === toClassNameKey(name) && (id ?? known.id) === known.id);
  const namedLabelSet = NAMED_SETS.find(
    (set) =>
      set.classes.length === distinctEntries.length &&
      new Set(distinctEntries.flatMap((entry) => findClassInSet(set, entry) ?? [])).size === distinctEntries.length,
  );
  const defaults = namedLabelSet
    ? distinctEntries.map((entry) => findClassInSet(namedLabelSet, entry)!)
    : assignClassColors(distinctEntries.map(({ id, name }, index) => ({ id: id ?? index + 1, name })));
  const classByName = new Map(
    distinctEntries.map((entry, index) => [
      entry.name,
      { ...defaults[index], color: entry.color ?? defaults[index].color },
    ]),
  );
  const classes = [...classByName.values()].sort((a, b) => a.id - b.id);
  const duplicateIndex = classes.findIndex(({ id }, index) => id === classes[index + 1]?.id);
  if (duplicateIndex >= 0) {
    throw new UserError(
      `${name} gives "${classes[duplicateIndex].name}" and "${classes[duplicateIndex + 1].name}" the same id`,
    );
  }
  return {
    labelSet: { name: namedLabelSet?.name ?? (findNamedLabelSet(name) ? `own ${name}` : name), classes },
    channelIds: entries.map((entry) => (entry ? classByName.get(entry.name)!.id : 0)),
  };
}

/** Describes the first id whose class name differs between the two sets. Undefined if the sets are equal. */
export function describeLabelSetDifference(first: LabelSet, second: LabelSet): string | undefined {
  const [firstNames, secondNames] = [first, second].map(
    ({ classes }) => new Map(classes.map(({ id, name }) => [id, `"${name}"`])),
  );
  const id = [...firstNames.keys(), ...secondNames.keys()].find((id) => firstNames.get(id) !== secondNames.get(id));
  return id === undefined
    ? id
    : `id ${id} is ${firstNames.get(id) ?? 'unused'} in one and ${secondNames.get(id) ?? 'unused'} in the other`;
}
