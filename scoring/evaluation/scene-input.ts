import type { Pose } from '../../core/geometry/pose.js';
import type { Geometry } from '../metrics/indexed-geometry.js';

/** A reference or an estimate. `labels` are the file's raw ids, and `labelSet` is set only if the input declares it. */
export interface SceneInput extends Geometry {
  readonly imageSize?: { readonly width: number; readonly height: number };
  /** The run directory or recording whose poses are in this input's frame. */
  readonly posesPath?: string;
  /** Whether `semfuse run` or `semfuse label` wrote this input. */
  readonly isSemfuseMap?: boolean;
  readonly normals?: Float32Array;
  /** The map was built from estimated poses, so only its trajectory relates its frame to the ground truth's. */
  readonly hasEstimatedPoses?: boolean;
  /** For a map built from the source's poses: the rotation that was applied to make them z-up. */
  readonly mapFromSource?: Pose;
  /** The input of `semfuse label`, if it no longer exists. The map's frame is then unknown. */
  readonly missingInputPath?: string;
  /** The name of the input's label set, if none of its classes is in NYU40. */
  readonly unscorableLabelSet?: string;
}

export interface SceneInputs {
  readonly reference: SceneInput;
  readonly estimate: SceneInput;
}
