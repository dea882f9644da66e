// HTTP requests that honor HTTPS_PROXY, HTTP_PROXY and NO_PROXY, retry transient failures and resume with Range.
import type { RequestInit, Response } from 'undici';

const MAX_RETRIES = 5;
/** Excludes DNS failures and refused connections, so that an offline machine fails immediately. */
const TRANSIENT_ERROR_CODES = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_BODY_TIMEOUT'];

export interface HttpTiming {
  /** Timeout for the response headers, and between two chunks of the body. */
  readonly idleTimeoutMs: number;
  /** Doubles with each retry. A `Retry-After` header overrides it, up to `MAX_RETRY_DELAY_MS`. */
  readonly retryDelayMs: number;
}

export const DEFAULT_HTTP_TIMING: HttpTiming = { idleTimeoutMs: 30_000, retryDelayMs: 500 };
const MAX_RETRY_DELAY_MS = 60_000;

/** As in curl, the lowercase variable has precedence, and a proxy without a scheme is an HTTP proxy. */
function getProxyUrl(variable: string): string | undefined {
  const proxy = process.env[variable] || process.env[variable.toUpperCase()];
  return !proxy || proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** Calls `readResponse` with the final response, and then closes the connections. */
export async function sendRequest<Result>(
  url: string | URL,
  init: Pick<RequestInit, 'method' | 'redirect'> & { headers: Record<string, string> },
  readResponse: (response: Response) => Result | Promise<Result>,
  { idleTimeoutMs, retryDelayMs } = DEFAULT_HTTP_TIMING,
): Promise<Result> {
  // Imported on demand, because a run with a filled cache sends no request.
  const { EnvHttpProxyAgent, fetch, RetryAgent } = await import('undici');
  const agent = new EnvHttpProxyAgent({
    httpProxy: getProxyUrl('http_proxy'),
    httpsProxy: getProxyUrl('https_proxy'),
    headersTimeout: idleTimeoutMs,
    bodyTimeout: idleTimeoutMs,
  });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => agent.destroy());
  const dispatcher = new RetryAgent(agent, {
    maxRetries: MAX_RETRIES,
    minTimeout: retryDelayMs,
    maxTimeout: MAX_RETRY_DELAY_MS,
    errorCodes: TRANSIENT_ERROR_CODES,
    throwOnError: false,
  });
  // The offsets of a Range request would not be valid for a body that is compressed on the fly.
  const headers = { ...init.headers, 'accept-encoding': 'identity' };
  return await readResponse(await fetch(url, { ...init, headers, dispatcher }));
}

/** Whether the connection was interrupted and the server did not honor the Range request for the remaining bytes. */
export const isResumeFailure = (error: unknown): boolean =>
  ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code === 'UND_ERR_REQ_RETRY';
