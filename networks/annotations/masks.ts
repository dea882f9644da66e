import { UserError } from '../../core/runtime/errors.js';
import { readClassList } from './class-list.js';
import { packMaskColor, readMaskFile, type DecodedMask } from './mask-file.js';
import { isBackgroundClassName, type ClassRegistry, type NamedClass } from './class-registry.js';
import type { AnnotationMask } from './annotated-image.js';

/** The values that datasets use for boundary and ambiguous pixels. */
const VOID_IDS = [255, 65_535];
const VOID_COLOR = packMaskColor([224, 224, 192]);
/** Maximum fraction of pixels with unlisted colors, which antialiased brushes produce along edges. */
const MAX_BLENDED_FRACTION = 0.05;

const getDistinctValues = ({ data }: DecodedMask): Set<number> =>
  new Set(data.filter((value, i) => value !== data[i - 1]));

/**
 * Assigns ids to a list that has only names: from 0 if the first is the background, and from 1 if there is one class or
 * a mask contains the id `listedClasses.length`. Otherwise the list is ambiguous and this throws.
 */
async function assignClassIds(
  listedClasses: NamedClass[],
  listPath: string,
  maskPaths: readonly string[],
): Promise<NamedClass[]> {
  const assignIdsFrom = (firstId: number) =>
    listedClasses.map((namedClass, index) => ({ ...namedClass, id: firstId + index }));
  if (listedClasses[0].id !== undefined) return listedClasses;
  if (isBackgroundClassName(listedClasses[0].name)) return assignIdsFrom(0);
  if (listedClasses[0].color) return listedClasses;
  if (listedClasses.length === 1) return assignIdsFrom(1);
  for (const path of maskPaths)
    if ((await readMaskFile(path)).data.includes(listedClasses.length)) return assignIdsFrom(1);
  const { name } = listedClasses[0];
  throw new UserError(`${listPath} does not specify whether "${name}" is 0 or 1: put each class's id before its name`);
}

/** Returns a function that reads an id or color mask and converts it to class indices with the list at `listPath`. */
export async function createMaskReader(
  listPath: string,
  maskPaths: readonly string[],
  classRegistry: ClassRegistry,
): Promise<(path: string) => Promise<AnnotationMask>> {
  const listedClasses = await assignClassIds(await readClassList(listPath), listPath, maskPaths);
  const byId = new Map([0, ...VOID_IDS].map((id) => [id, 0]));
  const byColor = new Map([0, VOID_COLOR].map((color) => [color, 0]));
  for (const namedClass of listedClasses) {
    const classIndex = classRegistry.registerClass(namedClass, listPath);
    if (namedClass.id !== undefined) byId.set(namedClass.id, classIndex);
    if (namedClass.color) byColor.set(packMaskColor(namedClass.color), classIndex);
  }
  const foregroundClasses = listedClasses.filter(({ name }) => !isBackgroundClassName(name));

  /** Returns the class index of each mask value, and `getColor` if the values are interpreted as colors. */
  const createLookupTable = (
    mask: DecodedMask,
  ): { table: Map<number, number>; getColor?: (value: number) => number } => {
    const values = [...getDistinctValues(mask)];
    const getColor = (value: number) => mask.palette?.[value] ?? (mask.kind === 'grays' ? 0x010101 * value : value);
    const knownValues = values.filter((value) => byColor.has(getColor(value)));
    const colorLookup = {
      table: new Map(knownValues.map((value) => [value, byColor.get(getColor(value)) ?? 0])),
      getColor,
    };
    // Colors take precedence over indices, because PNG optimizers reorder palettes.
    if (
      mask.kind === 'colors' ||
      (listedClasses[0].color && (knownValues.length === values.length || listedClasses[0].id === undefined))
    ) {
      return colorLookup;
    }
    const isBinary = mask.kind === 'grays' && values.every((value) => value === 0 || value === 255);
    if (foregroundClasses.length === 1 && isBinary)
      return { table: new Map(byId).set(255, classRegistry.registerClass(foregroundClasses[0], listPath)) };
    return { table: byId };
  };

  return async (path) => {
    const mask = await readMaskFile(path);
    const { width, height, data: values } = mask;
    const { table, getColor } = createLookupTable(mask);
    const data = new Uint8Array(values.length);
    let blendedCount = 0;
    for (let i = 0, classIndex: number | undefined; i < data.length; i++) {
      const value = values[i];
      if (value !== values[i - 1]) classIndex = table.get(value);
      data[i] = classIndex ?? 0;
      if (classIndex !== undefined) continue;
      const isUniformRegion = [1, 2, width, 2 * width, 2 * width + 2].every((step) => values[i + step] === value);
      if (getColor && listedClasses[0].color && !isUniformRegion && ++blendedCount < MAX_BLENDED_FRACTION * data.length)
        continue;
      const valueDescription = getColor
        ? `the color ${[16, 8, 0].map((bits) => (getColor(value) >> bits) & 255).join(',')}`
        : `the id ${value}`;
      throw new UserError(
        `${path} contains ${valueDescription} at x ${i % width}, y ${Math.floor(i / width)}, which ${listPath} does not list`,
      );
    }
    return { width, height, data };
  };
}
