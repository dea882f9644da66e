// The two CompressedImage formats named zstd. Both hold a raw image's bytes.
import { promisify } from 'node:util';
import { gunzip, zstdDecompress } from 'node:zlib';
import { getErrorMessage, UserError } from '../core/runtime/errors.js';
import { truncateText, MIB } from '../core/io/text-file.js';
import type { CompressedImage, ImageMessage } from './standard.js';

/** 16.7 million pixels of 4 bytes. */
const MAX_IMAGE_BYTES = 64 * MIB;
/** Little-endian: uint32 height, uint32 width, uint8 is_bigendian, uint32 step, uint32 length of the encoding. */
const TRANSPORT_HEADER_BYTES = 17;
const MAX_ENCODING_BYTES = 64;
/** The RealSense SDK's, for pixel formats that PNG cannot hold. */
const SDK_FORMAT = /^(\w+); zstd; (\d+)x(\d+) step=(\d+)$/;

export const isZstdImage = ({ format }: CompressedImage): boolean => format === 'zstd' || SDK_FORMAT.test(format);

/** The image with its `data` still compressed. Undefined if the header is truncated. */
export function parseZstdHeader({ header, format, data }: CompressedImage): ImageMessage | undefined {
  const match = SDK_FORMAT.exec(format);
  if (match) {
    const [width, height, step] = match.slice(2).map(Number);
    return { header, height, width, encoding: match[1], is_bigendian: 0, step, data };
  }
  if (data.length < TRANSPORT_HEADER_BYTES) return undefined;
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  const payloadOffset = TRANSPORT_HEADER_BYTES + bytes.readUInt32LE(13);
  if (payloadOffset > Math.min(data.length, TRANSPORT_HEADER_BYTES + MAX_ENCODING_BYTES)) return undefined;
  return {
    header,
    height: bytes.readUInt32LE(0),
    width: bytes.readUInt32LE(4),
    is_bigendian: bytes[8],
    step: bytes.readUInt32LE(9),
    encoding: bytes.toString('latin1', TRANSPORT_HEADER_BYTES, payloadOffset),
    data: data.subarray(payloadOffset),
  };
}

/** Despite its name, image_transport's zstd plugin writes a gzip stream. */
export async function decodeZstdImage(message: CompressedImage): Promise<ImageMessage> {
  const image = parseZstdHeader(message);
  if (!image) throw new UserError(`a zstd image of ${message.data.length} bytes has no valid header`);
  const byteCount = image.step * image.height;
  const description = `a zstd image of ${image.width} x ${image.height} ${truncateText(JSON.stringify(image.encoding))} with step ${image.step}`;
  if (byteCount > MAX_IMAGE_BYTES) {
    throw new UserError(`${description} has ${byteCount} bytes; the limit is ${MAX_IMAGE_BYTES / MIB} MiB`);
  }
  // A chunk larger than the output lets zlib finish in one pass.
  const options = { maxOutputLength: Math.max(byteCount, 1), chunkSize: byteCount + 64 };
  try {
    const decompressed =
      message.format === 'zstd'
        ? promisify(gunzip)(image.data, options)
        : promisify(zstdDecompress)(image.data, options);
    return { ...image, data: await decompressed };
  } catch (error) {
    throw new UserError(`${description} is corrupt: ${getErrorMessage(error)}`);
  }
}
