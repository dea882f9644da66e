import { composePoses, invertPose, rotateVector, type StampedPose, type Vec3 } from '../../core/geometry/pose.js';
import { findNearestStampIndex } from '../../core/geometry/stamps.js';
import { alignPoints, computePositionError } from './alignment.js';
import { sumValues } from './statistics.js';

interface PosePair {
  readonly groundTruth: StampedPose;
  readonly estimate: StampedPose;
}

const AXES = [0, 1, 2];
const UNIT_VECTORS: Vec3[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
const MAX_DISPLAYED_POSES = 1000;

const addScaled = (a: Vec3, factor: number, b: Vec3) => a.map((value, axis) => value + factor * b[axis]) as Vec3;
const dot = (a: Vec3, b: Vec3) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/**
 * Computes the rigidly aligned ATE incrementally from running sums, so that adding a pose and scoring take constant
 * time. Each ground-truth pose keeps only the estimate nearest in time, as in evo when the estimate is denser.
 */
export class RunningAte {
  readonly #groundTruthStampsS: number[];
  readonly #pairs: PosePair[] = [];
  readonly #pairIndexByGroundTruth = new Map<number, number>();
  /** Positions are summed relative to the first pair's, to avoid cancellation far from the origin. */
  #origin: PosePair | undefined;
  #sumX: Vec3 = [0, 0, 0];
  #sumY: Vec3 = [0, 0, 0];
  /** For each axis of the estimate, the sum of its products with the ground-truth position. */
  #products: Vec3[] = AXES.map(() => [0, 0, 0]);
  #sumOfSquares = 0;

  constructor(
    private readonly groundTruth: readonly StampedPose[],
    private readonly maxGapS: number,
  ) {
    this.#groundTruthStampsS = groundTruth.map(({ stampS }) => stampS);
  }

  get pairCount(): number {
    return this.#pairs.length;
  }

  add(estimate: StampedPose): void {
    if (this.groundTruth.length === 0) return;
    const index = findNearestStampIndex(this.#groundTruthStampsS, estimate.stampS);
    const groundTruth = this.groundTruth[index];
    const pairIndex = this.#pairIndexByGroundTruth.get(index) ?? this.#pairs.length;
    const previousPair = this.#pairs.at(pairIndex);
    const getGapS = ({ stampS }: StampedPose) => Math.abs(stampS - groundTruth.stampS);
    if (getGapS(estimate) > (previousPair ? getGapS(previousPair.estimate) : this.maxGapS)) return;
    if (previousPair) this.#accumulatePair(previousPair, -1);
    this.#pairIndexByGroundTruth.set(index, pairIndex);
    this.#accumulatePair((this.#pairs[pairIndex] = { groundTruth, estimate }), 1);
  }

  /** Requires at least one pair. `alignedGroundTruth` is in the map frame, downsampled to `MAX_DISPLAYED_POSES`. */
  computeScores() {
    const [pairs, count, origin] = [this.#pairs, this.pairCount, this.#origin!];
    const [meanX, meanY] = [this.#sumX, this.#sumY].map((total) => addScaled([0, 0, 0], 1 / count, total));
    const covariance = this.#products.map((products, axis) => addScaled(products, -this.#sumX[axis], meanY));
    // Six points with the same means and cross-covariance give the same Umeyama alignment.
    const createSigmaPoints = (start: StampedPose, mean: Vec3, offsets: Vec3[]) =>
      offsets.flatMap((offset) =>
        [1, -1].map((sign) => addScaled(addScaled(start.pose.translation, 1, mean), sign, offset)),
      );
    const [source, target] = [
      createSigmaPoints(origin.estimate, meanX, UNIT_VECTORS),
      createSigmaPoints(origin.groundTruth, meanY, covariance),
    ];
    const groundTruthFromMap = alignPoints(
      source.length,
      (index) => source[index],
      (index) => target[index],
    );
    const crossTerm = sumValues(
      AXES.map((axis) => dot(rotateVector(groundTruthFromMap, UNIT_VECTORS[axis]), covariance[axis])),
    );
    const meanSquare = (this.#sumOfSquares - 2 * crossTerm) / count - dot(meanX, meanX) - dot(meanY, meanY);

    const [mapFromGroundTruth, displayedCount] = [invertPose(groundTruthFromMap), Math.min(count, MAX_DISPLAYED_POSES)];
    return {
      ate: { rmse: Math.sqrt(Math.max(meanSquare, 0)), pairs: count },
      latestErrorM: computePositionError(
        pairs[count - 1].groundTruth.pose,
        pairs[count - 1].estimate.pose,
        groundTruthFromMap,
      ),
      alignedGroundTruth: Array.from({ length: displayedCount }, (_, index) => {
        const { stampS, pose } = pairs[Math.ceil(((index + 1) * count) / displayedCount) - 1].groundTruth;
        return { stampS, pose: composePoses(mapFromGroundTruth, pose) };
      }),
    };
  }

  #accumulatePair(pair: PosePair, weight: number): void {
    const origin = (this.#origin ??= pair);
    const x = addScaled(pair.estimate.pose.translation, -1, origin.estimate.pose.translation);
    const y = addScaled(pair.groundTruth.pose.translation, -1, origin.groundTruth.pose.translation);
    this.#sumX = addScaled(this.#sumX, weight, x);
    this.#sumY = addScaled(this.#sumY, weight, y);
    this.#products = this.#products.map((products, axis) => addScaled(products, weight * x[axis], y));
    this.#sumOfSquares += weight * (dot(x, x) + dot(y, y));
  }
}
