// Builds one room of a floor: walls, doorways, and randomly placed furniture.
import type { Bounds } from '../../core/geometry/mesh.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { hasOverlap, type Footprint } from './footprint.js';
import { addCeilingLamp } from './room/fixtures.js';
import { createPlasterMaterial, WHITE_PAINT } from './room/materials.js';
import { SceneBuilder, createSteppedRange, type Material, type SceneGeometry } from './room/shapes.js';
import {
  sampleRandomColor,
  LARGE_FURNITURE_GROUPS,
  pickRandomItem,
  PICTURE_GROUP,
  SMALL_FURNITURE_GROUPS,
  type FurnitureGroup,
} from './furniture-groups.js';
import type { WalkableArea } from './world.js';

export const ROOM_HEIGHT_M = 2.55;
export const DOOR_WIDTH_M = 1.1;
export const DOOR_HEIGHT_M = 2.05;
/** Minimum obstacle-free distance on each side of a doorway. */
export const DOOR_CLEARANCE_M = 0.9;
/** Each room contains half the thickness of a shared wall. */
const HALF_WALL_M = 0.06;
/** Overlap between wall panels, which avoids cracks. */
const OVERLAP_M = 0.01;
export const PERSON_RADIUS_M = 0.3;

export interface Doorway {
  /** Center of the doorway, on the room boundary. */
  readonly centerM: readonly [xM: number, yM: number];
  /** The axis normal to the doorway, and the sign of the outward direction along it. */
  readonly axis: 0 | 1;
  readonly outwardSign: number;
}

export interface RoomPlan {
  readonly bounds: Bounds;
  readonly doorways: readonly Doorway[];
  readonly seed: number;
}

/** Viewed from inside the room, each wall's x axis points right. */
function getWalls(room: SceneBuilder, { bounds: { min, max }, doorways }: RoomPlan) {
  return [0, 1, 2, 3].map((side) => {
    const [axis, outwardSign, rightward] = [
      [1, 1, 1],
      [0, -1, 1],
      [1, -1, -1],
      [0, 1, -1],
    ][side];
    const center = [0, 1].map((k) =>
      k === axis ? (outwardSign > 0 ? max : min)[k] - outwardSign * HALF_WALL_M : (min[k] + max[k]) / 2,
    );
    const doorway = doorways.find((door) => door.axis === axis && door.outwardSign === outwardSign);
    return {
      builder: room.withPose([center[0], center[1], 0], 90 * side),
      lengthM: max[1 - axis] - min[1 - axis] - 2 * HALF_WALL_M,
      doorX: doorway && rightward * (doorway.centerM[1 - axis] - center[1 - axis]),
      getFootprint: (x: number, widthM: number, depthM: number): Footprint => ({
        center: center.map((value, k) => value + (k === axis ? (-outwardSign * depthM) / 2 : rightward * x)),
        halfExtents: axis === 0 ? [depthM / 2, widthM / 2] : [widthM / 2, depthM / 2],
      }),
    };
  });
}

function buildWall({ builder, lengthM, doorX }: ReturnType<typeof getWalls>[number], paint: Material): void {
  const wall = builder.withLabel('wall');
  const addWallSegment = (fromX: number, toX: number) => {
    wall.addBox(WHITE_PAINT, [(fromX + toX) / 2, 0, 0], [toX - fromX, 0.028, 0.1]);
    wall.addPanel(paint, [(fromX + toX) / 2, 0, -OVERLAP_M], toX - fromX, ROOM_HEIGHT_M + 2 * OVERLAP_M);
  };
  const endX = lengthM / 2 + OVERLAP_M;
  if (doorX === undefined) return addWallSegment(-endX, endX);
  const [barM, depthM] = [0.08, HALF_WALL_M + 0.03];
  const frame = builder.withLabel('door').withPose([doorX, HALF_WALL_M + 0.001 - depthM / 2, 0]);
  for (const side of [-1, 1])
    frame.addBox(
      WHITE_PAINT,
      [(side * (DOOR_WIDTH_M + barM)) / 2, 0, -OVERLAP_M],
      [barM, depthM, DOOR_HEIGHT_M + 2 * OVERLAP_M],
    );
  frame.addBox(WHITE_PAINT, [0, 0, DOOR_HEIGHT_M], [DOOR_WIDTH_M + 2 * barM, depthM + 0.004, barM]);
  const gapM = DOOR_WIDTH_M + barM;
  addWallSegment(-endX, doorX - gapM / 2);
  addWallSegment(doorX + gapM / 2, endX);
  wall.addPanel(paint, [doorX, 0, DOOR_HEIGHT_M + OVERLAP_M], gapM + OVERLAP_M, ROOM_HEIGHT_M - DOOR_HEIGHT_M);
}

