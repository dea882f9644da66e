import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as fc from 'fast-check';
import { isUserError } from '../../core/runtime/errors.js';
import { computePoseDistance } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createWarningRecorder } from '../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { openSource } from '../open.js';
import { toBuffer, runBagScript } from './python-bags.fixture.js';
import { scanBag } from './reader.js';

describe('bags written by rosbag2 and ROS 1', () => {
  const countMessages = async (path) => {
    const reporter = createWarningRecorder();
    const bag = await scanBag(path, () => {}, reporter);
    bag.close();
    assert.deepEqual(reporter.warnings, []);
    return Object.fromEntries(bag.topics.filter(({ count }) => count > 0).map(({ name, count }) => [name, count]));
  };

  it('all open, with the same message counts as the Python readers', async function () {
    const directory = requireTestData(this, 'bags');
    const paths = readdirSync(directory).map((name) => join(directory, name));
    const expected = runBagScript(this, 'count', ...paths);
    assert.ok(paths.length >= 14);
    for (const [i, path] of paths.entries()) assert.deepEqual(await countMessages(path), expected[i], path);
  });

  it('are rejected with a topic list if they have no camera', async function () {
    await assert.rejects(
      openSource(requireTestData(this, 'bags', 'nav2_turtlebot.mcap'), {}, SILENT_REPORTER),
      /nav2_turtlebot.mcap: no camera.*\/odom \(nav_msgs\/msg\/Odometry\): 2639/s,
    );
    await assert.rejects(
      openSource(requireTestData(this, 'bags'), {}, SILENT_REPORTER),
      /Specify one of the recordings inside it/,
    );
  });

  it("register the RealSense SDK bag's depth frame to its color camera", async function () {
    const source = await openSource(requireTestData(this, 'bags', 'ros1-realsense.bag'), {}, SILENT_REPORTER);
    const { camera, depth, color } = await source.readFrame(0);
    source.close();
    assert.equal(source.stampsS.length, 1);
    assert.deepEqual([camera.width, camera.fx.toFixed(1), color.width], [640, '613.2', 640]);
    // The SDK's own projections of depth pixels on steep surfaces, where an offset of a few pixels would change the
    // depth.
    for (const [u, v, depthM] of [
      [192, 31, 1.807],
      [480, 33, 0.824],
      [380, 221, 1.338],
      [48, 405, 1.728],
      [459, 442, 0.924],
    ]) {
      assert.ok(Math.abs(depth.data[640 * v + u] - depthM) < 0.002);
    }
  });
});

