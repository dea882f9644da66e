// Region growing. Low-confidence predictions tend to be wall or floor, which leaves holes in objects and splits them.
import type { MapCloud } from '../../core/geometry/cloud.js';

/** Maximum number of breadth-first growth steps. */
const MAX_GROWTH_VOXELS = 8;
/** A lower cosine between adjacent normals indicates a crease, where growth stops. */
const MIN_NORMAL_COSINE = 0.8;
/** Labels of lower confidence, such as those assigned only by the CRF, do not seed growth. */
const MIN_SEED_CONFIDENCE = 0.3;

/**
 * Returns the voxel labels after each ambiguous voxel takes the label of the nearest smoothly connected object, or 0.
 * `boundaryPairs` lists the adjacent voxel pairs of which at least one is ambiguous.
 */
export function growRegions(
  cloud: MapCloud,
  isAmbiguous: (voxel: number) => boolean,
  boundaryPairs: readonly number[],
) {
  const { normals, confidences } = cloud;
  const labels = cloud.labels.map((label, voxel) => (isAmbiguous(voxel) ? 0 : label));
  const successors = new Array<number[] | undefined>(labels.length);
  const addEdge = (from: number, to: number): void => {
    if (labels[to] > 0 || (labels[from] > 0 && confidences[from] < MIN_SEED_CONFIDENCE)) return;
    (successors[from] ??= []).push(to);
  };
  for (let offset = 0; offset < boundaryPairs.length; offset += 2) {
    let cosine = 0;
    for (let axis = 0; axis < 3; axis++)
      cosine += normals[3 * boundaryPairs[offset] + axis] * normals[3 * boundaryPairs[offset + 1] + axis];
    if (cosine < MIN_NORMAL_COSINE) continue;
    addEdge(boundaryPairs[offset], boundaryPairs[offset + 1]);
    addEdge(boundaryPairs[offset + 1], boundaryPairs[offset]);
  }
  let frontier = [...labels.keys()].filter((voxel) => labels[voxel] > 0 && successors[voxel]);
  for (let step = 0; step < MAX_GROWTH_VOXELS; step++) {
    const nextFrontier: number[] = [];
    for (const from of frontier) {
      for (const to of successors[from] ?? []) {
        if (labels[to] > 0) continue;
        labels[to] = labels[from];
        nextFrontier.push(to);
      }
    }
    frontier = nextFrontier;
  }
  return labels;
}
