// A robot's measurements of its own motion. None of them is ground truth.
import type { MotionEstimate, Pose, Vec3 } from './pose.js';

/** One IMU measurement, in the IMU's axes. The variances are per axis, of one sample's white noise. */
export interface ImuSample {
  readonly stampS: number;
  readonly angularRadPerS: Vec3;
  readonly angularVariance: number;
  /** Acceleration minus gravity, so it points up at rest. */
  readonly specificForceMPerS2: Vec3;
  readonly specificForceVariance: number;
}

export interface OdometrySample extends MotionEstimate {
  readonly stampS: number;
  readonly odomFromBase: Pose;
}

/** The samples are sorted by stamp, and each call restarts them. The mounts are the ones that the robot publishes. */
export interface RobotSensors {
  readonly baseFromCamera: Pose;
  readonly baseFromImu: Pose;
  readOdometry(): IteratorObject<OdometrySample>;
  readImu(): IteratorObject<ImuSample>;
}
