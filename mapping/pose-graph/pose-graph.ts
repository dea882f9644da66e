import {
  composePoses,
  invertPose,
  computePoseDistance,
  type Pose,
  type StampedPose,
} from '../../core/geometry/pose.js';
import { invertPositiveDefinite6 } from '../../core/geometry/matrix6.js';
import { computeEdgeCovariance } from './edge-covariance.js';
import type { PoseGraphEdge } from './edge.js';
import type { KeyframeImages } from './keyframe-images.js';
import { computeSquaredDistanceToOdometry, computeSquaredLoopDistance } from './loop-gate.js';
import { optimizePoseGraph } from './optimizer.js';

export interface Keyframe {
  readonly id: number;
  mapFromCamera: Pose;
  /** Keyframes connected by edges share a submap. Poses in different submaps have no known relative transform. */
  submapId: number;
  images: Promise<KeyframeImages>;
}

/** A camera pose relative to a keyframe, so that it follows pose graph corrections. */
export interface AnchoredPose {
  readonly anchor: Keyframe;
  readonly anchorFromCamera: Pose;
}

export function anchorPose(anchor: Keyframe, mapFromCamera: Pose): AnchoredPose {
  return { anchor, anchorFromCamera: composePoses(invertPose(anchor.mapFromCamera), mapFromCamera) };
}

export function getMapFromCamera({ anchor, anchorFromCamera }: AnchoredPose): Pose {
  return composePoses(anchor.mapFromCamera, anchorFromCamera);
}

/** Distance between two camera poses in keyframe spacings (0.25 m or 0.3 rad). Below 1, they can share a keyframe. */
export function computeViewDistance(a: Pose, b: Pose): number {
  const { distanceM, angleRad } = computePoseDistance(a, b);
  return Math.max(distanceM / 0.25, angleRad / 0.3);
}

const MAIN_SUBMAP_SWITCH_RATIO = 3;
/** Maximum squared Mahalanobis distance of a correct loop: the 99.9 % quantile of χ² with 6 degrees of freedom. */
const MAX_SQUARED_LOOP_DISTANCE = 22.46;
/** Number of loops that must contradict the graph's loops before the robust optimization decides between them. */
const MIN_CONFLICTING_LOOPS = 4;

/** Keyframes, the relative pose constraints between them, and the frame poses anchored to them. */
export class PoseGraph {
  readonly keyframes: Keyframe[] = [];
  readonly edges: PoseGraphEdge[] = [];
  readonly frames: (AnchoredPose & { readonly stampS: number })[] = [];
  /** Number of frames from a loaded map. They are saved again, but excluded from this run's trajectory. */
  loadedFrameCount = 0;
  /** Number of loop edges, excluding removed ones. */
  loopCount = 0;
  /** Increments whenever the edges change. Keyframe poses change only then. */
  revision = 0;
  /** Whether the map frame is the frame of the source poses. */
  isInSourceFrame = false;
  /** The submap that defines the map frame: initially the first submap, or the loaded map's main submap. */
  mainSubmapId = 0;

  readonly #neighbors = new Map<Keyframe, Set<Keyframe>>();
  readonly #submapSizes = new Map<number, { keyframes: number; frames: number }>();
  /** Loops that agree with odometry but not with the loops in the graph. */
  #conflictingLoops: PoseGraphEdge[] = [];
  #isLoaded = false;

  /** The main submap's id, then the others in creation order. A submap's id is that of its first keyframe. */
  get submapIds(): number[] {
    return [...this.#submapSizes.keys()].sort(
      (a, b) => Number(b === this.mainSubmapId) - Number(a === this.mainSubmapId) || a - b,
    );
  }

