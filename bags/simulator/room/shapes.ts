import { quat, vec3 } from 'gl-matrix';
import { LABEL_SETS, type Rgb } from '../../../core/labels/labels.js';
import {
  composePoses,
  IDENTITY,
  createPose,
  transformPoint,
  type Pose,
  type Quat,
  type Vec3,
} from '../../../core/geometry/pose.js';
import { lerp, sampleValueNoise } from './noise.js';
import type { TextureName } from './textures.js';

export interface Material {
  readonly texture: TextureName;
  readonly tint: Rgb;
  /** Texture repeat period in meters. If undefined, the texture is stretched once over each face. */
  readonly tileM?: readonly [u: number, v: number];
  /** The range of u coordinates used when `tileM` is undefined. */
  readonly strip?: readonly [from: number, to: number];
  /** An emissive material is unshaded and casts no shadow. */
  readonly isEmissive?: boolean;
}

/** A row-major grid of vertices. Viewed from the front, columns increase to the right and rows upward. */
export interface GridMesh {
  readonly columns: number;
  readonly points: readonly Vec3[];
  readonly uvs: readonly (readonly [u: number, v: number])[];
  readonly material: Material;
  readonly label: number;
}

export interface PointLight {
  readonly position: Vec3;
  /** Linear RGB irradiance at one meter. */
  readonly power: Vec3;
  /** Determines the penumbra width. */
  readonly radiusM: number;
}

export interface SceneGeometry {
  readonly grids: GridMesh[];
  readonly lights: PointLight[];
  /** Multiplies the vertex spacing and the cell size of the baked lighting, for large scenes. Defaults to 1. */
  readonly lightingScale?: number;
}

export interface BoxRounding {
  /** Edge radius. */
  readonly radiusM?: number;
  /** Outward displacement at the center of each face. */
  readonly bulgeM?: number;
  readonly wrinkleM?: number;
}

/** Maximum vertex spacing, since lighting is baked per vertex. */
const VERTEX_SPACING_M = 0.1;

/** Returns evenly spaced values from `from` to `to` inclusive, at most `step` apart. */
export function createSteppedRange(from: number, to: number, step = VERTEX_SPACING_M): number[] {
  const steps = Math.max(1, Math.ceil(Math.abs(to - from) / step - 1e-6));
  return Array.from({ length: steps + 1 }, (_, i) => lerp(from, to, i / steps));
}

/** Per box face: the right, up and normal axes, and the sign of the normal. */
const FACES = [
  [0, 2, 1, -1],
  [0, 2, 1, 1],
  [1, 2, 0, 1],
  [1, 2, 0, -1],
  [0, 1, 2, 1],
  [0, 1, 2, -1],
];

/** Adds shapes with one label to a scene, in a local z-up frame. Furniture faces -y. */
export class SceneBuilder {
  constructor(
    private readonly scene: SceneGeometry,
    private readonly worldFromLocal: Pose = IDENTITY,
    private readonly label = 0,
  ) {}

