import { readdir } from 'node:fs/promises';
import { findInAncestors } from '../../bags/datasets/find-in-ancestors.js';
import { isBagPath, openSource } from '../../bags/open.js';
import { LABEL_TABLE_NAME } from '../../bags/datasets/scannet/label-table.js';
import { openScanNet } from '../../bags/datasets/scannet/open.js';
import { findScanFiles, isScanNetDirectory, isSensFile, type ScanFiles } from '../../bags/datasets/scannet/scan.js';
import type { Source } from '../../bags/source.js';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { resolveInsideRoot, isSandboxed } from './path-sandbox.js';

/** The ScanNet readers search a scan's ancestor directories for the label table, which could be outside the root. */
export async function assertLabelTableInsideRoot({ directory }: ScanFiles): Promise<void> {
  const tablePath = findInAncestors(directory, LABEL_TABLE_NAME);
  if (tablePath) await resolveInsideRoot(tablePath);
}

/** A sandboxed request opens only bags and ScanNet scans, as the other readers may follow paths outside the root. */
export async function openScoredRecording(path: string, reporter: Reporter): Promise<Source> {
  if (!isSandboxed() || (await isBagPath(path))) return openSource(path, {}, reporter);
  if (!isSensFile(path) && !isScanNetDirectory(await readdir(path))) {
    throw new UserError(
      `${path} is not a run, a bag or a ScanNet scan. For a service request, convert other recordings to bags with semfuse convert`,
    );
  }
  await assertLabelTableInsideRoot(await findScanFiles(path));
  return openScanNet(path, {}, reporter);
}
