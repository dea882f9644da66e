import type { LabelClass } from '../../core/labels/labels.js';
import type { ValidationRecord } from '../../networks/segmenter/model-record.js';
import type { HeldOutPredictionCallback } from '../../networks/training/cross-validation.js';
import { ConfusionMatrix, type ClassScores } from '../metrics/confusion.js';
import { sumValues } from '../metrics/statistics.js';

/**
 * A prediction on an unannotated pixel is a false positive. Otherwise a head that predicts one class everywhere would
 * have an IoU of 1.
 */
const UNANNOTATED_CLASS: LabelClass = { id: 0xffff, name: 'undrawn', color: [0, 0, 0] };

export class HeldOutScores {
  #confusion: ConfusionMatrix | undefined;
  #scoredIds: number[] = [];
  #imageCount = 0;

  readonly addPrediction: HeldOutPredictionCallback = (
    { labelSet, channelIds, fractionIndexByClass, unannotatedPolicy, trainableChannels, addedChannels },
    annotatedClassIndices,
    predicted,
  ) => {
    this.#confusion ??= new ConfusionMatrix({ ...labelSet, classes: [...labelSet.classes, UNANNOTATED_CLASS] });
    this.#scoredIds = (unannotatedPolicy === 'none' ? addedChannels : trainableChannels).map(
      (channel) => channelIds[channel],
    );
    const idByClassIndex = fractionIndexByClass.map(
      (channelNumber) => channelIds[channelNumber - 1] ?? (unannotatedPolicy === 'skipped' ? 0 : UNANNOTATED_CLASS.id),
    );
    const groundTruth = new Uint16Array(annotatedClassIndices).map((classIndex) => idByClassIndex[classIndex]);
    this.#confusion.add(groundTruth, predicted);
    this.#imageCount++;
  };

  /** Returns the annotated classes' scores on the held-out images, in the stored format, or null if there were none. */
  getValidationRecord(): ValidationRecord | null {
    if (!this.#confusion) return null;
    const classes = this.#confusion.computeScores().classes.filter(({ id }) => this.#scoredIds.includes(id));
    const computeWeightedMean = (metric: 'accuracy' | 'iou', getWeight: (classScores: ClassScores) => number) => {
      const defined = classes.filter((classScores) => !Number.isNaN(classScores[metric]));
      return (
        sumValues(defined.map((classScores) => getWeight(classScores) * classScores[metric])) /
        sumValues(defined.map(getWeight))
      );
    };
    const getPointCount = ({ points }: ClassScores) => points;
    return {
      stills: this.#imageCount,
      points: sumValues(classes.map(getPointCount)),
      accuracy: computeWeightedMean('accuracy', getPointCount),
      miou: computeWeightedMean('iou', () => 1),
      fiou: computeWeightedMean('iou', getPointCount),
      classes: classes.map((scores) => ({
        id: scores.id,
        name: scores.name,
        points: scores.points,
        accuracy: scores.accuracy,
        iou: scores.iou,
      })),
    };
  }
}
