// Checks that the camera infos of one topic agree over time.
import {
  formatIntrinsics,
  hasSameSize,
  INTRINSICS_HINT,
  isPlausibleCamera,
  isSameCalibration,
  type ImageSize,
} from '../core/geometry/calibration-checks.js';
import type { Camera } from '../core/geometry/camera.js';
import { UserError } from '../core/runtime/errors.js';
import type { Reporter } from '../core/runtime/reporter.js';
import { getStatedCamera } from './cameras.js';
import type { CameraInfo } from './standard.js';

/** Up to this fraction of a recording's camera infos, or a single one, may be outliers. */
const MAX_OUTLIER_FRACTION = 0.1;
/** Bounds the work per message. Further calibrations are only counted. */
const MAX_CALIBRATION_COUNT = 64;

interface CalibrationGroup {
  readonly camera: Camera;
  latestInfo: CameraInfo;
  messageCount: number;
}

export function createCalibrationChangeError(topic: string, before: Camera, after: Camera): UserError {
  return new UserError(
    `the intrinsics on ${topic} change from ${formatIntrinsics(before)} to ${formatIntrinsics(after)}. ${INTRINSICS_HINT}`,
  );
}

/** The distinct calibrations that one topic has stated. */
export class CameraInfoHistory {
  readonly #groups: CalibrationGroup[] = [];
  #latestInfo: CameraInfo | undefined;
  #overflowCount = 0;

  /** Whether a calibration has been stated twice. Some drivers start with one default message. */
  get isConfirmed(): boolean {
    return this.#groups.some(({ messageCount }) => messageCount > 1);
  }

  add(info: CameraInfo): void {
    this.#latestInfo = info;
    const camera = getStatedCamera(info);
    if (!isPlausibleCamera(camera)) return;
    const group = this.#groups.find(
      (other) => hasSameSize(other.camera, camera) && isSameCalibration(other.camera, camera),
    );
    if (group) {
      group.latestInfo = info;
      group.messageCount++;
    } else if (this.#groups.length < MAX_CALIBRATION_COUNT) {
      this.#groups.push({ camera, latestInfo: info, messageCount: 1 });
    } else {
      this.#overflowCount++;
    }
  }

  /** The camera info that holds for images of `imageSize`. Throws if more than a few outliers contradict it. */
  select(topic: string, imageSize: ImageSize, reporter: Reporter): CameraInfo | undefined {
    const sameSizeGroups = this.#groups.filter(({ camera }) => hasSameSize(camera, imageSize));
    const groups = sameSizeGroups.length > 0 ? sameSizeGroups : this.#groups;
    // The sort is stable, so the later of two equally frequent calibrations is selected.
    const selected = groups.toSorted((a, b) => a.messageCount - b.messageCount).at(-1);
    if (!selected) return this.#latestInfo;
    const outliers = groups.filter(({ camera }) => !isSameCalibration(camera, selected.camera));
    if (outliers.length === 0) return selected.latestInfo;
    const outlierCount = outliers.reduce((sum, { messageCount }) => sum + messageCount, this.#overflowCount);
    const totalCount = outlierCount + selected.messageCount;
    if (outlierCount > Math.max(1, MAX_OUTLIER_FRACTION * totalCount)) {
      const [before, after] = groups.filter((group) => group === selected || group === outliers[0]);
      throw createCalibrationChangeError(topic, before.camera, after.camera);
    }
    reporter.warn(
      `${outlierCount} of ${totalCount} camera infos on ${topic} state other intrinsics (${formatIntrinsics(outliers[0].camera)}); using those of the rest (${formatIntrinsics(selected.camera)})`,
    );
    return selected.latestInfo;
  }
}
