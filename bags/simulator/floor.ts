// Generated rooms in two rows, connected by doorways into a cycle.
import { intersectsFrustum, computeFrustumPlanes } from '../../compute/gpu/rasterizer.js';
import type { Bounds, TexturedMesh } from '../../core/geometry/mesh.js';
import type { Vec3 } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { bakeScene } from './room/bake.js';
import type { Waypoint } from './handheld-trajectory.js';
import { createSteppedRange } from './room/shapes.js';
import { sampleGroundTruthSurface } from './ground-truth-surface.js';
import {
  DOOR_HEIGHT_M,
  DOOR_WIDTH_M,
  buildRoomScene,
  ROOM_HEIGHT_M,
  DOOR_CLEARANCE_M,
  type Doorway,
  type RoomPlan,
} from './interior.js';
import { planRobotRoute, getRouteFootprints } from './floor-route.js';
import type { WalkableArea, SimulatedWorld } from './world.js';

const FULL_TURN_RAD = 2 * Math.PI;
const ORBIT_RADIUS_M = 0.75;
const CAMERA_HEIGHT_M = 1.42;
/** Exceeds the maximum number of simultaneously visible rooms. */
const ROOM_CACHE_SIZE = 10;

interface Room extends RoomPlan {
  readonly doorways: (Doorway & { readonly to: Room })[];
}

const getCenter = ({ min, max }: Bounds, axis: number) => (min[axis] + max[axis]) / 2;

/** Returns the rooms in visiting order, with the first repeated at the end. */
function planRooms(roomCount: number, random: () => number): Room[] {
  const sampleBordersM = (cells: number) => {
    const borders = [0];
    while (borders.length <= cells) borders.push(borders[borders.length - 1] + 5.2 + Math.round(12 * random()) / 10);
    return borders;
  };
  const [xs, ys] = [sampleBordersM(Math.ceil(roomCount / 2)), sampleBordersM(2)];
  const createRoom = (column: number, row: number): Room => ({
    bounds: { min: [xs[column], ys[row], 0], max: [xs[column + 1], ys[row + 1], ROOM_HEIGHT_M] },
    doorways: [],
    seed: random() * 2 ** 32,
  });
  const firstRow = Array.from({ length: Math.ceil(roomCount / 2) }, (_, column) => createRoom(column, 0));
  const secondRow = Array.from({ length: Math.floor(roomCount / 2) }, (_, column) => createRoom(column, 1)).reverse();
  // With an odd room count, one room is a dead end outside the cycle.
  const route = [...firstRow, ...(roomCount % 2 === 1 ? firstRow.slice(-2, -1) : []), ...secondRow, firstRow[0]];

  route.slice(1).forEach((to, i) => {
    const from = route[i];
    if (from === to || from.doorways.some((doorway) => doorway.to === to)) return;
    const axis = from.bounds.min[0] === to.bounds.min[0] ? 1 : 0;
    const centerM: [number, number] = [0, 0];
    centerM[axis] = Math.max(from.bounds.min[axis], to.bounds.min[axis]);
    // Doorways alternate between the ends of their walls, so that no line of sight crosses many rooms.
    centerM[1 - axis] = getCenter(from.bounds, 1 - axis) + (i % 2 ? 1 : -1) * (1 + 0.6 * random());
    const outward = Math.sign(to.bounds.min[axis] - from.bounds.min[axis]);
    from.doorways.push({ centerM, axis, outwardSign: outward, to });
    to.doorways.push({ centerM, axis, outwardSign: -outward, to: from });
  });
  return route;
}

/** Returns waypoints that enter each room, orbit its center once facing inward, and exit through the next doorway. */
function planTour(route: Room[], random: () => number): Waypoint[] {
  const tour: Waypoint[] = [];
  const addWaypoint = (x: number, y: number, heading: number, pitchRad: number) => {
    const last = tour.at(-1)?.[3] ?? heading;
    tour.push([
      x,
      y,
      CAMERA_HEIGHT_M - 0.35 * (pitchRad - 0.33),
      heading - FULL_TURN_RAD * Math.round((heading - last) / FULL_TURN_RAD),
      pitchRad,
    ]);
  };
  let heading = FULL_TURN_RAD * random();
  route.slice(1).forEach((next, i) => {
    const { bounds, doorways } = route[i];
    const [x, y] = [getCenter(bounds, 0), getCenter(bounds, 1)];
    const exit = doorways.find(({ to }) => to === next);
    const getPointOnAxis = ({ centerM, axis, outwardSign }: Doorway, offsetM: number) =>
      centerM.map((value, k) => value + (k === axis ? outwardSign * offsetM : 0));
    const [laneX, laneY] = exit
      ? getPointOnAxis(exit, -DOOR_CLEARANCE_M)
      : [x + Math.cos(heading), y + Math.sin(heading)];
    const toExit = Math.atan2(laneY - y, laneX - x) - heading;
    const shortest = toExit - FULL_TURN_RAD * Math.round(toExit / FULL_TURN_RAD);
    const sweep = exit ? shortest + (shortest < 0 ? -FULL_TURN_RAD : FULL_TURN_RAD) : FULL_TURN_RAD;
    const pitchCycles = Math.round(0.65 * Math.abs(sweep));
    for (const fraction of createSteppedRange(0, 1, 0.01)) {
      const angle = heading + fraction * sweep;
      addWaypoint(
        x - ORBIT_RADIUS_M * Math.cos(angle),
        y - ORBIT_RADIUS_M * Math.sin(angle),
        angle,
        0.3 + 0.22 * Math.sin(FULL_TURN_RAD * pitchCycles * fraction),
      );
    }
    if (!exit) return;
    const exitHeading = exit.axis === 0 ? Math.acos(exit.outwardSign) : Math.asin(exit.outwardSign);
    for (const offsetM of [-DOOR_CLEARANCE_M, 0.3])
      addWaypoint(...(getPointOnAxis(exit, offsetM) as [number, number]), exitHeading, 0.25);
    const [insideX, insideY] = getPointOnAxis(exit, DOOR_CLEARANCE_M);
    heading = Math.atan2(getCenter(next.bounds, 1) - insideY, getCenter(next.bounds, 0) - insideX);
    addWaypoint(insideX, insideY, heading, 0.3);
  });
  if (route[0] === route[1]) return tour;
  const [x, y, , firstHeading, pitchRad] = tour[0];
  addWaypoint(getCenter(route[0].bounds, 0), getCenter(route[0].bounds, 1), heading, pitchRad);
  addWaypoint(x, y, firstHeading, pitchRad);
  return tour;
}

