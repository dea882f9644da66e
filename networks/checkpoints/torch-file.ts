import { open, readFile, stat } from 'node:fs/promises';
import StreamZip from 'node-stream-zip';
import { z } from 'zod';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import { PickleCall, PickleGlobal, readPickle, PicklePersistentId } from './pickle.js';
import { toByteView, type TensorReader } from './tensors.js';

/** The tensors of a `torch.save` file. The `module.` prefix that DataParallel adds to names is removed. */
export interface TorchFile {
  readonly checkpoint: TensorReader;
  getTensorShape(name: string): readonly number[] | undefined;
  /** True if the file's root is the state dict, and false for a training checkpoint that contains one. */
  readonly isPlainStateDict: boolean;
}

const LEGACY_MAGIC = '80028a0a6cfc9c46f9206aa85019';
const MAX_STORAGE_BYTES = 2 ** 31;
const ZIP_STORED = 0;
const ELEMENT_BYTES: Record<string, number | undefined> = {
  ...{ Double: 8, Float: 4, Half: 2, BFloat16: 2 },
  ...{ Long: 8, Int: 4, Short: 2, Char: 1, Byte: 1, Bool: 1 },
};

const sizeSchema = z.int().nonnegative();
/** A pickle can reference one long list many times, so the length is validated before the items. */
const shortListSchema = z.custom<unknown>((list) => Array.isArray(list) && list.length <= 16);
const sizeListSchema = shortListSchema.pipe(z.array(sizeSchema));
const storageKeySchema = z.union([z.string(), sizeSchema.transform(String)]);
const storageSchema = shortListSchema
  .pipe(
    z.tuple([z.literal('storage'), z.instanceof(PickleGlobal), storageKeySchema, z.unknown(), sizeSchema], z.unknown()),
  )
  .transform(([, type, key, , , view]) => ({
    type: type.text.replace(/^torch\.(cuda\.)?|Storage$/g, ''),
    key,
    // Legacy files may specify a storage view as (key, offset, length).
    start: Array.isArray(view) ? sizeSchema.parse(view[1]) : 0,
  }));
const tensorSchema = shortListSchema.pipe(
  z.tuple([z.instanceof(PicklePersistentId), sizeSchema, sizeListSchema, sizeListSchema], z.unknown()),
);

type StoredTensor = z.output<typeof storageSchema> & { shape: number[]; strides: number[] };

function parseTensor(entry: unknown): StoredTensor | undefined {
  const value = entry instanceof PickleCall && entry.name === 'torch._utils._rebuild_parameter' ? entry.args[0] : entry;
  if (!(value instanceof PickleCall)) return undefined;
  if (!/^torch\._utils\._rebuild_tensor(_v2)?$/.test(value.name)) return undefined;
  const [reference, offset, shape, strides] = tensorSchema.parse(value.args);
  const storage = storageSchema.parse(reference.id);
  return { ...storage, start: storage.start + offset, shape, strides };
}

function parseStateDict(root: unknown): { tensors: Map<string, StoredTensor>; isPlainStateDict: boolean } {
  if (!(root instanceof Map)) throw new Error('it contains no state dict; save model.state_dict(), not the model');
  const nestedStateDict: unknown = root.get('state_dict') ?? root.get('model_state_dict') ?? root.get('model');
  const tensors = new Map<string, StoredTensor>();
  for (const [name, value] of nestedStateDict instanceof Map ? nestedStateDict : root) {
    const tensor = parseTensor(value);
    if (tensor && typeof name === 'string') tensors.set(name.replace(/^module\./, ''), tensor);
  }
  return { tensors, isPlainStateDict: !(nestedStateDict instanceof Map) };
}

async function readZipFormat(path: string) {
  const zip = new StreamZip.async({ file: path });
  const entries = await zip.entries().catch(() => Promise.reject(new Error('it is truncated or damaged')));
  let unreadBytes = (await stat(path)).size;
  const readEntry = (name: string) => {
    if (!(entries[name]?.size < MAX_STORAGE_BYTES)) throw new Error(`its entry ${name} is missing or over 2 GiB`);
    // Together, these two checks limit the bytes read to the file size.
    if (entries[name].method !== ZIP_STORED) throw new Error('it is compressed, unlike what torch.save writes');
    if ((unreadBytes -= entries[name].compressedSize) < 0) throw new Error('it is truncated or damaged');
    return zip.entryData(name);
  };
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => zip.close());
  const picklePath = Object.keys(entries).find((name) => /^[^/]+\/data\.pkl$/.test(name));
  if (!picklePath) throw new Error('it is a zip archive, but not a checkpoint; unpack it first');
  const state = parseStateDict(readPickle(await readEntry(picklePath)).value);
  const storages = new Map<string, Buffer>();
  for (const { key } of state.tensors.values()) {
    if (!storages.has(key)) storages.set(key, await readEntry(`${picklePath.slice(0, -'.pkl'.length)}/${key}`));
  }
  return { ...state, storages };
}

