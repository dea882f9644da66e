// Resolves the id scheme of each input, which maps its raw label ids to classes.
import { UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { SceneEvaluator } from '../metrics/scene-evaluator.js';
import {
  decodeLabelIds,
  LabelIdCooccurrence,
  isIgnoredId,
  getSchemeLabelSet,
  gatherLabels,
  type InputRole,
} from '../metrics/label-ids.js';
import { createInstanceMasks } from '../metrics/masks.js';
import type { IdScheme } from '../metrics/options.js';
import type { ParsedScoreOptions } from './request.js';
import type { SceneInput, SceneInputs } from './scene-input.js';

type LabelIdOptions = Pick<ParsedScoreOptions<'labels'>, 'classes' | 'protocol' | 'referenceIds' | 'estimateIds'>;

const ROLES = ['reference', 'estimate'] as const;

const isAboveNyu13 = (id: number) => id > LABEL_SETS.nyu13.classes.length && !isIgnoredId(id);

export const hasIdsAboveNyu13 = ({ labels, masks }: SceneInput): boolean =>
  !!labels?.some(isAboveNyu13) || !!masks?.some(({ label }) => isAboveNyu13(label));

const getSchemeOption = (options: LabelIdOptions, role: InputRole) =>
  role === 'reference' ? options.referenceIds : options.estimateIds;

/** Returns the label set that `options` or the input declares. */
function getDeclaredLabelSet(scene: SceneInputs, options: LabelIdOptions, role: InputRole): LabelSetName | undefined {
  const scheme = getSchemeOption(options, role);
  return scheme ? getSchemeLabelSet(scheme) : scene[role].labelSet;
}

/** Returns the roles in `scene` whose ids could be either NYU13 or NYU40. */
export function listAmbiguousRoles(scene: SceneInputs, options: LabelIdOptions): InputRole[] {
  if (options.classes !== 'nyu13') return [];
  return ROLES.filter((role) => !getDeclaredLabelSet(scene, options, role) && !hasIdsAboveNyu13(scene[role]));
}

/** Resolves the scoring label set and each input's id scheme once, and validates them against all scenes. */
export class LabelIdResolver {
  readonly classes: LabelSetName;
  private readonly schemes: Record<InputRole, IdScheme>;
  readonly #cooccurrence = new LabelIdCooccurrence();

  /** `nyu40Roles` are the roles that are ambiguous in `firstScene` and have an id above 13 in another scene. */
  constructor(
    private readonly firstScene: SceneInputs,
    private readonly options: LabelIdOptions,
    reporter: Reporter,
    nyu40Roles: ReadonlySet<InputRole> = new Set(),
  ) {
    const isSegtester = options.protocol === 'segtester';
    const declaredSets = ROLES.map((role) => getDeclaredLabelSet(firstScene, options, role));
    const coarsest = (['nyu13', 'scannet20'] as const).find((name) => declaredSets.includes(name));
    const classes = (this.classes = options.classes ?? (isSegtester ? 'nyu13' : (coarsest ?? 'nyu40')));
    const ambiguousRoles = listAmbiguousRoles(firstScene, options);

    const resolveScheme = (role: InputRole): IdScheme => {
      const labelSet = getDeclaredLabelSet(firstScene, options, role);
      // segtester scores every method in NYU13, although a ScanNet20 method cannot predict some of those classes.
      if (labelSet && labelSet !== 'nyu40' && labelSet !== classes && !(isSegtester && classes === 'nyu13')) {
        throw new UserError(
          `the label sets differ: the ${role} is labeled in ${labelSet}, which cannot be scored as ${classes}`,
        );
      }
      if (labelSet) return getSchemeOption(options, role) ?? (labelSet === 'nyu13' ? labelSet : 'nyu40');
      if (!ambiguousRoles.includes(role) || nyu40Roles.has(role)) return 'nyu40';
      reporter.info(`The ${role} has no id above 13, so it is read as nyu13; override this with --${role}-ids nyu40.`);
      return 'nyu13';
    };
    this.schemes = { reference: resolveScheme('reference'), estimate: resolveScheme('estimate') };
  }

  /** Converts the raw ids of `input` to class ids, and an estimate's instance ids to masks. */
  decodeInput(input: SceneInput, role: InputRole): SceneInput {
    if (input.unscorableLabelSet) {
      throw new UserError(
        `the label sets differ: NYU40 has none of the ${role}'s classes (${input.unscorableLabelSet})`,
      );
    }
    const [scheme, expected] = [this.schemes[role], this.firstScene[role].labelSet];
    if (input.labelSet !== expected && !getSchemeOption(this.options, role)) {
      throw new UserError(
        `the label sets differ: this ${role} is in ${input.labelSet ?? 'no stated set'}, and the first in ${expected ?? 'none'}`,
      );
    }
    const { instances, confidences } = input;
    const labels = input.labels && decodeLabelIds(input.labels, scheme);
    const masks =
      role === 'estimate' && labels && instances
        ? createInstanceMasks({ labels, instances }, confidences)
        : input.masks?.map((mask) => ({ ...mask, label: decodeLabelIds([mask.label], scheme)[0] }));
    return { ...input, labelSet: getSchemeLabelSet(scheme), labels, masks };
  }

  /** Counts the pairs of raw reference and estimate ids at matched points. */
  recordCooccurrence({ reference, estimate }: SceneInputs, { matchedPointIndices }: SceneEvaluator): void {
    if (!reference.labels) return;
    for (const { label, points } of estimate.masks ?? []) {
      this.#cooccurrence.add(
        gatherLabels(reference.labels, points),
        Uint16Array.of(label),
        new Int32Array(points.length),
      );
    }
    if (estimate.labels) this.#cooccurrence.add(reference.labels, estimate.labels, matchedPointIndices);
  }

  /**
   * Throws if the observed ids show that the two sides use different schemes. With `isPartial`, the estimate is a map
   * that is still being built, so the absence of a class is no evidence.
   */
  validateSchemes({ isPartial = false } = {}): void {
    const inferredRoles = ROLES.filter(
      (role) => !getSchemeOption(this.options, role) && !this.firstScene[role].labelSet,
    );
    this.#cooccurrence.assertSchemes(this.schemes, inferredRoles.reverse());
    if (
      !isPartial &&
      !this.options.classes &&
      this.classes === 'nyu40' &&
      inferredRoles.includes('estimate') &&
      this.#cooccurrence.isLikelyScanNet20
    ) {
      throw new UserError(
        "the label sets differ: the estimate has only ScanNet's 20 classes, and the reference has others too. Pass --classes scannet20, or --classes nyu40 to count the others as false negatives",
      );
    }
  }
}
