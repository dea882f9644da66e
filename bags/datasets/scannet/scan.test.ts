import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { encodeScalarPng } from '../../../core/io/images.js';
import { SILENT_REPORTER } from '../../../core/runtime/reporter.js';
import { createWarningRecorder, runPython, writeSens } from '../../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../../testing/support.js';
import { openSource } from '../../open.js';
import { readScanNetScene } from './scene.js';

const SCAN = 'scene0000_00';
const TABLE = 'scannetv2-labels.combined.tsv';

/** Symlinks the scan's files that match `pattern` into `scans/<id>` of a temporary directory. */
function linkScanFiles(test, pattern) {
  const [original, directory] = [requireTestData(test, 'scannet', SCAN), join(createTempDirectory(), 'scans', SCAN)];
  mkdirSync(directory, { recursive: true });
  for (const name of readdirSync(original))
    if (pattern.test(name)) symlinkSync(join(original, name), join(directory, name));
  return directory;
}

/** Writes a label image at ScanNet's color resolution, with the ids `left` and `right` in its halves. */
async function writeLabels(path, Values, left, right) {
  const data = Values.from({ length: 1296 * 968 }, (_, i) => (i % 1296 < 648 ? left : right));
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, await encodeScalarPng({ width: 1296, height: 968, data }));
}

async function assertHalves(source, index, left, right) {
  const { width, height, data } = await source.readLabels(index);
  assert.deepEqual(
    [width, height, data[319], data[320], data.at(-640), data.at(-1)],
    [640, 480, left, right, left, right],
  );
}

describe('complete ScanNet scans', () => {
  it('provide NYU40 2D labels, zipped or not, using a label table from a parent directory or an option', async function () {
    const directory = linkScanFiles(this, /\.(ply|json)$/);
    copyFileSync(writeSens(this, SCAN), join(directory, `${SCAN}.sens`));
    // Raw id 2 is "chair", and 1163 is "object".
    for (const number of [0, 2]) await writeLabels(join(directory, `label-filt/${number}.png`), Uint16Array, 2, 1163);

    const reporter = createWarningRecorder();
    assert.equal((await openSource(directory, {}, reporter)).readLabels, undefined);
    assert.match(reporter.warnings.join(), /label-filt contains raw ScanNet ids.*--label-table/);
    const labelTable = requireTestData(this, 'scannet', TABLE);
    await assertHalves(await openSource(directory, { labelTable }, SILENT_REPORTER), 2, 5, 40);

    const windowsCopy = `\ufeff${readFileSync(labelTable, 'utf8').replaceAll(/\r?\n/g, '\r\n')}\r\n`;
    writeFileSync(join(directory, '../..', TABLE), windowsCopy);
    runPython(this, '-m', 'zipfile', '-c', join(directory, `${SCAN}_2d-label-filt.zip`), join(directory, 'label-filt'));
    rmSync(join(directory, 'label-filt'), { recursive: true });
    for (const path of [directory, join(directory, `${SCAN}.sens`)]) {
      const source = await openSource(path, {}, SILENT_REPORTER);
      assert.deepEqual([source.stampsS.length, source.labelledFrames], [3, [0, 2]]);
      await assertHalves(source, 2, 5, 40);
      assert.equal((await source.readSurface()).labels.length, 81369);
      source.close();
    }

    writeFileSync(join(directory, '../..', TABLE), 'id\tname\n1\twall\n');
    await assert.rejects(openSource(directory, {}, SILENT_REPORTER), /combined.tsv: it needs .* nyu40id/);
    writeFileSync(join(directory, `${SCAN}_2d-label-filt.zip`), 'half a download');
    await openSource(directory, {}, reporter);
    assert.match(reporter.warnings.at(-1), /continuing without .*_2d-label-filt.zip/);
  });

  it('warn if the mesh cannot be labeled because the label table is missing', async function () {
    const reporter = createWarningRecorder();
    const source = await openSource(linkScanFiles(this, /^(color|depth|intrinsic)$|(_2\.ply|json)$/), {}, reporter);
    assert.equal(source.readSurface, undefined);
    assert.match(reporter.warnings.join(), /without the labels of .*_2.ply.*--label-table/);
  });

  it("ignore another scan's mesh, and reject a directory with several scans", async function () {
    const directory = linkScanFiles(this, /\.ply$/);
    const sens = writeSens(this, 'scene0707_00', '--frames', 1);
    for (const name of ['a.sens', 'b.sens']) symlinkSync(sens, join(directory, name));
    assert.equal((await openSource(join(directory, 'a.sens'), {}, SILENT_REPORTER)).readSurface, undefined);
    await assert.rejects(openSource(directory, {}, SILENT_REPORTER), /several scans \(a.sens, b.sens\)/);
  });

  it('open in the layout of scannet_frames_25k, whose labels are NYU40 already', async function () {
    const [original, directory] = [requireTestData(this, 'scannet', SCAN), createTempDirectory()];
    for (const [name, extension] of Object.entries({ color: 'jpg', depth: 'png', pose: 'txt' })) {
      mkdirSync(join(directory, name));
      for (const number of [1660, 2760])
        symlinkSync(join(original, name, `${number}.${extension}`), join(directory, name, `00${number}.${extension}`));
    }
    symlinkSync(join(original, 'intrinsic/intrinsic_depth.txt'), join(directory, 'intrinsics_depth.txt'));
    await writeLabels(join(directory, 'label/001660.png'), Uint8Array, 2, 40);
    await writeLabels(join(directory, 'label/002760.png'), Uint8Array, 2, 41);
    const source = await openSource(directory, {}, SILENT_REPORTER);
    assert.deepEqual([source.camera.fx, source.poses.length, source.labelledFrames], [577.590698, 2, [0, 1]]);
    await assertHalves(source, 0, 2, 40);
    await assert.rejects(source.readLabels(1), /002760.png: it contains label 41/);
  });
});

