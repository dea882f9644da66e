/** Messages have no revision field, so each revision after a frame's own is stamped this much later. */
const STAMP_STEP_S = 1e-6;

/** Counts the changes to a map, and converts the count to the header stamp of the map's messages. */
export class MapVersion {
  /** Incremented for each frame, and for each change between frames. */
  revision = 0;
  #frame = { stampS: 0, revision: 0 };

  /** False until a frame or a change gives the map a stamp. */
  get hasStamp(): boolean {
    return this.revision > 0;
  }

  get headerStampS(): number {
    const { stampS, revision } = this.#frame;
    return stampS + STAMP_STEP_S * (this.revision - revision);
  }

  recordFrame(stampS: number): void {
    this.#frame = { stampS, revision: ++this.revision };
  }

  /** For a change without a frame: the final flush, a reset, or a loaded map. */
  recordChange(): void {
    this.revision++;
  }
}
