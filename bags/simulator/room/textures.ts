import type { Rgb } from '../../../core/labels/labels.js';
import { sampleLattice, sampleFractalNoise, lerp, sampleValueNoise, smoothStep } from './noise.js';

export const TEXTURE_SIZE_PX = 256;

/** Returns a gray level in [0, 1], which the material tints, or an RGB color. u (right) and v (down) are in [0, 1]. */
type TextureFunction = (u: number, v: number) => number | Rgb;

const getFractionalPart = (value: number) => value - Math.floor(value);
const scaleColor = (color: Rgb, factor: number): Rgb => [color[0] * factor, color[1] * factor, color[2] * factor];
const blendColors = (from: Rgb, to: Rgb, t: number): Rgb => [
  lerp(from[0], to[0], t),
  lerp(from[1], to[1], t),
  lerp(from[2], to[2], t),
];

function sampleWood(u: number, v: number): number {
  const rings = Math.sin(2 * Math.PI * (14 * v + 1.6 * sampleValueNoise(u, v, 2, 8)));
  return 0.85 + 0.035 * rings + 0.14 * sampleValueNoise(u, v, 4, 128) + 0.14 * sampleValueNoise(u, v, 2, 16);
}

function sampleBoards(u: number, v: number): number {
  const row = Math.floor(8 * v);
  const along = 2 * u + sampleLattice(row, 3);
  const tone = sampleLattice(row, Math.floor(along) & 1);
  const gap = getFractionalPart(8 * v) < 0.035 || getFractionalPart(along) < 0.008;
  return sampleWood(u + 7 * tone, v + tone) * (0.88 + 0.2 * tone) * (gap ? 0.68 : 1);
}

function sampleQuilt(u: number, v: number): number {
  const x = getFractionalPart(4 * u + 0.5 * (Math.floor(4 * v) & 1)) - 0.5;
  const y = getFractionalPart(4 * v) - 0.5;
  const petals = 0.27 + 0.11 * Math.cos(6 * Math.atan2(y, x));
  const print = smoothStep(0.05, 0.02, Math.abs(Math.hypot(x, y) - petals)) + smoothStep(0.1, 0.07, Math.hypot(x, y));
  return 0.72 + 0.22 * print + 0.07 * sampleValueNoise(u, v, 128) + 0.08 * sampleValueNoise(u, v, 8);
}

function sampleRug(u: number, v: number): Rgb {
  const [red, navy, cream]: Rgb[] = [
    [142, 62, 52],
    [58, 66, 88],
    [206, 188, 156],
  ];
  const inset = Math.min(u, 1 - u, v, 1 - v);
  const motif = Math.abs(getFractionalPart(12 * u) - 0.5) + Math.abs(getFractionalPart(12 * v) - 0.5);
  const medallion = Math.abs(u - 0.5) + Math.abs(v - 0.5);
  let ground = medallion < 0.24 ? [cream, navy, red, navy][Math.floor(medallion / 0.06)] : red;
  if (inset < 0.13) ground = inset < 0.015 || (inset > 0.03 && inset < 0.115) ? navy : cream;
  const woven = blendColors(ground, cream, Math.abs(motif - 0.3) < 0.07 ? 0.45 : 0);
  return scaleColor(woven, 0.95 + 0.25 * sampleValueNoise(u, v, 128) + 0.12 * sampleValueNoise(u, v, 8));
}

/** Sixteen adjacent book spines. */
function sampleSpines(u: number, v: number): Rgb {
  const covers: Rgb[] = [
    [150, 44, 40],
    [38, 62, 104],
    [226, 218, 198],
    [44, 88, 66],
    [36, 34, 38],
    [204, 156, 62],
    [120, 78, 52],
    [232, 230, 226],
  ];
  const book = Math.floor(16 * u);
  const across = Math.abs(getFractionalPart(16 * u) - 0.5);
  const cover = covers[book % covers.length];
  const titleEnd = 0.45 + 0.25 * sampleLattice(book, 1);
  const letters = across < 0.2 && v > 0.16 && v < titleEnd && sampleValueNoise(u, v, 128, 64) > -0.1;
  const band = Math.abs(v - 0.86) < 0.04 * sampleLattice(book, 2) || (book % 3 === 0 && Math.abs(v - 0.08) < 0.012);
  const ink: Rgb = cover[1] > 140 ? [50, 40, 40] : [228, 212, 168];
  return scaleColor(letters || band ? ink : cover, 1 - 1.5 * across ** 2);
}

