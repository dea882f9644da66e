// Calibration files that specify the image size of their intrinsics.
import {
  checkIntrinsics,
  formatSize,
  hasSameSize,
  INTRINSICS_HINT,
  scaleCalibration,
  type ImageSize,
  type PinholeParameters,
} from '../../core/geometry/calibration-checks.js';
import type { Camera } from '../../core/geometry/camera.js';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';

/** `matrix` is a column-major 3 x 3 camera matrix, read from `path`. */
export function parseCameraMatrix(path: string, matrix: readonly number[], { width, height }: ImageSize): Camera {
  const [fx, , , , fy, , cx, cy] = matrix;
  if (fx > 0 && fy > 0 && matrix[2] === 0 && matrix[5] === 0) return { width, height, fx, fy, cx, cy };
  throw new UserError(
    `${path} has the camera matrix [${matrix.join(', ')}]; expected column-major [fx, 0, 0, 0, fy, 0, cx, cy, 1]. ${INTRINSICS_HINT}`,
  );
}

/** Validates the calibration read from `origin` and scales it to `depthSize`, with a warning if the sizes differ. */
export function scaleIntrinsics(
  origin: string,
  camera: Camera,
  depthSize: ImageSize,
  reporter: Reporter,
): PinholeParameters {
  checkIntrinsics(camera, origin);
  const { fx, fy, cx, cy } = scaleCalibration(camera, depthSize, origin, 'depth');
  if (!hasSameSize(camera, depthSize)) {
    reporter.warn(
      `scaled the intrinsics of ${origin} from ${formatSize(camera)} to the ${formatSize(depthSize)} depth images`,
    );
  }
  return [fx, fy, cx, cy];
}
