import type { ColorImage, DepthImage, Image } from '../../core/geometry/frame.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { DeviceRequest } from '../onnx/runtime.js';

/** Class scores that cover the color image's field of view, at any resolution. They are interpolated later. */
export interface ClassScoreMap extends Image<Float32Array> {
  /** `ids` has one value per pixel: the argmax channel. */
  readonly kind: 'logits' | 'probabilities' | 'ids';
  /** `hwc` is interleaved, and `chw` is planar. */
  readonly layout: 'hwc' | 'chw';
}

/** The mapping from a network's output channels to classes. */
export interface ChannelLabels {
  readonly labelSet: LabelSet;
  /** Each channel's class id in `labelSet`, or 0 for unlabeled. Default: the label set's classes in order. */
  readonly channelIds?: readonly number[];
}

/** A 2D semantic segmentation network. Opening and inference block the calling thread. */
export interface SegmentationNetwork extends ChannelLabels {
  /** A short display name, such as "balanced (DINOv2-small)". */
  readonly name: string;
  /** A short license identifier, such as "Apache-2.0". */
  readonly license: string;
  /** The execution provider, and the reason for any fallback. */
  readonly description: string;
  /** Whether the network takes a depth input. If `unused`, depth is not copied to it. */
  readonly depth: 'unused' | 'optional' | 'required';
  /**
   * `depth` must cover the same field of view as `color`, at any resolution. `pixelCountScale` multiplies the network's
   * input pixel count; a network with a fixed input size ignores it.
   */
  computeScores(color: ColorImage, depth?: DepthImage, pixelCountScale?: number): Promise<ClassScoreMap>;
  close(): Promise<void>;
}

export interface NetworkSettings extends DeviceRequest {
  /** The value of `--model`: a name or a path. */
  readonly model: string;
  /** CPU thread count. Default: half the cores, at most 4, which leaves the rest for mapping. */
  readonly threads?: number;
}

export interface SegmenterSettings extends NetworkSettings {
  /** The value of `--classes`. Default: the model's label set. */
  readonly classes?: string;
}
