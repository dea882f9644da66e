import { computeMortonOrder, gatherPositions } from './morton-order.js';

/**
 * Per query point: the index of the nearest item and its distance, or -1 and Infinity if none is within `maxDistanceM`.
 */
export interface NearestResult {
  readonly indices: Int32Array;
  readonly distancesM: Float32Array;
}

/** Squared distance from (x, y, z) to the axis-aligned box stored at `offset` in `boxes`. */
function computeSquaredBoxDistance(boxes: Float32Array, offset: number, x: number, y: number, z: number): number {
  // (|d| + d) / 2 is max(d, 0) with no branch to mispredict. Destructuring here would stop V8 from inlining it.
  const x0 = boxes[offset] - x;
  const y0 = boxes[offset + 1] - y;
  const z0 = boxes[offset + 2] - z;
  const x1 = x - boxes[offset + 3];
  const y1 = y - boxes[offset + 4];
  const z1 = z - boxes[offset + 5];
  const distanceX = Math.abs(x0) + x0 + (Math.abs(x1) + x1);
  const distanceY = Math.abs(y0) + y0 + (Math.abs(y1) + y1);
  const distanceZ = Math.abs(z0) + z0 + (Math.abs(z1) + z1);
  return 0.25 * (distanceX * distanceX + distanceY * distanceY + distanceZ * distanceZ);
}

/**
 * A bounding volume hierarchy over items of one or more vertices, for exact nearest-neighbor search at any distance.
 * Non-finite items and queries are ignored.
 */
export abstract class Bvh {
  /** The items' vertices as packed x, y, z, in leaf order. */
  protected readonly vertices: Float32Array;
  /**
   * The query's x, y, z and the minimum squared distance so far. Doubles passed as arguments would be heap-allocated.
   */
  protected readonly queryState = new Float64Array(4);
  readonly #order: Int32Array;
  /**
   * Three values per node. Inner node: its first child (the second is adjacent), 0, its parent. Leaf: the leaf index of
   * its first item, its item count, its parent.
   */
  readonly #links: Int32Array;
  /** Six values per node: the minimum x, y, z, then the maximum. */
  readonly #boxes: Float32Array;

