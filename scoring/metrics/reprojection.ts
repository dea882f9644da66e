import { PointIndex } from '../../compute/spatial/nearest-neighbors.js';
import type { Camera } from '../../core/geometry/camera.js';
import type { LabeledCloud } from '../../core/geometry/cloud.js';
import { UserError } from '../../core/runtime/errors.js';
import type { DepthImage, LabelImage } from '../../core/geometry/frame.js';
import { LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import { transformPoints, type Pose } from '../../core/geometry/pose.js';
import { ConfusionMatrix } from './confusion.js';
import { convertLabels, gatherLabels } from './label-ids.js';
import { countCoveredPoints, type LabelAccumulator } from './label-metrics.js';

const MAX_MATCH_DISTANCE_M = 0.05;

export interface DepthView {
  readonly camera: Camera;
  readonly depth: DepthImage;
  readonly mapFromCamera: Pose;
}

export interface LabeledView extends DepthView {
  /** NYU40 ids, registered to `depth`. */
  readonly groundTruth: LabelImage;
}

/** Returns each pixel's position in the map frame, in meters; NaN for a pixel without depth. */
function unprojectDepth({
  camera: { fx, fy, cx, cy },
  depth: { width, data },
  mapFromCamera,
}: DepthView): Float32Array {
  const points = new Float32Array(3 * data.length).fill(NaN);
  for (let pixel = 0; pixel < data.length; pixel++) {
    const depthM = data[pixel];
    if (!(depthM > 0)) continue;
    points[3 * pixel] = (((pixel % width) - cx) / fx) * depthM;
    points[3 * pixel + 1] = ((Math.floor(pixel / width) - cy) / fy) * depthM;
    points[3 * pixel + 2] = depthM;
  }
  return transformPoints(mapFromCamera, points);
}

/**
 * Scores a labeled map in 2D against ground-truth label images. Combine its accumulators with `aggregateLabelScores`.
 */
export class Reprojector {
  readonly #index: PointIndex;

  /** `map` holds ids of `labelSet`. */
  constructor(
    private readonly map: LabeledCloud,
    private readonly labelSet: LabelSetName,
  ) {
    this.#index = new PointIndex(map.positionsM);
  }

  /** Returns the index of the nearest map point within `MAX_MATCH_DISTANCE_M` of each unprojected pixel, or -1. */
  findPixelPoints(view: DepthView): Int32Array {
    return this.#index.findNearest(unprojectDepth(view), MAX_MATCH_DISTANCE_M).indices;
  }

  /**
   * Scores every pixel whose class is in the label set. A pixel without depth or a nearby map point is a false
   * negative.
   */
  accumulateLabels(view: LabeledView, points = this.findPixelPoints(view)): LabelAccumulator {
    const { groundTruth, depth } = view;
    if (groundTruth.width !== depth.width || groundTruth.height !== depth.height) {
      throw new UserError(
        `the label image is ${groundTruth.width} x ${groundTruth.height}, but the depth image is ${depth.width} x ${depth.height}`,
      );
    }
    const expected = convertLabels(groundTruth.data, 'nyu40', this.labelSet);
    return {
      protocol: 'scannet',
      method:
        'every labelled pixel, lifted by its depth, takes the label of the nearest map point within 5 cm; one pooled matrix',
      alignment: 'none',
      ...countCoveredPoints(expected, points),
      labelSet: this.labelSet,
      confusion: new ConfusionMatrix(LABEL_SETS[this.labelSet])
        .add(expected, gatherLabels(this.map.labels, points))
        .getCounts(),
    };
  }
}
