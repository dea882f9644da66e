import type { Keyframe } from '../mapping/pose-graph/pose-graph.js';
import type { TrackedCameraPose } from '../mapping/mapper.js';

/**
 * Counts the frames that reached the mapper by tracking outcome, over the current map and the maps that it replaced.
 */
export class FrameCounter {
  frameCount = 0;
  #replacedMapTotals = { posedCount: 0, unmergedCount: 0, deadReckoningCount: 0 };
  /**
   * Keyed by keyframe, because its submap may be merged later, and because the keyframe count does not grow with
   * duration.
   */
  readonly #countsByKeyframe = new Map<Keyframe, { posedCount: number; deadReckoningCount: number }>();

  getTotals(mainSubmapId: number) {
    const totals = { ...this.#replacedMapTotals };
    for (const [{ submapId }, { posedCount, deadReckoningCount }] of this.#countsByKeyframe) {
      totals.posedCount += posedCount;
      if (submapId === mainSubmapId) totals.deadReckoningCount += deadReckoningCount;
      else totals.unmergedCount += posedCount;
    }
    return totals;
  }

  recordFrame(pose: TrackedCameraPose | undefined): void {
    this.frameCount++;
    if (!pose) return;
    const { posedCount = 0, deadReckoningCount = 0 } = this.#countsByKeyframe.get(pose.anchoredPose.anchor) ?? {};
    this.#countsByKeyframe.set(pose.anchoredPose.anchor, {
      posedCount: posedCount + 1,
      deadReckoningCount: deadReckoningCount + Number(pose.state === 'blind'),
    });
  }

  /** Accumulates the current map's totals. Call before the map is replaced. */
  closeMap(mainSubmapId: number): void {
    this.#replacedMapTotals = this.getTotals(mainSubmapId);
    this.#countsByKeyframe.clear();
  }
}
