import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { globSync, mkdirSync, readdirSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getCachePath } from '../../core/runtime/cache.js';
import { UserError } from '../../core/runtime/errors.js';
import { decodeColorImage } from '../../core/io/images.js';
import { createIdMapFromNyu40 } from '../../core/labels/labels.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { downloadToCache } from '../checkpoints/download.js';
import { DINOV2_SMALL } from './dinov2.js';
import { runWithBestProvider } from '../onnx/runtime.js';
import { openSegmenter } from './segmenter.js';

const openDefaultSegmenter = (classes = 'nyu40') =>
  openSegmenter({ model: 'default', classes, device: 'cpu' }, SILENT_REPORTER);
const getCandidates = ({ data }, pixel) =>
  [...data.subarray(4 * pixel, 4 * pixel + 4)].map((packed) => ({ id: packed >>> 16, p: (packed & 0xffff) / 0xffff }));

describe('openSegmenter', () => {
  it('sums probabilities for nyu13 and renormalizes them for scannet20', async function () {
    const color = await decodeColorImage(requireTestData(this, 'nyuv2/train/rgb/0003.jpg'));
    const results = {};
    for (const classes of ['nyu40', 'nyu13', 'scannet20']) {
      const segmenter = await openDefaultSegmenter(classes);
      results[classes] = await segmenter.segment(color);
      await segmenter.close();
    }
    const { width, height } = results.nyu40;
    assert.ok(width >= 150 && height >= 110);
    const [to13, to20] = [createIdMapFromNyu40('nyu13'), createIdMapFromNyu40('scannet20')];
    const sumProbabilities = (candidates) => candidates.reduce((sum, { p }) => sum + p, 0);
    for (let pixel = 0; pixel < width * height; pixel += 7) {
      const nyu40Candidates = getCandidates(results.nyu40, pixel);
      assert.ok(nyu40Candidates.every(({ p }, i) => i === 0 || p <= nyu40Candidates[i - 1].p));
      // The probability mass outside the top 4 classes, which bounds the error of the comparisons below.
      const residualMass = 1 - sumProbabilities(nyu40Candidates) + 1e-3;

      const [best13] = getCandidates(results.nyu13, pixel);
      const extra = best13.p - sumProbabilities(nyu40Candidates.filter(({ id }) => to13[id] === best13.id));
      assert.ok(extra > -1e-3 && extra < residualMass);

      const mappedCandidates = nyu40Candidates.filter(({ id }) => to20[id]);
      const scannet20Candidates = getCandidates(results.scannet20, pixel);
      assert.ok(scannet20Candidates.every(({ id }) => to20[id]));
      if (sumProbabilities(mappedCandidates) < 0.1) continue;
      assert.equal(scannet20Candidates[0].id, mappedCandidates[0].id);
      assert.ok(
        scannet20Candidates[0].p > mappedCandidates[0].p / (sumProbabilities(mappedCandidates) + residualMass) &&
          scannet20Candidates[0].p < mappedCandidates[0].p / sumProbabilities(mappedCandidates) + 1e-3,
      );
    }
  });

  it('uses a constant output pixel count for any aspect ratio, copies the input, and completes pending work on close', async () => {
    const segmenter = await openDefaultSegmenter();
    const sizes = [
      [640, 480],
      [90, 160],
      [1, 1],
      [5000, 2],
      [640, 480],
    ];
    const images = sizes.map(([width, height]) => ({
      width,
      height,
      data: new Uint8Array(3 * width * height).fill(99),
    }));
    const pending = images.map((image) => segmenter.segment(image));
    for (const { width, height, data } of images) assert.equal(data.fill(0).length, 3 * width * height);
    const closed = segmenter.close();
    const results = await Promise.all(pending);
    await closed;
    for (const { width, height } of results) assert.ok(Math.abs((width * height) / (150 * 114) - 1) < 0.05);
    assert.ok(Math.abs(results[1].width / results[1].height - 9 / 16) < 0.03);
    assert.deepEqual(results[4], results[0]);
    await assert.rejects(segmenter.segment(images[0]), /closed/);
  });

  it('rebuilds truncated or corrupt cached graphs, stores no telemetry, and allows process exit during inference', async () => {
    await downloadToCache(DINOV2_SMALL, SILENT_REPORTER);
    const [cache, script] = [createTempDirectory(), join(createTempDirectory(), 'exit.mjs')];
    mkdirSync(join(cache, 'semfuse'));
    symlinkSync(getCachePath('models'), join(cache, 'semfuse/models'));
    writeFileSync(
      script,
      `import { openSegmenter } from '${new URL('./segmenter.js', import.meta.url)}';
      const segmenter = await openSegmenter({ model: 'default', classes: 'nyu40', device: 'cpu' }, {});
      segmenter.segment({ width: 4, height: 3, data: new Uint8Array(36) });
      setTimeout(() => process.exit(7), 20);`,
    );
    const runScript = () => spawnSync(process.execPath, [script], { env: { HOME: cache, XDG_CACHE_HOME: cache } });
    assert.equal(runScript().status, 7);
    const graphs = join(cache, 'semfuse/graphs');
    const paths = globSync(join(graphs, '*.onnx'));
    const expected = paths.map((path) => readFileSync(path));
    truncateSync(paths[0], 1000);
    const flipped = Buffer.from(expected[1]);
    flipped[flipped.length >> 1] ^= 1;
    writeFileSync(paths[1], flipped);
    assert.equal(runScript().status, 7);
    paths.forEach((path, index) => assert.ok(readFileSync(path).equals(expected[index]), path));
    assert.deepEqual(readdirSync(cache), ['semfuse']);
  });
});

describe('runWithBestProvider', () => {
  const createOpener =
    (...workingProviders) =>
    (provider) =>
      workingProviders.includes(provider) ? Promise.resolve(provider) : Promise.reject(new Error('no adapter'));

  it('selects WebGPU only if hasGpu is set, and reports the reason for a CPU fallback', async function () {
    if (process.arch !== 'x64') this.skip();
    const cases = [
      [{ device: 'auto', hasGpu: true }, createOpener('webgpu', 'cpu'), 'webgpu', /^the GPU, through WebGPU/],
      [
        { device: 'auto', hasGpu: true },
        createOpener('cpu'),
        'cpu',
        /^the CPU, because .*WebGPU failed \(no adapter\)/,
      ],
      [{ device: 'auto' }, createOpener('webgpu', 'cpu'), 'cpu', /because WebGPU found no GPU/],
      [{ device: 'cpu' }, createOpener('cuda', 'webgpu', 'cpu'), 'cpu', /^the CPU, as requested$/],
    ];
    for (const [request, openDefaultSegmenter, provider, description] of cases) {
      const result = await runWithBestProvider(request, openDefaultSegmenter);
      assert.equal(result.result, provider);
      assert.match(result.description, description);
    }
  });

  it('does not fall back to the CPU for device gpu, and rethrows a download error unchanged', async () => {
    await assert.rejects(
      runWithBestProvider({ device: 'gpu', hasGpu: true }, createOpener('cpu')),
      /cannot run on a GPU, because .*no (adapter|WebGPU)/,
    );
    const failDownload = () => Promise.reject(new UserError('cannot download'));
    await assert.rejects(runWithBestProvider({ device: 'gpu', hasGpu: true }, failDownload), {
      message: 'cannot download',
    });
  });
});