  /** Fixes the map frame to that of the loaded map. Call after adding the loaded keyframes and frames. */
  markLoaded(mainSubmapId: number): void {
    this.#isLoaded = true;
    this.mainSubmapId = mainSubmapId;
    this.loadedFrameCount = this.frames.length;
    for (const size of this.#submapSizes.values()) size.frames = 0;
  }

  /** Adds a keyframe. Without `submapId`, it starts a new submap. */
  addKeyframe(mapFromCamera: Pose, images: Promise<KeyframeImages>, submapId = this.keyframes.length): Keyframe {
    const keyframe = { id: this.keyframes.length, mapFromCamera, submapId, images };
    this.keyframes.push(keyframe);
    this.#neighbors.set(keyframe, new Set());
    const size = this.#submapSizes.get(submapId) ?? { keyframes: 0, frames: 0 };
    this.#submapSizes.set(submapId, size);
    size.keyframes++;
    // Switch the main submap if the first one was short-lived, so that the outputs contain the bulk of the map.
    if (
      !this.#isLoaded &&
      size.keyframes > MAIN_SUBMAP_SWITCH_RATIO * (this.#submapSizes.get(this.mainSubmapId)?.keyframes ?? 0)
    )
      this.mainSubmapId = submapId;
    return keyframe;
  }

  addFrame(stampS: number, { anchor, anchorFromCamera }: AnchoredPose): void {
    this.frames.push({ stampS, anchor, anchorFromCamera });
    this.#submapSizes.get(anchor.submapId)!.frames++;
  }

  /** Number of this run's frames in the submap. */
  getFrameCount(submapId: number): number {
    return this.#submapSizes.get(submapId)?.frames ?? 0;
  }

  addEdge(edge: PoseGraphEdge): void {
    const [from, to] = [this.keyframes[edge.from], this.keyframes[edge.to]];
    this.edges.push(edge);
    this.revision++;
    this.loopCount += Number(edge.isLoop);
    this.#neighbors.get(from)!.add(to);
    this.#neighbors.get(to)!.add(from);
  }

  /** Adds an odometry edge from the current poses, unless the keyframes are already connected by an edge. */
  addOdometryEdge(from: Keyframe, to: Keyframe, unobservedDriftM: number): void {
    if (from === to || this.#neighbors.get(from)!.has(to)) return;
    const fromFromTo = anchorPose(from, to.mapFromCamera).anchorFromCamera;
    this.addEdge({ from: from.id, to: to.id, fromFromTo, isLoop: false, unobservedDriftM });
  }

  /** Whether a loop agrees with the drift that is possible between its keyframes. Any loop between submaps does. */
  isLoopPlausible(from: Keyframe, to: Keyframe, fromFromTo: Pose): boolean {
    const loop = createLoopEdge(from, to, fromFromTo);
    return computeSquaredLoopDistance(this.keyframes, this.edges, loop) < MAX_SQUARED_LOOP_DISTANCE;
  }

  /**
   * Closes the loop if it is plausible. If only other loops contradict it, they may be the false ones, so it is kept
   * until `MIN_CONFLICTING_LOOPS` such loops can be added together.
   */
  proposeLoop(from: Keyframe, to: Keyframe, fromFromTo: Pose): void {
    if (this.isLoopPlausible(from, to, fromFromTo)) return this.closeLoop(from, to, fromFromTo);
    const loop = createLoopEdge(from, to, fromFromTo);
    if (!(computeSquaredDistanceToOdometry(this.keyframes.length, this.edges, loop) < MAX_SQUARED_LOOP_DISTANCE))
      return;
    this.#conflictingLoops = this.#conflictingLoops.filter(
      (other) => this.keyframes[other.from].submapId === from.submapId,
    );
    if (this.#conflictingLoops.push(loop) < MIN_CONFLICTING_LOOPS) return;
    for (const conflictingLoop of this.#conflictingLoops.splice(0)) this.addEdge(conflictingLoop);
    this.#optimizeSubmap(from.submapId);
  }

  /** Adds a loop edge, then optimizes the submap, or merges the two submaps if the edge connects different ones. */
  closeLoop(from: Keyframe, to: Keyframe, fromFromTo: Pose): void {
    this.addEdge(createLoopEdge(from, to, fromFromTo));
    if (from.submapId === to.submapId) {
      this.#optimizeSubmap(from.submapId);
      return;
    }
    const correctionOfTo = composePoses(composePoses(from.mapFromCamera, fromFromTo), invertPose(to.mapFromCamera));
    const submapIds = [from.submapId, to.submapId].sort((a, b) => a - b);
    const [targetSubmapId, sourceSubmapId] =
      this.#isLoaded && submapIds[1] === this.mainSubmapId ? submapIds.reverse() : submapIds;
    const correction = sourceSubmapId === to.submapId ? correctionOfTo : invertPose(correctionOfTo);
    for (const keyframe of this.getKeyframes(sourceSubmapId)) {
      keyframe.mapFromCamera = composePoses(correction, keyframe.mapFromCamera);
      keyframe.submapId = targetSubmapId;
    }
    const [size, sourceSize] = [this.#submapSizes.get(targetSubmapId)!, this.#submapSizes.get(sourceSubmapId)!];
    size.keyframes += sourceSize.keyframes;
    size.frames += sourceSize.frames;
    this.#submapSizes.delete(sourceSubmapId);
    if (this.mainSubmapId === sourceSubmapId) this.mainSubmapId = targetSubmapId;
  }

  getKeyframes(submapId: number): Keyframe[] {
    return this.keyframes.filter((keyframe) => keyframe.submapId === submapId);
  }

  /**
   * Breadth-first edge count from `start` to each keyframe within `maxHops`, nearest first. Drift grows with this
   * count.
   */
  computeHopCounts(start: Keyframe, maxHops = Infinity): Map<Keyframe, number> {
    const hops = new Map([[start, 0]]);
    for (const [keyframe, count] of hops) {
      if (count >= maxHops) break;
      for (const next of this.#neighbors.get(keyframe)!) if (!hops.has(next)) hops.set(next, count + 1);
    }
    return hops;
  }

  /** Returns the current map-frame poses of this run's frames in the submap. */
  getTrajectory(submapId: number): StampedPose[] {
    return this.frames
      .slice(this.loadedFrameCount)
      .filter(({ anchor }) => anchor.submapId === submapId)
      .map((frame) => ({ stampS: frame.stampS, pose: getMapFromCamera(frame) }));
  }

  /**
   * Optimizes the submap's poses, and removes the loops that the solution contradicts, worst first. The submap stays
   * connected, because an edge that lies on no cycle has no residual.
   */
  #optimizeSubmap(submapId: number): void {
    const members = this.getKeyframes(submapId);
    const indexById = new Map(members.map(({ id }, index) => [id, index]));
    for (;;) {
      const edges = this.edges.filter(({ from }) => indexById.has(from));
      const { poses, squaredErrors } = optimizePoseGraph(
        members.map(({ mapFromCamera }) => mapFromCamera),
        edges.map((edge) => ({
          from: indexById.get(edge.from)!,
          to: indexById.get(edge.to)!,
          fromFromTo: edge.fromFromTo,
          information: invertPositiveDefinite6(computeEdgeCovariance(edge)),
          isRobust: edge.isLoop,
        })),
      );
      const worstIndex = edges
        .keys()
        .filter((index) => edges[index].isLoop && squaredErrors[index] > MAX_SQUARED_LOOP_DISTANCE)
        .toArray()
        .sort((a, b) => squaredErrors[b] - squaredErrors[a])
        .at(0);
      if (worstIndex === undefined) {
        members.forEach((keyframe, index) => (keyframe.mapFromCamera = poses[index]));
        return;
      }
      this.#removeLoop(edges[worstIndex]);
    }
  }

  #removeLoop(loop: PoseGraphEdge): void {
    this.edges.splice(this.edges.indexOf(loop), 1);
    this.revision++;
    this.loopCount--;
    const ends = [loop.from, loop.to];
    if (this.edges.some(({ from, to }) => from !== to && ends.includes(from) && ends.includes(to))) return;
    const [from, to] = ends.map((id) => this.keyframes[id]);
    this.#neighbors.get(from)!.delete(to);
    this.#neighbors.get(to)!.delete(from);
  }
}

function createLoopEdge(from: Keyframe, to: Keyframe, fromFromTo: Pose): PoseGraphEdge {
  return { from: from.id, to: to.id, fromFromTo, isLoop: true, unobservedDriftM: 0 };
}
