import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Remote } from 'comlink';
import { selectFirstEpoch } from '../core/geometry/epochs.js';
import { UserError } from '../core/runtime/errors.js';
import { JobQueue } from '../core/runtime/job-queue.js';
import { SILENT_REPORTER, type Reporter } from '../core/runtime/reporter.js';
import { startWorker } from '../core/runtime/worker.js';
import { fromPath, fromPoseStamped, toPath } from '../msgs/poses.js';
import type { MapperStatus } from '../msgs/semfuse.js';
import { getMessageStampS } from '../msgs/stamps.js';
import type { Header } from '../msgs/standard.js';
import type { RunLabelScores, RunScores, TrajectoryScores } from '../scoring/metrics/run-scores.js';
import { serializeRunScores } from '../scoring/serialization/scores.js';
import type { Bus } from './bus/bus.js';
import { ScorerSubscriptions, type ScorerInputs } from './score/subscriptions.js';
import { ScoringErrorLog, type ScoringStage } from './score/error-log.js';
import { InputThrottle } from './score/input-throttle.js';
import type { CloudMetadata, LiveScorerAdapter } from './score/live.js';
import { toMetricsMessage } from './score/metrics.js';
import { ScoreService, type ScoreReport } from './score/service.js';
import type { ScorerSettings } from './score/settings.js';
import { TOPICS } from './topics.js';

/** Batching delay for an external mapper's messages. semfuse's mapper throttles its own topics. */
const BATCH_DELAY_MS = 250;

/** `complete` is unthrottled too, and recomputes every statistic even if no input has changed. */
type PassMode = 'throttled' | 'unthrottled' | 'complete';

/** The messages that one scoring pass works on. */
interface ScoringPass {
  readonly inputs: ScorerInputs;
  readonly previousInputs: ScorerInputs;
  /** Undefined for another mapper. */
  readonly status: MapperStatus | undefined;
}

const hasChanged = ({ inputs, previousInputs }: ScoringPass, ...names: (keyof ScorerInputs)[]): boolean =>
  names.some((name) => inputs[name] !== previousInputs[name]);

const getCloudMetadata = ({ status }: ScoringPass, labelSet: ScorerInputs['mapLabelSet']): CloudMetadata | undefined =>
  labelSet ? { labelSet, ownOdometry: status?.own_odometry ?? true } : undefined;

/**
 * Scores a mapper's poses and map against the ground truth during mapping, and serves score requests. Metrics are
 * computed in a worker thread.
 */
export class ScorerNode {
  /** Rejects on a fatal scoring error. */
  readonly failure: Promise<never>;
  scores: RunScores = {};
  /** Label scores of the labeler's latest map. */
  offlineLabels: RunLabelScores | undefined;

  readonly #service: ScoreService;
  readonly #worker;
  readonly #publishers;
  readonly #subscriptions: ScorerSubscriptions;
  readonly #errors: ScoringErrorLog;
  readonly #throttle = new InputThrottle(() => this.#schedulePass());
  /** The inputs of the last pass. Changes are detected by identity. */
  #scoredInputs: ScorerInputs = {};
  #finalHeader: Header | undefined;
  #poseCount = 0;
  #poseCountAtLabels = 0;
  readonly #jobs = new JobQueue();
  #isPassQueued = false;
  #isClosing = false;

