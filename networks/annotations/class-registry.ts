import { isVoidClassName } from '../../core/labels/class-names.js';
import { UserError } from '../../core/runtime/errors.js';
import type { Rgb } from '../../core/labels/labels.js';

/** A class as specified in an annotation file or class list. */
export interface NamedClass {
  readonly name: string;
  readonly id?: number;
  readonly color?: Rgb;
}

/** Keeps a model's class ids, including the 40 default classes, within one byte. */
const MAX_CLASSES = 200;

/** Returns a key that ignores case and separators: "Night_Stand", "night stand" and "nightstand" are equal. */
export const normalizeClassName = (name: string): string =>
  name
    .normalize('NFC')
    .toLowerCase()
    .replace(/[\s_-]+/g, '');

export const isBackgroundClassName = (name: string): boolean =>
  isVoidClassName(name) || normalizeClassName(name) === 'other';

/** Assigns 1-based class indices in order of first occurrence. */
export class ClassRegistry {
  readonly classes: NamedClass[] = [];
  readonly #indexByKey = new Map<string, number>();

  /** Returns the class index, or 0 for a background name. `path` is the source file, for error messages. */
  registerClass(namedClass: NamedClass, path: string): number {
    if (isBackgroundClassName(namedClass.name)) return 0;
    const name = namedClass.name.normalize('NFC').trim().replace(/\s+/g, ' ');
    const key = normalizeClassName(name);
    if (!key || name.length > 80 || /[\p{Cc}\ufffd]/u.test(name)) {
      const quotedName = JSON.stringify(name.slice(0, 80));
      throw new UserError(
        `${path} has the invalid class name ${quotedName}: expected 1 to 80 printable characters, encoded as UTF-8`,
      );
    }
    const classIndex = this.#indexByKey.get(key) ?? this.classes.push({ ...namedClass, name });
    if (classIndex > MAX_CLASSES)
      throw new UserError(`${path} increases the class count beyond the limit of ${MAX_CLASSES}`);
    this.#indexByKey.set(key, classIndex);
    return classIndex;
  }
}
