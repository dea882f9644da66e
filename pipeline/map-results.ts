import { mkdir, rm } from 'node:fs/promises';
import { writeFileAtomically } from '../core/io/atomic-file.js';
import { writeLabelSet } from '../core/io/label-set-file.js';
import type { LabelSet } from '../core/labels/labels.js';
import { formatPly } from '../core/io/ply.js';
import { formatTrajectory } from '../core/io/trajectory-file.js';
import type { SurfelMapper } from '../mapping/mapper.js';
import { listUnmergedSubmaps } from '../mapping/pose-graph/unmerged-submaps.js';
import { renderMapPreview } from './map-preview.js';
import type { RunDirectory } from './run-directory.js';

/** Writes the trajectory, cloud, classes and preview of the main submap, then the unmerged submaps. */
export async function writeMapResults(
  directory: RunDirectory,
  mapper: SurfelMapper,
  labelSet: LabelSet,
): Promise<void> {
  await writeFileAtomically(directory.trajectoryPath, formatTrajectory(mapper.getTrajectory()));
  const cloud = await mapper.readCloud();
  await writeFileAtomically(directory.cloudPath, formatPly(cloud));
  await writeLabelSet(directory.path, labelSet);
  await writeFileAtomically(directory.previewPath, await renderMapPreview(cloud, labelSet));

  // Each unmerged submap has a separate coordinate frame, so it is written to separate files.
  const submaps = listUnmergedSubmaps(mapper.graph).filter(({ isSmall }) => !isSmall);
  await rm(directory.unmergedSubmapsPath, { recursive: true, force: true });
  for (const [index, { id, trajectory }] of submaps.entries()) {
    const submapDirectory = directory.getUnmergedSubmapDirectory(index + 1);
    await mkdir(submapDirectory.path, { recursive: true });
    await writeFileAtomically(submapDirectory.trajectoryPath, formatTrajectory(trajectory));
    await writeFileAtomically(submapDirectory.cloudPath, formatPly(await mapper.readCloud(mapper.getChunks(id))));
  }
}
