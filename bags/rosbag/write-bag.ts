import { resizeCamera, type Camera } from '../../core/geometry/camera.js';
import { isUserError, UserError } from '../../core/runtime/errors.js';
import type { Frame, LabelImage } from '../../core/geometry/frame.js';
import { decodeColorImage } from '../../core/io/images.js';
import { LABEL_SETS, createLabelPalette } from '../../core/labels/labels.js';
import { BODY_FROM_OPTICAL, composePoses, invertPose } from '../../core/geometry/pose.js';
import type { RobotSensors } from '../../core/geometry/robot-sensors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { interpolatePoseAtStamp } from '../../core/geometry/stamps.js';
import { RateLimitedErrorLog } from '../../core/runtime/rate-limited-log.js';
import { toCameraInfo } from '../../msgs/cameras.js';
import { toPointCloud } from '../../msgs/clouds.js';
import type { MessageType } from '../../msgs/codec.js';
import { toCompressedColor } from '../../msgs/compressed-images.js';
import {
  toColorMessage,
  toDepthMessage,
  toLabelMessage,
  toExactMillimeters,
  toUint16DepthMessage,
} from '../../msgs/images.js';
import { toPath, toPoseStamped, toTransform } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import * as standard from '../../msgs/standard.js';
import { getLabeledFrameIndices, type EncodedFrame, type Source } from '../source.js';
import { BAG_FRAMES, BAG_TOPICS } from './names.js';
import { getMountTransforms, RobotTopicEncoder } from './robot-topics.js';
import { BagWriter, type BagTopic } from './writer.js';

export interface BagWriteOptions {
  readonly overwrite?: boolean;
  /** Ascending indices of the frames to write. Defaults to all. */
  readonly indices?: readonly number[];
  /** Odometry and IMU samples to write. With them, TF holds the odometry in place of the source's poses. */
  readonly robot?: RobotSensors;
  /** Aborts writing and deletes the partial bag. */
  readonly signal?: AbortSignal;
}

const READ_AHEAD_FRAMES = 3;
/** Enough pending writes to saturate the writer thread. */
const MAX_PENDING_WRITES = 4;
const MAX_POSE_GAP_S = 0.05;

function createTopic<Message>(
  key: keyof typeof BAG_TOPICS,
  type: MessageType<Message>,
  latched = false,
): BagTopic<Message> {
  return { name: BAG_TOPICS[key], type, qos: { latched } };
}

/** Adds the latched messages, which apply to the entire recording. */
async function addLatchedMessages(
  bag: BagWriter,
  { poses, appliedRotation, readSurface, stills }: Source,
  stampS: number,
  robot: RobotSensors | undefined,
): Promise<void> {
  const transforms = [toTransform(toHeader(stampS, BAG_FRAMES.body), BAG_FRAMES.camera, BODY_FROM_OPTICAL)];
  if (robot) transforms.push(...getMountTransforms(robot, stampS));
  bag.add(createTopic('tfStatic', standard.TFMessage, true), stampS, { transforms });
  if (stills) bag.add(createTopic('stills', standard.BoolMessage, true), stampS, { data: true });
  const header = toHeader(stampS, BAG_FRAMES.truth);
  if (appliedRotation)
    bag.add(
      createTopic('truthOriginalFrame', standard.PoseStamped, true),
      stampS,
      toPoseStamped(header, appliedRotation),
    );
  if (poses.length > 0) bag.add(createTopic('truthPath', standard.Path, true), stampS, toPath(header, poses));
  if (readSurface) {
    const cloud = toPointCloud(header, await readSurface(), createLabelPalette(LABEL_SETS.nyu40));
    bag.add(createTopic('truthSurface', standard.PointCloud2, true), stampS, cloud);
  }
}

/** Writes a source's frames to the standard camera topics. */
class FrameEncoder {
  #colorCamera: Camera | undefined;
  #fitsMillimeters = true;

  constructor(
    private readonly bag: BagWriter,
    private readonly source: Source,
    private readonly writesPosesToTf: boolean,
  ) {}

