// Each item is placed at its builder's origin and faces -y. Items that stand against a wall have their back at y = 0.
import { BRASS, createClothMaterial, LINEN, createPlainMaterial } from './materials.js';
import { sampleValueNoise, smoothStep } from './noise.js';
import { createSteppedRange, type SceneBuilder, type Material } from './shapes.js';

const SIDES = [-1, 1];
const BEVEL = { radiusM: 0.008 };

function addLegs(
  builder: SceneBuilder,
  material: Material,
  spanX: number,
  spanY: number,
  heightM: number,
  thicknessM: number,
): void {
  for (const x of SIDES) {
    for (const y of SIDES)
      builder.addBox(material, [(x * spanX) / 2, (y * spanY) / 2, 0], [thicknessM, thicknessM, heightM]);
  }
}

/** Adds cloth over the top and sides of a mattress from `fromY` to `toY`, with folds on the sides and at the foot. */
function addBedCover(
  bedBuilder: SceneBuilder,
  material: Material,
  topM: number,
  dropM: number,
  fromY: number,
  toY: number,
): void {
  const [flatX, footY, bendM] = [0.71, -2.0, topM - 0.5];
  bedBuilder.addGrid(
    material,
    createSteppedRange(-flatX - dropM, flatX + dropM, 0.045),
    createSteppedRange(fromY, toY, 0.045),
    (x, y) => {
      const overX = Math.sign(x) * Math.max(0, Math.abs(x) - flatX);
      const overY = Math.min(0, y - footY);
      const overM = Math.hypot(overX, overY) + 1e-9;
      const angle = Math.min(overM / bendM, Math.PI / 2);
      const hangingM = overM - angle * bendM;
      const creaseM =
        0.03 * sampleValueNoise(0.5 * x + 0.3 * y, 0.5 * y, 8, 4) +
        0.016 * sampleValueNoise(0.5 * x, 0.5 * y - 0.4 * x, 8, 16);
      const foldM =
        smoothStep(0, 0.3, hangingM) *
        (0.04 + 0.09 * sampleValueNoise((x - overX + y - overY) / 2 + 0.1 * Math.atan2(overX, -overY), 0, 16));
      const outM = bendM * Math.sin(angle) + foldM;
      return [
        x - overX + (overX / overM) * outM,
        y - overY + (overY / overM) * outM,
        Math.max(0.03, 0.5 + (bendM + creaseM) * Math.cos(angle) - hangingM),
      ];
    },
  );
}

export function addBed(builder: SceneBuilder, frame: Material, cover: Material): void {
  const bedBuilder = builder.withLabel('bed');
  addBedCover(bedBuilder, LINEN, 0.615, 0.36, -0.9, -0.62);
  addBedCover(bedBuilder, cover, 0.6, 0.42, -2.42, -0.75);
  bedBuilder.addBox(LINEN, [0, -1.06, 0.3], [1.5, 1.98, 0.26], { radiusM: 0.06 });
  bedBuilder.addBox(frame, [0, -1.05, 0.14], [1.52, 2, 0.17]);
  addLegs(bedBuilder.withPose([0, -1.05, 0]), frame, 1.42, 1.9, 0.14, 0.07);
  bedBuilder.addBox(createClothMaterial([176, 164, 148]), [0, -0.06, 0], [1.62, 0.1, 1.02], {
    radiusM: 0.04,
    bulgeM: 0.02,
  });
  for (const side of SIDES)
    builder
      .withLabel('pillow')
      .withPose([0.37 * side, -0.52, 0.58], 2 * side, -56)
      .addPillow(LINEN, 0.7, 0.48, 0.2);
}

export function addSofa(builder: SceneBuilder, fabric: Material, feet: Material, seatCount: number): void {
  const seatM = 0.6;
  const widthM = seatCount * seatM;
  const rounding = { radiusM: 0.055, bulgeM: 0.03, wrinkleM: 0.006 };
  for (let seat = 0; seat < seatCount; seat++) {
    const x = (seat + 0.5) * seatM - widthM / 2;
    builder.addBox(fabric, [x, -0.6, 0.29], [seatM, 0.66, 0.15], rounding);
    builder.withPose([x, -0.35, 0.44], 0, -13).addBox(fabric, [0, 0, 0], [seatM, 0.17, 0.46], {
      ...rounding,
      radiusM: 0.075,
      bulgeM: 0.045,
    });
  }
  for (const side of SIDES) {
    builder.addBox(fabric, [side * (widthM / 2 + 0.1), -0.48, 0.07], [0.22, 0.88, 0.56], {
      radiusM: 0.09,
      bulgeM: 0.012,
    });
  }
  builder.addBox(fabric, [0, -0.48, 0.07], [widthM + 0.1, 0.84, 0.23], { radiusM: 0.025 });
  builder.addBox(fabric, [0, -0.13, 0.07], [widthM + 0.2, 0.2, 0.74], { radiusM: 0.07 });
  addLegs(builder.withPose([0, -0.48, 0]), feet, widthM + 0.2, 0.72, 0.08, 0.06);
}