function getOpeningBounds({ centerM, axis }: Doorway): Bounds {
  const [x, y] = axis === 0 ? [0, DOOR_WIDTH_M / 2] : [DOOR_WIDTH_M / 2, 0];
  return { min: [centerM[0] - x, centerM[1] - y, 0], max: [centerM[0] + x, centerM[1] + y, DOOR_HEIGHT_M] };
}

/** Returns the inward normals of the vertical planes through the camera position and the two sides of a doorway. */
function getPortalPlanes(doorway: Doorway, cameraPositionM: Vec3): Vec3[] {
  const { min, max } = getOpeningBounds(doorway);
  const sign = doorway.axis === 0 ? doorway.outwardSign : -doorway.outwardSign;
  return [
    [sign * (cameraPositionM[1] - min[1]), sign * (min[0] - cameraPositionM[0]), 0],
    [sign * (max[1] - cameraPositionM[1]), sign * (cameraPositionM[0] - max[0]), 0],
  ];
}

/** With `hasRobotRoute`, the world has a route for a wheeled robot, and furniture is kept off it. */
export function generateFloorWorld(
  roomCount: number,
  random: () => number,
  reporter: Reporter,
  hasRobotRoute = false,
): SimulatedWorld {
  const route = planRooms(roomCount, random);
  const robotRoute = hasRobotRoute ? planRobotRoute(route) : undefined;
  const reservedAreas = robotRoute && getRouteFootprints(robotRoute);
  // Rooms are built on first use and held in an LRU cache, so startup time and memory are independent of the room
  // count.
  const roomCache = new Map<Room, { mesh: TexturedMesh; area: WalkableArea }>();
  const getRoomMesh = (room: Room) => {
    let result = roomCache.get(room);
    if (!result) {
      const { scene, isFree } = buildRoomScene(room, reservedAreas);
      result = { mesh: bakeScene(scene), area: { bounds: room.bounds, isFree } };
    }
    roomCache.delete(room);
    roomCache.set(room, result);
    if (roomCache.size > ROOM_CACHE_SIZE) roomCache.delete(roomCache.keys().next().value!);
    return result;
  };

  const getVisibleParts: SimulatedWorld['getVisibleParts'] = (cameraPositionM, frustumPlanes) => {
    const traversePortals = (room: Room, clipPlanes: Vec3[]): ReturnType<SimulatedWorld['getVisibleParts']> => [
      { ...getRoomMesh(room), cullingPlanes: clipPlanes },
      ...room.doorways
        .filter(({ centerM, axis, outwardSign }) =>
          outwardSign > 0 ? cameraPositionM[axis] < centerM[axis] : cameraPositionM[axis] >= centerM[axis],
        )
        .filter((doorway) =>
          intersectsFrustum(getOpeningBounds(doorway), cameraPositionM, [...clipPlanes, ...frustumPlanes]),
        )
        .flatMap((doorway) =>
          traversePortals(doorway.to, [...clipPlanes, ...getPortalPlanes(doorway, cameraPositionM)]),
        ),
    ];
    const currentRoom = route.find(({ bounds: { min, max } }) =>
      [0, 1].every((k) => cameraPositionM[k] >= min[k] && cameraPositionM[k] < max[k]),
    );
    return currentRoom ? traversePortals(currentRoom, []) : [];
  };
  const maxCorner = [0, 1, 2].map((axis) => Math.max(...route.map(({ bounds }) => bounds.max[axis]))) as Vec3;
  return {
    kind: roomCount === 1 ? 'simulated room' : `simulated floor of ${roomCount} rooms`,
    cullBackFaces: true,
    tour: planTour(route, random),
    route: robotRoute,
    getVisibleParts,
    readSurface: (rasterizer, poses) =>
      sampleGroundTruthSurface(
        rasterizer,
        poses,
        { min: [0, 0, 0], max: maxCorner },
        (pose) => getVisibleParts(pose.translation, computeFrustumPlanes(rasterizer.camera, pose)),
        reporter,
      ),
  };
}
