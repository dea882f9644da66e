import { MessageReader } from '@foxglove/rosmsg-serialization';
import { UserError } from '../core/runtime/errors.js';
import { describeDecodeError, getMessageDefinitions, type MessageType } from './codec.js';

const readers = new Map<string, MessageReader>();

/** Decodes a ROS 1 message into the ROS 2 type. The supported types differ only by the `seq` field of their headers. */
export function decodeRos1<Message>({ name }: MessageType<Message>, bytes: Uint8Array): Message {
  if (!readers.has(name)) {
    const definitions = getMessageDefinitions(name).map((type) =>
      type.name === 'std_msgs/Header'
        ? { ...type, definitions: [{ name: 'seq', type: 'uint32' }, ...type.definitions] }
        : type,
    );
    readers.set(name, new MessageReader(definitions));
  }
  try {
    return readers.get(name)!.readMessage<Message>(bytes);
  } catch (error) {
    throw new UserError(`${bytes.length} bytes are not a valid ${name}: ${describeDecodeError(error)}`);
  }
}
