// The scores that a run reports while it maps and when it ends.
import type { LabelSetName } from '../../core/labels/labels.js';
import type { LabelScores } from './confusion.js';
import type { ErrorStatistics } from './statistics.js';

export interface TrajectoryScores {
  /** After rigid alignment. A running score has only these two statistics. */
  readonly ate: Partial<ErrorStatistics> & Pick<ErrorStatistics, 'rmse' | 'pairs'>;
  readonly latestErrorM: number;
}

export interface RunLabelScores extends LabelScores {
  /** The fraction of the ground-truth points of scored classes that have a nearby map point. Only these are scored. */
  readonly coverage: number;
  readonly labelSet: LabelSetName;
  readonly protocol: string;
  /** For 2D scores, the number of label images. `points` then counts their pixels. */
  readonly images?: number;
}

export interface RunScores extends Partial<TrajectoryScores> {
  readonly labels?: RunLabelScores;
}