/** Returns a texture of mountain ridges and their reflection in a lake. */
function createLandscapeTexture(sky: Rgb, haze: Rgb, land: Rgb, offset: number): TextureFunction {
  return (u, v) => {
    const shore = 0.72;
    const y = v < shore ? v : shore - 1.6 * (v - shore) + 0.04 * sampleValueNoise(u, v, 8, 64);
    let color = blendColors(
      blendColors(sky, haze, 2 * y),
      [250, 246, 238],
      smoothStep(0.05, 0.5, sampleFractalNoise(u + offset, y, 4, 16)),
    );
    for (let ridge = 1; ridge <= 3; ridge++) {
      if (y < 0.24 + 0.125 * ridge + (0.22 / ridge) * sampleFractalNoise(u, offset + ridge / 4, 2 << ridge)) break;
      color = scaleColor(blendColors(haze, land, 0.2 + ridge / 4), 1 + 0.3 * sampleValueNoise(u, y, 16 << ridge));
    }
    return v < shore ? color : blendColors(color, sky, 0.3);
  };
}

function samplePoppies(u: number, v: number): Rgb {
  for (let flower = 0; flower < 7; flower++) {
    const x = u - (0.14 + 0.12 * flower);
    const y = v - (0.18 + 0.45 * sampleLattice(flower, 9));
    if (x * x + y * y > 0.02) continue;
    const radius = Math.hypot(x, y) + 0.05 * sampleValueNoise(u, v, 16);
    if (radius < 0.095)
      return radius < 0.02
        ? [40, 30, 30]
        : scaleColor([208, 58, 38], 0.75 + 2.5 * radius + 0.3 * sampleValueNoise(u, v, 32));
  }
  const stems = smoothStep(0.45, 0.75, v + 0.7 * sampleValueNoise(u + 0.05 * v, v, 32, 4));
  return scaleColor(blendColors([226, 212, 170], [72, 104, 58], stems), 1 + 0.2 * sampleValueNoise(u, v, 32));
}

/** An overexposed outdoor view. */
function sampleOutdoors(u: number, v: number): Rgb {
  const trees = smoothStep(0.45, 0.55, v + 0.45 * sampleFractalNoise(u, v, 4) + 0.2 * sampleValueNoise(u, v, 64));
  const leaves = blendColors([112, 146, 96], [214, 228, 184], 0.5 + 0.7 * sampleFractalNoise(u, v, 16));
  return blendColors(blendColors([214, 232, 252], [255, 255, 255], 1.6 * v), leaves, trees);
}

/** A dark screen with a faint reflection. */
function sampleScreen(u: number, v: number): number {
  const glint = smoothStep(0.3, 0, Math.hypot(u - 0.75, 0.6 * (v - 0.35)));
  return 0.5 + 0.2 * (1 - v) + 0.3 * glint + 0.1 * sampleValueNoise(u, v, 4);
}

const TEXTURE_FUNCTIONS = {
  plain: () => 0.95,
  plaster: (u, v) => 0.95 + 0.02 * sampleFractalNoise(u, v, 4) + 0.025 * sampleValueNoise(u, v, 64),
  fabric: (u, v) =>
    0.88 +
    0.12 * sampleValueNoise(u, v, 128, 64) +
    0.08 * sampleValueNoise(u, v, 32, 128) +
    0.07 * sampleValueNoise(u, v, 8),
  stripes: (u, v) =>
    0.68 + 0.26 * smoothStep(-0.3, 0.3, Math.sin(16 * Math.PI * u)) + 0.08 * sampleValueNoise(u, v, 128),
  wood: sampleWood,
  boards: sampleBoards,
  quilt: sampleQuilt,
  rug: sampleRug,
  spines: sampleSpines,
  lake: createLandscapeTexture([84, 136, 190], [196, 212, 220], [34, 66, 44], 0),
  sunset: createLandscapeTexture([96, 92, 140], [246, 170, 96], [52, 36, 50], 0.37),
  poppies: samplePoppies,
  outdoors: sampleOutdoors,
  screen: sampleScreen,
} satisfies Record<string, TextureFunction>;

export type TextureName = keyof typeof TEXTURE_FUNCTIONS;
export const TEXTURE_NAMES = Object.keys(TEXTURE_FUNCTIONS) as TextureName[];

let cachedTexels: Uint8Array | undefined;

/**
 * Returns the RGBA texels of all textures, in the order of `TEXTURE_NAMES`. The array is cached and shared by all
 * scenes.
 */
export function generateTextures(): Uint8Array {
  if (cachedTexels) return cachedTexels;
  const texels = new Uint8ClampedArray(4 * TEXTURE_SIZE_PX ** 2 * TEXTURE_NAMES.length);
  let texelOffset = 0;
  for (const sampleTexture of Object.values<TextureFunction>(TEXTURE_FUNCTIONS)) {
    for (let y = 0.5; y < TEXTURE_SIZE_PX; y++) {
      for (let x = 0.5; x < TEXTURE_SIZE_PX; x++, texelOffset += 4) {
        const value = sampleTexture(x / TEXTURE_SIZE_PX, y / TEXTURE_SIZE_PX);
        for (let channel = 0; channel < 3; channel++) {
          texels[texelOffset + channel] = typeof value === 'number' ? 255 * value : value[channel];
        }
      }
    }
  }
  return (cachedTexels = new Uint8Array(texels.buffer));
}
