// Splits touching objects by a watershed on the distance transform of their 2D footprint.
import { VoxelHashGrid } from '../../compute/spatial/voxel-hash-grid.js';
import { groupIndicesBy, UnionFind } from './union-find.js';

/** Two basins stay separate if the distance at their saddle is below this fraction of the lower peak. */
const MIN_SADDLE_RATIO = 0.6;
/** In cells. A basin with a lower peak is a protrusion or boundary noise, and is always merged. */
const MIN_PEAK_DISTANCE = 3;
/** In cells. It is less than the clearance between a chair seat and a tabletop. */
const CLUTTER_HEIGHT = 4;
const NEIGHBOR_OFFSETS = [-1, 0, 1].flatMap((dx) => [-1, 0, 1].map((dy) => [dx, dy])).filter(([dx, dy]) => dx || dy);

const findMode = (values: number[]) =>
  groupIndicesBy(values, (value) => value).reduce((a, b) => (b.length > a.length ? b : a))[0];

/**
 * Returns the occupied cells within the voxels' xy bounds, at or just above their modal height: objects that occlude a
 * tabletop.
 */
function findOccludingCells(voxels: readonly number[], grid: VoxelHashGrid): number[] {
  const getCoordinates = (axis: number) => voxels.map((voxel) => grid.coordinates[3 * voxel + axis]);
  const [[minX, maxX], [minY, maxY]] = [getCoordinates(0), getCoordinates(1)].map((values) => [
    values.reduce((a, b) => Math.min(a, b)),
    values.reduce((a, b) => Math.max(a, b)),
  ]);
  const top = findMode(getCoordinates(2));
  const occluders: number[] = [];
  for (let x = minX; x <= maxX; x++) {
    for (let y = minY; y <= maxY; y++) {
      for (let z = top; z <= top + CLUTTER_HEIGHT; z++)
        if (grid.findCell(x, y, z) >= 0) occluders.push(grid.findCell(x, y, z));
    }
  }
  return occluders;
}

/** Returns the watershed basin of each voxel. */
function computeWatershedLabels(voxels: readonly number[], { coordinates }: VoxelHashGrid): Int32Array {
  const projected = new Float32Array(3 * voxels.length);
  for (let index = 0; index < voxels.length; index++) {
    projected[3 * index] = coordinates[3 * voxels[index]];
    projected[3 * index + 1] = coordinates[3 * voxels[index] + 1];
  }
  const footprint = new VoxelHashGrid(projected, 1);
  const neighbors = Array.from({ length: footprint.count }, (_, cell) =>
    NEIGHBOR_OFFSETS.map(([dx, dy]) =>
      footprint.findCell(footprint.coordinates[3 * cell] + dx, footprint.coordinates[3 * cell + 1] + dy, 0),
    ),
  );

  // Distance transform by breadth-first search from the boundary, which also sorts the cells by distance.
  const distances: number[] = neighbors.map((adjacent) => (adjacent.filter((cell) => cell < 0).length > 1 ? 1 : 0));
  const order = [...distances.keys()].filter((cell) => distances[cell] === 1);
  for (const cell of order) {
    for (const next of neighbors[cell]) {
      if (distances[next] !== 0) continue;
      distances[next] = distances[cell] + 1;
      order.push(next);
    }
  }

  // Flood in order of decreasing distance, and within a level outward from visited cells, so that basins split a saddle
  // evenly.
  const basins = new UnionFind(footprint.count);
  const [queued, visited] = [new Uint8Array(footprint.count), new Uint8Array(footprint.count)];
  const floodFill = (queue: number[]): void => {
    for (const cell of queue) queued[cell] = 1;
    for (const cell of queue) {
      visited[cell] = 1;
      let isUnassigned = true;
      for (const next of neighbors[cell]) {
        if (distances[next] === distances[cell] && !queued[next]) queued[next] = Number(queue.push(next) > 0);
        if (!visited[next]) continue;
        const neighborRoot = basins.findRoot(next);
        const cellRoot = basins.findRoot(cell);
        const higherRoot = distances[cellRoot] > distances[neighborRoot] ? cellRoot : neighborRoot;
        const lowerRoot = higherRoot === cellRoot ? neighborRoot : cellRoot;
        if (
          isUnassigned ||
          distances[lowerRoot] < MIN_PEAK_DISTANCE ||
          distances[cell] >= MIN_SADDLE_RATIO * distances[lowerRoot]
        )
          basins.union(higherRoot, lowerRoot);
        isUnassigned = false;
      }
    }
  };
  for (const level of groupIndicesBy(order.reverse(), (cell) => distances[cell])) {
    floodFill(level.filter((cell) => neighbors[cell].some((next) => visited[next])));
    for (const cell of level) if (!queued[cell]) floodFill([cell]);
  }
  return footprint.cellByPoint.map((cell) => basins.findRoot(cell));
}

/** Splits `voxels` (indices into `grid`) where their footprint narrows, unless the narrowing is caused by occlusion. */
export function splitByWatershed(voxels: readonly number[], grid: VoxelHashGrid): number[][] {
  const basinByVoxel = computeWatershedLabels(voxels, grid);
  const parts = groupIndicesBy(voxels.keys(), (index) => basinByVoxel[index]);
  if (parts.length === 1) return [[...voxels]];
  const basinWithOccluders = computeWatershedLabels([...voxels, ...findOccludingCells(voxels, grid)], grid);
  return groupIndicesBy(parts.keys(), (part) => findMode(parts[part].map((index) => basinWithOccluders[index]))).map(
    (members) => members.flatMap((part) => parts[part].map((index) => voxels[index])),
  );
}
