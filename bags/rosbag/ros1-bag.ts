import type { ByteSource, RecordFormat } from './record-file.js';
import { createBagChannel } from './storage.js';

const MAGIC = '#ROSBAG V2.0\n';
const OP = { message: 2, chunk: 5, connection: 7 };

export const hasRos1BagMagic = (fileHeader: Buffer): boolean => fileHeader.toString('latin1').startsWith(MAGIC);

/** Parses a sequence of length-prefixed `name=value` fields, and returns a lookup function. */
function parseHeaderFields(header: Buffer): (name: string) => Buffer {
  const fields = new Map<string, Buffer>();
  for (let byteOffset = 0; byteOffset < header.length;) {
    const field = header.subarray(byteOffset + 4, (byteOffset += 4 + header.readUInt32LE(byteOffset)));
    const separatorIndex = field.indexOf('=');
    if (separatorIndex < 0) throw new Error("a record's header is malformed");
    fields.set(field.toString('latin1', 0, separatorIndex), field.subarray(separatorIndex + 1));
  }
  return (name) => {
    if (!fields.has(name)) throw new Error(`a record has no field ${name}`);
    return fields.get(name)!;
  };
}

function readRecordHeader(bytes: ByteSource, byteOffset: number) {
  const length = bytes.read(byteOffset, 4).readUInt32LE();
  const header = bytes.read(byteOffset + 4, length + 4);
  const dataOffset = byteOffset + 4 + header.length;
  return {
    getField: parseHeaderFields(header.subarray(0, length)),
    dataOffset,
    end: dataOffset + header.readUInt32LE(length),
  };
}

export const ROS1_FORMAT: RecordFormat = {
  firstRecordOffset: MAGIC.length,

  findDataEnd(file) {
    try {
      // `index_pos` is 0 until the bag is closed.
      const indexOffset = Number(readRecordHeader(file, MAGIC.length).getField('index_pos').readBigUInt64LE());
      return indexOffset > 0 && indexOffset <= file.size ? indexOffset : undefined;
    } catch {
      return undefined;
    }
  },

  readRecord(bytes, byteOffset, channels) {
    const { getField, dataOffset, end } = readRecordHeader(bytes, byteOffset);
    const [op] = getField('op');
    if (op === OP.message) return { end, dataOffset, channelId: getField('conn').readUInt32LE() };
    if (op === OP.chunk) {
      const compression = getField('compression').toString();
      if (compression === 'none') return { end: dataOffset };
      if (end === dataOffset) throw new Error('a chunk is incomplete');
      return { end, dataOffset, chunkCompression: { compression, size: getField('size').readUInt32LE(), crc: 0 } };
    }
    if (op === OP.connection) {
      const type = parseHeaderFields(bytes.read(dataOffset, end - dataOffset))('type').toString();
      channels.set(getField('conn').readUInt32LE(), createBagChannel(getField('topic').toString(), type, 'ros1'));
    }
    return { end };
  },
};
