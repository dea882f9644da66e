import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { createWarningRecorder } from '../../testing/datasets.js';
import {
  checkIntrinsics,
  checkSharedView,
  createProvidedCamera,
  isSameCalibration,
  scaleCalibration,
} from './calibration-checks.js';
import { resizeCamera } from './camera.js';

const createCamera = (width, height, fx, cx, cy) => ({ width, height, fx, fy: fx, cx, cy });
const VGA = createCamera(640, 480, 525, 319.5, 239.5);

describe('calibration checks', () => {
  it('accept the calibrations of real cameras at any scale', async () => {
    const cameras = fc.constantFrom(
      createCamera(640, 480, 517.3, 318.6, 255.3),
      createCamera(640, 576, 504.6, 327.2, 343.9),
      createCamera(1280, 720, 654, 652, 362),
      createCamera(561, 427, 518.9, 285.6, 209.7),
    );
    const property = fc.property(cameras, fc.double({ min: 0.1, max: 4, noNaN: true }), (camera, scale) => {
      const size = { width: Math.round(scale * camera.width), height: Math.round(scale * camera.height) };
      const scaled = scaleCalibration(camera, size, 'info', 'image');
      checkIntrinsics(scaled, 'info');
      assert.ok(isSameCalibration(camera, scaled));
    });
    await fc.assert(property, { seed: 1 });
  });

  it('reject intrinsics of another common resolution, with both points and the flag', () => {
    assert.throws(
      () => checkIntrinsics(createCamera(640, 480, 277, 160, 120), '/info'),
      /principal point of \/info is \(160, 120\).*640 x 480 image is \(320, 240\).*--intrinsics/,
    );
    for (const [width, height] of [
      [848, 480],
      [640, 360],
      [1280, 720],
      [320, 240],
    ]) {
      assert.throws(() => checkIntrinsics({ ...VGA, width, height }, '/info'), /principal point/);
    }
    assert.throws(() => checkIntrinsics({ ...VGA, fx: 1.93 }, '/info'), /1.93,525.*not valid.*--intrinsics/);
  });

  it('do not scale a calibration to another aspect ratio', () => {
    assert.throws(
      () => scaleCalibration(VGA, { width: 640, height: 360 }, '/info', '/image'),
      /\/info is for 640 x 480.*\/image are 640 x 360.*--intrinsics/,
    );
    assert.equal(isSameCalibration(VGA, resizeCamera({ ...VGA, fx: 560 }, 320, 240)), false);
  });

  it('warn of off-center --intrinsics, and reject impossible ones', () => {
    const reporter = createWarningRecorder();
    assert.deepEqual(createProvidedCamera([525, -525, 319.5, 239.5], VGA, reporter), VGA);
    assert.deepEqual(reporter.warnings, []);
    createProvidedCamera([277, 277, 160, 120], VGA, reporter);
    assert.match(reporter.warnings[0], /principal point of --intrinsics is \(160, 120\)/);
    assert.throws(() => createProvidedCamera([910, 910, 637, 362], VGA, reporter), /principal point/);
    assert.throws(() => createProvidedCamera([0.8, 1.1, 0.5, 0.5], VGA, reporter), /not valid for 640 x 480/);
  });

  it('stretch color to the aspect ratio of depth only with --intrinsics', () => {
    const [reporter, sizes] = [createWarningRecorder(), { color: { width: 1280, height: 720 }, depth: VGA }];
    checkSharedView({ color: { width: 1296, height: 968 }, depth: VGA }, false, 'scan', reporter);
    assert.throws(() => checkSharedView(sizes, false, 'scan', reporter), /1280 x 720.*640 x 480.*--intrinsics/);
    checkSharedView(sizes, true, 'scan', reporter);
    assert.equal(reporter.warnings.length, 1);
  });
});
