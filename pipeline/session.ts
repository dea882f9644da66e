import { createReadStream } from 'node:fs';
import { awaitDevice } from '../compute/gpu/batch.js';
import { isSamePath, writeFileAtomically } from '../core/io/atomic-file.js';
import { DeviceError, UserError } from '../core/runtime/errors.js';
import type { Frame } from '../core/geometry/frame.js';
import { JobQueue } from '../core/runtime/job-queue.js';
import { readLabelSet } from '../core/io/label-set-file.js';
import type { LabelSet } from '../core/labels/labels.js';
import type { Pose } from '../core/geometry/pose.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type { Segmentation } from '../core/labels/segmentation.js';
import type { AnchoredPose } from '../mapping/pose-graph/pose-graph.js';
import { SurfelMapper, type TrackedCameraPose } from '../mapping/mapper.js';
import type { StoredMap } from '../mapping/storage/map-file.js';
import { closeBackends, type ComputeBackends } from './backends.js';
import { clearCheckpointBase, recordCheckpointBase } from './checkpoint-base.js';
import { CheckpointWriter } from './checkpoints.js';
import { FrameCounter } from './frame-counter.js';
import { alignPoseWithMap } from './gravity-alignment.js';
import { writeMapResults } from './map-results.js';
import { resolveMapPath, type RunDirectory } from './run-directory.js';
import type { RunOutput } from './run-output.js';
import { readSavedMap } from './saved-maps.js';
import type { SessionSettings } from './settings.js';
import type { DeviceDescriptions, MappingStatistics } from './statistics.js';
import { TrackingStateLogger } from './tracking-state-logger.js';

export interface FrameInput {
  readonly frame: Frame;
  /** The optical frame in the source's world frame, for `poses` of `prior` or `given`. */
  readonly sourcePose?: Pose;
  /** The gravity alignment that a player has already applied to `sourcePose`. */
  readonly appliedRotation?: Pose;
  /** The optical frame in the map, used for the first frame only, if the direction of gravity is known. */
  readonly startPose?: Pose;
}

/**
 * Owns a mapper with its device, segmenter, counters and checkpoints. The mapper node, the library and single-frame
 * runs all use it. Its asynchronous methods are not reentrant: concurrent callers must queue on `jobs`.
 */
export class MappingSession {
  readonly mapper: SurfelMapper;
  readonly jobs = new JobQueue();
  readonly devices: DeviceDescriptions;
  /** Rejects if a background job fails, for example on device loss. */
  readonly failure: Promise<never>;
  /** Called after each segmentation is fused. */
  onLabelsFused: (frame: Frame, segmentation: Segmentation) => void = () => {};

  readonly #frameCounter = new FrameCounter();
  readonly #trackingLogger: TrackingStateLogger;
  #checkpointing: { output: RunOutput; checkpointWriter: CheckpointWriter } | undefined;
  /** The map file that `settings.load` resolves to. Undefined once the map is replaced. */
  #loadedMapPath: string | undefined;
  #segmentationCount = 0;
  #busyMs = 0;

  /**
   * Takes ownership of `backends`, loads `settings.load`, and resolves once the kernels are compiled.
   * `externalLabelSet` is the label set of a segmenter in another process.
   */
  static async open(
    backends: ComputeBackends,
    settings: SessionSettings,
    reporter: Reporter,
    externalLabelSet?: LabelSet,
  ): Promise<MappingSession> {
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(() => closeBackends(backends));
    if (settings.localise && settings.load === undefined) throw new UserError('--localise requires a map: pass --load');
    const modelLabelSet = externalLabelSet ?? backends.segmenter?.labelSet;
    const storedMap = settings.load === undefined ? undefined : await readSavedMap(settings.load, modelLabelSet);
    const labelSet = modelLabelSet ?? storedMap?.labelSet ?? (await readLabelSet(settings.classes ?? 'nyu40'));

    const session = new MappingSession(backends, labelSet, settings, reporter);
    cleanup.defer(() => session.mapper.close());
    if (storedMap) await session.mapper.load(storedMap);
    await awaitDevice(backends.device, backends.device.root.device.queue.onSubmittedWorkDone());
    cleanup.move();
    return session;
  }

