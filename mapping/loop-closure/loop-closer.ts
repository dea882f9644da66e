import type { Frame } from '../../core/geometry/frame.js';
import { composePoses, invertPose } from '../../core/geometry/pose.js';
import { DeferredResultQueue } from '../deferred-results.js';
import {
  anchorPose,
  getMapFromCamera,
  computeViewDistance,
  type AnchoredPose,
  type PoseGraph,
} from '../pose-graph/pose-graph.js';
import type { LoopCandidate, PlaceRecognizer } from './place-recognizer.js';

/** Minimum pose graph distance of a loop, in edges. Closer keyframes have negligible relative drift. */
const MIN_LOOP_HOPS = 7;
/** Maximum distance of a proximity candidate, in keyframe spacings. */
const MAX_VIEW_DISTANCE = 2.5;
const MAX_CANDIDATES = 2;
const LAG_FRAMES = 4;
/**
 * In an unmerged submap, non-keyframes are also queried at this interval, so that a stationary camera can relocalize.
 */
const RETRY_INTERVAL_FRAMES = 5;

/** Searches for loop candidates asynchronously, and closes the loops that pass verification. */
export class LoopCloser {
  readonly #deferredResults: DeferredResultQueue;
  readonly #placeRecognizer: PlaceRecognizer;
  readonly #graph: PoseGraph;
  readonly #minHops: number;
  #framesSinceSearch = 0;

  /** If `closeWithinSubmaps` is false, only loops that merge submaps are closed. */
  constructor(placeRecognizer: PlaceRecognizer, graph: PoseGraph, lockstep: boolean, closeWithinSubmaps: boolean) {
    this.#minHops = closeWithinSubmaps ? MIN_LOOP_HOPS : Infinity;
    this.#placeRecognizer = placeRecognizer;
    this.#graph = graph;
    this.#deferredResults = new DeferredResultQueue(lockstep);
  }

  /** Call for each tracked frame. Returns whether a loop closure changed keyframe poses. */
  async processFrame(frame: Frame, currentPose: AnchoredPose, isNewKeyframe: boolean): Promise<boolean> {
    const moved = await this.#runAndDetectLoops(() => this.#deferredResults.advance());
    const graph = this.#graph;
    const retry =
      ++this.#framesSinceSearch >= RETRY_INTERVAL_FRAMES &&
      !this.#deferredResults.hasBacklog &&
      currentPose.anchor.submapId !== graph.mainSubmapId;
    if (!isNewKeyframe && !retry) return moved;
    this.#framesSinceSearch = 0;
    this.#deferredResults.add(this.#findCandidates(frame, currentPose, isNewKeyframe), LAG_FRAMES, (candidates) =>
      this.#closeVerifiedLoops(frame, currentPose, candidates),
    );
    return moved;
  }

  /** Waits for pending searches. Returns whether a loop closure changed keyframe poses. */
  flush(): Promise<boolean> {
    return this.#runAndDetectLoops(() => this.#deferredResults.flush());
  }

  async #findCandidates(frame: Frame, currentPose: AnchoredPose, isNewKeyframe: boolean): Promise<LoopCandidate[]> {
    const { keyframes } = this.#graph;
    const nearbyKeyframes = this.#graph.computeHopCounts(currentPose.anchor, this.#minHops - 1);
    // When drift is small, proximity in the current estimate finds candidates that share few keypoints with the frame.
    const mapFromCamera = getMapFromCamera(currentPose);
    const byProximity = keyframes
      .filter((keyframe) => keyframe.submapId === currentPose.anchor.submapId && !nearbyKeyframes.has(keyframe))
      .map((keyframe) => ({ keyframe, distance: computeViewDistance(keyframe.mapFromCamera, mapFromCamera) }))
      .filter(({ distance }) => distance < MAX_VIEW_DISTANCE)
      .sort((a, b) => a.distance - b.distance)
      .slice(0, 1)
      .map(({ keyframe }) => anchorPose(keyframe, mapFromCamera));
    const byAppearance = await this.#placeRecognizer.recognizePlace(
      frame,
      keyframes,
      nearbyKeyframes.keys(),
      isNewKeyframe ? currentPose.anchor : undefined,
    );
    const initialGuesses = [...byAppearance.slice(0, 1), ...byProximity, ...byAppearance.slice(1)];
    const distinct = initialGuesses.filter(
      ({ anchor }, index) => initialGuesses.findIndex((other) => other.anchor === anchor) === index,
    );
    return Promise.all(
      distinct.slice(0, MAX_CANDIDATES).map((initialGuess) => this.#placeRecognizer.loadCandidate(initialGuess)),
    );
  }

  async #closeVerifiedLoops(
    frame: Frame,
    currentPose: AnchoredPose,
    candidates: readonly LoopCandidate[],
  ): Promise<void> {
    const graph = this.#graph;
    const getHopCount = ({ anchor }: AnchoredPose) =>
      graph.computeHopCounts(currentPose.anchor).get(anchor) ?? Infinity;
    for (const verifiedPose of await this.#placeRecognizer.verifyCandidates(
      frame,
      candidates.filter((candidate) => getHopCount(candidate) >= this.#minHops),
    )) {
      const [from, to] = [verifiedPose.anchor, currentPose.anchor];
      const fromFromTo = composePoses(verifiedPose.anchorFromCamera, invertPose(currentPose.anchorFromCamera));
      // Recompute the hop count, because the previous loop closure may have shortened it.
      if (getHopCount(verifiedPose) >= this.#minHops) graph.proposeLoop(from, to, fromFromTo);
    }
  }

  async #runAndDetectLoops(work: () => Promise<void>): Promise<boolean> {
    const { revision } = this.#graph;
    await work();
    return this.#graph.revision > revision;
  }
}
