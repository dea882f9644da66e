import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encodeScalarPng, toSharpImage } from '../../../core/io/images.js';
import { SILENT_REPORTER } from '../../../core/runtime/reporter.js';
import { createWarningRecorder, runPython, writeNyuv2 } from '../../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../../testing/support.js';
import { openSource } from '../../open.js';
import { getLabeledFrameIndices } from '../../source.js';
import { readMat5Numbers } from './mat5.js';

const MAT = 'nyu_depth_v2_labeled.mat';
const open = (path, options = {}, reporter = SILENT_REPORTER) => openSource(path, options, reporter);
const assertRejected = (path, message, options) => assert.rejects(open(path, options), { name: 'UserError', message });
const computeMeanDifference = (a, b) => a.reduce((sum, value, i) => sum + Math.abs(value - b[i]), 0) / a.length;

describe("NYUv2's MATLAB 5 files", () => {
  it("match SciPy's values, compressed or not", async function () {
    const uncompressedPath = join(createTempDirectory(), 'plain.mat');
    const script = `
import sys, json, scipy.io as io
io.savemat(sys.argv[2], {'x': 'text', 'few': [[2.0, 70000.0]]})
print(json.dumps([io.loadmat(f'{sys.argv[1]}/{file}')[name].ravel().tolist() for file, name in
    [('splits.mat', 'testNdxs'), ('classMapping40.mat', 'mapClass')]]))`;
    const [testNdxs, mapClass] = JSON.parse(
      runPython(this, '-c', script, requireTestData(this, 'nyuv2'), uncompressedPath),
    );
    assert.deepEqual(await readMat5Numbers(requireTestData(this, 'nyuv2/splits.mat'), 'testNdxs'), testNdxs);
    assert.deepEqual(await readMat5Numbers(requireTestData(this, 'nyuv2/classMapping40.mat'), 'mapClass'), mapClass);
    assert.deepEqual(await readMat5Numbers(uncompressedPath, 'few'), [2, 70000]);
    await assert.rejects(
      readMat5Numbers(uncompressedPath, 'other'),
      /plain.mat: it contains no numeric variable other/,
    );
    truncateSync(uncompressedPath, 150);
    await assert.rejects(readMat5Numbers(uncompressedPath, 'few'), /plain.mat: it is truncated/);
  });
});