export function addTable(
  builder: SceneBuilder,
  material: Material,
  widthM: number,
  depthM: number,
  heightM: number,
): void {
  const tableBuilder = builder.withLabel('table');
  tableBuilder.addBox(material, [0, 0, heightM - 0.035], [widthM, depthM, 0.035], BEVEL);
  tableBuilder.addBox(material, [0, 0, heightM - 0.11], [widthM - 0.13, depthM - 0.13, 0.075]);
  addLegs(tableBuilder, material, widthM - 0.16, depthM - 0.16, heightM - 0.035, 0.055);
}

export function addChair(builder: SceneBuilder, material: Material, seat: Material): void {
  const chairBuilder = builder.withLabel('chair');
  chairBuilder.addBox(seat, [0, -0.01, 0.44], [0.42, 0.41, 0.04], { radiusM: 0.018, bulgeM: 0.012 });
  chairBuilder.addBox(material, [0, 0, 0.39], [0.41, 0.41, 0.05]);
  addLegs(chairBuilder, material, 0.38, 0.38, 0.44, 0.038);
  const back = chairBuilder.withPose([0, 0.19, 0.43], 0, -8);
  for (const side of SIDES) {
    back.addBox(material, [0.19 * side, 0, 0], [0.038, 0.034, 0.52]);
    chairBuilder.addBox(material, [0.19 * side, 0, 0.17], [0.02, 0.36, 0.028]);
  }
  back.addBox(material, [0, 0, 0.43], [0.38, 0.024, 0.085]);
  back.addBox(material, [0, 0, 0.1], [0.38, 0.022, 0.04]);
  for (const x of [-0.1, 0, 0.1]) back.addBox(material, [x, 0, 0.14], [0.045, 0.014, 0.29]);
}

export function addDrawers(
  builder: SceneBuilder,
  material: Material,
  [widthM, depthM, heightM]: number[],
  columns: number,
  rows: number,
): void {
  const [drawerWidthM, drawerHeightM] = [(widthM - 0.04) / columns, (heightM - 0.14) / rows];
  for (let column = 0; column < columns; column++) {
    for (let row = 0; row < rows; row++) {
      const front = builder.withPose([
        (column + 0.5 - columns / 2) * drawerWidthM,
        -depthM - 0.02,
        0.105 + row * drawerHeightM,
      ]);
      front.addBox(BRASS, [0, -0.022, drawerHeightM / 2 - 0.012], [0.11, 0.022, 0.016]);
      front.addBox(material, [0, 0, 0], [drawerWidthM - 0.016, 0.022, drawerHeightM - 0.016]);
    }
  }
  const body = builder.withPose([0, -depthM / 2 - 0.02, 0]);
  body.addPanel(createPlainMaterial([34, 24, 18]), [0, -depthM / 2 - 0.002, 0.1], widthM - 0.044, heightM - 0.145);
  body.addBox(material, [0, -0.012, heightM - 0.03], [widthM + 0.04, depthM + 0.03, 0.03], BEVEL);
  body.addBox(material, [0, 0, 0.08], [widthM, depthM, heightM - 0.11]);
  addLegs(body, material, widthM - 0.06, depthM - 0.06, 0.08, 0.05);
}

function addBookRow(builder: SceneBuilder, fromX: number, toX: number, random: () => number): void {
  for (let x = fromX; x < toX - 0.05;) {
    const [thicknessM, heightM] = [0.022 + 0.028 * random(), 0.2 + 0.08 * random()];
    const spine = Math.floor(16 * random());
    const tone = 190 + 65 * random();
    const cover: Material = { texture: 'spines', tint: [tone, tone, tone], strip: [spine / 16, (spine + 1) / 16] };
    builder.addBox(cover, [x + thicknessM / 2, -0.2 - 0.025 * random(), 0], [thicknessM, 0.17, heightM]);
    x += thicknessM + 0.001;
  }
}

export function addBookStack(builder: SceneBuilder, random: () => number): void {
  for (let level = 0; level < 3; level++) {
    const book = builder.withLabel('books').withPose([0, 0, 0.03 * level], 30 * random());
    const cover = createClothMaterial([60 + 130 * random(), 60 + 50 * random(), 60 + 70 * random()]);
    book.addBox(LINEN, [0, 0, 0.003], [0.23, 0.16, 0.023]);
    book.addBox(cover, [0, 0, 0.026], [0.24, 0.17, 0.004]);
  }
}

export function addBookcase(builder: SceneBuilder, material: Material, widthM: number, random: () => number): void {
  const [shelfCount, spacingM] = [5, 0.35];
  const heightM = shelfCount * spacingM + 0.09;
  const frame = builder.withLabel('bookshelf');
  for (let shelf = 0; shelf <= shelfCount; shelf++) {
    const topM = 0.09 + shelf * spacingM;
    const freeM = 0.28 * random();
    const fromX = 0.03 - widthM / 2 + (shelf % 2) * freeM;
    if (shelf < shelfCount)
      addBookRow(builder.withLabel('books').withPose([0, 0, topM]), fromX, fromX + widthM - 0.05 - freeM, random);
    const thicknessM = shelf === 0 ? topM : 0.028;
    frame.addBox(material, [0, -0.17, topM - thicknessM], [widthM - 0.028, 0.3, thicknessM]);
  }
  for (const side of SIDES) frame.addBox(material, [(side * widthM) / 2, -0.175, 0], [0.03, 0.31, heightM + 0.002]);
  frame.addPanel(material, [0, -0.025, 0], widthM, heightM);
}
