// MCAP files and ROS 1 bags are both sequences of records, some in compressed chunks. They are parsed directly, since
// their libraries require the index, which is missing after a crash, and have no random access to single messages.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import Bzip2 from '@foxglove/wasm-bz2';
import lz4 from '@foxglove/wasm-lz4';
import { UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { truncateText } from '../../core/io/text-file.js';
import { describeDecodeError } from '../../msgs/codec.js';
import { MAX_RECORD_BYTES, type BagChannel, type MessageLocation, type StorageFile } from './storage.js';
import { decompressZstd } from './zstd.js';

export interface ByteSource {
  readonly size: number;
  /** Throws if the range is out of bounds. */
  read(offset: number, length: number): Buffer;
}

export interface ChunkCompression {
  readonly compression: string;
  readonly size: number;
  /** 0 if the chunk has no checksum. */
  readonly crc: number;
}

export interface FileRecord {
  /** Offset of the next record. For an uncompressed chunk, this is its first inner record. */
  readonly end: number;
  /** Offset of a message's or a chunk's payload. */
  readonly dataOffset?: number;
  readonly channelId?: number;
  readonly chunkCompression?: ChunkCompression;
}

export interface RecordFormat {
  readonly firstRecordOffset: number;
  /** Returns the end offset of the messages, or undefined if the file was not closed cleanly. */
  findDataEnd(file: ByteSource): number | undefined;
  /** Parses the record at `byteOffset`. A channel record is added to `channels`. */
  readRecord(bytes: ByteSource, byteOffset: number, channels: Map<number, BagChannel>): FileRecord;
}

/** The color and depth messages of concurrently read frames may each be in a different chunk. */
const CHUNK_CACHE_SIZE = 4;

class RecordSizeError extends Error {}

function checkRange({ size }: Pick<ByteSource, 'size'>, byteOffset: number, length: number): void {
  if (!(length >= 0 && length <= MAX_RECORD_BYTES)) throw new RecordSizeError(`a record declares ${length} bytes`);
  if (byteOffset + length > size) throw new Error(`a record of ${length} bytes runs past the end`);
}

function createBufferSource(buffer: Buffer): ByteSource {
  return {
    size: buffer.length,
    read(offset, length) {
      checkRange({ size: buffer.length }, offset, length);
      return buffer.subarray(offset, offset + length);
    },
  };
}

function createFileSource(descriptor: number): ByteSource {
  const { size } = fstatSync(descriptor);
  return {
    size,
    read(offset, length) {
      checkRange({ size }, offset, length);
      const buffer = Buffer.allocUnsafe(length);
      if (readSync(descriptor, buffer, 0, length, offset) < length) throw new Error('the file has shrunk');
      return buffer;
    },
  };
}

type Decompress = (compressed: Uint8Array, size: number) => Uint8Array;
type Decompressors = Partial<Record<string, Decompress>>;
let decompressorsPromise: Promise<Decompressors> | undefined;

async function loadDecompressors(): Promise<Decompressors> {
  // The package's typings declare an ES module, but it is CommonJS.
  const decompressLz4 = lz4 as unknown as Decompress & { isLoaded: Promise<unknown> };
  const [bz2] = await Promise.all([Bzip2.init(), decompressLz4.isLoaded]);
  return { zstd: decompressZstd, lz4: decompressLz4, bz2: (compressed, size) => bz2.decompress(compressed, size) };
}

/** `name` is the user's path, for messages. It differs from `path` if the file was decompressed to a temporary file. */
export async function openRecordFile(
  path: string,
  name: string,
  format: RecordFormat,
  reporter: Reporter,
): Promise<StorageFile> {
  const decompressors = await (decompressorsPromise ??= loadDecompressors());
  const descriptor = openSync(path, 'r');
  const fileSource = createFileSource(descriptor);
  const channels = new Map<number, BagChannel>();
  const chunks = new Map<number, ByteSource>();

  function readChunk(chunkOffset: number): ByteSource {
    if (chunks.has(chunkOffset)) return chunks.get(chunkOffset)!;
    const { dataOffset = 0, end, chunkCompression } = format.readRecord(fileSource, chunkOffset, channels);
    const { compression, size, crc } = chunkCompression!;
    const decompress = decompressors[compression];
    if (!decompress) throw new Error(`a chunk has the unknown compression ${JSON.stringify(compression)}`);
    checkRange({ size }, 0, size);
    const { buffer, byteOffset, length } = decompress(fileSource.read(dataOffset, end - dataOffset), size);
    const records = Buffer.from(buffer, byteOffset, length);
    if (length !== size || (crc !== 0 && crc32(records) !== crc)) throw new Error('a chunk fails its checksum');
    if (chunks.size === CHUNK_CACHE_SIZE) chunks.delete(chunks.keys().next().value!);
    return chunks.set(chunkOffset, createBufferSource(records)).get(chunkOffset)!;
  }

  function getMessageLocations(
    { channelId, dataOffset = 0, end }: FileRecord,
    bytes: ByteSource,
    chunkOffset?: number,
  ): MessageLocation[] {
    if (channelId === undefined) return [];
    checkRange(bytes, dataOffset, end - dataOffset);
    const channel = channels.get(channelId);
    if (!channel) throw new Error(`a message is on channel ${channelId}, which was never declared`);
    return [{ file, channel, offset: dataOffset, length: end - dataOffset, chunkOffset }];
  }

  function listChunkMessages(byteOffset: number): MessageLocation[] {
    const chunk = readChunk(byteOffset);
    const locations: MessageLocation[] = [];
    for (let innerOffset = 0; innerOffset < chunk.size;) {
      const record = format.readRecord(chunk, innerOffset, channels);
      locations.push(...getMessageLocations(record, chunk, byteOffset));
      innerOffset = record.end;
    }
    return locations;
  }

  const file: StorageFile = {
    getChannels: () => channels.values(),

    *scan() {
      const dataEnd = format.findDataEnd(fileSource);
      let byteOffset = format.firstRecordOffset;
      try {
        while (byteOffset < (dataEnd ?? fileSource.size)) {
          const record = format.readRecord(fileSource, byteOffset, channels);
          checkRange(fileSource, byteOffset, record.end - byteOffset);
          for (const location of record.chunkCompression
            ? listChunkMessages(byteOffset)
            : getMessageLocations(record, fileSource))
            yield [location, byteOffset / fileSource.size];
          byteOffset = record.end;
        }
      } catch (error) {
        if (dataEnd !== undefined || error instanceof RecordSizeError) {
          throw new UserError(`${name} is corrupt at byte ${byteOffset}: ${truncateText(describeDecodeError(error))}`);
        }
      }
      if (dataEnd === undefined) reporter.warn(`${name} is truncated; using the messages before byte ${byteOffset}`);
    },

    read({ offset, length, chunkOffset }, maxBytes = length) {
      return (chunkOffset === undefined ? fileSource : readChunk(chunkOffset)).read(offset, Math.min(length, maxBytes));
    },

    describeLocation: ({ offset, chunkOffset }) => `${name} at byte ${chunkOffset ?? offset}`,
    close: () => closeSync(descriptor),
  };
  return file;
}
