import { readFileSync } from 'node:fs';
import type { MessageDefinition, MessageDefinitionField } from '@foxglove/message-definition';
import rosmsg from '@foxglove/rosmsg';
import common from '@foxglove/rosmsg-msgs-common';
import { MessageReader, MessageWriter } from '@foxglove/rosmsg2-serialization';
import { getErrorMessage, UserError } from '../core/runtime/errors.js';

/** The ROS package of the `.msg` files in this directory. */
export const MESSAGE_PACKAGE = 'semfuse_msgs';

/** Definitions from Humble, the oldest supported distribution. Later distributions have the same wire format. */
const STANDARD_DEFINITIONS: Partial<Record<string, MessageDefinition>> = common.ros2humble;

/** vision_msgs is missing from `STANDARD_DEFINITIONS`. */
const VISION_DEFINITIONS: Partial<Record<string, string>> = {
  'vision_msgs/Detection3DArray': 'std_msgs/Header header\nDetection3D[] detections',
  'vision_msgs/Detection3D':
    'std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id',
  'vision_msgs/ObjectHypothesisWithPose': 'ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose',
  'vision_msgs/ObjectHypothesis': 'string class_id\nfloat64 score',
  'vision_msgs/BoundingBox3D': 'geometry_msgs/Pose center\ngeometry_msgs/Vector3 size',
};

/** The parser turns these into ROS 1's primitives, which are not valid in ROS 2 text. */
const TIME_TYPES: Partial<Record<string, string>> = {
  time: 'builtin_interfaces/Time',
  duration: 'builtin_interfaces/Duration',
};

/** A ROS 2 message type with its CDR codec, used for DDS, bags and Foxglove. */
export interface MessageType<Message> {
  /** Such as `sensor_msgs/msg/Image`. */
  readonly name: string;
  /** The `ros2msg` text, with every dependency. */
  readonly schema: string;
  encode(message: Message): Uint8Array;
  /**
   * Arrays in the result may be views of `bytes`. Throws a `UserError` if `bytes` is not a valid message of this type.
   */
  decode(bytes: Uint8Array): Message;
}

export interface ServiceType<Request, Response> {
  /** Such as `std_srvs/srv/Trigger`. */
  readonly name: string;
  readonly request: MessageType<Request>;
  readonly response: MessageType<Response>;
}

/** Returns a user-facing cause for a deserialization error, replacing the engine's `RangeError` text. */
export const describeDecodeError = (error: unknown): string =>
  error instanceof RangeError ? 'it is truncated, or has an invalid length field' : getErrorMessage(error);

/** Returns the definition of the type `name`, followed by those of its dependencies. */
export function getMessageDefinitions(name: string, text?: string): MessageDefinition[] {
  return [...collectDefinitions(name.replace('/msg/', '/'), new Map(), text).values()];
}

/** Creates a service type. `text` defaults to the semfuse `.srv` file of that name in this directory. */
export function createServiceType<Request, Response>(
  name: string,
  text = readDefinition(`${name.split('/')[2]}.srv`),
): ServiceType<Request, Response> {
  const [request, response] = text.split(/^---$/m);
  return {
    name,
    request: createMessageType(`${name}_Request`, request),
    response: createMessageType(`${name}_Response`, response),
  };
}

/**
 * Creates a message type with its codec. `text` is required for a type that is neither a semfuse nor a built-in type.
 */
export function createMessageType<Message>(name: string, text?: string): MessageType<Message> {
  const definitions = getMessageDefinitions(name, text);
  const reader = new MessageReader(definitions);
  const writer = new MessageWriter(definitions);
  return {
    name,
    schema: rosmsg.stringify(definitions),
    encode: (message) => writer.writeMessage(padStrings(message)),
    decode(bytes) {
      try {
        const message = reader.readMessage<Message>(bytes);
        // The reader's views are bounded by the underlying buffer only.
        if (reader.lastReadByteLength() > bytes.length) throw new Error('it is truncated');
        return message;
      } catch (error) {
        throw new UserError(`${bytes.length} bytes are not a valid ${name}: ${describeDecodeError(error)}`);
      }
    },
  };
}

function collectDefinitions(
  name: string,
  definitionByName: Map<string, MessageDefinition>,
  text?: string,
): typeof definitionByName {
  if (definitionByName.has(name)) return definitionByName;
  const definitions = getMessageFields(name, text).map((field) => {
    const type = TIME_TYPES[field.type];
    return type ? { ...field, type, isComplex: true } : field;
  });
  definitionByName.set(name, { name, definitions });
  for (const { type, isComplex } of definitions) if (isComplex) collectDefinitions(type, definitionByName);
  return definitionByName;
}

const readDefinition = (file: string): string => readFileSync(new URL(`../../msgs/${file}`, import.meta.url), 'utf8');

function getMessageFields(name: string, text = VISION_DEFINITIONS[name]): MessageDefinitionField[] {
  const [packageName, type] = name.split('/');
  if (packageName !== MESSAGE_PACKAGE && text === undefined) {
    const standard = STANDARD_DEFINITIONS[name];
    if (!standard) throw new Error(`no definition of ${name}`);
    return standard.definitions;
  }
  text ??= readDefinition(`${type}.msg`);
  const [{ definitions }] = rosmsg.parse(text, { ros2: true, skipTypeFixup: true });
  return definitions.map((field) =>
    field.isComplex && !field.type.includes('/') ? { ...field, type: `${packageName}/${field.type}` } : field,
  );
}

/**
 * The CDR writer allocates one byte per UTF-16 code unit, which truncates non-ASCII text. Padding a string to its UTF-8
 * length allocates exactly the required bytes. Only objects that contain such a string are copied.
 */
function padStrings(value: unknown): unknown {
  if (typeof value === 'string') return value.padEnd(Buffer.byteLength(value));
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  const fields = value as Record<string, unknown>;
  let copy: Record<string, unknown> | undefined;
  for (const key in fields) {
    const padded = padStrings(fields[key]);
    if (Object.is(padded, fields[key])) continue;
    copy ??= Object.assign(Array.isArray(value) ? [] : {}, fields);
    copy[key] = padded;
  }
  return copy ?? value;
}
