import { createSeededRandom } from '../../../core/runtime/random.js';

const LATTICE_SIZE = 256;
const LATTICE = Float32Array.from({ length: LATTICE_SIZE * LATTICE_SIZE }, createSeededRandom(1));

export const lerp = (from: number, to: number, fraction: number): number => from + (to - from) * fraction;

/** Hermite interpolation from 0 at `from` to 1 at `to`, clamped outside that interval. */
export function smoothStep(from: number, to: number, value: number): number {
  const t = Math.min(1, Math.max(0, (value - from) / (to - from)));
  return t * t * (3 - 2 * t);
}

/** Returns a deterministic pseudorandom value in [0, 1) for integer coordinates. */
export const sampleLattice = (x: number, y: number): number =>
  LATTICE[(y & (LATTICE_SIZE - 1)) * LATTICE_SIZE + (x & (LATTICE_SIZE - 1))];

/** Tileable value noise in [-0.5, 0.5), with `cellsU` x `cellsV` cells (powers of two) per unit square. */
export function sampleValueNoise(u: number, v: number, cellsU: number, cellsV = cellsU): number {
  const x = Math.floor(u * cellsU);
  const y = Math.floor(v * cellsV);
  const weightX = smoothStep(0, 1, u * cellsU - x);
  const left = (x & (cellsU - 1)) + cellsV;
  const right = ((x + 1) & (cellsU - 1)) + cellsV;
  const top = (y & (cellsV - 1)) + cellsU;
  const bottom = ((y + 1) & (cellsV - 1)) + cellsU;
  const upper = lerp(sampleLattice(left, top), sampleLattice(right, top), weightX);
  const lower = lerp(sampleLattice(left, bottom), sampleLattice(right, bottom), weightX);
  return lerp(upper, lower, smoothStep(0, 1, v * cellsV - y)) - 0.5;
}

/** Sums three octaves of `sampleValueNoise`. */
export function sampleFractalNoise(u: number, v: number, cellsU: number, cellsV = cellsU): number {
  return (
    sampleValueNoise(u, v, cellsU, cellsV) +
    sampleValueNoise(u, v, 2 * cellsU, 2 * cellsV) / 2 +
    sampleValueNoise(u, v, 4 * cellsU, 4 * cellsV) / 4
  );
}
