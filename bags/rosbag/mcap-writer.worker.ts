// Compression and checksums cost as much as reading a data set, so they run in a worker thread.
import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { constants, zstdCompressSync } from 'node:zlib';
import { McapWriter } from '@mcap/core';
import { serveWorker } from '../../core/runtime/worker.js';

export interface ChannelSpec {
  readonly topic: string;
  readonly type: string;
  readonly schema: string;
  readonly qosYaml: string;
}

export interface McapWriteEntry {
  readonly topic: string;
  /** Set only for a topic's first message. */
  readonly channel?: ChannelSpec;
  readonly timeNs: bigint;
  readonly data: Uint8Array;
}

/** Higher levels take twice as long and reduce the size by only a seventh. */
const ZSTD_LEVEL = 1;

/** `pledgedSrcSize` puts the content size in the frame header, which some readers require. */
const compressChunk = (chunk: Uint8Array): Uint8Array =>
  zstdCompressSync(chunk, {
    params: { [constants.ZSTD_c_compressionLevel]: ZSTD_LEVEL },
    pledgedSrcSize: chunk.length,
    chunkSize: chunk.length + constants.Z_MIN_CHUNK,
  });

let file: number;
let writer: McapWriter;
const channelIds = new Map<string, number>();

const api = {
  async open(path: string): Promise<void> {
    file = openSync(path, 'wx');
    let position = 0n;
    writer = new McapWriter({
      writable: {
        position: () => position,
        write(bytes) {
          writeFileSync(file, bytes);
          position += BigInt(bytes.length);
          return Promise.resolve();
        },
      },
      compressChunk: (chunk) => ({ compression: 'zstd', compressedData: compressChunk(chunk) }),
    });
    await writer.start({ profile: 'ros2', library: 'semfuse' });
  },

  async add(entries: McapWriteEntry[]): Promise<void> {
    for (const { topic, channel, timeNs, data } of entries) {
      if (channel) {
        const schema = { name: channel.type, encoding: 'ros2msg', data: Buffer.from(channel.schema) };
        const schemaId = await writer.registerSchema(schema);
        const metadata = new Map([['offered_qos_profiles', channel.qosYaml]]);
        channelIds.set(topic, await writer.registerChannel({ topic, schemaId, messageEncoding: 'cdr', metadata }));
      }
      const channelId = channelIds.get(topic)!;
      await writer.addMessage({ channelId, sequence: 0, logTime: timeNs, publishTime: timeNs, data });
    }
  },

  async end(): Promise<void> {
    await writer.end();
    fsyncSync(file);
    closeSync(file);
  },
};
export type McapWorker = typeof api;

serveWorker(api);
