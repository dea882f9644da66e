import { setImmediate as yieldToEvents, setTimeout as sleep } from 'node:timers/promises';
import { BAG_FRAMES } from '../bags/rosbag/names.js';
import { selectFrames, type FrameSelection } from '../bags/selection.js';
import type { Source } from '../bags/source.js';
import { isUserError, UserError } from '../core/runtime/errors.js';
import type { Frame } from '../core/geometry/frame.js';
import { LABEL_SETS, createLabelPalette } from '../core/labels/labels.js';
import { getRawFrame } from '../core/geometry/distortion.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { computeMedianPeriodS } from '../core/geometry/stamps.js';
import { RateLimitedErrorLog } from '../core/runtime/rate-limited-log.js';
import { assertMeasurableDepth } from '../mapping/depth-scale-check.js';
import { toCameraInfo } from '../msgs/cameras.js';
import { toPointCloud } from '../msgs/clouds.js';
import { toColorMessage, toDepthMessage } from '../msgs/images.js';
import { toPath, toPoseStamped } from '../msgs/poses.js';
import type { PlayerStatus } from '../msgs/semfuse.js';
import { toHeader, toTime } from '../msgs/stamps.js';
import type { Bus } from './bus/bus.js';
import { FRAME_IDS, PLAYBACK, TOPICS } from './topics.js';
import type { PlayerSettings } from './settings.js';

const READ_AHEAD_FRAMES = 3;
const MAX_DECODE_DELAY_MS = 30;
/** With `--rate max`: one frame being mapped and one queued. */
const FRAMES_IN_FLIGHT = 2;
/** Timeout for the mapper's status update, which never arrives for a frame lost in transport. */
const STATUS_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 100;
/** The same interval as `ros2 bag play --clock`. */
const CLOCK_INTERVAL_MS = 25;
/** A longer gap in the frame sequence is a clock jump or a pause in recording, and is played as one frame period. */
const MAX_PLAYED_GAP_S = 10;
/** Positions in the selected frames at which the depth range is checked. */
const DEPTH_PROBE_FRACTIONS = [0, 0.25, 0.5, 0.75, 1];

type Settings = FrameSelection & Pick<PlayerSettings, 'rate'> & Partial<Pick<PlayerSettings, 'loop' | 'clock'>>;

/** Publishes a recording on camera topics, and its ground truth on separate topics. */
export class Player {
  /** The `performance.now()` time at which playback started. */
  startedMs = 0;

  readonly #bus: Bus;
  readonly #source: Source;
  readonly #rate: PlayerSettings['rate'];
  readonly #loop: boolean;
  readonly #reporter: Reporter;
  readonly #indices: number[];
  readonly #publishers;
  readonly #readErrors: RateLimitedErrorLog;
  #playedCount = 0;
  #passCount = 0;
  #paused = false;
  #stampS = 0;
  #clockS: number;
  #lastSent: { stepMs: number; dueMs: number; sentMs: number } | undefined;