  constructor(bus: Bus, settings: Partial<ScorerSettings> = {}, reporter: Reporter = SILENT_REPORTER) {
    this.#errors = new ScoringErrorLog(reporter);
    this.failure = this.#jobs.failure;
    this.#service = new ScoreService(bus, settings.scoreFolder, () => this.#getLiveReport());
    this.#worker = startWorker<LiveScorerAdapter>(new URL('./score/live.worker.js', import.meta.url));
    this.#jobs.addInBackground(() => this.#worker.call((api) => api.configure(settings)));
    this.#publishers = {
      metrics: bus.advertise(TOPICS.metrics),
      offline: bus.advertise(TOPICS.offlineMetrics),
      groundTruth: bus.advertise(TOPICS.alignedTruthPath),
    };
    this.#subscriptions = new ScorerSubscriptions(bus, settings, () => this.#schedulePass(), this.#jobs.fail);
  }

  /** The reasons for any missing scores. */
  get problems(): string[] {
    const silentTopics = this.#subscriptions.listSilentTopics();
    return [
      ...this.#errors.listMessages(),
      ...(silentTopics.length > 0 ? [`no message has been received on ${silentTopics.join(' or ')}`] : []),
    ];
  }

  /** Resolves to the scores once all received messages have been processed. */
  async waitForScores(): Promise<RunScores> {
    this.#jobs.addInBackground(() => this.#throttle.hasDeferredInput && this.#runPass('unthrottled'));
    await this.#jobs.waitUntilIdle();
    return this.scores;
  }

  /** Publishes 2D label scores, computed from a source's label images, together with the current trajectory scores. */
  publishFrameScores(header: Header, labels: RunLabelScores): void {
    this.#publishers.metrics.publish(toMetricsMessage(header, true, { ...this.scores, labels }));
  }

  /** As `publishFrameScores`, for the labeler's map. */
  publishOfflineFrameScores(header: Header, labels: RunLabelScores): void {
    this.#publishers.offline.publish(toMetricsMessage(header, true, { ...this.scores, labels }));
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    this.#subscriptions.close();
    await this.#service.close();
    await this.#flushScores();
    await this.#worker.close();
  }

  /**
   * semfuse's mapper reports when it has finished. For an external mapper, the complete statistics are computed on
   * demand.
   */
  async #flushScores(): Promise<void> {
    if (!this.#subscriptions.status) this.#jobs.addInBackground(() => this.#runPass('complete'));
    await this.waitForScores();
  }

  async #getLiveReport(): Promise<ScoreReport> {
    await this.#flushScores();
    const { scores, problems } = this;
    if (scores.ate || scores.labels) return { scores: serializeRunScores(scores), warnings: problems };
    throw new UserError(`there is no live score: ${problems.join('; ') || 'too few poses have been received'}`);
  }

  #schedulePass(): void {
    if (this.#isPassQueued) return;
    this.#isPassQueued = true;
    const runScheduledPass = async () => {
      if (this.#subscriptions.isExternal) await sleep(BATCH_DELAY_MS);
      this.#isPassQueued = false;
      await this.#runPass('throttled');
    };
    this.#jobs.addInBackground(runScheduledPass);
  }

  async #runPass(mode: PassMode): Promise<void> {
    const { status, latest } = this.#subscriptions;
    const previousInputs = this.#scoredInputs;
    const inputs = this.#throttle.selectInputs(previousInputs, latest, mode !== 'throttled' || !!status?.finished);
    const pass = { inputs, previousInputs, status };
    this.#scoredInputs = inputs;

    await this.#sendInputs(pass);
    const header = (inputs.path ?? inputs.pose ?? inputs.map)?.header;
    if (!header) return;
    const isFinal = this.#isFinal(pass, header);
    const isComplete = mode === 'complete' || (isFinal && header !== this.#finalHeader);
    if (isFinal) this.#finalHeader = header;

    const { ate, latestErrorM } = await this.#scoreTrajectory(pass, header, isComplete);
    // The map's alignment improves with more poses, but the nearest-neighbor search is repeated only when their count
    // has doubled.
    const hasNewAlignment = this.#poseCount > 2 * this.#poseCountAtLabels || (!!ate && !this.scores.ate);
    this.scores = { ate, latestErrorM, labels: await this.#scoreMap(pass, isComplete || hasNewAlignment) };
    // Publishing unchanged scores would overwrite those of `publishFrameScores`.
    if (isComplete || hasChanged(pass, 'groundTruthPath', 'groundTruthSurface', 'path', 'pose', 'map', 'mapLabelSet'))
      this.#publishMetrics(pass, header);
    await this.#scoreOfflineMap(pass);
  }

  /** Whether the message with `header` is the mapper's last. */
  #isFinal({ status }: ScoringPass, header: Header): boolean {
    return status ? status.finished && isDeepStrictEqual(header.stamp, status.header.stamp) : this.#isClosing;
  }

  #runStage<Result>(stage: ScoringStage, operation: (api: Remote<LiveScorerAdapter>) => Promise<Result>) {
    return this.#errors.runStage(stage, () => this.#worker.call(operation));
  }

  /** Sends the changed ground truth and poses to the worker. */
  async #sendInputs(pass: ScoringPass): Promise<void> {
    const { groundTruthPath, groundTruthSurface, path, pose } = pass.inputs;
    const received =
      path && hasChanged(pass, 'path') ? fromPath(path) : this.#subscriptions.newPoses.splice(0).map(fromPoseStamped);
    const poses = pass.status && path ? selectFirstEpoch(received, getMessageStampS(path)) : received;
    if (groundTruthPath && hasChanged(pass, 'groundTruthPath'))
      await this.#worker.call((api) => api.setGroundTruthPoses(fromPath(groundTruthPath)));
    if (groundTruthSurface && hasChanged(pass, 'groundTruthSurface'))
      await this.#runStage('groundTruth', (api) => api.setGroundTruthSurface(groundTruthSurface));
    const header = (path ?? pose)?.header;
    if (header && hasChanged(pass, 'path', 'pose'))
      this.#poseCount = await this.#worker.call((api) => api.updatePoses(poses, header.frame_id, !!path));
  }

  /** Returns the previous scores if no input has changed. Publishes the aligned ground-truth path. */
  async #scoreTrajectory(pass: ScoringPass, header: Header, isComplete: boolean): Promise<Partial<TrajectoryScores>> {
    const { path, pose } = pass.inputs;
    if (!(path ?? pose) || !(isComplete || hasChanged(pass, 'groundTruthPath', 'path', 'pose'))) return this.scores;
    const scores = await this.#runStage('trajectory', (api) => api.scoreTrajectory(isComplete));
    if (scores) this.#publishers.groundTruth.publish(toPath(header, scores.alignedGroundTruth));
    return scores ?? {};
  }

  /** Returns the previous scores if no input has changed, unless `isForced`. */
  async #scoreMap(pass: ScoringPass, isForced: boolean): Promise<RunLabelScores | undefined> {
    const { map, mapLabelSet, isMapUnlabeled } = pass.inputs;
    const isAwaitingLabels = mapLabelSet === '' || (isMapUnlabeled && !pass.status?.finished);
    const isStale = isForced || hasChanged(pass, 'groundTruthPath', 'groundTruthSurface', 'map', 'mapLabelSet');
    if (!map || isAwaitingLabels || !isStale) return this.scores.labels;
    this.#poseCountAtLabels = this.#poseCount;
    return this.#runStage('labels', (api) => api.scoreLabels(map, getCloudMetadata(pass, mapLabelSet)));
  }

  #publishMetrics(pass: ScoringPass, header: Header): void {
    const { map } = pass.inputs;
    const isMapFinal = !this.#subscriptions.isSubscribedToMap || (!!map && this.#isFinal(pass, map.header));
    const problem = this.#errors.listMessages((stage) => stage !== 'offline').join('; ');
    this.#publishers.metrics.publish(
      toMetricsMessage(header, this.#isFinal(pass, header) && isMapFinal, this.scores, problem),
    );
  }

  async #scoreOfflineMap(pass: ScoringPass): Promise<void> {
    const { offlineMap, offlineLabelSet } = pass.inputs;
    const metadata = getCloudMetadata(pass, offlineLabelSet);
    const isStale =
      !pass.previousInputs.path ||
      hasChanged(pass, 'groundTruthPath', 'groundTruthSurface', 'offlineMap', 'offlineLabelSet');
    if (!offlineMap || !metadata || !isStale) return;
    this.offlineLabels = await this.#runStage('offline', (api) => api.scoreLabels(offlineMap, metadata));
    const { header } = offlineMap;
    const scores = { ...this.scores, labels: this.offlineLabels };
    const [problem] = this.#errors.listMessages((stage) => stage === 'offline');
    this.#publishers.offline.publish(toMetricsMessage(header, this.#isFinal(pass, header), scores, problem));
  }
}
