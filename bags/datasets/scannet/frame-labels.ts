import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorMessage, UserError } from '../../../core/runtime/errors.js';
import { decodeScalarImage } from '../../../core/io/images.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { listDirectory } from '../image-directory.js';
import { validateNyu40Labels, remapToNyu40, resizeLabelsToCamera } from '../label-images.js';
import { indexFilesByNumber, type NumberedFiles } from '../numbered-frames.js';
import type { Source, SourceOptions } from '../../source.js';
import { FRAMES_25K_INTRINSICS, type ScanFrames } from './frames.js';
import { MISSING_LABEL_TABLE_HINT, findLabelTable } from './label-table.js';
import type { ScanFiles } from './scan.js';

const PNG = /(?:^|\/)(\d+)\.png$/i;
const MAX_PNG_BYTES = 2 ** 26;

/** Label images in a directory or a zip file. */
interface LabelImageStore {
  readonly path: string;
  readonly files: NumberedFiles;
  read(file: string): Promise<Uint8Array>;
  close(): void;
}

async function openZip(path: string): Promise<LabelImageStore> {
  const zip = new (await import('node-stream-zip')).default.async({ file: path });
  const entries = new Map(Object.values(await zip.entries()).map((entry) => [join(path, entry.name), entry]));
  return {
    path,
    files: indexFilesByNumber('', [...entries.keys()], PNG),
    read(file) {
      const entry = entries.get(file)!;
      if (entry.size > MAX_PNG_BYTES)
        throw new Error(`its uncompressed size of ${entry.size} bytes exceeds the limit of ${MAX_PNG_BYTES}`);
      return zip.entryData(entry);
    },
    close: () => void zip.close().catch(() => undefined),
  };
}

/** Prefers the filtered labels, which the ScanNet benchmark uses. */
async function findStore(scan: ScanFiles, reporter: Reporter): Promise<LabelImageStore | undefined> {
  for (const name of ['label-filt', 'label']) {
    const zipPath = scan.findFile(`_2d-${name}.zip`);
    if (zipPath) {
      const zip = await openZip(zipPath).catch((error: unknown) => {
        reporter.warn(`continuing without ${zipPath}: ${getErrorMessage(error)}`);
      });
      if (zip) return zip;
    }
    // Desktop tools extract a zip file into a directory of the same name.
    const parent = scan.findFile(`_2d-${name}`) ?? (scan.names.includes(name) ? scan.directory : undefined);
    if (!parent) continue;
    const path = join(parent, name);
    const files = indexFilesByNumber(path, await listDirectory(path).catch(() => []), PNG);
    if (files.size > 0) return { path, files, read: (file) => readFile(file), close() {} };
  }
  return undefined;
}

async function readImage(store: LabelImageStore, file: string) {
  try {
    return await decodeScalarImage(await store.read(file));
  } catch (error) {
    throw new UserError(`cannot read ${file}: ${getErrorMessage(error).replace('cannot read an image: ', '')}`);
  }
}

/**
 * Opens a scan's 2D labels as NYU40 ids. 16-bit images contain raw ScanNet ids; 8-bit images and all of `frames_25k`
 * are already NYU40.
 */
export async function openFrameLabels(
  scan: ScanFiles,
  { source, frameNumbers }: ScanFrames,
  options: SourceOptions,
  reporter: Reporter,
): Promise<Pick<Source, 'readLabels' | 'labelledFrames' | 'close'> | undefined> {
  const store = await findStore(scan, reporter);
  if (!store) return undefined;
  const getLabelPath = (index: number) => store.files.get(frameNumbers[index])!;
  const skipLabels = (reason: string) => {
    reporter.warn(`continuing without the 2D labels: ${reason}`);
    store.close();
    return undefined;
  };

  const labeledFrames = [...frameNumbers.keys()].filter(getLabelPath);
  if (labeledFrames.length === 0) return skipLabels(`no image in ${store.path} has the number of a frame`);
  const probes = await Promise.allSettled(
    labeledFrames.slice(0, 3).map((index) => readImage(store, getLabelPath(index))),
  );
  const probe = probes.find((probe) => probe.status === 'fulfilled');
  if (!probe) return skipLabels(getErrorMessage((probes[0] as PromiseRejectedResult).reason));
  const isRaw = probe.value.bits === 16 && !scan.names.includes(FRAMES_25K_INTRINSICS);
  const table = isRaw ? await findLabelTable(scan, options) : undefined;
  if (isRaw && !table) return skipLabels(`${store.path} contains raw ScanNet ids. ${MISSING_LABEL_TABLE_HINT}`);

  return {
    labelledFrames: labeledFrames,
    async readLabels(index) {
      const labels = resizeLabelsToCamera(await readImage(store, getLabelPath(index)), source.camera);
      return table ? remapToNyu40(labels, table.nyu40ByRawId) : validateNyu40Labels(labels, getLabelPath(index));
    },
    close: () => store.close(),
  };
}
