import { UserError } from '../core/runtime/errors.js';
import type { Frame } from '../core/geometry/frame.js';
import { composePoses, IDENTITY, invertPose, isFinitePose, rotateVector, type Pose } from '../core/geometry/pose.js';
import type { ActiveMap } from './active-map.js';
import type { FramePipeline } from './frame-pipeline.js';
import { anchorPose, getMapFromCamera, computeViewDistance, type AnchoredPose } from './pose-graph/pose-graph.js';
import { hasDepth, VisualOdometry } from './tracking/odometry.js';
import type { PlaceRecognizer } from './loop-closure/place-recognizer.js';
import { ODOMETRY_ERROR_RATIO } from './tracking/motion-prior.js';
import { isDegenerate, isTranslationIllConditioned } from './tracking/registration-checks.js';
import type { RegistrationResult } from './tracking/tracker.js';
import { estimateGravityAlignedPose } from './gravity-alignment.js';

/** A frame's estimated pose and how it was obtained. */
export interface PoseEstimate {
  readonly anchoredPose: AnchoredPose;
  /** The ICP result, if the frame was tracked from the previous frame. */
  readonly registration?: RegistrationResult;
  /** The scene leaves a direction of motion unobserved, and the pose follows the motion prior along it. */
  readonly isDegenerate?: boolean;
  /** The pose comes from relocalization or a new submap, so the motion since the previous frame is unknown. */
  readonly relocalized?: true;
  /** The pose was propagated from the source poses alone. */
  readonly deadReckoning?: true;
  /** The camera has left a read-only map and is tracked by visual odometry alone. */
  readonly isOutsideMap?: boolean;
}

export interface PosePriors {
  readonly sourcePose?: Pose;
  /** Pose of the first frame, if the gravity direction is known and need not be estimated from normals. */
  readonly startPose?: Pose;
  readonly shouldCompact: boolean;
}

/** Estimates a frame's pose and fuses the frame, or returns `undefined` and leaves the map unchanged. */
export interface PoseEstimator {
  estimatePose(frame: Frame, priors: PosePriors): Promise<PoseEstimate | undefined>;
}

/** Surfel positions are float32, whose resolution at this distance is 1 mm. */
const MAX_RANGE_M = 16_000;

/** Throws a `UserError` unless `pose` is a finite rigid transform within `MAX_RANGE_M` of the origin on every axis. */
export function assertValidSourcePose(pose: Pose): void {
  const { translation, rotation } = pose;
  if (!isFinitePose(pose) || !rotation.some(Boolean)) {
    throw new UserError(
      `the source pose is not a rigid transform: translation is ${translation.join(', ')} and quaternion is ${rotation.join(', ')}`,
    );
  }
  const rangeM = Math.max(...translation.map(Math.abs));
  if (rangeM < MAX_RANGE_M) return;
  throw new UserError(
    `the source pose is ${Math.round(rangeM)} m from its origin; the limit is ${MAX_RANGE_M} m (float32 surfel positions). ` +
      'Provide poses in a local frame, not a geographic one, or use --poses track',
  );
}

export class ExternalPoseSource implements PoseEstimator {
  #last: AnchoredPose | undefined;

  constructor(private readonly activeMap: ActiveMap) {}

  async estimatePose(frame: Frame, { sourcePose, shouldCompact }: PosePriors): Promise<PoseEstimate | undefined> {
    if (!sourcePose) return undefined;
    const { activeMap } = this;
    const anchor = this.#last?.anchor ?? activeMap.graph.getKeyframes(activeMap.graph.mainSubmapId).at(0);
    this.#last = activeMap.anchorToNearestKeyframe(
      frame,
      await activeMap.fuseAtPose(frame, sourcePose, anchor, shouldCompact),
      0,
    );
    return { anchoredPose: this.#last };
  }
}

