// A hall with identical rows of racks, whose cartons differ only slightly.
import type { Rgb } from '../../core/labels/labels.js';
import { addSlab, addWalls, createBuildingScene, type Building, type FloorPoint } from './building.js';
import type { Footprint } from './footprint.js';
import { createPlainMaterial, createPlasterMaterial, WHITE_PAINT } from './room/materials.js';
import { lerp } from './room/noise.js';
import { createSteppedRange, SceneBuilder } from './room/shapes.js';

const AISLE_COUNT = 4;
const BAYS_PER_ROW = 4;
const BAY_LENGTH_M = 2;
const ROW_LENGTH_M = BAYS_PER_ROW * BAY_LENGTH_M;
const RACK_DEPTH_M = 0.8;
const RACK_HEIGHT_M = 3;
const SHELF_HEIGHTS_M = [0.15, 1.05, 1.95];
const SHELF_THICKNESS_M = 0.08;
const HALL_HEIGHT_M = 5;
/** Distance from the ends of the rows to the route. */
const TURN_CLEARANCE_M = 1.5;
const COLUMN_SPACING_M = 2.5;
/** Columns and cartons stand within this distance of a wall. */
const WALL_MARGIN_M = 0.8;
const COLUMN_MATERIAL = createPlasterMaterial([176, 178, 180]);
const POST_MATERIAL = createPlainMaterial([38, 76, 160]);
const SHELF_MATERIAL = createPlainMaterial([224, 118, 30]);
const CARDBOARD_COLOR: Rgb = [196, 156, 108];

/** Adds a carton with a shipping label on the two sides that face ±y. The origin is the center of its bottom face. */
function addCarton(builder: SceneBuilder, random: () => number): void {
  const tone = lerp(0.9, 1.1, random());
  const material = createPlasterMaterial(CARDBOARD_COLOR.map((value) => tone * value) as unknown as Rgb);
  const carton = builder.withLabel('box');
  carton.addBox(material, [0, 0, 0], [0.62, 0.66, lerp(0.42, 0.62, random())]);
  for (const yawDeg of [0, 180])
    carton.withPose([0, 0, 0], yawDeg).addPanel(WHITE_PAINT, [-0.12, -0.333, 0.2], 0.2, 0.13);
}

/** Adds a row that extends along +x from the origin. */
function addRackRow(builder: SceneBuilder, random: () => number): void {
  const rack = builder.withLabel('shelves');
  for (let bay = 0; bay <= BAYS_PER_ROW; bay++)
    for (const side of [-1, 1])
      rack.addBox(POST_MATERIAL, [bay * BAY_LENGTH_M, (side * RACK_DEPTH_M) / 2, 0], [0.08, 0.08, RACK_HEIGHT_M]);
  for (const heightM of SHELF_HEIGHTS_M) {
    rack.addBox(SHELF_MATERIAL, [ROW_LENGTH_M / 2, 0, heightM], [ROW_LENGTH_M, RACK_DEPTH_M, SHELF_THICKNESS_M]);
    for (let slot = 0; slot < 2 * BAYS_PER_ROW; slot++) {
      const xM = ((slot + 0.5) * BAY_LENGTH_M) / 2 + lerp(-0.04, 0.04, random());
      if (random() < 0.88) addCarton(builder.withPose([xM, 0, heightM + SHELF_THICKNESS_M]), random);
    }
  }
}

/** Adds evenly spaced columns along a wall of `lengthM` that extends along +x and faces -y, and cartons between them. */
function furnishWall(builder: SceneBuilder, lengthM: number, random: () => number): void {
  const columnsM = createSteppedRange(0, lengthM, COLUMN_SPACING_M);
  for (const xM of columnsM.slice(1)) {
    builder.withLabel('otherstructure').addBox(COLUMN_MATERIAL, [xM, -0.15, 0], [0.3, 0.3, HALL_HEIGHT_M]);
    if (random() < 0.6)
      addCarton(builder.withPose([xM - lerp(0.7, 1.3, random()), -0.4, 0], lerp(-8, 8, random())), random);
  }
}

/** The aisles run along x. The route passes through each, in alternating directions, and returns along the row ends. */
export function generateWarehouse(random: () => number): Building {
  const scene = createBuildingScene();
  const builder = new SceneBuilder(scene);
  const aislePitchM = lerp(2.8, 3.4, random());
  const min: FloorPoint = [-lerp(6, 8, random()), -aislePitchM / 2 - lerp(2, 3, random())];
  const max: FloorPoint = [ROW_LENGTH_M + lerp(3.5, 5, random()), (AISLE_COUNT - 0.5) * aislePitchM + 2];
  const outline: FloorPoint[] = [min, [min[0], max[1]], max, [max[0], min[1]], min];
  addWalls(builder, createPlasterMaterial([222, 218, 208]), outline, HALL_HEIGHT_M);
  addSlab(builder, 'floor', createPlasterMaterial([158, 158, 154]), [min, max]);
  addSlab(builder, 'ceiling', createPlainMaterial([236, 236, 234]), [min, max], HALL_HEIGHT_M);

  const obstacles: Footprint[] = [];
  for (const [side, to] of outline.slice(1).entries()) {
    const from = outline[side];
    const halfExtents = [0, 1].map((axis) => Math.abs(to[axis] - from[axis]) / 2 || WALL_MARGIN_M);
    furnishWall(builder.withPose([...from, 0], 90 - 90 * side), 2 * Math.max(...halfExtents), random);
    obstacles.push({ center: [0, 1].map((axis) => (from[axis] + to[axis]) / 2), halfExtents });
  }
  for (let row = 0; row <= AISLE_COUNT; row++) {
    const yM = (row - 0.5) * aislePitchM;
    addRackRow(builder.withPose([0, yM, 0]), random);
    obstacles.push({ center: [ROW_LENGTH_M / 2, yM], halfExtents: [ROW_LENGTH_M / 2, RACK_DEPTH_M / 2] });
  }

  const [nearEndM, farEndM, returnLaneM] = [-TURN_CLEARANCE_M, ROW_LENGTH_M + TURN_CLEARANCE_M, -4];
  const route: FloorPoint[] = [[-2.5, 0]];
  for (let aisle = 0; aisle < AISLE_COUNT; aisle++) {
    const yM = aisle * aislePitchM;
    for (const xM of [-3, 1, 5, 9]) builder.addLight([xM, yM, HALL_HEIGHT_M - 0.6], [3.4, 3.4, 3.2], 0.5);
    if (aisle === AISLE_COUNT - 1) route.push([returnLaneM, yM], [returnLaneM, 0]);
    else for (const cornerYM of [yM, yM + aislePitchM]) route.push([aisle % 2 === 0 ? farEndM : nearEndM, cornerYM]);
  }
  return { kind: 'simulated warehouse', scene, route, obstacles };
}
