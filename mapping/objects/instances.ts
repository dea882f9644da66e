import { VoxelHashGrid } from '../../compute/spatial/voxel-hash-grid.js';
import { voxelDownsample } from '../../compute/spatial/cloud-operations.js';
import type { LabeledCloud, MapCloud } from '../../core/geometry/cloud.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { fitOrientedBox } from './box.js';
import { groupIndicesBy, UnionFind } from './union-find.js';
import { growRegions } from './region-growing.js';
import type { DetectedObject } from './instance-tracker.js';
import { splitByWatershed } from './watershed.js';
import { PLANAR_CLASS_PATTERN, getWallAndFloorLabels, removeWallAndFloorVoxels } from './structure.js';

export const OBJECT_VOXEL_M = 0.04;
/** Components with fewer labeled voxels (about 0.05 m² of surface) are treated as label noise. */
const MIN_OBJECT_VOXELS = 30;
/** A component below this fraction of a same-class neighbor's size is merged into it, such as a detached chair leg. */
const MAX_PART_RATIO = 0.25;
/** Cell size in voxels. Components in the same or adjacent cells are neighbors. */
const MERGE_CELL_VOXELS = 3;
/** Voxel count at which an object's confidence is half of its mean label confidence. */
const HALF_CONFIDENCE_VOXELS = 200;
/** Half of the 26-neighborhood, one offset per opposite pair, with 1 added to each coordinate. */
const NEIGHBOR_OFFSETS = Array.from({ length: 13 }, (_, step) => [
  step % 3,
  Math.floor(step / 3) % 3,
  Math.floor(step / 9),
]);

export interface ObjectInstance extends DetectedObject {
  /** Indices of the instance's cells in the partition's grid. */
  readonly voxels: readonly number[];
}

export interface InstancePartition {
  readonly grid: VoxelHashGrid;
  /** The map's label per cell. For an ambiguous voxel it differs from the label of its instance. */
  readonly cellLabels: Uint16Array;
  readonly instances: ObjectInstance[];
}

/** Returns the cell containing `coordinate`, or with `useNeighbor` the nearer adjacent cell. */
const getNearCell = (coordinate: number, useNeighbor: number) =>
  Math.floor(coordinate) + (useNeighbor && (coordinate - Math.floor(coordinate) < 0.5 ? -1 : 1));

function forEachAdjacentPair(grid: VoxelHashGrid, visit: (cell: number, other: number) => void): void {
  const { coordinates, count } = grid;
  for (let cell = 0, offset = 0; cell < count; cell++, offset += 3) {
    for (const step of NEIGHBOR_OFFSETS) {
      const other = grid.findCell(
        coordinates[offset] + step[0] - 1,
        coordinates[offset + 1] + step[1] - 1,
        coordinates[offset + 2] + step[2] - 1,
      );
      if (other >= 0) visit(cell, other);
    }
  }
}

/** Merges each small component into the largest neighboring component of its class. */
function mergeSmallComponents(components: number[][], { positionsM, labels }: LabeledCloud): number[][] {
  components.sort((a, b) => b.length - a.length);
  const grid = new VoxelHashGrid(positionsM, MERGE_CELL_VOXELS * OBJECT_VOXEL_M);
  const componentsByCell = Array.from({ length: grid.count }, (): number[] => []);
  components.forEach((voxels, component) => {
    for (const voxel of voxels) {
      const cellComponents = componentsByCell[grid.cellByPoint[voxel]];
      if (cellComponents.at(-1) !== component) cellComponents.push(component);
    }
  });
  const mergeTargets = [...components.keys()];
  const compareCells = (cell: number, other: number): void => {
    for (const a of componentsByCell[cell]) {
      for (const b of componentsByCell[other]) {
        if (a === b || labels[components[a][0]] !== labels[components[b][0]]) continue;
        const [large, small] = a < b ? [a, b] : [b, a];
        if (components[small].length < Math.max(MIN_OBJECT_VOXELS, MAX_PART_RATIO * components[large].length))
          mergeTargets[small] = Math.min(mergeTargets[small], large);
      }
    }
  };
  for (const cell of componentsByCell.keys()) compareCells(cell, cell);
  forEachAdjacentPair(grid, compareCells);
  for (const component of mergeTargets.keys()) mergeTargets[component] = mergeTargets[mergeTargets[component]];
  return groupIndicesBy(mergeTargets.keys(), (component) => mergeTargets[component]).map((members) =>
    members.flatMap((component) => components[component]),
  );
}