/** Minimum fraction of pixels with valid depth for a frame to start a submap. */
const MIN_START_COVERAGE = 0.1;
/** Duration of tracking loss after which a new submap is started. */
const LOST_TIMEOUT_S = 0.5;
/** Unobserved drift while ICP is degenerate or ill-conditioned and no odometry measures the motion. */
const DEGENERATE_DRIFT_M_PER_S = 0.5;
/** Unobserved drift per meter traveled by dead reckoning. */
const DEAD_RECKONING_DRIFT_RATIO = 0.2;
/** In keyframe spacings. Views farther apart overlap too little for registration. */
const MAX_OVERLAP_VIEW_DISTANCE = 2.5;
const RELOCALIZATION_INTERVAL_FRAMES = 10;

/**
 * Estimates poses by tracking, then falls back in order to relocalization, dead reckoning, and starting a new submap.
 */
export class VisualPoseEstimator implements PoseEstimator {
  readonly #odometry: VisualOdometry;
  #last: (PoseEstimate & { stampS: number; sourcePose?: Pose }) | undefined;
  /** The last estimate that did not come from dead reckoning. */
  #lastVisualEstimate: { anchoredPose: AnchoredPose; stampS: number } | undefined;
  /** Bound on the unobserved translation since the anchor keyframe last changed. */
  #unobservedDriftM = 0;
  #framesOutsideMap = 0;

  constructor(
    private readonly activeMap: ActiveMap,
    private readonly pipeline: FramePipeline,
    private readonly placeRecognizer: PlaceRecognizer,
  ) {
    this.#odometry = new VisualOdometry(pipeline, placeRecognizer);
  }

  async estimatePose(frame: Frame, priors: PosePriors): Promise<PoseEstimate | undefined> {
    const [last, { sourcePose }] = [this.#last, priors];
    const motionPrior = sourcePose && last?.sourcePose && composePoses(invertPose(last.sourcePose), sourcePose);
    const predictedPose = motionPrior && {
      anchor: last.anchoredPose.anchor,
      anchorFromCamera: composePoses(last.anchoredPose.anchorFromCamera, motionPrior),
    };
    let estimate = await this.#trackFrame(frame, motionPrior, priors.shouldCompact);
    this.#framesOutsideMap = estimate?.isOutsideMap ? this.#framesOutsideMap + 1 : 0;
    if (!estimate || this.#framesOutsideMap % RELOCALIZATION_INTERVAL_FRAMES === 1)
      estimate = (await this.#relocalize(frame)) ?? estimate;
    if (!estimate && predictedPose) estimate = await this.#propagateWithOdometry(frame, predictedPose, motionPrior);
    estimate ??= await this.#startSubmap(
      frame,
      predictedPose ? getMapFromCamera(predictedPose) : last ? undefined : (sourcePose ?? priors.startPose),
    );
    if (!estimate) return undefined;

    this.#last = { ...estimate, stampS: frame.stampS, sourcePose };
    if (!estimate.deadReckoning) this.#lastVisualEstimate = this.#last;
    if (estimate.relocalized) {
      this.#odometry.restart(frame);
      this.#unobservedDriftM = 0;
    }
    return estimate;
  }

  async #trackFrame(
    frame: Frame,
    motionPrior: Pose | undefined,
    shouldCompact: boolean,
  ): Promise<PoseEstimate | undefined> {
    if (!this.#last) return undefined;
    const { anchoredPose: previousPose, stampS } = this.#last;
    const registration = await this.#odometry.trackFrame(
      frame,
      getMapFromCamera(previousPose),
      motionPrior,
      this.activeMap.getFusionTarget(previousPose.anchor, shouldCompact),
    );
    if (!registration.tracked) return undefined;
    const isRegistrationDegenerate = isDegenerate(registration);
    if (isRegistrationDegenerate || isTranslationIllConditioned(registration))
      this.#unobservedDriftM += motionPrior
        ? ODOMETRY_ERROR_RATIO * Math.hypot(...motionPrior.translation)
        : DEGENERATE_DRIFT_M_PER_S * Math.min(Math.abs(frame.stampS - stampS), 1);
    const anchoredPose = this.activeMap.anchorToNearestKeyframe(
      frame,
      anchorPose(previousPose.anchor, registration.mapFromCamera),
      this.#unobservedDriftM,
    );
    if (anchoredPose.anchor !== previousPose.anchor) this.#unobservedDriftM = 0;
    return {
      anchoredPose,
      registration,
      isDegenerate: isRegistrationDegenerate,
      isOutsideMap: computeViewDistance(IDENTITY, anchoredPose.anchorFromCamera) > MAX_OVERLAP_VIEW_DISTANCE,
    };
  }

  async #relocalize(frame: Frame): Promise<PoseEstimate | undefined> {
    const { activeMap, placeRecognizer } = this;
    if (activeMap.graph.keyframes.length === 0 || !hasDepth(frame)) return undefined;
    const initialGuesses = await placeRecognizer.recognizePlace(frame, activeMap.graph.keyframes, []);
    const candidates = await Promise.all(
      initialGuesses.map((initialGuess) => placeRecognizer.loadCandidate(initialGuess)),
    );
    const verifiedPoses = await placeRecognizer.verifyCandidates(frame, candidates);
    const anchoredPose =
      verifiedPoses.find(({ anchor }) => anchor.submapId === activeMap.graph.mainSubmapId) ?? verifiedPoses.at(0);
    if (!anchoredPose) return undefined;
    await activeMap.updateTrackingModel(anchoredPose, frame);
    return { anchoredPose, relocalized: true };
  }

