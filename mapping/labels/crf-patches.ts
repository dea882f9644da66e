// Host side of the CRF, run in a worker: clusters sampled surfels into patches (supervoxels) and infers their classes.
import { computeUnaryLogit, runMeanField } from '../../compute/spatial/crf.js';
import { computeSupervoxels } from '../../compute/spatial/supervoxels.js';

export const PATCH_SIZE_M = 0.16;
/** Cell counts along x, y and z; indices wrap around. An aliased patch is too distant to contribute any bias. */
export const CRF_GRID_SIZE = [128, 128, 32] as const;
const SAMPLE_FLOATS = 16;
const PATCH_FLOATS = 8;

/** Patch data in the format of `biasLayout`. Patch index 0 means no patch. */
export interface CrfPatches {
  readonly grid: Uint32Array;
  readonly patches: Float32Array;
}

/** Runs mean-field inference over the supervoxels of `samples`, an array of `CrfSample` structs in the map frame. */
export function inferCrfPatches(samples: Float32Array): CrfPatches {
  const offsets: number[] = [];
  for (let offset = 0; offset < samples.length; offset += SAMPLE_FLOATS)
    if (samples[offset + 3] >= 0) offsets.push(offset);
  const [positionsM, normals, colors] = [0, 1, 2].map(() => new Float32Array(3 * offsets.length));
  // Allocate logit columns only for the classes present in the samples.
  const columns = new Map<number, number>();
  offsets.forEach((offset, index) => {
    for (let k = 0; k < 3; k++) {
      positionsM[3 * index + k] = samples[offset + k];
      normals[3 * index + k] = samples[offset + 4 + k];
      colors[3 * index + k] = (samples[offset + 3] >> (8 * k)) & 255;
      if (samples[offset + 12 + k] > 0 && !columns.has(samples[offset + 8 + k]))
        columns.set(samples[offset + 8 + k], columns.size);
    }
  });

  const supervoxels = computeSupervoxels({ positionsM, normals, colors }, PATCH_SIZE_M);
  const count = supervoxels.positionsM.length / 3;
  const [logits, weights] = [new Float32Array(count * columns.size), new Float32Array(count)];
  offsets.forEach((offset, index) => {
    const [supervoxel, weight] = [supervoxels.clusterByMember[index], samples[offset + 7]];
    weights[supervoxel] += weight;
    for (let k = 0; k < 3; k++) {
      const probability = samples[offset + 12 + k];
      if (probability > 0)
        logits[supervoxel * columns.size + columns.get(samples[offset + 8 + k])!] += weight * probability;
    }
  });
  for (let offset = 0; offset < logits.length; offset++)
    logits[offset] &&= computeUnaryLogit(logits[offset] / weights[Math.floor(offset / columns.size)]);
  const marginals = runMeanField(supervoxels, logits);

  const [ids, [sideX, sideY, sideZ]] = [[...columns.keys()], CRF_GRID_SIZE];
  const [grid, patches] = [new Uint32Array(sideX * sideY * sideZ), new Float32Array(PATCH_FLOATS * (count + 1))];
  for (let supervoxel = 0; supervoxel < count; supervoxel++) {
    const row = marginals.subarray(supervoxel * ids.length, (supervoxel + 1) * ids.length);
    let best = 0;
    for (let column = 1; column < row.length; column++) if (row[column] > row[best]) best = column;
    const offset = PATCH_FLOATS * (supervoxel + 1);
    for (let k = 0; k < 3; k++) {
      patches[offset + k] = supervoxels.positionsM[3 * supervoxel + k];
      patches[offset + 3] += Math.round(supervoxels.colors[3 * supervoxel + k]) << (8 * k);
      patches[offset + 4 + k] = supervoxels.normals[3 * supervoxel + k];
    }
    patches[offset + 7] = row[best] > 0 ? ids[best] + row[best] / 2 : 0;
    const [x, y, z] = CRF_GRID_SIZE.map((side, axis) => supervoxels.seeds[3 * supervoxel + axis] & (side - 1));
    grid[(z * sideY + y) * sideX + x] = supervoxel + 1;
  }
  return { grid, patches };
}
