import { SAME_STAMP_TOLERANCE_S } from '../../../core/geometry/image-synchronizer.js';

/** Maximum number of queued camera infos, in DDS and in this counter: 10 s at 30 Hz. */
export const MAX_QUEUED_INFOS = 300;

/**
 * Counts depth images lost in transport, which DDS does not report. Drivers publish a camera info with each image's
 * stamp, and those messages are small enough to queue, so an unmatched info indicates a lost image. Infos whose stamps
 * do not match image stamps are not counted.
 */
export class DroppedFrameCounter {
  count = 0;
  readonly #stampsS = { info: [] as number[], depth: [] as number[] };
  /** Number of unmatched infos since the last depth image; undefined if that image had no matching info. */
  #unmatchedInfoCount: number | undefined;

  recordStamp(kind: 'info' | 'depth', stampS: number): void {
    const { info, depth } = this.#stampsS;
    const queue = this.#stampsS[kind];
    if (stampS < (queue.at(-1) ?? -Infinity)) [info.length, depth.length, this.#unmatchedInfoCount] = [0, 0, undefined];
    if (queue.push(stampS) > MAX_QUEUED_INFOS) queue.shift();
    while (info.length > 0 && depth.length > 0) {
      const offsetS = depth[0] - info[0];
      if (offsetS > SAME_STAMP_TOLERANCE_S) {
        info.shift();
        if (this.#unmatchedInfoCount !== undefined) this.#unmatchedInfoCount++;
      } else if (offsetS < -SAME_STAMP_TOLERANCE_S) {
        depth.shift();
        this.#unmatchedInfoCount = undefined;
      } else {
        info.shift();
        depth.shift();
        this.count += this.#unmatchedInfoCount ?? 0;
        this.#unmatchedInfoCount = 0;
      }
    }
  }
}
