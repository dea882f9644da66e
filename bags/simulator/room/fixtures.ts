// Wall-mounted fixtures and small objects. Each faces -y, with the wall at y = 0.
import type { Rgb } from '../../../core/labels/labels.js';
import {
  BLACK_PLASTIC,
  BRASS,
  createClothMaterial,
  createPlainMaterial,
  createPrintMaterial,
  STEEL,
  WHITE_PAINT,
} from './materials.js';
import { sampleValueNoise } from './noise.js';
import { createSteppedRange, type SceneBuilder, type Material } from './shapes.js';

const LAMPSHADE: Material = { ...createClothMaterial([255, 240, 206]), isEmissive: true };

/** Adds four bars around an opening whose lower edge is centered at the origin. */
function addFrame(
  builder: SceneBuilder,
  material: Material,
  widthM: number,
  heightM: number,
  barM: number,
  depthM: number,
): void {
  for (const side of [-1, 1])
    builder.addBox(material, [(side * (widthM + barM)) / 2, -depthM / 2, 0], [barM, depthM, heightM]);
  for (const z of [-barM, heightM]) builder.addBox(material, [0, -depthM / 2, z], [widthM + 2 * barM, depthM, barM]);
}

export function addPicture(
  builder: SceneBuilder,
  subject: Material,
  frame: Material,
  widthM: number,
  heightM: number,
): void {
  const pictureBuilder = builder.withLabel('picture');
  pictureBuilder.addPanel(subject, [0, -0.018, 0.05], widthM - 0.1, heightM - 0.1);
  pictureBuilder.addPanel(WHITE_PAINT, [0, -0.016, 0], widthM, heightM);
  addFrame(pictureBuilder, frame, widthM, heightM, 0.03, 0.03);
}

function addCurtain(builder: SceneBuilder, material: Material, widthM: number, heightM: number, phase: number): void {
  builder.addGrid(
    material,
    createSteppedRange(-widthM / 2, widthM / 2, 0.014),
    createSteppedRange(0.06, heightM, 0.2),
    (x, z) => {
      const slack = 1 - z / heightM;
      const fold = Math.sin(50 * x + 5 * (0.4 + slack) * sampleValueNoise(x + phase, z / 8, 4));
      return [x * (1 + 0.08 * slack), -0.14 + (0.028 + 0.018 * slack) * fold, z];
    },
  );
}

export function addCurtainedWindow(builder: SceneBuilder, fabric: Material): void {
  const [widthM, heightM, sillM, railM] = [1.4, 1.25, 0.9, 2.32];
  for (const side of [-1, 1])
    addCurtain(builder.withLabel('curtain').withPose([side * (widthM / 2 + 0.16), 0, 0]), fabric, 0.6, railM, side / 4);
  builder.withLabel('curtain').addBox(BLACK_PLASTIC, [0, -0.14, railM], [widthM + 1.05, 0.022, 0.022]);

  const window = builder.withLabel('window').withPose([0, 0, sillM]);
  for (const side of [-1, 1]) {
    const sash = window.withPose([(side * widthM) / 4, 0, 0.04]);
    addFrame(sash, WHITE_PAINT, widthM / 2 - 0.08, heightM - 0.08, 0.04, 0.03);
    sash.addBox(WHITE_PAINT, [0, -0.012, 0], [0.02, 0.02, heightM - 0.08]);
    for (const z of [0.38, 0.77]) sash.addBox(WHITE_PAINT, [0, -0.011, z], [widthM / 2 - 0.08, 0.02, 0.02]);
    window.addLight([(side * widthM) / 4, -0.35, 0.7], [0.85, 0.92, 1.02], 0.5);
  }
  addFrame(window, WHITE_PAINT, widthM, heightM, 0.07, 0.045);
  window.addBox(WHITE_PAINT, [0, -0.045, -0.035], [widthM + 0.2, 0.09, 0.03]);
  window.addPanel({ ...createPrintMaterial('outdoors'), isEmissive: true }, [0, -0.006, 0], widthM, heightM);
}

export function addDoor(builder: SceneBuilder): void {
  const doorBuilder = builder.withLabel('door');
  doorBuilder.addBox(STEEL, [0.3, -0.075, 1.01], [0.13, 0.016, 0.02]);
  doorBuilder.addBox(STEEL, [0.35, -0.045, 0.995], [0.045, 0.05, 0.05], { radiusM: 0.02 });
  for (const x of [-0.175, 0.175]) {
    for (const [z, heightM] of [
      [0.2, 0.62],
      [1.02, 0.84],
    ]) {
      addFrame(doorBuilder.withPose([x, -0.02, z]), createPlainMaterial([216, 213, 206]), 0.2, heightM, 0.018, 0.008);
    }
  }
  doorBuilder.addPanel(WHITE_PAINT, [0, -0.02, 0.012], 0.82, 2.015);
  doorBuilder.addPanel(createPlainMaterial([60, 56, 52]), [0, -0.016, 0], 0.84, 2.035);
  addFrame(doorBuilder, WHITE_PAINT, 0.84, 2.035, 0.08, 0.035);
  builder.withLabel('otherstructure').addBox(WHITE_PAINT, [0.66, -0.006, 1.12], [0.08, 0.012, 0.12]);
}

