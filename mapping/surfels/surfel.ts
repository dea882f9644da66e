// Surfel storage: 48 bytes in three arrays, so that each pass reads only the data it needs.
// - positions: map-frame position and radius (m); a slot with a non-positive radius is empty
// - attributes: packed `SurfelAttributes`
// - labels: packed `LabelDistribution`
import { d, std } from 'typegpu';
import { roundToVec2u } from '../../compute/gpu/rounding.js';

export const CHUNK_SURFELS = 1024;
/** Size of one chunk in each of the three arrays. */
export const CHUNK_ARRAY_BYTES = 16 * CHUNK_SURFELS;
/** A pixel's association packs the surfel slot in this many low bits, and a weight rank above them. */
export const SLOT_BITS = 24;
const SLOT_MASK = 2 ** SLOT_BITS - 1;

/** A chunk's map-frame bounding box, its surfel count, and the version of the last batch that may have modified it. */
export const ChunkSummary = d.struct({ center: d.vec3f, count: d.u32, halfSize: d.vec3f, version: d.u32 });

export const SurfelAttributes = d.struct({
  normal: d.vec3f,
  color: d.vec3f,
  /** Sum of the inverse variances of the fused measurements, normalized to 1 for a measurement at 1 m. */
  weight: d.f32,
  /**
   * Confidence counter, incremented by consistent measurements and decremented by contradicting ones. Potentially
   * dynamic surfels start below zero. While it is not positive, the surfel is excluded from tracking and export, and is
   * removed at the first contradiction.
   */
  support: d.f32,
});
export type SurfelAttributes = d.Infer<typeof SurfelAttributes>;

const SUPPORT_OFFSET = 256;

const packPair = (pair: d.v2f): number => {
  'use gpu';
  const quantized = roundToVec2u(pair.mul(65535));
  return quantized.x | (quantized.y << 16);
};

const unpackPair = (bits: number): d.v2f => {
  'use gpu';
  return d.vec2f(d.f32(bits & 0xffff), d.f32(bits >>> 16)).mul(1 / 65535);
};

/** Octahedral normal encoding: folds the lower hemisphere onto the outer triangles. It is its own inverse. */
const foldOctahedron = (octahedral: d.v2f, z: number): d.v2f => {
  'use gpu';
  const signs = std.select(d.vec2f(-1), d.vec2f(1), std.ge(octahedral, d.vec2f()));
  return std.select(octahedral, d.vec2f(1).sub(std.abs(octahedral.yx)).mul(signs), z < 0);
};

export const packSurfelAttributes = (attributes: SurfelAttributes): d.v4u => {
  'use gpu';
  const octahedral = attributes.normal.xy.div(std.dot(std.abs(attributes.normal), d.vec3f(1)));
  return d.vec4u(
    packPair(foldOctahedron(octahedral, attributes.normal.z).mul(0.5).add(0.5)),
    packPair(attributes.color.xy),
    packPair(d.vec2f(attributes.color.z, (attributes.support + SUPPORT_OFFSET) / 65535)),
    std.bitcastF32toU32(attributes.weight),
  );
};

export const unpackSurfelAttributes = (bits: d.v4u): SurfelAttributes => {
  'use gpu';
  const octahedral = unpackPair(bits.x).mul(2).sub(1);
  const z = 1 - std.abs(octahedral.x) - std.abs(octahedral.y);
  return SurfelAttributes({
    normal: std.normalize(d.vec3f(foldOctahedron(octahedral, z), z)),
    color: d.vec3f(unpackPair(bits.y), unpackPair(bits.z).x),
    weight: std.bitcastU32toF32(bits.w),
    support: d.f32(bits.z >>> 16) - SUPPORT_OFFSET,
  });
};

export const getAssociatedSlot = (association: number): number => {
  'use gpu';
  return association & SLOT_MASK;
};
