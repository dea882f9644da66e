// Class names are user input: they are stored verbatim and compared after normalization.
import { ADE20K_TABLE } from './ade20k.js';
import { LABEL_SETS, type LabelSet } from './labels.js';

/**
 * Returns the comparison key of a class name: "Night_Stand" and "night stand, bedside table" both give "nightstand".
 */
export const toClassNameKey = (name: string): string =>
  name
    .split(/[,;]/)[0]
    .toLowerCase()
    .replace(/[\s_-]/g, '');

/** Whether `name` denotes the void (background or unlabeled) class. */
export const isVoidClassName = (name: string): boolean =>
  /^(background|bg|void|none|unlabell?ed|unannotated|ignored?|n\/a)$/.test(toClassNameKey(name));

/** Synonyms of NYU40 class names in other datasets. */
const SYNONYMS = {
  floor: ['flooring'],
  person: ['people', 'human', 'pedestrian'],
  sofa: ['couch'],
  table: ['dining table'],
  television: ['tv', 'tvmonitor'],
  refrigerator: ['fridge', 'refridgerator'],
  'floor mat': ['carpet', 'mat'],
  bag: ['backpack', 'handbag'],
  otherprop: ['potted plant'],
};

const nyu40Ids = new Map(LABEL_SETS.nyu40.classes.map(({ id, name }) => [toClassNameKey(name), id]));
for (const [name, nyu40Name] of [
  ...ADE20K_TABLE,
  ...Object.entries(SYNONYMS).flatMap(([canonicalName, synonyms]) =>
    synonyms.map((synonym) => [synonym, canonicalName]),
  ),
]) {
  if (nyu40Name) nyu40Ids.set(toClassNameKey(name), nyu40Ids.get(toClassNameKey(nyu40Name))!);
}

/** Returns the id of the NYU40 class that `name` maps to, or 0 if there is none. */
export function getNyu40Id(name: string): number {
  const normalizedName = toClassNameKey(name);
  return nyu40Ids.get(normalizedName) ?? nyu40Ids.get(normalizedName.replace(/s$/, '')) ?? 0;
}

/** The classes that the mapper handles specially. */
export type ClassRole = 'wall' | 'floor' | 'ceiling' | 'person';

export const hasClassRole = (name: string, role: ClassRole): boolean => getNyu40Id(name) === getNyu40Id(role);

/** Returns the id of the first class whose name maps to the NYU40 class `role`. */
export const findClassIdByRole = ({ classes }: LabelSet, role: ClassRole): number | undefined =>
  classes.find(({ name }) => hasClassRole(name, role))?.id;
