import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { constants, createZstdDecompress, zstdDecompressSync } from 'node:zlib';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { MIB } from '../../core/io/text-file.js';
import { MAX_RECORD_BYTES } from './storage.js';

export const isZstd = (bytes: Uint8Array): boolean => [0x28, 0xb5, 0x2f, 0xfd].every((byte, i) => bytes[i] === byte);

/** The decoder allocates the window that a frame's header declares, up to libzstd's default limit. */
function describeZstdError(error: unknown): string {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'ZSTD_error_frameParameter_windowTooLarge') return 'its zstd window is over 128 MiB';
  return code === 'ERR_BUFFER_TOO_LARGE' ? 'it decompresses to more bytes than allowed' : getErrorMessage(error);
}

/** `expectedBytes` is the decompressed size, if known: it limits the output, which is then allocated once. */
export function decompressZstd(compressed: Uint8Array, expectedBytes?: number): Buffer {
  const options =
    expectedBytes === undefined
      ? { maxOutputLength: MAX_RECORD_BYTES }
      : { maxOutputLength: expectedBytes + 1, chunkSize: expectedBytes + constants.Z_MIN_CHUNK };
  try {
    return zstdDecompressSync(compressed, options);
  } catch (error) {
    throw new Error(describeZstdError(error), { cause: error });
  }
}

/** A truncated input yields the blocks that are complete. `outputPath` is in the temporary directory. */
export async function decompressZstdFile(inputPath: string, outputPath: string, reporter: Reporter): Promise<void> {
  const { size } = await stat(inputPath);
  const input = createReadStream(inputPath, { highWaterMark: MIB });
  const decoder = createZstdDecompress({ chunkSize: MIB, finishFlush: constants.ZSTD_e_flush });
  const finished = pipeline(input, decoder, createWriteStream(outputPath));
  input.on('data', () => reporter.progress('Unpacking', input.bytesRead, size));
  await finished.catch((error: unknown) => {
    throw new UserError(
      `cannot unpack ${inputPath} into ${tmpdir()}, after byte ${decoder.bytesWritten}: ${describeZstdError(error)}`,
    );
  });
}
