import { readFile } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import sharp from 'sharp';
import { UserError } from '../../core/runtime/errors.js';
import type { Image } from '../../core/geometry/frame.js';
import { decodeScalarImage } from '../../core/io/images.js';
import type { Rgb } from '../../core/labels/labels.js';
import { withAnnotationFileContext } from './image-lookup.js';

/** Per pixel, a gray value, a palette index or a packed color, depending on `kind`. Transparent pixels are 0. */
export interface DecodedMask extends Image<Uint8Array | Uint16Array | Uint32Array> {
  readonly kind: 'grays' | 'indices' | 'colors';
  /** Packed palette colors, if `kind` is `indices`. */
  readonly palette?: readonly number[];
}

export const packMaskColor = ([red, green, blue]: Rgb): number => (red << 16) | (green << 8) | blue;

/** Returns a PNG's palette and overwrites it in place, so that each index decodes to the gray value equal to it. */
function extractAndReplacePalette(png: Buffer): number[] {
  let offset = 8;
  while (png.toString('latin1', offset + 4, offset + 8) !== 'PLTE') offset += 12 + png.readUInt32BE(offset);
  const end = offset + 8 + png.readUInt32BE(offset);
  const palette: number[] = [];
  for (let entry = offset + 8; entry < end; entry += 3) {
    const index = palette.push(png.readUIntBE(entry, 3)) - 1;
    png.fill(index, entry, entry + 3);
  }
  png.writeUInt32BE(crc32(png.subarray(offset + 4, end)), end);
  return palette;
}

/** Detects gray ids that a PNG optimizer converted to a palette: grays below 64 are too dark to be display colors. */
function isIdPalette(palette: readonly number[]): boolean {
  const grays = palette.filter((color) => color !== 0 && color !== 0xffffff);
  return grays.length > 0 && grays.every((color) => color % 0x010101 === 0 && color < 0x404040);
}

export function readMaskFile(path: string): Promise<DecodedMask> {
  return withAnnotationFileContext(path, async () => {
    const bytes = await readFile(path);
    const { width, height, format, channels, depth, isPalette } = await sharp(bytes).metadata();
    if (format !== 'png') throw new UserError(`${path} must be a PNG, because lossy formats alter class ids`);
    if (channels === 1) return { ...(await decodeScalarImage(bytes)), kind: 'grays' };
    if (depth === 'ushort') throw new Error('a 16-bit mask must have one channel');

    const palette = isPalette ? extractAndReplacePalette(bytes) : undefined;
    const rgba = await sharp(bytes, { ignoreIcc: true }).toColourspace('srgb').ensureAlpha().raw().toBuffer();
    const data = new Uint32Array(width * height);
    let isGray = true;
    for (let i = 0, offset = 0; i < data.length; i++, offset += 4) {
      // Only fully transparent pixels are unannotated, because overlays are often saved semi-transparent.
      if (rgba[offset + 3] === 0) continue;
      data[i] = (rgba[offset] << 16) | (rgba[offset + 1] << 8) | rgba[offset + 2];
      isGray &&= data[i] === 0x010101 * rgba[offset];
    }
    if (!isGray) return { width, height, data, kind: 'colors' };
    if (palette && isIdPalette(palette))
      return { width, height, data: data.map((i) => palette[i & 255] & 255), kind: 'grays' };
    return { width, height, data: data.map((value) => value & 255), kind: palette ? 'indices' : 'grays', palette };
  });
}
