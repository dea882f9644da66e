// Minimal encoders for the formats that semfuse reads but does not write.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { crc32, deflateSync, zstdCompressSync } from 'node:zlib';
import { MessageWriter } from '@foxglove/rosmsg-serialization';
import { McapWriter, TempBuffer } from '@mcap/core';
import { getMessageDefinitions } from '../../msgs/codec.js';
import * as standard from '../../msgs/standard.js';
import { createTempDirectory } from '../support.js';

export const concatBytes = (...parts) => Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
const createPacker =
  (ArrayType) =>
  (...values) =>
    Buffer.from(ArrayType.from(values).buffer);
export const [packU16, packU32, packF32, packF64] = [Uint16Array, Uint32Array, Float32Array, Float64Array].map(
  createPacker,
);
export const packU64 = (...values) => Buffer.from(BigUint64Array.from(values, BigInt).buffer);
const prefixLength = (bytes) => concatBytes(packU32(bytes.length), bytes);

export function encodeNpy(type, shape, body, order = 'False') {
  const header = `{'descr': '${type}', 'fortran_order': ${order}, 'shape': (${shape},), }\n`;
  return concatBytes(Uint8Array.of(0x93), 'NUMPY\x01\x00', packU16(header.length), header, body);
}

/** Encodes a ZIP archive without compression, as `torch.save` does. */
export function encodeZip(files) {
  const [entries, centralDirectory] = [[], []];
  for (const [name, content] of Object.entries(files)) {
    const headerFields = concatBytes(
      packU16(20, 0, 0, 0, 0),
      packU32(crc32(content), content.length, content.length),
      packU16(name.length, 0),
    );
    centralDirectory.push(
      concatBytes(
        'PK\x01\x02',
        packU16(20),
        headerFields,
        packU16(0, 0, 0),
        packU32(0, concatBytes(entries).length),
        name,
      ),
    );
    entries.push(concatBytes('PK\x03\x04', headerFields, name, content));
  }
  const end = [
    packU16(0, 0, centralDirectory.length, centralDirectory.length),
    packU32(concatBytes(centralDirectory).length, concatBytes(entries).length),
    packU16(0),
  ];
  return concatBytes(entries, centralDirectory, 'PK\x05\x06', end);
}

/** Encodes the MAT 5 data element of a row vector of doubles. `name` must have 8 characters, as no padding is added. */
export function encodeMatVariable(name, values) {
  const encodeElement = (type, data) => concatBytes(packU32(type), prefixLength(data));
  const parts = [
    encodeElement(6, packU32(6, 0)),
    encodeElement(5, packU32(1, values.length)),
    encodeElement(1, name),
    encodeElement(9, packF64(...values)),
  ];
  return encodeElement(14, concatBytes(parts));
}

export const encodeMat5 = (variable) =>
  concatBytes(' '.repeat(124), '\x00\x01IM', packU32(15), prefixLength(deflateSync(variable)));

export function encodeSens({ width, height, intrinsic, colorExtrinsic, depthExtrinsic, frames }) {
  const matrices = [intrinsic, colorExtrinsic, intrinsic, depthExtrinsic].map((matrix) => packF32(...matrix));
  const records = frames.map(({ pose, stampUs, jpeg, units }) => {
    const depth = deflateSync(units);
    return concatBytes(packF32(...pose), packU64(stampUs, stampUs, jpeg.length, depth.length), jpeg, depth);
  });
  const sizes = [packU32(2, 1, width, height, width, height), packF32(1000), packU64(frames.length)];
  return concatBytes(packU32(4), packU64(6), 'sensor', matrices, sizes, records);
}

// The bag encoders take entries `{ topic, type, message }`, where `type` is the name of an export of msgs/standard.ts.

export async function encodeMcap(entries, isCompressed) {
  const writable = new TempBuffer();
  const compressChunk = (chunk) => ({ compression: 'zstd', compressedData: zstdCompressSync(chunk) });
  const writer = new McapWriter({ writable, ...(isCompressed && { compressChunk }) });
  await writer.start({ profile: 'ros2', library: '' });
  for (const { topic, type, message } of entries) {
    const schemaId = await writer.registerSchema({ name: standard[type].name, encoding: 'ros2msg', data: packU32() });
    const channelId = await writer.registerChannel({ topic, schemaId, messageEncoding: 'cdr', metadata: new Map() });
    const data = standard[type].encode(message);
    await writer.addMessage({ channelId, sequence: 0, logTime: 0n, publishTime: 0n, data });
  }
  await writer.end();
  return writable.get();
}

export function encodeRos1Message(type, message) {
  const definitions = getMessageDefinitions(standard[type].name).map((part) =>
    part.name === 'std_msgs/Header'
      ? { ...part, definitions: [{ name: 'seq', type: 'uint32' }, ...part.definitions] }
      : part,
  );
  return new MessageWriter(definitions).writeMessage(message);
}

