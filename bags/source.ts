import type { Camera } from '../core/geometry/camera.js';
import type { LabeledCloud } from '../core/geometry/cloud.js';
import type { DepthImage, Frame, LabelImage } from '../core/geometry/frame.js';
import type { Distortion } from '../core/geometry/distortion.js';
import type { Mesh } from '../core/geometry/mesh.js';
import type { Pose, StampedPose, Vec3 } from '../core/geometry/pose.js';

/** Overrides for values that a source omits or specifies incorrectly. */
export interface SourceOptions {
  readonly intrinsics?: readonly [fx: number, fy: number, cx: number, cy: number];
  readonly depthUnitsPerM?: number;
  /** Treat the images as undistorted, regardless of their calibration. */
  readonly rectified?: boolean;
  /** The axis of the poses' world frame that points up. */
  readonly up?: `${'' | '-'}${'x' | 'y' | 'z'}`;
  /** Selects one camera of a bag. */
  readonly camera?: string;
  /** Path of ScanNet's `scannetv2-labels.combined.tsv`, if it is not in the scan's directory or an ancestor. */
  readonly labelTable?: string;
  /** The split of NYUv2's labeled images to use. Defaults to `all`. */
  readonly split?: 'train' | 'test' | 'all';
}

/**
 * A frame with color in its stored encoding. Resizing it to the depth size (sharp: fill, linear) gives the color of
 * `readFrame`.
 */
export interface EncodedFrame {
  readonly color: {
    readonly format: 'jpeg' | 'png';
    readonly bytes: Uint8Array;
    /** Set only if the color camera has the depth camera's pose and a wider field of view. */
    readonly camera?: Camera;
  };
  readonly depth: DepthImage;
  /** Distortion of both images, which `readFrame` removes. */
  readonly distortion?: Distortion;
}

/** A real or simulated RGB-D recording. Labels are NYU40 ids, and all ground truth is in one world frame. */
export interface Source {
  /** Human-readable name of the format. */
  readonly kind: string;
  readonly camera: Camera;
  /** Timestamp of each frame in seconds, increasing. */
  readonly stampsS: readonly number[];
  /** Safe to call concurrently. If this frame is unreadable, rejects with a `UserError` that names the file. */
  readFrame(index: number): Promise<Frame>;
  /** Like `readFrame`, but does not decode color. Used to write bags. */
  readonly readEncoded?: (index: number) => Promise<EncodedFrame>;
  /** The source's valid `worldFromCamera` poses, sorted by timestamp, at their recorded rate. May be empty. */
  readonly poses: readonly StampedPose[];
  /**
   * A robot's own, drifting `odomFromCamera` poses, sorted by timestamp. Set if the source has them in addition to the
   * ground truth in `poses`, which is then never used as a motion prior.
   */
  readonly odometry?: readonly StampedPose[];
  /** The direction opposite to gravity in the frame of `poses`. Undefined means +z. */
  readonly worldUp?: Vec3 | 'unknown';
  /** The gravity alignment that has been applied to `poses`. `openSource` returns the original poses, without one. */
  readonly appliedRotation?: Pose;
  /** Reads the ground-truth mesh of a source without surface labels. */
  readonly readUnlabelledSurface?: () => Promise<Mesh>;
  /** Reads labeled points on the ground-truth surface. */
  readonly readSurface?: () => Promise<LabeledCloud>;
  /** Reads a frame's ground-truth label image at the depth resolution. `index` must be in `getLabeledFrameIndices`. */
  readonly readLabels?: (index: number) => Promise<LabelImage>;
  /** Ascending indices of the frames with ground-truth labels. Undefined if all frames have them. */
  readonly labelledFrames?: readonly number[];
  /** Each frame is an independent scene and is mapped separately. Timestamps are only image numbers. */
  readonly stills?: boolean;
  close(): void;
}

/** Returns the indices of the frames that have ground-truth label images. */
export function getLabeledFrameIndices({
  readLabels,
  labelledFrames: labeledFrames,
  stampsS,
}: Source): readonly number[] {
  return readLabels ? (labeledFrames ?? [...stampsS.keys()]) : [];
}
