import { CLOCK_RESET_THRESHOLD_S } from './stamps.js';

/** Maximum difference between two stamps that are treated as simultaneous. */
export const SAME_STAMP_TOLERANCE_S = 0.001;
/** Slightly more than half the frame period at 30 Hz. */
export const MAX_PAIR_GAP_S = 0.02;
const MAX_QUEUE_LENGTH = 8;

interface QueueEntry<Item> {
  readonly stampS: number;
  readonly item: Item;
  /**
   * True if the stamp precedes the previous stamp of its stream, in which case the other stream may not have jumped
   * back yet.
   */
  readonly isBackwardStep: boolean;
}

/**
 * Pairs each depth image with the color image nearest in time, as soon as no nearer one can arrive. The queues are in
 * arrival order, so an image with a late or outlier stamp does not displace its neighbors.
 */
export class ImageSynchronizer<Item> {
  /** Number of depth images discarded without a matching color image. */
  unpairedCount = 0;
  maxGapS = MAX_PAIR_GAP_S;
  readonly #onPair: (color: Item, depth: Item) => void;
  readonly #colors: QueueEntry<Item>[] = [];
  readonly #depths: QueueEntry<Item>[] = [];
  readonly #lastStampsS = new Map<QueueEntry<Item>[], number>();
  #usedColor: QueueEntry<Item> | undefined;

  constructor(onPair: (color: Item, depth: Item) => void) {
    this.#onPair = onPair;
  }

  addColor(stampS: number, item: Item): void {
    this.#add(this.#colors, stampS, item);
  }

  addDepth(stampS: number, item: Item): void {
    this.#add(this.#depths, stampS, item);
  }

  #add(queue: QueueEntry<Item>[], stampS: number, item: Item): void {
    const entry = { stampS, item, isBackwardStep: stampS < (this.#lastStampsS.get(queue) ?? -Infinity) };
    // While stamps are constant, images can only be paired by arrival order.
    if (entry.stampS === this.#lastStampsS.get(queue)) {
      if (this.#colors[0] === this.#usedColor) this.#colors.shift();
      if (queue.at(-1)?.stampS === entry.stampS && queue.pop() && queue === this.#depths) this.unpairedCount++;
    }
    this.#lastStampsS.set(queue, entry.stampS);
    if (queue.push(entry) > MAX_QUEUE_LENGTH && queue.shift() && queue === this.#depths) this.unpairedCount++;
    this.#emitPairs();
  }

  #emitPairs(): void {
    const [colors, depths] = [this.#colors, this.#depths];
    for (let index = 0; index < depths.length && colors.length > 0; index++) {
      const depth = depths[index];
      const getGapS = ({ stampS }: QueueEntry<Item>): number => Math.abs(stampS - depth.stampS);
      const nearest = colors.reduce((best, color) => (getGapS(color) < getGapS(best) ? color : best));
      const colorLeadS = colors.at(-1)!.stampS - depth.stampS;
      if (getGapS(nearest) > this.maxGapS) {
        // After a clock jump, the matching color image may still arrive. If not, a later pair or the queue limit
        // removes this entry.
        if (index > 0 || depth.isBackwardStep || colorLeadS < 0 || colorLeadS > CLOCK_RESET_THRESHOLD_S) continue;
        depths.splice(index--, 1);
        this.unpairedCount++;
      } else if (getGapS(nearest) <= SAME_STAMP_TOLERANCE_S || colorLeadS >= 0 || nearest !== colors.at(-1)) {
        this.unpairedCount += depths.splice(0, index + 1).length - 1;
        index = -1;
        colors.splice(0, colors.indexOf(nearest));
        this.#usedColor = nearest;
        this.#onPair(nearest.item, depth.item);
      }
    }
  }
}