describe('ScanNet scenes', () => {
  it('provide an unlabeled cloud with upward floor normals, posed views, and separate ground truth', async function () {
    const { cloud, views, groundTruth } = await readScanNetScene(requireTestData(this, 'scannet', SCAN));
    assert.deepEqual([cloud.labels.length, groundTruth.triangles.length / 3, views.length], [81369, 153587, 4]);
    assert.ok(cloud.labels.every((label) => label === 0));
    const floor = [...groundTruth.labels.keys()].filter((vertex) => groundTruth.labels[vertex] === 2);
    assert.ok(floor.filter((vertex) => cloud.normals[3 * vertex + 2] > 0.8).length > 0.9 * floor.length);
    assert.equal((await views[1].read()).stampS, 2760 / 30);
    // The aggregation's first object is a window.
    assert.deepEqual(
      new Set(groundTruth.labels.filter((_, vertex) => groundTruth.instances[vertex] === 1)),
      new Set([9]),
    );
  });

  it('reproduce the published mesh labels from segments, objects and the label table', async function () {
    const published = (await readScanNetScene(linkScanFiles(this, /\.ply$/))).groundTruth;
    const directory = linkScanFiles(this, /(_2\.ply|json)$/);
    assert.equal((await readScanNetScene(directory)).groundTruth, undefined);
    const { groundTruth } = await readScanNetScene(directory, { labelTable: requireTestData(this, 'scannet', TABLE) });
    assert.deepEqual(groundTruth.labels, published.labels);
    await assert.rejects(openSource(directory, {}, SILENT_REPORTER), /mesh but no camera frames/);
    await assert.rejects(readScanNetScene(requireTestData(this, 'scannet/scene0707_00')), /has no mesh/);
  });

  it("match NumPy's values for Pointcept's arrays", async function () {
    const directory = requireTestData(this, 'scannet-points/scene0025_00');
    const describe = `
import sys, json, numpy as np
a = {name: np.load(f'{sys.argv[1]}/{name}.npy') for name in ['coord', 'normal', 'color', 'segment20', 'instance']}
print(json.dumps([*(a[name][777].tolist() for name in ['coord', 'normal', 'color']),
    *(int((a['segment20'] == index).sum()) for index in [-1, 0, 12]), int((a['instance'] == -1).sum())]))`;
    const { cloud, views, groundTruth } = await readScanNetScene(directory);
    const countEqual = (values, expected) => values.filter((value) => value === expected).length;
    assert.deepEqual(
      [
        ...[cloud.positionsM, cloud.normals, cloud.colors].map((values) => [...values.subarray(3 * 777, 3 * 778)]),
        ...[0, 1, 14].map((id) => countEqual(groundTruth.labels, id)),
        countEqual(groundTruth.instances, 0),
      ],
      JSON.parse(runPython(this, '-c', describe, directory)),
    );
    assert.deepEqual(views, []);
    await assert.rejects(openSource(directory, {}, SILENT_REPORTER), /Pointcept.*no camera frames.*semfuse label/);
  });
});
