import type { Device } from '../../compute/gpu/device.js';
import type { Frame } from '../../core/geometry/frame.js';
import { computePoseDistance, type Pose } from '../../core/geometry/pose.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { startWorker } from '../../core/runtime/worker.js';
import { decompressKeyframeImages } from '../pose-graph/keyframe-images.js';
import { getMapFromCamera, type Keyframe, type AnchoredPose } from '../pose-graph/pose-graph.js';
import { passesLoopVerification } from '../tracking/registration-checks.js';
import { FrameAligner } from '../tracking/frame-aligner.js';
import { passesColorVerification } from './color-verification.js';
import type { KeyframeDatabase } from './keyframe-database.js';

/**
 * Maximum distance between verified poses of one place. Allows for drift between passes not yet linked by a loop
 * closure.
 */
const SAME_PLACE_M = 1;

/** An initial pose relative to a keyframe, with that keyframe's decoded images for verification. */
export interface LoopCandidate extends AnchoredPose {
  readonly keyframeFrame: Frame;
}

/** Place recognition by sparse feature matching in a worker, verified by dense ICP on the device and by color. */
export class PlaceRecognizer {
  readonly #database = startWorker<KeyframeDatabase>(new URL('./keyframe-database.worker.js', import.meta.url));
  readonly #aligner: FrameAligner;

  constructor(device: Device, maxDepthM: number) {
    this.#aligner = new FrameAligner(device, maxDepthM);
  }

  /**
   * Returns candidate poses of `frame` by appearance alone. With `insertAs`, also inserts the frame into the database.
   */
  async recognizePlace(
    frame: Frame,
    keyframes: readonly Keyframe[],
    excluded: Iterable<Keyframe>,
    insertAs?: Keyframe,
  ): Promise<AnchoredPose[]> {
    const ids = new Set([...excluded].map(({ id }) => id));
    const found = await this.#database.call((database) => database.query(frame, ids, insertAs?.id));
    return found.map(({ keyframe, referenceFromCamera }) => ({
      anchor: keyframes[keyframe],
      anchorFromCamera: referenceFromCamera,
    }));
  }

  /** Inserts loaded keyframes into the database. Each is decoded while the worker indexes the previous one. */
  async indexKeyframes(keyframes: readonly Keyframe[], reporter: Reporter): Promise<void> {
    let pendingInsert: Promise<void> | undefined;
    for (const { id, images } of keyframes) {
      const [frame] = await Promise.all([images.then(decompressKeyframeImages), pendingInsert]);
      pendingInsert = this.#database.call((database) => database.add(id, frame));
      reporter.progress('Loading the map', id + 1, keyframes.length);
    }
    await pendingInsert;
  }

  /** Returns an approximate pose of `frame` in the camera frame of `reference`, from wide-baseline feature matches. */
  async estimateRelativePose(reference: Frame, frame: Frame): Promise<Pose | undefined> {
    return (await this.#database.call((database) => database.estimateRelativePose(reference, frame)))
      ?.referenceFromCamera;
  }

  async loadCandidate(initialGuess: AnchoredPose): Promise<LoopCandidate> {
    return { ...initialGuess, keyframeFrame: await decompressKeyframeImages(await initialGuess.anchor.images) };
  }

  /**
   * Returns the refined pose for each candidate that passes verification. Poses that conflict within a submap are all
   * rejected.
   */
  async verifyCandidates(frame: Frame, candidates: readonly LoopCandidate[]): Promise<AnchoredPose[]> {
    const found: AnchoredPose[] = [];
    for (const { anchor, anchorFromCamera, keyframeFrame } of candidates) {
      const registration = await this.#aligner.alignFrames(keyframeFrame, frame, anchorFromCamera);
      // A false loop closure costs more than a missed one, so the thresholds are much stricter than for tracking.
      if (
        passesLoopVerification(registration) &&
        passesColorVerification(keyframeFrame, frame, registration.mapFromCamera)
      )
        found.push({ anchor, anchorFromCamera: registration.mapFromCamera });
    }
    return found.filter((a) =>
      found.every(
        (b) =>
          a.anchor.submapId !== b.anchor.submapId ||
          computePoseDistance(getMapFromCamera(a), getMapFromCamera(b)).distanceM < SAME_PLACE_M,
      ),
    );
  }

  clear(): Promise<void> {
    return this.#database.call((database) => database.clear());
  }

  close(): Promise<void> {
    return this.#database.close();
  }
}
