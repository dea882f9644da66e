import { UserError } from '../core/runtime/errors.js';
import type { Source } from './source.js';

export interface FrameSelection {
  /** In seconds after the first frame. */
  readonly start?: number;
  readonly end?: number;
  readonly stride: number;
  readonly frames?: number;
}

/** Precision of a current Unix timestamp in float64 seconds. */
const STAMP_PRECISION_S = 1e-6;

/** Returns the indices of the frames selected by `start`, `end`, `stride` and `frames`. Throws if there are none. */
export function selectFrames(
  { stampsS }: Source,
  { start = 0, end = Infinity, stride, frames }: FrameSelection,
): number[] {
  const getElapsedS = (index: number) => stampsS[index] - stampsS[0];
  const indicesInRange = [...stampsS.keys()].filter(
    (i) => getElapsedS(i) >= start - STAMP_PRECISION_S && getElapsedS(i) <= end + STAMP_PRECISION_S,
  );
  if (indicesInRange.length === 0) {
    throw new UserError(
      `no frame lies between --start and --end: they count seconds from the first frame, and the last is at ${getElapsedS(stampsS.length - 1).toFixed(2)}`,
    );
  }
  return indicesInRange.filter((_, position) => position % stride === 0).slice(0, frames);
}
