// Selects views that together cover most of a mesh, and connects them into a closed tour.
import type { Vec3 } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { Waypoint } from './handheld-trajectory.js';
import { TRAVERSABILITY_CELL_M, type TraversabilityGrid } from './traversability.js';
import { ShortestPathTree } from './path-planner.js';

const FULL_TURN_RAD = 2 * Math.PI;
const CAMERA_HEIGHT_M = 1.45;
/** Rays form a regular grid in heading and pitch. A view is a window of 8 x 6 rays. */
const HEADING_COUNT = 48;
const RAY_SPACING_RAD = FULL_TURN_RAD / HEADING_COUNT;
const [VIEW_COLUMNS, VIEW_ROWS] = [8, 6];
/** Fractional row index of the horizon in the ray grid. A view's top row is one of `TOP_ROWS`. */
const HORIZON_ROW = 2.5;
const TOP_ROWS = [0, 2, 4];
const ROW_COUNT = 10;
const [MIN_RANGE_M, MAX_RANGE_M] = [0.7, 3.5];
/** Voxel size at which coverage is counted. */
const COVERAGE_CELL_M = 0.3;
/** The NYU40 ids of unlabeled, wall, floor and ceiling, which have a lower coverage weight than furniture. */
const STRUCTURE_LABELS = [0, 1, 2, 22];
const VIEWPOINT_SPACING_CELLS = 4;
const MAX_VIEWPOINTS = 1200;
const WAYPOINT_SPACING_CELLS = 2;

interface CandidateView {
  readonly cell: number;
  readonly heading: number;
  readonly topRow: number;
  /** Fraction of the rays that hit no surface within the valid range. */
  readonly invalidFraction: number;
  readonly rays: readonly RayHit[];
}

/** The coverage voxel that a valid ray hits, and its weight. */
type RayHit = { coverageCell: number; weight: number };

/** Returns all views from `cell`, indexed by top row and then by heading. */
function computeCandidateViews(grid: TraversabilityGrid, cell: number): CandidateView[][] {
  const cameraPositionM: Vec3 = [...grid.getCellCenter(cell), grid.floorZ + CAMERA_HEIGHT_M];
  const panorama = Array.from({ length: ROW_COUNT * HEADING_COUNT }, (_, i): RayHit | undefined => {
    const [heading, pitch] = [
      ((i % HEADING_COUNT) + 0.5) * RAY_SPACING_RAD,
      (Math.floor(i / HEADING_COUNT) - HORIZON_ROW) * RAY_SPACING_RAD,
    ];
    const ray: Vec3 = [Math.cos(pitch) * Math.cos(heading), Math.cos(pitch) * Math.sin(heading), -Math.sin(pitch)];
    const hit = grid.castRay(cameraPositionM, ray, MAX_RANGE_M);
    if (!hit || hit.distanceM < MIN_RANGE_M) return undefined;
    const [x, y, z] = cameraPositionM.map((value, axis) =>
      Math.floor((value + hit.distanceM * ray[axis] - grid.bounds.min[axis]) / COVERAGE_CELL_M),
    );
    return { coverageCell: x + 1024 * (y + 1024 * z), weight: STRUCTURE_LABELS.includes(hit.label) ? 0.6 : 1 };
  });
  return TOP_ROWS.map((topRow) =>
    Array.from({ length: HEADING_COUNT / 2 }, (_, headingStep) => {
      const rays: RayHit[] = [];
      for (let row = topRow; row < topRow + VIEW_ROWS; row++) {
        for (let column = 0; column < VIEW_COLUMNS; column++) {
          const ray =
            panorama[
              row * HEADING_COUNT + ((2 * headingStep + column - VIEW_COLUMNS / 2 + HEADING_COUNT) % HEADING_COUNT)
            ];
          if (ray) rays.push(ray);
        }
      }
      return {
        cell,
        heading: 2 * headingStep * RAY_SPACING_RAD,
        topRow,
        rays,
        invalidFraction: 1 - rays.length / (VIEW_ROWS * VIEW_COLUMNS),
      };
    }),
  );
}

/** Greedy set cover: selects views by coverage gain, with a decreasing threshold. */
function selectViews(candidates: CandidateView[]): CandidateView[] {
  const coveredCells = new Set<number>();
  const computeGain = ({ rays, invalidFraction }: CandidateView) => {
    const uncoveredCells = new Map(
      rays.flatMap((ray) => (!coveredCells.has(ray.coverageCell) ? [[ray.coverageCell, ray.weight]] : [])),
    );
    return [...uncoveredCells.values()].reduce((sum, weight) => sum + weight, 0) * (1 - invalidFraction) ** 2;
  };
  const selected: CandidateView[] = [];
  // Gains never increase, so a view is re-evaluated only if its previous gain reaches the threshold.
  const entries = candidates.map((view) => ({ view, gain: Infinity }));
  for (let minGain = 40; minGain > 6; minGain *= 0.85) {
    for (const entry of entries) {
      if (entry.gain < minGain || (entry.gain = computeGain(entry.view)) < minGain) continue;
      selected.push(entry.view);
      for (const ray of entry.view.rays) coveredCells.add(ray.coverageCell);
    }
  }
  return selected;
}

