import { CLOCK_RESET_THRESHOLD_S } from '../../../core/geometry/stamps.js';

/** A forward step of more than this many frame periods is a clock jump, an outlier stamp, or an outage. */
const MAX_STEP_PERIODS = 3;

export interface ClockResetOptions<Item> {
  /** How many consecutive frames must be behind the latest stamp before the clock counts as reset. */
  readonly resetFrameCount: number;
  /** Whether the frame after a forward jump waits for the next frame, which shows if its stamp is an outlier. */
  readonly verifiesForwardJumps: boolean;
  /** Receives the accepted frames in order. `epoch` counts the clock resets so far; stamps never fall within one. */
  onAccept(item: Item, epoch: number): void;
}

/** Separates clock resets (a looping bag, a restarted simulation) from single late frames and outlier stamps. */
export class ClockResetHandler<Item> {
  /** Frames that were late or had an outlier stamp. */
  droppedCount = 0;
  #epoch = 0;
  #firstStampS: number | undefined;
  #latestStampS = -Infinity;
  #periodS = Infinity;
  /** Frames behind `#latestStampS` that may start a new epoch. */
  readonly #resetCandidates: { stampS: number; item: Item }[] = [];
  #jumpCandidate: { stampS: number; item: Item } | undefined;

  constructor(private readonly options: ClockResetOptions<Item>) {}

  /** The frame that waits for `acceptJump` or for the next frame. */
  get unverifiedJump(): Item | undefined {
    return this.#jumpCandidate?.item;
  }

  addFrame(stampS: number, item: Item): void {
    if (
      this.#jumpCandidate &&
      stampS > this.#latestStampS &&
      stampS < this.#jumpCandidate.stampS - CLOCK_RESET_THRESHOLD_S
    ) {
      this.#jumpCandidate = undefined;
      this.droppedCount++;
    }
    this.acceptJump();
    const stepS = stampS - this.#latestStampS;
    if (stepS < 0) return this.#addBackwardFrame(stampS, item);
    // A short loop repeats the latest stamp.
    if (stepS === 0 && this.#resetCandidates.length > 0) return this.#addBackwardFrame(stampS, item);
    this.droppedCount += this.#resetCandidates.splice(0).length;
    if (
      this.options.verifiesForwardJumps &&
      stepS > Math.max(MAX_STEP_PERIODS * this.#periodS, CLOCK_RESET_THRESHOLD_S)
    )
      this.#jumpCandidate = { stampS, item };
    else this.#accept(stampS, item);
  }

  /** Accepts `unverifiedJump`, if there is one. */
  acceptJump(): void {
    const candidate = this.#jumpCandidate;
    this.#jumpCandidate = undefined;
    if (candidate) this.#accept(candidate.stampS, candidate.item);
  }

  #addBackwardFrame(stampS: number, item: Item): void {
    const candidates = this.#resetCandidates;
    if (
      candidates.length === 0 &&
      this.#latestStampS - stampS < CLOCK_RESET_THRESHOLD_S &&
      stampS > this.#firstStampS!
    ) {
      this.droppedCount++;
    } else if (candidates.push({ stampS, item }) >= this.options.resetFrameCount) {
      this.#epoch++;
      [this.#firstStampS, this.#latestStampS] = [undefined, -Infinity];
      for (const candidate of candidates.splice(0)) this.addFrame(candidate.stampS, candidate.item);
    }
  }

  #accept(stampS: number, item: Item): void {
    this.#periodS = stampS - this.#latestStampS;
    this.#firstStampS ??= stampS;
    this.#latestStampS = stampS;
    this.options.onAccept(item, this.#epoch);
  }
}