export function addTelevision(builder: SceneBuilder): void {
  const televisionBuilder = builder.withLabel('television');
  televisionBuilder.addPanel({ texture: 'screen', tint: [52, 55, 62] }, [0, -0.023, 0.12], 1.02, 0.58);
  televisionBuilder.addBox(BLACK_PLASTIC, [0, 0, 0.08], [1.09, 0.04, 0.655], { radiusM: 0.008 });
  televisionBuilder.addBox(STEEL, [0, -0.021, 0.093], [0.06, 0.004, 0.01]);
  televisionBuilder.addBox(BLACK_PLASTIC, [0, 0.01, 0], [0.12, 0.03, 0.1]);
  televisionBuilder.addBox(BLACK_PLASTIC, [0, 0, 0], [0.48, 0.22, 0.018], { radiusM: 0.008 });
}

function addLampshade(lamp: SceneBuilder, z: number, radiusM: number, heightM: number): void {
  const profile: [number, number][] = [
    [radiusM, 0],
    [0.68 * radiusM, heightM],
  ];
  lamp.addLathe(LAMPSHADE, [0, 0, z], profile);
  lamp.addLathe({ ...LAMPSHADE, tint: [255, 255, 240] }, [0, 0, z], profile.toReversed());
  lamp.addLight([0, 0, z + heightM / 2], [0.15, 0.105, 0.055], radiusM);
}

export function addVase(builder: SceneBuilder, tint: Rgb): void {
  builder.addLathe(
    createPlainMaterial(tint),
    [0, 0, 0],
    [
      [0.045, 0],
      [0.075, 0.05],
      [0.082, 0.1],
      [0.06, 0.16],
      [0.028, 0.21],
      [0.034, 0.25],
      [0, 0.24],
    ],
  );
}

export function addTableLamp(builder: SceneBuilder): void {
  addVase(builder.withLabel('lamp'), [206, 214, 212]);
  addLampshade(builder.withLabel('lamp'), 0.25, 0.16, 0.22);
}

export function addFloorLamp(builder: SceneBuilder): void {
  const lamp = builder.withLabel('lamp');
  lamp.addLathe(
    BRASS,
    [0, 0, 0],
    [
      [0.14, 0],
      [0.14, 0.02],
      [0.013, 0.04],
      [0.013, 0.1],
      [0.013, 1.45],
    ],
  );
  addLampshade(lamp, 1.35, 0.22, 0.3);
}

/** The origin is the attachment point on the ceiling. */
export function addCeilingLamp(builder: SceneBuilder): void {
  builder.withLabel('lamp').addLathe(
    LAMPSHADE,
    [0, 0, -0.12],
    [
      [0, 0],
      [0.1, 0.015],
      [0.18, 0.06],
      [0.21, 0.12],
    ],
  );
  builder.addLight([0, 0, -0.3], [3.1, 2.9, 2.55], 0.3);
}

export function addPlant(builder: SceneBuilder, sizeM: number, random: () => number): void {
  const plantBuilder = builder.withLabel('otherprop');
  const potProfile: [number, number][] = [
    [0.12, 0],
    [0.17, 0.3],
    [0.15, 0.3],
    [0, 0.26],
  ];
  plantBuilder.addLathe(
    createPlainMaterial([186, 112, 80]),
    [0, 0, 0],
    potProfile.map(([radius, height]) => [radius * sizeM, height * sizeM]),
  );
  for (let leaf = 0; leaf < 26; leaf++) {
    const lengthM = sizeM * (0.45 + 0.45 * random());
    const droop = 0.15 + 0.4 * random();
    const green = createPlainMaterial([48 + 30 * random(), 98 + 40 * random(), 48]);
    for (const side of [1, -1]) {
      plantBuilder
        .withPose([0, 0, 0.26 * sizeM], 137.5 * leaf)
        .addGrid(green, [-1, 1], createSteppedRange(0, 1, 0.17), (across, along) => [
          side * across * 0.04 * sizeM * (0.1 + Math.sin(Math.PI * along ** 1.5)),
          -lengthM * droop * along ** 2,
          lengthM * (along - droop * along ** 3),
        ]);
    }
  }
}
