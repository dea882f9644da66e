import { mkdtempDisposable, open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { UserError } from '../../core/runtime/errors.js';
import { Throttle } from '../../core/runtime/rate-limit.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { truncateText } from '../../core/io/text-file.js';
import { describeDecodeError, type MessageType } from '../../msgs/codec.js';
import { decodeRos1 } from '../../msgs/ros1.js';
import { listStorageFiles } from './files.js';
import { hasMcapMagic, createMcapFormat } from './mcap.js';
import { openRecordFile } from './record-file.js';
import { hasRos1BagMagic, ROS1_FORMAT } from './ros1-bag.js';
import type { MessageLocation, StorageFile } from './storage.js';
import { decompressZstd, decompressZstdFile, isZstd } from './zstd.js';

export interface TopicCount {
  readonly name: string;
  readonly type: string;
  count: number;
}

export interface Bag {
  readonly path: string;
  /** Human-readable name of the format, such as "rosbag2 (MCAP)". */
  readonly kind: string;
  /** Sorted by name. */
  readonly topics: readonly TopicCount[];
  close(): void;
}

const PROGRESS_INTERVAL_MS = 500;

export function createMessageReadError(location: MessageLocation, error: unknown): UserError {
  return new UserError(
    `cannot use ${truncateText(location.channel.topic)} in ${location.file.describeLocation(location)}: ${truncateText(describeDecodeError(error))}`,
  );
}

/** Reads and decodes a message. With `maxBytes`, `type` may be a prefix of the message's type, such as its header. */
export function readBagMessage<Message>(
  location: MessageLocation,
  type: MessageType<Message>,
  maxBytes?: number,
): Message {
  try {
    const stored = location.file.read(location, maxBytes);
    if (location.channel.encoding === 'ros1') return decodeRos1(type, stored);
    // CDR starts with a zero byte, so per-message compression is detectable without the bag's metadata.
    return type.decode(isZstd(stored) ? decompressZstd(maxBytes ? location.file.read(location) : stored) : stored);
  } catch (error) {
    throw createMessageReadError(location, error);
  }
}

async function readFileHeader(path: string): Promise<Buffer> {
  await using file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(32));
  return buffer.subarray(0, bytesRead);
}

/** Returns undefined for an empty file, which a recorder crash can leave. */
async function openStorage(name: string, reporter: Reporter): Promise<[kind: string, StorageFile] | undefined> {
  // An open file stays readable after it is unlinked, so the temporary file is deleted as soon as it is open.
  await using cleanup = new AsyncDisposableStack();
  let path = name;
  if (isZstd(await readFileHeader(name))) {
    // A zstd stream has no random access, so it is decompressed to disk first.
    path = join(cleanup.use(await mkdtempDisposable(join(tmpdir(), 'semfuse-bag-'))).path, 'unpacked');
    await decompressZstdFile(name, path, reporter);
  }
  const fileHeader = await readFileHeader(path);
  if (fileHeader.length === 0) return void reporter.warn(`${name} is empty`);
  if (hasMcapMagic(fileHeader))
    return ['rosbag2 (MCAP)', await openRecordFile(path, name, createMcapFormat(), reporter)];
  if (hasRos1BagMagic(fileHeader)) return ['ROS 1 bag', await openRecordFile(path, name, ROS1_FORMAT, reporter)];
  if (!fileHeader.includes('SQLite format 3')) throw new UserError(`${name} is not an MCAP, sqlite3 or ROS 1 bag file`);
  const { openSqliteStorage } = await import('./sqlite.js');
  return ['rosbag2 (sqlite3)', openSqliteStorage(path, name, fileHeader, reporter)];
}

/**
 * Scans a bag of any format once. `visit` receives each ROS message's location, which stays valid for `readBagMessage`.
 */
export async function scanBag(
  path: string,
  visit: (location: MessageLocation) => void,
  reporter: Reporter,
): Promise<Bag> {
  const names = await listStorageFiles(path, reporter);
  using files = new DisposableStack();
  const topics = new Map<string, TopicCount>();
  const getTopic = ({ topic: name, type }: MessageLocation['channel']) =>
    topics.get(name) ?? topics.set(name, { name, type, count: 0 }).get(name)!;
  let kind = 'bag';
  const progressThrottle = new Throttle({ minIntervalMs: PROGRESS_INTERVAL_MS });
  progressThrottle.startInterval();
  for (const [index, name] of names.entries()) {
    const [fileKind, file] = (await openStorage(name, reporter)) ?? [];
    if (!fileKind || !file) continue;
    kind = fileKind;
    files.defer(() => file.close());
    for (const [location, progress] of file.scan()) {
      getTopic(location.channel).count++;
      if (location.channel.encoding === 'cdr' || location.channel.encoding === 'ros1') visit(location);
      if (!progressThrottle.isReady) continue;
      reporter.progress('Indexing', index + progress, names.length);
      await yieldToEvents();
      progressThrottle.startInterval();
    }
    for (const channel of file.getChannels()) getTopic(channel);
  }
  reporter.progress('Indexing', names.length, names.length);
  const openFiles = files.move();
  const close = () => openFiles.dispose();
  return { path, kind, topics: [...topics.values()].sort((a, b) => (a.name < b.name ? -1 : 1)), close };
}
