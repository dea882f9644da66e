// The parts that the warehouse and the corridor scene share: walls, floors, and one baked mesh with a route through it.
import { computeMeshBounds } from '../../core/geometry/mesh.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { hasOverlap, type Footprint } from './footprint.js';
import { sampleGroundTruthSurface } from './ground-truth-surface.js';
import type { Waypoint } from './handheld-trajectory.js';
import { PERSON_RADIUS_M } from './interior.js';
import { bakeScene } from './room/bake.js';
import { createSteppedRange, type Material, type SceneBuilder, type SceneGeometry } from './room/shapes.js';
import { MAX_SENSOR_DEPTH_M } from './sensor.js';
import type { RoutePoint, SimulatedWorld, WalkableArea } from './world.js';

export type FloorPoint = readonly [xM: number, yM: number];

/** Lighting is baked this many times more coarsely than in a room. */
const BUILDING_LIGHTING_SCALE = 3;
const SLAB_VERTEX_SPACING_M = 0.3;
/** Overlap between adjoining surfaces, which avoids cracks. */
const OVERLAP_M = 0.01;
/** A handheld camera turns within this distance of a corner of the route. */
const CORNER_DISTANCE_M = 0.7;

export const createBuildingScene = (): SceneGeometry => ({
  grids: [],
  lights: [],
  lightingScale: BUILDING_LIGHTING_SCALE,
});

/** Adds walls along the polyline `corners`, which face its right side. */
export function addWalls(
  builder: SceneBuilder,
  material: Material,
  corners: readonly FloorPoint[],
  topM: number,
  bottomM = 0,
): void {
  for (const [index, [toX, toY]] of corners.slice(1).entries()) {
    const [fromX, fromY] = corners[index];
    builder
      .withLabel('wall')
      .withPose([(fromX + toX) / 2, (fromY + toY) / 2, 0], (Math.atan2(toY - fromY, toX - fromX) * 180) / Math.PI)
      .addPanel(
        material,
        [0, 0, bottomM - OVERLAP_M],
        Math.hypot(toX - fromX, toY - fromY) + OVERLAP_M,
        topM - bottomM + 2 * OVERLAP_M,
      );
  }
}

/** Adds a rectangular floor, which faces up, or a ceiling, which faces down. */
export function addSlab(
  builder: SceneBuilder,
  className: 'floor' | 'ceiling',
  material: Material,
  [min, max]: readonly [min: FloorPoint, max: FloorPoint],
  heightM = 0,
): void {
  const [xs, ys] = [0, 1].map((axis) => createSteppedRange(min[axis], max[axis], SLAB_VERTEX_SPACING_M));
  builder
    .withLabel(className)
    .addGrid(material, xs, ys, (x, y) => [x, className === 'floor' ? y : min[1] + max[1] - y, heightM]);
}

/** Returns the tour of a person who walks along the cyclic `route`, which starts in the middle of a straight section. */
function createWalkingTour(route: readonly RoutePoint[]): Waypoint[] {
  let headingRad = 0;
  return route.flatMap((from, index) => {
    const to = route[(index + 1) % route.length];
    const turnRad = Math.atan2(to.yM - from.yM, to.xM - from.xM) - headingRad;
    headingRad += Math.atan2(Math.sin(turnRad), Math.cos(turnRad));
    const createWaypoint = ({ xM, yM }: RoutePoint, offsetM: number): Waypoint => [
      xM + offsetM * Math.cos(headingRad),
      yM + offsetM * Math.sin(headingRad),
      1.42,
      headingRad,
      0.2,
    ];
    return [
      createWaypoint(from, index === 0 ? 0 : CORNER_DISTANCE_M),
      createWaypoint(to, to === route[0] ? 0 : -CORNER_DISTANCE_M),
    ];
  });
}

export interface Building {
  readonly kind: string;
  readonly scene: SceneGeometry;
  /** The corners of the cyclic route. The first point lies on a straight section. */
  readonly route: readonly FloorPoint[];
  /** The regions within the bounds of `scene` that people cannot enter. */
  readonly obstacles: readonly Footprint[];
}

export function createBuildingWorld(
  { kind, scene, obstacles, ...building }: Building,
  reporter: Reporter,
): SimulatedWorld {
  const mesh = bakeScene(scene);
  const { min, max } = computeMeshBounds(mesh);
  const area: WalkableArea = {
    bounds: { min: [min[0], min[1], 0], max },
    isFree: (...center) =>
      center.every((value, axis) => value > min[axis] + PERSON_RADIUS_M && value < max[axis] - PERSON_RADIUS_M) &&
      !obstacles.some((obstacle) => hasOverlap({ center, halfExtents: [PERSON_RADIUS_M, PERSON_RADIUS_M] }, obstacle)),
  };
  const route = building.route.map(([xM, yM]) => ({ xM, yM }));
  return {
    kind,
    cullBackFaces: true,
    tour: createWalkingTour(route),
    route,
    getVisibleParts: () => [{ mesh, area }],
    readSurface: (rasterizer, poses) =>
      sampleGroundTruthSurface(rasterizer, poses, { min, max }, () => [{ mesh }], reporter, MAX_SENSOR_DEPTH_M),
  };
}
