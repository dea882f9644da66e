import { createLabelSet } from '../../core/labels/label-sets.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { AnnotatedDataset } from '../annotations/dataset.js';
import { normalizeClassName, type NamedClass } from '../annotations/class-registry.js';
import { CUSTOM_LABEL_SET_NAME, type SegmentationHead, type Dinov2Model } from '../segmenter/model.js';

/** The output classes and training targets of a head for one dataset. */
export interface TrainingPlan {
  readonly labelSet: LabelSet;
  /** The class id of each output channel. */
  readonly channelIds: readonly number[];
  /** Maps a mask's class index to its index in `PatchSample.classFractions`, which is the channel + 1. */
  readonly fractionIndexByClass: readonly number[];
  /**
   * The target for unannotated pixels: ignored (`skipped`), the last channel (`none`), or the prediction of a base head
   * that covers the first channels.
   */
  readonly unannotatedPolicy: 'skipped' | 'none' | SegmentationHead;
  /** The channels that are trained. The others keep the logits of the base head. */
  readonly trainableChannels: readonly number[];
  /** The channels of new classes, whose annotations may be incomplete. */
  readonly addedChannels: readonly number[];
}

const createRange = (start: number, end: number): number[] => Array.from({ length: end - start }, (_, i) => start + i);

/** Appends the "none" class. Keeps the dataset's ids if valid, so that predictions are comparable with its masks. */
function appendNoneClass(classes: readonly NamedClass[]): NamedClass[] {
  const ids = classes.map(({ id }) => id ?? 0);
  const areIdsUsable =
    new Set(ids).size === ids.length && ids.every((id) => Number.isInteger(id) && id >= 1 && id < 255);
  const numbered = classes.map((namedClass, index) => ({ ...namedClass, id: areIdsUsable ? ids[index] : index + 1 }));
  return [...numbered, { name: 'none' }];
}

/** `annotatedClassIndices` lists the classes that occur in the masks. They are added to those of `base`, if set. */
export function createTrainingPlan(
  { format, classes }: AnnotatedDataset,
  annotatedClassIndices: ReadonlySet<number>,
  base: Dinov2Model | undefined,
): TrainingPlan {
  const toLabelSet = (list: readonly NamedClass[]) =>
    createLabelSet(CUSTOM_LABEL_SET_NAME, list.map(({ color, ...namedClass }) => ({ ...namedClass, color: color && [...color] }))); // prettier-ignore
  if (format === 'NYU40 masks') {
    const fractionIndexByClass = createRange(0, 1 + classes.length);
    return {
      ...toLabelSet(classes),
      fractionIndexByClass,
      unannotatedPolicy: 'skipped',
      trainableChannels: createRange(0, classes.length),
      addedChannels: [],
    };
  }
  const baseClasses: readonly NamedClass[] = base?.labelSet.classes ?? [];
  const findClassIndex = (list: readonly NamedClass[], { name }: NamedClass) =>
    list.findIndex((namedClass) => normalizeClassName(namedClass.name) === normalizeClassName(name));
  const annotatedClasses = classes.filter((_, index) => annotatedClassIndices.has(index + 1));
  const addedClasses = annotatedClasses.filter((namedClass) => findClassIndex(baseClasses, namedClass) < 0);
  const allClasses = base
    ? [
        ...baseClasses,
        ...addedClasses.map((namedClass, index) => ({ ...namedClass, id: baseClasses.length + 1 + index })),
      ]
    : appendNoneClass(addedClasses);
  return {
    ...toLabelSet(allClasses),
    fractionIndexByClass: [0, ...classes.map((namedClass) => 1 + findClassIndex(allClasses, namedClass))],
    unannotatedPolicy: base?.head ?? 'none',
    trainableChannels: base
      ? annotatedClasses.map((namedClass) => findClassIndex(allClasses, namedClass))
      : createRange(0, allClasses.length),
    addedChannels: createRange(baseClasses.length, baseClasses.length + addedClasses.length),
  };
}
