export type Rgb = readonly [red: number, green: number, blue: number];

export interface LabelClass {
  /** Starts at 1; 0 is unlabeled in every label set. */
  readonly id: number;
  readonly name: string;
  readonly color: Rgb;
}

export interface LabelSet {
  readonly name: string;
  readonly classes: readonly LabelClass[];
}

export const UNLABELED_COLOR: Rgb = [90, 90, 90];

/** In id order: the name, the id of the corresponding NYU13 class, and the color in ScanNet's palette. */
const NYU40_TABLE: [name: string, nyu13Id: number, color: Rgb][] = [
  ['wall', 12, [174, 199, 232]],
  ['floor', 5, [152, 223, 138]],
  ['cabinet', 6, [31, 119, 180]],
  ['bed', 1, [255, 187, 120]],
  ['chair', 4, [188, 189, 34]],
  ['sofa', 9, [140, 86, 75]],
  ['table', 10, [255, 152, 150]],
  ['door', 12, [214, 39, 40]],
  ['window', 13, [197, 176, 213]],
  ['bookshelf', 6, [148, 103, 189]],
  ['picture', 8, [196, 156, 148]],
  ['counter', 6, [23, 190, 207]],
  ['blinds', 13, [178, 76, 76]],
  ['desk', 10, [247, 182, 210]],
  ['shelves', 6, [66, 188, 102]],
  ['curtain', 13, [219, 219, 141]],
  ['dresser', 6, [140, 57, 197]],
  ['pillow', 7, [202, 185, 52]],
  ['mirror', 7, [51, 176, 203]],
  ['floor mat', 5, [200, 54, 131]],
  ['clothes', 7, [92, 193, 61]],
  ['ceiling', 3, [78, 71, 183]],
  ['books', 2, [172, 114, 82]],
  ['refrigerator', 6, [255, 127, 14]],
  ['television', 11, [91, 163, 138]],
  ['paper', 7, [153, 98, 156]],
  ['towel', 7, [140, 153, 101]],
  ['shower curtain', 7, [158, 218, 229]],
  ['box', 7, [100, 125, 154]],
  ['whiteboard', 7, [178, 127, 135]],
  ['person', 7, [120, 185, 128]],
  ['night stand', 6, [146, 111, 194]],
  ['toilet', 7, [44, 160, 44]],
  ['sink', 7, [112, 128, 144]],
  ['lamp', 7, [96, 207, 209]],
  ['bathtub', 7, [227, 119, 194]],
  ['bag', 7, [213, 92, 176]],
  ['otherstructure', 7, [94, 106, 211]],
  ['otherfurniture', 6, [82, 84, 163]],
  ['otherprop', 7, [100, 85, 144]],
];

/** In id order: the name, and the id of the NYU40 class whose color it uses. */
const NYU13_TABLE: [name: string, nyu40Id: number][] = [
  ['bed', 4],
  ['books', 23],
  ['ceiling', 22],
  ['chair', 5],
  ['floor', 2],
  ['furniture', 3],
  ['objects', 24],
  ['picture', 11],
  ['sofa', 6],
  ['table', 7],
  ['television', 25],
  ['wall', 1],
  ['window', 9],
];

const SCANNET20_IDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39];

const nyu40Classes = NYU40_TABLE.map(([name, , color], index) => ({ id: index + 1, name, color }));

export const LABEL_SET_NAMES = ['nyu40', 'nyu13', 'scannet20'] as const;
export type LabelSetName = (typeof LABEL_SET_NAMES)[number];

export const LABEL_SETS: Record<LabelSetName, LabelSet> = {
  nyu40: { name: 'nyu40', classes: nyu40Classes },
  nyu13: {
    name: 'nyu13',
    classes: NYU13_TABLE.map(([name, nyu40Id], index) => ({
      id: index + 1,
      name,
      color: nyu40Classes[nyu40Id - 1].color,
    })),
  },
  scannet20: { name: 'scannet20', classes: nyu40Classes.filter(({ id }) => SCANNET20_IDS.includes(id)) },
};

/** Returns a lookup table from NYU40 ids to ids of the set `name`, with 0 where that set has no such class. */
export function createIdMapFromNyu40(name: LabelSetName): Uint16Array {
  return Uint16Array.from({ length: NYU40_TABLE.length + 1 }, (_, id) => {
    if (id === 0 || name === 'nyu40') return id;
    if (name === 'nyu13') return NYU40_TABLE[id - 1][1];
    return SCANNET20_IDS.includes(id) ? id : 0;
  });
}

/** Returns packed RGB bytes indexed by class id, up to the largest id. Unused ids get the unlabeled color. */
export function createLabelPalette({ classes }: LabelSet): Uint8Array {
  const palette = new Uint8Array(3 * (Math.max(0, ...classes.map(({ id }) => id)) + 1));
  for (let offset = 0; offset < palette.length; offset += 3) palette.set(UNLABELED_COLOR, offset);
  for (const { id, color } of classes) palette.set(color, 3 * id);
  return palette;
}
