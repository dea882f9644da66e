// Device side of the CRF: samples surfels for the host, then biases each surfel toward the class of a nearby patch.
import tgpu, { d, std } from 'typegpu';
import { createThreadKernel, declareReadonlyArray, declareMutableArray } from '../../compute/gpu/kernel.js';
import { COLOR_SCALE, NORMAL_SCALE } from '../../compute/spatial/supervoxels.js';
import { unpackColorFromFloat, packColorAsFloat } from '../geometry.js';
import { CHUNK_SURFELS, unpackSurfelAttributes } from '../surfels/surfel.js';
import { createSweepKernel } from '../surfels/sweep.js';
import { CRF_GRID_SIZE, PATCH_SIZE_M } from './crf-patches.js';
import { packLabelDistribution, unpackLabelDistribution } from './label-distribution.js';

export const SAMPLES_PER_CHUNK = 32;
const STRIDE = CHUNK_SURFELS / SAMPLES_PER_CHUNK;
/** Supervoxel distance (squared, normalized) between surfel and patch at which the CRF bias falls to 1/e. */
const BIAS_FALLOFF = 8;
const [GRID_X, GRID_Y, GRID_Z] = CRF_GRID_SIZE;

/** Position and packed color (-1 for no surfel); normal and weight; the top three classes; their probabilities. */
export const CrfSample = d.struct({
  positionColor: d.vec4f,
  normalWeight: d.vec4f,
  classes: d.vec4f,
  probabilities: d.vec4f,
});

export const sampleLayout = tgpu.bindGroupLayout({
  list: declareReadonlyArray(d.u32),
  positions: declareReadonlyArray(d.vec4f),
  attributes: declareReadonlyArray(d.vec4u),
  labels: declareReadonlyArray(d.vec4u),
  samples: declareMutableArray(CrfSample),
});

export const sampleSurfels = createThreadKernel(({ id }) => {
  'use gpu';
  const entry = d.u32(id.x / SAMPLES_PER_CHUNK);
  if (entry >= sampleLayout.$.list[0]) return;
  // Surfels are stored in pixel rows, so a constant stride would sample a single image column.
  const slot =
    sampleLayout.$.list[entry + 1] * CHUNK_SURFELS + (id.x % SAMPLES_PER_CHUNK) * STRIDE + ((13 * id.x) % STRIDE);
  const position = d.vec4f(sampleLayout.$.positions[slot]);
  const attributes = unpackSurfelAttributes(sampleLayout.$.attributes[slot]);
  const distribution = unpackLabelDistribution(sampleLayout.$.labels[slot]);
  sampleLayout.$.samples[id.x] = CrfSample({
    positionColor: d.vec4f(
      position.xyz,
      std.select(d.f32(-1), packColorAsFloat(attributes.color), position.w > 0 && attributes.support > 0),
    ),
    normalWeight: d.vec4f(attributes.normal, distribution.weight),
    classes: d.vec4f(d.vec3f(distribution.classes), 0),
    probabilities: d.vec4f(distribution.probabilities, 0),
  });
});

export const biasLayout = tgpu.bindGroupLayout({
  list: declareReadonlyArray(d.u32),
  grid: declareReadonlyArray(d.u32),
  /** Two vectors per patch: position and packed color; normal, and class id plus half its probability. */
  patches: declareReadonlyArray(d.vec4f),
  positions: declareReadonlyArray(d.vec4f),
  attributes: declareReadonlyArray(d.vec4u),
  labels: declareMutableArray(d.vec4u),
});

const getSquaredLength = (vector: d.v3f): number => {
  'use gpu';
  return std.dot(vector, vector);
};

const applyBiasToSurfel = (slot: number): void => {
  'use gpu';
  const position = d.vec4f(biasLayout.$.positions[slot]);
  const distribution = unpackLabelDistribution(biasLayout.$.labels[slot]);
  // Skip labeled surfels not observed since the last pass: they may lie at the border of this sample, and had more
  // neighbors in the previous one.
  if (position.w <= 0 || (distribution.needsCrf === 0 && distribution.weight > 0)) return;
  const attributes = unpackSurfelAttributes(biasLayout.$.attributes[slot]);
  const minCell = d.vec3i(std.floor(position.xyz.div(PATCH_SIZE_M).sub(0.5)));
  let minCost = d.f32(1e9);
  let prediction = d.f32(0);
  for (const corner of tgpu.unroll([0, 1, 2, 3, 4, 5, 6, 7])) {
    const x = (minCell.x + (corner & 1)) & (GRID_X - 1);
    const y = (minCell.y + ((corner >> 1) & 1)) & (GRID_Y - 1);
    const z = (minCell.z + (corner >> 2)) & (GRID_Z - 1);
    const index = biasLayout.$.grid[(z * GRID_Y + y) * GRID_X + x];
    if (index > 0) {
      const center = d.vec4f(biasLayout.$.patches[2 * index]);
      const normalClass = d.vec4f(biasLayout.$.patches[2 * index + 1]);
      const cost =
        getSquaredLength(position.xyz.sub(center.xyz).mul(1 / PATCH_SIZE_M)) +
        getSquaredLength(attributes.normal.sub(normalClass.xyz).mul(1 / NORMAL_SCALE)) +
        getSquaredLength(attributes.color.sub(unpackColorFromFloat(center.w)).mul(255 / COLOR_SCALE));
      prediction = std.select(prediction, normalClass.w, cost < minCost);
      minCost = std.min(minCost, cost);
    }
  }
  const bias = 2 * std.fract(prediction) * std.exp(-minCost / BIAS_FALLOFF);
  if (distribution.needsCrf === 0 && bias < distribution.crfBias) return;
  distribution.crfClass = d.u32(prediction);
  distribution.crfBias = bias;
  distribution.needsCrf = 0;
  biasLayout.$.labels[slot] = packLabelDistribution(distribution);
};

export const applyCrfBias = createSweepKernel(biasLayout, applyBiasToSurfel);
