// Loop closure, tracking loss, saved maps, moving people and the memory budget, on the generated room.
import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, readFileSync, renameSync, rmdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { openGeneratedRoom } from '../bags/simulator/room/room.js';
import { computeDepthCoverage } from '../bench/map-metrics.js';
import { openDevice } from '../compute/gpu/device.js';
import { findNearestWithinRadius } from '../compute/spatial/nearest-neighbors.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { composePoses, invertPose, computePoseDistance, transformPoints } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { createSegmentationFromLabels } from '../core/labels/segmentation.js';
import { RunScorer } from '../scoring/evaluation/run-scorer.js';
import { createTempDirectory } from '../testing/support.js';
import {
  CABINET,
  getDistanceToSurface,
  createCameraPose,
  getPoints,
  renderFrame,
  getSweepPose,
  createGroundTruthSegmenter,
} from './box-room.fixture.js';
import { SurfelMapper, type SurfelMapperOptions } from './mapper.js';
import { readMapFile } from './storage/map-file.js';
import type { MapSnapshot } from './storage/map-writer.js';

const createRange = (first, end, step = 5) =>
  Array.from({ length: Math.ceil((end - first) / step) }, (_, index) => first + index * step);

describe('tracking robustness', () => {
  let device, room;
  const [frames, mappers] = [new Map(), []];
  before(async () => {
    device = await openDevice();
    room = await openGeneratedRoom(device);
  });
  afterEach(() => Promise.all(mappers.splice(0).map((mapper) => mapper.close())));
  after(() => frames.clear());

  function createMapper(options: Partial<SurfelMapperOptions> = {}, reporter = SILENT_REPORTER): SurfelMapper {
    mappers.push(
      new SurfelMapper(
        device,
        { poses: 'track', maxDepthM: 5, labelSet: LABEL_SETS.nyu40, lockstep: true, ...options },
        reporter,
      ),
    );
    return mappers.at(-1);
  }

  /** Processes the room's frames as one 6 Hz sequence. Each result includes its ground-truth pose. */
  async function playFrames(mapper, indices, transformFrame = (frame) => frame) {
    const results = [];
    for (const index of indices) {
      if (!frames.has(index)) frames.set(index, await room.readFrame(index));
      const groundTruth = room.poses[index].pose;
      const frame = transformFrame(
        { ...frames.get(index), stampS: (mapper.clock = (mapper.clock ?? 0) + 1 / 6) },
        index,
      );
      results.push({ ...(await mapper.processFrame(frame, groundTruth)), truth: groundTruth, stampS: frame.stampS });
    }
    await mapper.flush();
    return results;
  }

  const computePoseError = (first, { mapFromCamera, truth: groundTruth }) =>
    computePoseDistance(
      composePoses(invertPose(first.mapFromCamera), mapFromCamera),
      composePoses(invertPose(first.truth), groundTruth),
    );
  const removeDepth = (frame) => ({
    ...frame,
    depth: { ...frame.depth, data: new Float32Array(frame.depth.data.length) },
  });

  it('fuses ground-truth label images to over 95 % accuracy with visual odometry', async () => {
    const indexByColor = new Map();
    const segmenter = {
      labelSet: LABEL_SETS.nyu40,
      segment: async (color) => createSegmentationFromLabels(await room.readLabels(indexByColor.get(color)), 0.9),
    };
    const mapper = createMapper({ segmentation: { segmenter, every: 2 } });
    const results = await playFrames(
      mapper,
      createRange(0, 600),
      (frame, index) => (indexByColor.set(frame.color, index), frame),
    );
    const scorer = new RunScorer();
    scorer.setGroundTruthPoses(results.map(({ stampS, truth: groundTruth }) => ({ stampS, pose: groundTruth })));
    scorer.setGroundTruthSurface(await room.readSurface());
    const { accuracy, coverage } = scorer.scoreLabels(await mapper.readCloud(), 'nyu40', mapper.getTrajectory());
    console.log(`      accuracy ${accuracy.toFixed(4)}, coverage ${coverage.toFixed(4)}`);
    assert.ok(accuracy > 0.95 && coverage > 0.97);
  });

  it('corrects the trajectory and surfels on loop closure, and keeps odometry continuous', async () => {
    // A wrong focal length causes drift in every rotation.
    const miscalibrate = (frame) => ({
      ...frame,
      camera: { ...frame.camera, fx: 1.015 * frame.camera.fx, fy: 1.015 * frame.camera.fy },
    });
    const outcomes = [];
    for (const closeLoops of [false, true]) {
      const mapper = createMapper({ closeLoops });
      const results = await playFrames(mapper, createRange(0, 600), miscalibrate);
      const path = mapper.getTrajectory();
      outcomes.push(computePoseError(results[0], { ...results.at(-1), mapFromCamera: path.at(-1).pose }));
      // Depth from a frame before the loop closure must still lie on the map at the frame's corrected pose.
      const { positionsM } = await mapper.readCloud();
      const source = { stampsS: [0], readFrame: async () => ({ ...miscalibrate(frames.get(475)), stampS: 0 }) };
      const getInlierFraction = (pose) => computeDepthCoverage(source, [{ stampS: 0, pose }], positionsM, 0.015);
      const [corrected, asTracked] = [
        await getInlierFraction(path[95].pose),
        await getInlierFraction(results[95].odomFromCamera),
      ];
      assert.ok(corrected > 0.85 && (!closeLoops || asTracked < corrected - 0.1), `${corrected}, ${asTracked}`);
      for (const [index, next] of results.slice(1).entries()) {
        const step = computePoseError(
          { ...results[index], mapFromCamera: results[index].odomFromCamera },
          { ...next, mapFromCamera: next.odomFromCamera },
        );
        assert.ok(
          step.distanceM < 0.025 && step.angleRad < 0.015,
          `odometry jumped at ${index}: ${JSON.stringify(step)}`,
        );
      }
    }
    const [open, closed] = outcomes;
    for (const key of ['distanceM', 'angleRad']) assert.ok(closed[key] < open[key] / 2, JSON.stringify(outcomes));
  });

  it('reports tracking loss on a covered lens, and relocalizes immediately after it or after a pose jump', async () => {
    const mapper = createMapper();
    const [first] = await playFrames(mapper, createRange(0, 300));
    assert.ok((await playFrames(mapper, createRange(0, 30), removeDepth)).every(({ state }) => state === undefined));
    for (const index of [42, 251, 123]) {
      const [relocalized, next] = await playFrames(mapper, [index, index + 3]);
      assert.deepEqual([relocalized.state, next.state], ['tracking', 'tracking']);
      assert.ok(computePoseError(first, next).distanceM < 0.02);
    }
    assert.equal(mapper.graph.submapIds.length, 1);
  });

  it('does not confuse two textureless walls after a pose jump or a covered lens', async () => {
    const renderTexturelessWall = (pose, stampS) => {
      const frame = renderFrame(pose, stampS, { blocks: [], noiseM: 0.002 });
      return { ...frame, color: { ...frame.color, data: frame.color.data.fill(140) } };
    };
    const [east, north] = [createCameraPose([1.2, 0, 1.3], 0, 0), createCameraPose([0, 0.65, 1.3], 1.7, 0)];
    const mapper = createMapper();
    for (let index = 0; index < 3; index++)
      assert.equal((await mapper.processFrame(renderTexturelessWall(east, index / 30))).state, 'tracking');
    assert.equal(await mapper.processFrame(renderTexturelessWall(north, 3 / 30)), undefined);
    assert.equal(await mapper.processFrame(removeDepth(renderTexturelessWall(east, 1))), undefined);
    assert.equal(
      (await mapper.processFrame(renderTexturelessWall(createCameraPose([0, 0.8, 1.3], Math.PI / 2, 0), 1.5))).state,
      'apart',
    );
  });

  for (const [lagMs, limitM] of [
    [0, 0.015],
    [7, 0.05],
  ]) {
    it(`tracks oscillation at up to 66 degrees per second with varying exposure and color lagging depth by ${lagMs} ms`, async () => {
      const mapper = createMapper();
      const results = [];
      for (let index = 0; index < 90; index++) {
        const getPose = (time) => createCameraPose([0, 0.3 * Math.sin(time / 14.3), 1.3], 1.1 * Math.sin(time / 14.3));
        const gain = 0.9 + 0.35 * Math.sin(index / 9);
        const frame = {
          ...renderFrame(getPose(index), index / 15, { noiseM: 0.003 }),
          color: renderFrame(getPose(index - 0.015 * lagMs), 0, { gain }).color,
        };
        results.push({ ...(await mapper.processFrame(frame)), truth: getPose(index) });
      }
      const maxErrorM = Math.max(...results.map((result) => computePoseError(results[0], result).distanceM));
      assert.ok(maxErrorM < limitM, `${maxErrorM}`);
    });
  }

  const [AHEAD, BEHIND] = [0, 2.6].map((yaw) => createCameraPose([0, 0, 1.3], yaw));
  async function processStationaryFrames(mapper, groundTruth, count, sourcePose) {
    const results = [];
    for (let frame = 0; frame < count; frame++) {
      results.push(
        await mapper.processFrame(
          renderFrame(groundTruth, (mapper.clock = (mapper.clock ?? 0) + 0.2), { noiseM: 0.002 }),
          sourcePose,
        ),
      );
    }
    return results;
  }

  it('does not promote the submap of a stationary camera after tracking loss to main submap, including after saving', async () => {
    const mapper = createMapper();
    await processStationaryFrames(mapper, AHEAD, 3);
    assert.equal((await processStationaryFrames(mapper, BEHIND, 12)).at(-1).state, 'apart');
    const path = join(createTempDirectory(), 'map.semfuse');
    const writer = mapper.createWriter(path);
    await writer.write(await writer.takeSnapshot(mapper.graph, mapper.map));
    const loaded = createMapper();
    await loaded.load(await readMapFile(path));
    assert.deepEqual(await loaded.readCloud(), await mapper.readCloud());
    await assert.rejects(createMapper({ poses: 'given' }).load(await readMapFile(path)), /own odometry/);
  });

  it('rejects stationary wheel odometry when the robot was rotated externally', async () => {
    const mapper = createMapper({ poses: 'prior' });
    await processStationaryFrames(mapper, AHEAD, 3, AHEAD);
    const before = await mapper.readCloud();
    assert.deepEqual(
      [...new Set((await processStationaryFrames(mapper, BEHIND, 6, AHEAD)).map(({ state }) => state))],
      ['blind', 'apart'],
    );
    assert.deepEqual(await mapper.readCloud(), before);
  });

  it('removes surfels of a removed object even if the background is beyond the maximum depth', async () => {
    const mapper = createMapper({ poses: 'given' });
    const hall = { minCorner: [-2, -1.6, 0], maxCorner: [8, 1.8, 2.5] };
    const transientBox = { minCorner: [1.5, -0.3, 0], maxCorner: [1.8, 0.2, 1.7], label: 31 };
    const pose = createCameraPose([0, 0, 1.3], 0, 0.1);
    for (let index = 0; index < 8; index++)
      await mapper.processFrame(
        renderFrame(pose, index / 30, { room: hall, blocks: index < 3 ? [transientBox] : [] }),
        pose,
      );
    const points = getPoints(await mapper.readCloud());
    assert.ok(
      points.length > 10_000 && points.filter((point) => getDistanceToSurface(point, [hall]) > 0.05).length < 20,
    );
  });

  it('maps an unknown area as a separate submap, and merges it when the submaps overlap', async () => {
    const mapper = createMapper();
    const [first] = await playFrames(mapper, createRange(0, 200));
    const before = (await mapper.readCloud()).labels.length;
    const unmerged = await playFrames(mapper, createRange(340, 380));
    assert.deepEqual([...new Set(unmerged.map(({ state }) => state))], [undefined, 'apart']);
    assert.equal((await mapper.readCloud()).labels.length, before);
    assert.equal(mapper.getTrajectory().length, 40);

    const laterResults = await playFrames(mapper, createRange(380, 600));
    assert.deepEqual([laterResults.at(-1).state, mapper.graph.submapIds], ['tracking', [0]]);
    const merged = mapper.getTrajectory().find(({ stampS }) => stampS === unmerged.at(-1).stampS);
    assert.ok(computePoseError(first, { ...unmerged.at(-1), mapFromCamera: merged.pose }).distanceM < 0.03);
  });

  it('dead-reckons from source poses while tracking is lost, without fusing', async () => {
    const mapper = createMapper({ poses: 'prior' });
    await playFrames(mapper, createRange(0, 20));
    const before = await mapper.readCloud();
    const deadReckoned = await playFrames(mapper, createRange(20, 200), removeDepth);
    assert.ok(
      deadReckoned.every(
        ({ state, mapFromCamera, truth: groundTruth }) =>
          state === 'blind' && computePoseDistance(mapFromCamera, groundTruth).distanceM < 0.01,
      ),
    );
    assert.deepEqual(await mapper.readCloud(), before);
    assert.equal((await playFrames(mapper, createRange(200, 215))).at(-1).state, 'tracking');
  });

  it('downsamples distant regions to stay within the memory budget, warns, and still covers the room', async () => {
    const warnings = [];
    const maxBytes = 32e6;
    const mapper = createMapper(
      { poses: 'given', maxBytes },
      { ...SILENT_REPORTER, warn: (text) => warnings.push(text) },
    );
    await playFrames(
      mapper,
      createRange(0, 600, 2).map((index) => index - (index % 5)),
    );
    assert.ok(mapper.budget.usedBytes < maxBytes && mapper.map.allocatedBytes < maxBytes);
    assert.deepEqual(
      warnings.map((text) => /memory budget/.test(text)),
      [true],
    );
    const nearestIndices = findNearestWithinRadius(
      (await mapper.readCloud()).positionsM,
      (await room.readSurface()).positionsM,
      0.05,
    );
    assert.ok(nearestIndices.filter((point) => point >= 0).length > 0.97 * nearestIndices.length);
  });

  it('excludes most of a person who fills a third of the image and moves 43 cm from the map and the pose estimate', async () => {
    const mapper = createMapper({ segmentation: { segmenter: createGroundTruthSegmenter(), every: 3 } });
    const results = [];
    for (let index = 0; index < 36; index++) {
      const y = -1 + 0.012 * index;
      const person = { minCorner: [0.7, y, 0], maxCorner: [0.95, y + 0.35, 1.7], label: 31 };
      results.push({
        ...(await mapper.processFrame(
          renderFrame(getSweepPose(index), index / 30, { blocks: index < 3 ? [CABINET] : [CABINET, person] }),
        )),
        truth: getSweepPose(index),
      });
    }
    await mapper.flush();
    assert.ok(Math.max(...results.map((result) => computePoseError(results[0], result).distanceM)) < 0.02);
    const positionsM = transformPoints(
      composePoses(results[0].truth, invertPose(results[0].mapFromCamera)),
      (await mapper.readCloud()).positionsM,
    );
    const staleCount = getPoints({ positionsM }).filter((point) => getDistanceToSurface(point) > 0.05).length;
    assert.ok(staleCount < 2000, `${staleCount} of the person's surfels stayed`);
  });

  describe('saved maps', () => {
    let path, first, cloud, sizes;
    before(async () => {
      path = join(createTempDirectory(), 'map.semfuse');
      const mapper = createMapper();
      const writer = mapper.createWriter(path);
      sizes = [];
      for (const part of [createRange(0, 100), createRange(100, 200)]) {
        const results = await playFrames(mapper, part);
        first ??= results[0];
        await writer.write(await writer.takeSnapshot(mapper.graph, mapper.map));
        sizes.push(statSync(path).size);
      }
      cloud = await mapper.readCloud();
    });

    it('loads completely, relocalizes, and extends the map in the same frame', async () => {
      const mapper = createMapper();
      await mapper.load(await readMapFile(path));
      assert.deepEqual(await mapper.readCloud(), cloud);
      const results = await playFrames(mapper, createRange(152, 300));
      assert.ok(
        results.every((result) => result.state === 'tracking' && computePoseError(first, result).distanceM < 0.02),
      );
      assert.equal(mapper.getTrajectory().length, results.length);
      assert.ok(mapper.map.surfelCount > 1.15 * cloud.labels.length);
    });

    it('does not relocalize in a room of the same geometry and texture but another hue', async () => {
      const mapper = createMapper({ localizeOnly: true });
      await mapper.load(await readMapFile(path));
      const tintGreen = (frame) => ({
        ...frame,
        color: {
          ...frame.color,
          data: frame.color.data.map((value, index) => (index % 3 === 1 ? value : 0.85 * value)),
        },
      });
      assert.equal((await playFrames(mapper, [65], tintGreen))[0].state, undefined);
      assert.equal((await playFrames(mapper, [65]))[0].state, 'tracking');
    });

    it('with localizeOnly, leaves the map unchanged, rejects another room, and relocalizes after leaving the map', async () => {
      const mapper = createMapper({ localizeOnly: true });
      await mapper.load(await readMapFile(path));
      assert.equal(await mapper.processFrame(renderFrame(getSweepPose(0), 0)), undefined);
      assert.ok(
        (await playFrames(mapper, createRange(63, 190))).every(
          (result) => computePoseError(first, result).distanceM < 0.02,
        ),
      );
      const laterResults = await playFrames(mapper, createRange(193, 600));
      assert.ok(laterResults.some(({ state }) => state === 'apart'));
      assert.ok(
        laterResults.at(-1).state === 'tracking' && computePoseError(first, laterResults.at(-1)).distanceM < 0.02,
      );
      assert.deepEqual(await mapper.readCloud(), cloud);
    });

    it('opens at the last complete checkpoint when truncated at any byte, and reports corruption', async () => {
      const bytes = readFileSync(path);
      const copy = join(createTempDirectory(), 'cut.semfuse');
      const property = fc.property(fc.integer({ min: 0, max: bytes.length - 1 }), async (length) => {
        writeFileSync(copy, bytes.subarray(0, length));
        if (length < sizes[0]) await assert.rejects(readMapFile(copy), /cut short|not a semfuse map/);
        else assert.equal((await readMapFile(copy)).frames.length, 20);
      });
      await fc.assert(property, { seed: 3, numRuns: 12, examples: [[sizes[0]], [sizes[0] - 1], [bytes.length - 1]] });
      writeFileSync(copy, bytes);
      appendFileSync(copy, Buffer.alloc(100));
      assert.equal((await readMapFile(copy)).frames.length, 40);
      writeFileSync(copy, bytes.with(2000, bytes[2000] ^ 1));
      await assert.rejects(readMapFile(copy), /damaged at byte/);
      writeFileSync(copy, Buffer.from(bytes).fill(0, sizes[0] + 5000, sizes[0] + 9000));
      const { frames, warning } = await readMapFile(copy);
      assert.deepEqual([frames.length, /last complete checkpoint/.test(warning)], [20, true]);
    });

    it('preserves the file after a failed write, and saves the missing changes on the next write', async () => {
      const target = join(createTempDirectory(), 'map.semfuse');
      const mapper = createMapper();
      const writer = mapper.createWriter(target);
      const saveMap = async (corruptSnapshot = (snapshot) => snapshot, shouldCompact = false) =>
        writer.write(corruptSnapshot(await writer.takeSnapshot(mapper.graph, mapper.map, shouldCompact)));
      await playFrames(mapper, createRange(0, 20));
      await saveMap();
      const validBytes = readFileSync(target);
      await playFrames(mapper, createRange(20, 40));
      const injectDiskFull = ({ entries, shouldCompact }: MapSnapshot): MapSnapshot => ({
        shouldCompact,
        entries: entries.with(-2, {
          key: 'full',
          createRecord: () => Promise.reject(Object.assign(new Error('ENOSPC'), { code: 'ENOSPC' })),
        }),
      });
      for (const shouldCompact of [false, true]) {
        await assert.rejects(saveMap(injectDiskFull, shouldCompact), shouldCompact ? /the disk is full/ : /ENOSPC/);
        assert.ok(validBytes.equals(readFileSync(target)));
      }
      await saveMap();
      assert.equal((await readMapFile(target)).frames.length, 8);

      // The file is moved away during the run.
      renameSync(target, `${target}.kept`);
      mkdirSync(target);
      await assert.rejects(saveMap());
      rmdirSync(target);
      await saveMap(undefined, true);
      const loaded = createMapper();
      await loaded.load(await readMapFile(target));
      assert.deepEqual(await loaded.readCloud(), await mapper.readCloud());
    });
  });

  it('ends with a clear error when the device is lost', async () => {
    const lostDevice = await openDevice();
    const mapper = new SurfelMapper(lostDevice, { poses: 'given', maxDepthM: 5, labelSet: LABEL_SETS.nyu40 });
    await mapper.processFrame(renderFrame(getSweepPose(0), 0), getSweepPose(0));
    lostDevice.root.device.destroy();
    await assert.rejects(
      mapper.processFrame(renderFrame(getSweepPose(1), 1), getSweepPose(1)),
      /the WebGPU device (failed|stopped)/,
    );
  });
});
