import type { MessageType } from '../../msgs/codec.js';
import { StringMessage } from '../../msgs/standard.js';

/**
 * Returns a message type that serializes `type` as JSON in a `std_msgs/String`, for a ROS installation without that
 * type. NaN is encoded as null.
 */
export function createJsonStringType<Message>(type: MessageType<Message>): MessageType<Message> {
  return {
    ...StringMessage,
    encode: (message) => StringMessage.encode({ data: JSON.stringify(message) }),
    decode(bytes) {
      const parsed: unknown = JSON.parse(StringMessage.decode(bytes).data, (_, value: unknown) => value ?? NaN);
      if (typeof parsed !== 'object' || Array.isArray(parsed)) throw new Error('its JSON is not an object');
      // Round-trip through the CDR codec, so that every field is present and has its declared type.
      return type.decode(type.encode(parsed as Message));
    },
  };
}
