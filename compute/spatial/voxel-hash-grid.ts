/** A spatial hash that indexes the voxels occupied by points, in order of first occurrence. */
export class VoxelHashGrid {
  /** Each point's cell index, or -1 if the point is not finite. */
  readonly cellByPoint: Int32Array;
  /** Three integer coordinates per cell. */
  readonly coordinates: Int32Array;
  /**
   * Open-addressing table: each slot holds a cell index plus one, or 0 if empty. It is sized by the cell count, for
   * cache locality.
   */
  #slots = new Int32Array(1024);

  constructor(positionsM: Float32Array, sizeM: number) {
    this.cellByPoint = new Int32Array(positionsM.length / 3).fill(-1);
    const coordinates = (this.coordinates = new Int32Array(positionsM.length));
    let count = 0;
    for (let point = 0, offset = 0; offset < positionsM.length; point++, offset += 3) {
      if (!Number.isFinite(positionsM[offset] + positionsM[offset + 1] + positionsM[offset + 2])) continue;
      const nextOffset = 3 * count;
      for (let axis = 0; axis < 3; axis++)
        coordinates[nextOffset + axis] = Math.floor(positionsM[offset + axis] / sizeM);
      const slot = this.#findSlot(coordinates[nextOffset], coordinates[nextOffset + 1], coordinates[nextOffset + 2]);
      this.cellByPoint[point] = (this.#slots[slot] ||= ++count) - 1;
      if (2 * count > this.#slots.length) this.#growTable(count);
    }
    this.coordinates = coordinates.slice(0, 3 * count);
  }

  get count(): number {
    return this.coordinates.length / 3;
  }

  /** Returns the index of the cell at the integer coordinates, or -1 if it is empty. */
  findCell(x: number, y: number, z: number): number {
    return this.#slots[this.#findSlot(x, y, z)] - 1;
  }

  #growTable(count: number): void {
    const { coordinates } = this;
    this.#slots = new Int32Array(2 * this.#slots.length);
    for (let offset = 0; offset < 3 * count; offset += 3) {
      this.#slots[this.#findSlot(coordinates[offset], coordinates[offset + 1], coordinates[offset + 2])] =
        offset / 3 + 1;
    }
  }

  #findSlot(x: number, y: number, z: number): number {
    const slots = this.#slots;
    const coordinates = this.coordinates;
    const mask = slots.length - 1;
    const hash = Math.imul(x, 0x27d4eb2f) ^ Math.imul(y, 0x9e3779b1) ^ Math.imul(z, 0x85ebca77);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const offset = 3 * slots[slot] - 3;
      if (offset < 0 || (coordinates[offset] === x && coordinates[offset + 1] === y && coordinates[offset + 2] === z))
        return slot;
    }
  }
}
