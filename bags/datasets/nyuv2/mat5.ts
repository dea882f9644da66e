import { inflateSync } from 'node:zlib';
import { createReadError, MIB, readBytes } from '../../../core/io/text-file.js';

const HEADER_BYTES = 128;
/** Size limit of the file and of a decompressed variable. NYUv2's files contain a few thousand numbers. */
const MAX_BYTES = 4 * MIB;
const MATRIX_TYPE = 14;
const COMPRESSED_TYPE = 15;
const ARRAY_TYPES = {
  1: Int8Array,
  2: Uint8Array,
  3: Int16Array,
  4: Uint16Array,
  5: Int32Array,
  6: Uint32Array,
  7: Float32Array,
  9: Float64Array,
  12: BigInt64Array,
  13: BigUint64Array,
};

function* iterateElements(bytes: Buffer): Generator<{ type: number; data: Buffer }> {
  for (let byteOffset = 0; byteOffset + 8 <= bytes.length;) {
    const type = bytes.readUInt16LE(byteOffset);
    // Small data element format: up to four bytes are stored in the tag.
    const shortLength = bytes.readUInt16LE(byteOffset + 2);
    const [start, length] =
      shortLength > 0 ? [byteOffset + 4, shortLength] : [byteOffset + 8, bytes.readUInt32LE(byteOffset + 4)];
    if (start + length > bytes.length) throw new Error('it is truncated');
    const data = bytes.subarray(start, start + length);
    yield { type, data };
    byteOffset += type === COMPRESSED_TYPE ? 8 + length : 8 * Math.ceil((start - byteOffset + length) / 8);
  }
}

function findNumbers(bytes: Buffer, variable: string): number[] {
  if (bytes.toString('latin1', HEADER_BYTES - 4, HEADER_BYTES) !== '\x00\x01IM') {
    throw new Error('it is not a little-endian MATLAB 5 file');
  }
  for (const stored of iterateElements(bytes.subarray(HEADER_BYTES))) {
    const [element] =
      stored.type === COMPRESSED_TYPE
        ? iterateElements(inflateSync(stored.data, { maxOutputLength: MAX_BYTES }))
        : [stored];
    if (element?.type !== MATRIX_TYPE) continue;
    const [, , name, values] = iterateElements(element.data);
    if (name?.data.toString('latin1') !== variable || !(values?.type in ARRAY_TYPES)) continue;
    const Values = ARRAY_TYPES[values.type as keyof typeof ARRAY_TYPES];
    if (values.data.length % Values.BYTES_PER_ELEMENT !== 0) throw new Error(`${variable} is truncated`);
    return [...new Values(new Uint8Array(values.data).buffer)].map(Number);
  }
  throw new Error(`it contains no numeric variable ${variable}`);
}

/** Reads a numeric variable of a MATLAB 5 file as a flat array. */
export async function readMat5Numbers(path: string, variable: string): Promise<number[]> {
  const bytes = await readBytes(path, MAX_BYTES);
  try {
    return findNumbers(bytes, variable);
  } catch (error) {
    throw createReadError(path, error);
  }
}