async function readLegacyFormat(path: string) {
  const bytes = await readFile(path);
  const references: PicklePersistentId[] = [];
  let offset = 0;
  // Five pickles: the magic number, the version, the system info, the root object and the storage keys in file order.
  const [, , , root, keys] = Array.from({ length: 5 }, () => {
    const pickle = readPickle(bytes, offset);
    offset = pickle.end;
    for (const reference of pickle.references) references.push(reference);
    return pickle.value;
  });
  const state = parseStateDict(root);
  const types = new Map(references.map(({ id }) => storageSchema.parse(id)).map(({ key, type }) => [key, type]));
  const storages = new Map<string, Buffer>();
  for (const key of z.array(z.string()).parse(keys)) {
    const elementBytes = ELEMENT_BYTES[types.get(key) ?? ''];
    if (!elementBytes) throw new Error(`its storage ${key} has an unknown type`);
    const end =
      offset + 8 <= bytes.length ? offset + 8 + elementBytes * Number(bytes.readBigUInt64LE(offset)) : Infinity;
    if (end > bytes.length) throw new Error('it is truncated');
    storages.set(key, bytes.subarray(offset + 8, (offset = end)));
  }
  return { ...state, storages };
}

async function readCheckpointFile(path: string) {
  await using file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(LEGACY_MAGIC.length / 2));
  if (buffer.toString('hex') === LEGACY_MAGIC) return await readLegacyFormat(path);
  if (buffer.toString('latin1', 0, 2) === 'PK') return await readZipFormat(path);
  throw new Error('it is not a PyTorch checkpoint');
}

/** Returns the values in row-major order, or undefined if the tensor exceeds its storage. */
function readTensorValues({ start, shape, strides }: StoredTensor, storage: Buffer): Float32Array | undefined {
  const values = new Float32Array(shape.reduce((count, length) => count * length, 1));
  const lastIndex = shape.reduce((offset, length, axis) => offset + (length - 1) * strides[axis], start);
  if (!(4 * lastIndex + 4 <= storage.length)) return undefined;
  const isContiguous = shape.every(
    (length, axis) => length === 1 || strides[axis] === shape.slice(axis + 1).reduce((a, b) => a * b, 1),
  );
  if (isContiguous) {
    toByteView(values).set(storage.subarray(4 * start, 4 * lastIndex + 4));
    return values;
  }
  return values.map((_, index) => {
    let offset = start;
    for (let axis = shape.length - 1; axis >= 0; index = Math.floor(index / shape[axis--])) {
      offset += (index % shape[axis]) * strides[axis];
    }
    return storage.readFloatLE(4 * offset);
  });
}

/** Reads a checkpoint in PyTorch's legacy or zip format, without executing or resolving anything that it references. */
export async function readTorchFile(path: string): Promise<TorchFile> {
  const { tensors, storages, isPlainStateDict } = await readCheckpointFile(path).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') throw new UserError(`${path} does not exist`);
      const isMalformed = error instanceof z.ZodError || error instanceof TypeError;
      throw new UserError(`cannot read ${path}: ${isMalformed ? 'it is damaged' : getErrorMessage(error)}`);
    },
  );
  const checkpoint: TensorReader = (name, shape) => {
    const tensor = tensors.get(name);
    if (!tensor) throw new UserError(`${path} has no tensor named ${name}`);
    const createTensorError = (text: string) => new UserError(`${name} in ${path} ${text}`);
    if (tensor.shape.join() !== shape.join()) {
      throw createTensorError(`has shape [${tensor.shape.join(', ')}], not [${shape.join(', ')}]`);
    }
    if (tensor.type !== 'Float') throw createTensorError(`is of type ${tensor.type}; save it as float32`);
    const values = readTensorValues(tensor, storages.get(tensor.key) ?? Buffer.alloc(0));
    if (!values) throw createTensorError('is truncated');
    for (let i = 0; i < values.length; i++)
      if (!Number.isFinite(values[i])) throw createTensorError(`contains ${values[i]}`);
    return values;
  };
  return { checkpoint, getTensorShape: (name) => tensors.get(name)?.shape, isPlainStateDict };
}
