import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { isSamePath } from '../core/io/atomic-file.js';
import { isUserError, UserError } from '../core/runtime/errors.js';
import { describeLabelSetDifference } from '../core/labels/label-sets.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { readMapFile, type StoredMap } from '../mapping/storage/map-file.js';
import { isCheckpointBasedOnMap } from './checkpoint-base.js';
import { resolveMapPath, RunDirectory } from './run-directory.js';

/** Reads a map file, or the map file of a run directory. Throws if `labelSet` is defined and differs from the map's. */
export async function readSavedMap(path: string, labelSet?: LabelSet): Promise<StoredMap> {
  const storedMap = await readMapFile(resolveMapPath(path));
  const difference = labelSet && describeLabelSetDifference(storedMap.labelSet, labelSet);
  if (difference) {
    throw new UserError(
      `${path} is labeled in ${storedMap.labelSet.name} and the model outputs ${labelSet.name}; choose --classes or --model to match (${difference})`,
    );
  }
  return storedMap;
}

async function isReadableMap(path: string): Promise<boolean> {
  try {
    await readMapFile(path);
    return true;
  } catch (error) {
    if (!isUserError(error)) throw error;
    return false;
  }
}

/** Whether the checkpoint in the staging directory can replace the directory's map file without losing a saved result. */
async function canResumeCheckpoint(directory: RunDirectory, isLocalizing: boolean): Promise<boolean> {
  // The `save` service writes the trajectory and no summary.
  const hasSavedMap = directory.hasMap && (directory.isFinished || existsSync(directory.trajectoryPath));
  if (!hasSavedMap) return true;
  if (!(await isReadableMap(directory.staging.mapPath))) return false;
  if (!isLocalizing && (await isCheckpointBasedOnMap(directory))) return true;
  return !(await isReadableMap(directory.mapPath));
}

/**
 * Resolves `--load` to the map to read, and throws if none exists. A file path resolves to itself. The output directory
 * resolves to the checkpoint of its unfinished run, if that checkpoint continues the directory's map.
 */
export async function selectMapToLoad(
  loadPath: string,
  { out, localise: isLocalizing = false }: { out?: string; localise?: boolean },
  reporter: Reporter,
): Promise<string> {
  const directory = out === undefined ? undefined : new RunDirectory(out);
  if (
    directory?.staging.hasMap &&
    isSamePath(loadPath, directory.path) &&
    (await canResumeCheckpoint(directory, isLocalizing))
  ) {
    reporter.info(`Continuing from ${directory.staging.mapPath}, the checkpoint of a run that did not finish`);
    return directory.staging.mapPath;
  }
  const mapPath = resolveMapPath(loadPath);
  if (!directory) return loadPath;
  if (isLocalizing && isSamePath(dirname(realpathSync(mapPath)), directory.staging.path)) {
    throw new UserError(
      `--localise must not change ${mapPath}, but a run in ${out} replaces ${directory.staging.path}; choose another --out`,
    );
  }
  if (directory.staging.hasMap && isSamePath(mapPath, directory.mapPath)) {
    reporter.warn(
      `loading ${directory.mapPath}. ${directory.staging.mapPath}, the checkpoint of a run that did not finish, is not loaded and will be replaced`,
    );
  }
  return loadPath;
}
