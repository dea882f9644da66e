import { existsSync, realpathSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import sharp from 'sharp';
import { isSamePath, writeFileAtomically, writeFilesAtomically } from '../core/io/atomic-file.js';
import type { MapCloud } from '../core/geometry/cloud.js';
import { DirectoryLock } from '../core/io/directory-lock.js';
import { UserError } from '../core/runtime/errors.js';
import { writeLabelSet } from '../core/io/label-set-file.js';
import { formatPly } from '../core/io/ply.js';
import type { MethodSettings, SceneLabels } from '../offline/methods.js';
import { serializeLabeling, type LabelRecord } from './label-record.js';
import { renderMapPreview } from './map-preview.js';
import { LABEL_FILES as FILES, RunDirectory } from './run-directory.js';

export const UNTRAINED_WARNING = 'untrained weights: these labels mean nothing';

/**
 * Throws if writing to `outputDirectory` would replace the input or a run, or earlier labels without `overwrite`. Call
 * before labeling, which is slow.
 */
export function assertLabelOutputWritable(inputPath: string, outputDirectory: string, overwrite: boolean): void {
  // The scorer would read a map.ply in a scan's directory as that scan's ground truth.
  if (isSamePath(inputPath, outputDirectory) || new RunDirectory(outputDirectory).hasMap) {
    throw new UserError(
      `${outputDirectory} is the input or belongs to a run; choose another --out, such as a subdirectory of it`,
    );
  }
  const paths = Object.values(FILES).map((name) => join(outputDirectory, name));
  if (paths.some((path) => isSamePath(inputPath, path)))
    throw new UserError(`${inputPath} is the input, and would be replaced; choose another --out`);
  const existingPath = paths.find((path) => existsSync(path));
  if (existingPath && !overwrite)
    throw new UserError(`${existingPath} exists; choose another --out, or pass --overwrite`);
}

/** Creates and locks `outputDirectory`, and validates it with `assertLabelOutputWritable`. */
export function lockLabelDirectory(inputPath: string, outputDirectory: string, overwrite: boolean): Disposable {
  // Checked before locking, so that the directory of a running mapper is reported as a run and not as locked.
  assertLabelOutputWritable(inputPath, outputDirectory, true);
  using resources = new DisposableStack();
  resources.use(new DirectoryLock(outputDirectory));
  assertLabelOutputWritable(inputPath, outputDirectory, overwrite);
  return resources.move();
}

function addUntrainedComment(ply: Uint8Array): Buffer {
  const insertOffset = ply.indexOf(10, 'ply\n'.length) + 1;
  return Buffer.concat([
    ply.subarray(0, insertOffset),
    Buffer.from(`comment ${UNTRAINED_WARNING}\n`),
    ply.subarray(insertOffset),
  ]);
}

function addUntrainedBanner(png: Buffer): Promise<Buffer> {
  const banner = `<svg xmlns="http://www.w3.org/2000/svg" width="560" height="40"><rect width="560" height="40" fill="#b00"/>
    <text x="280" y="27" text-anchor="middle" font-family="sans-serif" font-size="20" fill="#fff">${UNTRAINED_WARNING}</text></svg>`;
  return sharp(png)
    .composite([{ input: Buffer.from(banner), gravity: 'north' }])
    .png()
    .toBuffer();
}

/** Writes the labeled cloud, its label set, preview image and summary, and replaces earlier results atomically. */
export async function writeLabelResults(
  cloud: MapCloud,
  { labels, confidences, labelSet, untrained }: SceneLabels,
  run: { input: string; out: string; settings: MethodSettings; seconds: number },
): Promise<LabelRecord> {
  const counts = new Uint32Array(2 ** 16);
  for (const label of labels) counts[label]++;
  const classCounts = [...labelSet.classes, { id: 0, name: 'unlabelled' }]
    .map(({ id, name }) => ({ id, name, pointCount: counts[id] }))
    .filter(({ pointCount }) => pointCount > 0)
    .sort((a, b) => b.pointCount - a.pointCount);
  const summary = serializeLabeling({
    inputPath: resolve(run.input),
    relativeInputPath: relative(realpathSync(run.out), existsSync(run.input) ? realpathSync(run.input) : run.input),
    outputPath: run.out,
    settings: run.settings,
    wallTimeS: run.seconds,
    isUntrained: untrained,
    labelSetName: labelSet.name,
    pointCount: labels.length,
    classCounts,
  });

  const labeledCloud = { ...cloud, labels, confidences };
  const [ply, previewPng] = [formatPly(labeledCloud), await renderMapPreview(labeledCloud, labelSet)];
  await writeFilesAtomically(run.out, Object.values(FILES), async (stagingDirectory) => {
    await writeFileAtomically(join(stagingDirectory, FILES.cloud), untrained ? addUntrainedComment(ply) : ply);
    await writeLabelSet(stagingDirectory, labelSet);
    await writeFileAtomically(
      join(stagingDirectory, FILES.preview),
      untrained ? await addUntrainedBanner(previewPng) : previewPng,
    );
    await writeFileAtomically(join(stagingDirectory, FILES.summary), `${JSON.stringify(summary, undefined, 2)}\n`);
  });
  return summary;
}
