// The RealSense SDK's recordings state calibration and depth units on topics of their own, beside the images.
import { UserError } from '../core/runtime/errors.js';
import { composePoses, invertPose, createPoseFromRowMajor, type Pose } from '../core/geometry/pose.js';
import { truncateText } from '../core/io/text-file.js';
import type { TopicListing } from './camera-streams.js';
import { toCameraInfo } from './cameras.js';
import type { MessageType } from './codec.js';
import { fromTransformMessage } from './poses.js';
import { toHeader } from './stamps.js';
import { FloatMessage, StringMessage, Transform, type CameraInfo } from './standard.js';

const SENSOR_PREFIX = /^\/device_\d+\/sensor_\d+/;
const STREAM_PREFIX = /^\/device_\d+\/sensor_\d+\/\w+/;
/** Patterns for the part of the topic name after the sensor prefix. */
const TOPIC_KINDS = [
  ['units', /^\/option\/Depth.Units\/value$/],
  ['frameMetadata', /^\/Depth_\d+\/image\/metadata$/],
  ['intrinsics', /^\/\w+\/camera_info$/],
  ['extrinsics', /^\/\w+\/tf\/(ref_)?\d+$/],
] as const;
const ROTATION_TOLERANCE = 0.01;

type SdkMessage = StringMessage | { readonly data: number } | Parameters<typeof fromTransformMessage>[0];

const getSensor = (topic: string): string => SENSOR_PREFIX.exec(topic)?.[0] ?? '';
const getStream = (topic: string): string => STREAM_PREFIX.exec(topic)?.[0] ?? '';
const getKind = (topic: string) =>
  isSdkTopic(topic) ? TOPIC_KINDS.find(([, suffix]) => suffix.test(topic.replace(SENSOR_PREFIX, '')))?.[0] : undefined;

export const isSdkTopic = (topic: string): boolean => SENSOR_PREFIX.test(topic);

/** The type to read an SDK metadata topic with; undefined for any other topic. ROS 1 files use Float32 and Transform. */
export function getSdkMessageType({ name, type }: TopicListing): MessageType<SdkMessage> | undefined {
  const kind = getKind(name);
  const ros1Type = kind === 'units' ? FloatMessage : kind === 'extrinsics' ? Transform : undefined;
  return kind && [StringMessage, ros1Type].find((known) => known?.name === type);
}

/** `key=value;key=value` */
const parseFields = (text: string) =>
  new Map(text.split(';').map((field) => field.split('=', 2) as [string, string | undefined]));

function parseNumbers(topic: string, key: string, text: string | undefined, expectedCount: number): number[] {
  const values = text?.split(',').map((value) => (value.trim() === '' ? NaN : Number(value))) ?? [];
  if (values.length === expectedCount && values.every(Number.isFinite)) return values;
  throw new UserError(
    `${key} on ${topic} is ${truncateText(JSON.stringify(text ?? ''))}; expected ${expectedCount} finite numbers`,
  );
}

function parseCameraInfo(topic: string, text: string): CameraInfo {
  const fields = parseFields(text);
  const [width, height, fx, fy, cx, cy] = ['width', 'height', 'fx', 'fy', 'ppx', 'ppy'].map(
    (key) => parseNumbers(topic, key, fields.get(key), 1)[0],
  );
  return {
    ...toCameraInfo(toHeader(0, ''), { width, height, fx, fy, cx, cy }),
    distortion_model: fields.get('model') ?? '',
    d: Float64Array.from(fields.has('coeffs') ? parseNumbers(topic, 'coeffs', fields.get('coeffs'), 5) : []),
  };
}

/** `streamFromReference`. The rotation is a column-major matrix. */
function parseExtrinsics(topic: string, text: string): Pose {
  const fields = parseFields(text);
  const rotation = parseNumbers(topic, 'rotation', fields.get('rotation'), 9);
  const translationM = parseNumbers(topic, 'translation', fields.get('translation'), 3);
  const rows = [0, 1, 2].map((row) => [rotation[row], rotation[3 + row], rotation[6 + row]]);
  if (!rows.every((row) => Math.abs(Math.hypot(...row) - 1) < ROTATION_TOLERANCE)) {
    throw new UserError(`rotation on ${topic} is [${rotation.join(', ')}], which is not a rotation matrix`);
  }
  return createPoseFromRowMajor([...rows.flatMap((row, index) => [...row, translationM[index]]), 0, 0, 0, 1]);
}

/** What the SDK's metadata topics state. The getters take the name of an image topic. */
export class RealSenseMetadata {
  readonly #unitsPerMBySensor = new Map<string, number>();
  readonly #infoByStream = new Map<string, CameraInfo>();
  readonly #poseByStream = new Map<string, Pose>();

  /** `message` has the type that `getSdkMessageType` gives. Throws a `UserError` if it is malformed. */
  add(topic: string, message: SdkMessage): void {
    if (!('data' in message)) return void this.#poseByStream.set(getStream(topic), fromTransformMessage(message));
    // Six digits remove the rounding error of a Float32.
    const text = typeof message.data === 'number' ? message.data.toPrecision(6) : message.data;
    const kind = getKind(topic);
    if (kind === 'intrinsics') return void this.#infoByStream.set(getStream(topic), parseCameraInfo(topic, text));
    if (kind === 'extrinsics') return void this.#poseByStream.set(getStream(topic), parseExtrinsics(topic, text));
    const unitText = kind === 'units' ? text : parseFields(text).get('depth_units');
    if (unitText === undefined) return;
    const [unitM] = parseNumbers(topic, 'the depth unit', unitText, 1);
    if (unitM > 0) this.#unitsPerMBySensor.set(getSensor(topic), 1 / unitM);
  }

  getDepthUnitsPerM(imageTopic: string): number | undefined {
    return this.#unitsPerMBySensor.get(getSensor(imageTopic));
  }

  getCameraInfo(imageTopic: string): CameraInfo | undefined {
    return this.#infoByStream.get(getStream(imageTopic));
  }

  getColorFromDepth(colorTopic: string, depthTopic: string): Pose | undefined {
    const [colorFromReference, depthFromReference] = [colorTopic, depthTopic].map((topic) =>
      this.#poseByStream.get(getStream(topic)),
    );
    return colorFromReference && depthFromReference && composePoses(colorFromReference, invertPose(depthFromReference));
  }
}
