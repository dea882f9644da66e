/** (Input row, output row) pairs, grouped by kernel offset. */
export interface KernelPairs {
  readonly inputs: Int32Array;
  readonly outputs: Int32Array;
  /** The pair count of each offset. */
  readonly counts: Int32Array;
}

/** Collects pairs in any order. Reuse an instance, because it allocates the worst-case capacity. */
export class KernelPairBuilder {
  #inputs = new Int32Array(0);
  #outputs = new Int32Array(0);
  #counts = new Int32Array(0);
  #capacityPerOffset = 0;
  /** Input indices are stored relative to this row. */
  firstInputRow = 0;

  begin(offsetCount: number, maxPairsPerOffset: number): void {
    this.#counts = new Int32Array(offsetCount);
    this.#capacityPerOffset = maxPairsPerOffset;
    if (this.#inputs.length >= offsetCount * maxPairsPerOffset) return;
    this.#inputs = new Int32Array(offsetCount * maxPairsPerOffset);
    this.#outputs = new Int32Array(offsetCount * maxPairsPerOffset);
  }

  add(offset: number, input: number, output: number): void {
    const index = offset * this.#capacityPerOffset + this.#counts[offset]++;
    this.#inputs[index] = input - this.firstInputRow;
    this.#outputs[index] = output;
  }

  finish(): KernelPairs {
    const counts = this.#counts;
    const compactRows = (padded: Int32Array) => {
      const result = new Int32Array(counts.reduce((sum, count) => sum + count, 0));
      for (let offset = 0, index = 0; offset < counts.length; index += counts[offset++]) {
        result.set(
          padded.subarray(offset * this.#capacityPerOffset, offset * this.#capacityPerOffset + counts[offset]),
          index,
        );
      }
      return result;
    };
    return { inputs: compactRows(this.#inputs), outputs: compactRows(this.#outputs), counts };
  }
}
