import type { StampedPose } from '../../core/geometry/pose.js';
import { getMapFromCamera, type PoseGraph } from './pose-graph.js';

/** A run directory has no separate files for an unmerged submap with fewer frames. */
export const MIN_SUBMAP_FRAME_COUNT = 10;

/**
 * Lists the submaps other than the main one, including those of a loaded map. A submap's position in the list is the
 * number in its file names, so those with under `MIN_SUBMAP_FRAME_COUNT` frames are last.
 */
export function listUnmergedSubmaps(graph: PoseGraph): { id: number; isSmall: boolean; trajectory: StampedPose[] }[] {
  const framesBySubmap = Map.groupBy(graph.frames, ({ anchor }) => anchor.submapId);
  return graph.submapIds
    .slice(1)
    .map((id) => {
      const frames = framesBySubmap.get(id) ?? [];
      // The stamps of different runs may overlap, so loaded frames are used only if this run added none.
      const trajectory =
        graph.getFrameCount(id) > 0
          ? graph.getTrajectory(id)
          : frames.map((frame) => ({ stampS: frame.stampS, pose: getMapFromCamera(frame) }));
      return { id, isSmall: frames.length < MIN_SUBMAP_FRAME_COUNT, trajectory };
    })
    .sort((a, b) => Number(a.isSmall) - Number(b.isSmall));
}
