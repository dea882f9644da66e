import type { Frame } from '../core/geometry/frame.js';
import type { Pose } from '../core/geometry/pose.js';
import type { FramePipeline } from './frame-pipeline.js';
import { compressKeyframeImages } from './pose-graph/keyframe-images.js';
import {
  anchorPose,
  PoseGraph,
  getMapFromCamera,
  computeViewDistance,
  type Keyframe,
  type AnchoredPose,
} from './pose-graph/pose-graph.js';
import { validateFrame } from './pyramid/pyramid.js';
import type { FusionTarget } from './surfels/fuser.js';
import type { SurfelMap } from './surfels/surfel-map.js';

/**
 * Maximum pose graph distance of an active keyframe, in edges. Surfels beyond it may have drifted relative to the
 * camera, and stay inactive until a loop closure links them.
 */
const MAX_ACTIVE_HOPS = 12;

/**
 * The pose graph and surfels of one map. Selects the active keyframes and chunks for a frame, and its anchor keyframe.
 */
export class ActiveMap {
  readonly graph = new PoseGraph();

  constructor(
    private readonly map: SurfelMap,
    private readonly pipeline: FramePipeline,
    /** False for external poses, which are assumed free of drift. */
    private readonly canDrift: boolean,
    /** True if the map is read-only (localization only). */
    readonly frozen: boolean,
  ) {}

  getFusionTarget(anchor: Keyframe, shouldCompact = false): FusionTarget {
    const chunks = this.map.chunkTable.getChunks(this.#getActiveKeyframes(anchor));
    return { chunks, anchor: this.frozen ? undefined : anchor, shouldCompact };
  }

  /** Fuses `frame` at a known pose. Without `anchor`, the frame becomes the first keyframe of a new submap. */
  async fuseAtPose(frame: Frame, mapFromCamera: Pose, anchor?: Keyframe, shouldCompact = false): Promise<AnchoredPose> {
    validateFrame(frame);
    const startsSubmap = !anchor;
    anchor ??= this.graph.addKeyframe(mapFromCamera, compressKeyframeImages(frame));
    await this.pipeline.processStep({
      ...this.getFusionTarget(anchor, shouldCompact),
      frame,
      mapFromCamera,
      startsSubmap,
    });
    return anchorPose(anchor, mapFromCamera);
  }

  /**
   * Rebuilds the tracking model at a pose that did not come from the tracker. `frame` defaults to the current frame.
   */
  async updateTrackingModel(anchoredPose: AnchoredPose, frame?: Frame): Promise<void> {
    await this.pipeline.processStep({
      frame,
      mapFromCamera: getMapFromCamera(anchoredPose),
      chunks: this.getFusionTarget(anchoredPose.anchor).chunks,
    });
  }

  /**
   * Anchors the pose to the nearest active keyframe. Inserts a keyframe if none has a view distance < 1, so the
   * keyframe count grows with mapped area and not with duration.
   */
  anchorToNearestKeyframe(frame: Frame, anchoredPose: AnchoredPose, unobservedDriftM: number): AnchoredPose {
    const mapFromCamera = getMapFromCamera(anchoredPose);
    const getViewDistance = (keyframe: Keyframe) => computeViewDistance(keyframe.mapFromCamera, mapFromCamera);
    if (getViewDistance(anchoredPose.anchor) < 1) return anchoredPose;
    let anchor = this.#getActiveKeyframes(anchoredPose.anchor).reduce((nearest, other) =>
      getViewDistance(other) < getViewDistance(nearest) ? other : nearest,
    );
    if (!this.frozen) {
      if (getViewDistance(anchor) >= 1)
        anchor = this.graph.addKeyframe(mapFromCamera, compressKeyframeImages(frame), anchoredPose.anchor.submapId);
      this.graph.addOdometryEdge(anchoredPose.anchor, anchor, unobservedDriftM);
    }
    return anchorPose(anchor, mapFromCamera);
  }

  #getActiveKeyframes(anchor: Keyframe): Keyframe[] {
    return this.canDrift ? [...this.graph.computeHopCounts(anchor, MAX_ACTIVE_HOPS).keys()] : this.graph.keyframes;
  }
}
