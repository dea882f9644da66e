// Writes PyTorch's legacy format, as Python 3 does.
import { getSyntheticTensor } from './synthetic-weights.js';

const encodeLatin1 = (text) => Buffer.from(text, 'latin1');
const encodeInt32 = (value) => Buffer.from(Int32Array.of(value).buffer);
const encodeGlobal = (module, name) => encodeLatin1(`c${module}\n${name}\n`);

/** Buffers are inserted as raw pickle opcodes, arrays become tuples, and objects become dicts. */
function encodePickle(value) {
  if (Buffer.isBuffer(value)) return value;
  if (typeof value === 'number') return Buffer.concat([encodeLatin1('J'), encodeInt32(value)]);
  if (typeof value === 'string')
    return Buffer.concat([encodeLatin1('X'), encodeInt32(value.length), encodeLatin1(value)]);
  if (Array.isArray(value)) return Buffer.concat([encodeLatin1('('), ...value.map(encodePickle), encodeLatin1('t')]);
  return Buffer.concat([encodeLatin1('}('), ...Object.entries(value).flat().map(encodePickle), encodeLatin1('u')]);
}

export const encodePickleCall = (module, name, ...args) =>
  Buffer.concat([encodeGlobal(module, name), encodePickle(args), encodeLatin1('R')]);

/** `tensors` maps each name to its `shape` and `data`, and optionally `offset`, `strides` and `type`. */
export function encodeLegacyCheckpoint(tensors, wrap = (state) => state) {
  const entries = Object.entries(tensors).map(([name, { shape, data, offset = 0, strides, type = 'Float' }]) => {
    const id = encodePickle([
      'storage',
      encodeGlobal('torch', `${type}Storage`),
      name,
      'cpu',
      data.length,
      encodeLatin1('N'),
    ]);
    const effectiveStrides = strides ?? shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));
    return [
      name,
      encodePickleCall(
        'torch._utils',
        '_rebuild_tensor_v2',
        Buffer.concat([id, encodeLatin1('Q')]),
        offset,
        shape,
        effectiveStrides,
      ),
    ];
  });
  const magic = Buffer.from('8a0a6cfc9c46f9206aa85019', 'hex');
  const pickles = [magic, 1001, {}, wrap(Object.fromEntries(entries)), Object.keys(tensors)];
  return Buffer.concat([
    ...pickles.flatMap((part) => [encodeLatin1('\x80\x02'), encodePickle(part), encodeLatin1('.')]),
    ...Object.values(tensors).flatMap(({ data }) => [
      encodeInt32(data.length),
      encodeInt32(0),
      Buffer.from(data.buffer),
    ]),
  ]);
}

/** Returns the synthetic values of every tensor that `load` requests. */
export async function collectSyntheticTensors(load) {
  const tensors = {};
  await load((name, shape) => (tensors[name] = { shape, data: getSyntheticTensor(name, shape) }).data.slice());
  return tensors;
}
