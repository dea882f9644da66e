import { getErrorMessage } from '../../core/runtime/errors.js';
import type { Frame } from '../../core/geometry/frame.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { Segmentation, Segmenter } from '../../core/labels/segmentation.js';
import { DeferredResultQueue } from '../deferred-results.js';

export interface SegmentationOptions {
  readonly segmenter: Segmenter;
  readonly every: number;
  /** Called after each segmentation is fused. */
  readonly onFused?: (frame: Frame, segmentation: Segmentation) => void;
}

/** Fuses a retained frame's segmentation. With `undefined`, only releases the frame. */
export type DeferredLabelFusion = (segmentation: Segmentation | undefined) => Promise<void>;

/**
 * Sends every Nth tracked frame to the segmenter, and fuses each result with the pose and depth of its source frame.
 */
export class SegmentationScheduler {
  fusedCount = 0;
  readonly deferredResults: DeferredResultQueue;
  readonly #options: SegmentationOptions;
  readonly #reporter: Reporter;
  #framesUntilNext = 0;

  constructor(options: SegmentationOptions, lockstep: boolean, reporter: Reporter) {
    this.#options = options;
    this.deferredResults = new DeferredResultQueue(lockstep);
    this.#reporter = reporter;
  }

  /** Call for each tracked frame. `retainFrame` retains the frame data that label fusion needs. */
  async processFrame(frame: Frame, retainFrame: () => DeferredLabelFusion): Promise<void> {
    const { segmenter, every, onFused } = this.#options;
    await this.deferredResults.advance();
    // Outside lockstep, frames are skipped while the segmenter is busy, so that no backlog builds up.
    if (--this.#framesUntilNext > 0 || this.deferredResults.hasBacklog) return;
    this.#framesUntilNext = every;
    const fuseSegmentation = retainFrame();
    const pendingSegmentation = segmenter.segment(frame.color, frame.depth).catch((error: unknown) => {
      if (this.#framesUntilNext !== Infinity)
        this.#reporter.warn(`segmentation failed, so mapping continues without new labels: ${getErrorMessage(error)}`);
      this.#framesUntilNext = Infinity;
      return undefined;
    });
    // A lag of 2 to 10 frames lets inference run concurrently with mapping while bounding the label latency.
    this.deferredResults.add(pendingSegmentation, Math.min(Math.max(every, 2), 10), async (segmentation) => {
      await fuseSegmentation(segmentation);
      if (!segmentation) return;
      this.fusedCount++;
      onFused?.(frame, segmentation);
    });
  }

  /** Schedules the next frame for segmentation, unless the segmenter has failed. */
  restart(): void {
    if (this.#framesUntilNext !== Infinity) this.#framesUntilNext = 0;
  }
}
