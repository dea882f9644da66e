import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { getCachePath } from '../../core/runtime/cache.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createTempDirectory } from '../../testing/support.js';
import { downloadToCache } from './download.js';

const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);
const FAST_RETRIES = { idleTimeoutMs: 30_000, retryDelayMs: 1 };

describe('downloadToCache', () => {
  const content = Buffer.alloc(300_000, 'weights');
  const sha256 = createHash('sha256').update(content).digest('hex');
  const file = { repository: 'owner/net', revision: 'abc', name: 'w.bin', sizeBytes: content.length, sha256 };
  let server, handleRequest, requests, savedEnvironment, path;

  beforeEach(async () => {
    requests = [];
    handleRequest = (response) => response.end(content);
    server = createServer((request, response) => {
      requests.push(request.url);
      handleRequest(response, request);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    savedEnvironment = Object.fromEntries(
      ['HF_ENDPOINT', 'XDG_CACHE_HOME', ...PROXY_VARIABLES].map((name) => [name, process.env[name]]),
    );
    for (const name of PROXY_VARIABLES) delete process.env[name];
    process.env.HF_ENDPOINT = `http://127.0.0.1:${server.address().port}/`;
    process.env.XDG_CACHE_HOME = createTempDirectory();
    path = getCachePath('models/owner/net/w.bin');
  });

  afterEach(() => {
    for (const [name, value] of Object.entries(savedEnvironment)) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
    server.close().closeAllConnections();
  });

  it('downloads the pinned revision once, with progress', async () => {
    const fractions = [];
    assert.equal(
      await downloadToCache(file, { ...SILENT_REPORTER, progress: (_, done, total) => fractions.push(done / total) }),
      path,
    );
    await downloadToCache(file, SILENT_REPORTER);
    assert.deepEqual(readFileSync(path), content);
    assert.deepEqual(requests, ['/owner/net/resolve/abc/w.bin']);
    assert.equal(fractions.at(-1), 1);
  });

  it('writes no partial file to the cache during the download', async () => {
    const names = new Set();
    await downloadToCache(file, {
      ...SILENT_REPORTER,
      progress: () => readdirSync(dirname(path)).forEach((name) => names.add(name)),
    });
    assert.deepEqual([...names], []);
  });

  it('replaces a corrupt cached file', async () => {
    writeFileSync(await downloadToCache(file, SILENT_REPORTER), 'damaged');
    assert.deepEqual(readFileSync(await downloadToCache(file, SILENT_REPORTER)), content);
  });

  const sendPartialBody = (response, onWritten?) =>
    response.writeHead(200, { 'content-length': content.length }).write(content.subarray(0, 1000), onWritten);
  const cutConnection = (response) => sendPartialBody(response, () => setTimeout(() => response.destroy(), 20));

  it('retries after 429 and 5xx, and takes the delay from Retry-After', async () => {
    const statuses = [429, 503, 500];
    handleRequest = (response) =>
      statuses.length > 0
        ? response.writeHead(statuses.shift(), { 'retry-after': 0 }).end('busy')
        : response.end(content);
    // The test times out if this delay is used.
    assert.deepEqual(
      readFileSync(await downloadToCache(file, SILENT_REPORTER, { ...FAST_RETRIES, retryDelayMs: 600_000 })),
      content,
    );
    assert.equal(requests.length, 4);
  });

  for (const [name, interrupt, idleTimeoutMs] of [
    ['cut', cutConnection, 30_000],
    ['stalled', sendPartialBody, 500],
  ]) {
    it(`resumes a ${name} connection from the last byte received, after a redirect`, async () => {
      const ranges = [];
      handleRequest = (response, { url, headers: { range } }) => {
        if (url !== '/storage') return response.writeHead(302, { location: '/storage' }).end();
        ranges.push(range);
        if (!range) return interrupt(response);
        response.writeHead(206, { 'content-range': 'bytes 1000-299999/300000' }).end(content.subarray(1000));
      };
      assert.deepEqual(
        readFileSync(await downloadToCache(file, SILENT_REPORTER, { ...FAST_RETRIES, idleTimeoutMs })),
        content,
      );
      assert.deepEqual(ranges, [undefined, 'bytes=1000-299999']);
    });
  }

  it('restarts a cut download if the server ignores Range', async () => {
    handleRequest = (response) => (requests.length === 1 ? cutConnection(response) : response.end(content));
    assert.deepEqual(readFileSync(await downloadToCache(file, SILENT_REPORTER, FAST_RETRIES)), content);
  });

  it('uses HTTP_PROXY and HTTPS_PROXY, except for the hosts in NO_PROXY', async () => {
    const { port } = server.address();
    const targets = [];
    const proxy = createServer(({ url }, response) => (targets.push(new URL(url).host), response.end(content)));
    proxy.on('connect', ({ url }, socket) => {
      targets.push(url);
      if (process.env.HTTPS_PROXY) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket
        .on('error', () => {})
        .pipe(connect(port, '127.0.0.1').on('error', () => {}))
        .pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    using cleanup = new DisposableStack();
    cleanup.defer(() => proxy.close());
    const downloadWithEnvironment = (env) => (
      Object.assign(process.env, env),
      downloadToCache({ ...file, directory: createTempDirectory() }, SILENT_REPORTER)
    );

    await downloadWithEnvironment({ HTTP_PROXY: `127.0.0.1:${proxy.address().port}` });
    assert.deepEqual(targets.splice(0), [`127.0.0.1:${port}`]);
    await downloadWithEnvironment({ NO_PROXY: '127.0.0.1' });
    assert.deepEqual(targets, []);
    const HTTPS_PROXY = `http://127.0.0.1:${proxy.address().port}`;
    const env = { HTTPS_PROXY, HTTP_PROXY: '', NO_PROXY: '', HF_ENDPOINT: `https://127.0.0.1:${port}` };
    await assert.rejects(downloadWithEnvironment(env), /Proxy response \(403\)/);
    assert.deepEqual(targets, [`127.0.0.1:${port}`]);
  });

  const failures = {
    'a persistent 503': [(response) => response.writeHead(503).end(), /returned HTTP 503/],
    'a 404': [(response) => response.writeHead(404).end(), /returned HTTP 404/],
    'incorrect content': [(response) => response.end(Buffer.alloc(content.length)), /wrong SHA-256/],
    'oversized content': [(response) => response.write(Buffer.concat([content, content])), /wrong SHA-256/],
    'an interrupted connection': [cutConnection, /does not support the range header/],
    'an unresponsive server': [() => {}, /Headers Timeout/, 500],
  };
  for (const [name, [failure, reason, idleTimeoutMs = 30_000]] of Object.entries(failures)) {
    it(`reports ${name}, caches nothing, and accepts a file saved manually at the reported path`, async () => {
      handleRequest = failure;
      await assert.rejects(
        downloadToCache(file, SILENT_REPORTER, { ...FAST_RETRIES, idleTimeoutMs }),
        ({ name, message }) => {
          assert.equal(name, 'UserError');
          assert.match(message, reason);
          return [path, sha256, '/owner/net/resolve/abc/w.bin'].every((part) => message.includes(part));
        },
      );
      assert.deepEqual(readdirSync(dirname(path)), []);
      writeFileSync(path, content);
      assert.equal(await downloadToCache(file, SILENT_REPORTER), path);
    });
  }
});
