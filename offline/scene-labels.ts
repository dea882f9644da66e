import type { LabelSet } from '../core/labels/labels.js';

/** One label and one confidence per scene point, in point order. */
export interface SceneLabels {
  /** Class ids in `labelSet`; 0 is unlabeled. */
  readonly labels: Uint16Array;
  readonly confidences: Float32Array;
  readonly labelSet: LabelSet;
  /** True for synthetic weights (`--weights formula`). Any output that shows these labels must flag them as invalid. */
  readonly untrained: boolean;
}
