import {
  addMatrixProduct6,
  addVectorProduct6,
  createZeroMatrix6,
  invertPositiveDefinite6,
  multiplyMatrices6,
  transposeMatrix6,
  type Matrix6,
  type Vector6,
} from '../../core/geometry/matrix6.js';

/** Returns each node with its neighbors at the time of its elimination, in minimum-degree order. */
function orderByMinimumDegree(nodeCount: number, pairs: Iterable<readonly [number, number]>): Map<number, number[]> {
  const neighbors = Array.from({ length: nodeCount }, () => new Set<number>());
  for (const [a, b] of pairs) {
    if (a === b) continue;
    neighbors[a].add(b);
    neighbors[b].add(a);
  }
  const order = new Map<number, number[]>();
  const remaining = new Set(neighbors.keys());
  for (let maxDegree = 2; remaining.size > 0;) {
    const eliminatedCount = order.size;
    for (const node of remaining) {
      if (neighbors[node].size > maxDegree) continue;
      const clique = [...neighbors[node]];
      for (const a of clique) {
        neighbors[a].delete(node);
        for (const b of clique) if (a !== b) neighbors[a].add(b);
      }
      order.set(node, clique);
      remaining.delete(node);
    }
    if (order.size === eliminatedCount) maxDegree++;
  }
  return order;
}

/**
 * A sparse symmetric positive definite system of 6 x 6 blocks, solved by block LDLᵀ factorization. The elimination
 * order and the fill-in are computed once, for all solves with the same sparsity pattern.
 */
export class BlockCholeskySolver {
  /** Each node's position in the elimination order. */
  readonly #ranks: number[];
  /** The upper triangle's block rows in elimination order. `blocks` is keyed by node, in elimination order too. */
  readonly #rows = new Map<number, { diagonal: Matrix6; blocks: Map<number, Matrix6> }>();

  /** `pairs` lists the nonzero off-diagonal blocks. */
  constructor(nodeCount: number, pairs: Iterable<readonly [number, number]>) {
    const order = orderByMinimumDegree(nodeCount, pairs);
    this.#ranks = new Array<number>(nodeCount);
    order.keys().forEach((node, rank) => (this.#ranks[node] = rank));
    for (const [node, clique] of order) {
      clique.sort((a, b) => this.#ranks[a] - this.#ranks[b]);
      const blocks = new Map(clique.map((other) => [other, createZeroMatrix6()]));
      this.#rows.set(node, { diagonal: createZeroMatrix6(), blocks });
    }
  }

  /** Adds `a · b` to the block at (`row`, `column`), if it is in the stored triangle. Call it for both triangles. */
  addProduct(row: number, column: number, a: Matrix6, b: Matrix6): void {
    if (this.#ranks[row] > this.#ranks[column]) return;
    const { diagonal, blocks } = this.#rows.get(row)!;
    addMatrixProduct6(row === column ? diagonal : blocks.get(column)!, a, b);
  }

  /** Overwrites `vectors`, the right-hand side, with the solution, and resets the matrix to zero. */
  solveInPlace(vectors: Vector6[]): void {
    for (const [node, row] of this.#rows) {
      const inverse = (row.diagonal = invertPositiveDefinite6(row.diagonal));
      const [columns, blocks] = [[...row.blocks.keys()], [...row.blocks.values()]];
      for (let i = 0; i < columns.length; i++) {
        const multiplier = multiplyMatrices6(transposeMatrix6(blocks[i]), inverse, -1);
        const target = this.#rows.get(columns[i])!;
        addVectorProduct6(vectors[columns[i]], multiplier, vectors[node]);
        addMatrixProduct6(target.diagonal, multiplier, blocks[i]);
        for (let j = i + 1; j < columns.length; j++)
          addMatrixProduct6(target.blocks.get(columns[j])!, multiplier, blocks[j]);
      }
    }
    for (const [node, { diagonal: inverse, blocks }] of [...this.#rows].reverse()) {
      for (const [column, block] of blocks) {
        addVectorProduct6(vectors[node], block, vectors[column], -1);
        block.fill(0);
      }
      vectors[node] = addVectorProduct6([0, 0, 0, 0, 0, 0], inverse, vectors[node]);
      inverse.fill(0);
    }
  }
}
