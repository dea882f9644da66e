import type { DepthImage } from '../geometry/frame.js';
import { createReadError, MIB, readBytes } from './text-file.js';

const EXR_MAGIC = 0x01312f76;
const MAX_FILE_BYTES = 64 * MIB;
const MAX_SIDE_PX = 4096;
/** A channel list of one channel with a one-letter name: the name, its NUL, 16 bytes of layout and a final NUL. */
const SINGLE_CHANNEL_LIST_BYTES = 19;

/** Returns the offset of a header attribute's value, which follows its name, its type and a 32-bit length. */
function findAttribute(bytes: Buffer, name: string, type: string): number {
  const prefix = `${name}\0${type}\0`;
  const offset = bytes.indexOf(prefix, 0, 'latin1');
  if (offset < 0) throw new Error(`its header has no ${name} attribute`);
  return offset + prefix.length + 4;
}

/** Enforces the size limit, since the decoder allocates the data window before it validates any pixel data. */
function parseSize(bytes: Buffer): { width: number; height: number } {
  if (bytes.readUInt32LE(0) !== EXR_MAGIC) throw new Error('it is not an OpenEXR file');
  const offset = findAttribute(bytes, 'dataWindow', 'box2i');
  const [minX, minY, maxX, maxY] = [0, 4, 8, 12].map((delta) => bytes.readInt32LE(offset + delta));
  if (minX === 0 && minY === 0 && [maxX, maxY].every((max) => max >= 0 && max < MAX_SIDE_PX))
    return { width: maxX + 1, height: maxY + 1 };
  throw new Error(
    `its data window is (${minX}, ${minY}) to (${maxX}, ${maxY}); it must start at (0, 0), with at most ${MAX_SIDE_PX} pixels a side`,
  );
}

async function parseFile<Result>(path: string, parse: (bytes: Buffer) => Result): Promise<Result> {
  const bytes = await readBytes(path, MAX_FILE_BYTES);
  try {
    return parse(bytes);
  } catch (error) {
    throw createReadError(
      path,
      error instanceof RangeError || error instanceof TypeError ? 'it is truncated or corrupt' : error,
    );
  }
}

export const isExr = (path: string): boolean => /\.exr$/i.test(path);

export const readExrSize = (path: string): Promise<{ width: number; height: number }> => parseFile(path, parseSize);

/** Reads an OpenEXR depth image, from its only channel or else from R, and converts it to meters. */
export async function readExrDepth(path: string, unitsPerM: number): Promise<DepthImage> {
  const { readExr } = await import('hdrify');
  return parseFile(path, (bytes) => {
    const { width, height } = parseSize(bytes);
    // The decoder accepts a single channel only under the name Y, and Record3D names it R.
    const channelsOffset = findAttribute(bytes, 'channels', 'chlist');
    if (bytes.readUInt32LE(channelsOffset - 4) === SINGLE_CHANNEL_LIST_BYTES) bytes.write('Y', channelsOffset);
    const rgba = readExr(bytes).data;
    const data = new Float32Array(width * height);
    for (let index = 0; index < data.length; index++) data[index] = rgba[4 * index] / unitsPerM || NaN;
    return { width, height, data };
  });
}
