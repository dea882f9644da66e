const CELLS_PER_M = 32;
/** Lookup table that moves bit k of a 10-bit value to bit 3k, for Morton encoding. */
const MORTON_BITS = new Int32Array(1024).map((_, cell) => parseInt([...cell.toString(2)].join('00'), 2));

/**
 * Returns the indices of the finite `points` (packed x, y, z in meters) in Morton (Z-curve) order, for spatial
 * locality. The curve repeats every 256 m.
 */
export function computeMortonOrder(points: Float32Array): Int32Array {
  // Triples of the key's low 30 bits, its high 9 bits and the point index, radix-sorted by 10 bits per pass.
  let items = new Int32Array(points.length);
  let end = 0;
  for (let offset = 0; offset < points.length; offset += 3) {
    if (!Number.isFinite(points[offset] + points[offset + 1] + points[offset + 2])) continue;
    for (let axis = 0; axis < 3; axis++) {
      const cell = Math.floor(points[offset + axis] * CELLS_PER_M);
      items[end] |= MORTON_BITS[cell & 1023] << axis;
      items[end + 1] |= MORTON_BITS[(cell >> 10) & 7] << axis;
    }
    items[end + 2] = offset / 3;
    end += 3;
  }
  let sorted = new Int32Array(end);
  for (let pass = 0; pass < 4; pass++) {
    const [word, shift] = [Math.floor(pass / 3), 10 * (pass % 3)];
    const starts = new Int32Array(1025);
    for (let offset = 0; offset < end; offset += 3) starts[((items[offset + word] >> shift) & 1023) + 1]++;
    if (starts.includes(end / 3)) continue;
    for (let digit = 1; digit < 1024; digit++) starts[digit] += starts[digit - 1];
    for (let offset = 0; offset < end; offset += 3) {
      const targetIndex = 3 * starts[(items[offset + word] >> shift) & 1023]++;
      sorted[targetIndex] = items[offset];
      sorted[targetIndex + 1] = items[offset + 1];
      sorted[targetIndex + 2] = items[offset + 2];
    }
    [items, sorted] = [sorted, items];
  }
  for (let rank = 0; 3 * rank < end; rank++) items[rank] = items[3 * rank + 2];
  return items.subarray(0, end / 3);
}

/** Copies the positions at `indices` into a new packed x, y, z array. */
export function gatherPositions(positionsM: Float32Array, indices: ArrayLike<number>): Float32Array {
  const selected = new Float32Array(3 * indices.length);
  for (let i = 0; i < indices.length; i++) {
    for (let axis = 0; axis < 3; axis++) selected[3 * i + axis] = positionsM[3 * indices[i] + axis];
  }
  return selected;
}
