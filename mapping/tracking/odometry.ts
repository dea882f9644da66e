import type { Frame } from '../../core/geometry/frame.js';
import {
  composePoses,
  IDENTITY,
  interpolatePose,
  invertPose,
  createPose,
  computePoseDistance,
  type Pose,
  type StampedPose,
} from '../../core/geometry/pose.js';
import type { FramePipeline, PipelineStep } from '../frame-pipeline.js';
import type { PlaceRecognizer } from '../loop-closure/place-recognizer.js';
import type { FusionTarget } from '../surfels/fuser.js';
import { createExtrapolationPrior, createOdometryPrior, decayUnobservedMotion } from './motion-prior.js';
import { passesLoopVerification, isPhotometricallyConsistent } from './registration-checks.js';
import type { AcceptanceThresholds, PosePrior, RegistrationResult } from './tracker.js';

/** Registration below these thresholds is a tracking failure. */
const MIN_THRESHOLDS: AcceptanceThresholds = { minInlierRatio: 0.6, minPhotometricNcc: 0.6 };
/**
 * A registration above this fraction of the moving averages is accepted immediately. Otherwise it must outscore other
 * initial guesses.
 */
const ACCEPTANCE_RATIO = 0.87;
const FAST_ACCEPTANCE_RATIO = 0.98;
/**
 * Limit on constant-velocity extrapolation, in multiples of the last interval, because handheld velocity changes
 * quickly.
 */
const MAX_EXTRAPOLATION_STEPS = 3;

/** After a longer tracking loss, the last pose no longer constrains the camera pose. */
const MAX_DROPOUT_S = 0.25;

type PoseDeltaLimit = ReturnType<typeof computePoseDistance>;
/** Between one and two frame intervals at 30 Hz. Camera velocity is nearly constant over this duration. */
const MAX_FRAME_INTERVAL_S = 0.055;
/** If the initial guess was within this limit of the result, the next frame uses the fast schedule. */
const STEADY_LIMIT: PoseDeltaLimit = { distanceM: 0.02, angleRad: 0.025 };
/**
 * Views within this limit and `MAX_FRAME_INTERVAL_S` have correlated measurements and errors, so a slow-moving camera
 * is fused at 15 Hz.
 */
const SAME_VIEW_LIMIT: PoseDeltaLimit = { distanceM: 0.03, angleRad: 0.04 };
const REFINEMENT_LIMIT: PoseDeltaLimit = { distanceM: 0.15, angleRad: 0.12 };

function isWithin(maxPoseDelta: PoseDeltaLimit, a: Pose, b: Pose): boolean {
  const { distanceM, angleRad } = computePoseDistance(a, b);
  return distanceM < maxPoseDelta.distanceM && angleRad < maxPoseDelta.angleRad;
}

const PERTURBATION_HALF_TANGENT = Math.tan(0.18 / 2);
/** Initial guesses for large motions: ±10° of yaw, ±10° of pitch, and ±0.15 m sideways with compensating yaw. */
const INITIAL_PERTURBATIONS = [-1, 1].flatMap((sign) => [
  createPose([0, 0, 0], [0, sign * PERTURBATION_HALF_TANGENT, 0, 1]),
  createPose([0, 0, 0], [sign * PERTURBATION_HALF_TANGENT, 0, 0, 1]),
  createPose([0.15 * sign, 0, 0], [0, -0.3 * sign * PERTURBATION_HALF_TANGENT, 0, 1]),
]);

const scoreRegistration = ({ overlap, inlierRatio, photometricNcc }: RegistrationResult): number =>
  overlap ** 0.25 * inlierRatio * Math.max(photometricNcc, 0);

/**
 * Frame-to-model visual odometry. Escalates from a fast ICP schedule to a multi-start search as registration quality
 * drops.
 */
export class VisualOdometry {
  readonly #pipeline: FramePipeline;
  readonly #placeRecognizer: PlaceRecognizer;
  #lastFrame: Frame | undefined;
  #velocity: { motion: Pose; durationS: number } | undefined;
  #isLost = false;
  #isSteady = false;
  #lastFused: StampedPose | undefined;
  #movingAverage = { inlierRatio: 0.9, photometricNcc: 0.9 };

  constructor(pipeline: FramePipeline, placeRecognizer: PlaceRecognizer) {
    this.#pipeline = pipeline;
    this.#placeRecognizer = placeRecognizer;
  }

