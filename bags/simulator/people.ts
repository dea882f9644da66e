import type { MeshInstance } from '../../compute/gpu/rasterizer.js';
import type { Rgb } from '../../core/labels/labels.js';
import type { TexturedMesh } from '../../core/geometry/mesh.js';
import { composePoses, createPose, type Pose, type StampedPose, type Vec3 } from '../../core/geometry/pose.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { bakeScene } from './room/bake.js';
import { createClothMaterial, createPlainMaterial } from './room/materials.js';
import { SIMULATED_FRAMES_PER_S } from './handheld-trajectory.js';
import { SceneBuilder, type SceneGeometry } from './room/shapes.js';
import type { WalkableArea } from './world.js';

const STEP_M = 0.8 / SIMULATED_FRAMES_PER_S;
const STRIDE_M = 1.1;
const MAX_TURN_RAD = 3 / SIMULATED_FRAMES_PER_S;
const LOOK_AHEAD_M = 0.35;
/** People turn away from the camera and from each other within this distance. */
const AVOIDANCE_RADIUS_M = 1;
/** A person closer than this to the camera is not rendered. */
const MIN_RENDER_DISTANCE_M = 0.35;
const OUTFITS: [shirt: Rgb, trousers: Rgb, skin: Rgb][] = [
  [
    [190, 60, 52],
    [52, 62, 96],
    [226, 180, 150],
  ],
  [
    [70, 120, 180],
    [60, 56, 54],
    [150, 104, 76],
  ],
  [
    [226, 200, 96],
    [86, 100, 84],
    [200, 150, 116],
  ],
];

/** A rigid part of a body that faces +x. It rotates about the y axis at `joint`. */
interface BodyPart {
  readonly mesh: TexturedMesh;
  readonly joint: Vec3;
  readonly swingRad: number;
}

function buildPartMesh(build: (builder: SceneBuilder) => void): TexturedMesh {
  const scene: SceneGeometry = { grids: [], lights: [] };
  const builder = new SceneBuilder(scene).withLabel('person');
  build(builder);
  builder.addLight([1, 0.5, 1.5], [2, 2, 1.9], 0.3);
  return bakeScene(scene);
}

function createBodyParts([shirt, trousers, skin]: Rgb[]): BodyPart[] {
  const rounding = { radiusM: 0.07, bulgeM: 0.012 };
  const torso = buildPartMesh((builder) => {
    builder.addBox(createClothMaterial(shirt, 'stripes'), [0, 0, 0.08], [0.22, 0.37, 0.53], rounding);
    builder.addBox(createClothMaterial(trousers), [0, 0, -0.06], [0.21, 0.35, 0.2], rounding);
    builder.addBox(createPlainMaterial(skin), [0, 0, 0.58], [0.09, 0.09, 0.1], rounding);
    builder.addBox(createPlainMaterial(skin), [0.015, 0, 0.65], [0.18, 0.15, 0.22], rounding);
    builder.addBox(createClothMaterial([58, 42, 32]), [-0.01, 0, 0.74], [0.19, 0.17, 0.15], rounding);
  });
  const arm = buildPartMesh((builder) => {
    builder.addBox(createClothMaterial(shirt, 'stripes'), [0, 0, -0.52], [0.09, 0.085, 0.56], rounding);
    builder.addBox(createPlainMaterial(skin), [0, 0, -0.66], [0.08, 0.04, 0.17], rounding);
  });
  const leg = buildPartMesh((builder) => {
    builder.addBox(createClothMaterial(trousers), [0, 0, -0.82], [0.14, 0.14, 0.86], rounding);
    builder.addBox(createPlainMaterial([40, 36, 34]), [0.05, 0, -0.87], [0.26, 0.1, 0.08], rounding);
  });
  return [
    { mesh: torso, joint: [0, 0, 0.87], swingRad: 0 },
    ...[-1, 1].flatMap((side): BodyPart[] => [
      { mesh: arm, joint: [0, 0.235 * side, 1.42], swingRad: -0.3 * side },
      { mesh: leg, joint: [0, 0.09 * side, 0.87], swingRad: 0.33 * side },
    ]),
  ];
}