/** Returns the instance id of each map point, or 0 for none. `instanceIds` is parallel to the partition's instances. */
export function assignInstanceIdsToPoints(
  { positionsM, labels }: LabeledCloud,
  { grid, cellLabels, instances }: InstancePartition,
  instanceIds: readonly number[] = instances.map((_, index) => index + 1),
): Uint32Array {
  // Indices are offset by 1, so that the missing cell (-1) maps to entry 0.
  const [labelByCell, instanceIdByCell] = [new Uint16Array(grid.count + 1), new Uint32Array(grid.count + 1)];
  const [isObject, isInObject] = [new Uint8Array(2 ** 16), new Uint8Array(2 ** 16)];
  instances.forEach(({ label, voxels }, index) => {
    isObject[label] = 1;
    for (const voxel of voxels) {
      [labelByCell[voxel + 1], instanceIdByCell[voxel + 1]] = [label, instanceIds[index]];
      isInObject[cellLabels[voxel]] = 1;
    }
  });
  return new Uint32Array(labels.length).map((_, point) => {
    if (!isInObject[labels[point]]) return 0;
    const x = positionsM[3 * point] / OBJECT_VOXEL_M;
    const y = positionsM[3 * point + 1] / OBJECT_VOXEL_M;
    const z = positionsM[3 * point + 2] / OBJECT_VOXEL_M;
    if (!isObject[labels[point]]) {
      const cell = grid.findCell(Math.floor(x), Math.floor(y), Math.floor(z));
      return cell >= 0 && cellLabels[cell] === labels[point] ? instanceIdByCell[cell + 1] : 0;
    }
    // The point's voxel may have another majority class, so the seven nearest voxels are also checked.
    for (let corner = 0; corner < 8; corner++) {
      const voxel =
        1 + grid.findCell(getNearCell(x, corner & 1), getNearCell(y, corner & 2), getNearCell(z, corner & 4));
      if (labelByCell[voxel] === labels[point]) return instanceIdByCell[voxel];
    }
    return 0;
  });
}

/** Finds the connected components of same-class voxels, including ambiguous voxels added by region growing. */
function findConnectedComponents(
  cloud: MapCloud,
  grid: VoxelHashGrid,
  labelSet: LabelSet,
): { labels: Uint16Array; components: number[][] } {
  const [inputLabels, [wall, floor]] = [cloud.labels, getWallAndFloorLabels(labelSet)];
  const isAmbiguous = (voxel: number) => inputLabels[voxel] === wall || inputLabels[voxel] === floor;
  const unionFind = new UnionFind(grid.count);
  const boundaryPairs: number[] = [];
  forEachAdjacentPair(grid, (cell, other) => {
    if (isAmbiguous(cell) || isAmbiguous(other)) boundaryPairs.push(cell, other);
    else if (inputLabels[cell] === inputLabels[other]) unionFind.union(other, cell);
  });
  const labels = growRegions(cloud, isAmbiguous, boundaryPairs);
  for (let offset = 0; offset < boundaryPairs.length; offset += 2)
    if (labels[boundaryPairs[offset]] === labels[boundaryPairs[offset + 1]])
      unionFind.union(boundaryPairs[offset + 1], boundaryPairs[offset]);
  const components = groupIndicesBy(labels.keys(), (voxel) => unionFind.findRoot(voxel));
  return { labels, components: components.filter(([voxel]) => labels[voxel] > 0) };
}

/**
 * Segments a map-frame cloud into object instances, largest first: connected components per class, split by watershed.
 */
export function findInstances(map: MapCloud, labelSet: LabelSet): InstancePartition {
  const points = removeWallAndFloorVoxels(voxelDownsample(map, OBJECT_VOXEL_M), labelSet, OBJECT_VOXEL_M);
  const grid = new VoxelHashGrid(points.positionsM, OBJECT_VOXEL_M);
  const cloud = voxelDownsample(points, OBJECT_VOXEL_M, grid);
  const { positionsM, labels: cellLabels, confidences } = cloud;
  const { labels, components } = findConnectedComponents(cloud, grid, labelSet);
  // Planar objects are not split: their footprint consists only of labels that leaked onto the furniture below.
  const planarLabels = labelSet.classes.filter(({ name }) => PLANAR_CLASS_PATTERN.test(name)).map(({ id }) => id);
  const splitComponents = components.flatMap((voxels) =>
    voxels.length < 2 * MIN_OBJECT_VOXELS || planarLabels.includes(labels[voxels[0]])
      ? [voxels]
      : splitByWatershed(voxels, grid),
  );
  const instances = mergeSmallComponents(splitComponents, { positionsM, labels }).flatMap((voxels) => {
    const label = labels[voxels[0]];
    // Ambiguous voxels do not count toward the minimum size, so region growing cannot turn label noise into an object.
    const labeled = voxels.filter((voxel) => cellLabels[voxel] === label);
    if (labeled.length < MIN_OBJECT_VOXELS) return [];
    const confidence =
      labeled.reduce((sum, voxel) => sum + confidences[voxel], 0) / (labeled.length + HALF_CONFIDENCE_VOXELS);
    return { label, confidence, box: fitOrientedBox(positionsM, voxels, OBJECT_VOXEL_M), voxels };
  });
  return { grid, cellLabels, instances };
}
