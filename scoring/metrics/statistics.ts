export const sumValues = (values: Iterable<number>): number => [...values].reduce((total, value) => total + value, 0);

/** Returns the mean of the values that are not NaN, or NaN if there are none. */
export function computeNanMean(values: readonly number[]): number {
  const defined = values.filter((value) => !Number.isNaN(value));
  return sumValues(defined) / defined.length;
}

/** Sufficient statistics of a set of distances, which can be aggregated. */
export interface Moments {
  readonly count: number;
  readonly sum: number;
  readonly sumOfSquares: number;
  readonly max: number;
}

export interface DistanceStatistics {
  readonly mean: number;
  /** The population standard deviation. */
  readonly std: number;
  readonly rmse: number;
  readonly max: number;
}

/** Ignores values that are not finite. */
export function computeMoments(values: ArrayLike<number>): Moments {
  let [count, sum, sumOfSquares, max] = [0, 0, 0, 0];
  for (let i = 0; i < values.length; i++) {
    if (!Number.isFinite(values[i])) continue;
    count++;
    sum += values[i];
    sumOfSquares += values[i] * values[i];
    max = Math.max(max, values[i]);
  }
  return { count, sum, sumOfSquares, max };
}

export function aggregateMoments(parts: readonly Moments[]): DistanceStatistics {
  const count = sumBy(parts, ({ count }) => count);
  const [mean, meanSquare] = [
    sumBy(parts, ({ sum: sumValues }) => sumValues) / count,
    sumBy(parts, ({ sumOfSquares }) => sumOfSquares) / count,
  ];
  const max = Math.max(...parts.map((part) => part.max));
  return { rmse: Math.sqrt(meanSquare), mean, std: Math.sqrt(Math.max(meanSquare - mean ** 2, 0)), max };
}

/** Quickselect: reorders `values` so that none before index `rank` is larger than it, and none after it smaller. */
function partitionAtRank(values: Float64Array, rank: number): void {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    // A fixed pivot position would take quadratic time on errors that rise and then fall.
    const pivot = values[low + Math.floor(Math.random() * (high - low + 1))];
    let [left, right] = [low, high];
    while (left <= right) {
      while (values[left] < pivot) left++;
      while (values[right] > pivot) right--;
      if (left > right) break;
      const swapped = values[left];
      values[left++] = values[right];
      values[right--] = swapped;
    }
    if (right < rank) low = left;
    if (left > rank) high = right;
  }
}

/** Takes linear time. Returns NaN if `values` is empty or holds a NaN. */
export function computeMedian(values: ArrayLike<number>): number {
  const copy = new Float64Array(values);
  if (copy.length === 0 || copy.includes(NaN)) return NaN;
  const rank = copy.length >> 1;
  partitionAtRank(copy, rank);
  if (copy.length % 2 === 1) return copy[rank];
  return (copy.subarray(0, rank).reduce((a, b) => Math.max(a, b)) + copy[rank]) / 2;
}

export interface ErrorStatistics extends DistanceStatistics {
  readonly median: number;
  readonly min: number;
  readonly pairs: number;
}

export function summarizeErrors(errors: Float64Array): ErrorStatistics {
  const min = errors.reduce((minimum, error) => Math.min(minimum, error), Infinity);
  return { ...aggregateMoments([computeMoments(errors)]), median: computeMedian(errors), min, pairs: errors.length };
}

export function sumBy<Item>(items: readonly Item[], getValue: (item: Item) => number): number {
  return sumValues(items.map(getValue));
}

export function countMatching(values: ArrayLike<number>, predicate: (value: number, index: number) => boolean): number {
  let count = 0;
  for (let i = 0; i < values.length; i++) if (predicate(values[i], i)) count++;
  return count;
}
