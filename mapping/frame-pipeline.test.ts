import assert from 'node:assert/strict';
import { CommandBatch } from '../compute/gpu/batch.js';
import { openDevice } from '../compute/gpu/device.js';
import { resizeCamera } from '../core/geometry/camera.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { getRawFrame, Undistorter } from '../core/geometry/distortion.js';
import { composePoses, invertPose, computePoseDistance } from '../core/geometry/pose.js';
import {
  CABINET,
  getDistanceToSurface,
  createCameraPose,
  getPoints,
  renderFrame,
  SMALL_CAMERA,
  getSweepPose,
  VGA_CAMERA,
} from './box-room.fixture.js';
import { SurfelMapper } from './mapper.js';
import { ImagePyramid } from './pyramid/pyramid.js';

describe('FramePipeline', () => {
  let device;
  before(async () => (device = await openDevice()));
  const createMapper = (targetDevice = device) =>
    new SurfelMapper(targetDevice, { poses: 'track', maxDepthM: 5, labelSet: LABEL_SETS.nyu40, lockstep: true });

  it('waits for the device once and uploads the images once per frame, including compaction frames', async () => {
    const mapper = createMapper();
    await mapper.processFrame(renderFrame(getSweepPose(0), 0));
    for (let index = 1; index < 20; index++) {
      const before = { ...device.traffic };
      await mapper.processFrame(renderFrame(getSweepPose(index / 2), index / 30));
      const getIncrease = (key) => device.traffic[key] - before[key];
      assert.equal(getIncrease('waits'), 1, `frame ${index}`);
      assert.ok(
        getIncrease('uploadedBytes') < 7.1 * SMALL_CAMERA.width * SMALL_CAMERA.height &&
          getIncrease('downloadedBytes') < 4096,
      );
    }
    await mapper.flush();
    assert.equal(mapper.map.surfelCount, (await mapper.readCloud()).labels.length);
  });

  it('builds the same map when frames are preloaded, even if they are the wrong frames or differ in size', async () => {
    const getCamera = (index) => (index < 6 ? SMALL_CAMERA : resizeCamera(VGA_CAMERA, 200, 150));
    const frames = Array.from({ length: 10 }, (_, index) =>
      renderFrame(getSweepPose(index), index / 30, { camera: getCamera(index) }),
    );
    const clouds = [];
    for (const lookahead of [undefined, 1, 2]) {
      const mapper = createMapper();
      for (const [index, frame] of frames.entries()) {
        mapper.setNextFrameProvider(() => frames[index + lookahead]);
        await mapper.processFrame(frame);
      }
      clouds.push(await mapper.readCloud());
    }
    assert.deepEqual(clouds[1], clouds[0]);
    assert.deepEqual(clouds[2], clouds[0]);
  });

  it('gives the same poses and surfels with GPU and CPU workgroup counts', async () => {
    const frames = Array.from({ length: 6 }, (_, index) =>
      renderFrame(getSweepPose(index), index / 30, { noiseM: 0.002 }),
    );
    const results = [];
    for (const isCpu of [true, false]) {
      const mapper = createMapper({ ...device, isCpu });
      const poses = [];
      for (const frame of frames) poses.push((await mapper.processFrame(frame)).mapFromCamera);
      results.push({ pose: poses.at(-1), count: (await mapper.readCloud()).labels.length });
    }
    const [cpuLayout, gpuLayout] = results;
    assert.ok(computePoseDistance(cpuLayout.pose, gpuLayout.pose).distanceM < 1e-4);
    assert.ok(Math.abs(gpuLayout.count / cpuLayout.count - 1) < 0.002, `${gpuLayout.count} against ${cpuLayout.count}`);
  });

  it('fuses a slow-moving camera at 15 Hz for input rates of 15, 30 and 60 Hz', async () => {
    for (const [rateHz, expected] of [
      [15, 12],
      [30, 6],
      [60, 3],
    ]) {
      const mapper = createMapper();
      const versions = new Set();
      for (let index = 0; index < 15; index++) {
        await mapper.processFrame(renderFrame(getSweepPose(index / 4), index / rateHz));
        await mapper.map.refreshChunkTable();
        if (index >= 2) versions.add(Math.max(...mapper.getChunks().map(({ version }) => version)));
      }
      assert.equal(versions.size - 1, expected, `${rateHz} Hz`);
    }
  });

  it('removes surfels of a removed object as quickly as if every frame were fused', async () => {
    const mapper = createMapper();
    const transientBox = { minCorner: [0.9, -0.5, 0.3], maxCorner: [1.0, -0.2, 0.9], label: 31 };
    const countStaleSurfels = async (count, blocks) => {
      for (let remaining = count; remaining > 0; remaining--)
        await mapper.processFrame(
          renderFrame(getSweepPose(0), mapper.trackedCount / 30, { blocks }),
          undefined,
          getSweepPose(0),
        );
      return getPoints(await mapper.readCloud()).filter((point) => getDistanceToSurface(point) > 0.05).length;
    };
    const initialCount = await countStaleSurfels(30, [CABINET, transientBox]);
    const remaining = await countStaleSurfels(10, [CABINET]);
    assert.ok(initialCount > 500 && remaining < 0.05 * initialCount, `${remaining} of ${initialCount} are left`);
  });

  it('undistorts images while binning, matching the host undistortion', async () => {
    const distortedCamera = {
      ...VGA_CAMERA,
      distortion: { model: 'radial', coefficients: [0.26, -0.95, -0.005, 0.003, 1.16] },
    };
    const { color, depth, ...rest } = renderFrame(getSweepPose(0), 0, { camera: VGA_CAMERA });
    const undistorter = new Undistorter(distortedCamera);
    const frame = { ...rest, color: undistorter.undistortColor(color), depth: undistorter.undistortDepth(depth) };
    assert.deepEqual(getRawFrame(frame), { ...rest, camera: distortedCamera, color, depth });
    const copy = { ...frame, depth: { ...frame.depth } };
    assert.equal(getRawFrame(copy), copy);

    const [onDevice, onHost, distorted] = await Promise.all(
      [frame, copy, { ...rest, color, depth }].map(async (input) => {
        const [pyramid, batch] = [new ImagePyramid(device, 5), new CommandBatch(device)];
        pyramid.build(batch, input);
        return new Float32Array(await batch.submitAndCopy(pyramid.levels[0].samples, 16 * 320 * 240));
      }),
    );
    // Channel 0 is depth and channel 1 is intensity.
    for (const channel of [0, 1]) {
      const findDifferences = (values) =>
        values.filter((value, index) => index % 4 === channel && Math.abs(value - onHost[index]) > 0.01);
      assert.ok(findDifferences(onDevice).length < 0.02 * 320 * 240, `${findDifferences(onDevice).length}`);
      assert.ok(findDifferences(distorted).length > 5 * findDifferences(onDevice).length);
    }
  });

  it('falls back to the full ICP schedule when a steady camera moves abruptly', async () => {
    const mapper = createMapper();
    const getPose = (index) => createCameraPose([0, index < 5 ? 0 : 0.03, 1.3], index < 5 ? 0 : 0.05);
    let groundTruthFromMap;
    for (let index = 0; index < 8; index++) {
      const { mapFromCamera } = await mapper.processFrame(renderFrame(getPose(index), index / 30, { noiseM: 0.002 }));
      groundTruthFromMap ??= composePoses(getPose(0), invertPose(mapFromCamera));
      assert.ok(
        computePoseDistance(composePoses(groundTruthFromMap, mapFromCamera), getPose(index)).distanceM < 0.004,
        `frame ${index}`,
      );
    }
  });
});