  private constructor(
    private readonly backends: ComputeBackends,
    readonly labelSet: LabelSet,
    /** `every` may change while mapping. */
    readonly settings: SessionSettings,
    private readonly reporter: Reporter,
  ) {
    const { device, segmenter } = backends;
    const segmentation = segmenter && {
      segmenter,
      get every() {
        return settings.every;
      },
      onFused: (frame: Frame, segmentation: Segmentation) => this.#recordSegmentation(frame, segmentation),
    };
    const { poses, maxDepth: maxDepthM, maxMemory: maxBytes, lossless: lockstep, loops: closeLoops } = settings;
    const options = { poses, maxDepthM, maxBytes, lockstep, closeLoops, localizeOnly: settings.localise };
    this.mapper = new SurfelMapper(device, { ...options, labelSet, segmentation }, reporter);
    this.devices = { kernels: device.description, network: segmenter?.description ?? null };
    this.#trackingLogger = new TrackingStateLogger(settings, reporter);
    this.#loadedMapPath = settings.load === undefined ? undefined : resolveMapPath(settings.load);
    this.failure = this.jobs.failure.catch((error: Error) => {
      const path = this.#checkpointing?.output.target.path;
      const hint = path ? ` The map as of the last checkpoint, if there was one, is in ${path}` : '';
      throw error instanceof DeviceError ? new UserError(`${error.message}.${hint}`) : error;
    });
  }

  get hasSegmenter(): boolean {
    return this.backends.segmenter !== undefined;
  }

  /**
   * Tracks and fuses one frame. Returns undefined, and fuses nothing, if tracking is lost. `publishPose` receives the
   * same value before the checkpoint step, so that checkpoints add no pose latency.
   */
  async processFrame(
    { frame, sourcePose, appliedRotation, startPose }: FrameInput,
    publishPose?: (pose: TrackedCameraPose | undefined) => void,
  ): Promise<TrackedCameraPose | undefined> {
    // 1. Track the camera and fuse the depth; fuse the labels and close the loops that are due.
    const alignedPose = sourcePose && alignPoseWithMap(sourcePose, appliedRotation, this.mapper);
    const pose = await this.mapper.processFrame(frame, alignedPose, startPose);
    // 2. Count the frame, and log a change of the tracking state.
    this.#frameCounter.recordFrame(pose);
    this.#trackingLogger.recordFrame(this.#frameCounter.frameCount, pose);
    // 3. Publish the pose.
    publishPose?.(pose);
    // 4. Start a checkpoint if one is due.
    if (!this.settings.localise) await this.#checkpointing?.checkpointWriter.checkpointIfDue();
    return pose;
  }

  /**
   * Fuses the segmentation of an earlier `frame`, computed by another process, at that frame's keyframe-relative
   * `pose`.
   */
  async fuseExternalLabels(frame: Frame, pose: AnchoredPose, segmentation: Segmentation): Promise<void> {
    await this.mapper.fuseLabels(frame, pose, segmentation);
    this.#recordSegmentation(frame, segmentation);
  }

  /** Changes `settings.every`, and sends the next frame to the segmenter. */
  setLabelInterval(frameCount: number): void {
    this.settings.every = frameCount;
    this.mapper.segmentation?.restart();
  }

  /** Waits for pending segmentations and loop closures. */
  flush(): Promise<void> {
    return this.mapper.flush();
  }

