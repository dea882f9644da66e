// Lists the files of a bag. This is a separate module so that format detection loads no decoder.
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { MIB, readText } from '../../core/io/text-file.js';

const MAX_METADATA_BYTES = 16 * MIB;
export const BAG_METADATA_FILE = 'metadata.yaml';
export const STORAGE_FILE_PATTERN = /^[^.].*\.(mcap|db3|bag|bag\.active)(\.zstd)?$/i;

/** Extracts only the file list; the topic descriptions of a large bag take seconds to parse. */
const FILE_LIST = /\brelative_file_paths:(\s*\[[^\]]*\]|.*(\n[ \t]*(-.*|#.*)?$)*)/m;
const listSchema = z.object({ relative_file_paths: z.array(z.string()).min(1) });

/** Split file names: `prefix_N` up to Kilted, and `N_prefix_YYYY_MM_DD-HH_MM_SS` from Lyrical on. */
const SPLIT_NAMES = [
  /^(?<index>\d+)_(?:(?<prefix>.*)_)?\d{4}(?:_\d\d){2}-\d\d(?:_\d\d){2}\.[a-z3.]+$/i,
  /^(?<prefix>.*)_(?<index>\d+)\.[a-z3.]+$/i,
];

/** Whether `files`, in natural order, share one prefix and have distinct split indices from 0. */
function isSplitSeries(files: readonly string[], pattern: RegExp): boolean {
  const parts = files.map((name) => pattern.exec(name)?.groups);
  return (
    parts[0]?.index === '0' &&
    parts.every((part, i) => part && part.prefix === parts[0]!.prefix && part.index !== parts[i - 1]?.index)
  );
}

/**
 * Returns the files of one bag in split order, or none. If a crash left a file next to its partial `.zstd`, the
 * uncompressed file is used.
 */
function findSplitFiles(names: readonly string[]): string[] {
  const files = names
    .filter((name) => STORAGE_FILE_PATTERN.test(name) && !(name.endsWith('.zstd') && names.includes(name.slice(0, -5))))
    .sort(new Intl.Collator('en', { numeric: true }).compare);
  return files.length === 1 || SPLIT_NAMES.some((pattern) => isSplitSeries(files, pattern)) ? files : [];
}

export const isBagFile = (path: string): boolean =>
  STORAGE_FILE_PATTERN.test(basename(path)) || basename(path) === BAG_METADATA_FILE;

export function isBagDirectory(names: readonly string[]): boolean {
  const hasStorage = names.some((name) => STORAGE_FILE_PATTERN.test(name));
  return (hasStorage && names.includes(BAG_METADATA_FILE)) || findSplitFiles(names).length > 0;
}

/**
 * Whether `names` are exactly the files of one bag, as opposed to a directory that stores several bags or other files.
 */
export function containsOnlyBagFiles(names: readonly string[]): boolean {
  return names.includes(BAG_METADATA_FILE) && findSplitFiles(names).length === names.length - 1;
}

async function readListedFiles(directory: string, reporter: Reporter): Promise<string[] | undefined> {
  const path = join(directory, BAG_METADATA_FILE);
  const { readYaml } = await import('../../core/io/yaml-file.js');
  try {
    const list = FILE_LIST.exec(await readText(path, MAX_METADATA_BYTES))?.[0] ?? '';
    const { relative_file_paths } = listSchema.parse(readYaml(path, list).root);
    // Early rosbag2 versions prefix each path with the original directory name.
    return [...new Set(relative_file_paths.map((file) => basename(file)))];
  } catch {
    reporter.warn(`${path} does not list the bag's files, so they are found by their names`);
    return undefined;
  }
}

/** Returns the paths of a bag's storage files in split order. */
export async function listStorageFiles(path: string, reporter: Reporter): Promise<string[]> {
  const directory = basename(path) === BAG_METADATA_FILE ? dirname(path) : path;
  if (!(await stat(directory)).isDirectory()) return [path];
  const names = await readdir(directory);
  const listedNames =
    (names.includes(BAG_METADATA_FILE) && (await readListedFiles(directory, reporter))) || findSplitFiles(names);
  const paths = listedNames.flatMap((name) => {
    const existingName = [name, name.replace(/\.zstd$/, '')].find((candidate) => names.includes(candidate));
    if (!existingName) reporter.warn(`${join(directory, name)} is missing; its part of the recording is skipped`);
    return existingName ? [join(directory, existingName)] : [];
  });
  if (paths.length === 0) throw new UserError(`found none of the bag's .mcap or .db3 files in ${directory}`);
  return paths;
}
