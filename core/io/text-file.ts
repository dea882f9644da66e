import { createReadStream, readFileSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { z } from 'zod';
import { getErrorMessage, UserError } from '../runtime/errors.js';

export const MIB = 2 ** 20;
const MAX_TEXT_BYTES = 256 * MIB;

/** Shortens text of over 1000 characters to its start and end, for error messages that quote unbounded input. */
export const truncateText = (text: string): string =>
  text.length > 1000 ? `${text.slice(0, 700)} ... ${text.slice(-200)}` : text;

export const createReadError = (path: string, cause: unknown): UserError =>
  new UserError(`cannot read ${path}: ${truncateText(getErrorMessage(cause))}`);

function assertMaxFileSize(path: string, maxBytes: number): void {
  if (statSync(path).size > maxBytes) throw new Error(`it is larger than the limit of ${maxBytes / MIB} MiB`);
}

function decodeText(path: string, bytes: Buffer): string {
  if (bytes.includes(0)) throw new UserError(`${path} is not UTF-8 text`);
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}

export async function readBytes(path: string, maxBytes = MAX_TEXT_BYTES): Promise<Buffer> {
  try {
    assertMaxFileSize(path, maxBytes);
    return await readFile(path);
  } catch (error) {
    throw createReadError(path, error);
  }
}

/** Reads a UTF-8 file, removes the byte order mark and normalizes line endings to LF. */
export async function readText(path: string, maxBytes?: number): Promise<string> {
  return decodeText(path, await readBytes(path, maxBytes));
}

/**
 * Streams the lines of `readText` in batches, in constant memory. It ends early, after yielding the start of a line,
 * if that line is longer than `maxLineLength`.
 */
export async function* readLineBatches(
  path: string,
  maxLineLength: number,
  maxBytes = MAX_TEXT_BYTES,
): AsyncGenerator<string[]> {
  let remainder: string | undefined;
  try {
    assertMaxFileSize(path, maxBytes);
    for await (const chunk of createReadStream(path, 'utf8') as AsyncIterable<string>) {
      if (chunk.includes('\0')) throw new UserError(`${path} is not UTF-8 text`);
      const text = remainder === undefined ? chunk.replace(/^\uFEFF/, '') : remainder + chunk;
      // A carriage return at the end stays in the remainder, since the next chunk may start with its line feed.
      const lines = text.replace(/\r\n|\r(?!$)/g, '\n').split('\n');
      remainder = lines.pop()!;
      yield lines;
      if (remainder.length > maxLineLength + 1) break;
    }
  } catch (error) {
    throw error instanceof UserError ? error : createReadError(path, error);
  }
  yield (remainder ?? '').split('\r');
}

/** Synchronous `readText` with a 1 MiB limit, for configuration files that are read at start-up. */
export function readSettingsText(path: string): string {
  try {
    assertMaxFileSize(path, MIB);
    return decodeText(path, readFileSync(path));
  } catch (error) {
    throw error instanceof UserError ? error : createReadError(path, error);
  }
}

export async function readJson<Content>(path: string, schema: z.ZodType<Content>, maxBytes?: number): Promise<Content> {
  const text = await readText(path, maxBytes);
  try {
    const { data, error } = schema.safeParse(JSON.parse(text));
    if (!error) return data;
    throw new Error([error.issues[0].path.join('.'), error.issues[0].message].filter(Boolean).join(': '));
  } catch (error) {
    throw createReadError(path, error);
  }
}
