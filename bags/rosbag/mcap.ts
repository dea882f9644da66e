import { MCAP_MAGIC, McapStreamReader, Opcode } from '@mcap/core';
import type { ByteSource, FileRecord, RecordFormat } from './record-file.js';
import { createBagChannel } from './storage.js';

const MAGIC = Buffer.from(MCAP_MAGIC);
/** A record starts with a 1-byte opcode and an 8-byte length. */
const PREFIX_BYTES = 9;
const MESSAGE_HEADER_BYTES = 22;
const CHUNK_HEADER_BYTES = 32;
const FOOTER_BYTES = PREFIX_BYTES + 20;

export const hasMcapMagic = (fileHeader: Buffer): boolean => fileHeader.subarray(0, MAGIC.length).equals(MAGIC);

function readChunkRecord(bytes: ByteSource, bodyOffset: number, end: number): FileRecord {
  const header = bytes.read(bodyOffset, CHUNK_HEADER_BYTES);
  const nameLength = header.readUInt32LE(28);
  const rest = bytes.read(bodyOffset + CHUNK_HEADER_BYTES, nameLength + 8);
  const dataOffset = bodyOffset + CHUNK_HEADER_BYTES + rest.length;
  if (dataOffset + Number(rest.readBigUInt64LE(nameLength)) !== end)
    throw new Error("a chunk's data length does not match its record length");
  if (nameLength === 0 || dataOffset === end) return { end: dataOffset };
  const compression = rest.toString('utf8', 0, nameLength);
  return {
    end,
    dataOffset,
    chunkCompression: { compression, size: Number(header.readBigUInt64LE(16)), crc: header.readUInt32LE(24) },
  };
}

/** Creates a record parser for one MCAP file. It stores that file's schemas. */
export function createMcapFormat(): RecordFormat {
  const typeNames = new Map<number, string>();
  const parser = new McapStreamReader({ noMagicPrefix: true });
  return {
    firstRecordOffset: MAGIC.length,

    findDataEnd(file) {
      const footerOffset = file.size - MAGIC.length - FOOTER_BYTES;
      return footerOffset > 0 && hasMcapMagic(file.read(footerOffset + FOOTER_BYTES, MAGIC.length))
        ? footerOffset
        : undefined;
    },

    readRecord(bytes, byteOffset, channels) {
      const prefix = bytes.read(byteOffset, PREFIX_BYTES);
      const opcode: Opcode = prefix[0];
      const bodyOffset = byteOffset + PREFIX_BYTES;
      const end = bodyOffset + Number(prefix.readBigUInt64LE(1));
      if (prefix[0] === 0) throw new Error('a record has no opcode');
      if (opcode === Opcode.CHUNK) return readChunkRecord(bytes, bodyOffset, end);
      if (opcode === Opcode.MESSAGE) {
        return {
          end,
          dataOffset: bodyOffset + MESSAGE_HEADER_BYTES,
          channelId: bytes.read(bodyOffset, 2).readUInt16LE(),
        };
      }
      if (opcode === Opcode.SCHEMA || opcode === Opcode.CHANNEL) {
        parser.append(bytes.read(byteOffset, end - byteOffset));
        const record = parser.nextRecord();
        if (record?.type === 'Schema') typeNames.set(record.id, record.name);
        if (record?.type === 'Channel') {
          channels.set(
            record.id,
            createBagChannel(record.topic, typeNames.get(record.schemaId) ?? '', record.messageEncoding),
          );
        }
      }
      return { end };
    },
  };
}
