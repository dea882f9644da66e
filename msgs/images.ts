// Conversions share memory with their input wherever the layout allows, so neither may be modified afterward.
import { UserError } from '../core/runtime/errors.js';
import {
  convertDepthToMeters,
  type ColorImage,
  type DepthImage,
  type Image,
  type LabelImage,
} from '../core/geometry/frame.js';
import { createSegmentationFromLabels, type Segmentation } from '../core/labels/segmentation.js';
import type { Header, ImageMessage } from './standard.js';

const COLOR_LAYOUTS = new Map([
  ['rgb8', { pixelBytes: 3, red: 0, green: 1, blue: 2 }],
  ['bgr8', { pixelBytes: 3, red: 2, green: 1, blue: 0 }],
  ['rgba8', { pixelBytes: 4, red: 0, green: 1, blue: 2 }],
  ['bgra8', { pixelBytes: 4, red: 2, green: 1, blue: 0 }],
  ['8UC3', { pixelBytes: 3, red: 2, green: 1, blue: 0 }],
  ['8UC4', { pixelBytes: 4, red: 2, green: 1, blue: 0 }],
  ['mono8', { pixelBytes: 1, red: 0, green: 0, blue: 0 }],
  ['8UC1', { pixelBytes: 1, red: 0, green: 0, blue: 0 }],
]);

/** Byte offsets of the first luma sample and the shared chroma samples in a four-byte YUV 4:2:2 macropixel. */
const YUV_LAYOUTS = new Map([
  ['yuv422', { luma: 1, blue: 0, red: 2 }],
  ['uyvy', { luma: 1, blue: 0, red: 2 }],
  ['yuv422_yuy2', { luma: 0, blue: 1, red: 3 }],
  ['yuyv', { luma: 0, blue: 1, red: 3 }],
  // The RealSense SDK's names.
  ['UYVY', { luma: 1, blue: 0, red: 2 }],
  ['YUYV', { luma: 0, blue: 1, red: 3 }],
]);
const BAYER = /^bayer_(rggb|bggr|gbrg|grbg)8$/;

const DEPTH_PIXEL_BYTES = new Map([
  ['32FC1', 4],
  ['16UC1', 2],
  ['mono16', 2],
]);

const LABEL_PIXEL_BYTES = new Map([
  ['mono8', 1],
  ['8UC1', 1],
  ['mono16', 2],
  ['16UC1', 2],
  ['32SC1', 4],
  ['32SC4', 16],
]);

export function toColorMessage(header: Header, { width, height, data }: ColorImage): ImageMessage {
  return { header, height, width, encoding: 'rgb8', is_bigendian: 0, step: 3 * width, data };
}

export function toDepthMessage(header: Header, { width, height, data }: DepthImage): ImageMessage {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { header, height, width, encoding: '32FC1', is_bigendian: 0, step: 4 * width, data: bytes };
}

export function toUint16DepthMessage(header: Header, { width, height, data }: Image<Uint16Array>): ImageMessage {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { header, height, width, encoding: '16UC1', is_bigendian: 0, step: 2 * width, data: bytes };
}

/**
 * Converts depth from meters to uint16 millimeters. Undefined unless `fromDepthMessage` would restore every valid depth
 * exactly.
 */
export function toExactMillimeters({ width, height, data }: DepthImage): Image<Uint16Array> | undefined {
  const millimeters = new Uint16Array(data.length);
  for (let i = 0; i < data.length; i++) {
    const depthM = data[i];
    if (!(depthM > 0 && depthM < Infinity)) continue;
    const depthMm = (1000 * depthM + 0.5) | 0;
    if (depthMm >= 0xffff || Math.fround(depthMm / 1000) !== depthM) return undefined;
    millimeters[i] = depthMm;
  }
  return { width, height, data: millimeters };
}

/** Encodes class ids as `mono8`, so they must be below 256. */
export function toLabelMessage(header: Header, { width, height, data }: LabelImage): ImageMessage {
  return { header, height, width, encoding: 'mono8', is_bigendian: 0, step: width, data: new Uint8Array(data) };
}

export function fromLabelMessage(message: ImageMessage): LabelImage {
  assertImageSize(message, 1, 'label');
  const { width, height } = message;
  return { width, height, data: new Uint16Array(packSamples(message, 1).subarray(0, width * height)) };
}

export function fromColorMessage(message: ImageMessage): ColorImage {
  const { width, height, encoding, step, data } = message;
  if (YUV_LAYOUTS.has(encoding)) return decodeYuv(message);
  if (BAYER.test(encoding)) return decodeBayer(message);
  const { pixelBytes, red, green, blue } = getEncodingLayout(COLOR_LAYOUTS, encoding, 'color', [
    ...YUV_LAYOUTS.keys(),
    'bayer_*8',
  ]);
  assertImageSize(message, pixelBytes, 'color');
  if (encoding === 'rgb8' && step === 3 * width) return { width, height, data };
  const rgb = new Uint8Array(3 * width * height);
  for (let y = 0, targetOffset = 0; y < height; y++) {
    for (let x = 0, sourceOffset = y * step; x < width; x++, sourceOffset += pixelBytes) {
      rgb[targetOffset++] = data[sourceOffset + red];
      rgb[targetOffset++] = data[sourceOffset + green];
      rgb[targetOffset++] = data[sourceOffset + blue];
    }
  }
  return { width, height, data: rgb };
}