export function encodeRos1Bag(entries) {
  const encodeFields = (valuesByName) =>
    concatBytes(Object.entries(valuesByName).map(([name, value]) => prefixLength(concatBytes(`${name}=`, value))));
  const encodeBagRecord = (op, valuesByName, data) =>
    concatBytes(prefixLength(encodeFields({ op: Uint8Array.of(op), ...valuesByName })), prefixLength(data));
  const records = concatBytes(
    entries.flatMap(({ topic, type, message }, connectionId) => [
      encodeBagRecord(
        7,
        { conn: packU32(connectionId), topic },
        encodeFields({ type: standard[type].name.replace('/msg/', '/') }),
      ),
      encodeBagRecord(2, { conn: packU32(connectionId), time: packU64(0) }, encodeRos1Message(type, message)),
    ]),
  );
  const chunk = encodeBagRecord(5, { compression: 'none', size: packU32(records.length) }, records);
  const encodeBagHeader = (indexOffset) =>
    concatBytes('#ROSBAG V2.0\n', encodeBagRecord(3, { index_pos: packU64(indexOffset) }, packU32()));
  return concatBytes(encodeBagHeader(encodeBagHeader(0).length + chunk.length), chunk);
}

/** Encodes a rosbag2 SQLite file. If `compressesMessages` is true, each message is zstd-compressed. */
export async function encodeSqliteBag(entries, compressesMessages) {
  const directory = createTempDirectory();
  const database = new DatabaseSync(join(directory, 'bag.db3'));
  database.exec(`PRAGMA page_size = 512; PRAGMA synchronous = OFF; BEGIN;
    CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT);
    CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB)`);
  try {
    for (const [id, { topic, type, message }] of entries.entries()) {
      const data = standard[type].encode(message);
      database.prepare("INSERT INTO topics VALUES (?, ?, ?, 'cdr')").run(id, topic, standard[type].name);
      database
        .prepare('INSERT INTO messages VALUES (?, ?, 0, ?)')
        .run(id + 1, id, compressesMessages ? zstdCompressSync(data) : data);
    }
    database.exec('COMMIT');
    return readFileSync(join(directory, 'bag.db3'));
  } finally {
    database.close();
    rmSync(directory, { recursive: true });
  }
}

/** Encodes a PCD file of `points`, each [x, y, z, packed color, label]. Compressed data uses only LZF literal runs. */
export function encodePcd(encoding, points) {
  const header = `# .PCD v0.7\nVERSION 0.7\nFIELDS x y z rgb label\nSIZE 4 4 4 4 4\nTYPE F F F F U\nCOUNT 1 1 1 1 1\nWIDTH ${points.length}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS ${points.length}\nDATA ${encoding}\n`;
  if (encoding === 'ascii') return header + points.map((point) => `${point.join(' ')}\n`).join('');
  const values = points.map((point) => point.map((value, field) => (field < 3 ? packF32 : packU32)(value)));
  if (encoding === 'binary') return concatBytes(header, ...values.flat());
  const runs = [0, 1, 2, 3, 4].flatMap((field) => values.map((point) => concatBytes(Uint8Array.of(3), point[field])));
  return concatBytes(header, packU32(5 * runs.length, 4 * runs.length), ...runs);
}

/** Encodes an OpenEXR file as Record3D does: one half-float channel named R, in ZIP blocks of 16 rows. */
export function encodeExr({ width, height, data }) {
  const encodeAttribute = (name, type, value) => concatBytes(`${name}\0${type}\0`, packU32(value.length), value);
  const header = concatBytes(
    packU32(0x01312f76, 2),
    encodeAttribute('channels', 'chlist', concatBytes('R\0', packU32(1, 0, 1, 1), '\0')),
    encodeAttribute('compression', 'compression', Uint8Array.of(3)),
    ...['dataWindow', 'displayWindow'].map((name) =>
      encodeAttribute(name, 'box2i', concatBytes(packU32(0, 0, width - 1, height - 1))),
    ),
    encodeAttribute('lineOrder', 'lineOrder', Uint8Array.of(0)),
    '\0',
  );
  const blocks = Array.from({ length: Math.ceil(height / 16) }, (_, index) => {
    const raw = new Uint8Array(Float16Array.from(data.subarray(16 * width * index, 16 * width * (index + 1))).buffer);
    const planar = [0, 1].flatMap((parity) => [...raw.filter((_, offset) => offset % 2 === parity)]);
    const compressed = deflateSync(Uint8Array.from(planar, (byte, offset) => byte - (planar[offset - 1] ?? 128) + 128));
    const stored = compressed.length < raw.length ? compressed : raw;
    return concatBytes(packU32(16 * index, stored.length), stored);
  });
  const getOffset = (index) => header.length + 8 * blocks.length + concatBytes(...blocks.slice(0, index)).length;
  return concatBytes(header, ...blocks.map((_, index) => packU64(getOffset(index))), ...blocks);
}
