import { getNyu40Id, toClassNameKey } from './class-names.js';
import { UserError } from '../runtime/errors.js';
import { describeLabelSetDifference } from './label-sets.js';
import { createIdMapFromNyu40, LABEL_SET_NAMES, LABEL_SETS, type LabelSet, type LabelSetName } from './labels.js';

/** Returns the name of the ground-truth label set (NYU40, NYU13 or ScanNet20) that equals `labelSet`, if any. */
export function getStandardLabelSetName(labelSet: LabelSet): LabelSetName | undefined {
  return LABEL_SET_NAMES.find((name) => !describeLabelSetDifference(labelSet, LABEL_SETS[name]));
}

/**
 * Returns a lookup table from `source` ids to `target` ids, with 0 where `target` has no matching class. Classes are
 * matched by exact name, then by normalized name, then by their NYU40 class.
 */
export function createLabelIdMap(source: LabelSet, target: LabelSet): Uint16Array {
  const reversedClasses = target.classes.toReversed();
  const idByName = new Map(reversedClasses.map(({ id, name }) => [name, id]));
  const idByNormalizedName = new Map(reversedClasses.map(({ id, name }) => [toClassNameKey(name), id]));
  const standardSetName = getStandardLabelSetName(target);
  const idByNyu40Id = standardSetName
    ? createIdMapFromNyu40(standardSetName)
    : new Uint16Array(LABEL_SETS.nyu40.classes.length + 1);
  if (!standardSetName) {
    for (const { id, name } of reversedClasses) idByNyu40Id[getNyu40Id(name)] = id;
    // Classes are not matched through NYU40's void class or its three "other" classes.
    idByNyu40Id.fill(0, 0, 1).fill(0, getNyu40Id('otherstructure'));
  }
  const ids = new Uint16Array(Math.max(0, ...source.classes.map(({ id }) => id)) + 1);
  for (const { id, name } of source.classes) {
    ids[id] = idByName.get(name) ?? idByNormalizedName.get(toClassNameKey(name)) ?? idByNyu40Id[getNyu40Id(name)];
  }
  return ids;
}

/** Throws a `UserError` if the classes of `modelLabelSet` cannot be mapped to `requestedLabelSet`. */
export function assertLabelSetMappable(modelLabelSet: LabelSet, requestedLabelSet: LabelSet): void {
  const messagePrefix = `the model's classes cannot be given as ${requestedLabelSet.name}`;
  if (
    getStandardLabelSetName(modelLabelSet) === 'nyu13' &&
    (getStandardLabelSetName(requestedLabelSet) ?? 'nyu13') !== 'nyu13'
  ) {
    throw new UserError(`${messagePrefix}, which is finer than their nyu13. Leave out --classes`);
  }
  if (createLabelIdMap(modelLabelSet, requestedLabelSet).some(Boolean)) return;
  const exampleNames = modelLabelSet.classes.slice(0, 3).map(({ name }) => `"${name}"`);
  throw new UserError(`${messagePrefix}: it has none of them, such as ${exampleNames.join(', ')}. Leave out --classes`);
}

/**
 * Returns the label set for scoring against NYU40 ground truth: `labelSet` itself if it is a standard set, otherwise
 * NYU40. Undefined if none of its classes maps to NYU40.
 */
export function getScoringLabelSetName(labelSet: LabelSet): LabelSetName | undefined {
  return (
    getStandardLabelSetName(labelSet) ??
    (createLabelIdMap(labelSet, LABEL_SETS.nyu40).some(Boolean) ? 'nyu40' : undefined)
  );
}

/**
 * Converts `labels` to the ids of the set that `getScoringLabelSetName` selects. Throws a `UserError` if there is none.
 */
export function convertLabelsForScoring(
  labels: Uint16Array,
  labelSet: LabelSet,
): { labels: Uint16Array; labelSet: LabelSetName } {
  const name = getScoringLabelSetName(labelSet);
  if (!name) throw new UserError(`the ground truth is in NYU40, which has none of the classes of ${labelSet.name}`);
  const ids = createLabelIdMap(labelSet, LABEL_SETS[name]);
  return { labels: labels.map((id) => ids[id] ?? 0), labelSet: name };
}
