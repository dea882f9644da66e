export const computeMaxAbsError = (a, b) =>
  a.reduce((maxError, value, i) => Math.max(maxError, Math.abs(value - b[i])), 0);