  /** Runs `operation`, and includes its wall time in `meanMappingMs`. */
  async measureMappingTime<Result>(operation: () => Promise<Result>): Promise<Result> {
    const startedMs = performance.now();
    return operation().finally(() => (this.#busyMs += performance.now() - startedMs));
  }

  getStatistics(): MappingStatistics {
    const { graph, map, budget, segmentation, trackedCount } = this.mapper;
    const frameCount = this.#frameCounter.frameCount;
    const { posedCount, unmergedCount, deadReckoningCount } = this.#frameCounter.getTotals(graph.mainSubmapId);
    return {
      trackingState: this.#trackingLogger.state,
      isDegenerate: this.#trackingLogger.isDegenerate,
      frameCount,
      posedFrameCount: posedCount,
      unmergedFrameCount: unmergedCount,
      deadReckoningFrameCount: deadReckoningCount,
      segmentationCount: this.#segmentationCount,
      currentMapFrameCount: trackedCount,
      surfelCount: map.surfelCount,
      keyframeCount: graph.keyframes.length,
      loopCount: graph.loopCount,
      submapCount: graph.submapIds.length,
      mapBytes: budget.usedBytes,
      meanMappingMs: (this.#busyMs - (segmentation?.deferredResults.waitedMs ?? 0)) / Math.max(frameCount, 1),
    };
  }

  /** Replaces the map with `storedMap`, or with an empty map. The frame counts are not reset. */
  async replaceMap(storedMap?: StoredMap): Promise<void> {
    this.#frameCounter.closeMap(this.mapper.graph.mainSubmapId);
    this.#trackingLogger.state = 'waiting';
    await (storedMap ? this.mapper.load(storedMap) : this.mapper.reset());
    this.#loadedMapPath = undefined;
    if (this.#checkpointing) await clearCheckpointBase(this.#checkpointing.output.directory);
  }

  /** Makes subsequent `processFrame` calls write periodic checkpoints to `output`. */
  async enableCheckpoints(output: RunOutput): Promise<void> {
    const checkpointWriter = this.#createCheckpointWriter(output);
    this.#checkpointing = { output, checkpointWriter };
    if (this.settings.localise) return;
    const { directory } = output;
    if (!this.#isLoadedFrom(directory.staging)) await clearCheckpointBase(directory);
    // The first checkpoint of a loaded map copies every chunk, which would exceed the frame interval.
    if (this.settings.load !== undefined) await checkpointWriter.writeCompacted();
    if (output.isStaging && this.#isLoadedFrom(directory)) await recordCheckpointBase(directory);
  }

  /**
   * Writes all results except the summary to `output.target`. The map file is first, since the others derive from it.
   */
  async saveResults(output: RunOutput): Promise<void> {
    const { directory, target } = output;
    const checkpointing = this.#checkpointing?.output === output ? this.#checkpointing : undefined;
    const isLocalizing = this.settings.localise;
    if (isLocalizing || !checkpointing) await clearCheckpointBase(directory);
    output.isMapUnchanged = isLocalizing && this.#isLoadedFrom(directory);
    if (output.isMapUnchanged) {
      // Localization must not change its input file.
      await writeFileAtomically(target.mapPath, createReadStream(directory.mapPath));
    } else if (!isLocalizing || !this.#isLoadedFrom(target)) {
      await (checkpointing?.checkpointWriter ?? this.#createCheckpointWriter(output)).writeCompacted();
    }
    await writeMapResults(target, this.mapper, this.labelSet);
  }

  /** Writes only the map file. */
  async writeMapFile(path: string): Promise<void> {
    const writer = this.mapper.createWriter(path);
    await writer.write(await writer.takeSnapshot(this.mapper.graph, this.mapper.map, true));
  }

  /** Releases the device and terminates the worker threads. */
  async close(): Promise<void> {
    await this.mapper.close();
    await closeBackends(this.backends);
  }

  #isLoadedFrom({ mapPath }: RunDirectory): boolean {
    return this.#loadedMapPath !== undefined && isSamePath(this.#loadedMapPath, mapPath);
  }

  #createCheckpointWriter(output: RunOutput): CheckpointWriter {
    return new CheckpointWriter(this.mapper, () => output.target.mapPath, this.reporter);
  }

  #recordSegmentation(frame: Frame, segmentation: Segmentation): void {
    this.#segmentationCount++;
    this.onLabelsFused(frame, segmentation);
  }
}