describe("bags written by PyPI's rosbags and mcap", () => {
  const PIXELS = 160 * 120;
  let directory, colors, millimeters;

  before(function () {
    directory = createTempDirectory();
    runBagScript(this, 'write', requireTestData(this, 'scannet', 'scene0000_00'), directory);
    colors = readFileSync(join(directory, 'color.bin'));
    millimeters = new Uint16Array(new Uint8Array(readFileSync(join(directory, 'depth.bin'))).buffer);
  });

  /** Compares every frame with the scan's, and returns the closed source. */
  async function assertFramesMatch(path, { reporter = SILENT_REPORTER, options = {}, toleranceM = 1e-6 } = {}) {
    const source = await openSource(path, options, reporter);
    try {
      for (const [index, stampS] of source.stampsS.entries()) {
        const { color, depth } = await source.readFrame(index);
        assert.ok(Math.abs(stampS - 1.7e9 - index / 10) < 1e-6);
        assert.ok(toBuffer(color.data).equals(colors.subarray(3 * PIXELS * index, 3 * PIXELS * (index + 1))));
        const mismatches = depth.data.filter((depthM, i) => {
          const expected = millimeters[PIXELS * index + i] / 1000;
          return expected === 0 ? depthM > 0 : !(Math.abs(depthM - expected) < toleranceM);
        });
        assert.deepEqual([depth.data.length, mismatches.length], [PIXELS, 0]);
      }
      return source;
    } finally {
      source.close();
    }
  }

  const writeModifiedCopy = (name, modify) => {
    const path = join(createTempDirectory(), basename(name));
    writeFileSync(path, modify(readFileSync(join(directory, name))));
    return path;
  };

  const BY_ODOMETRY = ['sqlite3-by-message', 'lz4.bag'];
  const BY_TF = ['sqlite3', 'sqlite3-by-file', 'mcap', 'mcap-by-file', 'split', 'crashed', 'sqlite3/sqlite3.db3'];
  const SINGLE_FILES = ['lz4.mcap', 'zstd.mcap', 'plain.mcap', 'unchunked.mcap', 'plain.bag', 'bz2.bag'];
  for (const name of [...BY_ODOMETRY, ...BY_TF, ...SINGLE_FILES]) {
    it(`return every frame, and the optical frame's poses: ${name}`, async () => {
      const reporter = createWarningRecorder();
      // compressedDepth quantizes floats.
      const toleranceM = name === 'sqlite3-by-message' ? 0.002 : 1e-6;
      const { stampsS, poses, camera } = await assertFramesMatch(join(directory, name), { reporter, toleranceM });
      assert.deepEqual([stampsS.length, poses.length, reporter.warnings], [4, 4, []]);
      assert.deepEqual(camera, { width: 160, height: 120, fx: 145, fy: 145, cx: 79.5, cy: 59.5 });
      for (const [index, { pose }] of poses.entries()) {
        const translation = [index / 10, BY_ODOMETRY.includes(name) ? 0 : 2, 0.5];
        const { distanceM, angleRad } = computePoseDistance(pose, { translation, rotation: [-0.5, 0.5, -0.5, 0.5] });
        assert.ok(distanceM + angleRad < 1e-5);
      }
    });
  }

  it("do not modify the bag's directory", () => {
    assert.deepEqual(readdirSync(join(directory, 'crashed')), ['crashed_0.db3', 'crashed_0.db3-wal']);
  });

  it('undistort both images and register depth to color', async () => {
    const source = await openSource(join(directory, 'unregistered.mcap'), {}, SILENT_REPORTER);
    const { camera, color, depth } = await source.readFrame(0);
    source.close();
    const counts = { ball: 0, wrongColor: 0, wrongDepth: 0 };
    depth.data.forEach((z, i) => {
      const [x, y] = [((i % 160) - camera.cx) / camera.fx, (Math.floor(i / 160) - camera.cy) / camera.fy];
      const rayToSphereM =
        Math.sqrt(0.35 ** 2 + 0.2 ** 2 + 1 - (0.35 * x + 0.2 * y + 1) ** 2 / (x * x + y * y + 1)) - 0.12;
      if (Math.abs(rayToSphereM) < 0.01) return;
      counts.ball += Number(rayToSphereM < 0 && z > 0);
      counts.wrongColor += Number(color.data[3 * i] > 127 !== rayToSphereM < 0);
      const errorM = rayToSphereM < 0 ? Math.hypot(x * z - 0.35, y * z - 0.2, z - 1) - 0.12 : z - 2;
      counts.wrongDepth += Number(Math.abs(errorM) > 0.012);
    });
    assert.ok(counts.ball > 800, `${counts.ball}`);
    assert.deepEqual([counts.wrongColor, counts.wrongDepth], [0, 0]);
    await assert.rejects(
      openSource(join(directory, 'unjoined.mcap'), {}, SILENT_REPORTER),
      /no transform .* joins depth_optical/,
    );
  });

  it('are rejected if depth is unregistered and one CameraInfo is missing', async () => {
    for (const name of ['no-rgb-info.mcap', 'no-depth-info.mcap']) {
      await assert.rejects(
        openSource(join(directory, name), {}, SILENT_REPORTER),
        /camera info of each.*--intrinsics \d+,\d+,79.5,59.5/,
      );
      (await openSource(join(directory, name), { intrinsics: [145, 145, 79.5, 59.5] }, SILENT_REPORTER)).close();
    }
  });

  it('do not undistort images with the rectified option', async () => {
    const readRedPixels = async (options) => {
      const source = await openSource(join(directory, 'unregistered.mcap'), options, SILENT_REPORTER);
      const { color } = await source.readFrame(0).finally(() => source.close());
      return color.data.filter((value) => value > 0);
    };
    assert.deepEqual(new Set(await readRedPixels({ rectified: true })), new Set([255]));
    assert.ok((await readRedPixels({})).some((value) => value < 255));
  });

  it('reject --split, which would score training images as test images', async () => {
    await assert.rejects(
      openSource(join(directory, 'mcap'), { split: 'test' }, SILENT_REPORTER),
      /--split .* not within a bag/,
    );
  });

  it('require --camera if there are two cameras', async () => {
    const path = join(directory, 'two-cameras.mcap');
    await assert.rejects(
      openSource(path, {}, SILENT_REPORTER),
      /several cameras.*--camera \/back.*--camera \/front|--camera \/front.*--camera \/back/s,
    );
    assert.equal((await assertFramesMatch(path, { options: { camera: 'back' } })).stampsS.length, 2);
    assert.equal((await assertFramesMatch(path, { options: { camera: '/front' } })).stampsS.length, 4);
  });

  for (const name of [...SINGLE_FILES, 'sqlite3/sqlite3.db3']) {
    it(`return their complete frames with a warning when truncated: ${name}`, async () => {
      const frameCounts = [];
      for (const fraction of [0.4, 0.65, 0.95]) {
        const reporter = createWarningRecorder();
        const path = writeModifiedCopy(name, (bytes) => bytes.subarray(0, fraction * bytes.length));
        frameCounts.push((await assertFramesMatch(path, { reporter })).stampsS.length);
        assert.match(reporter.warnings[0], /is truncated/);
      }
      assert.deepEqual(frameCounts, [1, 2, 3]);
    });
  }

  it('open without metadata.yaml', async () => {
    const copy = join(createTempDirectory(), 'renamed');
    cpSync(join(directory, 'sqlite3-by-file'), copy, { recursive: true });
    writeFileSync(join(copy, 'metadata.yaml'), '');
    assert.equal((await assertFramesMatch(copy)).stampsS.length, 4);
    rmSync(join(copy, 'metadata.yaml'));
    assert.equal((await assertFramesMatch(copy)).stampsS.length, 4);
  });

  it('report the file and byte offset of an invalid size or a corrupt chunk', async () => {
    const getFirstChunkOffset = (bytes) => 8 + 9 + Number(bytes.readBigUInt64LE(9));
    const corruptions = [
      ['zstd.mcap', (bytes) => bytes.writeBigUInt64LE(2n ** 60n, getFirstChunkOffset(bytes) + 1)],
      ['zstd.mcap', (bytes) => bytes.writeBigUInt64LE(2n ** 40n, getFirstChunkOffset(bytes) + 9 + 16)],
      ['lz4.mcap', (bytes) => bytes.fill(7, 20_000, 20_100)],
      ['bz2.bag', (bytes) => bytes.writeUInt32LE(0xffffffff, bytes.indexOf('size=') + 5)],
      ['plain.bag', (bytes) => bytes.writeUInt32LE(0xfffffff0, 13)],
    ];
    for (const [name, corrupt] of corruptions) {
      const path = writeModifiedCopy(name, (bytes) => (corrupt(bytes), bytes));
      await assert.rejects(openSource(path, {}, SILENT_REPORTER), new RegExp(`${name} is corrupt at byte \\d+`));
    }
  });

  it('throw only user errors for a corrupt byte', async () => {
    const names = fc.constantFrom('lz4.mcap', 'unchunked.mcap', 'plain.mcap', 'plain.bag', 'sqlite3/sqlite3.db3');
    const property = fc.property(names, fc.nat(6000), fc.nat(255), async (name, byteOffset, value) => {
      const path = writeModifiedCopy(name, (bytes) => bytes.fill(value, byteOffset, byteOffset + 1));
      try {
        const source = await openSource(path, {}, SILENT_REPORTER);
        await source.readFrame(0).finally(() => source.close());
      } catch (error) {
        assert.ok(isUserError(error) && error.message.includes(path), error.stack);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 200, endOnFailure: true });
  });
});
