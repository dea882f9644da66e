import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Vec3 } from '../core/geometry/pose.js';
import { getErrorMessage, UserError } from '../core/runtime/errors.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { listDirectory, openImageDirectory, type ImageDirectory } from './datasets/image-directory.js';
import { NYUV2_LABELED_FILE_NAME } from './datasets/nyuv2/labeled-file.js';
import { isNyuv2RawDump, openNyuv2RawDump } from './datasets/nyuv2/raw-dump.js';
import {
  isMatFile,
  isNyuv2ImageDirectory,
  openNyuv2LabeledFile,
  openNyuv2ImageDirectory,
} from './datasets/nyuv2/labeled-images.js';
import { describeOpen3dDirectory, isOpen3dDirectory } from './datasets/open3d.js';
import {
  describeRecord3dExport,
  isExtractedRecord3dArchive,
  isRecord3dArchive,
  isRecord3dExport,
  rejectRecord3dArchive,
} from './datasets/record3d.js';
import { describeReplicaScene, isReplicaScene } from './datasets/replica.js';
import { isBagFile, isBagDirectory, STORAGE_FILE_PATTERN } from './rosbag/files.js';
import { openScanNet } from './datasets/scannet/open.js';
import { isScanNetDirectory, isSensFile } from './datasets/scannet/scan.js';
import { describeSevenScenesDirectory, isSevenScenesDirectory } from './datasets/seven-scenes.js';
import type { Source, SourceOptions } from './source.js';
import { describeTumDirectory, isTumDirectory } from './datasets/tum.js';

type SourceOpener = (path: string, options: SourceOptions, reporter: Reporter) => Promise<Source>;

const createDirectoryOpener =
  (describe: (path: string, names: readonly string[], reporter: Reporter) => Promise<ImageDirectory>): SourceOpener =>
  async (path, options, reporter) =>
    openImageDirectory(await describe(path, await listDirectory(path), reporter), options, reporter);

const openBag: SourceOpener = async (...args) => (await import('./rosbag/source.js')).openBag(...args);

/** Directory layouts, detected from their entry names. */
const DIRECTORY_LAYOUTS = [
  { matches: isTumDirectory, open: createDirectoryOpener(describeTumDirectory) },
  { matches: isSevenScenesDirectory, open: createDirectoryOpener(describeSevenScenesDirectory) },
  { matches: isOpen3dDirectory, open: createDirectoryOpener(describeOpen3dDirectory) },
  { matches: isRecord3dExport, open: createDirectoryOpener(describeRecord3dExport) },
  { matches: isExtractedRecord3dArchive, open: rejectRecord3dArchive },
  { matches: isReplicaScene, open: createDirectoryOpener(describeReplicaScene) },
  { matches: isScanNetDirectory, open: openScanNet },
  { matches: isNyuv2ImageDirectory, open: openNyuv2ImageDirectory },
  { matches: isNyuv2RawDump, open: openNyuv2RawDump },
  { matches: isBagDirectory, open: openBag },
];
/** Single-file formats, detected from their path. */
const FILE_FORMATS = [
  { matches: isSensFile, open: openScanNet },
  { matches: isRecord3dArchive, open: rejectRecord3dArchive },
  { matches: isMatFile, open: openNyuv2LabeledFile },
  { matches: isBagFile, open: openBag },
];
const SUPPORTED_FORMATS_HINT =
  'Expected a bag (a rosbag2 directory, or a .mcap, .db3 or .bag file), or a directory from TUM RGB-D (rgb.txt, depth.txt), ScanNet (a .sens file, or color/, depth/, intrinsic/), NYUv2 (the labeled .mat file, a raw dump of d-*.pgm and r-*.ppm, or rgb/, depth/, label40/), Open3D (color/, depth/, intrinsic.json), Record3D (rgb/, depth/, metadata.json), Replica (results/, traj.txt) or 7-Scenes (frame-N.color.png, frame-N.depth.png).';
const MAX_ENTRIES_SEARCHED = 200;

const findLayout = (names: readonly string[]) => DIRECTORY_LAYOUTS.find(({ matches }) => matches(names));

async function isRecording(path: string): Promise<boolean> {
  if (basename(path) === NYUV2_LABELED_FILE_NAME || STORAGE_FILE_PATTERN.test(basename(path))) return true;
  return findLayout(await listDirectory(path).catch(() => [])) !== undefined;
}

/** Suggests a recording among the children or the parent of `path`, since users often specify a path one level off. */
async function getPathSuggestion(path: string, names: readonly string[]): Promise<string> {
  const childRecordings: string[] = [];
  for (const name of names.slice(0, MAX_ENTRIES_SEARCHED)) {
    if (await isRecording(join(path, name))) childRecordings.push(join(path, name));
  }
  if (childRecordings.length > 0)
    return `Specify one of the recordings inside it: ${childRecordings.slice(0, 5).join(', ')}${childRecordings.length > 5 ? ', ...' : ''}`;
  return (await isRecording(dirname(path))) ? `Specify its parent directory: ${dirname(path)}` : SUPPORTED_FORMATS_HINT;
}

/** Whether `openSource` would open `path` as a bag. */
export async function isBagPath(path: string): Promise<boolean> {
  const entry = await stat(path).catch(() => undefined);
  return entry?.isDirectory() ? findLayout(await listDirectory(path))?.open === openBag : !!entry && isBagFile(path);
}

function overrideWorldUp(source: Source, { up }: SourceOptions): Source {
  if (up === undefined) return source;
  if (up !== 'z' && (source.readSurface ?? source.readUnlabelledSurface)) {
    source.close();
    throw new UserError(`--up ${up} is not supported for a source with a ground-truth surface, which is z-up`);
  }
  const sign = up.startsWith('-') ? -1 : 1;
  return { ...source, worldUp: ['x', 'y', 'z'].map((axis) => (up.endsWith(axis) ? sign : 0)) as Vec3 };
}

/** Opens a bag or data set, detecting the format from the file name or the directory's entries. */
export async function openSource(path: string, options: SourceOptions, reporter: Reporter): Promise<Source> {
  const entry = await stat(path).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(
      error.code === 'ENOENT' ? `${path} does not exist` : `cannot read ${path}: ${getErrorMessage(error)}`,
    );
  });
  const names = entry.isDirectory() ? await listDirectory(path) : [];
  const layout = entry.isDirectory() ? findLayout(names) : FILE_FORMATS.find(({ matches }) => matches(path));
  if (layout) return overrideWorldUp(await layout.open(path, options, reporter), options);
  const problem = entry.isDirectory() && names.length === 0 ? 'is empty' : 'is not a recording';
  throw new UserError(`${path} ${problem}. ${await getPathSuggestion(path, names)}`);
}
