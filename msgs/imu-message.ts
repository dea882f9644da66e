// Conversions between IMU samples and ROS messages.
import type { ImuSample } from '../core/geometry/robot-sensors.js';
import { toVector3 } from './poses.js';
import { toHeader } from './stamps.js';
import type { Imu } from './standard.js';

const createIsotropicCovariance = (variance: number) => Float64Array.of(variance, 0, 0, 0, variance, 0, 0, 0, variance);

/** Converts a sample in the axes of `frame` to a message without an orientation. */
export function toImuMessage(frame: string, sample: ImuSample): Imu {
  return {
    header: toHeader(sample.stampS, frame),
    orientation: { x: 0, y: 0, z: 0, w: 1 },
    orientation_covariance: Float64Array.of(-1, 0, 0, 0, 0, 0, 0, 0, 0),
    angular_velocity: toVector3(sample.angularRadPerS),
    angular_velocity_covariance: createIsotropicCovariance(sample.angularVariance),
    linear_acceleration: toVector3(sample.specificForceMPerS2),
    linear_acceleration_covariance: createIsotropicCovariance(sample.specificForceVariance),
  };
}