describe("NYUv2's labeled images", () => {
  it('are equal whether read from the labeled file or from directories', async function () {
    const directory = await open(requireTestData(this, 'nyuv2/test'));
    assert.deepEqual(
      [directory.stills, directory.stampsS.slice(0, 3), getLabeledFrameIndices(directory).length],
      [true, [1, 17, 31], 109],
    );
    const file = await open(join(writeNyuv2(this), MAT));
    assert.deepEqual([file.stills, file.stampsS, file.camera], [true, [1, 2, 3], directory.camera]);
    for (const index of [2, 0]) {
      const [frame, expected] = await Promise.all([file.readFrame(index), directory.readFrame(index)]);
      assert.deepEqual(frame.depth, expected.depth);
      assert.ok(computeMeanDifference(frame.color.data, expected.color.data) < 0.5);
      assert.deepEqual(await file.readLabels(index), await directory.readLabels(index));
    }
    file.close();
  });

  it('follow the official split', async function () {
    const path = join(writeNyuv2(this), MAT);
    assert.deepEqual((await open(path, { split: 'test' })).stampsS, [1, 2]);
    const train = await open(path, { split: 'train' });
    assert.deepEqual(train.stampsS, [3]);
    assert.deepEqual(await train.readLabels(0), await (await open(path)).readLabels(2));
    await assertRejected(requireTestData(this, 'nyuv2/test'), /contains no images of --split train/, {
      split: 'train',
    });
  });

  it('shift the principal point of a cropped copy, and allow missing label images', async () => {
    const [directory, size] = [createTempDirectory(), { width: 561, height: 427 }];
    const images = {
      rgb: await toSharpImage({ ...size, data: new Uint8Array(3 * 561 * 427) })
        .png()
        .toBuffer(),
      depth: await encodeScalarPng({ ...size, data: new Uint16Array(561 * 427).fill(1000) }),
    };
    for (const name of ['rgb', 'depth', 'label40']) mkdirSync(join(directory, name));
    for (const [name, png] of Object.entries(images))
      for (const image of ['hall', 'kitchen']) writeFileSync(join(directory, name, `${image}.png`), png);
    writeFileSync(
      join(directory, 'label40/kitchen.png'),
      await encodeScalarPng({ width: 1, height: 1, data: Uint8Array.of(255) }),
    );
    const { camera, stampsS, labelledFrames: labeledFrames, readLabels } = await open(directory);
    assert.deepEqual(
      [camera.cx.toFixed(2), camera.cy.toFixed(2), stampsS, labeledFrames],
      ['285.58', '209.74', [1, 2], [1]],
    );
    assert.deepEqual((await readLabels(1)).data, new Uint16Array(561 * 427));
  });

  it('report missing and corrupt files', async function () {
    const path = join(createTempDirectory(), 'a/b/c', MAT);
    cpSync(join(writeNyuv2(this), MAT), path);
    const reporter = createWarningRecorder();
    const source = await open(path, {}, reporter);
    assert.equal(source.readLabels, undefined);
    assert.match(reporter.warnings.join(), /without labels.*classMapping40.mat/);
    source.close();
    await assertRejected(path, /--split test needs NYUv2's splits.mat/, { split: 'test' });
    truncateSync(path, 1e6);
    await assertRejected(path, /labeled.mat as NYUv2's labeled file .*truncated file/);
    await assertRejected(requireTestData(this, 'nyuv2/splits.mat'), /splits.mat as NYUv2's labeled file/);
    await assertRejected(requireTestData(this, 'nyuv2/train'), /no depth directory.*semfuse fit/);
    runPython(
      this,
      '-c',
      "import sys, h5py; h5py.File(sys.argv[1], 'w').create_dataset('images', (1, 3, 90000, 90000), 'u1')",
      path,
    );
    await assertRejected(path, /images has the shape \(1, 3, 90000, 90000\)/);
  });
});

describe("NYUv2's raw dumps", () => {
  it('associate frames by timestamp, and attach labels to their source frames', async function () {
    const source = await open(join(writeNyuv2(this), 'office_0001'));
    const images = await open(requireTestData(this, 'nyuv2/test'));
    assert.deepEqual(source.stampsS, [1294851097, 1294851097.033, 1294851097.066, 1294851097.1]);
    assert.deepEqual([source.stills, source.labelledFrames, source.camera], [undefined, [2], images.camera]);
    assert.deepEqual(await source.readLabels(2), await images.readLabels(0));
    source.close();

    // The Python script distorts the labeled image, so undistortion must reproduce it.
    const cropCenter = ({ color }) =>
      color.data.filter((_, i) => Math.abs(i / 1920 - 240) < 200 && Math.abs(((i / 3) % 640) - 320) < 280);
    const meanDifference = computeMeanDifference(
      cropCenter(await source.readFrame(2)),
      cropCenter(await images.readFrame(0)),
    );
    assert.ok(meanDifference < 2, `mean difference ${meanDifference}`);
    assert.deepEqual((await open(join(writeNyuv2(this), 'office_0001'), { split: 'train' })).readLabels, undefined);
  });

  it('return depth in meters, registered to the color camera', async function () {
    const { camera, depth } = await (await open(join(writeNyuv2(this), 'office_0001'))).readFrame(0);
    let [validCount, errorCount, invalidCount] = [0, 0, 0];
    for (let v = 60; v < 450; v++) {
      for (let u = 60; u < 570; u++) {
        const [x, y] = [(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy];
        const outsideBoardPx = (Math.max(Math.abs(x), Math.abs(y)) - 0.1 / 0.8) * camera.fx;
        const depthM = depth.data[v * 640 + u];
        if (!(depthM > 0)) invalidCount++;
        else if (Math.abs(outsideBoardPx) > 1.5) {
          validCount++;
          errorCount += Number(Math.abs(depthM - (outsideBoardPx < 0 ? 0.8 : 2 / (1 - 0.3 * x))) > 0.012);
        }
      }
    }
    assert.equal(errorCount, 0);
    // The only invalid pixels are those that the board occludes and the patch of disparity 2047.
    assert.ok(invalidCount > 1000 && invalidCount < 0.012 * validCount, `${invalidCount} holes`);
  });

  it("fail only on frames that are truncated or exceed the Kinect's bit depth", async function () {
    const [original, directory] = [join(writeNyuv2(this), 'office_0001'), createTempDirectory()];
    const names = readdirSync(original).sort();
    const [truncated, swapped] = names.filter((name) => name.endsWith('.pgm'));
    for (const name of names)
      if (name !== truncated && name !== swapped) symlinkSync(join(original, name), join(directory, name));
    const pgm = readFileSync(join(original, truncated));
    writeFileSync(join(directory, truncated), pgm.subarray(0, 5000));
    pgm.subarray(-2 * 640 * 480).swap16();
    writeFileSync(join(directory, swapped), pgm);
    const source = await open(directory);
    await assert.rejects(source.readFrame(0), { name: 'UserError', message: /900.pgm: it is truncated/ });
    await assert.rejects(source.readFrame(1), { name: 'UserError', message: /933.pgm: .*11 bits/ });
    assert.ok((await source.readFrame(2)).depth.data.some((depthM) => depthM > 0));
  });
});
