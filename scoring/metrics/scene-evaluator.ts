import type { NearestResult } from '../../compute/spatial/bvh.js';
import { UserError } from '../../core/runtime/errors.js';
import { LABEL_SETS, type LabelSetName } from '../../core/labels/labels.js';
import { matchDetections } from './average-precision.js';
import type { ScoringProtocol } from './options.js';
import { LabelClusters } from './clusters.js';
import { ConfusionMatrix } from './confusion.js';
import { matchInstances } from './greedy-matcher.js';
import type { InstanceAccumulator } from './instance-metrics.js';
import { gatherLabels } from './label-ids.js';
import { countCoveredPoints, type LabelAccumulator } from './label-metrics.js';
import { resampleMasks, type InstanceMask } from './masks.js';
import {
  createIndexRange,
  getGeometryPointCount,
  hasSamePoints,
  IndexedGeometry,
  type Geometry,
} from './indexed-geometry.js';
import { countMatching, computeMoments } from './statistics.js';
import type { SurfaceAccumulator } from './surface-metrics.js';

export interface SceneEvaluatorOptions {
  readonly protocol?: ScoringProtocol;
  readonly classes?: LabelSetName;
  /** The maximum distance of label transfer: 0.05 m by default, and 0.5 m for segtester. */
  readonly maxDistanceM?: number;
  /** A description of the transform that the caller applied to the estimate. It is copied to the scores. */
  readonly alignment?: string;
}

export const TRAJECTORY_ALIGNMENT = "moved by its trajectory's rigid alignment to the truth";
export const DEFAULT_MATCH_DISTANCE_M = 0.05;
const SEGTESTER_MATCH_DISTANCE_M = 0.5;
const MIN_OVERLAP_FRACTION = 0.1;
/** Up to this coordinate, float32 resolves one millimeter. */
const MAX_COORDINATE_M = 10_000;

const formatCentimeters = (lengthM: number) => `${Number((100 * lengthM).toPrecision(6))} cm`;

/**
 * Computes the accumulators of one scene from an estimate and its reference, which are in the same frame. They share
 * cached nearest-neighbor searches. Call `assertOverlap` first, unless a near-zero score is valid, as for a new map.
 */
export class SceneEvaluator {
  readonly #groundTruth: IndexedGeometry;
  readonly #estimate: IndexedGeometry;
  readonly #protocol: ScoringProtocol;
  readonly #classes: LabelSetName;
  readonly #maxDistanceM: number;
  readonly #alignment: string;
  /** Point i of the estimate corresponds to point i of the reference. */
  readonly #hasSamePoints: boolean;
  #groundTruthMatches: NearestResult | undefined;
  #estimateMatches: NearestResult | undefined;

  constructor(groundTruth: Geometry, estimate: Geometry, options: SceneEvaluatorOptions = {}) {
    this.#hasSamePoints = hasSamePoints(groundTruth, estimate);
    if (this.#hasSamePoints && getGeometryPointCount(groundTruth) !== getGeometryPointCount(estimate)) {
      throw new UserError(
        `labels without positions are matched by index, but the reference has ${getGeometryPointCount(groundTruth)} and the estimate ${getGeometryPointCount(estimate)}`,
      );
    }
    this.#groundTruth = new IndexedGeometry('reference', groundTruth);
    this.#estimate = new IndexedGeometry('estimate', estimate);
    this.#protocol = options.protocol ?? 'scannet';
    const isSegtester = this.#protocol === 'segtester';
    this.#classes = options.classes ?? (isSegtester ? 'nyu13' : 'nyu40');
    this.#maxDistanceM = options.maxDistanceM ?? (isSegtester ? SEGTESTER_MATCH_DISTANCE_M : DEFAULT_MATCH_DISTANCE_M);
    this.#alignment = options.alignment ?? 'none';
  }

