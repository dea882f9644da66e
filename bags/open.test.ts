import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as fc from 'fast-check';
import { encodeScalarPng, toSharpImage } from '../core/io/images.js';
import { invertPose, composePoses, transformPoint } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { requireTestData, createTempDirectory } from '../testing/support.js';
import { openSource } from './open.js';

const open = (path, options = {}, reporter = SILENT_REPORTER) => openSource(path, options, reporter);
const assertRejected = (path, message) => assert.rejects(open(path), { name: 'UserError', message });

const createDepthPng = (units, width = 64, height = 48, Values = Uint16Array) =>
  encodeScalarPng({ width, height, data: new Values(width * height).fill(units) });
/** The red channel is constant, and green increases from 0 to 255 from left to right. */
function createColorPng(red, width = 64, height = 48) {
  const data = Uint8Array.from(
    { length: 3 * width * height },
    (_, i) => [red, Math.round((255 * ((Math.floor(i / 3) % width) + 0.5)) / width), 0][i % 3],
  );
  return toSharpImage({ width, height, data }).png().toBuffer();
}
const formatPose = (x) => `0 -1 0 ${x}\n1 0 0 0\n0 0 1 0\n0 0 0 1\n`;

/** Files whose value is undefined are omitted. */
async function createDirectory(files, name = 'recording') {
  const directory = join(createTempDirectory(), name);
  mkdirSync(directory);
  for (const [path, content] of Object.entries(files)) {
    if (content === undefined) continue;
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), await content);
  }
  return directory;
}

const createTumFiles = () => ({
  'depth.txt': "# file: 'rgbd_dataset_freiburg2_desk.bag'\n1.0 depth/a.png\n1.1 depth/b.png\n",
  'rgb.txt': '1.01 rgb/a.png\n1.09 rgb/b.png\n',
  'depth/a.png': createDepthPng(5000),
  'depth/b.png': createDepthPng(10000),
  'rgb/a.png': createColorPng(10),
  'rgb/b.png': createColorPng(20),
});

function createScanNetFiles(numbers) {
  const files = { 'intrinsic/intrinsic_depth.txt': '58 0 32 0\n0 57 24 0\n0 0 1 0\n0 0 0 1\n' };
  for (const number of numbers) {
    files[`depth/${number}.png`] = createDepthPng(1000 + number);
    files[`color/${number}.png`] = createColorPng(number, 130, 97);
    files[`pose/${number}.txt`] = formatPose(number);
  }
  return files;
}

