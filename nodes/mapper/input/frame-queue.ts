import { EpochEncoder } from '../../../core/geometry/epochs.js';
import type { Pose } from '../../../core/geometry/pose.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import { getOpticalFrameId } from '../../../msgs/frames.js';
import { getMessageStampS } from '../../../msgs/stamps.js';
import type { Header } from '../../../msgs/standard.js';
import { FRAME_IDS } from '../../topics.js';
import type { ReceivedImage } from './camera-subscriber.js';
import { ClockResetHandler } from './clock-reset.js';
import type { CameraExtrinsics } from './tf-listener.js';

/**
 * Live, `ready` covers one slow frame, since more would only add latency, and `pending` covers `POSE_TIMEOUT_MS`.
 * A lossless player sends only two frames ahead of the mapper, which bounds `resetFrameCount`.
 */
const LIMITS = {
  live: { ready: 5, pending: 30, resetFrameCount: 4 },
  lossless: { ready: 64, pending: 64, resetFrameCount: 2 },
};
/** TF and odometry for an image's stamp arrive after the image. */
const POSE_TIMEOUT_MS = 500;
/** How long the frame after a forward clock jump waits for the next frame. */
const JUMP_TIMEOUT_MS = 500;

interface ImagePair {
  readonly color: ReceivedImage;
  readonly depth: ReceivedImage;
  readonly header: Header;
  readonly arrivedMs: number;
}

interface PendingFrame extends ImagePair {
  /** The number of clock resets before this frame. */
  readonly epoch: number;
}

export interface FramePoses {
  readonly extrinsics: CameraExtrinsics;
  readonly sourcePose: Pose | undefined;
  /** False while a missing transform or pose may still arrive. */
  readonly isComplete: boolean;
}

export interface QueuedFrame extends PendingFrame, FramePoses {
  /** The stamp for the trajectory, with `epoch` encoded. */
  readonly trajectoryStampS: number;
}

/** Holds image pairs until their poses are known, and then until the mapper takes them. On overflow, the oldest is dropped. */
export class FrameQueue {
  /** The frame that most recently became ready. */
  latestFrame: QueuedFrame | undefined;

  readonly #limits;
  readonly #pending: PendingFrame[] = [];
  readonly #ready: QueuedFrame[] = [];
  readonly #clockResets: ClockResetHandler<ImagePair>;
  readonly #epochEncoder = new EpochEncoder();
  #overflowCount = 0;

  /** `onFrameReady` is called once for each frame that `takeFrame` will return. */
  constructor(
    isLossless: boolean,
    private readonly reporter: Reporter,
    private readonly onFrameReady: () => void,
  ) {
    this.#limits = LIMITS[isLossless ? 'lossless' : 'live'];
    this.#clockResets = new ClockResetHandler({
      resetFrameCount: this.#limits.resetFrameCount,
      verifiesForwardJumps: !isLossless,
      onAccept: (pair, epoch) => void this.#pushBounded(this.#pending, { ...pair, epoch }, this.#limits.pending),
    });
  }

  /** Frames lost to overflow or to a late or outlier stamp. */
  get droppedCount(): number {
    return this.#overflowCount + this.#clockResets.droppedCount;
  }

  /** The header of the oldest frame that is not yet ready. */
  get pendingHeader(): Header | undefined {
    return this.#pending.at(0)?.header;
  }

  addPair(color: ReceivedImage, depth: ReceivedImage): void {
    const header = { stamp: depth.header.stamp, frame_id: getOpticalFrameId(color, depth) || FRAME_IDS.camera };
    this.#clockResets.addFrame(getMessageStampS(depth), { color, depth, header, arrivedMs: performance.now() });
  }

  /** Call periodically. Accepts a forward clock jump that no frame has followed within `JUMP_TIMEOUT_MS`. */
  checkJumpTimeout(): void {
    const pair = this.#clockResets.unverifiedJump;
    if (pair && performance.now() - pair.arrivedMs > JUMP_TIMEOUT_MS) this.#clockResets.acceptJump();
  }

  /** Makes pending frames ready in order, up to the first whose poses are incomplete and have not timed out. */
  releaseFrames(lookUpPoses: (cameraFrame: string, stampS: number) => FramePoses): void {
    while (this.#pending.length > 0) {
      const [frame] = this.#pending;
      const poses = lookUpPoses(frame.header.frame_id, getMessageStampS(frame));
      if (!poses.isComplete && performance.now() - frame.arrivedMs < POSE_TIMEOUT_MS) return;
      this.#pending.shift();
      if (this.latestFrame && frame.epoch !== this.latestFrame.epoch)
        this.reporter.info('Clock reset detected, as when a recording loops. Mapping continues in the same map.');
      const trajectoryStampS = this.#epochEncoder.encodeStamp(frame.epoch, getMessageStampS(frame));
      this.latestFrame = { ...frame, ...poses, trajectoryStampS };
      // Calls for dropped frames would accumulate in the job queue and starve labeling and services.
      if (this.#pushBounded(this.#ready, this.latestFrame, this.#limits.ready)) this.onFrameReady();
    }
  }

  takeFrame(): QueuedFrame | undefined {
    return this.#ready.shift();
  }

  peekFrame(): QueuedFrame | undefined {
    return this.#ready.at(0);
  }

  clearPending(): void {
    this.#pending.length = 0;
  }

  /** Discards, without counting them, the oldest pending frames that would overflow the ready queue. */
  trimPending(): void {
    this.#pending.splice(0, this.#pending.length - this.#limits.ready);
  }

  /** Returns whether `queue` grew. */
  #pushBounded<Item>(queue: Item[], item: Item, capacity: number): boolean {
    if (queue.push(item) <= capacity) return true;
    queue.shift();
    this.#overflowCount++;
    return false;
  }
}
