import { UserError } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { Source, SourceOptions } from '../../source.js';
import { openFrameLabels } from './frame-labels.js';
import { openScanFrames } from './frames.js';
import { findScanFiles, isPointceptScene } from './scan.js';
import { findGroundTruthReader } from './ground-truth.js';

/** Opens a `.sens` file or a scan directory, with any ground truth in that directory. */
export async function openScanNet(path: string, options: SourceOptions, reporter: Reporter): Promise<Source> {
  const scan = await findScanFiles(path);
  const frames = await openScanFrames(scan, options, reporter);
  if (!frames) {
    const contents = isPointceptScene(scan.names) ? 'is a Pointcept scene with points' : "contains a scan's mesh";
    throw new UserError(
      `${path} ${contents} but no camera frames, so it cannot be replayed. Label it with semfuse label, or use it as the reference of semfuse score`,
    );
  }
  return {
    ...frames.source,
    readSurface: await findGroundTruthReader(scan, options, reporter),
    ...(await openFrameLabels(scan, frames, options, reporter)),
  };
}
