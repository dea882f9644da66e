import type { MapCloud } from './cloud.js';
import type { Frame } from './frame.js';
import type { LabelSet } from '../labels/labels.js';
import type { Pose } from './pose.js';

/** An RGB-D frame with a known pose, decoded on demand. */
export interface PosedView {
  readonly worldFromCamera: Pose;
  read(): Promise<Frame>;
}

/** A finished z-up reconstruction, the input of the offline labeling methods. A plain point cloud has no views. */
export interface ReconstructedScene {
  readonly cloud: MapCloud;
  /** The label set of `cloud.labels`, if the scene comes from a map. */
  readonly labelSet?: LabelSet;
  /** In time order. */
  readonly views: readonly PosedView[];
}
