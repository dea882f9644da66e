/** An axis-aligned rectangle on the floor, in meters. */
export interface Footprint {
  readonly center: readonly number[];
  readonly halfExtents: readonly number[];
}

export const hasOverlap = (a: Footprint, b: Footprint): boolean =>
  [0, 1].every((k) => Math.abs(a.center[k] - b.center[k]) < a.halfExtents[k] + b.halfExtents[k]);
