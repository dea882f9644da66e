import type { Device } from '../../compute/gpu/device.js';
import { FatalInputError, isUserError } from '../../core/runtime/errors.js';
import type { Frame } from '../../core/geometry/frame.js';
import type { JobQueue } from '../../core/runtime/job-queue.js';
import { readLabelSet } from '../../core/io/label-set-file.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { RateLimitedErrorLog } from '../../core/runtime/rate-limited-log.js';
import type { SurfelMapper } from '../../mapping/mapper.js';
import type { StoredMap } from '../../mapping/storage/map-file.js';
import type { MapperStatus } from '../../msgs/semfuse.js';
import { getMessageStampS, toHeader } from '../../msgs/stamps.js';
import type { Header, ImageMessage } from '../../msgs/standard.js';
import type { ComputeBackends } from '../../pipeline/backends.js';
import type { RunOutput } from '../../pipeline/run-output.js';
import { MappingSession } from '../../pipeline/session.js';
import { REMOTE_MODEL } from '../../pipeline/settings.js';
import type { Bus, Publisher } from '../bus/bus.js';
import type { MapperSettings } from '../settings.js';
import { TOPICS } from '../topics.js';
import { advertiseControlServices } from './control.js';
import { DiagnosticsPublisher } from './diagnostics.js';
import type { QueuedFrame } from './input/frame-queue.js';
import { MapperInput } from './input/mapper-input.js';
import { declareMapperParameters } from './live-settings.js';
import { MapVersion } from './map-version.js';
import { MapPublisher } from './outputs/map-publisher.js';
import { OdometryPublisher } from './odometry-publisher.js';
import { RemoteSegmenterClient, receiveSegmenterLabelSet } from './remote-labels.js';

const PUBLISH_INTERVAL_MS = 125;
/** Delay before finishing: over DDS, the player's end-of-recording status can arrive before its last frames. */
const FINISH_DELAY_MS = 500;

/** Translates between a bus and a `MappingSession`. */
export class MapperNode {
  /** While true, frames are skipped, except in lossless mode, where the player stops sending them. */
  paused = false;

  readonly #jobs: JobQueue;
  readonly #input: MapperInput;
  readonly #mapPublisher: MapPublisher;
  readonly #odometryPublisher: OdometryPublisher;
  readonly #statusPublisher: Publisher<MapperStatus>;
  readonly #remoteSegmenter: RemoteSegmenterClient | undefined;
  readonly #diagnostics: DiagnosticsPublisher;
  readonly #frameErrors: RateLimitedErrorLog;
  readonly #headers = new WeakMap<Frame, Header>();
  readonly #disposers: (() => void)[] = [];
  readonly #version = new MapVersion();
  #lastPoseEpoch = 0;
  #isFinished = false;

  /** Resolves once the kernels are compiled and the node has subscribed to its inputs. */
  static async start(
    bus: Bus,
    device: Device,
    segmenter: ComputeBackends['segmenter'],
    settings: MapperSettings,
    reporter: Reporter,
  ) {
    const liveSettings = { ...settings };
    const remoteLabelSet =
      settings.model !== REMOTE_MODEL
        ? undefined
        : await (settings.classes === undefined ? receiveSegmenterLabelSet(bus) : readLabelSet(settings.classes));
    const session = await MappingSession.open({ device, segmenter }, liveSettings, reporter, remoteLabelSet);
    const node = new MapperNode(bus, session, liveSettings, reporter);
    node.#startPublishing();
    return node;
  }

