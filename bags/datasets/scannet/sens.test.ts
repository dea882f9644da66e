import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { composePoses, invertPose, computePoseDistance, transformPoint } from '../../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../../core/runtime/reporter.js';
import { createWarningRecorder, writeSens } from '../../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../../testing/support.js';
import { openSource } from '../../open.js';

const SCAN = 'scene0707_00';
/** Includes the sensor name that write_sens.py writes. */
const HEADER_BYTES = 332;
const open = (path, reporter = SILENT_REPORTER) => openSource(path, {}, reporter);

describe('.sens files', () => {
  let path, bytes, exported, frameStarts;
  before(async function () {
    path = writeSens(this, SCAN, '--lost', 1);
    bytes = readFileSync(path);
    exported = await open(requireTestData(this, 'scannet', SCAN));
    frameStarts = [HEADER_BYTES];
    for (const offset of [0, 1, 2]) {
      const start = frameStarts[offset];
      frameStarts.push(start + 96 + bytes.readUInt32LE(start + 80) + bytes.readUInt32LE(start + 88));
    }
  });

  function writeCopy(content, modify = () => {}) {
    const [copyPath, copy] = [join(createTempDirectory(), 'copy.sens'), Buffer.from(content)];
    modify(copy);
    writeFileSync(copyPath, copy);
    return copyPath;
  }

  it("match the exported scan's frames, camera and valid poses, at 30 Hz if timestamps are zero", async function () {
    const reporter = createWarningRecorder();
    const source = await open(path, reporter);
    assert.deepEqual([source.stampsS, reporter.warnings], [[0, 1 / 30, 2 / 30], []]);
    for (const [key, value] of Object.entries(exported.camera)) assert.equal(source.camera[key], Math.fround(value));
    assert.deepEqual(
      source.poses.map(({ stampS }) => stampS),
      [0, 2 / 30],
    );
    const { distanceM, angleRad } = computePoseDistance(source.poses[1].pose, exported.poses[2].pose);
    assert.ok(distanceM < 1e-6 && angleRad < 1e-6);
    for (const index of [2, 0, 1]) {
      const [frame, expected] = await Promise.all([source.readFrame(index), exported.readFrame(index)]);
      assert.deepEqual([frame.depth, frame.color], [expected.depth, expected.color]);
      const jpeg = readFileSync(requireTestData(this, 'scannet', SCAN, `color/${index}.jpg`));
      assert.deepEqual(await source.readEncoded(index), { color: { format: 'jpeg', bytes: jpeg }, depth: frame.depth });
    }
  });

  it('may be uncompressed, with color images smaller than their intrinsics specify', async function () {
    const source = await open(writeSens(this, 'scene0000_00', '--raw', '--frames', 1));
    const expected = await (await open(requireTestData(this, 'scannet/scene0000_00'))).readFrame(0);
    const { color, depth } = await source.readFrame(0);
    assert.deepEqual(depth, expected.depth);
    assert.ok(color.data.every((value, i) => Math.abs(value - expected.color.data[i]) <= 3));
  });

  it('register depth to the color camera if the extrinsics differ', async function () {
    const source = await open(writeSens(this, SCAN, '--frames', 1, '--baseline', 0.2));
    const [moved, original] = await Promise.all([source.readFrame(0), exported.readFrame(0)]);
    const originalFromMoved = composePoses(invertPose(exported.poses[0].pose), source.poses[0].pose);
    assert.ok(Math.abs(originalFromMoved.translation[0] + 0.2) < 1e-4);
    const [from, to] = [moved.camera, original.camera];
    const errorsM = [...moved.depth.data.entries()]
      .filter(([pixel, depthM]) => pixel % 97 === 0 && depthM > 0)
      .map(([pixel, depthM]) => {
        const ray = [
          ((pixel % from.width) - from.cx) / from.fx,
          (Math.floor(pixel / from.width) - from.cy) / from.fy,
          1,
        ];
        const [x, y, z] = transformPoint(
          originalFromMoved,
          ray.map((part) => part * depthM),
        );
        return Math.abs(
          z - original.depth.data[Math.round((to.fy * y) / z + to.cy) * 640 + Math.round((to.fx * x) / z + to.cx)],
        );
      });
    assert.ok(errorsM.length > 2000 && errorsM.filter((errorM) => errorM < 0.03).length > 0.99 * errorsM.length);
  });

  it('use the recorded timestamps only if all are valid', async () => {
    const readStamps = async (...stampsUs) => {
      const writeStamps = (copy) => stampsUs.forEach((us, i) => copy.writeBigUInt64LE(BigInt(us), frameStarts[i] + 72));
      return (await open(writeCopy(bytes, writeStamps))).stampsS;
    };
    assert.deepEqual(await readStamps(7e6, 7.04e6, 7.1e6), [7, 7.04, 7.1]);
    for (const invalidStamp of [0, 7e6, 2 ** 63])
      assert.deepEqual(await readStamps(7e6, invalidStamp, 7.1e6), [0, 1 / 30, 2 / 30]);
  });

  it('return the complete frames with a warning when truncated at any byte', async () => {
    const boundaryCases = frameStarts.slice(1, 3).flatMap((offset) => [[offset], [offset + 95], [offset + 96]]);
    const property = fc.property(fc.integer({ min: frameStarts[1], max: frameStarts[3] - 1 }), async (length) => {
      const reporter = createWarningRecorder();
      const source = await open(writeCopy(bytes.subarray(0, length)), reporter);
      const completeCount = length < frameStarts[2] ? 1 : 2;
      assert.equal(source.stampsS.length, completeCount);
      assert.match(
        reporter.warnings.join(),
        new RegExp(`copy.sens is truncated after byte ${frameStarts[completeCount]}`),
      );
      await source.readFrame(completeCount - 1);
    });
    await fc.assert(property, { seed: 1, numRuns: 12, examples: boundaryCases });
    await assert.rejects(open(writeCopy(bytes.subarray(0, 200))), /copy.sens: it ends at byte 200, inside its header/);
    await assert.rejects(open(writeCopy(bytes.subarray(0, 2000))), /copy.sens: it has no complete frame/);
  });

  it('open with a zero frame count and trailing zeros', async () => {
    const reporter = createWarningRecorder();
    const crashed = writeCopy(bytes, (copy) => copy.fill(0, HEADER_BYTES - 8, HEADER_BYTES).fill(0, frameStarts[2]));
    assert.equal((await open(crashed, reporter)).stampsS.length, 2);
    assert.match(reporter.warnings.join(), /using its 2 complete frames/);
  });

  it('are rejected with the byte offset of an out-of-range field', async () => {
    const fields = { version: 0, name: 4, 'depth codec': 300, 'color width': 304, 'depth height': 316, frames: 324 };
    Object.assign(fields, {
      'color size of frame 1': frameStarts[1] + 80,
      'depth size of frame 2': frameStarts[2] + 88,
    });
    for (const [field, offset] of Object.entries(fields)) {
      await assert.rejects(open(writeCopy(bytes, (copy) => copy.writeUInt32LE(2e9, offset))), {
        name: 'UserError',
        message: new RegExp(`copy.sens: .*${field}.* byte ${offset} `),
      });
    }
  });

  it('fail only on the frame whose image is corrupt', async () => {
    const source = await open(writeCopy(bytes, (copy) => copy.fill(7, frameStarts[2] - 900, frameStarts[2])));
    await assert.rejects(source.readFrame(1), { name: 'UserError', message: /copy.sens, frame 1 at byte \d+/ });
    assert.deepEqual((await source.readFrame(2)).depth, (await exported.readFrame(2)).depth);
  });
});
