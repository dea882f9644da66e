// NYUv2's class mapping and split files. They are distributed separately, and are searched for in the image directory
// and its ancestors.
import { UserError } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { MAX_NYU40_ID } from '../label-images.js';
import { findInAncestors } from '../find-in-ancestors.js';
import type { SourceOptions } from '../../source.js';
import { readMat5Numbers } from './mat5.js';

export const CLASS_MAPPING_NAME = 'classMapping40.mat';
export const SPLITS_NAME = 'splits.mat';

/** Returns the NYU40 id for label 0 and for each of the 894 labels, or undefined if the mapping file is missing. */
export async function findClassMapping(directory: string, reporter: Reporter): Promise<number[] | undefined> {
  const path = findInAncestors(directory, CLASS_MAPPING_NAME);
  if (!path) {
    reporter.warn(`continuing without labels: put NYUv2's ${CLASS_MAPPING_NAME} in ${directory} or a parent directory`);
    return undefined;
  }
  const ids = await readMat5Numbers(path, 'mapClass');
  const invalidId = ids.find((id) => !Number.isInteger(id) || id < 0 || id > MAX_NYU40_ID);
  if (invalidId !== undefined)
    throw new UserError(`cannot use ${path}: mapClass contains ${invalidId}, which is not an NYU40 id`);
  return [0, ...ids];
}

/** Returns the images in the requested part of the official split, which uses 1-based image numbers. */
export async function filterBySplit<Image extends { readonly number: number }>(
  directory: string,
  images: readonly Image[],
  { split = 'all' }: SourceOptions,
): Promise<readonly Image[]> {
  if (split === 'all') return images;
  const path = findInAncestors(directory, SPLITS_NAME);
  if (!path) throw new UserError(`--split ${split} needs NYUv2's ${SPLITS_NAME} in ${directory} or a parent directory`);
  const numbers = new Set(await readMat5Numbers(path, `${split}Ndxs`));
  return images.filter(({ number }) => numbers.has(number));
}
