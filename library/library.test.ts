import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { createWarningRecorder, STORED_DIRECTORY } from '../testing/datasets.js';
import { renderFrame, getSweepPose, VGA_CAMERA } from '../mapping/box-room.fixture.js';
import { resizeCamera } from '../core/geometry/camera.js';
import { createTempDirectory } from '../testing/support.js';
import { openMapper, openSource, readPly, readTrajectory, score, scoreTrajectory, UserError } from './index.js';

const EXAMPLES_DIRECTORY = fileURLToPath(new URL('../../examples', import.meta.url));
/** Runs an example and returns its standard output. An example that leaks a handle never exits, and times out. */
const runExample = async (name, args = [], env = {}) =>
  (
    await promisify(execFile)(process.execPath, [join(EXAMPLES_DIRECTORY, name), ...args], {
      env: { ...process.env, ...env },
    })
  ).stdout;
const matchesUserError = (message) => (error) => error instanceof UserError && message.test(error.message);

const [width, height] = [160, 120];
const createWallFrame = (distanceM, stampS = 0) => ({
  stampS,
  camera: { width, height, fx: 130, fy: 130, cx: 79.5, cy: 59.5 },
  depth: { width, height, data: new Float32Array(width * height).fill(distanceM) },
  color: { width, height, data: new Uint8Array(3 * width * height).fill(180) },
});
const createPoseFacingX = (y = 0) => ({ translation: [0, y, 1], rotation: [-0.5, 0.5, -0.5, 0.5] });