  constructor(bus: Bus, source: Source, settings: Settings, reporter: Reporter) {
    if (source.stills)
      throw new UserError(
        'the source contains single frames of separate scenes, not a video; use semfuse run to map each',
      );
    this.#bus = bus;
    this.#source = source;
    this.#rate = settings.rate;
    this.#loop = settings.loop ?? false;
    this.#reporter = reporter;
    this.#readErrors = new RateLimitedErrorLog(reporter, 'skipped a frame');
    this.#indices = selectFrames(source, settings);
    this.#clockS = source.stampsS[this.#indices[0]];
    this.#publishers = {
      cameraInfo: bus.advertise(TOPICS.cameraInfo),
      rgb: bus.advertise(TOPICS.rgb),
      depth: bus.advertise(TOPICS.depth),
      status: bus.advertise(TOPICS.player),
      clock: settings.clock ? bus.advertise(PLAYBACK.clock) : undefined,
    };
  }

  get paused(): boolean {
    return this.#paused;
  }

  set paused(paused: boolean) {
    if (paused === this.#paused) return;
    this.#paused = paused;
    this.#reporter.info(this.#stateMessage);
  }

  get #stateMessage(): string {
    return this.#paused ? 'Paused.' : 'Playing.';
  }

  /** Resolves when the recording ends or `signal` is aborted. Rejects if the recording has no readable frame. */
  async play(signal: AbortSignal): Promise<PlayerStatus> {
    await assertMeasurableDepth(this.#readProbeFrames());
    const disposers = [PLAYBACK.pause, PLAYBACK.resume].map((service) =>
      this.#bus.advertiseService(service, () => {
        this.paused = service === PLAYBACK.pause;
        return { success: true, message: this.#stateMessage };
      }),
    );
    this.#publishOdometry();
    await this.#publishGroundTruth();
    await this.#waitForSubscribers(signal);
    this.startedMs = performance.now();
    const waitForFrameSlot =
      this.#rate === 'max' ? this.#createBackpressurePacer() : this.#createClockPacer(this.#rate, signal);
    do {
      await this.#playOnce(waitForFrameSlot, signal);
      if (this.#playedCount === 0 && !signal.aborted)
        throw new UserError(`no frame could be read: ${this.#readErrors.firstCause}`);
    } while (this.#loop && !signal.aborted);
    for (const dispose of disposers) dispose();
    return this.#publishStatus(true);
  }

  async *#readProbeFrames(): AsyncGenerator<Frame> {
    for (const fraction of DEPTH_PROBE_FRACTIONS) {
      const frame = await this.#readFrame(this.#indices[Math.round(fraction * (this.#indices.length - 1))]);
      if (!(frame instanceof Error)) yield frame;
    }
  }

  async #playOnce(waitForFrameSlot: (stampS: number) => Promise<void>, signal: AbortSignal): Promise<void> {
    this.#passCount++;
    const pendingReads = this.#indices.slice(0, READ_AHEAD_FRAMES).map((index) => this.#readFrame(index));
    for (let position = 0; position < this.#indices.length && !signal.aborted; position++) {
      const frame = await pendingReads.shift()!;
      // At a fixed rate, decoding is delayed until the mapper has likely finished the last frame, to avoid CPU
      // contention.
      const decodeDelayMs = this.#lastSent ? Math.min(0.55 * this.#lastSent.stepMs, MAX_DECODE_DELAY_MS) : 0;
      const next = this.#indices.at(position + READ_AHEAD_FRAMES);
      if (next !== undefined)
        pendingReads.push(
          decodeDelayMs > 0 ? sleep(decodeDelayMs).then(() => this.#readFrame(next)) : this.#readFrame(next),
        );
      if (frame instanceof Error) {
        if (!isUserError(frame)) throw frame as Error;
        this.#readErrors.add(frame.message);
      } else {
        await waitForFrameSlot(frame.stampS);
        await this.#waitWhilePaused(signal);
        if (signal.aborted) break;
        this.#publishFrame(getRawFrame(frame));
      }
      this.#publishStatus(false);
      // Yield to the event loop; otherwise a source that resolves immediately would starve signal and keyboard
      // handlers.
      await yieldToEvents();
    }
    await Promise.all(pendingReads);
  }

  /** Waits while paused. `/clock` stays constant, and the schedule restarts on resume. */
  async #waitWhilePaused(signal: AbortSignal): Promise<void> {
    while (this.#paused && !signal.aborted) {
      this.#lastSent = undefined;
      await sleep(CLOCK_INTERVAL_MS);
      this.#publishClock(this.#clockS);
    }
  }

  #publishClock(clockS: number): void {
    this.#clockS = clockS;
    this.#publishers.clock?.publish({ clock: toTime(clockS) });
  }

  #readFrame(index: number): Promise<Frame | Error> {
    return this.#source.readFrame(index).catch((error: Error) => error);
  }

  #publishOdometry(): void {
    const { odometry, stampsS } = this.#source;
    if (odometry)
      this.#bus.advertise(TOPICS.odometryPath).publish(toPath(toHeader(stampsS[0], BAG_FRAMES.odom), odometry));
  }

  async #publishGroundTruth(): Promise<void> {
    const { poses, appliedRotation, stampsS, readSurface } = this.#source;
    const header = toHeader(stampsS[0], FRAME_IDS.truth);
    if (appliedRotation) this.#bus.advertise(TOPICS.truthOriginalFrame).publish(toPoseStamped(header, appliedRotation));
    if (poses.length > 0) this.#bus.advertise(TOPICS.truthPath).publish(toPath(header, poses));
    if (readSurface) {
      this.#bus
        .advertise(TOPICS.truthSurface)
        .publish(toPointCloud(header, await readSurface(), createLabelPalette(LABEL_SETS.nyu40)));
    }
  }

  /** Waits for subscribers, because frames published before DDS has matched the mapper would be lost. */
  async #waitForSubscribers(signal: AbortSignal): Promise<void> {
    const { cameraInfo, rgb, depth } = this.#publishers;
    const hasSubscribers = () => [cameraInfo, rgb, depth].every((publisher) => publisher.getSubscriberCount() > 0);
    if (hasSubscribers()) return;
    this.#reporter.info('Waiting for a subscriber to rgb, depth and camera_info...');
    while (!hasSubscribers() && !signal.aborted) await sleep(POLL_INTERVAL_MS);
    // The subscriber's side may complete matching slightly later.
    await sleep(5 * POLL_INTERVAL_MS);
  }

  #createClockPacer(rate: number, signal: AbortSignal): (stampS: number) => Promise<void> {
    const periodS = computeMedianPeriodS(this.#indices.map((index) => this.#source.stampsS[index]));
    const maxStepS = periodS + MAX_PLAYED_GAP_S;
    return async (stampS) => {
      const last = this.#lastSent;
      const stepS = stampS - this.#stampS;
      // After a loop or a clock jump, the previous step is repeated.
      const isContinuous = stepS > 0 && stepS <= maxStepS;
      const stepMs = !last ? 0 : isContinuous ? (1000 * stepS) / rate : last.stepMs || POLL_INTERVAL_MS;
      const dueMs = (last?.dueMs ?? performance.now()) + stepMs;
      // After a stall, frames are sent at least 0.75 periods apart, because the mapper would drop a burst.
      const sendMs = Math.max(dueMs, (last?.sentMs ?? 0) + 0.75 * stepMs);
      for (let waitMs; (waitMs = sendMs - performance.now()) > 0 && !signal.aborted;) {
        await sleep(Math.min(waitMs, CLOCK_INTERVAL_MS));
        const clockS = stampS - (rate * (sendMs - performance.now())) / 1000;
        if (clockS > this.#clockS && clockS < stampS) this.#publishClock(clockS);
      }
      this.#lastSent = { stepMs, dueMs, sentMs: performance.now() };
    };
  }

  #createBackpressurePacer(): () => Promise<void> {
    let handledCount = 0;
    /** Number of frames that the mapper handled before playback, minus the played frames that it never received. */
    let offset: number | undefined;
    let notifyStatus = (): void => {};
    this.#bus.subscribe(TOPICS.status, ({ frames, dropped, unreadable }) => {
      handledCount = frames + dropped + unreadable;
      notifyStatus();
    });
    return async () => {
      offset ??= handledCount;
      while (
        this.#playedCount + offset - handledCount >= FRAMES_IN_FLIGHT &&
        this.#bus.getPublisherCount(TOPICS.status) > 0
      ) {
        const hasStatusUpdate = await new Promise<boolean>((resolve) => {
          const timeout = setTimeout(resolve, STATUS_TIMEOUT_MS, false);
          notifyStatus = () => {
            clearTimeout(timeout);
            resolve(true);
          };
        });
        if (!hasStatusUpdate) offset--;
      }
    };
  }

  #publishFrame({ stampS, camera, color, depth }: Frame): void {
    const header = toHeader(stampS, FRAME_IDS.camera);
    this.#stampS = stampS;
    this.#playedCount++;
    this.#publishClock(stampS);
    this.#publishers.cameraInfo.publish(toCameraInfo(header, camera));
    this.#publishers.rgb.publish(toColorMessage(header, color));
    this.#publishers.depth.publish(toDepthMessage(header, depth));
  }

  #publishStatus(finished: boolean): PlayerStatus {
    const counts = {
      total: this.#passCount * this.#indices.length,
      played: this.#playedCount,
      skipped: this.#readErrors.count,
    };
    const status = { header: toHeader(this.#stampS, FRAME_IDS.camera), ...counts, finished };
    this.#publishers.status.publish(status);
    return status;
  }
}