/** Furniture is placed outside `reservedAreas`. */
export function buildRoomScene(
  plan: RoomPlan,
  reservedAreas: readonly Footprint[] = [],
): { scene: SceneGeometry; isFree: WalkableArea['isFree'] } {
  const { min, max } = plan.bounds;
  const random = createSeededRandom(plan.seed);
  const scene: SceneGeometry = { grids: [], lights: [] };
  const room = new SceneBuilder(scene);
  const walls = getWalls(room, plan);
  const doorClearances = walls.flatMap(({ doorX, getFootprint }) =>
    doorX === undefined ? [] : getFootprint(doorX, DOOR_WIDTH_M + 0.3, DOOR_CLEARANCE_M + 0.6),
  );
  const furniture: Footprint[] = [];
  const placeGroup = (group: FurnitureGroup) => {
    for (let attempt = 0; attempt < 25; attempt++) {
      const wall = pickRandomItem(walls, random);
      const x = (random() - 0.5) * (wall.lengthM - group.widthM);
      const footprint = wall.getFootprint(x, group.widthM, group.depthM);
      if ([...doorClearances, ...reservedAreas, ...furniture].some((other) => hasOverlap(footprint, other))) continue;
      furniture.push(footprint);
      return group.build(wall.builder.withPose([x, 0, 0]), random);
    }
  };
  for (const group of LARGE_FURNITURE_GROUPS) if (random() < 0.65) placeGroup(group);
  for (const chance of [0.8, 0.3]) for (const group of SMALL_FURNITURE_GROUPS) if (random() < chance) placeGroup(group);
  for (let count = 0; count < 4; count++) placeGroup(PICTURE_GROUP);
  addCeilingLamp(room.withPose([(min[0] + max[0]) / 2, (min[1] + max[1]) / 2, ROOM_HEIGHT_M]));

  const paint = createPlasterMaterial(sampleRandomColor(218, 6 + 14 * random(), random));
  for (const wall of walls) buildWall(wall, paint);
  const [xs, ys] = [0, 1].map((axis) => createSteppedRange(min[axis] - 0.001, max[axis] + 0.001));
  const tone = 0.7 + 0.4 * random();
  const flooring: Material = {
    texture: 'boards',
    tint: [204 * tone, (150 + 25 * random()) * tone, 118 * tone],
    tileM: [2.4, 0.9],
  };
  room.withLabel('floor').addGrid(flooring, xs, ys, (x, y) => [x, y, 0]);
  room
    .withLabel('ceiling')
    .addGrid(createPlasterMaterial([255, 254, 250]), xs, ys, (x, y) => [x, min[1] + max[1] - y, ROOM_HEIGHT_M]);

  const marginM = HALF_WALL_M + PERSON_RADIUS_M;
  const isFree = (...center: number[]) =>
    center.every((value, k) => value > min[k] + marginM && value < max[k] - marginM) &&
    !furniture.some((other) => hasOverlap({ center, halfExtents: [PERSON_RADIUS_M, PERSON_RADIUS_M] }, other));
  return { scene, isFree };
}