describe('the library', () => {
  it('maps, labels, saves and scores in the first and third examples', async () => {
    const outputDirectory = join(createTempDirectory(), 'a run');
    const report = await runExample('1-map-a-recording.mjs', [outputDirectory, '', '6']);
    assert.match(report, /floor: \d+ %/);
    assert.ok(Number(/ATE: (\S+) cm/.exec(report)[1]) < 0.5, report);
    for (const name of ['map.ply', 'map.png', 'map.semfuse', 'run.json'])
      assert.ok(existsSync(join(outputDirectory, name)), name);
    assert.equal(
      await runExample('3-score-files.mjs', [outputDirectory, outputDirectory]),
      'ATE: 0.00 cm over 6 poses\n',
    );
  });

  it('provides a software Vulkan driver if none is installed, in the second example', async () => {
    const noDriverEnvironment = {
      VK_DRIVER_FILES: '/nonexistent',
      VK_ICD_FILENAMES: '/nonexistent',
      LD_LIBRARY_PATH: '',
    };
    assert.match(await runExample('2-your-own-camera.mjs', [], noDriverEnvironment), /the first at x = 2.00 m/);
  });

  it('queues concurrent calls, copies reused buffers and does not overwrite earlier results', async () => {
    const mapper = await openMapper({ poses: 'given', model: 'none' });
    const outputDirectory = createTempDirectory();
    await assert.rejects(mapper.save(outputDirectory), matchesUserError(/no frame has been mapped/));
    await assert.rejects(mapper.process(createWallFrame(2)), matchesUserError(/worldFromCamera is required/));
    const integerDepthFrame = {
      ...createWallFrame(2),
      depth: { width, height, data: new Uint16Array(width * height) },
    };
    await assert.rejects(
      mapper.process(integerDepthFrame, createPoseFacingX()),
      matchesUserError(/Float32Array of meters/),
    );

    for (const rotation of [
      [NaN, 0, 0, 1],
      [0, 0, 0, 0],
    ])
      await assert.rejects(
        mapper.process(createWallFrame(2), { translation: [0, 0, 0], rotation }),
        matchesUserError(/not a rigid transform/),
      );

    const [frame, pose] = [createWallFrame(2), { translation: [0, 0, 1], rotation: [-1, 1, -1, 1] }];
    const calls = [0, 1, 2].map((stampS) => mapper.process({ ...frame, stampS }, pose));
    frame.depth.data.fill(3);
    pose.translation.fill(5);
    await Promise.all([...calls, mapper.save(outputDirectory)]);
    await assert.rejects(mapper.save(outputDirectory), matchesUserError(/exists/));
    await Promise.all([mapper.close(), mapper.close()]);
    await assert.rejects(mapper.cloud(), matchesUserError(/closed/));

    const stamps = (await readTrajectory(join(outputDirectory, 'trajectory.tum'))).map(({ stampS }) => stampS);
    assert.deepEqual(stamps, [0, 1, 2]);
    const { positionsM } = await readPly(join(outputDirectory, 'map.ply'));
    assert.ok(
      positionsM.length > 3000 &&
        positionsM.every((coordinateM, index) => index % 3 > 0 || Math.abs(coordinateM - 2) < 0.01),
    );

    const reloadedMapper = await openMapper({ poses: 'given', model: 'none', load: outputDirectory });
    assert.deepEqual((await reloadedMapper.cloud()).positionsM, positionsM);
    await reloadedMapper.close();
  });

  it('rejects with a UserError that names the cause, including worker and system errors', async () => {
    await assert.rejects(openMapper({ evry: 3 }), matchesUserError(/no option "evry"/));
    await assert.rejects(openMapper({ every: 0 }), matchesUserError(/every cannot be 0/));
    await assert.rejects(openMapper({ model: '/nonexistent' }), matchesUserError(/nonexistent/));
    await assert.rejects(openMapper({ model: 'none', load: '/nonexistent' }), matchesUserError(/nonexistent/));
    await assert.rejects(score('surface', '/nonexistent', '.'), matchesUserError(/nonexistent does not exist/));
  });

  it('names options and not flags in its errors', async () => {
    const runPath = join(STORED_DIRECTORY, '0.1.0/run');
    const mapper = await openMapper({ poses: 'given', model: 'none', load: runPath });
    const pendingSave = mapper.save(runPath);
    await assert.rejects(pendingSave, matchesUserError(/exists; choose another `directory`, or pass `overwrite`$/));
    await mapper.close();
    await assert.rejects(
      openSource(join(STORED_DIRECTORY, '0.1.0/bag'), { split: 'test' }),
      matchesUserError(/: `split` applies/),
    );
    const pendingScore = score('trajectory', join(STORED_DIRECTORY, '0.1.0/bag'), runPath, {
      referenceTopic: '/absent',
    });
    await assert.rejects(pendingScore, matchesUserError(/with `referenceTopic`/));
  });
  it('names options and not flags in calibration errors', async () => {
    const pendingOpen = openSource(join(STORED_DIRECTORY, '0.1.0/bag'), { intrinsics: [0.5, 0.5, 0.5, 0.5] });
    await assert.rejects(pendingOpen, matchesUserError(/^(?!.*--[a-z]).*`intrinsics` 0.5,0.5,0.5,0.5 is not valid/));
  });
  it("checks a frame's principal point, unless `intrinsics` replaces it or a source has checked it", async () => {
    await using cleanup = new AsyncDisposableStack();
    const open = async (options, reporter) =>
      cleanup.adopt(await openMapper({ poses: 'given', model: 'none', ...options }, reporter), (opened) =>
        opened.close(),
      );
    const frame = createWallFrame(2);
    const offCenterFrame = { ...frame, camera: { ...frame.camera, cx: 40, cy: 30 } };
    const mapper = await open();
    await assert.rejects(
      mapper.process(offCenterFrame, createPoseFacingX()),
      matchesUserError(/^(?!.*--[a-z])the principal point of frame.camera is \(40, 30\).*\(80, 60\).*`intrinsics`/),
    );

    const bagPath = join(STORED_DIRECTORY, '0.1.0/bag');
    const { camera } = cleanup.adopt(await openSource(bagPath), (source) => source.close());
    const intrinsics = [camera.fx, camera.fy, camera.width / 4, camera.height / 4];
    const croppedSource = cleanup.adopt(await openSource(bagPath, { intrinsics }), (source) => source.close());
    assert.ok(await mapper.process(await croppedSource.readFrame(0), createPoseFacingX()));

    const reporter = createWarningRecorder();
    const croppedMapper = await open({ intrinsics: [130, 130, 40, 30] }, reporter);
    for (const stampS of [0, 1]) await croppedMapper.process({ ...frame, stampS }, createPoseFacingX());
    assert.equal(reporter.warnings.filter((warning) => /principal point of `intrinsics`/.test(warning)).length, 1);
    const leftEdgeM = Math.max(...(await croppedMapper.cloud()).positionsM.filter((_, index) => index % 3 === 1));
    assert.ok(Math.abs(leftEdgeM - (2 * 40) / 130) < 0.08, `the wall's left edge is at y = ${leftEdgeM}`);
  });
  it('names options and not flags if the depth unit contradicts the poses', async () => {
    await using cleanup = new AsyncDisposableStack();
    const mapper = cleanup.adopt(await openMapper({ poses: 'given', model: 'none' }), (opened) => opened.close());
    async function processFrames() {
      for (let index = 0; index < 30; index++) {
        const frame = renderFrame(getSweepPose(2 * index), index, { camera: resizeCamera(VGA_CAMERA, 80, 60) });
        const depth = { ...frame.depth, data: frame.depth.data.map((depthM) => 4 * depthM) };
        await mapper.process({ ...frame, depth }, getSweepPose(2 * index));
      }
    }
    await assert.rejects(processFrames(), matchesUserError(/^(?!.*--[a-z]).*Set `depthUnitsPerM` to about .*`poses`/));
  });

  it('scores in-memory poses in any order', () => {
    const groundTruth = [0, 1, 2, 3].map((stampS) => ({ stampS, pose: createPoseFacingX(stampS) }));
    const estimate = groundTruth.map(({ stampS }) => ({ stampS, pose: createPoseFacingX(stampS + 0.25) })).reverse();
    assert.equal(scoreTrajectory(groundTruth, estimate, { align: 'none' }).ate.rmse, 0.25);
    assert.throws(
      () => scoreTrajectory(groundTruth, [...estimate, { stampS: 4, pose: createPoseFacingX(NaN) }]),
      matchesUserError(/NaN/),
    );
  });
});
