import { composePoses, type Pose, type StampedPose } from '../../../core/geometry/pose.js';
import { interpolatePoseAtStamp } from '../../../core/geometry/stamps.js';
import { TransformTree } from '../../../core/geometry/transform-tree.js';
import { fromOdometry, fromPath, fromPoseStamped } from '../../../msgs/poses.js';
import type { Path } from '../../../msgs/standard.js';
import type { Bus, Topic } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { TOPICS } from '../../topics.js';
import { TF_HISTORY_S, type FrameNames, type TfListener } from './tf-listener.js';

const MAX_PLAYER_POSE_GAP_S = 0.02;

type Settings = FrameNames & Pick<MapperSettings, 'poses' | 'odometry'>;

/**
 * Provides external camera poses: from the odometry topic if one is configured, else from a player's paths, else
 * from TF. This class is their only path to the mapper, and it is not instantiated with `--poses track`.
 */
export class SourcePoseProvider {
  readonly #odometry = new TransformTree(TF_HISTORY_S);
  #odometryFrames: { world: string; body: string } | undefined;
  readonly #playerPaths = new Map<Topic<Path>, StampedPose[]>();
  #groundTruthRotation: Pose | undefined;
  readonly close: () => void;

  constructor(
    private readonly bus: Bus,
    private readonly tfListener: TfListener,
    private readonly settings: Settings,
    onUpdate: () => void,
  ) {
    const subscribeToPath = (topic: Topic<Path>) =>
      bus.subscribe(topic, (path) => {
        // The rotation of an earlier player does not apply to a later one's poses.
        if (this.#playerPaths.has(topic) && bus.getPublisherCount(TOPICS.truthOriginalFrame) === 0)
          this.#groundTruthRotation = undefined;
        this.#playerPaths.set(topic, fromPath(path));
        onUpdate();
      });
    const subscribeToRotation = () =>
      bus.subscribe(TOPICS.truthOriginalFrame, (message) => {
        this.#groundTruthRotation = fromPoseStamped(message).pose;
        onUpdate();
      });
    const unsubscribers =
      settings.odometry === undefined
        ? [subscribeToRotation(), ...[TOPICS.odometryPath, TOPICS.truthPath].map(subscribeToPath)]
        : [
            bus.subscribe(
              { ...TOPICS.odom, name: settings.odometry },
              (message) => {
                const [world, body] = [message.header.frame_id, message.child_frame_id || settings.baseFrame];
                this.#odometryFrames = { world, body };
                this.#odometry.add(world, body, fromOdometry(message));
                onUpdate();
              },
              { reliable: false },
            ),
          ];
    this.close = () => {
      for (const unsubscribe of unsubscribers) unsubscribe();
    };
  }

  /** A motion prior is the player's odometry if it publishes any, and never its ground truth in that case. */
  get #playerTopic(): Topic<Path> {
    const hasOdometry =
      this.#playerPaths.has(TOPICS.odometryPath) || this.bus.getPublisherCount(TOPICS.odometryPath) > 0;
    return this.settings.poses === 'prior' && hasOdometry ? TOPICS.odometryPath : TOPICS.truthPath;
  }

  /** The gravity alignment that the player applied to the poses in use. */
  get appliedRotation(): Pose | undefined {
    return this.#playerTopic === TOPICS.truthPath ? this.#groundTruthRotation : undefined;
  }

  get isAwaitingPlayerPoses(): boolean {
    if (this.settings.odometry !== undefined) return false;
    if (!this.#groundTruthRotation && this.bus.getPublisherCount(TOPICS.truthOriginalFrame) > 0) return true;
    return this.isLive && this.bus.getPublisherCount(this.#playerTopic) > 0;
  }

  /** Whether a currently missing pose may still arrive. */
  get isLive(): boolean {
    return !this.#playerPaths.has(this.#playerTopic);
  }

  /** Whether these poses are used unchanged and, if TF has `mapFrame`, are expressed in it. */
  get providesMapPoses(): boolean {
    const { poses, mapFrame } = this.settings;
    return poses === 'given' && (this.#odometryFrames?.world ?? mapFrame) === mapFrame;
  }

  /** Returns `worldFromCamera` at `stampS`, in optical axes, for images whose `frame_id` is `frame`. */
  lookUpPose(frame: string, stampS: number): Pose | undefined {
    const playerPoses = this.#playerPaths.get(this.#playerTopic);
    if (playerPoses) return interpolatePoseAtStamp(playerPoses, stampS, MAX_PLAYER_POSE_GAP_S);
    if (this.settings.odometry === undefined)
      return this.tfListener.lookUpCameraPose(this.#getWorldFrame(frame), frame, stampS);
    if (!this.#odometryFrames) return undefined;
    const { world, body } = this.#odometryFrames;
    const worldFromBody = this.#odometry.lookupTransform(world, body, stampS);
    const bodyFromCamera = this.tfListener.lookUpCameraPose(body, frame, stampS);
    return worldFromBody && bodyFromCamera && composePoses(worldFromBody, bodyFromCamera);
  }

  /** Returns a warning that explains why no pose is available for `frame`. */
  diagnoseMissingPose(frame: string): string {
    const { poses, odometry } = this.settings;
    const prefix = `--poses ${poses} needs the camera's pose, and`;
    if (odometry !== undefined && !this.#odometryFrames)
      return `${prefix} no message has been received on ${this.bus.resolveName(odometry)}`;
    const parent = this.#odometryFrames?.body ?? this.#getWorldFrame(frame);
    if (this.tfListener.lookUpCameraPose(parent, frame)) {
      return `${prefix} ${odometry ?? 'TF'} has none at the images' times. Do both use one clock (use_sim_time)?`;
    }
    const root = this.tfListener.transformTree.getAncestorChain(frame).at(-1);
    return `${prefix} no transform in TF joins ${parent} to ${frame}, whose tree ends at ${root}. See --odom-frame and --odometry`;
  }

  /**
   * `--poses given` prefers a localizer's map frame. A motion prior uses the odom frame, because map poses can jump.
   */
  #getWorldFrame(frame: string): string {
    const { poses, mapFrame, odomFrame } = this.settings;
    return poses === 'given' && this.tfListener.transformTree.getAncestorChain(frame).includes(mapFrame)
      ? mapFrame
      : odomFrame;
  }
}
