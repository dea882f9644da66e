// Downloads a Hugging Face hub repository into a cache directory.
import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import type { Headers } from 'undici';
import { z } from 'zod';
import { writeFileAtomically } from '../../core/io/atomic-file.js';
import { getCachePath } from '../../core/runtime/cache.js';
import { recordChecksum, removeCorruptFiles } from '../../core/io/checksum.js';
import { UserError } from '../../core/runtime/errors.js';
import { readJson } from '../../core/io/text-file.js';
import type { Reporter } from '../../core/runtime/reporter.js';
import {
  downloadToCache,
  getRootCauseMessage,
  getHubAuthHeaders,
  getHubFileUrl,
  type HubFile,
} from '../checkpoints/download.js';
import { readExternalDataPaths } from '../onnx/graph.js';
import { HF_FILES, HF_GRAPH_PATHS, createMissingGraphError, readHfLabels } from './hf-export.js';
import { sendRequest } from '../checkpoints/http.js';
import { MODEL_MANIFEST_FILE } from './manifest.js';

/** Matches `owner/name` with an optional `@revision`. */
export const HUB_REPOSITORY_PATTERN = /^(\w[\w.-]*\/\w[\w.-]*)(?:@(\w[\w./-]*))?$/;

const MAX_REDIRECTS = 5;
const COMMIT_PATTERN = /^[\da-f]{40}$/;
const SAFE_RELATIVE_PATH_PATTERN = /^(?!.*\.\.)\w[\w./ -]*$/;

/**
 * Returns the hub's HEAD response headers for `file`, or undefined on 404. Does not follow redirects to other hosts.
 */
async function fetchFileHeaders(file: HubFile): Promise<Headers | undefined> {
  const createFetchError = (reason: string) =>
    new UserError(`${file.repository} is not a local directory, and cannot be fetched from ${url.origin}: ${reason}`);
  let url = new URL(getHubFileUrl(file));
  for (let redirectCount = 0; redirectCount < MAX_REDIRECTS; redirectCount++) {
    const request = { method: 'HEAD', redirect: 'manual', headers: getHubAuthHeaders() } as const;
    const { status, headers } = await sendRequest(url, request, (response) => response).catch((error: unknown) =>
      Promise.reject(createFetchError(getRootCauseMessage(error))),
    );
    if (status === 404) return undefined;
    if (status === 401 || status === 403) {
      throw createFetchError(`HTTP ${status}. Check the name; a private or gated model needs HF_TOKEN`);
    }
    if (status >= 400) throw createFetchError(`HTTP ${status}`);
    const next = new URL(headers.get('location') ?? url, url);
    // A renamed repository redirects within the hub.
    if (status < 300 || headers.has('x-repo-commit') || next.origin !== url.origin) return headers;
    url = next;
  }
  throw createFetchError(`redirect limit of ${MAX_REDIRECTS} reached`);
}

async function downloadRepository(repository: string, revision: string, reporter: Reporter): Promise<string> {
  const fetchHeadersByName = (name: string) => fetchFileHeaders({ repository, revision, name });
  const configHeaders = (await fetchHeadersByName(HF_FILES.config)) ?? (await fetchHeadersByName(MODEL_MANIFEST_FILE));
  if (!configHeaders) {
    throw new UserError(
      `${repository} is neither a local directory nor a repository with a ${HF_FILES.config} at ${revision}`,
    );
  }
  const commit = configHeaders.get('x-repo-commit') ?? '';
  if (!COMMIT_PATTERN.test(commit))
    throw new UserError(`the hub's response for ${repository}@${revision} has no valid x-repo-commit header`);
  const directory = getCachePath('hub', repository, commit);

  /** Downloads the file `name`. Returns false if the repository does not contain it. */
  async function downloadIfPresent(name: string): Promise<boolean> {
    if (!SAFE_RELATIVE_PATH_PATTERN.test(name))
      throw new UserError(
        `${repository} references the file ${JSON.stringify(name)}, which is not a relative path inside the repository`,
      );
    const file = { repository, revision: commit, name, directory, sendsToken: true };
    const headers = await fetchFileHeaders(file);
    // Only large (LFS) files have their SHA-256 as the ETag.
    const sha256 = /[\da-f]{64}/.exec(headers?.get('x-linked-etag') ?? '')?.[0];
    if (headers) await recordChecksum(await downloadToCache({ ...file, sha256 }, reporter));
    return headers !== undefined;
  }

  let graphs = HF_GRAPH_PATHS;
  if (await downloadIfPresent(MODEL_MANIFEST_FILE)) {
    graphs = [
      (await readJson(join(directory, MODEL_MANIFEST_FILE), z.object({ onnx: z.string().default(graphs[0]) }))).onnx,
    ];
  } else {
    for (const name of Object.values(HF_FILES)) await downloadIfPresent(name);
    await readHfLabels(directory, repository);
  }
  for (const graph of graphs) {
    if (!(await downloadIfPresent(graph))) continue;
    for (const data of await readExternalDataPaths(join(directory, graph)))
      await downloadIfPresent(posix.join(posix.dirname(graph), data));
    return commit;
  }
  throw createMissingGraphError(repository);
}

/**
 * Returns the cache directory of the repository `name`, downloading it if needed. The revision is resolved to a commit
 * once and pinned, so later runs are reproducible and work offline.
 */
export async function getHubModelDirectory(name: string, reporter: Reporter): Promise<string> {
  const [, repository, revision = 'main'] = HUB_REPOSITORY_PATTERN.exec(name)!;
  const refPath = getCachePath('hub', repository, 'refs', encodeURIComponent(revision));
  let commit = await readFile(refPath, 'utf8').catch(() => '');
  if (COMMIT_PATTERN.test(commit) && existsSync(getCachePath('hub', repository, commit))) {
    if (await removeCorruptFiles(getCachePath('hub', repository, commit)))
      await downloadRepository(repository, commit, reporter);
  } else {
    commit = await downloadRepository(repository, revision, reporter);
    await mkdir(dirname(refPath), { recursive: true });
    await writeFileAtomically(refPath, commit);
    reporter.info(`${repository} is pinned to commit ${commit} in ${getCachePath('hub', repository)}`);
  }
  return getCachePath('hub', repository, commit);
}
