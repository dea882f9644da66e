import type { MapCloud } from '../../core/geometry/cloud.js';
import { UserError } from '../../core/runtime/errors.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { findFloorPlane, getHeightAboveFloor, type FloorPlane } from './floor.js';
import { parseClassCosts, LETHAL_COST, type GridSettings } from './settings.js';
import { computeFreeRanges, rasterizeFreeRuns, type KeyframeRays } from './ray-clearing.js';

/** Voxel size to which input clouds are downsampled, so that point counts per cell are independent of the camera. */
export const GRID_VOXEL_M = 0.02;
export const UNKNOWN_COST = -1;
const MAX_CELLS = 2 ** 26;
/** Grid dimensions are multiples of this, because Nav2 rebuilds its costmaps whenever the map size changes. */
const BLOCK_CELLS = 16;
/** A keyframe's free space is recomputed when its height above the floor changes by this much. */
const FLOOR_STEP_M = 0.03;

export interface OccupancyGridMap {
  readonly cellM: number;
  /** Map-frame position of the minimum corner of cell (0, 0). */
  readonly originM: readonly [x: number, y: number];
  readonly floorZM: number;
  readonly width: number;
  readonly height: number;
  /** Indexed by `y * width + x`: `UNKNOWN_COST`, or a cost from 0 (free) to `LETHAL_COST`. */
  readonly costs: Int8Array;
}

/** Builds occupancy grids, caching each keyframe's free space between calls. */
export class OccupancyGridBuilder {
  readonly #freeSpaceCache = new WeakMap<KeyframeRays, { key: string; cameraHeightM: number; runs: Int32Array }>();

  /** Builds the grid from map-frame `clouds`. Returns `undefined` if they are empty or no floor is found. */
  build(
    clouds: readonly MapCloud[],
    keyframeRaysList: readonly KeyframeRays[],
    labelSet: LabelSet,
    settings: GridSettings,
  ): OccupancyGridMap | undefined {
    const { gridCell: cellM, floorZ } = settings;
    const floor = floorZ === undefined ? findFloorPlane(clouds, labelSet) : { zM: floorZ, slopeX: 0, slopeY: 0 };
    if (!floor || clouds.every(({ labels }) => labels.length === 0)) return undefined;
    const { left, bottom, width, height } = computeExtent(clouds, keyframeRaysList, cellM);
    const costs = new Int8Array(width * height).fill(UNKNOWN_COST);
    for (const runs of keyframeRaysList.map((keyframeRays) => this.#getFreeRuns(keyframeRays, floor, settings))) {
      for (let offset = 0; offset < runs.length; offset += 3) {
        const [row, first, last] = [runs[offset] - bottom, runs[offset + 1] - left, runs[offset + 2] - left];
        if (row < 0 || row >= height || last < 0) continue;
        costs.fill(0, row * width + Math.max(first, 0), row * width + Math.min(last + 1, width));
      }
    }
    const floorZM = -getHeightAboveFloor(floor, (left + width / 2) * cellM, (bottom + height / 2) * cellM, 0);
    const grid: OccupancyGridMap = { cellM, originM: [left * cellM, bottom * cellM], floorZM, width, height, costs };
    addSurfaces(grid, clouds, floor, settings, parseClassCosts(settings.costs, labelSet));
    return grid;
  }

  #getFreeRuns(
    keyframeRays: KeyframeRays,
    floor: FloorPlane,
    { gridCell, stepHeight, robotHeight }: GridSettings,
  ): Int32Array {
    const { translation } = keyframeRays.mapFromCamera;
    const [key, cameraHeightM] = [
      [gridCell, stepHeight, robotHeight].join(),
      getHeightAboveFloor(floor, ...translation),
    ];
    const cached = this.#freeSpaceCache.get(keyframeRays);
    if (cached?.key === key && Math.abs(cached.cameraHeightM - cameraHeightM) < FLOOR_STEP_M) return cached.runs;
    const runs = rasterizeFreeRuns(
      translation,
      computeFreeRanges(keyframeRays, floor, stepHeight, robotHeight),
      gridCell,
    );
    this.#freeSpaceCache.set(keyframeRays, { key, cameraHeightM, runs });
    return runs;
  }
}

/** Returns the grid's origin and size in cells, aligned to `BLOCK_CELLS`. */
function computeExtent(clouds: readonly MapCloud[], keyframeRaysList: readonly KeyframeRays[], cellM: number) {
  let [minX, minY, maxX, maxY] = [Infinity, Infinity, -Infinity, -Infinity];
  const cameraPositions = Float32Array.from(keyframeRaysList.flatMap(({ mapFromCamera }) => mapFromCamera.translation));
  for (const points of [cameraPositions, ...clouds.map(({ positionsM }) => positionsM)]) {
    for (let offset = 0; offset < points.length; offset += 3) {
      minX = Math.min(minX, points[offset]);
      maxX = Math.max(maxX, points[offset]);
      minY = Math.min(minY, points[offset + 1]);
      maxY = Math.max(maxY, points[offset + 1]);
    }
  }
  const getBlockStart = (m: number) => BLOCK_CELLS * Math.floor(m / cellM / BLOCK_CELLS);
  const [left, bottom] = [getBlockStart(minX - cellM), getBlockStart(minY - cellM)];
  const [width, height] = [
    getBlockStart(maxX + cellM) - left + BLOCK_CELLS,
    getBlockStart(maxY + cellM) - bottom + BLOCK_CELLS,
  ];
  if (width * height > MAX_CELLS) {
    throw new UserError(`a grid of ${width} x ${height} cells is too large; raise --grid-cell from ${cellM}`);
  }
  return { left, bottom, width, height };
}

/** Assigns each cell the second highest cost among its points, so that a single outlier surfel is not an obstacle. */
function addSurfaces(
  { cellM, originM: [x0, y0], width, costs }: OccupancyGridMap,
  clouds: readonly MapCloud[],
  floor: FloorPlane,
  { stepHeight, robotHeight }: GridSettings,
  classCosts: readonly (number | undefined)[],
): void {
  const maxCosts = new Int8Array(costs.length).fill(UNKNOWN_COST);
  const [hasFloor, belowFloorCounts] = [new Uint8Array(costs.length), new Uint8Array(costs.length)];
  for (const { positionsM, labels } of clouds) {
    for (let point = 0, offset = 0; point < labels.length; point++, offset += 3) {
      const heightM = getHeightAboveFloor(floor, positionsM[offset], positionsM[offset + 1], positionsM[offset + 2]);
      if (heightM > Math.max(robotHeight, stepHeight)) continue;
      const cell =
        Math.floor((positionsM[offset + 1] - y0) / cellM) * width + Math.floor((positionsM[offset] - x0) / cellM);
      if (heightM < -stepHeight) {
        belowFloorCounts[cell] = Math.min(belowFloorCounts[cell] + 1, 2);
        continue;
      }
      const isFloor = heightM <= stepHeight;
      const cost = classCosts[labels[point]] ?? (isFloor ? 0 : LETHAL_COST);
      if (isFloor) hasFloor[cell] = 1;
      costs[cell] = Math.max(costs[cell], Math.min(cost, maxCosts[cell]), isFloor ? 0 : UNKNOWN_COST);
      maxCosts[cell] = Math.max(maxCosts[cell], cost);
    }
  }
  // Points below the floor plane indicate descending stairs, unless the cell also has floor points: then they are
  // reflections.
  for (let cell = 0; cell < costs.length; cell++)
    if (belowFloorCounts[cell] === 2 && !hasFloor[cell]) costs[cell] = LETHAL_COST;
}
