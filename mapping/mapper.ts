import { CommandBatch } from '../compute/gpu/batch.js';
import type { Device } from '../compute/gpu/device.js';
import type { MapCloud } from '../core/geometry/cloud.js';
import { UserError } from '../core/runtime/errors.js';
import type { Frame } from '../core/geometry/frame.js';
import type { LabelSet } from '../core/labels/labels.js';
import { composePoses, invertPose, type Pose, type StampedPose } from '../core/geometry/pose.js';
import { SILENT_REPORTER, type Reporter } from '../core/runtime/reporter.js';
import type { Segmentation } from '../core/labels/segmentation.js';
import { ActiveMap } from './active-map.js';
import { MemoryBudget, SURFEL_BUDGET_FRACTION } from './memory-budget.js';
import { DepthScaleCheck } from './depth-scale-check.js';
import { FramePipeline } from './frame-pipeline.js';
import { getMapFromCamera, type AnchoredPose, type PoseGraph } from './pose-graph/pose-graph.js';
import { LabelFuser, type FusionStage } from './labels/label-fuser.js';
import {
  SegmentationScheduler,
  type DeferredLabelFusion,
  type SegmentationOptions,
} from './labels/segmentation-scheduler.js';
import { CrfRegularizer } from './labels/crf-regularizer.js';
import { assertValidSourcePose, ExternalPoseSource, VisualPoseEstimator, type PoseEstimate } from './pose-estimator.js';
import { InstanceTracker } from './objects/instance-tracker.js';
import { findInstances } from './objects/instances.js';
import { LoopCloser } from './loop-closure/loop-closer.js';
import { PlaceRecognizer } from './loop-closure/place-recognizer.js';
import { ImagePyramid } from './pyramid/pyramid.js';
import type { StoredMap } from './storage/map-file.js';
import { MapWriter } from './storage/map-writer.js';
import { assertMapFits, restoreMap } from './storage/restore.js';
import type { ChunkState } from './surfels/chunk-table.js';
import { CloudReader } from './surfels/cloud-reader.js';
import { SurfelMap } from './surfels/surfel-map.js';

export interface SurfelMapperOptions {
  /**
   * `track`: visual odometry. `prior`: source poses as motion priors and for dead reckoning. `given`: source poses
   * unchanged.
   */
  readonly poses: 'track' | 'prior' | 'given';
  readonly maxDepthM: number;
  /** The label set of the segmenter and of any loaded map. */
  readonly labelSet: LabelSet;
  readonly segmentation?: SegmentationOptions;
  /** Last label fusion stage to run, for ablation. */
  readonly fusion?: FusionStage;
  /**
   * Applies segmentations and loop closures at fixed frames, so runs are deterministic. Otherwise the mapper never
   * blocks on them.
   */
  readonly lockstep?: boolean;
  readonly maxBytes?: number;
  /** If false, loops within a submap are not closed. */
  readonly closeLoops?: boolean;
  /** Localizes in a loaded map without modifying it. */
  readonly localizeOnly?: boolean;
}

export interface TrackedCameraPose extends PoseEstimate {
  readonly mapFromCamera: Pose;
  /** Continuous pose. Loop closure and relocalization change only the map-from-odom transform. */
  readonly odomFromCamera: Pose;
  /** `apart`: in an unmerged submap or outside a read-only map. `blind`: dead reckoning from source poses. */
  readonly state: 'tracking' | 'apart' | 'blind';
}

/** Number of tracked frames between passes that remove duplicate surfels and reclaim freed slots. */
const COMPACTION_INTERVAL_FRAMES = 16;

/** Tracks an RGB-D camera and fuses a labeled surfel map. Await each call before making the next. */
export class SurfelMapper {
  readonly map: SurfelMap;
  readonly segmentation: SegmentationScheduler | undefined;
  /** The rotation that the caller applies to the source's poses to make them z-up. It is saved and loaded with the map. */
  mapFromSource: Pose | undefined;

  readonly #pipeline: FramePipeline;
  readonly #cloudReader: CloudReader;
  readonly #labelFuser: LabelFuser;
  readonly #crfRegularizer: CrfRegularizer;
  readonly #depthScaleCheck = new DepthScaleCheck();
  /** Undefined when `poses` is `given`. */
  readonly #placeRecognizer: PlaceRecognizer | undefined;
  #labelPyramid: ImagePyramid | undefined;
  #mapState;

