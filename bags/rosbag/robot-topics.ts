import { BODY_FROM_OPTICAL, composePoses, invertPose } from '../../core/geometry/pose.js';
import type { ImuSample, OdometrySample, RobotSensors } from '../../core/geometry/robot-sensors.js';
import { toImuMessage } from '../../msgs/imu-message.js';
import { toOdometry, toTransform } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import { Imu, Odometry, TFMessage, type TransformStamped } from '../../msgs/standard.js';
import { BAG_FRAMES, BAG_TOPICS } from './names.js';
import type { BagWriter } from './writer.js';

/** Returns the static transforms from the base to the camera's body frame and to the IMU. */
export function getMountTransforms({ baseFromCamera, baseFromImu }: RobotSensors, stampS: number): TransformStamped[] {
  const header = toHeader(stampS, BAG_FRAMES.base);
  return [
    toTransform(header, BAG_FRAMES.body, composePoses(baseFromCamera, invertPose(BODY_FROM_OPTICAL))),
    toTransform(header, BAG_FRAMES.imu, baseFromImu),
  ];
}

/** Writes a robot's odometry, as a topic and as TF, and its IMU samples, merged in stamp order. */
export class RobotTopicEncoder {
  readonly #odometrySamples: Iterator<OdometrySample, unknown>;
  readonly #imuSamples: Iterator<ImuSample, unknown>;
  #nextOdometry: IteratorResult<OdometrySample, unknown>;
  #nextImu: IteratorResult<ImuSample, unknown>;

  constructor(
    private readonly bag: BagWriter,
    robot: RobotSensors,
  ) {
    this.#odometrySamples = robot.readOdometry();
    this.#imuSamples = robot.readImu();
    this.#nextOdometry = this.#odometrySamples.next();
    this.#nextImu = this.#imuSamples.next();
  }

  /** Adds the remaining samples that are stamped at or before `endS`. */
  addUntil(endS: number): void {
    while (!this.#nextOdometry.done && this.#nextOdometry.value.stampS <= endS) {
      const sample = this.#nextOdometry.value;
      const { stampS, odomFromBase } = sample;
      this.#addImuUntil(stampS);
      const header = toHeader(stampS, BAG_FRAMES.odom);
      const transforms = [toTransform(header, BAG_FRAMES.base, odomFromBase)];
      this.bag.add({ name: BAG_TOPICS.tf, type: TFMessage }, stampS, { transforms });
      const message = toOdometry(header, BAG_FRAMES.base, odomFromBase, sample);
      this.bag.add({ name: BAG_TOPICS.odometry, type: Odometry }, stampS, message);
      this.#nextOdometry = this.#odometrySamples.next();
    }
    this.#addImuUntil(endS);
  }

  #addImuUntil(endS: number): void {
    while (!this.#nextImu.done && this.#nextImu.value.stampS <= endS) {
      const sample = this.#nextImu.value;
      this.bag.add({ name: BAG_TOPICS.imu, type: Imu }, sample.stampS, toImuMessage(BAG_FRAMES.imu, sample));
      this.#nextImu = this.#imuSamples.next();
    }
  }
}
