export interface BagChannel {
  readonly topic: string;
  /** In ROS 2 notation, such as `sensor_msgs/msg/Image`. */
  readonly type: string;
  /** `cdr` or `ros1`. Messages of any other encoding are counted but not decoded. */
  readonly encoding: string;
}

/** Location of a message in a storage file. It references no message data, so an index of them is small. */
export interface MessageLocation {
  readonly file: StorageFile;
  readonly channel: BagChannel;
  /** A byte offset, or an SQLite row id. */
  readonly offset: number;
  readonly length: number;
  /** File offset of the compressed chunk that `offset` is relative to. */
  readonly chunkOffset?: number;
}

export interface StorageFile {
  /** The declared channels. Complete only after `scan`. */
  getChannels(): Iterable<BagChannel>;
  /** Iterates over the messages, with progress in [0, 1]. Stops with a warning at the end of a truncated file. */
  scan(): Iterable<readonly [place: MessageLocation, shareDone: number]>;
  /** Reads a message, or at least its first `maxBytes`. */
  read(location: MessageLocation, maxBytes?: number): Uint8Array;
  /** Formats the file name and offset for an error message. */
  describeLocation(location: MessageLocation): string;
  close(): void;
}

/** Size limit of a record, chunk or message. */
export const MAX_RECORD_BYTES = 2 ** 30;

export function createBagChannel(topic: string, type: string, encoding: string): BagChannel {
  const ros2Type = type === 'tf/tfMessage' ? 'tf2_msgs/TFMessage' : type;
  return { topic, type: ros2Type.replace(/^(\w+)\/(\w+)$/, '$1/msg/$2'), encoding };
}
