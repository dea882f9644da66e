// The route of a wheeled robot through generated rooms.
import type { Footprint } from './footprint.js';
import { DOOR_CLEARANCE_M, type Doorway, type RoomPlan } from './interior.js';
import { lerp } from './room/noise.js';
import { createSteppedRange } from './room/shapes.js';
import type { RoutePoint } from './world.js';

const LANE_HALF_WIDTH_M = 0.4;
const SINGLE_ROOM_OFFSET_M = 0.6;

type ConnectedRoom = Pick<RoomPlan, 'bounds'> & { readonly doorways: readonly (Doorway & { readonly to: unknown })[] };

/**
 * `rooms` are in visiting order, with the first repeated at the end. The robot makes a full turn at the center of each,
 * and crosses doorways at right angles. In a single room it drives a square.
 */
export function planRobotRoute(rooms: readonly ConnectedRoom[]): RoutePoint[] {
  const route = rooms.slice(1).flatMap((next, index): RoutePoint[] => {
    const { bounds, doorways } = rooms[index];
    const [xM, yM] = [0, 1].map((axis) => (bounds.min[axis] + bounds.max[axis]) / 2);
    const exit = doorways.find(({ to }) => to === next);
    if (!exit) {
      return [
        [-1, 0],
        [0, -1],
        [1, 0],
        [0, 1],
      ].map(([x, y]) => ({
        xM: xM + SINGLE_ROOM_OFFSET_M * x,
        yM: yM + SINGLE_ROOM_OFFSET_M * y,
      }));
    }
    const crossing = [-DOOR_CLEARANCE_M, DOOR_CLEARANCE_M].map((offsetM) => ({
      xM: exit.centerM[0] + (exit.axis === 0 ? exit.outwardSign * offsetM : 0),
      yM: exit.centerM[1] + (exit.axis === 1 ? exit.outwardSign * offsetM : 0),
    }));
    return [{ xM, yM, spins: true }, ...crossing];
  });
  // Start just inside the first room, so that its full turn is at the beginning of the sequence.
  return [route[route.length - 1], ...route.slice(0, -1)];
}

/** Returns squares that cover the lane along the cyclic `route`. */
export function getRouteFootprints(route: readonly RoutePoint[]): Footprint[] {
  return route.flatMap((from, index) => {
    const to = route[(index + 1) % route.length];
    return createSteppedRange(0, 1, 0.1).map((fraction) => ({
      center: [lerp(from.xM, to.xM, fraction), lerp(from.yM, to.yM, fraction)],
      halfExtents: [LANE_HALF_WIDTH_M, LANE_HALF_WIDTH_M],
    }));
  });
}
