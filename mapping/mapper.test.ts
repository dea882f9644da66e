import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { openDevice } from '../compute/gpu/device.js';
import { resizeCamera } from '../core/geometry/camera.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { composePoses, invertPose, rotateVector, computePoseDistance } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import {
  getIntensity,
  CABINET,
  getDistanceToSurface,
  createCameraPose,
  getPoints,
  ROOM,
  renderFrame,
  SMALL_CAMERA,
  getSweepPose,
  createGroundTruthSegmenter,
  VGA_CAMERA,
} from './box-room.fixture.js';
import { SurfelMapper, type SurfelMapperOptions } from './mapper.js';

const STATIC_POSE = getSweepPose(0);
const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const getFraction = (values, predicate) => values.filter(predicate).length / values.length;

describe('SurfelMapper', () => {
  let device;
  before(async () => (device = await openDevice()));
  const createMapper = (options: Partial<SurfelMapperOptions> = {}, reporter = SILENT_REPORTER) =>
    new SurfelMapper(
      device,
      { poses: 'track', maxDepthM: 5, labelSet: LABEL_SETS.nyu40, lockstep: true, ...options },
      reporter,
    );

  /** Tracks `count` frames and returns the maximum pose error relative to the first frame. */
  async function trackFrames(mapper, count, getFrame, getPose = getSweepPose) {
    const maxError = { distanceM: 0, angleRad: 0 };
    let groundTruthFromMap;
    for (let index = 0; index < count; index++) {
      const pose = (await mapper.processFrame(getFrame(index)))?.mapFromCamera;
      assert.ok(pose, `frame ${index} was lost`);
      groundTruthFromMap ??= composePoses(getPose(0), invertPose(pose));
      const error = computePoseDistance(composePoses(groundTruthFromMap, pose), getPose(index));
      for (const key in maxError) maxError[key] = Math.max(maxError[key], error[key]);
    }
    return maxError;
  }

  describe('tracking', () => {
    for (const [width, height] of [
      [640, 480],
      [161, 119],
      [848, 480],
      [1280, 720],
      [240, 424],
    ]) {
      it(`tracks a noisy ${width} x ${height} camera to within 4 mm`, async () => {
        const focal = 0.8 * Math.max(width, height);
        const camera = { width, height, fx: focal, fy: focal, cx: width / 2 + 3, cy: height / 2 - 2 };
        const getFrame = (index) => renderFrame(getSweepPose(3 * index), index / 10, { camera, noiseM: 0.003 });
        const maxError = await trackFrames(createMapper(), 5, getFrame, (index) => getSweepPose(3 * index));
        assert.ok(maxError.distanceM < 0.004 && maxError.angleRad < 0.003, JSON.stringify(maxError));
      });
    }

    it('tracks translation along a flat wall photometrically, under varying exposure', async () => {
      const getPose = (index) => createCameraPose([1.2, 0.012 * index * Math.sqrt(index / 10), 1.4], 0, 0);
      const getFrame = (index) =>
        renderFrame(getPose(index), index / 30, { blocks: [], gain: 1 + 0.2 * Math.sin(index / 3) });
      const { distanceM } = await trackFrames(createMapper(), 20, getFrame, getPose);
      assert.ok(distanceM < 0.005, `${distanceM}`);
    });

    it('tracks by geometry alone in the dark', async () => {
      const getPose = (index) =>
        composePoses(createCameraPose([0, 0, 1.3], 0.5), composePoses(invertPose(STATIC_POSE), getSweepPose(index)));
      assert.ok(
        (
          await trackFrames(
            createMapper(),
            15,
            (index) => renderFrame(getPose(index), index / 30, { gain: 0 }),
            getPose,
          )
        ).distanceM < 0.01,
      );
    });

    it('continues tracking when the depth resolution changes and color has a different resolution', async () => {
      const larger = resizeCamera(VGA_CAMERA, 320, 240);
      const getFrame = (index) => ({
        ...renderFrame(getSweepPose(index), index / 30, { camera: index % 4 < 2 ? SMALL_CAMERA : larger }),
        color: renderFrame(getSweepPose(index), 0, { camera: larger }).color,
      });
      assert.ok((await trackFrames(createMapper(), 8, getFrame)).distanceM < 0.005);
    });

    it('starts a z-up map frame at the first camera position for any pitch', async () => {
      for (const pitch of [-0.1, 0.3, 0.6]) {
        const groundTruth = createCameraPose([0, 0, 1.3], 0.5, pitch);
        const { mapFromCamera: pose } = await createMapper().processFrame(
          renderFrame(groundTruth, 0, { noiseM: 0.003 }),
        );
        assert.ok(
          rotateVector(composePoses(pose, invertPose(groundTruth)), [0, 0, 1])[2] > Math.cos(0.03),
          `pitch ${pitch}`,
        );
        assert.ok(Math.hypot(...pose.translation) < 1e-9);
      }
    });

    it('fuses nothing from a covered lens, invalid depth or another room, and then resumes tracking', async () => {
      const mapper = createMapper();
      const createConstantDepthFrame = (value) => ({
        ...renderFrame(STATIC_POSE, 0),
        depth: { ...SMALL_CAMERA, data: new Float32Array(160 * 120).fill(value) },
      });
      assert.equal(await mapper.processFrame(createConstantDepthFrame(0)), undefined);
      await trackFrames(mapper, 4, (index) => renderFrame(getSweepPose(index), index / 30));
      const before = await mapper.readCloud();
      const otherRoomFrame = renderFrame(createCameraPose([7, 3, 1], 2.5, 0.6), 0, {
        room: { minCorner: [5, 2, 0], maxCorner: [9, 4.2, 2] },
      });
      for (const frame of [
        createConstantDepthFrame(0),
        createConstantDepthFrame(NaN),
        createConstantDepthFrame(Infinity),
        createConstantDepthFrame(-1),
        createConstantDepthFrame(0.4),
        otherRoomFrame,
      ]) {
        assert.equal(await mapper.processFrame({ ...frame, stampS: 0.12 }), undefined);
      }
      assert.deepEqual(await mapper.readCloud(), before);
      assert.ok(await mapper.processFrame(renderFrame(getSweepPose(5), 5 / 30)));
      assert.equal(mapper.trackedCount, 5);
    });

    it('uses source poses as motion priors for large motions, and refines them', async () => {
      const mapper = createMapper({ poses: 'prior' });
      for (let index = 0; index < 4; index++) {
        const groundTruth = createCameraPose([0, 0, 1.3], 0.45 * index);
        const noisyPrior = createCameraPose([0.02 * index, 0, 1.3], 0.46 * index);
        const { mapFromCamera: pose } = await mapper.processFrame(renderFrame(groundTruth, index), noisyPrior);
        assert.ok(computePoseDistance(pose, groundTruth).distanceM < 0.01, `frame ${index}`);
      }
    });

    it("ignores source poses when poses is 'track'", async () => {
      const [withoutSourcePoses, withSourcePoses] = [createMapper(), createMapper()];
      for (let index = 0; index < 3; index++) {
        const frame = renderFrame(getSweepPose(index), index / 30);
        const [pose, expected] = [
          await withSourcePoses.processFrame(frame, getSweepPose(index)),
          await withoutSourcePoses.processFrame(frame),
        ];
        assert.deepEqual(pose.mapFromCamera, expected.mapFromCamera);
      }
    });

    it('rejects geographic poses, which float32 would round to 0.5 m', async () => {
      for (const poses of ['given', 'prior']) {
        const far = { ...STATIC_POSE, translation: [690_000, 5_336_000, 520] };
        await assert.rejects(
          createMapper({ poses }).processFrame(renderFrame(STATIC_POSE, 0), far),
          /5336000 m from its origin/,
        );
      }
    });

    it('reports why an invalid frame cannot be mapped', async () => {
      const mapper = createMapper();
      await assert.rejects(
        mapper.processFrame(renderFrame(STATIC_POSE, 0, { camera: resizeCamera(VGA_CAMERA, 16, 12) })),
        /16 x 12 cannot be mapped/,
      );
      await assert.rejects(
        mapper.processFrame({ ...renderFrame(STATIC_POSE, 0), camera: { ...SMALL_CAMERA, fx: 0 } }),
        /not calibrated/,
      );
      await assert.rejects(
        mapper.processFrame({ ...renderFrame(STATIC_POSE, 0), camera: VGA_CAMERA }),
        /160 x 120 but its camera is 640 x 480/,
      );
    });
  });

  describe('fusion', () => {
    async function fuseFrames(mapper, count, options = {}, getPose = () => STATIC_POSE) {
      for (let index = 0; index < count; index++) {
        await mapper.processFrame(renderFrame(getPose(index), mapper.trackedCount / 30, options), getPose(index));
      }
      await mapper.flush();
      return mapper.readCloud();
    }

    it('averages out depth noise, with correct normals and colors', async () => {
      const mapper = createMapper({ poses: 'given' });
      const computeMeanError = (cloud) => computeMean(getPoints(cloud).map((point) => getDistanceToSurface(point)));
      const singleFrameError = computeMeanError(await fuseFrames(mapper, 1, { noiseM: 0.008 }));
      const cloud = await fuseFrames(mapper, 24, { noiseM: 0.008 }, getSweepPose);
      assert.ok(
        computeMeanError(cloud) < 0.45 * singleFrameError,
        `${computeMeanError(cloud)} after ${singleFrameError}`,
      );

      const points = getPoints(cloud).map((point, index) => ({ point, index }));
      const floor = points.filter(({ point }) => point[2] < 0.01);
      assert.ok(getFraction(floor, ({ index }) => cloud.normals[3 * index + 2] > 0.95) > 0.85);
      assert.ok(
        computeMean(points.map(({ point, index }) => Math.abs(cloud.colors[3 * index] - 255 * getIntensity(point)))) <
          3,
      );
    });

    it('does not add surfels while the camera is nearly stationary', async () => {
      const mapper = createMapper({ poses: 'given' });
      const first = (await fuseFrames(mapper, 1)).labels.length;
      const getHoverPose = (index) =>
        createCameraPose([-0.3 + 0.01 * Math.sin(index), 0.01 * Math.cos(2 * index), 1.3], -0.3);
      assert.ok((await fuseFrames(mapper, 64, { noiseM: 0.003 }, getHoverPose)).labels.length < 1.1 * first);
    });

    it('removes surfels in observed free space, and reuses their slots', async () => {
      const mapper = createMapper({ poses: 'given' });
      const transientBox = { minCorner: [0.6, -0.8, 0.3], maxCorner: [0.8, -0.2, 1.4], label: 31 };
      const countStaleSurfels = (cloud) =>
        getPoints(cloud).filter((point) => getDistanceToSurface(point) > 0.05).length;
      let extent;
      for (let visit = 0; visit < 3; visit++) {
        assert.ok(countStaleSurfels(await fuseFrames(mapper, 40, { blocks: [CABINET, transientBox] })) > 3000);
        // A few remain on silhouettes, where no depth measurement contradicts them.
        assert.ok(countStaleSurfels(await fuseFrames(mapper, 24)) < 50);
        if (visit === 1) extent = mapper.map.chunkTable.highWaterMark;
      }
      assert.ok(mapper.map.chunkTable.highWaterMark <= extent + 1);
      assert.equal(mapper.map.surfelCount, (await mapper.readCloud()).labels.length);
    });

    it('leaves out-of-view chunks unchanged, and preserves them when the arrays grow', async () => {
      const mapper = createMapper({ poses: 'given' });
      const camera = resizeCamera(VGA_CAMERA, 400, 300);
      await fuseFrames(mapper, 1, { camera }, () => createCameraPose([0, 0, 1.3], 0));
      await mapper.map.refreshChunkTable();
      const chunks = mapper
        .getChunks()
        .slice(0, -1)
        .map((chunk) => ({ ...chunk }));
      const first = await mapper.readCloud(chunks);
      await fuseFrames(mapper, 3, { camera }, (index) => createCameraPose([0, 0, 1.3], 2 + 1.1 * index, 0));
      await mapper.map.refreshChunkTable();
      assert.ok(mapper.map.surfelCount > 300_000);
      assert.deepEqual([...mapper.map.chunkTable.chunks.values()].slice(0, chunks.length), chunks);
      assert.deepEqual(await mapper.readCloud(chunks), first);
    });

    it('warns when the map is full, and continues tracking', async () => {
      const warnings = [];
      const mapper = createMapper(
        { maxBytes: (8192 * 48) / 0.6 + 1 },
        { ...SILENT_REPORTER, warn: (message) => warnings.push(message) },
      );
      assert.ok(
        (await trackFrames(mapper, 17, (index) => renderFrame(getSweepPose(index), index / 30))).distanceM < 0.01,
      );
      assert.ok(mapper.map.surfelCount <= 8192);
      assert.equal(warnings.filter((message) => /full/.test(message)).length, 1);
    });

    it('builds a bit-identical map on every run and after a reset', async () => {
      const createSegmentationOptions = () => ({
        segmenter: createGroundTruthSegmenter({ delay: () => sleep(20 * Math.random()) }),
        every: 3,
      });
      const [resetMapper, newMapper] = [
        createMapper({ segmentation: createSegmentationOptions() }),
        createMapper({ segmentation: createSegmentationOptions() }),
      ];
      await fuseFrames(resetMapper, 5, {}, (index) => getSweepPose(40 - index));
      await resetMapper.reset();
      assert.deepEqual(
        await fuseFrames(resetMapper, 36, { noiseM: 0.004 }, getSweepPose),
        await fuseFrames(newMapper, 36, { noiseM: 0.004 }, getSweepPose),
      );
      assert.deepEqual(resetMapper.getTrajectory(), newMapper.getTrajectory());
    });

    const computeLabelAccuracy = (cloud) =>
      getFraction(
        getPoints(cloud)
          .map((point, index) => [point, cloud.labels[index]])
          .filter(([, label]) => label > 0),
        ([point, label]) =>
          label ===
          (getDistanceToSurface(point, [CABINET]) < getDistanceToSurface(point, [ROOM]) ? 3 : point[2] < 0.005 ? 2 : 1),
      );

    it('fuses a delayed segmentation with the pose and depth of its source frame', async () => {
      let release;
      const late = new Promise((resolve) => (release = resolve));
      const mapper = createMapper({
        poses: 'given',
        segmentation: { segmenter: createGroundTruthSegmenter({ delay: () => late }), every: 1 },
        lockstep: false,
        fusion: 'weighted',
      });
      for (let index = 0; index < 10; index++)
        await mapper.processFrame(renderFrame(getSweepPose(4 * index), index), getSweepPose(4 * index));
      release();
      const cloud = await fuseFrames(mapper, 0);
      assert.equal(mapper.segmentation.fusedCount, 1);
      assert.ok(cloud.labels.filter(Boolean).length > 15_000);
      assert.ok(computeLabelAccuracy(cloud) > 0.985);
    });

    it('continues mapping when the segmenter fails, and warns once', async () => {
      const warnings = [];
      const segmenter = createGroundTruthSegmenter({ delay: () => Promise.reject(new Error('out of memory')) });
      const mapper = createMapper(
        { segmentation: { segmenter, every: 1 } },
        { ...SILENT_REPORTER, warn: (text) => warnings.push(text) },
      );
      await trackFrames(mapper, 6, (index) => renderFrame(getSweepPose(index), index / 30));
      assert.deepEqual(warnings, ['segmentation failed, so mapping continues without new labels: out of memory']);
    });
  });
});