describe('TUM RGB-D directories', () => {
  it('accept file names in any letter case, and paths with spaces, accents and separators', async () => {
    const directory = await createDirectory({
      'Depth.TXT': "# freiburg2\n1.0\tprofondeur à l'été/a, #1.png # first\n1.0\tprofondeur à l'été/a, #1.png\n",
      'RGB.txt': 'Time,File\n1.01,my images\\a 2.PNG,\n',
      'GroundTruth.txt': '1 1 2 3 0 0 0 1',
      "profondeur à l'été/a, #1.png": createDepthPng(5000),
      'my images/a 2.PNG': createColorPng(10),
    });
    const source = await open(directory, { rectified: true });
    const { depth, color } = await source.readFrame(0);
    assert.deepEqual([source.stampsS, depth.data[0], color.data[0], source.poses.length], [[1], 1, 10, 1]);
  });

  it('reject timestamps that are rounded or not in seconds', async () => {
    const createWithDepthIndex = (text) => createDirectory({ ...createTumFiles(), 'depth.txt': text });
    await assertRejected(
      await createWithDepthIndex('1.3E+09 depth/a.png\n1.3E+09 depth/b.png'),
      /depth.txt: 1 of 2 rows .* rounded/,
    );
    await assertRejected(
      await createWithDepthIndex('1403636579763555584 depth/a.png'),
      /line 1: .* too large to be in seconds/,
    );
  });

  it('decode fr1/xyz to the same values as Pillow', async function () {
    const source = await open(requireTestData(this, 'rgbd_dataset_freiburg1_xyz'));
    assert.deepEqual(source.camera, { width: 640, height: 480, fx: 517.3, fy: 516.5, cx: 318.6, cy: 255.3 });
    assert.deepEqual([source.stampsS.length, source.poses.length], [240, 3000]);
    // With explicit intrinsics, images are not undistorted.
    const raw = await open(requireTestData(this, 'rgbd_dataset_freiburg1_xyz'), {
      intrinsics: [517.3, 516.5, 318.6, 255.3],
    });
    const { stampS, depth, color } = await raw.readFrame(0);
    const centerPixel = 240 * 640 + 320;
    assert.equal(stampS, 1305031102.160407);
    assert.equal(depth.data[centerPixel], Math.fround(5287 / 5000));
    assert.equal(depth.data.filter((value) => value > 0).length, 229875);
    [22, 16, 20].forEach((value, channel) => assert.ok(Math.abs(color.data[3 * centerPixel + channel] - value) <= 2));
    // The published distortion maps pixel (560, 400) to (566.1, 402.6).
    assert.equal((await source.readFrame(0)).depth.data[400 * 640 + 560], depth.data[403 * 640 + 566]);
  });

  it('pair each depth image with the nearest color image within 0.02 s, in any row order', async () => {
    const directory = await createDirectory({
      ...createTumFiles(),
      ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((i) => [`${i}.png`, createColorPng(i)])),
    });
    const ticks = fc.uniqueArray(fc.nat(30), { minLength: 1, maxLength: 6 });
    const property = fc.property(ticks, ticks, async (depthTicks, colorTicks) => {
      const depthS = depthTicks.map((tick) => tick * 0.007 + 0.002);
      const colorS = colorTicks.map((tick) => tick * 0.007);
      writeFileSync(join(directory, 'depth.txt'), depthS.map((stampS) => `${stampS} depth/a.png\n`).join(''));
      writeFileSync(join(directory, 'rgb.txt'), colorS.map((stampS, i) => `${stampS} ${i}.png\n`).join(''));
      const expected = depthS
        .toSorted((a, b) => a - b)
        .flatMap((stampS) => {
          const gaps = colorS.map((other) => Math.abs(other - stampS));
          return Math.min(...gaps) <= 0.02 ? [[stampS, gaps.indexOf(Math.min(...gaps))]] : [];
        });
      if (expected.length === 0) return assertRejected(directory, /no RGB-D pairs: .* a color timestamp within 0.02 s/);
      const source = await open(directory, { intrinsics: [50, 50, 32, 24] });
      const frames = await Promise.all(source.stampsS.map((_, index) => source.readFrame(index)));
      assert.deepEqual(
        frames.map(({ stampS, color }) => [stampS, color.data[0]]),
        expected,
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('identify the camera from the header or directory name and scale it, or require --intrinsics', async () => {
    assert.equal((await open(await createDirectory(createTumFiles(), 'fr1'))).camera.fx.toFixed(2), '52.09');
    const filesWithoutHeader = { ...createTumFiles(), 'depth.txt': '1.0 depth/a.png' };
    assert.equal((await open(await createDirectory(filesWithoutHeader, 'fr3_office'))).camera.fx.toFixed(2), '53.54');
    await assertRejected(await createDirectory(filesWithoutHeader), /--intrinsics/);
    const source = await open(await createDirectory(filesWithoutHeader), {
      intrinsics: [50, 51, 10, 11],
      depthUnitsPerM: 1000,
    });
    assert.deepEqual(source.camera, { width: 64, height: 48, fx: 50, fy: 51, cx: 10, cy: 11 });
    assert.equal((await source.readFrame(0)).depth.data[0], 5);
  });

  it('read associations with either image first', async () => {
    for (const row of ['1.09 rgb/b.png 1.1 depth/b.png', '1.1 depth\\b.png 1.09 rgb\\b.png']) {
      const files = { ...createTumFiles(), 'depth.txt': undefined, 'rgb.txt': undefined, 'associations.txt': row };
      const { stampS, depth, color } = await (await open(await createDirectory(files, 'fr3'))).readFrame(0);
      assert.deepEqual([stampS, depth.data[0], color.data[0]], [1.1, 2, 20]);
    }
  });

  it("convert ICL-NUIM's mirrored poses to right-handed poses", async () => {
    const files = { ...createTumFiles(), 'rgb.txt': undefined, 'associations.txt': '3 depth/a.png 3 rgb/a.png' };
    const source = await open(await createDirectory({ ...files, 'room.gt.freiburg': '3 1 2 3 0.5 0.5 0.5 0.5' }));
    assert.deepEqual([source.stampsS[0], source.poses[0].stampS, source.camera.fy], [0.1, 0.1, 48]);
    // In the file's axes this point is (4, -5, 6), which the pose transforms to (7, 6, -2).
    assert.deepEqual(transformPoint(source.poses[0].pose, [4, 5, 6]), [7, -6, -2]);
    assert.equal(source.worldUp, 'unknown');
  });

  it('continue with a warning if the ground truth is invalid', async () => {
    const warnings = [];
    const directory = await createDirectory({ ...createTumFiles(), 'groundtruth.txt': '1 0 0 0 0 0 0 1\n2 0 0' });
    assert.deepEqual(
      (await open(directory, {}, { ...SILENT_REPORTER, warn: (text) => warnings.push(text) })).poses,
      [],
    );
    assert.match(warnings.join(), /groundtruth.txt, line 2/);
  });
});

describe('ScanNet directories', () => {
  it('provide depth, intrinsics and poses that are consistent between frames', async function () {
    const source = await open(requireTestData(this, 'scannet', 'scene0378_00'));
    assert.deepEqual([source.stampsS.length, source.poses.length, source.readSurface], [190, 190, undefined]);
    const { width, fx, fy, cx, cy } = source.camera;
    const [a, b] = await Promise.all([source.readFrame(50), source.readFrame(51)]);
    const bFromA = composePoses(invertPose(source.poses[51].pose), source.poses[50].pose);
    const errorsM = [];
    for (let i = 0; i < a.depth.data.length; i += 97) {
      const depthM = a.depth.data[i];
      const [x, y, z] = transformPoint(bFromA, [
        (((i % width) - cx) / fx) * depthM,
        ((Math.floor(i / width) - cy) / fy) * depthM,
        depthM,
      ]);
      const u = Math.round((fx * x) / z + cx);
      const measuredM = b.depth.data[Math.round((fy * y) / z + cy) * width + u];
      if (u >= 0 && u < width && measuredM > 0) errorsM.push(Math.abs(measuredM - z));
    }
    assert.ok(errorsM.length > 1000);
    assert.ok(errorsM.sort((p, q) => p - q)[errorsM.length >> 1] < 0.015);
  });

  it('provide the labeled surface, and color at the depth resolution', async function () {
    const labeled = await open(requireTestData(this, 'scannet', 'scene0000_00'));
    assert.equal((await labeled.readSurface()).labels.length, 81369);
    const { color } = await (await open(requireTestData(this, 'scannet', 'scene0707_00'))).readFrame(0);
    assert.deepEqual([color.width, color.height, color.data.length], [640, 480, 640 * 480 * 3]);
  });

  it('are sorted numerically and omit non-finite and invalid poses', async () => {
    const warnings = [];
    const directory = await createDirectory({
      ...createScanNetFiles([3, 9, 12, 30, 120]),
      'pose/9.txt': '-inf -inf -inf -inf\n'.repeat(4),
      'pose/12.txt': '2 0 0 0\n0 2 0 0\n0 0 2 0\n0 0 0 1',
      'depth/._3.png': 'left by macOS',
    });
    const source = await open(directory, {}, { ...SILENT_REPORTER, warn: (text) => warnings.push(text) });
    assert.deepEqual(source.stampsS, [0.1, 0.3, 0.4, 1, 4]);
    assert.deepEqual(
      source.poses.map(({ stampS, pose }) => [stampS, pose.translation[0]]),
      [
        [0.1, 3],
        [1, 30],
        [4, 120],
      ],
    );
    assert.match(warnings.join(), /skipped 1 of 5 poses: .*12.txt does not contain a rigid transform/);
    const { depth, color } = await source.readFrame(4);
    assert.deepEqual([depth.data[0], color.data[0], color.width, color.height], [Math.fround(1.12), 120, 64, 48]);
  });

  it('fail only on unreadable frames, including the first', async () => {
    const source = await open(
      await createDirectory({
        ...createScanNetFiles([0, 1, 2, 3, 4, 5, 6, 7]),
        'depth/0.png': createDepthPng(1000, 32, 24),
        'depth/1.png': (await createDepthPng(1000)).subarray(0, 90),
        'depth/2.png': createDepthPng(100, 64, 48, Uint8Array),
        'depth/3.png': undefined,
        'color/4.png': '',
      }),
    );
    const errors = [/0.png: it is 32 x 24/, /depth.1.png/, /2.png: it has 8 bits/, /depth.3.png/, /color.4.png/];
    for (const [index, message] of errors.entries())
      await assert.rejects(source.readFrame(index), { name: 'UserError', message });
    assert.equal((await source.readFrame(5)).depth.data[0], Math.fround(1.005));
  });
});

describe('7-Scenes directories', () => {
  const files = () => ({
    'frame-000000.color.png': createColorPng(0, 640, 480),
    'frame-000000.depth.png': createDepthPng(65535, 640, 480),
    'frame-000000.pose.txt': formatPose(2),
  });

  it("crop the Kinect's color image to the depth field of view", async () => {
    const source = await open(await createDirectory(files()));
    assert.deepEqual(source.camera, { width: 640, height: 480, fx: 585, fy: 585, cx: 320, cy: 240 });
    assert.deepEqual(source.poses[0].pose.translation, [2, 0, 0]);
    const { color, depth } = await source.readFrame(0);
    assert.ok(depth.data.every(Number.isNaN));
    for (const u of [0, 100, 320, 639]) {
      const colorU = 320 + ((u - 320) * 525) / 585;
      assert.ok(Math.abs(color.data[3 * u + 1] - (255 * (colorU + 0.5)) / 640) <= 1);
    }
  });

  it('do not crop the color image of other cameras', async () => {
    const directory = await createDirectory({ ...files(), 'camera-intrinsics.txt': '570 0 320\n0 570 240\n0 0 1' });
    const { camera, color } = await (await open(directory)).readFrame(0);
    assert.deepEqual([camera.fx, color.data[1], color.data[3 * 639 + 1]], [570, 0, 255]);
  });
});

describe('an invalid source', () => {
  it('is rejected with the file name and the cause', async () => {
    const createScan = (changes) => createDirectory({ ...createScanNetFiles([0]), ...changes });
    await assertRejected(join(createTempDirectory(), 'gone'), /gone does not exist/);
    await assertRejected(await createDirectory({}), /recording is empty/);
    await assertRejected(await createDirectory({ 'notes.txt': '' }), /not a recording. Expected/);
    await assertRejected(await createDirectory({ 'a/rgb.txt': '', 'b/frame-0.depth.png': '' }), /inside it: .*a, .*b$/);
    await assertRejected(
      join(await createDirectory(createTumFiles()), 'rgb.txt'),
      /its parent directory: .*recording$/,
    );
    await assertRejected(await createDirectory({ ...createTumFiles(), 'rgb.txt': undefined }), /cannot read .*rgb.txt/);
    await assertRejected(
      await createDirectory({ ...createTumFiles(), 'depth.txt': '# nothing' }),
      /depth.txt lists no images/,
    );
    await assertRejected(await createScan({ 'color/0.png': undefined }), /no color images/);
    await assertRejected(
      await createScan({ 'depth/0.png': createDepthPng(9, 64, 48, Uint8Array) }),
      /0.png: it has 8 bits/,
    );
    await assertRejected(await createScan({ 'depth/0.png': createColorPng(0) }), /0.png: it has 3 channels/);
    await assertRejected(
      await createScan({ 'depth/0.png': createDepthPng(9, 200, 48) }),
      /principal point.*200 x 48.*--intrinsics/,
    );
    await assertRejected(
      await createScan({ 'color/0.png': createColorPng(0, 64, 36) }),
      /64 x 36.*64 x 48.*aspect ratio.*--intrinsics/,
    );
    await assertRejected(
      await createScan({ 'intrinsic/intrinsic_depth.txt': undefined }),
      /intrinsic_depth.txt is missing.*--intrinsics/,
    );
    await assertRejected(
      await createScan({ 'intrinsic/intrinsic_depth.txt': '0 0 0\n'.repeat(3) }),
      /not a camera matrix/,
    );
  });
});

describe('a compressed bag', () => {
  it('is rejected if its header requests a window of gigabytes', async () => {
    for (const header of ['00a0', 'a00000007f']) {
      const directory = await createDirectory({
        'a.mcap.zstd': Buffer.from(`28b52ffd${header}0800000109000001`, 'hex'),
      });
      await assertRejected(join(directory, 'a.mcap.zstd'), /a.mcap.zstd .* window is over 128 MiB/);
    }
  });
});
