// Furniture groups that are placed against a wall, with colors sampled per room.
import type { Rgb } from '../../core/labels/labels.js';
import {
  addCurtainedWindow,
  addFloorLamp,
  addPicture,
  addPlant,
  addTableLamp,
  addTelevision,
  addVase,
} from './room/fixtures.js';
import { addBed, addBookcase, addChair, addDrawers, addSofa, addBookStack, addTable } from './room/furniture.js';
import {
  BLACK_PLASTIC,
  CHERRY,
  createClothMaterial,
  OAK,
  createPrintMaterial,
  WALNUT,
  WHITE_PAINT,
} from './room/materials.js';
import type { SceneBuilder, Material } from './room/shapes.js';

export interface FurnitureGroup {
  readonly widthM: number;
  readonly depthM: number;
  /** The wall is at y = 0, and the room is on the -y side. */
  build(builder: SceneBuilder, random: () => number): void;
}

export const pickRandomItem = <Item>(items: readonly Item[], random: () => number): Item =>
  items[Math.floor(random() * items.length)];

/** Returns a color of random hue, with mean channel value `level` and amplitude `spread`. */
export function sampleRandomColor(level: number, spread: number, random: () => number): Rgb {
  const hue = 2 * Math.PI * random();
  const getChannel = (third: number) => level + spread * Math.cos(hue + (2 * Math.PI * third) / 3);
  return [getChannel(0), getChannel(1), getChannel(2)];
}

const sampleWoodMaterial = (random: () => number) => pickRandomItem([OAK, CHERRY, WALNUT], random);
const sampleClothMaterial = (random: () => number) =>
  createClothMaterial(
    sampleRandomColor(120 + 70 * random(), 32, random),
    pickRandomItem(['fabric', 'fabric', 'quilt', 'stripes'], random),
  );

/**
 * Adds a random, possibly mirrored crop of one of a few textures, so that pictures are similar but rarely identical.
 */
function addRandomPicture(builder: SceneBuilder, random: () => number): void {
  const from = 0.4 * random();
  const strip = pickRandomItem<Material['strip']>(
    [
      [from, from + 0.6],
      [from + 0.6, from],
    ],
    random,
  );
  const texture = pickRandomItem(['lake', 'sunset', 'poppies', 'outdoors', 'rug', 'quilt'] as const, random);
  const frame = pickRandomItem([BLACK_PLASTIC, WALNUT, OAK], random);
  const [widthM, heightM] = [0.45 + 0.35 * random(), 0.45 + 0.25 * random()];
  addPicture(
    builder.withPose([0, 0, 1.25 + 0.15 * random()]),
    { texture, strip, tint: sampleRandomColor(228, 27, random) },
    frame,
    widthM,
    heightM,
  );
}

export const LARGE_FURNITURE_GROUPS: FurnitureGroup[] = [
  {
    widthM: 2.8,
    depthM: 2.2,
    build(builder, random) {
      const wood = sampleWoodMaterial(random);
      addBed(builder, wood, sampleClothMaterial(random));
      addRandomPicture(builder, random);
      for (const x of [-1.12, 1.14]) {
        addDrawers(builder.withPose([x, 0, 0]).withLabel('night stand'), wood, [0.44, 0.38, 0.56], 1, 2);
        if (random() < 0.7) addTableLamp(builder.withPose([x, -0.22, 0.56]));
      }
    },
  },
  {
    widthM: 2.3,
    depthM: 1.95,
    build(builder, random) {
      addSofa(builder.withLabel('sofa'), sampleClothMaterial(random), WALNUT, pickRandomItem([2, 3], random));
      builder
        .withLabel('pillow')
        .withPose([-0.38, -0.6, 0.46], 28, -22)
        .addPillow(sampleClothMaterial(random), 0.4, 0.4, 0.15);
      for (const x of [-0.5, 0.5]) addRandomPicture(builder.withPose([x, 0, 0]), random);
      const coffeeTable = builder.withPose([0, -1.55, 0.012], 10 * random() - 5);
      addTable(coffeeTable, sampleWoodMaterial(random), 1.05, 0.6, 0.48);
      addBookStack(coffeeTable.withPose([0.5 * random() - 0.25, 0, 0.48]), random);
      builder
        .withLabel('floor mat')
        .addBox(
          { ...createPrintMaterial('rug'), tint: sampleRandomColor(220, 35, random) },
          [0, -1.45, 0],
          [1.9, 1, 0.012],
        );
    },
  },
  {
    widthM: 2.5,
    depthM: 1.8,
    build(builder, random) {
      const [wood, seat] = [sampleWoodMaterial(random), sampleClothMaterial(random)];
      addCurtainedWindow(builder, sampleClothMaterial(random));
      const diningArea = builder.withPose([0, -0.9, 0], 8 * random() - 4);
      addTable(diningArea, wood, 1.2, 0.8, 0.75);
      addPlant(diningArea.withPose([0.05, 0.05, 0.75]), 0.36, random);
      for (const yawDeg of [0, 90, 180])
        addChair(
          diningArea.withPose([0, 0, 0], yawDeg).withPose([yawDeg === 90 ? -0.55 : -0.75, 0, 0], 75 + 30 * random()),
          wood,
          seat,
        );
    },
  },
  {
    widthM: 1.7,
    depthM: 1.25,
    build(builder, random) {
      const wood = sampleWoodMaterial(random);
      addTable(builder.withPose([0, -0.38, 0]), wood, 1.5, 0.7, 0.75);
      addChair(builder.withPose([0.1, -0.9, 0], 160 + 40 * random()), wood, sampleClothMaterial(random));
      addTableLamp(builder.withPose([-0.55, -0.25, 0.75]));
      addBookStack(builder.withPose([0.4, -0.35, 0.75]), random);
      addRandomPicture(builder.withPose([0.2, 0, 0]), random);
    },
  },
];

export const SMALL_FURNITURE_GROUPS: FurnitureGroup[] = [
  {
    widthM: 1.6,
    depthM: 0.5,
    build(builder, random) {
      addDrawers(builder.withLabel('cabinet'), sampleWoodMaterial(random), [1.5, 0.42, 0.6], 3, 2);
      addTelevision(builder.withPose([0, -0.24, 0.6]));
    },
  },
  {
    widthM: 1,
    depthM: 0.4,
    build: (builder, random) => addBookcase(builder, sampleWoodMaterial(random), 0.85, random),
  },
  {
    widthM: 1.1,
    depthM: 0.5,
    build(builder, random) {
      addDrawers(
        builder.withLabel('dresser'),
        pickRandomItem([OAK, CHERRY, WHITE_PAINT], random),
        [0.95, 0.42, 0.92],
        1,
        4,
      );
      addVase(
        builder.withPose([0.6 * random() - 0.3, -0.24, 0.92]).withLabel('otherprop'),
        sampleRandomColor(120, 60, random),
      );
      addRandomPicture(builder, random);
    },
  },
  {
    widthM: 0.8,
    depthM: 0.8,
    build: (builder, random) => addPlant(builder.withPose([0, -0.42, 0]), 0.8 + 0.3 * random(), random),
  },
  { widthM: 0.55, depthM: 0.55, build: (builder) => addFloorLamp(builder.withPose([0, -0.3, 0])) },
];

export const PICTURE_GROUP: FurnitureGroup = { widthM: 1, depthM: 0.04, build: addRandomPicture };
