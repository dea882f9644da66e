import {
  BODY_FROM_OPTICAL,
  composePoses,
  IDENTITY,
  rotateVector,
  invertPose,
  type Pose,
} from '../../../core/geometry/pose.js';
import { TransformTree } from '../../../core/geometry/transform-tree.js';
import { addTransforms } from '../../../msgs/poses.js';
import type { TFMessage, TransformStamped } from '../../../msgs/standard.js';
import type { Bus, Publisher } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { OPTIONAL_INPUT_TOPICS, TOPICS } from '../../topics.js';

export const TF_HISTORY_S = 10;
/**
 * Timeouts for the TF tree. Every /tf_static publisher is certain to deliver a message; a /tf publisher may have no
 * transform for the camera.
 */
const TF_TIMEOUT_MS = { staticPending: 3000, dynamicPending: 1000 };
const MAX_PUBLISHED_KEYS = 2000;

export type FrameNames = Pick<MapperSettings, 'mapFrame' | 'odomFrame' | 'baseFrame'>;

export interface CameraTransform {
  readonly frame: string;
  readonly frameFromCamera: Pose;
}

/** The camera's pose in the robot's TF tree at one stamp, and which REP 105 transforms semfuse publishes. */
export interface CameraExtrinsics {
  /**
   * `odometry`: TF has no odom frame, so semfuse publishes map -> odom and odom -> root. `localizer`: the robot has
   * odometry, so semfuse publishes map -> root. `publishesNoTf`: the camera already has the map frame as an ancestor.
   */
  readonly role: 'odometry' | 'localizer' | 'publishesNoTf';
  /**
   * The root of the camera's TF tree, the only frame that may be given a parent. Undefined if TF has no data at the
   * stamp.
   */
  readonly root: CameraTransform | undefined;
  /** The base frame if TF connects it to the camera; otherwise the image frame. */
  readonly body: CameraTransform;
  readonly hasBase: boolean;
  readonly odomFromCamera: Pose | undefined;
}

const getTransformKey = ({ header: { stamp }, child_frame_id, transform }: TransformStamped): string =>
  `${child_frame_id} ${stamp.sec} ${stamp.nanosec} ${transform.translation.x} ${transform.rotation.w}`;

/** Maintains the robot's TF tree, excluding the transforms that semfuse publishes. */
export class TfListener {
  readonly transformTree = new TransformTree(TF_HISTORY_S);
  readonly #bus: Bus;
  readonly #names: FrameNames;
  readonly #publisher: Publisher<TFMessage>;
  readonly #unsubscribers: (() => void)[];
  readonly #publishedKeys = new Set<string>();
  /** Cached per pair of frames, because a moving camera may have any orientation later. */
  readonly #isXForward = new Map<string, boolean>();
  #staticCount = 0;

  constructor(bus: Bus, names: FrameNames, onUpdate: () => void) {
    this.#bus = bus;
    this.#names = names;
    this.#publisher = bus.advertise(TOPICS.tf);
    const createHandler = (isStatic: boolean) => (message: TFMessage) => {
      const transforms = message.transforms.filter((transform) => !this.#publishedKeys.has(getTransformKey(transform)));
      addTransforms(this.transformTree, { transforms }, isStatic);
      if (isStatic) this.#staticCount++;
      if (transforms.length > 0) onUpdate();
    };
    this.#unsubscribers = [
      bus.subscribe(TOPICS.tf, createHandler(false)),
      bus.subscribe(OPTIONAL_INPUT_TOPICS.tfStatic, createHandler(true)),
    ];
  }

