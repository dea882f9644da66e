import { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { MIB, readBytes } from '../../core/io/text-file.js';
import { toByteView, type TensorReader, type HostTensor } from './tensors.js';

const HEADER_OFFSET_BYTES = 8;
const entrySchema = z.object({
  dtype: z.enum(['F32', 'BF16']),
  shape: z.array(z.int()),
  data_offsets: z.tuple([z.int().nonnegative(), z.int()]),
});

export async function readSafetensors(path: string): Promise<TensorReader> {
  const file = await readBytes(path, 2048 * MIB);
  let body: Buffer, header: Record<string, unknown>;
  try {
    const headerEnd = HEADER_OFFSET_BYTES + Number(file.readBigUInt64LE(0));
    header = z.looseObject({}).parse(JSON.parse(file.toString('utf8', HEADER_OFFSET_BYTES, headerEnd)));
    body = file.subarray(headerEnd);
  } catch {
    throw new UserError(`${path} is not a safetensors file`);
  }
  return (name, shape) => {
    const entry = entrySchema.safeParse(header[name]).data;
    if (!entry) throw new UserError(`${path} has no float32 tensor named ${name}`);
    if (entry.shape.join() !== shape.join()) {
      throw new UserError(`${name} in ${path} has shape [${entry.shape.join(', ')}], not [${shape.join(', ')}]`);
    }
    const values = new Float32Array(shape.reduce((count, size) => count * size, 1));
    const bytes = body.subarray(...entry.data_offsets);
    const stored = entry.dtype === 'F32' ? values : new Uint16Array(values.length);
    if (bytes.length !== stored.byteLength) throw new UserError(`${name} in ${path} is truncated`);
    toByteView(stored).set(bytes);
    if (stored !== values) new Uint32Array(values.buffer).set(new Uint32Array(stored).map((half) => half << 16));
    for (let i = 0; i < values.length; i++)
      if (!Number.isFinite(values[i])) throw new UserError(`${name} in ${path} contains ${values[i]}`);
    return values;
  };
}

/** Rounds to bfloat16, which is the upper 16 bits of a float32. */
const toBfloat16 = (values: Float32Array): Uint16Array =>
  new Uint16Array(new Uint32Array(values.slice().buffer).map((bits) => (bits + 0x8000) >>> 16));

export function encodeSafetensors(tensors: Record<string, HostTensor>, dtype: 'F32' | 'BF16' = 'F32'): Buffer {
  const header: Record<string, z.input<typeof entrySchema>> = {};
  const body: Uint8Array[] = [];
  let end = 0;
  for (const [name, { shape, data }] of Object.entries(tensors)) {
    const bytes = toByteView(dtype === 'F32' ? data : toBfloat16(data));
    header[name] = { dtype, shape: [...shape], data_offsets: [end, (end += bytes.length)] };
    body.push(bytes);
  }
  const text = Buffer.from(JSON.stringify(header));
  return Buffer.concat([toByteView(BigUint64Array.of(BigInt(text.length))), text, ...body]);
}
