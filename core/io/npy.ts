import { readFile } from 'node:fs/promises';
import { createReadError } from './text-file.js';

export interface NpyArray {
  readonly shape: readonly number[];
  /** In C (row-major) order, regardless of the file's order. */
  readonly data: Float64Array;
}

const ARRAY_TYPES = {
  b1: Uint8Array,
  u1: Uint8Array,
  i1: Int8Array,
  u2: Uint16Array,
  i2: Int16Array,
  u4: Uint32Array,
  i4: Int32Array,
  u8: BigUint64Array,
  i8: BigInt64Array,
  f4: Float32Array,
  f8: Float64Array,
};

/** NumPy's maximum number of dimensions. */
const MAX_AXES = 64;

function fromFortranOrder(values: Float64Array, shape: readonly number[]): Float64Array {
  const strides = shape.map((_, axis) => shape.slice(0, axis).reduce((product, size) => product * size, 1));
  return values.map((_, index) => {
    let sourceIndex = 0;
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      sourceIndex += (index % shape[axis]) * strides[axis];
      index = Math.floor(index / shape[axis]);
    }
    return values[sourceIndex];
  });
}

function parseNpy(bytes: Buffer): NpyArray {
  if (bytes.length < 12 || bytes.toString('latin1', 0, 6) !== '\x93NUMPY') throw new Error('it is not a NumPy array');
  const bodyOffset = bytes[6] === 1 ? 10 + bytes.readUInt16LE(8) : 12 + bytes.readUInt32LE(8);
  const header = bytes.toString('latin1', 8, Math.min(bodyOffset, 4096));
  const type = /'descr': *'[<|]([biuf]\d)'/.exec(header)?.[1] ?? '';
  const sizes = /'shape': *\(([\d, ]*)\)/.exec(header)?.[1];
  if (!(type in ARRAY_TYPES) || sizes === undefined)
    throw new Error('it does not hold little-endian integers, float32 or float64');

  const Values = ARRAY_TYPES[type as keyof typeof ARRAY_TYPES];
  const shape = (sizes.match(/\d+/g) ?? []).map(Number);
  if (shape.length > MAX_AXES) throw new Error(`it has ${shape.length} axes; the limit is ${MAX_AXES}`);
  const end = bodyOffset + shape.reduce((product, size) => product * size, Values.BYTES_PER_ELEMENT);
  if (!(end <= bytes.length)) throw new Error(`it is truncated: its shape needs ${end} bytes`);
  const stored = new Values(new Uint8Array(bytes.subarray(bodyOffset, end)).buffer);
  const values = new Float64Array(stored.length).map((_, i) => Number(stored[i]));
  return { shape, data: /'fortran_order': *True/.test(header) ? fromFortranOrder(values, shape) : values };
}

/** Reads a numeric array from a `.npy` file, as written by `numpy.save`. */
export async function readNpy(path: string): Promise<NpyArray> {
  try {
    return parseNpy(await readFile(path));
  } catch (error) {
    throw createReadError(path, error);
  }
}
