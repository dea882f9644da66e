import type * as bags from '../bags/source.js';
import { LibraryBoundary } from './boundary.js';
import {
  omitUndefined,
  toPublicCamera,
  toPublicEncodedFrame,
  toPublicFrame,
  toPublicImage,
  toPublicLabeledCloud,
  toPublicPly,
  toPublicTrajectory,
} from './conversions.js';
import type { Ply, Reporter, Source, SourceOptions, StampedPose } from './types.js';

const SOURCE_OPTION_NAMES = ['intrinsics', 'rectified', 'camera', 'labelTable', 'split'];

const fromPublicSourceOptions = (options: SourceOptions): bags.SourceOptions => ({
  intrinsics: options.intrinsics,
  depthUnitsPerM: options.depthUnitsPerM,
  rectified: options.rectified,
  camera: options.camera,
  labelTable: options.labelTable,
  split: options.split,
});

function toPublicSource(source: bags.Source, boundary: LibraryBoundary, onClose?: () => void): Source {
  const { readEncoded, readSurface, readLabels } = source;
  return omitUndefined<Source>({
    kind: source.kind,
    camera: toPublicCamera(source.camera),
    stampsS: source.stampsS,
    readFrame: (index) => boundary.runOperation(() => source.readFrame(index)).then(toPublicFrame),
    readEncoded: readEncoded && ((index) => boundary.runOperation(() => readEncoded(index)).then(toPublicEncodedFrame)),
    poses: toPublicTrajectory(source.poses),
    readSurface: readSurface && (() => boundary.runOperation(readSurface).then(toPublicLabeledCloud)),
    readLabels: readLabels && ((index) => boundary.runOperation(() => readLabels(index)).then(toPublicImage)),
    labelledFrames: source.labelledFrames,
    stills: source.stills,
    close() {
      source.close();
      onClose?.();
    },
  });
}

/**
 * Opens a TUM RGB-D, ScanNet, NYUv2 or 7-Scenes recording, or a rosbag, detecting the format. The caller must close it.
 */
export function openSource(path: string, options: SourceOptions = {}, reporter?: Reporter): Promise<Source> {
  const boundary = new LibraryBoundary(reporter, SOURCE_OPTION_NAMES, { depthScale: 'depthUnitsPerM' });
  return boundary.runOperation(async () => {
    const { openSource } = await import('../bags/open.js');
    return toPublicSource(await openSource(path, fromPublicSourceOptions(options), boundary.reporter), boundary);
  });
}

/**
 * Opens the synthetic room that `semfuse run` maps by default, with ground-truth poses and labels. The caller must
 * close it.
 */
export async function openGeneratedRoom(reporter?: Reporter): Promise<Source> {
  const [{ openDevice }, { ensureDriver }, room] = await Promise.all([
    import('../compute/gpu/device.js'),
    import('../compute/gpu/driver.js'),
    import('../bags/simulator/room/room.js'),
  ]);
  const boundary = new LibraryBoundary(reporter);
  await ensureDriver('auto', (message) => boundary.reporter.info(message));
  const device = await openDevice('auto');
  return toPublicSource(await room.openGeneratedRoom(device), boundary, () => device.root.device.destroy());
}

/** Reads a trajectory text file, such as TUM or EuRoC. Returns poses in meters, sorted by stamp. */
export function readTrajectory(path: string, reporter?: Reporter): Promise<StampedPose[]> {
  const boundary = new LibraryBoundary(reporter);
  return boundary
    .runOperation(async () => (await import('../core/io/trajectory-file.js')).readTrajectory(path, boundary.reporter))
    .then(toPublicTrajectory);
}

/** Reads a point cloud or a mesh, such as a run directory's `map.ply`. */
export function readPly(path: string): Promise<Ply> {
  return new LibraryBoundary()
    .runOperation(async () => (await import('../core/io/ply.js')).readPly(path))
    .then(toPublicPly);
}
