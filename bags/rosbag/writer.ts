import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, realpathSync, renameSync, statSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { isMarkedAsUntransferable } from 'node:worker_threads';
import { transfer } from 'comlink';
import { stringify } from 'yaml';
import { createTemporaryPath, getDiskFullReason, removeStaleTemporaryFiles } from '../../core/io/atomic-file.js';
import { lockStagingDirectory } from '../../core/io/directory-lock.js';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { startWorker } from '../../core/runtime/worker.js';
import type { MessageType } from '../../msgs/codec.js';
import { toTime } from '../../msgs/stamps.js';
import { containsOnlyBagFiles, BAG_METADATA_FILE } from './files.js';
import type { ChannelSpec, McapWriteEntry, McapWorker } from './mcap-writer.worker.js';

export interface BagTopic<Message> {
  readonly name: string;
  readonly type: MessageType<Message>;
  readonly qos?: { readonly latched: boolean };
}

/** Formats QoS as a YAML string with numeric enum values, the only form that both Humble and Jazzy parse. */
function formatQosYaml(latched: boolean): string {
  const createZeroDuration = () => ({ sec: 0, nsec: 0 });
  const limits = {
    deadline: createZeroDuration(),
    lifespan: createZeroDuration(),
    liveliness: 1,
    liveliness_lease_duration: createZeroDuration(),
  };
  const delivery = { history: 1, depth: latched ? 1 : 10, reliability: 1, durability: latched ? 1 : 2 };
  return stringify([{ ...delivery, ...limits, avoid_ros_namespace_conventions: false }]);
}

const isSingleFilePath = (path: string): boolean => resolve(path).endsWith('.mcap');

/** Throws if `path` exists and may not be replaced. Even with `overwrite`, only a bag is replaced. */
export function assertBagPathWritable(path: string, overwrite: boolean): void {
  if (/\.(bag|db3)$/.test(path)) throw new UserError(`cannot write ${path}: specify a new directory, or a .mcap file`);
  const entry = statSync(resolve(path), { throwIfNoEntry: false });
  if (!entry) return;
  const names = entry.isDirectory() ? readdirSync(path) : [basename(path)];
  const isBag = !entry.isDirectory() || names.length === 0 || containsOnlyBagFiles(names);
  if (!isBag || entry.isDirectory() === isSingleFilePath(path)) {
    throw new UserError(`${path} already exists and is not a single bag; choose another output path`);
  }
  if (names.length > 0 && !overwrite) throw new UserError(`${path} already exists; add --overwrite to replace it`);
}

/**
 * Writes a rosbag2 directory or a single `.mcap` file. Until `finish`, data goes to a staging directory named
 * `*.partial`.
 */
export class BagWriter {
  readonly #path: string;
  readonly #overwrite: boolean;
  readonly #stagingDirectory: string;
  readonly #lock: Disposable;
  readonly #fileName: string;
  readonly #worker = startWorker<McapWorker>(new URL('./mcap-writer.worker.js', import.meta.url));
  readonly #topics = new Map<string, ChannelSpec & { count: number }>();
  #entries: McapWriteEntry[] = [];
  #writeQueue = Promise.resolve();
  #startNs: bigint | undefined;
  #endNs = 0n;

  /**
   * The staging directory of a killed process is deleted by the next attempt, unless `isIrreplaceable` marks the bag as
   * not reproducible.
   */
  static async create(
    path: string,
    overwrite: boolean,
    { isUnique: isIrreplaceable = false } = {},
  ): Promise<BagWriter> {
    assertBagPathWritable(path, overwrite);
    // Resolve a symlinked directory, which usually points to a larger disk.
    const outputPath = existsSync(path) && !isSingleFilePath(path) ? realpathSync(path) : resolve(path);
    await removeStaleTemporaryFiles(outputPath);
    const stagingDirectory = isIrreplaceable
      ? `${outputPath}.${randomUUID().slice(0, 8)}.partial`
      : createTemporaryPath(outputPath);
    return new BagWriter(outputPath, stagingDirectory, overwrite, lockStagingDirectory(stagingDirectory, outputPath));
  }

  private constructor(path: string, stagingDirectory: string, overwrite: boolean, lock: Disposable) {
    this.#lock = lock;
    this.#path = path;
    this.#stagingDirectory = stagingDirectory;
    this.#overwrite = overwrite;
    this.#fileName = `${basename(path, '.mcap')}_0.mcap`;
    void this.#enqueue(() => this.#worker.call((api) => api.open(join(stagingDirectory, this.#fileName))));
  }

