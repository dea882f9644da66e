/** Returns the middle value, or the upper of the two middle values. */
export const computeUpperMedian = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1];
