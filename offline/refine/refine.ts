import { runMeanField } from '../../compute/spatial/crf.js';
import { findNearestWithinRadius } from '../../compute/spatial/nearest-neighbors.js';
import { computeSupervoxels, computeVoxels } from '../../compute/spatial/supervoxels.js';
import type { ColorImage, DepthImage } from '../../core/geometry/frame.js';
import type { LabelSet } from '../../core/labels/labels.js';
import { computePoseDistance } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import type { PosedView, ReconstructedScene } from '../../core/geometry/scene.js';
import type { Segmentation } from '../../core/labels/segmentation.js';
import type { SceneLabels } from '../scene-labels.js';
import { SupervoxelVotes } from './votes.js';

const VOXEL_SIZE_M = 0.025;
/** Approximately the footprint of one network patch at a depth of 2 m. */
const SUPERVOXEL_SIZE_M = 0.08;
/** A view within both thresholds of a selected view is skipped as redundant. Map keyframes exceed them. */
const MIN_VIEW_SEPARATION = { distanceM: 0.15, angleRad: 0.2 };
/** A supervoxel with no votes and no CRF support takes the nearest label within this distance. */
const MAX_FILL_DISTANCE_M = 0.5;

/** Produces one or more segmentations of an RGB-D image. */
export interface ImagePredictor {
  readonly labelSet: LabelSet;
  predict(color: ColorImage, depth: DepthImage): Promise<Segmentation[]>;
}

function selectDistinctViews(views: readonly PosedView[]): PosedView[] {
  const selected: PosedView[] = [];
  for (const view of views) {
    const isRedundantWith = ({ worldFromCamera }: PosedView) => {
      const { distanceM, angleRad } = computePoseDistance(worldFromCamera, view.worldFromCamera);
      return distanceM < MIN_VIEW_SEPARATION.distanceM && angleRad < MIN_VIEW_SEPARATION.angleRad;
    };
    if (!selected.findLast(isRedundantWith)) selected.push(view);
  }
  return selected;
}

/** Returns each supervoxel's most probable class id and that class's probability. */
function assignSupervoxelLabels(marginals: Float32Array, centersM: Float32Array, classIds: readonly number[]) {
  const labels = new Uint16Array(centersM.length / 3);
  const confidences = new Float32Array(labels.length);
  marginals.forEach((marginal, i) => {
    const supervoxel = Math.floor(i / classIds.length);
    if (marginal <= confidences[supervoxel]) return;
    labels[supervoxel] = classIds[i % classIds.length];
    confidences[supervoxel] = marginal;
  });

  const indices = [...labels.keys()];
  const [observed, unobserved] = [
    indices.filter((i) => confidences[i] > 0),
    indices.filter((i) => confidences[i] === 0),
  ];
  const selectCentersM = (subset: number[]) =>
    Float32Array.from(subset.flatMap((i) => [...centersM.subarray(3 * i, 3 * i + 3)]));
  // Unobserved supervoxels take the nearest observed label, and keep a confidence of 0.
  findNearestWithinRadius(selectCentersM(observed), selectCentersM(unobserved), MAX_FILL_DISTANCE_M).forEach(
    (nearest, index) => {
      if (nearest >= 0) labels[unobserved[index]] = labels[observed[nearest]];
    },
  );
  return { labels, confidences };
}

/**
 * Accumulates per-view predictions in supervoxels, then regularizes them with mean-field CRF inference. All point
 * positions must be finite.
 */
export async function refineLabels(
  scene: ReconstructedScene,
  predictor: ImagePredictor,
  reporter: Reporter,
  voxelSizeM = VOXEL_SIZE_M,
): Promise<SceneLabels> {
  const { labelSet } = predictor;
  const voxels = computeVoxels(scene.cloud, voxelSizeM);
  const supervoxels = computeSupervoxels(voxels, SUPERVOXEL_SIZE_M);
  const votes = new SupervoxelVotes(voxels, supervoxels, labelSet);
  const views = selectDistinctViews(scene.views);
  for (const [index, view] of views.entries()) {
    const frame = await view.read();
    for (const prediction of await predictor.predict(frame.color, frame.depth))
      votes.addView(view.worldFromCamera, frame, prediction);
    reporter.progress('Labeling', index + 1, views.length, `${index + 1}/${views.length} views`);
  }

  const supervoxelLabels = assignSupervoxelLabels(
    runMeanField(supervoxels, votes.computeLogits()),
    supervoxels.positionsM,
    votes.classIds,
  );
  const pointCount = voxels.clusterByMember.length;
  const [labels, confidences] = [new Uint16Array(pointCount), new Float32Array(pointCount)];
  let unlabeledCount = 0;
  for (let point = 0; point < pointCount; point++) {
    const supervoxel = supervoxels.clusterByMember[voxels.clusterByMember[point]];
    labels[point] = supervoxelLabels.labels[supervoxel];
    if (labels[point] > 0) confidences[point] = supervoxelLabels.confidences[supervoxel];
    else if (supervoxelLabels.confidences[supervoxel] === 0) unlabeledCount++;
  }
  if (unlabeledCount > 0.05 * pointCount) {
    reporter.warn(
      `refine left ${Math.round((100 * unlabeledCount) / pointCount)} % of the points unlabeled: no view observes a surface within ${MAX_FILL_DISTANCE_M} m of them`,
    );
  }
  return { labels, confidences, labelSet, untrained: false };
}
