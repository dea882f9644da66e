import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { UserError } from '../../core/runtime/errors.js';
import { decodeScalarImage } from '../../core/io/images.js';
import { IDENTITY, computePoseDistance } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createWarningRecorder } from '../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { openSource } from '../open.js';
import { BagIndex } from './bag-index.js';
import { toBuffer, runBagScript } from './python-bags.fixture.js';
import { writeBag } from './write-bag.js';

const computeSha1 = (bytes) => createHash('sha1').update(bytes).digest('hex');
const createTempPath = (name = 'bag') => join(createTempDirectory(), name);

/** Three 4 x 2 frames, of which the second has labels. */
function createSmallSource(overrides = {}) {
  const camera = { width: 4, height: 2, fx: 5, fy: 5, cx: 1.5, cy: 0.5 };
  const createImage = (data) => ({ width: 4, height: 2, data });
  const stampsS = [0, 1 / 30, 2 / 30];
  const readFrame = async (index) => {
    const depth = createImage(
      Float32Array.of(NaN, 1, 2, 3, 4, 5, 70, Math.PI).map((z) => (index > 0 || z < 3 ? z : 1)),
    );
    return { stampS: stampsS[index], camera, depth, color: createImage(new Uint8Array(24).map((_, i) => i + index)) };
  };
  return {
    kind: 'test',
    camera,
    stampsS,
    readFrame,
    poses: stampsS.map((stampS) => ({ stampS, pose: { ...IDENTITY, translation: [stampS, 0, 1] } })),
    labelledFrames: [1],
    readLabels: async () => createImage(Uint16Array.of(0, 1, 2, 3, 37, 38, 39, 40)),
    readSurface: async () => ({ positionsM: Float32Array.of(1, 2, 3), labels: Uint16Array.of(5) }),
    close() {},
    ...overrides,
  };
}

async function assertSameFrames(source, bag, indices) {
  assert.deepEqual([bag.camera, bag.stampsS.length], [source.camera, indices.length]);
  for (const [bagIndex, index] of indices.entries()) {
    const [expected, actual] = await Promise.all([source.readFrame(index), bag.readFrame(bagIndex)]);
    assert.ok(Math.abs(expected.stampS - actual.stampS) < 1e-9);
    for (const part of ['color', 'depth']) {
      assert.equal(actual[part].width, expected[part].width);
      assert.ok(toBuffer(actual[part].data).equals(toBuffer(expected[part].data)), `${part} of frame ${index}`);
    }
  }
}

/** Writes the source to a bag and that bag to another, comparing frames and poses each time. */
async function assertRoundTrip(source, indices) {
  let current = source;
  for (const name of ['bag', 'again.mcap']) {
    const path = createTempPath(name);
    await writeBag(current, path, { indices: current === source ? indices : undefined }, SILENT_REPORTER);
    current = await openSource(path, {}, SILENT_REPORTER);
    await assertSameFrames(source, current, indices);
    assert.equal(current.poses.length, source.poses.length);
    for (const [i, { pose }] of current.poses.entries())
      assert.ok(computePoseDistance(pose, source.poses[i].pose).distanceM < 1e-12);
  }
  return current;
}