  /**
   * Dead-reckons without fusing. If the predicted view no longer overlaps the last visual estimate, tracking restarts
   * from it. If it overlaps but fails to register (a kidnapped robot), the source poses are trusted only for
   * `LOST_TIMEOUT_S`.
   */
  async #propagateWithOdometry(
    frame: Frame,
    anchoredPose: AnchoredPose,
    motionPrior: Pose,
  ): Promise<PoseEstimate | undefined> {
    this.#unobservedDriftM += DEAD_RECKONING_DRIFT_RATIO * Math.hypot(...motionPrior.translation);
    if (
      hasDepth(frame) &&
      computeViewDistance(getMapFromCamera(this.#lastVisualEstimate!.anchoredPose), getMapFromCamera(anchoredPose)) >
        MAX_OVERLAP_VIEW_DISTANCE
    ) {
      await this.activeMap.updateTrackingModel(anchoredPose);
      this.#odometry.restart(frame);
    } else if (hasDepth(frame) && !this.#isWithinLostTimeout(frame) && !this.activeMap.frozen) {
      return undefined;
    }
    return { anchoredPose, deadReckoning: true };
  }

  #isWithinLostTimeout({ stampS }: Frame): boolean {
    return (
      this.#lastVisualEstimate !== undefined && Math.abs(stampS - this.#lastVisualEstimate.stampS) < LOST_TIMEOUT_S
    );
  }

  /** Without `knownPose`, the submap starts gravity-aligned at the last camera position and yaw. */
  async #startSubmap(frame: Frame, knownPose: Pose | undefined): Promise<PoseEstimate | undefined> {
    if (this.activeMap.frozen || this.#isWithinLostTimeout(frame)) return undefined;
    const { normals, gridSize } = await this.pipeline.sampleNormals(frame);
    if (normals.length < MIN_START_COVERAGE * gridSize) return undefined;
    const yawPose = this.#last ? extractYawPose(getMapFromCamera(this.#last.anchoredPose)) : IDENTITY;
    return {
      anchoredPose: await this.activeMap.fuseAtPose(
        frame,
        knownPose ?? composePoses(yawPose, estimateGravityAlignedPose(frame, normals)),
      ),
      relocalized: true,
    };
  }
}

/** Returns a z-up frame at the camera position, with x along the horizontal projection of the optical axis. */
function extractYawPose(mapFromCamera: Pose): Pose {
  const [x, y] = rotateVector(mapFromCamera, [0, 0, 1]);
  const halfYaw = Math.atan2(y, x) / 2;
  return { translation: mapFromCamera.translation, rotation: [0, 0, Math.sin(halfYaw), Math.cos(halfYaw)] };
}