  constructor(
    private readonly device: Device,
    private readonly options: SurfelMapperOptions,
    private readonly reporter: Reporter = SILENT_REPORTER,
  ) {
    const { maxDepthM, segmentation, maxBytes = Infinity, lockstep = false, fusion = 'smoothed' } = options;
    this.map = new SurfelMap(device, maxDepthM, SURFEL_BUDGET_FRACTION * maxBytes);
    this.#pipeline = new FramePipeline(device, this.map, maxDepthM);
    this.#placeRecognizer = options.poses === 'given' ? undefined : new PlaceRecognizer(device, maxDepthM);
    this.#labelFuser = new LabelFuser(device, this.map, options.labelSet, fusion);
    const getSubmapChunks = () =>
      fusion === 'smoothed' ? this.graph.submapIds.map((submapId) => this.getChunks(submapId)) : [];
    this.#crfRegularizer = new CrfRegularizer(device, this.map, getSubmapChunks, lockstep);
    this.segmentation = segmentation && new SegmentationScheduler(segmentation, lockstep, reporter);
    this.#cloudReader = new CloudReader(device, this.map);
    this.#mapState = this.#createMapState();
  }

  get graph(): PoseGraph {
    return this.#mapState.activeMap.graph;
  }

  get instanceTracker(): InstanceTracker {
    return this.#mapState.instanceTracker;
  }

  get budget(): MemoryBudget {
    return this.#mapState.budget;
  }

  /** Number of frames with a pose in any submap, excluding the frames of a loaded map. */
  get trackedCount(): number {
    return this.graph.frames.length - this.graph.loadedFrameCount;
  }

  /** Returns the camera poses of this run's frames in a submap, with all loop closure corrections applied. */
  getTrajectory(submapId = this.graph.mainSubmapId): StampedPose[] {
    return this.graph.getTrajectory(submapId);
  }

  getChunks(submapId = this.graph.mainSubmapId): ChunkState[] {
    return this.map.chunkTable.getChunks(this.graph.getKeyframes(submapId));
  }

  readCloud(chunks: readonly ChunkState[] = this.getChunks()): Promise<MapCloud> {
    return this.#cloudReader.read(chunks, this.options.labelSet.classes.length);
  }

  /**
   * Estimates the camera pose and fuses `frame`. Returns `undefined`, without fusing, if no pose is found. `sourcePose`
   * is ignored when `poses` is `track`. `startPose` is the first frame's map-frame pose, if the gravity direction is
   * known.
   */
  async processFrame(frame: Frame, sourcePose?: Pose, startPose?: Pose): Promise<TrackedCameraPose | undefined> {
    const { activeMap, poseEstimator, budget, loopCloser, last } = this.#mapState;
    const { graph } = activeMap;
    const keyframeCount = graph.keyframes.length;
    const shouldCompact =
      this.trackedCount % COMPACTION_INTERVAL_FRAMES === COMPACTION_INTERVAL_FRAMES - 1 && !activeMap.frozen;
    if (this.options.poses === 'track') sourcePose = undefined;
    if (sourcePose) assertValidSourcePose(sourcePose);
    if (sourcePose) this.#depthScaleCheck.addFrame(frame, sourcePose);
    const estimate = await poseEstimator.estimatePose(frame, { sourcePose, startPose, shouldCompact });
    if (!estimate) return undefined;

    const { anchoredPose } = estimate;
    let odomFromCamera = last?.odomFromCamera ?? getMapFromCamera(anchoredPose);
    if (last && !estimate.relocalized)
      odomFromCamera = composePoses(
        odomFromCamera,
        composePoses(invertPose(getMapFromCamera(last.anchoredPose)), getMapFromCamera(anchoredPose)),
      );
    this.#mapState.last = { anchoredPose, odomFromCamera };
    graph.addFrame(frame.stampS, anchoredPose);

    if (shouldCompact) await budget.compact(anchoredPose.anchor);
    if (!estimate.deadReckoning && !activeMap.frozen) {
      await this.segmentation?.processFrame(frame, () =>
        this.#retainFrameForLabels(anchoredPose, this.#pipeline.pyramid),
      );
      if (await loopCloser?.processFrame(frame, anchoredPose, graph.keyframes.length > keyframeCount))
        await activeMap.updateTrackingModel(anchoredPose);
    }
    const isUnmerged = estimate.isOutsideMap || anchoredPose.anchor.submapId !== graph.mainSubmapId;
    return {
      ...estimate,
      mapFromCamera: getMapFromCamera(anchoredPose),
      odomFromCamera,
      state: estimate.deadReckoning ? 'blind' : isUnmerged ? 'apart' : 'tracking',
    };
  }

  /** `getNextFrame` returns the next frame to be processed, if it is available, so that it can be uploaded early. */
  setNextFrameProvider(getNextFrame: () => Frame | undefined): void {
    this.#pipeline.getNextFrame = getNextFrame;
  }