  async add(stampS: number, frame: Frame | EncodedFrame, labels: LabelImage | undefined): Promise<void> {
    const { bag, source } = this;
    const { color, depth } = frame;
    const distortion = 'distortion' in frame ? frame.distortion : undefined;
    if (!this.#colorCamera) {
      const { width, height } = 'bytes' in color ? await decodeColorImage(color.bytes) : color;
      this.#colorCamera = ('camera' in color && color.camera) || resizeCamera(source.camera, width, height);
    }
    const groundTruthFromCamera = interpolatePoseAtStamp(source.poses, stampS, MAX_POSE_GAP_S);
    if (groundTruthFromCamera && this.writesPosesToTf) {
      const groundTruthFromBody = composePoses(groundTruthFromCamera, invertPose(BODY_FROM_OPTICAL));
      const transforms = [toTransform(toHeader(stampS, BAG_FRAMES.truth), BAG_FRAMES.body, groundTruthFromBody)];
      bag.add(createTopic('tf', standard.TFMessage), stampS, { transforms });
    }
    const header = toHeader(stampS, BAG_FRAMES.camera);
    bag.add(
      createTopic('colorInfo', standard.CameraInfo),
      stampS,
      toCameraInfo(header, { ...this.#colorCamera, distortion }),
    );
    bag.add(
      createTopic('depthInfo', standard.CameraInfo),
      stampS,
      toCameraInfo(header, { ...source.camera, distortion }),
    );
    if ('bytes' in color) {
      const message = toCompressedColor(header, color.format, color.bytes);
      bag.add(createTopic('compressedColor', standard.CompressedImage), stampS, message);
    } else {
      bag.add(createTopic('color', standard.ImageMessage), stampS, toColorMessage(header, color));
    }
    const millimeters = this.#fitsMillimeters ? toExactMillimeters(depth) : undefined;
    this.#fitsMillimeters = millimeters !== undefined;
    const message = millimeters ? toUint16DepthMessage(header, millimeters) : toDepthMessage(header, depth);
    bag.add(createTopic('depth', standard.ImageMessage), stampS, message);
    if (labels) bag.add(createTopic('truthLabels', standard.ImageMessage), stampS, toLabelMessage(header, labels));
  }
}

/** Writes a source and its ground truth as a rosbag2. Unreadable frames are skipped. */
export async function writeBag(
  source: Source,
  path: string,
  { overwrite = false, indices = [...source.stampsS.keys()], robot, signal }: BagWriteOptions,
  reporter: Reporter,
): Promise<{ frames: number; skipped: number }> {
  const labeledIndices = new Set(getLabeledFrameIndices(source));
  const labelErrors = new RateLimitedErrorLog(reporter, 'writing a frame without its labels');
  const frameErrors = new RateLimitedErrorLog(reporter, 'skipped a frame');
  const handleLabelError = (error: unknown): undefined => {
    if (!isUserError(error)) throw error;
    labelErrors.add(error.message);
  };
  const readFrameAndLabels = (index: number) => {
    const frame = source.readEncoded ? source.readEncoded(index) : source.readFrame(index);
    const labels = labeledIndices.has(index) ? source.readLabels?.(index).catch(handleLabelError) : undefined;
    const pendingRead = Promise.all([frame, labels]);
    // Prevent an unhandled rejection; the promise is awaited later, in frame order.
    pendingRead.catch(() => {});
    return pendingRead;
  };
  await using bag = await BagWriter.create(path, overwrite);
  const pendingReads = indices.slice(0, READ_AHEAD_FRAMES).map(readFrameAndLabels);
  try {
    await addLatchedMessages(bag, source, source.stampsS[indices[0]], robot);
    const encoder = new FrameEncoder(bag, source, !robot);
    const robotEncoder = robot && new RobotTopicEncoder(bag, robot);
    const pendingWrites: Promise<void>[] = [];
    for (const [position, index] of indices.entries()) {
      if (signal?.aborted) throw new UserError(`stopped; ${path} was not written`);
      robotEncoder?.addUntil(source.stampsS[index]);
      try {
        await encoder.add(source.stampsS[index], ...(await pendingReads.shift()!));
      } catch (error) {
        if (!isUserError(error)) throw error;
        frameErrors.add(error.message);
      }
      if (position + READ_AHEAD_FRAMES < indices.length)
        pendingReads.push(readFrameAndLabels(indices[position + READ_AHEAD_FRAMES]));
      if (pendingWrites.push(bag.flush()) > MAX_PENDING_WRITES) await pendingWrites.shift();
      reporter.progress('Writing', position + 1, indices.length, `${position + 1}/${indices.length} frames`);
    }
    if (frameErrors.count === indices.length) throw new UserError(`no frame could be read: ${frameErrors.firstCause}`);
    robotEncoder?.addUntil(Infinity);
    await bag.finish();
    return { frames: indices.length - frameErrors.count, skipped: frameErrors.count };
  } finally {
    await Promise.allSettled(pendingReads);
  }
}
