import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

const SEARCH_DIRECTORIES = ['.', '..', '../..', '../../..'];

/**
 * Finds the file `name` in `directory` or its three nearest ancestors, where data sets store files common to all
 * scenes.
 */
export function findInAncestors(directory: string, name: string): string | undefined {
  return SEARCH_DIRECTORIES.map((relativePath) => resolve(directory, relativePath, name)).find(existsSync);
}