  /**
   * `vertexIndices` holds `verticesPerItem` indices into `positionsM` per item. If it is omitted, each position is an
   * item.
   */
  constructor(positionsM: Float32Array, leafSize: number, verticesPerItem = 1, vertexIndices?: Uint32Array) {
    const itemCount = vertexIndices ? vertexIndices.length / verticesPerItem : positionsM.length / 3;
    const centers = new Float32Array(3 * itemCount);
    const order = new Int32Array(itemCount);
    let count = 0;
    for (let item = 0; item < itemCount; item++) {
      let x = 0;
      let y = 0;
      let z = 0;
      for (let vertex = item * verticesPerItem; vertex < (item + 1) * verticesPerItem; vertex++) {
        const offset = 3 * (vertexIndices ? vertexIndices[vertex] : vertex);
        x += positionsM[offset];
        y += positionsM[offset + 1];
        z += positionsM[offset + 2];
      }
      if (!Number.isFinite(x + y + z)) continue;
      centers[3 * count] = x / verticesPerItem;
      centers[3 * count + 1] = y / verticesPerItem;
      centers[3 * count + 2] = z / verticesPerItem;
      order[count++] = item;
    }
    this.#order = order.subarray(0, count);
    this.#links = buildNodes(centers, this.#order, leafSize);
    this.vertices = vertexIndices ? gatherVertices(positionsM, vertexIndices, verticesPerItem, this.#order) : centers;
    this.#boxes = computeNodeBoxes(this.#links, this.vertices, verticesPerItem);
  }

  /**
   * Searches the items with leaf indices in [`start`, `end`). Updates `queryState[3]` and returns the leaf index of the
   * nearest, or `bestIndex` if none is nearer.
   */
  protected abstract searchLeaf(start: number, end: number, bestIndex: number): number;

  /** Finds the nearest item to each of `queries`, which are packed x, y, z in meters. */
  findNearest(queries: Float32Array, maxDistanceM = Infinity): NearestResult {
    const indices = new Int32Array(queries.length / 3).fill(-1);
    const distancesM = new Float32Array(indices.length).fill(Infinity);
    if (this.#order.length === 0) return { indices, distancesM };
    const order = computeMortonOrder(queries);
    // Separate gather and scatter passes let the CPU overlap their cache misses.
    const { leafIndices, squaredDistances } = this.#search(gatherPositions(queries, order), maxDistanceM);
    for (let rank = 0; rank < order.length; rank++) {
      if (leafIndices[rank] < 0) continue;
      indices[order[rank]] = this.#order[leafIndices[rank]];
      distancesM[order[rank]] = Math.sqrt(squaredDistances[rank]);
    }
    return { indices, distancesM };
  }

  /**
   * Bottom-up search: each query starts at the previous query's result leaf and ascends, visiting each sibling subtree
   * that may be nearer.
   */
  #search(queries: Float32Array, maxDistanceM: number): { leafIndices: Int32Array; squaredDistances: Float64Array } {
    const leafIndices = new Int32Array(queries.length / 3);
    const squaredDistances = new Float64Array(leafIndices.length);
    const queryState = this.queryState;
    const links = this.#links;
    const boxes = this.#boxes;
    const nodeStack = new Int32Array(MAX_DEPTH);
    const distanceStack = new Float64Array(MAX_DEPTH);
    let start = 0;
    for (let query = 0; query < leafIndices.length; query++) {
      const x = (queryState[0] = queries[3 * query]);
      const y = (queryState[1] = queries[3 * query + 1]);
      const z = (queryState[2] = queries[3 * query + 2]);
      queryState[3] = maxDistanceM * maxDistanceM;
      let bestIndex = -1;
      for (let searchedNode = start, node = start; ;) {
        let squaredDistance = computeSquaredBoxDistance(boxes, 6 * node, x, y, z);
        let depth = 0;
        for (;;) {
          if (squaredDistance < queryState[3]) {
            const first = links[LINK_STRIDE * node];
            const size = links[LINK_STRIDE * node + 1];
            if (size === 0) {
              const firstSquaredDistance = computeSquaredBoxDistance(boxes, 6 * first, x, y, z);
              const secondSquaredDistance = computeSquaredBoxDistance(boxes, 6 * first + 6, x, y, z);
              const firstIsNearer = firstSquaredDistance <= secondSquaredDistance;
              node = firstIsNearer ? first : first + 1;
              squaredDistance = firstIsNearer ? firstSquaredDistance : secondSquaredDistance;
              nodeStack[depth] = firstIsNearer ? first + 1 : first;
              distanceStack[depth++] = firstIsNearer ? secondSquaredDistance : firstSquaredDistance;
              continue;
            }
            const found = this.searchLeaf(first, first + size, bestIndex);
            if (found !== bestIndex) start = node;
            bestIndex = found;
          }
          if (depth === 0) break;
          node = nodeStack[--depth];
          squaredDistance = distanceStack[depth];
        }
        if (searchedNode === 0) break;
        // Move to the sibling. First children have odd indices.
        node = searchedNode + 2 * (searchedNode & 1) - 1;
        searchedNode = links[LINK_STRIDE * searchedNode + 2];
      }
      leafIndices[query] = bestIndex;
      squaredDistances[query] = queryState[3];
    }
    return { leafIndices, squaredDistances };
  }
}

const LINK_STRIDE = 3;
/** Each level halves either a cell along one axis, which float32 allows about 280 times per axis, or the item count. */
const MAX_DEPTH = 1024;

/**
 * Partitions `centers` and `order` in place into leaves, by a midpoint split of each cell's longest axis. Returns the
 * node links.
 */
function buildNodes(centers: Float32Array, order: Int32Array, leafSize: number): Int32Array {
  const links = new Int32Array(2 * LINK_STRIDE * order.length);
  const cell = new Float64Array(6);
  let nodeCount = 1;
  const fitCellToItems = (start: number, end: number): void => {
    cell.fill(Infinity, 0, 3).fill(-Infinity, 3);
    for (let offset = 3 * start; offset < 3 * end; offset += 3) {
      for (let axis = 0; axis < 3; axis++) {
        if (centers[offset + axis] < cell[axis]) cell[axis] = centers[offset + axis];
        if (centers[offset + axis] > cell[3 + axis]) cell[3 + axis] = centers[offset + axis];
      }
    }
  };
  const partitionItems = (start: number, end: number, axis: number): number => {
    const middle = (cell[axis] + cell[3 + axis]) / 2;
    for (let last = end - 1; ;) {
      while (start <= last && centers[3 * start + axis] < middle) start++;
      while (start <= last && centers[3 * last + axis] >= middle) last--;
      if (start > last) return start;
      for (let k = 0; k < 3; k++) {
        const value = centers[3 * start + k];
        centers[3 * start + k] = centers[3 * last + k];
        centers[3 * last + k] = value;
      }
      const item = order[start];
      order[start++] = order[last];
      order[last--] = item;
    }
  };
  const splitNode = (node: number, start: number, end: number, isCellFitted: boolean): void => {
    if (end - start <= leafSize) {
      links[LINK_STRIDE * node] = start;
      links[LINK_STRIDE * node + 1] = end - start;
      return;
    }
    let axis = 0;
    for (let k = 1; k < 3; k++) if (cell[3 + k] - cell[k] > cell[3 + axis] - cell[axis]) axis = k;
    let splitIndex = partitionItems(start, end, axis);
    if (splitIndex === start || splitIndex === end) {
      if (isCellFitted) splitIndex = (start + end) >> 1;
      else {
        fitCellToItems(start, end);
        return splitNode(node, start, end, true);
      }
    }
    const first = (links[LINK_STRIDE * node] = nodeCount);
    links[LINK_STRIDE * nodeCount++ + 2] = node;
    links[LINK_STRIDE * nodeCount++ + 2] = node;
    const parentCell = [cell[0], cell[1], cell[2], cell[3], cell[4], cell[5]];
    const middle = (cell[3 + axis] = (cell[axis] + cell[3 + axis]) / 2);
    splitNode(first, start, splitIndex, false);
    for (let k = 0; k < 6; k++) cell[k] = parentCell[k];
    cell[axis] = middle;
    splitNode(first + 1, splitIndex, end, false);
  };
  if (order.length === 0) return links.slice(0, 0);
  fitCellToItems(0, order.length);
  splitNode(0, 0, order.length, true);
  return links.slice(0, LINK_STRIDE * nodeCount);
}

function gatherVertices(
  positionsM: Float32Array,
  vertexIndices: Uint32Array,
  verticesPerItem: number,
  order: Int32Array,
) {
  const vertices = new Float32Array(3 * verticesPerItem * order.length);
  for (let leafIndex = 0, targetIndex = 0; leafIndex < order.length; leafIndex++) {
    for (let vertex = 0; vertex < verticesPerItem; vertex++) {
      const sourceIndex = 3 * vertexIndices[verticesPerItem * order[leafIndex] + vertex];
      for (let axis = 0; axis < 3; axis++) vertices[targetIndex++] = positionsM[sourceIndex + axis];
    }
  }
  return vertices;
}

/** Computes each node's bounding box. Children are stored after their parent, so reverse order visits them first. */
function computeNodeBoxes(links: Int32Array, vertices: Float32Array, verticesPerItem: number): Float32Array {
  const boxes = new Float32Array((6 * links.length) / LINK_STRIDE);
  for (let node = links.length / LINK_STRIDE - 1; node >= 0; node--) {
    const isLeaf = links[LINK_STRIDE * node + 1] > 0;
    const points = isLeaf ? vertices : boxes;
    const start = (isLeaf ? 3 * verticesPerItem : 6) * links[LINK_STRIDE * node];
    const end = start + (isLeaf ? 3 * verticesPerItem * links[LINK_STRIDE * node + 1] : 12);
    for (let axis = 0; axis < 3; axis++) {
      let low = Infinity;
      let high = -Infinity;
      for (let offset = start + axis; offset < end; offset += 3) {
        low = Math.min(low, points[offset]);
        high = Math.max(high, points[offset]);
      }
      boxes[6 * node + axis] = low;
      boxes[6 * node + 3 + axis] = high;
    }
  }
  return boxes;
}
