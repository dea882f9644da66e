import { TRAVERSABILITY_CELL_M, type TraversabilityGrid } from './traversability.js';

/** Measured between cell centers, so a surface may be half a cell closer. Small enough to pass through a doorway. */
const MIN_CLEARANCE_M = 0.29;
const PREFERRED_CLEARANCE_M = 0.8;

/**
 * Minimum-cost paths from one cell to all reachable cells. The cost penalizes proximity to walls and passing over
 * furniture.
 */
export class ShortestPathTree {
  /** Path cost per cell, in weighted meters. Infinity if unreachable. */
  readonly costs: Float64Array;
  readonly #previous: Int32Array;

  constructor({ cellCount, columnCount, upperClearanceM, lowerClearanceM }: TraversabilityGrid, startCell: number) {
    const costs = (this.costs = new Float64Array(cellCount).fill(Infinity));
    this.#previous = new Int32Array(cellCount).fill(-1);
    costs[startCell] = 0;
    const steps = [-1, 0, 1].flatMap((x) =>
      [-1, 0, 1].map((y) => ({ offset: x + y * columnCount, lengthM: TRAVERSABILITY_CELL_M * Math.hypot(x, y) })),
    );
    // Dijkstra's algorithm with a bucket queue whose bucket width is one cell.
    const buckets = [[startCell]];
    for (let bucket = 0; bucket < buckets.length; bucket++) {
      for (const cell of buckets[bucket] ?? []) {
        for (const { offset, lengthM } of steps) {
          const next = cell + offset;
          if (!(upperClearanceM[next] > MIN_CLEARANCE_M)) continue;
          const costFactor =
            1 +
            8 * Math.max(0, PREFERRED_CLEARANCE_M - upperClearanceM[next]) +
            (lowerClearanceM[next] < 2 * TRAVERSABILITY_CELL_M ? 3 : 0);
          const cost = costs[cell] + lengthM * costFactor;
          if (cost >= costs[next]) continue;
          costs[next] = cost;
          this.#previous[next] = cell;
          (buckets[Math.floor(cost / TRAVERSABILITY_CELL_M)] ??= []).push(next);
        }
      }
    }
  }

  /** Returns the cells of the path to `cell`, including both endpoints. */
  getPathTo(cell: number): number[] {
    const path = [];
    for (let current = cell; current >= 0; current = this.#previous[current]) path.push(current);
    return path.reverse();
  }
}