  private constructor(
    private readonly bus: Bus,
    readonly session: MappingSession,
    /** Parameter changes mutate this object in place. */
    readonly settings: MapperSettings,
    private readonly reporter: Reporter,
  ) {
    const { labelSet } = session;
    this.#jobs = session.jobs;
    session.onLabelsFused = (frame, segmentation) =>
      this.#mapPublisher.publishLabels(this.#headers.get(frame)!, frame, segmentation);
    this.#frameErrors = new RateLimitedErrorLog(reporter, 'cannot map a frame');
    this.#mapPublisher = new MapPublisher(bus, this.mapper, labelSet, settings, reporter);
    this.#statusPublisher = bus.advertise(TOPICS.status);
    const input = new MapperInput(bus, settings, reporter, () =>
      this.#jobs.addInBackground(() => this.#mapNextFrame()),
    );
    this.#input = input;
    this.mapper.setNextFrameProvider(() => input.peekFrame());
    this.#odometryPublisher = new OdometryPublisher(bus, input.tfListener, settings);
    if (settings.model === REMOTE_MODEL && !settings.localise) {
      this.#remoteSegmenter = new RemoteSegmenterClient(bus, labelSet, reporter, (message) =>
        this.#jobs.addInBackground(() => this.#fuseRemoteLabels(message)),
      );
    }
    this.#diagnostics = new DiagnosticsPublisher(bus, reporter, () => ({
      status: this.status,
      subscriber: input.subscriber,
      warnings:
        this.#isFinished || this.paused
          ? []
          : [...input.getWarnings(), ...(this.#remoteSegmenter?.getWarnings() ?? [])],
      lastError: this.#frameErrors.lastCause,
    }));
    declareMapperParameters(bus, settings, session);
  }

  get mapper(): SurfelMapper {
    return this.session.mapper;
  }

  get labelSet(): LabelSet {
    return this.session.labelSet;
  }

  get status(): MapperStatus {
    const statistics = this.session.getStatistics();
    const isDegenerate = statistics.trackingState === 'tracking' && statistics.isDegenerate;
    return {
      header: toHeader(this.#version.headerStampS, this.settings.mapFrame),
      tracking: this.paused ? 'paused' : isDegenerate ? 'degenerate' : statistics.trackingState,
      frames: statistics.frameCount,
      tracked: statistics.posedFrameCount,
      apart: statistics.unmergedFrameCount,
      blind: statistics.deadReckoningFrameCount,
      dropped: this.#input.droppedCount,
      unreadable: this.#frameErrors.count,
      labelled: statistics.segmentationCount,
      surfels: statistics.surfelCount,
      keyframes: statistics.keyframeCount,
      loops: statistics.loopCount,
      pieces: statistics.submapCount,
      map_mb: statistics.mapBytes / 1e6,
      map_ms: statistics.meanMappingMs,
      label_set: this.session.hasSegmenter || this.#remoteSegmenter ? this.labelSet.name : '',
      own_odometry: this.settings.poses !== 'given',
      finished: this.#isFinished,
    };
  }

  /** Error message of the first frame that could not be mapped. */
  get firstError(): string | undefined {
    return this.#frameErrors.firstCause;
  }

  /** Maps the queued frames, fuses pending labels, and publishes the result as final. More frames may follow. */
  finish(): Promise<void> {
    // One of the last frames may fail after the caller has stopped awaiting `session.failure`.
    return Promise.race([this.session.failure, this.enqueue(() => this.#finish())]);
  }

  /** Enables checkpoints in `output` and starts the control services. */
  attachRunOutput(output: RunOutput): Promise<void> {
    this.#disposers.push(advertiseControlServices(this.bus, this, output, this.reporter));
    return this.enqueue(() => this.session.enableCheckpoints(output));
  }

  /** Runs `job` with exclusive access to the mapper. */
  enqueue<Result>(job: () => Promise<Result>): Promise<Result> {
    return this.#jobs.add(job);
  }

  /** Replaces the map with `saved`, or with an empty map if it is undefined. Call only from an enqueued job. */
  async replaceMap(saved?: StoredMap): Promise<void> {
    this.#remoteSegmenter?.clearFrames();
    this.#odometryPublisher.reset();
    this.#version.recordChange();
    await this.session.replaceMap(saved);
    this.publishStatus();
  }

  publishStatus(): void {
    this.#statusPublisher.publish(this.status);
  }

  /** Unsubscribes from the inputs. Frames that are already queued are still mapped. */
  stopInput(): void {
    for (const part of [this.#input, this.#remoteSegmenter, this.#diagnostics]) part?.close();
  }

  async close(): Promise<void> {
    this.stopInput();
    for (const dispose of this.#disposers) dispose();
    await this.enqueue(() => this.#mapPublisher.close());
  }

  #startPublishing(): void {
    let isPublishing = false;
    const timer = setInterval(() => {
      // A planner needs a loaded map before the camera starts, so it is stamped with wall time, unless a player is
      // about to provide recording time.
      if (!this.#version.hasStamp && this.settings.load && this.bus.getPublisherCount(TOPICS.player) === 0)
        this.#version.recordFrame(Date.now() / 1000);
      if (isPublishing || !this.#version.hasStamp) return;
      isPublishing = true;
      const publish = () => this.#mapPublisher.publishChanges(this.#version);
      this.#jobs.addInBackground(() =>
        (this.#isFinished ? publish() : this.session.measureMappingTime(publish)).finally(() => (isPublishing = false)),
      );
    }, PUBLISH_INTERVAL_MS);

    let finishTimer: NodeJS.Timeout | undefined;
    const unsubscribe = this.bus.subscribe(TOPICS.player, ({ finished }) => {
      clearTimeout(finishTimer);
      if (finished) finishTimer = setTimeout(() => this.#jobs.addInBackground(() => this.#finish()), FINISH_DELAY_MS);
    });
    this.#disposers.push(unsubscribe, () => [timer, finishTimer].forEach(clearTimeout));
    this.publishStatus();
  }

  async #finish(): Promise<void> {
    await this.session.measureMappingTime(async () => {
      if (this.#isFinished) return;
      await this.session.flush();
      this.#version.recordChange();
      this.#isFinished = true;
      await this.#mapPublisher.publishChanges(this.#version, true);
    });
    this.publishStatus();
  }

  async #mapNextFrame(): Promise<void> {
    const queuedFrame = this.#input.takeFrame();
    if (!queuedFrame) return;
    if (this.paused && !this.settings.lossless) return this.#odometryPublisher.republishCorrection(queuedFrame);
    this.#version.recordFrame(getMessageStampS(queuedFrame));
    this.#isFinished = false;
    try {
      await this.session.measureMappingTime(() => this.#mapFrame(queuedFrame));
    } catch (error) {
      if (!isUserError(error) || error instanceof FatalInputError) throw error;
      this.#frameErrors.add(error.message);
    }
    this.publishStatus();
  }

  async #mapFrame(queuedFrame: QueuedFrame): Promise<void> {
    const { header, extrinsics, epoch, arrivedMs } = queuedFrame;
    const decoded = this.#input.decodeFrame(queuedFrame);
    this.#headers.set(decoded.frame, { ...header, stamp: decoded.color.header.stamp });
    // Across a clock reset, the difference between two source poses is not a valid motion prior.
    const sourcePose =
      this.settings.poses === 'prior' && epoch !== this.#lastPoseEpoch ? undefined : queuedFrame.sourcePose;
    const startPose = extrinsics.hasBase ? extrinsics.body.frameFromCamera : undefined;
    const { appliedRotation } = this.#input;
    await this.session.processFrame({ frame: decoded.frame, sourcePose, appliedRotation, startPose }, (pose) => {
      if (!pose) return this.#odometryPublisher.republishCorrection(queuedFrame);
      this.#lastPoseEpoch = epoch;
      this.#odometryPublisher.publish(queuedFrame, decoded.frame, pose);
      this.#diagnostics.recordLatency(performance.now() - arrivedMs);
      if (pose.state !== 'blind') this.#remoteSegmenter?.addFrame(decoded, pose.anchoredPose, this.settings.every);
    });
  }

  async #fuseRemoteLabels(message: ImageMessage): Promise<void> {
    const match = this.#remoteSegmenter!.matchLabelImage(message);
    if (!match) return;
    const { bufferedFrame, segmentation } = match;
    await this.session.fuseExternalLabels(bufferedFrame.frame, bufferedFrame.anchoredPose, segmentation);
    this.publishStatus();
  }
}
