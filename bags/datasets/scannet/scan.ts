import { basename, dirname, join } from 'node:path';
import { UserError } from '../../../core/runtime/errors.js';
import { listDirectory } from '../image-directory.js';

const SENS = /^[^.].*\.sens$/i;
export const MESH_SUFFIX = '_vh_clean_2.ply';

/** File locations of one scan. */
export interface ScanFiles {
  readonly directory: string;
  /** Entry names of `directory`. */
  readonly names: readonly string[];
  readonly sensPath: string | undefined;
  /** Returns the path of the file named scan id + `suffix`, if it exists. */
  findFile(suffix: string): string | undefined;
}

export const isPointceptScene = (names: readonly string[]): boolean => names.includes('coord.npy');

export const hasImageDirectories = (names: readonly string[]): boolean =>
  ['color', 'depth', 'pose', 'intrinsic'].filter((name) => names.includes(name)).length >= 2;

export const isSensFile = (path: string): boolean => SENS.test(basename(path));

export function isScanNetDirectory(names: readonly string[]): boolean {
  return (
    hasImageDirectories(names) ||
    isPointceptScene(names) ||
    names.some((name) => isSensFile(name) || name.endsWith(MESH_SUFFIX))
  );
}

/** Locates a scan's files. `path` is the scan directory or its `.sens` file. */
export async function findScanFiles(path: string): Promise<ScanFiles> {
  const directory = isSensFile(path) ? dirname(path) : path;
  const names = (await listDirectory(directory)).filter((name) => !name.startsWith('.'));
  const sensNames = isSensFile(path) ? [basename(path)] : names.filter(isSensFile);
  const ids = sensNames.length > 0 ? sensNames : names.filter((name) => name.endsWith(MESH_SUFFIX));
  if (ids.length > 1) {
    throw new UserError(
      `${path} contains several scans (${ids[0]}, ${ids[1]}). Specify one .sens file or one scan directory`,
    );
  }
  const id = ids
    .at(0)
    ?.replace(/\.sens$/i, '')
    .replace(MESH_SUFFIX, '');
  return {
    directory,
    // With several scans in the directory, a subdirectory such as label/ cannot be attributed to one.
    names: names.filter(isSensFile).length > 1 ? [] : names,
    sensPath: sensNames.length > 0 ? join(directory, sensNames[0]) : undefined,
    findFile(suffix) {
      const name = names.find((name) => (id === undefined ? name.endsWith(suffix) : name === id + suffix));
      return name && join(directory, name);
    },
  };
}
