import type { Pose } from '../../../core/geometry/pose.js';
import type { Frame } from '../../../core/geometry/frame.js';
import type { Reporter } from '../../../core/runtime/reporter.js';
import type { Bus } from '../../bus/bus.js';
import type { MapperSettings } from '../../settings.js';
import { TOPICS } from '../../topics.js';
import type { CameraSubscriber } from './camera-subscriber.js';
import { CameraSelector } from './camera-selector.js';
import { FrameDecoder, type DecodedFrame } from './frame-decoder.js';
import { FrameQueue, type FramePoses, type QueuedFrame } from './frame-queue.js';
import { TfListener } from './tf-listener.js';
import { diagnoseDepthRange, diagnoseMissingFrames, TOPIC_TIMEOUT_MS } from './input-diagnostics.js';
import { SourcePoseProvider } from './source-poses.js';

const POLL_INTERVAL_MS = 250;

/** The mapper's input pipeline: `CameraSelector`, then `FrameQueue` with poses from TF or odometry, then `FrameDecoder`. */
export class MapperInput {
  readonly tfListener: TfListener;

  readonly #sourcePoses: SourcePoseProvider | undefined;
  readonly #camera: CameraSelector;
  readonly #queue: FrameQueue;
  readonly #decoder: FrameDecoder;
  readonly #pollTimer: NodeJS.Timeout;
  readonly #createdMs = performance.now();
  #firstPairMs: number | undefined;
  #droppedCountAtStart = 0;

  /** `settings` is read for each frame. `onFrameReady` is called once for each frame that `takeFrame` will return. */
  constructor(
    private readonly bus: Bus,
    private readonly settings: MapperSettings,
    private readonly reporter: Reporter,
    onFrameReady: () => void,
  ) {
    const onUpdate = () => this.#releaseFrames();
    this.#queue = new FrameQueue(settings.lossless, reporter, onFrameReady);
    this.tfListener = new TfListener(bus, settings, onUpdate);
    if (settings.poses !== 'track')
      this.#sourcePoses = new SourcePoseProvider(bus, this.tfListener, settings, onUpdate);
    this.#camera = new CameraSelector(bus, settings, this.tfListener.transformTree, reporter, {
      onPair: (color, depth) => {
        this.#firstPairMs ??= performance.now();
        this.#queue.addPair(color, depth);
        onUpdate();
      },
      onCameraInfo: onUpdate,
      onCameraChange: () => {
        this.#firstPairMs = undefined;
        this.#queue.clearPending();
      },
    });
    this.#decoder = new FrameDecoder(this.#camera, settings, reporter);
    this.#pollTimer = setInterval(() => {
      this.#camera.pollGraph();
      this.#queue.checkJumpTimeout();
      onUpdate();
    }, POLL_INTERVAL_MS);
  }

  get subscriber(): CameraSubscriber | undefined {
    return this.#camera.subscriber;
  }

  /** Number of dropped frames. In live mode, frames dropped before mapping started are excluded. */
  get droppedCount(): number {
    if (!this.#camera.isConfirmed && !this.settings.lossless) return 0;
    return this.#queue.droppedCount + (this.subscriber?.droppedCount ?? 0) - this.#droppedCountAtStart;
  }

  takeFrame(): QueuedFrame | undefined {
    return this.#queue.takeFrame();
  }

  /** Decodes the frame that `takeFrame` will return next. Undefined if there is none, or if it is invalid. */
  peekFrame(): Frame | undefined {
    const queued = this.#queue.peekFrame();
    try {
      return queued && this.decodeFrame(queued).frame;
    } catch {
      // `decodeFrame` throws again, to be reported, when the frame is taken.
      return undefined;
    }
  }

  /** Throws a `UserError` if the images or their calibration are invalid. */
  decodeFrame(queued: QueuedFrame): DecodedFrame {
    return this.#decoder.decodeFrame(queued);
  }

  /** Returns user-facing warnings for the current input errors. */
  getWarnings(): string[] {
    const { bus, subscriber, settings } = this;
    // A player publishes nothing while paused or finished, and reports its own read errors.
    if (bus.getPublisherCount(TOPICS.player) > 0 || performance.now() - this.#createdMs < TOPIC_TIMEOUT_MS) return [];
    const topicWarning =
      this.#camera.problem ?? (subscriber && diagnoseMissingFrames(bus, subscriber, !settings.intrinsics));
    if (topicWarning) return [topicWarning];
    if (!this.#queue.latestFrame) return [];
    const { header, extrinsics, sourcePose } = this.#queue.latestFrame;
    const warnings = [
      this.#decoder.latestFrame && diagnoseDepthRange(this.#decoder.latestFrame, settings.maxDepth),
      !sourcePose && this.#sourcePoses?.diagnoseMissingPose(header.frame_id),
      !extrinsics.root &&
        !this.#sourcePoses &&
        `TF has no pose of ${header.frame_id} at the images' times. Do both use one clock (use_sim_time)?`,
    ];
    return [
      ...warnings.filter((warning) => typeof warning === 'string'),
      ...this.tfListener.getWarnings(header.frame_id),
    ];
  }

  /** The gravity alignment that the player applied to the source poses. */
  get appliedRotation(): Pose | undefined {
    return this.#sourcePoses?.appliedRotation;
  }

  close(): void {
    clearInterval(this.#pollTimer);
    for (const part of [this.#camera, this.tfListener, this.#sourcePoses]) part?.close();
  }

  #releaseFrames(): void {
    const header = this.#queue.pendingHeader;
    if (header && (this.#camera.isConfirmed || this.#tryStart(header.frame_id)))
      this.#queue.releaseFrames((cameraFrame, stampS) => this.#lookUpPoses(cameraFrame, stampS));
  }

  /** Mapping starts once the TF tree, the source's poses and the camera's calibration have arrived or timed out. */
  #tryStart(cameraFrame: string): boolean {
    const isAwaitingTf = performance.now() - this.#firstPairMs! < this.tfListener.getTfTimeoutMs(cameraFrame);
    if (isAwaitingTf || this.#sourcePoses?.isAwaitingPlayerPoses || !this.#camera.tryConfirm()) return false;
    if (!this.settings.lossless) {
      this.#queue.trimPending();
      this.#droppedCountAtStart = this.droppedCount;
    }
    return true;
  }

  #lookUpPoses(cameraFrame: string, stampS: number): FramePoses {
    this.#avoidMapFrameConflict(cameraFrame);
    const extrinsics = this.tfListener.getExtrinsics(cameraFrame, stampS);
    const sourcePose = this.#sourcePoses?.lookUpPose(cameraFrame, stampS);
    const isAwaitingTf = !extrinsics.root && extrinsics.role !== 'publishesNoTf';
    return { extrinsics, sourcePose, isComplete: !isAwaitingTf && !(this.#sourcePoses?.isLive && !sourcePose) };
  }

  /**
   * If another node's `mapFrame` is an ancestor of the camera in TF and its poses are not the ones being mapped, this
   * map has a different coordinate frame. The map frame is then renamed, and TF connects the two.
   */
  #avoidMapFrameConflict(cameraFrame: string): void {
    const { mapFrame } = this.settings;
    if (
      !this.tfListener.transformTree.getAncestorChain(cameraFrame).includes(mapFrame) ||
      this.#sourcePoses?.providesMapPoses
    )
      return;
    this.settings.mapFrame = `semfuse_${mapFrame}`;
    this.reporter.info(
      `Another node publishes the frame ${mapFrame} in TF, so this map's frame is ${this.settings.mapFrame}. ` +
        `To map in ${mapFrame} itself, use --poses given without --odometry.`,
    );
  }
}
