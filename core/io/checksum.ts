// Detects corruption of cached files. The checksum of `FILE` is stored in `FILE.crc32`.
import { createReadStream, existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { writeFileAtomically } from './atomic-file.js';

const SUFFIX = '.crc32';

const getChecksumPath = (path: string): string => `${path}${SUFFIX}`;

async function computeChecksum(path: string): Promise<string> {
  let checksum = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 20 }) as AsyncIterable<Buffer>)
    checksum = crc32(chunk, checksum);
  return String(checksum);
}

/** False if the file or its checksum is missing, or if they disagree. */
export async function hasValidChecksum(path: string): Promise<boolean> {
  const checksumPath = getChecksumPath(path);
  if (!existsSync(path) || !existsSync(checksumPath)) return false;
  return (await readFile(checksumPath, 'utf8')) === (await computeChecksum(path));
}

/** Writes the checksum first, so that a file never exists without it. Creates the parent directory. */
export async function writeWithChecksum(path: string, data: Uint8Array): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomically(getChecksumPath(path), String(crc32(data)));
  await writeFileAtomically(path, data);
}

export async function recordChecksum(path: string): Promise<void> {
  await writeFileAtomically(getChecksumPath(path), await computeChecksum(path));
}

/**
 * Deletes the files under `directory` that fail their checksum. Returns whether any file with a checksum is now missing.
 * The checksums stay, so that the result holds until the files are replaced.
 */
export async function removeCorruptFiles(directory: string): Promise<boolean> {
  let isIncomplete = false;
  for (const name of await readdir(directory, { recursive: true })) {
    if (!name.endsWith(SUFFIX)) continue;
    const path = join(directory, name.slice(0, -SUFFIX.length));
    if (await hasValidChecksum(path)) continue;
    await rm(path, { force: true });
    isIncomplete = true;
  }
  return isIncomplete;
}