  /**
   * Returns how long the first images should wait for more transforms, to avoid publishing a second parent for a frame.
   */
  getTfTimeoutMs(frame: string): number {
    if (this.#bus.getPublisherCount(OPTIONAL_INPUT_TOPICS.tfStatic) > this.#staticCount)
      return TF_TIMEOUT_MS.staticPending;
    const isIncomplete =
      !this.transformTree.getAncestorChain(frame).includes(this.#names.odomFrame) &&
      this.#bus.getPublisherCount(TOPICS.tf) > 1;
    return isIncomplete ? TF_TIMEOUT_MS.dynamicPending : 0;
  }

  /**
   * Returns `targetFromCamera` in optical axes for images whose `frame_id` is `frame`. Without `stampS`, uses the
   * latest transforms.
   */
  lookUpCameraPose(target: string, frame: string, stampS?: number): Pose | undefined {
    const targetFromFrame = this.transformTree.lookupTransform(
      target,
      this.transformTree.findOpticalFrame(frame),
      stampS,
    );
    return targetFromFrame && this.#hasBodyAxes(frame)
      ? composePoses(targetFromFrame, BODY_FROM_OPTICAL)
      : targetFromFrame;
  }

  getExtrinsics(frame: string, stampS: number): CameraExtrinsics {
    const { mapFrame, odomFrame, baseFrame } = this.#names;
    const ancestry = this.transformTree.getAncestorChain(frame);
    const lookUpTransform = (target: string, timeS?: number): CameraTransform | undefined => {
      const frameFromCamera = this.lookUpCameraPose(target, frame, timeS);
      return frameFromCamera && { frame: target, frameFromCamera };
    };
    const base = lookUpTransform(baseFrame, stampS) ?? lookUpTransform(baseFrame);
    const odomFromCamera = this.lookUpCameraPose(odomFrame, frame, stampS);
    const rootFrame = ancestry.at(-1)!;
    // Another localizer may publish its correction above `odomFrame` at a low rate, so the latest one is used.
    const rootFromOdom = ancestry.includes(odomFrame)
      ? this.transformTree.lookupTransform(rootFrame, odomFrame)
      : undefined;
    const rootFromCamera = rootFromOdom && odomFromCamera && composePoses(rootFromOdom, odomFromCamera);
    return {
      role: ancestry.includes(mapFrame)
        ? 'publishesNoTf'
        : this.transformTree.hasFrame(odomFrame)
          ? 'localizer'
          : 'odometry',
      root:
        lookUpTransform(rootFrame, stampS) ?? (rootFromCamera && { frame: rootFrame, frameFromCamera: rootFromCamera }),
      body: base ?? lookUpTransform(ancestry[0]) ?? { frame, frameFromCamera: IDENTITY },
      hasBase: base !== undefined,
      odomFromCamera,
    };
  }

  /** Returns warnings about missing transforms and non-optical axes for the image frame `frame`. */
  getWarnings(frame: string): string[] {
    const { odomFrame, baseFrame } = this.#names;
    const root = this.transformTree.getAncestorChain(frame).at(-1)!;
    const warnings = [];
    const disconnectedFrame = [baseFrame, odomFrame].find(
      (other) => this.transformTree.hasFrame(other) && !this.transformTree.lookupTransform(other, frame),
    );
    if (disconnectedFrame) {
      warnings.push(
        `no transform in TF joins ${disconnectedFrame} to ${root}, so the robot's pose in the map is not published. ` +
          'Add the camera extrinsics to the robot description, or publish it with static_transform_publisher',
      );
    }
    const optical = this.transformTree.findOpticalFrame(frame);
    if (optical !== frame || this.#hasBodyAxes(frame)) {
      const fallback = optical === frame ? 'its x axis is used as the optical axis' : `${optical} is used instead`;
      warnings.push(`the images' frame ${frame} is not optical (z forward, y down), so ${fallback}`);
    }
    return warnings;
  }

  publish(transforms: TransformStamped[]): void {
    for (const transform of transforms) this.#publishedKeys.add(getTransformKey(transform));
    for (const oldest of this.#publishedKeys)
      if (this.#publishedKeys.size <= MAX_PUBLISHED_KEYS || !this.#publishedKeys.delete(oldest)) break;
    this.#publisher.publish({ transforms });
  }

  close(): void {
    for (const unsubscribe of this.#unsubscribers) unsubscribe();
  }

  /**
   * Returns whether `frame` has body axes (x forward): its z axis points up, its y axis is horizontal, and its name
   * lacks "optical".
   */
  #hasBodyAxes(frame: string): boolean {
    if (this.transformTree.findOpticalFrame(frame).includes('optical')) return false;
    const ancestry = this.transformTree.getAncestorChain(frame);
    const uprightFrame = ancestry.includes(this.#names.baseFrame) ? this.#names.baseFrame : ancestry.at(-1)!;
    const key = `${uprightFrame} ${frame}`;
    if (!this.#isXForward.has(key)) {
      const [, y, z] = rotateVector(invertPose(this.transformTree.lookupTransform(uprightFrame, frame)!), [0, 0, 1]);
      const hasUprightFrame = ancestry.length > 1 || uprightFrame === this.#names.baseFrame;
      this.#isXForward.set(key, hasUprightFrame && z > 0.5 && Math.abs(y) < 0.3);
    }
    return this.#isXForward.get(key)!;
  }
}
