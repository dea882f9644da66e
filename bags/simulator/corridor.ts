// Three bare corridors that form a ring with a hall.
import { addSlab, addWalls, createBuildingScene, type Building, type FloorPoint } from './building.js';
import type { Footprint } from './footprint.js';
import { PICTURE_GROUP, sampleRandomColor, SMALL_FURNITURE_GROUPS } from './furniture-groups.js';
import { createPlainMaterial } from './room/materials.js';
import { lerp } from './room/noise.js';
import { SceneBuilder } from './room/shapes.js';

const CORRIDOR_HEIGHT_M = 2.5;
const HALL_HEIGHT_M = 4;
/** Distance that the hall extends beyond the center line of each corridor. */
const HALL_MARGIN_M = 3.5;

const createFootprint = (min: FloorPoint, max: FloorPoint): Footprint => ({
  center: [0, 1].map((axis) => (min[axis] + max[axis]) / 2),
  halfExtents: [0, 1].map((axis) => (max[axis] - min[axis]) / 2),
});

/**
 * The hall is at negative x. The first corridor follows the x axis from the origin. There is no texture and no point
 * light, so neither depth nor color varies along a corridor.
 */
export function generateCorridors(random: () => number): Building {
  const scene = createBuildingScene();
  const builder = new SceneBuilder(scene);
  const [lengthM, spacingM, halfWidthM] = [lerp(15, 18, random()), lerp(6, 8, random()), lerp(0.9, 1.2, random())];
  const hallMin: FloorPoint = [-lerp(13, 16, random()), -HALL_MARGIN_M];
  const hallMax: FloorPoint = [0, spacingM + HALL_MARGIN_M];
  const [outerX, outerMinY, outerMaxY] = [lengthM + halfWidthM, -halfWidthM, spacingM + halfWidthM];
  const [innerX, innerMinY, innerMaxY] = [lengthM - halfWidthM, halfWidthM, spacingM - halfWidthM];

  const paint = createPlainMaterial(sampleRandomColor(232, 10, random));
  const addCorridorWalls = (xM: number, fromYM: number, toYM: number) =>
    addWalls(
      builder,
      paint,
      [
        [0, fromYM],
        [xM, fromYM],
        [xM, toYM],
        [0, toYM],
      ],
      CORRIDOR_HEIGHT_M,
    );
  addCorridorWalls(outerX, outerMaxY, outerMinY);
  addCorridorWalls(innerX, innerMinY, innerMaxY);
  const hallCorners: FloorPoint[] = [[0, hallMin[1]], hallMin, [hallMin[0], hallMax[1]], hallMax];
  addWalls(builder, paint, [[0, outerMinY], ...hallCorners, [0, outerMaxY]], HALL_HEIGHT_M);
  // The hall's wall between the two openings, and the lintel above each.
  const addEndWall = (fromYM: number, toYM: number, bottomM: number) =>
    addWalls(
      builder,
      paint,
      [
        [0, fromYM],
        [0, toYM],
      ],
      HALL_HEIGHT_M,
      bottomM,
    );
  addEndWall(innerMaxY, innerMinY, 0);
  for (const yM of [0, spacingM]) addEndWall(yM + halfWidthM, yM - halfWidthM, CORRIDOR_HEIGHT_M);

  const ceilingPaint = createPlainMaterial([250, 250, 246]);
  addSlab(builder, 'floor', createPlainMaterial(sampleRandomColor(150, 12, random)), [hallMin, [outerX, hallMax[1]]]);
  addSlab(builder, 'ceiling', ceilingPaint, [hallMin, hallMax], HALL_HEIGHT_M);
  addSlab(
    builder,
    'ceiling',
    ceilingPaint,
    [
      [0, outerMinY],
      [outerX, outerMaxY],
    ],
    CORRIDOR_HEIGHT_M,
  );

  // The only landmarks flank the first opening, where the route starts and ends, so that the ring can be closed.
  for (const side of [-1, 1]) {
    const [group] = SMALL_FURNITURE_GROUPS.slice(Math.floor(3 * random()));
    group.build(builder.withPose([0, side * (halfWidthM + 0.2 + group.widthM / 2), 0], -90), random);
  }
  PICTURE_GROUP.build(builder.withPose([0, spacingM / 2, 0], -90), random);

  const furnitureDepthM = 0.5;
  const obstacles = [
    createFootprint([-furnitureDepthM, innerMinY], [innerX, innerMaxY]),
    createFootprint([-furnitureDepthM, hallMin[1]], [outerX, outerMinY]),
    createFootprint([0, outerMaxY], [outerX, hallMax[1]]),
  ];
  const route: FloorPoint[] = [
    [-4, 0],
    [lengthM, 0],
    [lengthM, spacingM],
    [-5.5, spacingM],
    [-5.5, 0],
  ];
  return { kind: 'simulated ring of corridors', scene, route, obstacles };
}