  /** Resets the motion model to zero velocity at `frame`, from which the pipeline has just built the tracking model. */
  restart(frame: Frame): void {
    this.#lastFrame = frame;
    this.#velocity = undefined;
    this.#isLost = this.#isSteady = false;
  }

  /**
   * Tracks `frame` and fuses it on success. `lastPose` is the last tracked map-frame pose, and `motionPrior` is another
   * sensor's camera motion since then.
   */
  async trackFrame(
    frame: Frame,
    lastPose: Pose,
    motionPrior: Pose | undefined,
    fusion: FusionTarget,
  ): Promise<RegistrationResult> {
    const durationS = frame.stampS - this.#lastFrame!.stampS;
    const motions = [motionPrior, this.#predictConstantVelocity(durationS), IDENTITY].filter(
      (motion) => motion !== undefined,
    );
    const thresholds = {
      minInlierRatio: Math.max(ACCEPTANCE_RATIO * this.#movingAverage.inlierRatio, MIN_THRESHOLDS.minInlierRatio),
      minPhotometricNcc: Math.max(
        ACCEPTANCE_RATIO * this.#movingAverage.photometricNcc,
        MIN_THRESHOLDS.minPhotometricNcc,
      ),
    };
    const maxPoseDelta = this.#computeMaxPoseDelta(durationS, motionPrior !== undefined);
    const initialGuesses = motions.map((motion) => composePoses(lastPose, motion));
    const prior = motionPrior
      ? createOdometryPrior(initialGuesses[0], motionPrior)
      : createExtrapolationPrior(initialGuesses[0], durationS);
    const firstStep = { ...fusion, frame, mapFromCamera: initialGuesses[0] };
    const isPredictable = this.#isSteady && initialGuesses.length > 1 && Math.abs(durationS) < MAX_FRAME_INTERVAL_S;
    let registration = isPredictable ? await this.#tryFastRegistration(firstStep, thresholds, prior) : undefined;
    if (!registration?.tracked) {
      this.#lastFused = undefined;
      registration = await this.#pipeline.processStep({
        ...firstStep,
        frame: registration ? undefined : frame,
        registrationOptions: { thresholds, maxPoseDelta, prior },
      });
    }
    if (!registration.tracked && hasDepth(frame)) {
      // Camera shake misaligns depth and color slightly, and a wider search would not find a better pose.
      const isCameraShake =
        isPredictable &&
        isWithin(STEADY_LIMIT, initialGuesses[0], registration.mapFromCamera) &&
        isPhotometricallyConsistent(registration);
      const best = isCameraShake
        ? registration.mapFromCamera
        : await this.#searchMultiStart(frame, lastPose, initialGuesses, maxPoseDelta, registration);
      if (best)
        registration = await this.#pipeline.processStep({
          ...fusion,
          mapFromCamera: best,
          registrationOptions: { thresholds: MIN_THRESHOLDS, maxPoseDelta: REFINEMENT_LIMIT, prior },
        });
    }
    this.#isLost = !registration.tracked;
    this.#isSteady = registration.tracked && isWithin(STEADY_LIMIT, initialGuesses[0], registration.mapFromCamera);
    if (registration.tracked) {
      this.#lastFrame = frame;
      this.#lastFused ??= { stampS: frame.stampS, pose: registration.mapFromCamera };
      const motion = composePoses(invertPose(lastPose), registration.mapFromCamera);
      this.#velocity =
        durationS > 0 ? { motion: decayUnobservedMotion(motion, durationS, registration), durationS } : undefined;
      this.#movingAverage.inlierRatio += 0.2 * (registration.inlierRatio - this.#movingAverage.inlierRatio);
      this.#movingAverage.photometricNcc += 0.2 * (registration.photometricNcc - this.#movingAverage.photometricNcc);
    }
    return registration;
  }

  /** Runs the fast ICP schedule, and skips fusion if the view is redundant with the last fused frame. */
  #tryFastRegistration(
    step: PipelineStep & { frame: Frame },
    { minInlierRatio }: AcceptanceThresholds,
    prior: PosePrior,
  ): Promise<RegistrationResult> {
    const lastFused = this.#lastFused;
    const tracksOnly =
      lastFused !== undefined &&
      !step.shouldCompact &&
      Math.abs(step.frame.stampS - lastFused.stampS) < MAX_FRAME_INTERVAL_S &&
      isWithin(SAME_VIEW_LIMIT, lastFused.pose, step.mapFromCamera);
    if (!tracksOnly) this.#lastFused = undefined;
    // Fine-level iterations from a poor guess stall and appear converged. A stricter photometric threshold detects
    // this.
    const thresholds = {
      minInlierRatio,
      minPhotometricNcc: Math.max(
        FAST_ACCEPTANCE_RATIO * this.#movingAverage.photometricNcc,
        MIN_THRESHOLDS.minPhotometricNcc,
      ),
    };
    return this.#pipeline.processStep({
      ...step,
      tracksOnly,
      registrationOptions: { thresholds, maxPoseDelta: STEADY_LIMIT, prior, schedule: 'fast' },
    });
  }

  #predictConstantVelocity(durationS: number): Pose | undefined {
    const steps = this.#velocity && durationS / this.#velocity.durationS;
    return steps && steps > 0 && steps < MAX_EXTRAPOLATION_STEPS + 0.5
      ? interpolatePose(IDENTITY, this.#velocity!.motion, steps)
      : undefined;
  }

  /**
   * Returns the maximum correction to an initial guess. A larger one is probably a match to a similar surface, and is
   * accepted only if it passes loop verification.
   */
  #computeMaxPoseDelta(durationS: number, hasMotionPrior: boolean): PoseDeltaLimit {
    if (this.#isLost && !hasMotionPrior && Math.abs(durationS) > MAX_DROPOUT_S) return { distanceM: 0, angleRad: 0 };
    const seconds = Math.min(Math.abs(durationS), 0.5);
    // Include the last motion, because the timestamps of some datasets do not reflect the distance between frames.
    const last = computePoseDistance(IDENTITY, this.#velocity?.motion ?? IDENTITY);
    return { distanceM: 0.03 + 0.8 * seconds + last.distanceM, angleRad: 0.04 + seconds + last.angleRad };
  }

  async #searchMultiStart(
    frame: Frame,
    lastPose: Pose,
    initialGuesses: readonly Pose[],
    maxPoseDelta: PoseDeltaLimit,
    firstRegistration: RegistrationResult,
  ): Promise<Pose | undefined> {
    const pendingFeaturePose = this.#placeRecognizer.estimateRelativePose(this.#lastFrame!, frame);
    const registrations: RegistrationResult[] = [];
    const registerFrom = async (
      start: Pose,
      isWide: boolean,
      isPlausible = (pose: Pose) => initialGuesses.some((initialGuess) => isWithin(maxPoseDelta, initialGuess, pose)),
    ) => {
      const registration = await this.#pipeline.registerWithoutFusing(start, {
        thresholds: MIN_THRESHOLDS,
        schedule: isWide ? 'wide' : 'coarse',
      });
      if (isPlausible(registration.mapFromCamera)) registrations.push(registration);
      else if (registration.tracked) {
        const refined = await this.#pipeline.registerWithoutFusing(registration.mapFromCamera, {
          thresholds: MIN_THRESHOLDS,
        });
        if (passesLoopVerification(refined))
          registrations.push({ ...registration, mapFromCamera: refined.mapFromCamera });
      }
    };
    const isAboveAverage = (registration: RegistrationResult) =>
      registration.tracked &&
      Math.min(
        registration.inlierRatio / this.#movingAverage.inlierRatio,
        registration.photometricNcc / this.#movingAverage.photometricNcc,
      ) > 1;

    await registerFrom(firstRegistration.mapFromCamera, false);
    for (const initialGuess of initialGuesses) await registerFrom(initialGuess, true);
    const featurePose = await pendingFeaturePose;
    if (featurePose)
      await registerFrom(composePoses(lastPose, featurePose), false, (pose) =>
        isWithin(REFINEMENT_LIMIT, composePoses(lastPose, featurePose), pose),
      );
    for (const perturbation of maxPoseDelta.distanceM > 0 ? INITIAL_PERTURBATIONS : []) {
      if (!registrations.some(isAboveAverage)) await registerFrom(composePoses(lastPose, perturbation), true);
    }
    return registrations.sort((a, b) => scoreRegistration(b) - scoreRegistration(a)).at(0)?.mapFromCamera;
  }
}

/** Whether more than 5 % of the sampled pixels have valid depth. False for a covered lens, for example. */
export function hasDepth({ depth: { data } }: Frame): boolean {
  let validCount = 0;
  for (let index = 0; index < data.length; index += 101)
    validCount += Number(data[index] > 0 && data[index] < Infinity);
  return 101 * validCount > 0.05 * data.length;
}
