import { isUserError } from '../core/runtime/errors.js';
import { decodeColorImage } from '../core/io/images.js';
import { JobQueue } from '../core/runtime/job-queue.js';
import { describeLabelSetDifference } from '../core/labels/label-sets.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { Segmenter } from '../core/labels/segmentation.js';
import { RateLimitedErrorLog } from '../core/runtime/rate-limited-log.js';
import { decompressDepthMessage } from '../msgs/compressed-images.js';
import { fromDepthMessage, toSegmentationMessage } from '../msgs/images.js';
import { getMessageStampS } from '../msgs/stamps.js';
import type { CompressedImage, ImageMessage } from '../msgs/standard.js';
import type { SegmentationNetwork } from '../networks/segmenter/network.js';
import type { Bus, Publisher } from './bus/bus.js';
import { REMOTE_LABEL_TOPICS, TOPICS } from './topics.js';

/**
 * Segments the images that a mapper with `--model remote` publishes. Under backlog it processes only the latest image.
 */
export class SegmenterNode {
  labeledCount = 0;
  /** Rejects if the network fails. */
  readonly failure: Promise<never>;

  readonly #labelPublisher: Publisher<ImageMessage>;
  readonly #unsubscribers: (() => void)[];
  readonly #imageErrors: RateLimitedErrorLog;
  readonly #jobs = new JobQueue();
  #mapperLabelSet: LabelSet | undefined;
  #latestColor: CompressedImage | undefined;
  #latestDepth: CompressedImage | undefined;

  constructor(
    bus: Bus,
    private readonly segmenter: Segmenter & Partial<Pick<SegmentationNetwork, 'depth'>>,
    reporter: Reporter,
  ) {
    this.failure = this.#jobs.failure;
    this.#imageErrors = new RateLimitedErrorLog(reporter, 'cannot label an image');
    this.#labelPublisher = bus.advertise(REMOTE_LABEL_TOPICS.response);
    bus.advertise(REMOTE_LABEL_TOPICS.classes).publish(segmenter.labelSet);
    const scheduleSegmentation = () => this.#jobs.addInBackground(() => this.#segmentLatestImage());
    this.#unsubscribers = [
      bus.subscribe(TOPICS.classes, (labelSet) => (this.#mapperLabelSet = labelSet)),
      bus.subscribe(REMOTE_LABEL_TOPICS.request, (image) => {
        this.#latestColor = image;
        scheduleSegmentation();
      }),
    ];
    if ((segmenter.depth ?? 'unused') === 'unused') return;
    this.#unsubscribers.push(
      bus.subscribe(REMOTE_LABEL_TOPICS.requestDepth, (image) => {
        this.#latestDepth = image;
        scheduleSegmentation();
      }),
    );
  }

  async close(): Promise<void> {
    for (const unsubscribe of this.#unsubscribers) unsubscribe();
    await this.#jobs.waitUntilIdle();
  }

  async #segmentLatestImage(): Promise<void> {
    const [color, latestDepth, mapperLabelSet] = [this.#latestColor, this.#latestDepth, this.#mapperLabelSet];
    const depth =
      color && latestDepth && getMessageStampS(color) === getMessageStampS(latestDepth) ? latestDepth : undefined;
    if (!color || !mapperLabelSet || (!depth && this.segmenter.depth === 'required')) return;
    this.#latestColor = undefined;
    // IDs from a different label set would be fused as the wrong classes.
    const difference = describeLabelSetDifference(mapperLabelSet, this.segmenter.labelSet);
    if (difference) {
      return this.#imageErrors.add(
        `the mapper labels in ${mapperLabelSet.name} and this node in ${this.segmenter.labelSet.name} (${difference}). Give both the same --classes, or start the mapper after this node and without --classes`,
      );
    }
    try {
      const depthImage = depth && fromDepthMessage(await decompressDepthMessage(depth));
      const segmentation = await this.segmenter.segment(await decodeColorImage(color.data), depthImage);
      this.#labelPublisher.publish(toSegmentationMessage(color.header, segmentation));
      this.labeledCount++;
    } catch (error) {
      if (!isUserError(error)) throw error;
      this.#imageErrors.add(error.message);
    }
  }
}
