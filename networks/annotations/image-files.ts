import { readdir, stat } from 'node:fs/promises';
import { join, parse, resolve } from 'node:path';
import { UserError } from '../../core/runtime/errors.js';
import type { ColorImage } from '../../core/geometry/frame.js';
import { decodeColorImage } from '../../core/io/images.js';

export const IMAGE_FILE_PATTERN = /^[^.].*\.(jpe?g|png|webp|tiff?|gif|avif)$/i;

export const compareFileNames = new Intl.Collator('en', { numeric: true }).compare;

export const isExistingDirectory = async (path: string): Promise<boolean> =>
  (await stat(path).catch(() => undefined))?.isDirectory() ?? false;

/** Lists the image files in `directory`, non-recursively, sorted by name. Throws if there are none. */
export async function listImageFiles(directory: string): Promise<string[]> {
  const names = (await readdir(directory)).filter((name) => IMAGE_FILE_PATTERN.test(name));
  if (names.length === 0) throw new UserError(`${directory} contains no JPEG, PNG, WebP, TIFF, GIF or AVIF image`);
  return names.sort(compareFileNames).map((name) => join(directory, name));
}

/** Indexes `paths` by file name without extension. Throws if two different files have the same stem. */
export function indexPathsByStem(paths: readonly string[]): Map<string, string> {
  const pathsByStem = new Map<string, string>();
  for (const path of paths) {
    const { name } = parse(path);
    const existingPath = pathsByStem.get(name);
    if (existingPath && resolve(existingPath) !== resolve(path)) {
      throw new UserError(`${existingPath} and ${path} are both named "${name}": rename one`);
    }
    pathsByStem.set(name, path);
  }
  return pathsByStem;
}

/** Decodes an image with its EXIF orientation applied, as viewers and most annotation tools display it. */
export const readOrientedImage = (path: string): Promise<ColorImage> =>
  decodeColorImage(path, (image) => image.autoOrient());
