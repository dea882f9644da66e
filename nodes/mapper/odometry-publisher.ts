import type { Frame } from '../../core/geometry/frame.js';
import { composePoses, IDENTITY, invertPose, type Pose } from '../../core/geometry/pose.js';
import type { TrackedCameraPose } from '../../mapping/mapper.js';
import { estimateMotion, OdometryAccumulator } from '../../mapping/odometry-covariance.js';
import { toFrustumMarker } from '../../msgs/cameras.js';
import { toOdometry, toTransform } from '../../msgs/poses.js';
import { getMessageStampS, toHeader } from '../../msgs/stamps.js';
import type { Bus } from '../bus/bus.js';
import type { MapperSettings } from '../settings.js';
import { TOPICS } from '../topics.js';
import type { QueuedFrame } from './input/frame-queue.js';
import type { TfListener } from './input/tf-listener.js';

/**
 * As in AMCL, the map -> odom correction is stamped this far in the future, so that it covers the robot's latest
 * odometry.
 */
const CORRECTION_LEAD_S = 0.2;

type FrameExtrinsics = Pick<QueuedFrame, 'header' | 'extrinsics'>;

/** Publishes odometry and TF according to REP 105, and the camera frustum marker. */
export class OdometryPublisher {
  readonly #publishers;
  readonly #accumulator = new OdometryAccumulator();
  /**
   * Transform from the mapper's odometry frame, which resets with each map, to the odom frame, which must be
   * continuous.
   */
  #odomFromMapperOdom: Pose | undefined;
  #correction: { frame: string; mapFromFrame: Pose } | undefined;
  #isUnmerged = false;

  constructor(
    bus: Bus,
    private readonly tfListener: TfListener,
    private readonly settings: Pick<MapperSettings, 'mapFrame' | 'odomFrame' | 'tf'>,
  ) {
    this.#publishers = { odom: bus.advertise(TOPICS.odom), camera: bus.advertise(TOPICS.camera) };
  }

  publish(queuedFrame: FrameExtrinsics, { stampS, camera }: Frame, pose: TrackedCameraPose): void {
    const { mapFrame, odomFrame, tf } = this.settings;
    const { role, root, body } = queuedFrame.extrinsics;
    const [mapHeader, odomHeader] = [mapFrame, odomFrame].map((frame_id) => ({
      stamp: queuedFrame.header.stamp,
      frame_id,
    }));
    const initialPose = this.#accumulator.last?.pose ?? queuedFrame.extrinsics.odomFromCamera;
    this.#odomFromMapperOdom ??= initialPose ? composePoses(initialPose, invertPose(pose.odomFromCamera)) : IDENTITY;
    const odomFromCamera = composePoses(this.#odomFromMapperOdom, pose.odomFromCamera);

    const step = this.#accumulator.addPose(stampS, odomFromCamera, pose);
    if (this.#publishers.odom.getSubscriberCount() > 0) {
      const odomFromBody = composePoses(odomFromCamera, invertPose(body.frameFromCamera));
      this.#publishers.odom.publish(
        toOdometry(odomHeader, body.frame, odomFromBody, estimateMotion(step, body.frameFromCamera)),
      );
    }

    // In an unmerged submap the map pose is unverified, so odometry with the last correction is the better estimate.
    if (pose.state !== 'blind') this.#isUnmerged = pose.state === 'apart';
    if (!this.#isUnmerged) {
      this.#publishers.camera.publish(toFrustumMarker(mapHeader, camera, pose.mapFromCamera));
      const childTransform = role === 'odometry' ? { frame: odomFrame, frameFromCamera: odomFromCamera } : root;
      if (childTransform)
        this.#correction = {
          frame: childTransform.frame,
          mapFromFrame: composePoses(pose.mapFromCamera, invertPose(childTransform.frameFromCamera)),
        };
    }
    if (role === 'odometry' && root && tf) {
      this.tfListener.publish([
        ...(this.#correction ? [toTransform(mapHeader, odomFrame, this.#correction.mapFromFrame)] : []),
        toTransform(odomHeader, root.frame, composePoses(odomFromCamera, invertPose(root.frameFromCamera))),
      ]);
    }
    this.republishCorrection(queuedFrame);
  }

  /** Republishes the last correction for a robot that has its own odometry. Also call it for frames without a pose. */
  republishCorrection(queuedFrame: FrameExtrinsics): void {
    const { role, root } = queuedFrame.extrinsics;
    if (role !== 'localizer' || !this.#correction || !this.settings.tf) return;
    const { frame, mapFromFrame } = this.#correction;
    if (root && root.frame !== frame) return;
    const header = toHeader(getMessageStampS(queuedFrame) + CORRECTION_LEAD_S, this.settings.mapFrame);
    this.tfListener.publish([toTransform(header, frame, mapFromFrame)]);
  }

  /** Clears the odometry offset and the map correction. Call when the map is replaced. */
  reset(): void {
    this.#odomFromMapperOdom = undefined;
    this.#correction = undefined;
  }
}
