import { readFile } from 'node:fs/promises';
import sharp, { type Sharp } from 'sharp';
import { getErrorMessage, UserError } from '../runtime/errors.js';
import type { ColorImage, Image } from '../geometry/frame.js';

// Each image is decoded once and frames are decoded concurrently, so sharp's cache and threads give no benefit.
sharp.cache(false);
sharp.concurrency(1);

/** The pixel limit guards against decompression bombs, and exceeds any camera's resolution. */
const DECODE_OPTIONS = { ignoreIcc: true, limitInputPixels: 2 ** 27 };

/** A file path, or the encoded bytes. */
export type ImageInput = string | Uint8Array;

async function runDecoder<Result>(input: ImageInput, decode: (image: Sharp) => Promise<Result>): Promise<Result> {
  try {
    return await decode(sharp(typeof input === 'string' ? await readFile(input) : input, DECODE_OPTIONS));
  } catch (error) {
    const name = typeof input === 'string' ? input : 'an image';
    throw new UserError(`cannot read ${name}: ${getErrorMessage(error).split('\n')[0]}`);
  }
}

/** Reads the size in pixels from the header, without validating the pixel data. */
export function readImageSize(input: ImageInput): Promise<{ width: number; height: number }> {
  return runDecoder(input, async (image) => {
    const { width, height } = await image.metadata();
    return { width, height };
  });
}

/** Decodes to 8-bit sRGB. `transformImage` may crop and resize, which is cheapest during decoding. */
export function decodeColorImage(input: ImageInput, transformImage = (image: Sharp) => image): Promise<ColorImage> {
  return runDecoder(input, async (image) => {
    const { data, info } = await transformImage(image)
      .removeAlpha()
      .toColourspace('srgb')
      .raw()
      .toBuffer({ resolveWithObject: true });
    return { width: info.width, height: info.height, data };
  });
}

/** Decodes a TIFF with signed, 32-bit or floating-point samples, which sharp would otherwise clip to 8 bits. */
async function decodeIntegerValues(image: Sharp): Promise<Uint16Array> {
  const bytes = await image.toColourspace('b-w').raw({ depth: 'float' }).toBuffer();
  const values = new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
  const invalidValue = values.find((value) => (value & 0xffff) !== value);
  if (invalidValue !== undefined)
    throw new Error(`it contains the value ${invalidValue}; expected integers from 0 to 65535`);
  return new Uint16Array(values);
}

/** Decodes a single-channel image, such as depth units or class ids, without scaling its values. */
export function decodeScalarImage(input: ImageInput): Promise<Image<Uint16Array> & { bits: 8 | 16 }> {
  return runDecoder(input, async (image) => {
    const { width, height, channels, depth } = await image.metadata();
    if (channels !== 1) throw new Error(`it has ${channels} channels where one was expected`);
    if (depth === 'uchar') {
      return { width, height, bits: 8, data: Uint16Array.from(await image.toColourspace('b-w').raw().toBuffer()) };
    }
    if (depth !== 'ushort') return { width, height, bits: 16, data: await decodeIntegerValues(image) };
    const bytes = await image.toColourspace('grey16').raw({ depth: 'ushort' }).toBuffer();
    return { width, height, bits: 16, data: new Uint16Array(bytes.buffer, bytes.byteOffset, width * height) };
  });
}

export function toSharpImage({ width, height, data }: ColorImage): Sharp {
  return sharp(data, { raw: { width, height, channels: 3 } });
}

/** Encodes a single-channel PNG that `decodeScalarImage` reads back losslessly. */
export function encodeScalarPng({ width, height, data }: Image<Uint8Array | Uint16Array>): Promise<Buffer> {
  return sharp(data, { raw: { width, height, channels: 1 } })
    .toColourspace(data instanceof Uint16Array ? 'grey16' : 'b-w')
    .png({ compressionLevel: 1, adaptiveFiltering: true })
    .toBuffer();
}