  /**
   * Returns the larger of the two inputs' fractions within `maxDistanceM` of the other, which is near 1 even for a partial
   * map. Skips the second search if the first fraction is at least `sufficientFraction`.
   */
  computeOverlapFraction(maxDistanceM: number, sufficientFraction = 1): number {
    if (this.#hasSamePoints) return 1;
    const fraction = this.#groundTruth.computeFractionNear(this.#estimate, maxDistanceM);
    return fraction >= sufficientFraction
      ? fraction
      : Math.max(fraction, this.#estimate.computeFractionNear(this.#groundTruth, maxDistanceM));
  }

  assertOverlap(): this {
    const empty = [this.#groundTruth, this.#estimate].find(({ count }) => count === 0);
    if (empty) throw new UserError(`the ${empty.name} has no points`);
    if (!this.#hasSamePoints && this.#groundTruth.isFarFromOrigin(MAX_COORDINATE_M)) {
      throw new UserError(
        `the reference lies over ${MAX_COORDINATE_M / 1000} km from its origin, from ${this.#groundTruth.boundsText}, where float32 cannot resolve millimeters. Both inputs must be in meters, and near the origin`,
      );
    }
    if (
      this.computeOverlapFraction(Math.max(SEGTESTER_MATCH_DISTANCE_M, this.#maxDistanceM), MIN_OVERLAP_FRACTION) >=
      MIN_OVERLAP_FRACTION
    )
      return this;
    throw new UserError(
      `the inputs do not overlap in space: the reference lies from ${this.#groundTruth.boundsText} and the estimate from ${this.#estimate.boundsText}. Both must be in meters, in the same frame`,
    );
  }

  /** For each ground-truth vertex, the index of the nearest estimated point within the maximum distance, or -1. */
  get matchedPointIndices(): Int32Array {
    return (this.#groundTruthMatches ??= this.#findNearestPoints(this.#groundTruth, this.#estimate, this.#maxDistanceM))
      .indices;
  }

  /**
   * Returns the estimate's label for each ground-truth vertex, as in a ScanNet submission; 0 for an unmatched vertex.
   */
  getTransferredLabels(): Uint16Array {
    return gatherLabels(this.#estimate.getLabels(this.#classes), this.matchedPointIndices);
  }

  accumulateLabels(): LabelAccumulator {
    const { groundTruthIndices, estimateIndices } = this.#selectSamples();
    const confusion = new ConfusionMatrix(LABEL_SETS[this.#classes]).add(
      gatherLabels(this.#groundTruth.getLabels(this.#classes), groundTruthIndices),
      gatherLabels(this.#estimate.getLabels(this.#classes), estimateIndices),
    );
    const pooling = this.#protocol === 'segtester' ? 'IoUs are means over scenes' : 'one pooled matrix';
    return { ...this.#createLabelMetadata(pooling), confusion: confusion.getCounts() };
  }

  accumulateInstances(): InstanceAccumulator {
    const [classes, isSegtester] = [this.#classes, this.#protocol === 'segtester'];
    const groundTruth = {
      labels: this.#groundTruth.getLabels(classes),
      instances: this.#groundTruth.requireField('instances'),
    };
    const { groundTruthIndices, estimateIndices } = this.#selectSamples();
    const sampleMasks = this.#createMaskSampler();
    const transferredMasks = sampleMasks(this.matchedPointIndices);
    const sampled = {
      labels: gatherLabels(groundTruth.labels, groundTruthIndices),
      instances: gatherLabels(groundTruth.instances, groundTruthIndices),
    };
    const origin = this.#estimate.geometry.masks ? "the estimate's own objects" : 'objects clustered from labels';
    return {
      ...this.#createLabelMetadata(`${origin}, matched greedily; AP by ScanNet's rules`),
      ...matchInstances(sampled, isSegtester ? sampleMasks(estimateIndices) : transferredMasks, isSegtester),
      detections: matchDetections(groundTruth, transferredMasks, classes),
    };
  }

  accumulateSurface(thresholdM = DEFAULT_MATCH_DISTANCE_M): SurfaceAccumulator {
    const [groundTruth, estimate] = [this.#groundTruth, this.#estimate];
    const toVertex = this.#protocol === 'segtester' || !groundTruth.geometry.triangles?.length;
    const [groundTruthPositionsM, positionsM] = [
      groundTruth.requireField('positionsM'),
      estimate.requireField('positionsM'),
    ];
    const { distancesM } = toVertex ? this.#nearestVertices : groundTruth.surfaceIndex.findNearest(positionsM);
    const coveringIndices =
      thresholdM === this.#maxDistanceM && !estimate.geometry.triangles?.length
        ? this.matchedPointIndices
        : estimate.surfaceIndex.findNearest(groundTruthPositionsM, thresholdM).indices;
    const pooling = this.#protocol === 'segtester' ? 'scenes weigh equally' : 'all points pooled';
    return {
      protocol: this.#protocol,
      method: `distance from each estimated point to the nearest true ${toVertex ? 'vertex' : 'triangle'}; precision and completeness (of the true vertices) within ${formatCentimeters(thresholdM)}; ${pooling}`,
      alignment: this.#alignment,
      coveredCount: countMatching(coveringIndices, (index) => index >= 0),
      referenceCount: groundTruth.count,
      distancesM: computeMoments(distancesM),
      inlierCount: countMatching(distancesM, (distanceM) => distanceM < thresholdM),
    };
  }

  #findNearestPoints(query: IndexedGeometry, target: IndexedGeometry, maxDistanceM: number): NearestResult {
    if (this.#hasSamePoints)
      return { indices: createIndexRange(query.count), distancesM: new Float32Array(query.count) };
    return target.pointIndex.findNearest(query.requireField('positionsM'), maxDistanceM);
  }

  get #nearestVertices(): NearestResult {
    return (this.#estimateMatches ??= this.#findNearestPoints(this.#estimate, this.#groundTruth, Infinity));
  }

  /** Returns the pairs of point indices that the protocol scores. A sample with ground-truth index -1 is ignored. */
  #selectSamples(): { groundTruthIndices: Int32Array; estimateIndices: Int32Array } {
    if (this.#protocol === 'segtester') {
      const { indices, distancesM } = this.#nearestVertices;
      const groundTruthIndices = indices.map((vertex, point) => (distancesM[point] < this.#maxDistanceM ? vertex : -1));
      return { groundTruthIndices, estimateIndices: createIndexRange(indices.length) };
    }
    const estimateIndices = this.matchedPointIndices;
    const groundTruthIndices = createIndexRange(estimateIndices.length);
    for (let vertex = 0; vertex < groundTruthIndices.length && this.#protocol === 'mapped'; vertex++) {
      if (estimateIndices[vertex] < 0) groundTruthIndices[vertex] = -1;
    }
    return { groundTruthIndices, estimateIndices };
  }

  /** Returns a function that resamples the estimate's instance masks at the given point indices. */
  #createMaskSampler(): (sampled: Int32Array) => InstanceMask[] {
    const estimate = this.#estimate;
    const { masks, confidences, labelSet = 'nyu40' } = estimate.geometry;
    const convertMasks = (sourceMasks: readonly InstanceMask[]) =>
      sourceMasks
        .map((mask) => ({ ...mask, label: estimate.getLabels(this.#classes, [mask.label])[0] }))
        .filter(({ label }) => label > 0);
    if (masks) return (sampled) => convertMasks(resampleMasks(masks, estimate.count, sampled));
    // Clustering uses the estimate's label set, so that a desk and an adjacent table remain two instances in NYU13.
    const positioned = estimate.geometry.positionsM ? estimate : this.#groundTruth;
    const cloud = {
      positionsM: positioned.requireField('positionsM'),
      labels: estimate.getLabels(labelSet),
      confidences,
    };
    const clusters = new LabelClusters(cloud, positioned.pointIndex);
    return (sampled) => convertMasks(clusters.sampleMasks(sampled));
  }

  #createLabelMetadata(methodSuffix: string) {
    const within = `within ${formatCentimeters(this.#maxDistanceM)}`;
    const transfer = {
      scannet: `every true vertex takes the label of the nearest estimated point ${within}, or is a miss`,
      mapped: `each true point takes the label of the nearest map point ${within}, or is left out`,
      segtester: `each estimated point is held to the nearest true vertex ${within}`,
    }[this.#protocol];
    return {
      protocol: this.#protocol,
      method: `${this.#hasSamePoints ? 'every true vertex is compared with the label given for it' : transfer}; ${methodSuffix}`,
      alignment: this.#alignment,
      ...countCoveredPoints(this.#groundTruth.getLabels(this.#classes), this.matchedPointIndices),
      labelSet: this.#classes,
    };
  }
}
