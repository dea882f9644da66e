// WGSL's conversion from float to integer saturates, which lavapipe does one lane at a time, at the cost of a load.
// Adding 1.5 x 2^23 instead leaves the rounded value in the float's low bits.
import { d, std } from 'typegpu';

const ROUNDING_BIAS = 1.5 * 2 ** 23;
const ROUNDING_BIAS_BITS = 0x4b400000;

/** Rounds a value below 2^22 to the nearest integer. Negative values give 0. */
export const roundToU32 = (value: number): number => {
  'use gpu';
  return std.bitcastF32toU32(std.max(value, 0) + d.f32(ROUNDING_BIAS)) - ROUNDING_BIAS_BITS;
};

export const roundToVec2u = (values: d.v2f): d.v2u => {
  'use gpu';
  return d.vec2u(roundToU32(values.x), roundToU32(values.y));
};
