import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { getCachePath } from '../../core/runtime/cache.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createTempDirectory } from '../../testing/support.js';
import { getTestModelPath } from './onnx-model.fixture.js';
import { openSegmentationNetwork } from './open-network.js';

describe('a model by its repository name', () => {
  const COMMIT = 'c'.repeat(40);
  const openModel = (model = 'owner/net') => openSegmentationNetwork({ model, device: 'cpu' }, SILENT_REPORTER);
  let hub, storage, files, requests, savedEnvironment, shouldCorrupt;

  async function startServer(name, handleRequest) {
    const server = createServer(({ url, headers }, response) => {
      requests.push({ server: name, url, token: headers.authorization });
      handleRequest(url, response);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
  }

  beforeEach(async () => {
    const readFixture = (name) => readFileSync(getTestModelPath(`segformer/${name}`));
    [requests, shouldCorrupt, savedEnvironment] = [[], false, { ...process.env }];
    files = {
      'config.json': readFixture('config.json'),
      'preprocessor_config.json': readFixture('preprocessor_config.json'),
      'README.md': '---\nlicense: mit\n---\n',
      'onnx/model.onnx': readFixture('model.onnx'),
      'onnx/model.onnx_data': readFixture('model.onnx_data'),
    };
    // As on the real hub, large files are served by another host.
    storage = await startServer('storage', (url, response) =>
      response.end(shouldCorrupt ? 'damaged' : files[url.slice(1)]),
    );
    hub = await startServer('hub', (url, response) => {
      const [, repository, name] = /^\/(.*?)\/resolve\/[^/]+\/(.*)$/.exec(url);
      if (repository === 'owner/old') return response.writeHead(307, { location: url.replace('old', 'net') }).end();
      if (repository !== 'owner/net') return response.writeHead(401).end();
      if (!files[name]) return response.writeHead(404).end();
      response.setHeader('x-repo-commit', COMMIT);
      if (!name.startsWith('onnx')) return response.end(files[name]);
      const etag = `"${createHash('sha256').update(files[name]).digest('hex')}"`;
      response.writeHead(302, { location: `${storage.url}/${name}`, 'x-linked-etag': etag }).end();
    });
    Object.assign(process.env, { HF_ENDPOINT: hub.url, HF_TOKEN: 'made-up', XDG_CACHE_HOME: createTempDirectory() });
  });

  afterEach(() => {
    for (const name of ['HF_ENDPOINT', 'HF_TOKEN', 'XDG_CACHE_HOME']) {
      if (savedEnvironment[name] === undefined) delete process.env[name];
      else process.env[name] = savedEnvironment[name];
    }
    for (const server of [hub, storage]) server.close();
  });

  it('is downloaded at one commit with its external data, sends the token only to the hub, and then opens offline', async () => {
    const { name, license, labelSet } = await openModel();
    assert.deepEqual([name, license, labelSet.classes.length], ['owner/net', 'mit', 6]);
    assert.ok(requests.slice(1).every(({ server, url }) => server === 'storage' || url.includes(COMMIT)));
    const tokens = new Set(requests.map(({ server, token }) => `${server} ${token}`));
    assert.deepEqual([...tokens], ['hub Bearer made-up', 'storage undefined']);
    requests = [];
    await openModel();
    assert.deepEqual(requests, []);
    await openModel('owner/old@refs/pr/1');
    assert.equal(requests[0].url, '/owner/old/resolve/refs%2Fpr%2F1/config.json');
  });

  it('downloads a cached file again, at the pinned commit, if a bit in it has flipped', async () => {
    await openModel();
    for (const name of ['config.json', 'onnx/model.onnx_data']) {
      const path = getCachePath('hub/owner/net', COMMIT, name);
      writeFileSync(
        path,
        readFileSync(path).map((byte, index) => byte ^ Number(index === 100)),
      );
      requests = [];
      await openModel();
      assert.ok(readFileSync(path).equals(files[name]));
      assert.ok(requests.every(({ server, url }) => server === 'storage' || url.includes(COMMIT)));
    }
  });

  it('does not pin the commit after a corrupt download', async () => {
    shouldCorrupt = true;
    await assert.rejects(openModel(), /wrong SHA-256/);
    shouldCorrupt = false;
    await openModel();
  });

  it('reports a private repository, a mask classification model and a missing ONNX file before downloading weights', async () => {
    await assert.rejects(openModel('owner/other'), /not a local directory.*401.*HF_TOKEN/);
    const { 'config.json': config } = files;
    files['config.json'] = JSON.stringify({ model_type: 'detr' });
    await assert.rejects(openModel(), /detr model, which outputs masks/);
    process.env.XDG_CACHE_HOME = createTempDirectory();
    files = { 'config.json': config };
    await assert.rejects(openModel(), /owner\/net has no model.onnx/);
    files['model.json'] = JSON.stringify({ onnx: '../../elsewhere.onnx' });
    await assert.rejects(openModel(), /which is not a relative path inside the repository/);
    assert.ok(requests.every(({ server }) => server === 'hub'));
  });

  it('does not send a mistyped local path to the hub', async () => {
    await assert.rejects(openModel('networks/no-such-model'), /there is no such path/);
    assert.deepEqual(requests, []);
  });
});
