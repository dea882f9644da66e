// A map file is an append-only log of MessagePack records, each prefixed by its length and CRC-32. See docs/formats.md.
import { open } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import { Packr } from 'msgpackr';
import { z } from 'zod';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { LabelSet } from '../../core/labels/labels.js';
import type { Pose } from '../../core/geometry/pose.js';
import { deserializeLabelSet, deserializePose } from '../../core/io/stored-types.js';
import type { KeyframeImages } from '../pose-graph/keyframe-images.js';
import { migrateFormat1Labels } from './format-1.js';
import { MAP_FORMAT_VERSION, MapRecord, type RecordOf } from './map-records.js';
import {
  deserializeChunk,
  deserializeCommit,
  deserializeFrames,
  deserializeKeyframeImages,
  type CommitState,
  type SavedChunk,
  type SavedFrame,
  type SavedKeyframe,
} from './map-serializer.js';

export const MAGIC = Buffer.from('SEMFUSE\n');
const FRAMING_BYTES = 8;
const MAX_RECORD_BYTES = 2 ** 30;

// Encode objects as standard MessagePack maps, without msgpackr's record extension, so that any library can read them.
const packr = new Packr({ useRecords: false });

/** The state of a map at its last commit record. */
export interface StoredMap extends Omit<CommitState, 'keyframes' | 'chunkIds'> {
  readonly labelSet: LabelSet;
  /** The rotation that made the source's poses z-up, if they needed one. */
  readonly mapFromSource?: Pose;
  readonly keyframes: (SavedKeyframe & { images: KeyframeImages })[];
  readonly chunks: SavedChunk[];
  readonly frames: SavedFrame[];
  /** Set if the file has a truncated or corrupt record after its last commit. */
  readonly warning?: string;
}

export function encodeRecord(record: MapRecord): Buffer {
  const body = packr.pack(record);
  return Buffer.concat([new Uint8Array(Uint32Array.of(body.length, crc32(body)).buffer), body]);
}

/** Yields records until the first truncated or corrupt one, whose byte offset is passed to `onInvalidRecord`. */
async function* readRecords(path: string, onInvalidRecord: (byteOffset: number) => void): AsyncGenerator<MapRecord> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const readBytes = async (length: number) => (await file.read(Buffer.alloc(length), 0, length)).buffer;
    if (!MAGIC.equals(await readBytes(MAGIC.length))) throw new UserError(`${path} is not a semfuse map`);
    for (let byteOffset = MAGIC.length; byteOffset < size;) {
      const framing = await readBytes(FRAMING_BYTES);
      const length = framing.readUInt32LE(0);
      const body =
        length > 0 &&
        length <= Math.min(size - byteOffset - FRAMING_BYTES, MAX_RECORD_BYTES) &&
        (await readBytes(length));
      if (!body || crc32(body) !== framing.readUInt32LE(4)) return onInvalidRecord(byteOffset);
      yield parseRecord(body, `${path}, at byte ${byteOffset}`);
      byteOffset += FRAMING_BYTES + length;
    }
  } finally {
    await file.close();
  }
}

function parseRecord(body: Buffer, location: string): MapRecord {
  try {
    return MapRecord.parse(packr.unpack(body));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : { path: [], message: getErrorMessage(error) };
    if (issue.path[0] === 'version')
      throw new UserError(`${location}: this semfuse reads map formats up to ${MAP_FORMAT_VERSION} only; upgrade it`);
    throw new UserError(`${location}: a record is not valid (${[...issue.path, issue.message].join(': ')})`);
  }
}

/** Reads a map file. Records after the last commit are ignored, so a crash loses only the interrupted checkpoint. */
export async function readMapFile(path: string): Promise<StoredMap> {
  const images = new Map<number, KeyframeImages>();
  const chunks = new Map<number, SavedChunk>();
  const frames: StoredMap['frames'][] = [];
  const uncommitted: MapRecord[] = [];
  let header: RecordOf<'header'> | undefined;
  let commit: RecordOf<'commit'> | undefined;
  let damage: string | undefined;
  const onInvalidRecord = (byteOffset: number) => void (damage = `is cut short or damaged at byte ${byteOffset}`);
  for await (const next of readRecords(path, onInvalidRecord)) {
    uncommitted.push(next);
    for (const record of next.type === 'commit' ? uncommitted.splice(0) : []) {
      if (record.type === 'header') header = record;
      else if (record.type === 'keyframe') images.set(record.id, deserializeKeyframeImages(record));
      else if (record.type === 'chunk') chunks.set(record.id, deserializeChunk(record));
      else if (record.type === 'frames') frames.push(deserializeFrames(record));
      else commit = record;
    }
  }
  if (!header || !commit)
    throw new UserError(`${path} ${damage ?? 'is cut short'}, before its first complete checkpoint`);

  const requireItem = <Item>(item: Item | undefined, description: string): Item => {
    if (item === undefined) throw new UserError(`${path} is damaged: it lacks ${description}`);
    return item;
  };
  const { keyframes, chunkIds, ...graphState } = deserializeCommit(commit);
  const map: StoredMap = {
    ...graphState,
    labelSet: deserializeLabelSet(header.labelSet),
    mapFromSource: header.mapFromSource && deserializePose(header.mapFromSource),
    keyframes: keyframes.map((keyframe, id) => ({
      ...keyframe,
      images: requireItem(images.get(id), `keyframe ${id}`),
    })),
    chunks: chunkIds.map((id) => requireItem(chunks.get(id), `chunk ${id}`)),
    frames: frames.flat(),
    warning: damage && `${path} ${damage}, so it is read as of its last complete checkpoint`,
  };
  for (const chunk of header.version === 1 ? map.chunks : [])
    chunk.labels = migrateFormat1Labels(chunk.labels, header.labelSet.classes.length);
  const anchoredBoxes = map.objects.instances.flatMap((instance) => instance.anchoredBoxes);
  const anchors = [...map.chunks, ...map.frames, ...anchoredBoxes].map(({ anchor }) => anchor);
  for (const id of [...anchors, ...map.edges.flatMap(({ from, to }) => [from, to])])
    requireItem(map.keyframes[id], `keyframe ${id}`);
  return map;
}

/** Reads `StoredMap.mapFromSource` from the first record alone. */
export async function readMapFromSource(path: string): Promise<Pose | undefined> {
  for await (const record of readRecords(path, () => {})) {
    return record.type === 'header' && record.mapFromSource ? deserializePose(record.mapFromSource) : undefined;
  }
  return undefined;
}
