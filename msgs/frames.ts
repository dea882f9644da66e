// Converts a camera's messages to a `Frame`, for both bags and live topics.
import { hasSameSize, isSameCalibration } from '../core/geometry/calibration-checks.js';
import type { Frame } from '../core/geometry/frame.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { RgbdRegistration, type RgbdCalibration } from '../core/geometry/rgbd-registration.js';
import {
  resolveCalibration,
  type CalibrationOverrides,
  type CameraMetadata,
  type ImagePair,
} from './camera-calibration.js';
import { createCalibrationChangeError } from './camera-info-history.js';
import { fromColorMessage, fromDepthMessage } from './images.js';
import { isSdkTopic } from './realsense-sdk.js';
import { getMessageStampS } from './stamps.js';
import type { ImageMessage } from './standard.js';

export interface CalibratedCamera {
  readonly calibration: RgbdCalibration;
  readonly registration: RgbdRegistration;
  /** Undefined for the units of REP 118. */
  readonly depthUnitsPerM: number | undefined;
}

/** Returns the `frame_id` of the registered RGB-D frame: that of `color`, or that of `depth` if it is empty. */
export function getOpticalFrameId(color: Pick<ImageMessage, 'header'>, depth: Pick<ImageMessage, 'header'>): string {
  return color.header.frame_id || depth.header.frame_id;
}

/** Assembles frames from image messages, caching the remap tables. Images that need no conversion are not copied. */
export class FrameAssembler {
  readonly #reporter: Reporter;
  #cached: { key: string; registration: RgbdRegistration } | undefined;
  /** The first calibration at the present image sizes. */
  #reference: RgbdCalibration | undefined;

  constructor(reporter: Reporter) {
    const reported = new Set<string>();
    const reportOnce = (level: 'info' | 'warn') => (message: string) => {
      if (!reported.has(message)) reporter[level](message);
      reported.add(message);
    };
    this.#reporter = { info: reportOnce('info'), warn: reportOnce('warn'), progress() {} };
  }

  /** Throws a `UserError` if the calibration is missing, or contradicts the images or that of earlier frames. */
  calibrate(images: ImagePair, metadata: CameraMetadata, overrides: CalibrationOverrides): CalibratedCamera {
    const calibration = resolveCalibration(images, metadata, overrides, this.#reporter);
    const key = JSON.stringify(calibration);
    if (this.#cached?.key !== key) {
      if (!metadata.isPrevalidated) this.#checkAgainstReference(calibration, metadata);
      this.#cached = { key, registration: new RgbdRegistration(calibration) };
    }
    const depthUnitsPerM = overrides.depthUnitsPerM ?? metadata.sdk.getDepthUnitsPerM(metadata.topics.depth.name);
    if (depthUnitsPerM === undefined && isSdkTopic(metadata.topics.depth.name)) {
      this.#reporter.warn(
        `no Depth_Units value describes ${metadata.topics.depth.name}, so 1000 units a meter are assumed. A D405 needs --depth-scale 10000`,
      );
    }
    return { calibration, registration: this.#cached.registration, depthUnitsPerM };
  }

  /**
   * Decodes, undistorts and registers an image pair. Throws a `UserError` if the images or the calibration are invalid.
   */
  assembleFrame(
    images: ImagePair,
    metadata: CameraMetadata,
    overrides: CalibrationOverrides,
  ): { frame: Frame; registration: RgbdRegistration } {
    const color = fromColorMessage(images.color);
    const { registration, depthUnitsPerM } = this.calibrate(images, metadata, overrides);
    const depth = registration.alignDepth(fromDepthMessage(images.depth, depthUnitsPerM));
    return {
      frame: {
        stampS: getMessageStampS(images.depth),
        camera: registration.camera,
        color: registration.alignColor(color),
        depth,
      },
      registration,
    };
  }

  /** A camera that changes its resolution may also change its field of view, so that sets a new reference. */
  #checkAgainstReference(calibration: RgbdCalibration, { topics }: CameraMetadata): void {
    const [reference, roles] = [this.#reference, ['color', 'depth'] as const];
    if (!reference || !roles.every((role) => hasSameSize(reference[role], calibration[role]))) {
      this.#reference = calibration;
      return;
    }
    const changed = roles.find((role) => !isSameCalibration(reference[role], calibration[role]));
    if (!changed) return;
    throw createCalibrationChangeError(
      topics[changed].info ?? topics[changed].name,
      reference[changed],
      calibration[changed],
    );
  }
}
