// An epoch is the span between two clock resets. Paths and trajectory files have no field for it, so it is encoded in
// their stamps.

/** A power of ten, so that an encoded stamp stays readable, and large enough that it matches no ground-truth stamp. */
const EPOCH_OFFSET_STEP_S = 1e6;

/** Converts (epoch, stamp) pairs, given in order, to stamps that increase across clock resets. Epoch 0 is unchanged. */
export class EpochEncoder {
  #epoch = 0;
  #latestStampS = -Infinity;
  #offsetS = 0;

  encodeStamp(epoch: number, stampS: number): number {
    if (epoch !== this.#epoch)
      this.#offsetS +=
        EPOCH_OFFSET_STEP_S * Math.max(Math.ceil((this.#latestStampS - stampS) / EPOCH_OFFSET_STEP_S), 1);
    [this.#epoch, this.#latestStampS] = [epoch, stampS];
    return stampS + this.#offsetS;
  }
}

/**
 * Returns the poses of epoch 0 from a mapper's path. `headerStampS` is the path's own stamp, which is not encoded, so
 * a forward clock jump is not mistaken for an epoch offset.
 */
export function selectFirstEpoch<Item extends { readonly stampS: number }>(
  poses: readonly Item[],
  headerStampS: number,
): readonly Item[] {
  const isOffset = (stepS: number) => stepS > EPOCH_OFFSET_STEP_S / 2;
  if (poses.length === 0 || !isOffset(poses.at(-1)!.stampS - headerStampS)) return poses;
  const end = poses.findIndex(({ stampS }, index) => index > 0 && isOffset(stampS - poses[index - 1].stampS));
  return end < 0 ? poses : poses.slice(0, end);
}
