import type { Rgb } from '../../../core/labels/labels.js';
import {
  addCeilingLamp,
  addCurtainedWindow,
  addDoor,
  addFloorLamp,
  addPicture,
  addPlant,
  addTableLamp,
  addTelevision,
  addVase,
} from './fixtures.js';
import { addBed, addBookcase, addChair, addDrawers, addSofa, addBookStack, addTable } from './furniture.js';
import {
  BLACK_PLASTIC,
  CHERRY,
  createClothMaterial,
  OAK,
  createPlasterMaterial,
  createPrintMaterial,
  WALNUT,
  WHITE_PAINT,
} from './materials.js';
import { SceneBuilder, createSteppedRange } from './shapes.js';

const WIDTH_M = 5.6;
const DEPTH_M = 4.8;
const HEIGHT_M = 2.55;

const COLOR_SCHEMES: Record<'wall' | 'sofa' | 'cover' | 'curtain' | 'cushion', Rgb>[] = [
  {
    wall: [212, 220, 214],
    sofa: [156, 110, 82],
    cover: [226, 196, 150],
    curtain: [112, 134, 128],
    cushion: [226, 214, 190],
  },
  {
    wall: [232, 222, 202],
    sofa: [104, 124, 140],
    cover: [150, 176, 212],
    curtain: [176, 96, 76],
    cushion: [226, 178, 92],
  },
  {
    wall: [214, 218, 228],
    sofa: [124, 134, 104],
    cover: [214, 148, 140],
    curtain: [206, 186, 150],
    cushion: [190, 104, 80],
  },
];

/**
 * Furnishes a room whose floor is centered at the builder's origin. The seed selects colors, books and small offsets.
 */
export function furnishRoom(room: SceneBuilder, seed: number, random: () => number): void {
  const scheme = COLOR_SCHEMES.at(seed % COLOR_SCHEMES.length)!;
  const sampleJitter = (size: number) => size * (2 * random() - 1);
  // Viewed from inside the room, each wall's x axis points right.
  const north = room.withPose([0, DEPTH_M / 2, 0]);
  const west = room.withPose([-WIDTH_M / 2, 0, 0], 90);
  const south = room.withPose([0, -DEPTH_M / 2, 0], 180);
  const east = room.withPose([WIDTH_M / 2, 0, 0], -90);

  const bedArea = east.withPose([-1.02, 0, 0]);
  addBed(bedArea, CHERRY, createClothMaterial(scheme.cover, 'quilt'));
  addPicture(bedArea.withPose([0, 0, 1.35]), createPrintMaterial('lake'), WALNUT, 1, 0.58);
  for (const x of [-1.12, 1.14]) {
    addDrawers(bedArea.withPose([x, 0, 0]).withLabel('night stand'), CHERRY, [0.44, 0.38, 0.56], 1, 2);
    addTableLamp(bedArea.withPose([x, -0.22, 0.56]));
  }
  addDoor(east.withPose([1.55, 0, 0]));

  const sofaArea = north.withPose([-1.15 + sampleJitter(0.05), 0, 0]);
  addSofa(sofaArea.withLabel('sofa'), createClothMaterial(scheme.sofa), WALNUT, 3);
  sofaArea
    .withLabel('pillow')
    .withPose([-0.68, -0.6, 0.46], 28, -22)
    .addPillow(createClothMaterial(scheme.cushion, 'stripes'), 0.4, 0.4, 0.15);
  addPicture(sofaArea.withPose([-0.45, 0, 1.22]), createPrintMaterial('poppies'), BLACK_PLASTIC, 0.52, 0.64);
  addPicture(sofaArea.withPose([0.38, 0, 1.26]), createPrintMaterial('sunset'), BLACK_PLASTIC, 0.76, 0.54);
  const coffeeTable = sofaArea.withPose([0, -1.55, 0.012], sampleJitter(4));
  addTable(coffeeTable, OAK, 1.05, 0.6, 0.48);
  addBookStack(coffeeTable.withPose([0.22, 0, 0.48]), random);
  sofaArea.withLabel('floor mat').addBox(createPrintMaterial('rug'), [0, -1.65, 0], [2.1, 1.45, 0.012]);
  addFloorLamp(north.withPose([-2.53, -0.3, 0]));
  addPlant(north.withPose([0.45, -0.35, 0]), 1.1, random);
  addPicture(north.withPose([1.45, 0, 1.3]), createPrintMaterial('sunset'), OAK, 0.5, 0.6);

  addCurtainedWindow(west.withPose([-0.1, 0, 0]), createClothMaterial(scheme.curtain));
  const diningArea = west.withPose([-1.05, -0.95, 0], sampleJitter(3));
  addTable(diningArea, CHERRY, 1.2, 0.8, 0.75);
  addPlant(diningArea.withPose([0.05, 0.05, 0.75]), 0.36, random);
  const seat = createClothMaterial([196, 180, 150]);
  addChair(diningArea.withPose([0.78, 0, 0], -90 + sampleJitter(15)), CHERRY, seat);
  addChair(diningArea.withPose([-0.72, 0, 0], 90 + sampleJitter(10)), CHERRY, seat);
  addChair(diningArea.withPose([0.05, -0.52, 0], 180 + sampleJitter(15)), CHERRY, seat);

  const televisionArea = south.withPose([0.4, 0, 0]);
  addDrawers(televisionArea.withLabel('cabinet'), WALNUT, [1.5, 0.42, 0.6], 3, 2);
  addTelevision(televisionArea.withPose([0, -0.24, 0.6]));
  addBookcase(south.withPose([-1.0, 0, 0]), OAK, 0.85, random);
  addDrawers(south.withPose([-2.1, 0, 0]).withLabel('dresser'), OAK, [0.95, 0.42, 0.92], 1, 4);
  addVase(south.withPose([-2.3, -0.24, 0.92]).withLabel('otherprop'), [60, 96, 140]);
  addPicture(south.withPose([-2.05, 0, 1.35]), createPrintMaterial('poppies'), WALNUT, 0.42, 0.5);
  addPicture(south.withPose([1.95, 0, 1.25]), createPrintMaterial('lake'), BLACK_PLASTIC, 0.7, 0.5);
  addCeilingLamp(room.withPose([0, 0, HEIGHT_M]));

  // Walls, floor and ceiling are added last, so that occluded fragments fail the depth test before shading. They
  // overlap to avoid cracks.
  for (const wall of [north, west, south, east]) {
    const lengthM = (wall === north || wall === south ? WIDTH_M : DEPTH_M) + 0.02;
    wall.withLabel('wall').addBox(WHITE_PAINT, [0, 0, 0], [lengthM, 0.028, 0.1]);
    wall.withLabel('wall').addPanel(createPlasterMaterial(scheme.wall), [0, 0, -0.01], lengthM, HEIGHT_M + 0.02);
  }
  const [xs, ys] = [WIDTH_M, DEPTH_M].map((lengthM) => createSteppedRange(-lengthM / 2 - 0.01, lengthM / 2 + 0.01));
  room
    .withLabel('floor')
    .addGrid({ texture: 'boards', tint: [204, 160, 114], tileM: [2.4, 0.9] }, xs, ys, (x, y) => [x, y, 0]);
  room.withLabel('ceiling').addGrid(createPlasterMaterial([255, 254, 250]), xs, ys, (x, y) => [x, -y, HEIGHT_M]);
}
