import { UserError } from '../../core/runtime/errors.js';
import { createIdMapFromNyu40, LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import { ID_SCHEMES, type IdScheme } from './options.js';

/** Returns `table[index]` for each of `indices`, and 0 for an index that is out of range, such as -1. */
export function gatherLabels(table: Uint16Array, indices: ArrayLike<number>): Uint16Array {
  const gathered = new Uint16Array(indices.length);
  for (let i = 0; i < gathered.length; i++)
    if (indices[i] >= 0 && indices[i] < table.length) gathered[i] = table[indices[i]];
  return gathered;
}

/** Converts `labels` between label sets. An id without a class in `targetSet` becomes 0. */
export function convertLabels(
  labels: ArrayLike<number>,
  sourceSet: LabelSetName,
  targetSet: LabelSetName,
): Uint16Array {
  if (sourceSet !== 'nyu13') return gatherLabels(createIdMapFromNyu40(targetSet), labels);
  if (targetSet === 'nyu13') return gatherLabels(SCHEMES.nyu13, labels);
  throw new UserError(`the label sets differ: nyu13 labels cannot be scored as ${targetSet}, which has finer classes`);
}

const listClassIds = (name: LabelSetName) => LABEL_SETS[name].classes.map(({ id }) => id);

/** For each scheme, a lookup table from raw id to class id. */
const SCHEMES: Record<IdScheme, Uint16Array> = {
  nyu40: Uint16Array.of(0, ...listClassIds('nyu40')),
  nyu13: Uint16Array.of(0, ...listClassIds('nyu13')),
  'nyu40-from-0': Uint16Array.from(listClassIds('nyu40')),
  'scannet20-from-0': Uint16Array.from(listClassIds('scannet20')),
  'scannet20-from-1': Uint16Array.of(0, ...listClassIds('scannet20')),
};

export const getSchemeLabelSet = (scheme: IdScheme) => scheme.split('-')[0] as LabelSetName;

export const decodeLabelIds = (rawIds: ArrayLike<number>, scheme: IdScheme): Uint16Array =>
  gatherLabels(SCHEMES[scheme], rawIds);

/** Negative ids are read as this value. It is not 0, which is a valid class in zero-based schemes. */
export const IGNORED_ID = 0xffff;

/** Whether `rawId` is a conventional ignore label: 255 or `IGNORED_ID`. */
export const isIgnoredId = (rawId: number): boolean => rawId === 255 || rawId === IGNORED_ID;

export type InputRole = 'reference' | 'estimate';
type Schemes = Readonly<Record<InputRole, IdScheme>>;

/** Nonzero because a few ScanNet scans contain out-of-range ids. */
const MAX_OUT_OF_RANGE_FRACTION = 0.02;
/**
 * Another scheme is suspected if it has this many more classes with over 50 % accuracy. No method gains as many by
 * being decoded with the wrong scheme.
 */
const MIN_CLASS_GAIN = 3;
/** Larger raw ids are clamped to the last index, which no scheme uses. */
const RAW_ID_COUNT = 64;

/** Counts the pairs of raw reference and estimate ids at matched points, to detect mismatched id schemes. */
export class LabelIdCooccurrence {
  readonly #counts = new Float64Array(RAW_ID_COUNT * RAW_ID_COUNT);
  readonly #maxIds = { reference: 0, estimate: 0 };

  /** Both arrays hold raw ids. `points` holds the estimate's point index for each reference point, or -1. */
  add(reference: Uint16Array, estimate: Uint16Array, points: Int32Array): void {
    const [counts, maxIds] = [this.#counts, this.#maxIds];
    for (let i = 0; i < reference.length; i++) {
      if (points[i] < 0) continue;
      const referenceId = reference[i];
      const estimateId = estimate[points[i]];
      if (isIgnoredId(referenceId) || isIgnoredId(estimateId)) continue;
      if (referenceId > maxIds.reference) maxIds.reference = referenceId;
      if (estimateId > maxIds.estimate) maxIds.estimate = estimateId;
      counts[RAW_ID_COUNT * Math.min(referenceId, RAW_ID_COUNT - 1) + Math.min(estimateId, RAW_ID_COUNT - 1)]++;
    }
  }

  /**
   * Throws if over 2 % of an input's ids are out of range, or if another scheme agrees much better for one of
   * `inferredRoles`.
   */
  assertSchemes(schemes: Schemes, inferredRoles: readonly InputRole[]): void {
    for (const role of ['reference', 'estimate'] as const) {
      const getRawId = (index: number) =>
        role === 'reference' ? Math.floor(index / RAW_ID_COUNT) : index % RAW_ID_COUNT;
      const maxValidId = SCHEMES[schemes[role]].length - 1;
      const outOfRangeCount = this.#counts.reduce(
        (total, count, index) => total + (getRawId(index) > maxValidId ? count : 0),
        0,
      );
      if (outOfRangeCount <= MAX_OUT_OF_RANGE_FRACTION * this.#counts.reduce((total, count) => total + count)) continue;
      throw new UserError(
        `the label sets differ: the ${role} has ids up to ${this.#maxIds[role]}, and ${schemes[role]} ends at ${maxValidId}`,
      );
    }
    const alternatives = inferredRoles.flatMap((role) =>
      ID_SCHEMES.map((scheme) => {
        const other = { ...schemes, [role]: scheme };
        const common = [...Object.values(schemes), scheme].includes('nyu13') ? 'nyu13' : 'nyu40';
        const [current, alternative] = [this.#computeAgreement(schemes, common), this.#computeAgreement(other, common)];
        const gain =
          alternative.classCount >= current.classCount + MIN_CLASS_GAIN
            ? alternative.pointCount - current.pointCount
            : 0;
        return { role, scheme, gain };
      }),
    );
    const best = alternatives.filter(({ gain }) => gain > 0).sort((a, b) => b.gain - a.gain)[0] as
      (typeof alternatives)[0] | undefined;
    if (!best) return;
    throw new UserError(
      `the label sets differ: the ${best.role} fits far better as ${best.scheme} ids than as ${schemes[best.role]}. Specify its scheme with --${best.role}-ids`,
    );
  }

  /**
   * For two NYU40 inputs: whether the estimate has many ScanNet20 classes and no others, while the reference has
   * others.
   */
  get isLikelyScanNet20(): boolean {
    const ids = [0, ...listClassIds('scannet20')];
    const predictedIds = new Set<number>();
    let [otherClassCount, total] = [0, 0];
    this.#counts.forEach((count, index) => {
      if (count > 0) predictedIds.add(index % RAW_ID_COUNT);
      if (!ids.includes(Math.floor(index / RAW_ID_COUNT))) otherClassCount += count;
      total += count;
    });
    return (
      predictedIds.size > 2 * MIN_CLASS_GAIN &&
      [...predictedIds].every((id) => ids.includes(id)) &&
      otherClassCount > MAX_OUT_OF_RANGE_FRACTION * total
    );
  }

  #computeAgreement(schemes: Schemes, common: LabelSetName): { pointCount: number; classCount: number } {
    const [rows, columns] = [schemes.reference, schemes.estimate].map((scheme) =>
      convertLabels(decodeLabelIds([...Array(RAW_ID_COUNT).keys()], scheme), getSchemeLabelSet(scheme), common),
    );
    const [truePositiveCounts, totals] = [new Float64Array(RAW_ID_COUNT), new Float64Array(RAW_ID_COUNT)];
    this.#counts.forEach((count, index) => {
      const id = rows[Math.floor(index / RAW_ID_COUNT)];
      totals[id] += count;
      if (id > 0 && id === columns[index % RAW_ID_COUNT]) truePositiveCounts[id] += count;
    });
    return {
      pointCount: truePositiveCounts.reduce((total, count) => total + count),
      classCount: truePositiveCounts.filter((count, id) => 2 * count > totals[id]).length,
    };
  }
}
