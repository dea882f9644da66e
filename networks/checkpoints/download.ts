import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import type { Response } from 'undici';
import { writeFileAtomically } from '../../core/io/atomic-file.js';
import { getCachePath } from '../../core/runtime/cache.js';
import { computeFileSha256 } from '../../core/io/file-checksum.js';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import { DEFAULT_HTTP_TIMING, isResumeFailure, sendRequest, type HttpTiming } from './http.js';

/** A file on the Hugging Face hub. `sizeBytes` and `sha256`, if set, pin its contents. */
export interface HubFile {
  readonly repository: string;
  readonly revision: string;
  readonly name: string;
  readonly sizeBytes?: number;
  readonly sha256?: string;
  /** The cache directory. Default: `models/<repository>` in the cache. */
  readonly directory?: string;
  /** Off for the built-in models' files: they are public, and an expired token would cause a 401. */
  readonly sendsToken?: boolean;
}

const MAX_BYTES = 2 ** 31;
/** Maximum number of restarts from byte 0, for a server that does not support Range requests. */
const MAX_RESTARTS = 2;

export function getHubFileUrl({ repository, revision, name }: HubFile): string {
  const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  return `${endpoint}/${repository}/resolve/${encodeURIComponent(revision)}/${name}`;
}

/** Returns the Authorization header for HF_TOKEN, if set. `fetch` drops it on a redirect to another host. */
export function getHubAuthHeaders(): Record<string, string> {
  const token = process.env.HF_TOKEN?.trim();
  // `fetch` would also reject this token, but would include it in the error message.
  if (token && /[^!-~]/.test(token))
    throw new UserError('HF_TOKEN contains whitespace or a character that is not printable ASCII');
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** Returns the message of the innermost `cause`, because `fetch` itself reports only "fetch failed". */
export const getRootCauseMessage = (error: unknown): string =>
  (error instanceof Error && error.cause ? getRootCauseMessage(error.cause) : '') || getErrorMessage(error);

/** Buffers the body in memory, so that an interrupted process leaves no partial file in the cache. */
async function readBody(response: Response, file: HubFile, reporter: Reporter): Promise<Uint8Array[]> {
  if (!response.ok || !response.body) throw new Error(`the server returned HTTP ${response.status}`);
  const hash = createHash('sha256');
  const totalBytes = file.sizeBytes ?? Number(response.headers.get('content-length') ?? MAX_BYTES);
  const chunks: Uint8Array[] = [];
  let receivedBytes = 0;
  for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
    hash.update(chunk);
    receivedBytes += chunk.length;
    if (receivedBytes > (file.sizeBytes ?? Infinity)) break;
    if (receivedBytes > MAX_BYTES) throw new Error('the file exceeds the limit of 2 GiB');
    chunks.push(chunk);
    reporter.progress(
      `Downloading ${file.repository}`,
      receivedBytes,
      totalBytes,
      `of ${Math.round(totalBytes / 1e6)} MB`,
    );
  }
  if (file.sha256 && hash.digest('hex') !== file.sha256) throw new Error('the downloaded data has the wrong SHA-256');
  return chunks;
}

async function downloadWithRestarts(
  url: string,
  file: HubFile,
  reporter: Reporter,
  timing: HttpTiming,
): Promise<Uint8Array[]> {
  const headers = file.sendsToken ? getHubAuthHeaders() : {};
  for (let restartCount = 0; ; restartCount++) {
    try {
      return await sendRequest(url, { headers }, (response) => readBody(response, file, reporter), timing);
    } catch (error) {
      if (!isResumeFailure(error) || restartCount === MAX_RESTARTS) throw error;
    }
  }
}

/** Returns the cached path of `file`, downloading it first if it is missing or does not match `file.sha256`. */
export async function downloadToCache(
  file: HubFile,
  reporter: Reporter,
  timing = DEFAULT_HTTP_TIMING,
): Promise<string> {
  const path = join(file.directory ?? getCachePath('models', file.repository), file.name);
  const isCached = existsSync(path);
  if (isCached && (!file.sha256 || (await computeFileSha256(path)) === file.sha256)) return path;

  const url = getHubFileUrl(file);
  let chunks: Uint8Array[];
  try {
    await mkdir(dirname(path), { recursive: true });
    chunks = await downloadWithRestarts(url, file, reporter, timing);
  } catch (error) {
    throw new UserError(
      `${isCached ? `${path} has the wrong SHA-256, and semfuse ` : ''}cannot download ${file.repository}: ${getRootCauseMessage(error)}.\n` +
        `To supply it yourself, save\n  ${url}\nas\n  ${path}\n` +
        `${file.sha256 ? `(SHA-256 ${file.sha256}), ` : ''}or set HF_ENDPOINT to a mirror.`,
    );
  }
  await writeFileAtomically(path, Readable.from(chunks));
  return path;
}
