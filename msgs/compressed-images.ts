// The message formats of image_transport's `compressed`, `compressedDepth` and `zstd` plugins.
import { UserError } from '../core/runtime/errors.js';
import type { Image } from '../core/geometry/frame.js';
import { decodeColorImage, decodeScalarImage } from '../core/io/images.js';
import { toColorMessage, toDepthMessage, toUint16DepthMessage } from './images.js';
import type { CompressedImage, Header, ImageMessage } from './standard.js';
import { decodeZstdImage, isZstdImage, parseZstdHeader } from './zstd-images.js';

export type AnyImage = ImageMessage | CompressedImage;

/** The compressedDepth header: an int32, then the two float32 parameters of the `32FC1` inverse-depth quantization. */
const DEPTH_HEADER_BYTES = 12;
/** Offsets of the bit depth and the color type in a PNG file. */
const PNG_HEADER = { bitDepth: 24, colorType: 25 };
/** The mapper's maximum input pixel count. */
const MAX_PIXELS = 2 ** 24;

export const isCompressed = (message: AnyImage): message is CompressedImage => 'format' in message;
const isPng = (data: Uint8Array): boolean => data[0] === 0x89 && data[1] === 0x50 && data[2] === 0x4e;

export function toCompressedColor(header: Header, format: 'jpeg' | 'png', data: Uint8Array): CompressedImage {
  return { header, format: `rgb8; ${format} compressed bgr8`, data };
}

/** Detects the format from the magic bytes, because topic names and `format` fields are often wrong. */
export function detectImageFormat(data: Uint8Array): 'jpeg' | 'png' | undefined {
  if (isPng(data)) return 'png';
  return data[0] === 0xff && data[1] === 0xd8 ? 'jpeg' : undefined;
}

/** The encoding of the uncompressed image. Undefined if the compression is unknown, or has destroyed depth values. */
export function getImageEncoding(message: AnyImage): string | undefined {
  if (!isCompressed(message)) return message.encoding;
  if (isZstdImage(message)) return parseZstdHeader(message)?.encoding;
  const { format, data } = message;
  const statedEncoding = /^(\w+);/.exec(format)?.[1];
  const isDepth = /^(16UC1|32FC1|mono16)/.test(format);
  if (isPng(data) && data[PNG_HEADER.colorType] === 0 && data[PNG_HEADER.bitDepth] === 16)
    return statedEncoding === 'mono16' ? 'mono16' : '16UC1';
  if (detectImageFormat(data)) return isDepth ? undefined : (statedEncoding ?? 'rgb8');
  if (format.includes('compressedDepth')) return statedEncoding ?? '16UC1';
  return /jpe?g|png|tiff/.test(format) && !isDepth ? (statedEncoding ?? 'rgb8') : undefined;
}

export async function decompressColorMessage(message: AnyImage): Promise<ImageMessage> {
  if (!isCompressed(message)) return message;
  return isZstdImage(message)
    ? decodeZstdImage(message)
    : toColorMessage(message.header, await decodeColorImage(message.data));
}

export async function decompressDepthMessage(message: AnyImage): Promise<ImageMessage> {
  if (!isCompressed(message)) return message;
  if (isZstdImage(message)) return decodeZstdImage(message);
  const { header, format, data } = message;
  if (isPng(data)) return toUint16DepthMessage(header, await decodeDepthPng(data));
  if (!format.includes('compressedDepth') || data.length < DEPTH_HEADER_BYTES + 8) {
    throw new UserError(`${data.length} bytes in the format ${JSON.stringify(format)} are not compressedDepth or PNG`);
  }
  const payload = data.subarray(DEPTH_HEADER_BYTES);
  const units = format.includes('rvl') ? decodeRvl(payload) : await decodeDepthPng(payload);
  if (!format.startsWith('32FC1')) return toUint16DepthMessage(header, units);
  const view = new DataView(data.buffer, data.byteOffset);
  const [scale, offset] = [view.getFloat32(4, true), view.getFloat32(8, true)];
  const depthsM = new Float32Array(units.data.length);
  for (let i = 0; i < depthsM.length; i++) depthsM[i] = units.data[i] ? scale / (units.data[i] - offset) : NaN;
  return toDepthMessage(header, { ...units, data: depthsM });
}

async function decodeDepthPng(data: Uint8Array): Promise<Image<Uint16Array>> {
  const units = await decodeScalarImage(data);
  if (units.bits !== 16) throw new UserError('a compressed depth image has 8 bits per pixel; expected 16');
  return units;
}

/**
 * Decodes Wilson's RVL (run-length, variable-length) format: alternating runs of zeros and of zigzag deltas, in nibbles
 * with three value bits.
 */
function decodeRvl(bytes: Uint8Array): Image<Uint16Array> {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const [width, height] = [view.getUint32(0, true), view.getUint32(4, true)];
  const createCorruptError = () =>
    new UserError(`an RVL depth image of ${width} x ${height} in ${bytes.length} bytes is corrupt`);
  if (width * height > MAX_PIXELS) throw createCorruptError();
  let [offset, word, nibblesLeft] = [8, 0, 0];
  const readValue = (): number => {
    for (let value = 0, shift = 0; shift < 30; shift += 3) {
      if (nibblesLeft-- === 0) {
        if (offset + 4 > bytes.length) break;
        word = view.getInt32(offset, true);
        offset += 4;
        nibblesLeft = 7;
      }
      value |= ((word >>> 28) & 7) << shift;
      const isLast = word >= 0;
      word <<= 4;
      if (isLast) return value;
    }
    throw createCorruptError();
  };
  const data = new Uint16Array(width * height);
  for (let i = 0, previous = 0; i < data.length;) {
    i += readValue();
    const end = i + readValue();
    if (end > data.length) throw createCorruptError();
    for (; i < end; i++) {
      const zigzag = readValue();
      data[i] = previous += (zigzag >>> 1) ^ -(zigzag & 1);
    }
  }
  return { width, height, data };
}