function createAxisAnglePose(translation: Vec3, axis: 1 | 2, angleRad: number): Pose {
  const sine = Math.sin(angleRad / 2);
  return createPose(translation, [0, axis === 1 ? sine : 0, axis === 2 ? sine : 0, Math.cos(angleRad / 2)]);
}

/** Returns one person's x, y, heading and distance walked for each frame. All NaN if no free position is found. */
function simulateRandomWalk(
  { bounds: { min, max }, isFree }: WalkableArea,
  poses: readonly StampedPose[],
  others: readonly Float32Array[],
  random: () => number,
): Float32Array {
  const track = new Float32Array(4 * poses.length).fill(NaN);
  let [x, y, heading, walkedM, turnSign] = [NaN, NaN, 2 * Math.PI * random(), 0, 1];
  for (let attempt = 0; attempt === 0 || !isFree(x, y); attempt++) {
    if (attempt > 5000) return track;
    [x, y] = [0, 1].map((axis) => min[axis] + random() * (max[axis] - min[axis]));
  }
  poses.forEach(({ pose: { translation: cameraPositionM } }, index) => {
    const [dx, dy] = [Math.cos(heading), Math.sin(heading)];
    const isApproaching = (otherX: number, otherY: number) =>
      Math.hypot(otherX - x, otherY - y) < AVOIDANCE_RADIUS_M && dx * (otherX - x) + dy * (otherY - y) > 0;
    const isBlocked =
      isApproaching(cameraPositionM[0], cameraPositionM[1]) ||
      others.some((other) => isApproaching(other[4 * index], other[4 * index + 1]));
    if (isBlocked || ![STEP_M, LOOK_AHEAD_M].every((aheadM) => isFree(x + aheadM * dx, y + aheadM * dy))) {
      heading += turnSign * MAX_TURN_RAD;
    } else {
      [x, y, walkedM] = [x + STEP_M * dx, y + STEP_M * dy, walkedM + STEP_M];
      if (random() < 1 / SIMULATED_FRAMES_PER_S) turnSign = -turnSign;
      heading += 0.1 * turnSign * MAX_TURN_RAD;
    }
    track.set([x, y, heading, walkedM], 4 * index);
  });
  return track;
}

/** People who walk randomly in each area, avoiding furniture and the camera. */
export class SimulatedCrowd {
  readonly #bodies: BodyPart[][];
  readonly #seed: number;
  /** An entry is released when the world evicts its area. */
  readonly #tracks = new WeakMap<WalkableArea, Float32Array[]>();

  constructor(
    private readonly peoplePerArea: number,
    private readonly poses: readonly StampedPose[],
    random: () => number,
  ) {
    this.#bodies = peoplePerArea > 0 ? OUTFITS.map(createBodyParts) : [];
    this.#seed = random() * 2 ** 32;
  }

  getParts(area: WalkableArea, index: number): MeshInstance[] {
    const { min } = area.bounds;
    const random = createSeededRandom(this.#seed + 1009 * min[0] + 9176 * min[1]);
    const firstOutfit = Math.floor(random() * OUTFITS.length);
    const tracks = this.#tracks.get(area) ?? [];
    while (tracks.length < this.peoplePerArea) tracks.push(simulateRandomWalk(area, this.poses, tracks, random));
    this.#tracks.set(area, tracks);
    const cameraPositionM = this.poses[index].pose.translation;
    return tracks.flatMap((track, person) => {
      const [x, y, heading, walkedM] = track.subarray(4 * index, 4 * index + 4);
      if (!(Math.hypot(cameraPositionM[0] - x, cameraPositionM[1] - y) > MIN_RENDER_DISTANCE_M)) return [];
      const worldFromFeet = createAxisAnglePose([x, y, min[2]], 2, heading);
      const swing = Math.sin((2 * Math.PI * walkedM) / STRIDE_M);
      return this.#bodies[(firstOutfit + person) % OUTFITS.length].map(({ mesh, joint, swingRad }) => ({
        mesh,
        worldFromMesh: composePoses(worldFromFeet, createAxisAnglePose(joint, 1, swing * swingRad)),
      }));
    });
  }
}