describe('a written bag', () => {
  for (const [description, ...parts] of [
    ['depth finer than millimeters', 'rgbd_dataset_freiburg1_xyz'],
    ['color larger than depth', 'scannet', 'scene0707_00'],
  ]) {
    it(`round-trips frames bit for bit: ${description}`, async function () {
      await assertRoundTrip(await openSource(requireTestData(this, ...parts), {}, SILENT_REPORTER), [0, 2]);
    });
  }

  it('round-trips frames bit for bit: color with a wider field of view than depth', async function () {
    const [scan, directory] = [requireTestData(this, 'scannet', 'scene0378_00'), createTempDirectory()];
    copyFileSync(join(scan, 'color/0.jpg'), join(directory, 'frame-000000.color.jpg'));
    copyFileSync(join(scan, 'depth/0.png'), join(directory, 'frame-000000.depth.png'));
    const bag = await assertRoundTrip(await openSource(directory, {}, SILENT_REPORTER), [0]);
    assert.equal(Math.round((await bag.readEncoded(0)).color.camera.fx), 525);
  });

  it('preserves labels, the surface, and the stills flag', async () => {
    const source = createSmallSource({ stills: true });
    const bag = await assertRoundTrip(source, [0, 1, 2]);
    assert.deepEqual([bag.labelledFrames, bag.stills], [[1], true]);
    assert.deepEqual(await bag.readLabels(1), await source.readLabels(1));
    assert.deepEqual(await bag.readSurface(), await source.readSurface());
  });

  it("is readable by PyPI's rosbags and mcap, with the scan's original JPEGs and millimeter depth", async function () {
    const [scan, path] = [requireTestData(this, 'scannet', 'scene0000_00'), createTempPath()];
    const source = await openSource(scan, {}, SILENT_REPORTER);
    await writeBag(source, path, {}, SILENT_REPORTER);
    const { topics, indexedCount } = runBagScript(this, 'read', path);
    const numbers = readdirSync(join(scan, 'depth'))
      .map((name) => parseInt(name))
      .sort((a, b) => a - b);
    for (const [i, number] of numbers.entries()) {
      const jpeg = readFileSync(join(scan, `color/${number}.jpg`));
      assert.equal(topics['/camera/color/image_raw/compressed'].messages[i].sha1, computeSha1(jpeg));
      const { encoding, sha1: actual } = topics['/camera/depth/image_raw'].messages[i];
      assert.deepEqual(
        [encoding, actual],
        ['16UC1', computeSha1((await decodeScalarImage(join(scan, `depth/${number}.png`))).data)],
      );
    }
    for (const { declaredCount, messages } of Object.values(topics)) assert.equal(declaredCount, messages.length);
    for (const name of ['/tf_static', '/semfuse/truth/path', '/semfuse/truth/surface']) {
      assert.equal(topics[name].durability, 'TRANSIENT_LOCAL');
    }
    const metadata = parse(readFileSync(join(path, 'metadata.yaml'), 'utf8')).rosbag2_bagfile_information;
    assert.deepEqual([metadata.version, metadata.message_count, indexedCount], [5, 23, 23]);

    const { bag, bagIndex } = await BagIndex.fromPath(path, SILENT_REPORTER);
    bag.close();
    const fromTf = bagIndex.transforms.lookupTransform(
      'truth',
      'camera_optical_frame',
      bagIndex.images.get('/camera/depth/image_raw')[1].stampS,
    );
    const { distanceM, angleRad } = computePoseDistance(fromTf, source.poses[1].pose);
    assert.ok(distanceM + angleRad < 1e-6);
  });

  it('skips an unreadable frame with a warning', async () => {
    const { readFrame } = createSmallSource();
    const source = createSmallSource({
      readFrame: (i) => (i === 0 ? Promise.reject(new UserError('torn')) : readFrame(i)),
    });
    const [path, reporter] = [createTempPath(), createWarningRecorder()];
    assert.deepEqual(await writeBag(source, path, {}, reporter), { frames: 2, skipped: 1 });
    assert.deepEqual(reporter.warnings, ['skipped a frame: torn']);
    await assertSameFrames(source, await openSource(path, {}, SILENT_REPORTER), [1, 2]);
  });

  it('replaces only a bag, only with overwrite, and only after the new bag is complete', async () => {
    const directory = createTempDirectory();
    const path = join(directory, 'bag');
    await writeBag(createSmallSource(), path, {}, SILENT_REPORTER);
    await assert.rejects(writeBag(createSmallSource(), path, {}, SILENT_REPORTER), /add --overwrite/);

    const controller = new AbortController();
    const abortingReporter = { ...SILENT_REPORTER, progress: () => controller.abort() };
    await assert.rejects(
      writeBag(createSmallSource(), path, { overwrite: true, signal: controller.signal }, abortingReporter),
      /stopped/,
    );
    assert.deepEqual(readdirSync(directory), ['bag']);
    assert.equal((await openSource(path, {}, SILENT_REPORTER)).stampsS.length, 3);

    await writeBag(createSmallSource(), path, { overwrite: true, indices: [1] }, SILENT_REPORTER);
    assert.deepEqual(readdirSync(directory), ['bag']);
    assert.equal((await openSource(path, {}, SILENT_REPORTER)).stampsS.length, 1);

    writeFileSync(join(path, 'notes.txt'), 'mine');
    await assert.rejects(
      writeBag(createSmallSource(), path, { overwrite: true }, SILENT_REPORTER),
      /is not a single bag/,
    );
  });

  it('never replaces a directory that stores other bags', async () => {
    for (const names of [['monday.bag'], ['a.mcap', 'b.mcap'], ['metadata.yaml', 'bag_0.mcap', 'other.mcap']]) {
      const directory = createTempDirectory();
      for (const name of names) writeFileSync(join(directory, name), 'mine');
      await assert.rejects(
        writeBag(createSmallSource(), directory, { overwrite: true }, SILENT_REPORTER),
        /is not a single bag; choose another output path/,
      );
      assert.deepEqual(readdirSync(directory), names.toSorted());
    }
  });
});