  get #vertexSpacingM(): number {
    return VERTEX_SPACING_M * (this.scene.lightingScale ?? 1);
  }

  /** Returns a builder translated to `position`, then rotated about z (yaw), x (pitch) and y (roll). */
  withPose(position: Vec3, yawDeg = 0, pitchDeg = 0, rollDeg = 0): SceneBuilder {
    const rotation = quat.fromEuler([0, 0, 0, 1], pitchDeg, 0, yawDeg);
    quat.rotateY(rotation, rotation, (rollDeg * Math.PI) / 180);
    return new SceneBuilder(
      this.scene,
      composePoses(this.worldFromLocal, createPose(position, rotation as Quat)),
      this.label,
    );
  }

  /** Returns a builder whose shapes have the NYU40 class `className`. */
  withLabel(className: string): SceneBuilder {
    const labelClass = LABEL_SETS.nyu40.classes.find(({ name }) => name === className);
    if (!labelClass) throw new Error(`NYU40 has no class "${className}"`);
    return new SceneBuilder(this.scene, this.worldFromLocal, labelClass.id);
  }

  addLight(position: Vec3, power: Vec3, radiusM: number): void {
    this.scene.lights.push({ position: transformPoint(this.worldFromLocal, position), power, radiusM });
  }

  /** Adds a parametric surface. The coordinates `us` (right) and `vs` (up) are in meters along the surface. */
  addGrid(material: Material, us: number[], vs: number[], getPoint: (u: number, v: number, row: number) => Vec3): void {
    const { tileM, strip = [0, 1] } = material;
    const normalizeCoordinate = (values: number[], value: number) =>
      (value - values[0]) / (values[values.length - 1] - values[0]);
    // Wood grain follows the longer side, with a different texture offset per grid.
    const isGrainVertical =
      material.texture === 'wood' && vs[vs.length - 1] - vs[0] > Math.abs(us[us.length - 1] - us[0]);
    const offset = (this.scene.grids.length * 0.618) % 1;
    const points: Vec3[] = [];
    const uvs: [number, number][] = [];
    vs.forEach((v, row) => {
      for (const u of us) {
        points.push(transformPoint(this.worldFromLocal, getPoint(u, v, row)));
        if (tileM) uvs.push([(isGrainVertical ? v : u) / tileM[0], (isGrainVertical ? u : v) / tileM[1] + offset]);
        else uvs.push([lerp(...strip, normalizeCoordinate(us, u)), 1 - normalizeCoordinate(vs, v)]);
      }
    });
    this.scene.grids.push({ columns: us.length, points, uvs, material, label: this.label });
  }

  /** Adds a vertical rectangle that faces -y, positioned by the center of its lower edge. */
  addPanel(material: Material, [x, y, z]: Vec3, widthM: number, heightM: number): void {
    this.addGrid(
      material,
      createSteppedRange(-widthM / 2, widthM / 2, this.#vertexSpacingM),
      createSteppedRange(0, heightM, this.#vertexSpacingM),
      (u, v) => [x + u, y, z + v],
    );
  }

  /** Adds a box. `base` is the center of its bottom face. */
  addBox(
    material: Material,
    base: Vec3,
    size: Vec3,
    { radiusM = 0, bulgeM = 0, wrinkleM = 0 }: BoxRounding = {},
  ): void {
    const half = size.map((length) => length / 2);
    const radius = Math.min(radiusM, 0.98 * Math.min(...half));
    const ticks = half.map((halfExtent) => {
      const flat = createSteppedRange(
        radius - halfExtent,
        halfExtent - radius,
        wrinkleM > 0 ? 0.065 : this.#vertexSpacingM,
      );
      return radius > 0 ? [-halfExtent, ...flat, halfExtent] : flat;
    });
    for (const [rightAxis, upAxis, outAxis, outward] of FACES) {
      const mirror = outAxis === 1 ? -outward : outward;
      this.addGrid(material, ticks[rightAxis], ticks[upAxis], (u, v) => {
        const point: Vec3 = [0, 0, 0];
        point[rightAxis] = mirror * u;
        point[upAxis] = v;
        point[outAxis] = outward * half[outAxis];
        if (radius > 0) {
          const corePoint = point.map(
            (value, axis) => Math.sign(value) * Math.min(Math.abs(value), half[axis] - radius),
          ) as Vec3;
          const normal = vec3.normalize([0, 0, 0], vec3.subtract([0, 0, 0], point, corePoint));
          const [x, y, z] = vec3.add([0, 0, 0], point, base);
          const displacement = bulgeM * (1 - (u / half[rightAxis]) ** 2) * (1 - (v / half[upAxis]) ** 2);
          vec3.scaleAndAdd(
            point,
            corePoint,
            normal,
            radius + displacement + 2 * wrinkleM * sampleValueNoise(x + 0.6 * y, y + 0.3 * z, 8, 4),
          );
        }
        return [base[0] + point[0], base[1] + point[1], base[2] + half[2] + point[2]];
      });
    }
  }

  /** Adds a surface of revolution about a vertical axis. The side on which the profile ascends faces outward. */
  addLathe(material: Material, [x, y, z]: Vec3, profile: [radiusM: number, heightM: number][]): void {
    const maxRadius = Math.max(...profile.map(([radius]) => radius));
    const arcLengths = createSteppedRange(
      0,
      2 * Math.PI * maxRadius,
      (2 * Math.PI * maxRadius) / (maxRadius > 0.05 ? 16 : 6),
    );
    this.addGrid(
      material,
      arcLengths,
      profile.map(([radius, height]) => height - radius),
      (arc, _, row) => {
        const [radius, height] = profile[row];
        return [x + radius * Math.cos(arc / maxRadius), y + radius * Math.sin(arc / maxRadius), z + height];
      },
    );
  }

  /** Adds a pillow that stands on its lower edge and faces -y. */
  addPillow(material: Material, widthM: number, heightM: number, thicknessM: number): void {
    const ticks = createSteppedRange(-Math.PI / 2, Math.PI / 2, Math.PI / 10).map(Math.sin);
    for (const side of [1, -1]) {
      this.addGrid(
        material,
        ticks.map((t) => (t * widthM) / 2),
        ticks.map((t) => (t * heightM) / 2),
        (u, v) => {
          const across = Math.max(0, 1 - ((2 * u) / widthM) ** 2);
          const along = Math.max(0, 1 - ((2 * v) / heightM) ** 2);
          const displacement = (thicknessM / 2) * (across * along) ** 0.4;
          return [side * u * (1 - 0.07 * along), -side * displacement, heightM / 2 + v * (1 - 0.07 * across)];
        },
      );
    }
  }
}
