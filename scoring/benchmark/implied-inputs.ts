import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { findInAncestors } from '../../bags/datasets/find-in-ancestors.js';
import { NYUV2_LABELED_FILE_NAME } from '../../bags/datasets/nyuv2/labeled-file.js';
import { CLASS_MAPPING_NAME, SPLITS_NAME } from '../../bags/datasets/nyuv2/metadata.js';
import { LABEL_TABLE_NAME } from '../../bags/datasets/scannet/label-table.js';
import { RUN_FILES } from '../../pipeline/run-directory.js';
import type { BenchmarkSettings } from './plan.js';

/** The readers search for these files in a scene's directory and its ancestors. */
const SHARED_FILES = [LABEL_TABLE_NAME, NYUV2_LABELED_FILE_NAME, CLASS_MAPPING_NAME, SPLITS_NAME];

/** Returns the files that a scene or a method reads although its settings do not name them. They enter its cache key. */
export async function listImpliedInputs({ path, mesh, truth: groundTruthPath }: BenchmarkSettings): Promise<string[]> {
  const inputs: string[] = [];
  for (const inputPath of [path, mesh, groundTruthPath].filter(Boolean).map(String)) {
    const entry = await stat(inputPath).catch(() => undefined);
    if (!entry) continue;
    const directory = entry.isDirectory() ? inputPath : dirname(inputPath);
    inputs.push(...SHARED_FILES.flatMap((name) => findInAncestors(directory, name) ?? []));
    if (!entry.isFile()) continue;
    // A .sens file's ground truth and a run's trajectory are sibling files. A mask list references its mask files.
    if (/\.sens$/i.test(inputPath) || basename(inputPath) === RUN_FILES.cloud) inputs.push(directory);
    const maskPaths =
      /\.txt$/i.test(inputPath) && (await readFile(inputPath, 'utf8')).match(/(?<=^\s*"?)[^"#,;\s][^"#,;\n]*\.txt/gim);
    if (maskPaths) inputs.push(...maskPaths.map((maskPath) => join(directory, maskPath.replaceAll('\\', '/'))));
  }
  return inputs;
}
