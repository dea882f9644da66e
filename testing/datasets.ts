import { execFileSync } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { requireTestData, requirePython, createTempDirectory } from './support.js';

export const runPython = (test, ...args) =>
  execFileSync(requirePython(test), ['-B', ...args.map(String)], { encoding: 'utf8' });
const getTestingPath = (name) => fileURLToPath(new URL(`../../testing/${name}`, import.meta.url));

/** Contains one directory per release, with files written by that release. */
export const STORED_DIRECTORY = getTestingPath('stored');

/** Writes a `.sens` file of a ScanNet scan's frames in a new directory. `args` are passed to write_sens.py. */
export function writeSens(test, scan, ...args) {
  const path = join(createTempDirectory(), `${scan}.sens`);
  runPython(test, getTestingPath('write_sens.py'), requireTestData(test, 'scannet', scan), path, ...args);
  return path;
}

let nyuv2Directory;

/**
 * Returns a directory with the output of write_nyuv2.py and the official split and class mapping. It is cached across
 * tests, so treat it as read-only.
 */
export function writeNyuv2(test) {
  if (nyuv2Directory) return nyuv2Directory;
  const directory = createTempDirectory();
  runPython(test, getTestingPath('write_nyuv2.py'), requireTestData(test, 'nyuv2'), directory);
  for (const name of ['splits.mat', 'classMapping40.mat'])
    copyFileSync(requireTestData(test, 'nyuv2', name), join(directory, name));
  return (nyuv2Directory = directory);
}

/** Creates a reporter that appends each warning to `warnings`. */
export function createWarningRecorder() {
  const warnings = [];
  return { ...SILENT_REPORTER, warnings, warn: (text) => warnings.push(text) };
}