  /** Messages replay in call order: a message stamped earlier than its predecessor gets the predecessor's log time. */
  add<Message>({ name, type, qos }: BagTopic<Message>, stampS: number, message: Message): void {
    const { sec, nanosec } = toTime(stampS);
    const stampNs = BigInt(sec) * 1_000_000_000n + BigInt(nanosec);
    if (stampNs > this.#endNs) this.#endNs = stampNs;
    this.#startNs ??= this.#endNs;
    const channel = this.#topics.has(name)
      ? undefined
      : { topic: name, type: type.name, schema: type.schema, qosYaml: formatQosYaml(qos?.latched ?? false), count: 0 };
    if (channel) this.#topics.set(name, channel);
    this.#topics.get(name)!.count++;
    const encoded = type.encode(message);
    // A small Buffer is a view of Node's shared pool, which `flush` cannot transfer to the worker.
    const data = isMarkedAsUntransferable(encoded.buffer) ? new Uint8Array(encoded) : encoded;
    this.#entries.push({ topic: name, channel, timeNs: this.#endNs, data });
  }

  /** Resolves when all added messages are written. After a failure, every later call also rejects. */
  flush(): Promise<void> {
    const entries = this.#entries;
    this.#entries = [];
    const buffers = entries.map(({ data }) => data.buffer as ArrayBuffer);
    return this.#enqueue(() => this.#worker.call((api) => api.add(transfer(entries, buffers))));
  }

  /** Finalizes the bag and renames it from the staging directory to the output path. */
  async finish(): Promise<void> {
    await this.flush();
    await this.#enqueue(() => this.#worker.call((api) => api.end()));
    await this.#enqueue(() =>
      writeFile(join(this.#stagingDirectory, BAG_METADATA_FILE), this.#formatMetadata(), { flush: true }),
    );
    assertBagPathWritable(this.#path, this.#overwrite);
    if (isSingleFilePath(this.#path)) return rename(join(this.#stagingDirectory, this.#fileName), this.#path);
    // A directory cannot be renamed over another, so the old bag is moved to a temporary path and deleted afterward.
    const previousPath = createTemporaryPath(this.#path);
    if (existsSync(this.#path)) renameSync(this.#path, previousPath);
    renameSync(this.#stagingDirectory, this.#path);
    await rm(previousPath, { recursive: true, force: true });
  }

  /** Must always be called. Deletes the staging directory of an unfinished bag. */
  async close(): Promise<void> {
    await this.#worker.close();
    await rm(this.#stagingDirectory, { recursive: true, force: true });
    this.#lock[Symbol.dispose]();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /**
   * Alternative to `close` that retains the staging directory. Returns its path, which opens as a bag without metadata.
   */
  async closeAndRetainStaging(): Promise<string> {
    await this.#enqueue(() => this.#worker.call((api) => api.end())).catch(() => {});
    await this.#worker.close();
    this.#lock[Symbol.dispose]();
    return this.#stagingDirectory;
  }

  #enqueue(job: () => Promise<void>): Promise<void> {
    this.#writeQueue = this.#writeQueue.then(() =>
      job().catch((error: unknown) => {
        throw new UserError(`cannot write ${this.#path}: ${getDiskFullReason(error) ?? getErrorMessage(error)}`);
      }),
    );
    // Prevent an unhandled rejection; a caller that does not await gets the failure from its next call.
    this.#writeQueue.catch(() => {});
    return this.#writeQueue;
  }

  /** Uses metadata version 5 (Humble), which later distributions also read. */
  #formatMetadata(): string {
    const topics = [...this.#topics.values()];
    const startNs = this.#startNs ?? 0n;
    const extent = {
      duration: { nanoseconds: this.#endNs - startNs },
      starting_time: { nanoseconds_since_epoch: startNs },
      message_count: topics.reduce((sum, { count }) => sum + count, 0),
    };
    const information = {
      version: 5,
      storage_identifier: 'mcap',
      ...extent,
      topics_with_message_count: topics.map(({ topic, type, qosYaml, count }) => ({
        topic_metadata: { name: topic, type, serialization_format: 'cdr', offered_qos_profiles: qosYaml },
        message_count: count,
      })),
      compression_format: '',
      compression_mode: '',
      relative_file_paths: [this.#fileName],
      files: [{ path: this.#fileName, ...extent }],
    };
    return stringify({ rosbag2_bagfile_information: information }, { aliasDuplicateObjects: false });
  }
}