/** Uses limited-range BT.601, as cv_bridge does. */
function decodeYuv(message: ImageMessage): ColorImage {
  assertImageSize(message, 2, 'color');
  const { width, height, step, data } = message;
  const { luma, blue, red } = YUV_LAYOUTS.get(message.encoding)!;
  const rgb = new Uint8ClampedArray(3 * width * height);
  for (let y = 0, targetOffset = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const pairOffset = y * step + 4 * (x >> 1);
      const intensity = 1.164 * (data[y * step + 2 * x + luma] - 16);
      const u = data[pairOffset + blue] - 128;
      const v = data[pairOffset + red] - 128;
      rgb[targetOffset++] = intensity + 1.596 * v;
      rgb[targetOffset++] = intensity - 0.391 * u - 0.813 * v;
      rgb[targetOffset++] = intensity + 2.018 * u;
    }
  }
  return { width, height, data: new Uint8Array(rgb.buffer) };
}

/** Demosaics to half resolution, with one pixel per 2 x 2 Bayer cell. */
function decodeBayer(message: ImageMessage): ColorImage {
  assertImageSize(message, 1, 'color');
  const { step, data } = message;
  const cell = BAYER.exec(message.encoding)![1];
  const [red, green, otherGreen, blue] = [
    cell.indexOf('r'),
    cell.indexOf('g'),
    cell.lastIndexOf('g'),
    cell.indexOf('b'),
  ].map((cellIndex) => (cellIndex >> 1) * step + (cellIndex & 1));
  const [width, height] = [message.width >> 1, message.height >> 1];
  const rgb = new Uint8Array(3 * width * height);
  for (let y = 0, targetOffset = 0; y < height; y++) {
    for (let x = 0, sourceOffset = 2 * y * step; x < width; x++, sourceOffset += 2) {
      rgb[targetOffset++] = data[sourceOffset + red];
      rgb[targetOffset++] = (data[sourceOffset + green] + data[sourceOffset + otherGreen]) >> 1;
      rgb[targetOffset++] = data[sourceOffset + blue];
    }
  }
  return { width, height, data: rgb };
}

/**
 * Decodes depth to meters. `unitsPerM` defaults to REP 118: 16-bit images are in millimeters, and float images in
 * meters.
 */
export function fromDepthMessage(message: ImageMessage, unitsPerM?: number): DepthImage {
  const { width, height, encoding } = message;
  const pixelBytes = getEncodingLayout(DEPTH_PIXEL_BYTES, encoding, 'depth');
  assertImageSize(message, pixelBytes, 'depth');
  const { buffer, byteOffset } = packSamples(message, pixelBytes);
  if (pixelBytes === 2) {
    return convertDepthToMeters(
      { width, height, data: new Uint16Array(buffer, byteOffset, width * height) },
      unitsPerM ?? 1000,
    );
  }
  const data = new Float32Array(buffer, byteOffset, width * height);
  return { width, height, data: unitsPerM === undefined ? data : data.map((units) => units / unitsPerM) };
}

/** Encodes each pixel's candidates in the four channels of `32SC4`. */
export function toSegmentationMessage(header: Header, { width, height, data }: Segmentation): ImageMessage {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { header, height, width, encoding: '32SC4', is_bigendian: 0, step: 16 * width, data: bytes };
}

/**
 * Decodes a `32SC4` message from `toSegmentationMessage`, or an image of class ids, each of which is assigned
 * `probability`.
 */
export function fromSegmentationMessage(message: ImageMessage, probability: number): Segmentation {
  const { width, height, encoding } = message;
  const pixelBytes = getEncodingLayout(LABEL_PIXEL_BYTES, encoding, 'label');
  assertImageSize(message, pixelBytes, 'label');
  const sampleBytes = Math.min(pixelBytes, 4);
  const count = (width * pixelBytes) / sampleBytes;
  const { buffer, byteOffset } = packSamples({ ...message, width: count }, sampleBytes);
  if (encoding === '32SC4') return { width, height, data: new Uint32Array(buffer, byteOffset, count * height) };
  const Samples = pixelBytes === 1 ? Uint8Array : pixelBytes === 2 ? Uint16Array : Uint32Array;
  const ids = new Uint16Array(new Samples(buffer as ArrayBuffer, byteOffset, count * height));
  return createSegmentationFromLabels({ width, height, data: ids }, probability);
}

/** Returns the samples aligned, little-endian and without row padding, as typed arrays require. */
function packSamples({ width, height, step, is_bigendian, data }: ImageMessage, pixelBytes: number): Uint8Array {
  const rowBytes = width * pixelBytes;
  if (step === rowBytes && !is_bigendian && data.byteOffset % pixelBytes === 0) return data;
  const packed = Buffer.alloc(rowBytes * height);
  for (let y = 0; y < height; y++) packed.set(data.subarray(y * step, y * step + rowBytes), y * rowBytes);
  if (!is_bigendian || pixelBytes === 1) return packed;
  return pixelBytes === 4 ? packed.swap32() : packed.swap16();
}

function getEncodingLayout<Layout>(
  layouts: Map<string, Layout>,
  encoding: string,
  kind: string,
  otherEncodings: string[] = [],
): Layout {
  const layout = layouts.get(encoding);
  if (layout) return layout;
  const known = [...layouts.keys(), ...otherEncodings].join(', ');
  throw new UserError(`a ${kind} image has the encoding ${JSON.stringify(encoding)}; it must be one of ${known}`);
}

function assertImageSize(
  { width, height, encoding, step, data }: ImageMessage,
  pixelBytes: number,
  kind: string,
): void {
  if (width > 0 && height > 0 && step >= width * pixelBytes && data.length === step * height) return;
  throw new UserError(
    `a ${kind} image's sizes do not agree: ${width} x ${height} ${encoding}, step ${step}, ${data.length} bytes`,
  );
}