const getAngleDifference = (from: number, to: number) =>
  to - from - FULL_TURN_RAD * Math.round((to - from) / FULL_TURN_RAD);

/** Returns a short closed tour over `count` nodes, using the 2-opt heuristic. */
function solveTourOrder(count: number, getCost: (a: number, b: number) => number): number[] {
  const tour = [...Array(count).keys(), 0];
  for (let improved = true; improved;) {
    improved = false;
    for (let i = 1; i < count; i++) {
      for (let j = i + 1; j < count; j++) {
        const saving =
          getCost(tour[i - 1], tour[i]) +
          getCost(tour[j], tour[j + 1]) -
          getCost(tour[i - 1], tour[j]) -
          getCost(tour[i], tour[j + 1]);
        if (saving < 1e-6) continue;
        tour.splice(i, j - i + 1, ...tour.slice(i, j + 1).reverse());
        improved = true;
      }
    }
  }
  return tour;
}

/**
 * Returns the views along `path`, excluding `from`, that minimize invalid rays and heading changes (dynamic
 * programming). Rotation in place is allowed.
 */
function planViewsAlongPath(
  grid: TraversabilityGrid,
  path: number[],
  from: CandidateView,
  to: CandidateView,
): CandidateView[] {
  const turns = Math.ceil(Math.abs(getAngleDifference(from.heading, to.heading)) / (2 * RAY_SPACING_RAD));
  const steps = Math.max(1, turns, Math.ceil((path.length - 1) / WAYPOINT_SPACING_CELLS));
  let sequences = [{ views: [from], cost: 0 }];
  for (let step = 1; step <= steps; step++) {
    const row = Math.round((from.topRow + ((to.topRow - from.topRow) * step) / steps) / 2);
    const options =
      step === steps ? [to] : computeCandidateViews(grid, path[Math.round(((path.length - 1) * step) / steps)])[row];
    sequences = options.map((view) => {
      const costs = sequences.map(
        ({ views, cost }) => cost + getAngleDifference(views[step - 1].heading, view.heading) ** 2,
      );
      const best = costs.indexOf(Math.min(...costs));
      return { views: [...sequences[best].views, view], cost: costs[best] + 2 * view.invalidFraction ** 2 };
    });
  }
  return sequences[0].views.slice(1);
}

/** Returns the waypoints of a closed tour, or none if the mesh has no free space or fewer than two useful views. */
export function planMeshTour(grid: TraversabilityGrid, random: () => number, reporter: Reporter): Waypoint[] {
  const { cellCount, upperClearanceM, lowerClearanceM } = grid;
  const freeCells = [...Array(cellCount).keys()].filter(
    (cell) =>
      upperClearanceM[cell] > 4.5 * TRAVERSABILITY_CELL_M && lowerClearanceM[cell] > 1.5 * TRAVERSABILITY_CELL_M,
  );
  // Find the largest connected component.
  let largestComponent: number[] = [];
  for (let remaining = freeCells; remaining.length > largestComponent.length;) {
    const { costs } = new ShortestPathTree(grid, remaining[0]);
    const component = remaining.filter((cell) => costs[cell] < Infinity);
    if (component.length > largestComponent.length) largestComponent = component;
    remaining = remaining.filter((cell) => costs[cell] === Infinity);
  }
  const fraction = Math.min(
    MAX_VIEWPOINTS / largestComponent.length,
    Math.max(VIEWPOINT_SPACING_CELLS ** -2, 20 / largestComponent.length),
  );
  const viewpoints = largestComponent
    .map((cell) => ({ cell, sample: random() }))
    .filter(({ sample }) => sample < fraction)
    .sort((a, b) => a.sample - b.sample);
  const views = selectViews(viewpoints.flatMap(({ cell }) => computeCandidateViews(grid, cell).flat()));
  if (views.length < 2) return [];

  const distancesM = views.map(({ cell }, index) => {
    reporter.progress('Planning the path', index + 1, 2 * views.length);
    const pathTree = new ShortestPathTree(grid, cell);
    return views.map((other) => pathTree.costs[other.cell]);
  });
  const tour = solveTourOrder(views.length, (a, b) =>
    Math.hypot((distancesM[a][b] + distancesM[b][a]) / 2, 1.5 * getAngleDifference(views[a].heading, views[b].heading)),
  );
  const pathViews = tour.slice(1).flatMap((next, index) => {
    reporter.progress('Planning the path', views.length + index + 1, 2 * views.length);
    const [from, to] = [views[tour[index]], views[next]];
    return planViewsAlongPath(grid, new ShortestPathTree(grid, from.cell).getPathTo(to.cell), from, to);
  });
  let unwrapped = 0;
  return [views[0], ...pathViews].map(({ cell, heading, topRow }) => {
    unwrapped += getAngleDifference(unwrapped, heading);
    return [
      ...grid.getCellCenter(cell),
      grid.floorZ + CAMERA_HEIGHT_M,
      unwrapped,
      (topRow + (VIEW_ROWS - 1) / 2 - HORIZON_ROW) * RAY_SPACING_RAD,
    ];
  });
}
