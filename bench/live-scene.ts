// The scene of the live benchmark: TUM fr1/xyz inside a preloaded map of 2 million surfels.
import { appendFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import { composePoses, IDENTITY, invertPose, transformPoint, type Vec3 } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { readTrajectory } from '../core/io/trajectory-file.js';
import { readMapFile } from '../mapping/storage/map-file.js';
import type { BenchContext } from './context.js';
import { getRoomRunDirectory, ROOM_SPACING_M, writeStoredMap } from './inputs.js';

const FRAME_COUNT = 90;
const MIN_SURFEL_COUNT = 2e6;
export const MARKER_SIZE_M = 0.12;
/** Marker centers in the first camera frame, in meters. They are in free space in front of the desk. */
const MARKER_CENTERS_M: Vec3[] = [
  [-0.14, -0.05, 0.72],
  [0.1, -0.05, 0.72],
  [-0.03, -0.07, 0.86],
];

/** Writes the desk map, padded to `MIN_SURFEL_COUNT` with out-of-view copies of another map. */
async function writeLargeMap(deskRunDirectory: string, paddingRunDirectory: string, path: string): Promise<void> {
  const [map, paddingMap] = await Promise.all(
    [deskRunDirectory, paddingRunDirectory].map((directory) => readMapFile(join(directory, 'map.semfuse'))),
  );
  const { keyframes, chunks } = map;
  const countSurfels = () => chunks.reduce((count, { positions }) => count + positions.length / 16, 0);
  for (let copyIndex = 1; countSurfels() < MIN_SURFEL_COUNT; copyIndex++) {
    // Loading transforms each chunk from its stored anchor pose to the current pose of its anchor keyframe.
    const placedAt = composePoses(
      { ...IDENTITY, translation: [ROOM_SPACING_M * copyIndex, 0, 1] },
      keyframes[0].mapFromCamera,
    );
    chunks.push(...paddingMap.chunks.map((chunk) => ({ ...chunk, anchor: 0, appliedMapFromAnchor: placedAt })));
  }
  await writeStoredMap(path, map);
}

/** Returns the paths of the map and of live_camera.py's configuration, and the marker centers in the map frame (m). */
export async function prepareLiveScene(context: BenchContext) {
  const [recording, directory] = [context.getDataPath('rgbd_dataset_freiburg1_xyz'), context.createTempDirectory()];
  const [deskRunDirectory, mapPath, pixelsPath, configPath] = ['desk', 'large.semfuse', 'pixels', 'plan.json'].map(
    (name) => join(directory, name),
  );
  const maxRateFlags = ['--rate', 'max', '--no-foxglove'];
  await context.runSemfuse(
    'run',
    recording,
    '--frames',
    String(FRAME_COUNT),
    '--out',
    deskRunDirectory,
    ...maxRateFlags,
  );
  await writeLargeMap(deskRunDirectory, await getRoomRunDirectory(context), mapPath);

  const poses = (await readTrajectory(join(deskRunDirectory, 'trajectory.tum'))).map(({ pose }) => pose);
  const markerCentersM = MARKER_CENTERS_M.map((marker) => transformPoint(poses[0], marker));
  const source = await openSource(recording, {}, SILENT_REPORTER);
  let { camera } = source;
  for (const index of poses.keys()) {
    const frame = await source.readFrame(index);
    camera = frame.camera;
    await appendFile(pixelsPath, frame.color.data);
    const depthMm = Uint16Array.from(frame.depth.data, (depthM) => 1000 * depthM + 0.5);
    await appendFile(pixelsPath, Buffer.from(depthMm.buffer));
  }
  source.close();
  const markerCentersByFrameM = poses.map((pose) =>
    markerCentersM.map((marker) => transformPoint(invertPose(pose), marker)),
  );
  await writeFile(
    configPath,
    JSON.stringify({ camera, pixels: pixelsPath, markerSizeM: MARKER_SIZE_M, markerCentersByFrameM }),
  );
  return { mapPath, configPath, markerCentersM };
}
