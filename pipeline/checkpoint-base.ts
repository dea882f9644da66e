// Records whether the checkpoint in a run directory's staging directory continues that directory's map.
import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { writeFileAtomically } from '../core/io/atomic-file.js';
import { computeFileSha256 } from '../core/io/file-checksum.js';
import type { RunDirectory } from './run-directory.js';

/** Call after writing a checkpoint that continues the map of `directory`. */
export async function recordCheckpointBase(directory: RunDirectory): Promise<void> {
  await writeFileAtomically(directory.baseChecksumPath, await computeFileSha256(directory.mapPath));
}

/** Call before writing a checkpoint of any other map. */
export const clearCheckpointBase = (directory: RunDirectory): Promise<void> =>
  rm(directory.baseChecksumPath, { force: true });

export async function isCheckpointBasedOnMap(directory: RunDirectory): Promise<boolean> {
  const path = directory.baseChecksumPath;
  return existsSync(path) && (await readFile(path, 'utf8')) === (await computeFileSha256(directory.mapPath));
}