  /** Fuses an externally computed segmentation of an earlier frame of this map. */
  fuseLabels(frame: Frame, anchoredPose: AnchoredPose, segmentation: Segmentation): Promise<void> {
    this.#labelPyramid ??= new ImagePyramid(this.device, this.options.maxDepthM);
    const batch = new CommandBatch(this.device);
    this.#labelPyramid.build(batch, frame);
    batch.submit();
    return this.#retainFrameForLabels(anchoredPose, this.#labelPyramid)(segmentation);
  }

  /** Waits for all pending segmentations, loop closures and CRF passes. */
  async flush(): Promise<void> {
    const { activeMap, loopCloser, last } = this.#mapState;
    await this.segmentation?.deferredResults.flush();
    if (await loopCloser?.flush()) await activeMap.updateTrackingModel(last!.anchoredPose);
    await this.#crfRegularizer.flush();
    await this.map.refreshChunkTable();
  }

  /** Clears the map and the trajectory. The next frame starts a new map and is sent to the segmenter. */
  async reset(): Promise<void> {
    await this.flush();
    await this.#placeRecognizer?.clear();
    this.segmentation?.restart();
    this.#labelFuser.clearViewpoints();
    this.map.clear();
    this.#mapState = this.#createMapState(this.instanceTracker.registry.lastId);
  }

  /**
   * Replaces the map with `stored`; later frames relocalize in it. Throws, with the map unchanged, if `stored` is
   * incompatible.
   */
  async load(stored: StoredMap): Promise<void> {
    assertMapFits(stored, this.map);
    if (this.options.poses === 'given' && !stored.isInSourceFrame) {
      throw new UserError(
        'the map was built with its own odometry, so it is not in the frame of the source poses. Use --poses prior or track',
      );
    }
    if (stored.warning) this.reporter.warn(stored.warning);
    await this.reset();
    this.mapFromSource = stored.mapFromSource;
    await restoreMap(this.device, stored, this.graph, this.map);
    await this.#crfRegularizer.markRegularized([...this.map.chunkTable.chunks.values()]);
    await this.#restoreObjectIds(stored);
    await this.#placeRecognizer?.indexKeyframes(this.graph.keyframes, this.reporter);
  }

  createWriter(path: string): MapWriter {
    return new MapWriter(
      path,
      this.device,
      this.options.labelSet,
      () => this.instanceTracker.registry,
      () => this.mapFromSource,
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.#placeRecognizer?.close(), this.#crfRegularizer.close()]);
    this.#labelFuser.clearViewpoints();
    this.map.destroy();
  }

  /**
   * Assigns the loaded map's objects the same ids as an export of it would. New objects never reuse an id from this
   * run.
   */
  async #restoreObjectIds({ objects, labelSet }: StoredMap): Promise<void> {
    const { instanceTracker } = this;
    const usedId = instanceTracker.registry.lastId;
    instanceTracker.registry = objects;
    instanceTracker.assignIds(findInstances(await this.readCloud(), labelSet).instances);
    instanceTracker.registry = {
      ...instanceTracker.registry,
      lastId: Math.max(instanceTracker.registry.lastId, usedId),
    };
  }

  /** Creates the per-map state, which a reset replaces. */
  #createMapState(lastObjectId = 0) {
    const { poses, lockstep = false, maxBytes = Infinity, closeLoops = true, localizeOnly = false } = this.options;
    const placeRecognizer = this.#placeRecognizer;
    const activeMap = new ActiveMap(this.map, this.#pipeline, poses !== 'given', localizeOnly);
    activeMap.graph.isInSourceFrame = poses !== 'track';
    return {
      activeMap,
      poseEstimator: placeRecognizer
        ? new VisualPoseEstimator(activeMap, this.#pipeline, placeRecognizer)
        : new ExternalPoseSource(activeMap),
      loopCloser: placeRecognizer && new LoopCloser(placeRecognizer, activeMap.graph, lockstep, closeLoops),
      budget: new MemoryBudget(this.map, activeMap.graph, maxBytes, this.reporter),
      instanceTracker: new InstanceTracker(activeMap.graph, { lastId: lastObjectId, instances: [] }),
      last: undefined as { anchoredPose: AnchoredPose; odomFromCamera: Pose } | undefined,
    };
  }

  #retainFrameForLabels(anchoredPose: AnchoredPose, pyramid: ImagePyramid): DeferredLabelFusion {
    const fuseSegmentation = this.#labelFuser.retainFrame(pyramid, () => ({
      anchoredPose,
      chunks: this.#mapState.activeMap.getFusionTarget(anchoredPose.anchor).chunks,
      // A map of a single frame is a static image, so people in it are retained.
      suppressPeople: this.graph.frames.length > 1,
    }));
    return async (segmentation) =>
      segmentation
        ? this.#crfRegularizer.fuseAndRegularize(() => fuseSegmentation(segmentation))
        : fuseSegmentation(undefined);
  }
}
