// The .sens format, version 4. The file has no index, so one is built by seeking through the frame headers.
import { open, type FileHandle } from 'node:fs/promises';
import { getErrorMessage, UserError } from '../../../core/runtime/errors.js';
import type { Reporter } from '../../../core/runtime/reporter.js';

const VERSION = 4;
const MAX_NAME_BYTES = 4096;
const MAX_SIDE_PX = 8192;
const MAX_FRAMES = 10_000_000;
/** Size of the header fields that follow the sensor name. */
const CALIBRATION_BYTES = 292;
const FRAME_HEADER_BYTES = 96;

const COLOR_CODECS = ['raw', 'png', 'jpeg'] as const;
const DEPTH_CODECS = ['raw', 'zlib'] as const;

export interface SensCamera<Codec> {
  /** Both matrices are 4 x 4, row-major. */
  readonly intrinsic: readonly number[];
  readonly extrinsic: readonly number[];
  readonly codec: Codec;
  readonly width: number;
  readonly height: number;
}

export interface SensHeader {
  readonly color: SensCamera<(typeof COLOR_CODECS)[number]>;
  readonly depth: SensCamera<(typeof DEPTH_CODECS)[number]>;
  readonly depthUnitsPerM: number;
}

export interface SensFrame {
  /** 4 x 4, row-major. */
  readonly worldFromCamera: readonly number[];
  readonly stampUs: number;
  /** File offset of the color data, which the depth data immediately follows. */
  readonly byteOffset: number;
  readonly colorBytes: number;
  readonly depthBytes: number;
}

/** Reads `length` bytes at `byteOffset`, or fewer at the end of the file. */
export async function readFileRange(file: FileHandle, byteOffset: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, byteOffset);
  return buffer.subarray(0, bytesRead);
}

const readMatrix4 = (bytes: Buffer, byteOffset: number) =>
  Array.from({ length: 16 }, (_, i) => bytes.readFloatLE(byteOffset + 4 * i));
const readUint64 = (bytes: Buffer, byteOffset: number) => Number(bytes.readBigUInt64LE(byteOffset));

function checkRange(fieldName: string, value: number, byteOffset: number, min: number, max: number): number {
  if (value >= min && value <= max) return value;
  throw new Error(`${fieldName} at byte ${byteOffset} is ${value}; expected ${min} to ${max}`);
}

async function readHeader(file: FileHandle): Promise<{ header: SensHeader; frameCount: number; end: number }> {
  const bytes = await readFileRange(file, 0, 12 + MAX_NAME_BYTES + CALIBRATION_BYTES);
  const createTruncationError = () => new Error(`it ends at byte ${bytes.length}, inside its header`);
  if (bytes.length < 12) throw createTruncationError();
  if (bytes.readUInt32LE(0) !== VERSION) {
    throw new Error(`it is not a .sens file of version ${VERSION}: byte 0 gives version ${bytes.readUInt32LE(0)}`);
  }
  const start = 12 + checkRange("the length of the sensor's name", readUint64(bytes, 4), 4, 0, MAX_NAME_BYTES);
  if (bytes.length < start + CALIBRATION_BYTES) throw createTruncationError();

  function readCamera<Codec>(name: string, index: number, codecs: readonly Codec[]): SensCamera<Codec> {
    const [codecOffset, sizeOffset] = [start + 256 + 4 * index, start + 264 + 8 * index];
    const codec = codecs[bytes.readInt32LE(codecOffset)];
    if (!codec) {
      const known = codecs.map((known, code) => `${code} (${String(known)})`).join(', ');
      throw new Error(
        `the ${name} codec at byte ${codecOffset} is ${bytes.readInt32LE(codecOffset)}; supported codecs are ${known}`,
      );
    }
    return {
      intrinsic: readMatrix4(bytes, start + 128 * index),
      extrinsic: readMatrix4(bytes, start + 128 * index + 64),
      codec,
      width: checkRange(`the ${name} width`, bytes.readUInt32LE(sizeOffset), sizeOffset, 1, MAX_SIDE_PX),
      height: checkRange(`the ${name} height`, bytes.readUInt32LE(sizeOffset + 4), sizeOffset + 4, 1, MAX_SIDE_PX),
    };
  }
  return {
    header: {
      color: readCamera('color', 0, COLOR_CODECS),
      depth: readCamera('depth', 1, DEPTH_CODECS),
      depthUnitsPerM: checkRange('the depth scale', bytes.readFloatLE(start + 280), start + 280, 1, 1e6),
    },
    frameCount: checkRange('the number of frames', readUint64(bytes, start + 284), start + 284, 0, MAX_FRAMES),
    end: start + CALIBRATION_BYTES,
  };
}

/** Upper bound on the encoded size: no codec doubles the size of an image. */
const getMaxEncodedBytes = ({ width, height }: SensCamera<unknown>, pixelBytes: number) =>
  2 * width * height * pixelBytes + 2 ** 16;

async function indexFrames(file: FileHandle, path: string, reporter: Reporter) {
  const { header, frameCount, end } = await readHeader(file);
  const { size } = await file.stat();
  const frames: SensFrame[] = [];
  let byteOffset = end;
  // After a recorder crash, the frame count may be 0 and the file may end in zeros.
  while (frames.length < (frameCount || MAX_FRAMES)) {
    const bytes = await readFileRange(file, byteOffset, FRAME_HEADER_BYTES);
    if (bytes.length < FRAME_HEADER_BYTES || bytes.every((byte) => byte === 0)) break;
    const readSize = (offset: number, name: string, max: number) =>
      checkRange(`the ${name} size of frame ${frames.length}`, readUint64(bytes, offset), byteOffset + offset, 0, max);
    const colorBytes = readSize(80, 'color', getMaxEncodedBytes(header.color, 3));
    const depthBytes = readSize(88, 'depth', getMaxEncodedBytes(header.depth, 2));
    const nextOffset = byteOffset + FRAME_HEADER_BYTES + colorBytes + depthBytes;
    if (nextOffset > size) break;
    const [worldFromCamera, stampUs] = [readMatrix4(bytes, 0), readUint64(bytes, 72)];
    frames.push({ worldFromCamera, stampUs, byteOffset: byteOffset + FRAME_HEADER_BYTES, colorBytes, depthBytes });
    byteOffset = nextOffset;
    if (frames.length % 2000 === 0) reporter.progress('Indexing', byteOffset, size);
  }
  reporter.progress('Indexing', size, size);
  if (frames.length === 0) throw new Error(`it has no complete frame after its header, which ends at byte ${end}`);
  if (frames.length !== frameCount) {
    const totalSuffix = frameCount > 0 ? ` of ${frameCount}` : '';
    reporter.warn(
      `${path} is truncated after byte ${byteOffset}; using its ${frames.length} complete frames${totalSuffix}`,
    );
  }
  return { header, frames };
}

export async function indexSensFile(
  path: string,
  reporter: Reporter,
): Promise<{ header: SensHeader; frames: SensFrame[] }> {
  let file: FileHandle | undefined;
  try {
    file = await open(path);
    return await indexFrames(file, path, reporter);
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${getErrorMessage(error)}`);
  } finally {
    await file?.close();
  }
}
