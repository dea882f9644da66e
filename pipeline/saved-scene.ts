import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Device } from '../compute/gpu/device.js';
import { isSamePath } from '../core/io/atomic-file.js';
import { formatCount, type Reporter } from '../core/runtime/reporter.js';
import { MIN_SUBMAP_FRAME_COUNT } from '../mapping/pose-graph/unmerged-submaps.js';
import { readMapScene, type MapScene } from '../mapping/storage/map-scene.js';
import { RUN_FILES, RunDirectory } from './run-directory.js';

/**
 * Reads the main submap of the map file `mapPath`. Logs a warning for omitted data: damaged records and unmerged
 * submaps whose clouds are not requested.
 */
export async function readSavedScene(
  device: Device,
  mapPath: string,
  reporter: Reporter,
  { readsUnmergedClouds = false } = {},
): Promise<MapScene> {
  const scene = await readMapScene(device, mapPath, { readsUnmergedClouds });
  if (scene.warning) reporter.warn(scene.warning);
  const { submapCount, keyframeCount } = scene.unmerged;
  if (submapCount === 0 || readsUnmergedClouds) return scene;
  const { unmergedSubmapsPath, mapPath: runMapPath } = new RunDirectory(dirname(mapPath));
  const hasFiles = isSamePath(mapPath, runMapPath) && existsSync(unmergedSubmapsPath);
  const location = hasFiles ? unmergedSubmapsPath : `${RUN_FILES.unmergedSubmaps}/ in its output directory`;
  reporter.warn(
    `the result omits ${formatCount(submapCount, 'unmerged submap')} of ${mapPath} (${formatCount(keyframeCount, 'keyframe')}), whose pose in the map frame is unknown. ` +
      `The omitted data remains in the map file. A run writes the cloud and trajectory of each unmerged submap with at least ${MIN_SUBMAP_FRAME_COUNT} frames to ${location}`,
  );
  return scene;
}
