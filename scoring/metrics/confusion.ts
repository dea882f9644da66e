import type { LabelSet } from '../../core/labels/labels.js';
import { sumValues } from './statistics.js';

export interface ClassScores {
  readonly id: number;
  readonly name: string;
  /** The number of ground-truth points of this class. */
  readonly points: number;
  /** NaN if no ground-truth point has this class. */
  readonly accuracy: number;
  /** NaN if the class occurs in neither the ground truth nor the prediction. */
  readonly iou: number;
}

/** Fractions in [0, 1]; NaN if no point was scored. */
export interface LabelScores {
  readonly points: number;
  readonly accuracy: number;
  /** The mean of the defined IoUs. */
  readonly miou: number;
  /** The mean IoU, weighted by ground-truth class frequency. */
  readonly fiou: number;
  readonly classes: readonly ClassScores[];
}

/**
 * Rows are ground-truth classes and columns are predicted ones, in label set order. Index 0 is for ids outside the set.
 */
export type ConfusionCounts = readonly (readonly number[])[];

/**
 * A confusion matrix with ScanNet's rules: a point whose ground truth is outside the label set is ignored, and a
 * prediction outside the set is a false negative of the ground-truth class but a false positive of none.
 */
export class ConfusionMatrix {
  readonly #labelSet: LabelSet;
  /** The row and column index of each id; 0 for ids outside the label set. */
  readonly #indexById = new Uint16Array(2 ** 16);
  readonly #rows: Float64Array[];

  constructor(labelSet: LabelSet) {
    this.#labelSet = labelSet;
    labelSet.classes.forEach(({ id }, index) => (this.#indexById[id] = index + 1));
    const size = labelSet.classes.length + 1;
    this.#rows = Array.from({ length: size }, () => new Float64Array(size));
  }

  add(groundTruth: ArrayLike<number>, predicted: ArrayLike<number>): this {
    if (groundTruth.length !== predicted.length) {
      throw new RangeError(
        `${groundTruth.length} ground-truth labels cannot be compared with ${predicted.length} predicted labels`,
      );
    }
    const indexById = this.#indexById;
    for (let i = 0; i < groundTruth.length; i++) this.#rows[indexById[groundTruth[i]]][indexById[predicted[i]]]++;
    return this;
  }

  /** Adds the counts of another matrix with the same label set. */
  addCounts(counts: ConfusionCounts): this {
    counts.forEach((row, groundTruth) =>
      row.forEach((count, predicted) => (this.#rows[groundTruth][predicted] += count)),
    );
    return this;
  }

  getCounts(): ConfusionCounts {
    return this.#rows.map((row) => [...row]);
  }

  computeScores(): LabelScores {
    const rows = this.#rows.slice(1);
    const classes = this.#labelSet.classes.map(({ id, name }, index) => {
      const truePositiveCount = rows[index][index + 1];
      const points = sumValues(rows[index]);
      const predictionCount = sumValues(rows.map((row) => row[index + 1]));
      return {
        id,
        name,
        points,
        accuracy: truePositiveCount / points,
        iou: truePositiveCount / (points + predictionCount - truePositiveCount),
      };
    });
    const points = sumValues(classes.map((scores) => scores.points));
    const defined = classes.filter(({ iou }) => !Number.isNaN(iou));
    return {
      points,
      accuracy: sumValues(rows.map((row, index) => row[index + 1])) / points,
      miou: sumValues(defined.map(({ iou }) => iou)) / defined.length,
      fiou: sumValues(defined.map((scores) => scores.points * scores.iou)) / points,
      classes,
    };
  }
}
