import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { WebSocket } from 'ws';
import { openSource } from '../bags/open.js';
import { computeAccuracyInBoxes, computeDepthCoverage, getLabeledPositions } from '../bench/map-metrics.js';
import { openDevice } from '../compute/gpu/device.js';
import { decodeColorImage } from '../core/io/images.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { readPly } from '../core/io/ply.js';
import { computePoseDistance } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { readTrajectory } from '../core/io/trajectory-file.js';
import { getSweepPose } from '../mapping/box-room.fixture.js';
import { readMapFile } from '../mapping/storage/map-file.js';
import { readMapScene } from '../mapping/storage/map-scene.js';
import { assertUserError, runSemfuse, runSemfuseJson, startSemfuse } from '../testing/command.js';
import { waitUntil } from '../testing/ros.js';
import { countPixels, openStudio } from '../testing/studio.js';
import { requireChromium, requireTestData, requirePython, createTempDirectory } from '../testing/support.js';
import { writeRecording } from './recording.fixture.js';

const FAST_ARGS = ['--rate', 'max', '--no-foxglove'];
const UNLABELED_ARGS = [...FAST_ARGS, '--model', 'none'];
const RUN_FILE_NAMES = ['classes.json', 'map.ply', 'map.png', 'map.semfuse', 'run.json', 'trajectory.tum'];

describe('semfuse run', () => {
  let recording;
  before(async () => (recording = await writeRecording(20)));

  it("maps fr1/xyz densely, with an ATE that matches evo's, and writes the run directory", async function () {
    const sequence = requireTestData(this, 'rgbd_dataset_freiburg1_xyz');
    const evo = join(dirname(requirePython(this)), 'evo_ape');
    const outputDirectory = createTempDirectory();
    const summary = runSemfuseJson('run', sequence, '--out', outputDirectory, ...FAST_ARGS);
    assert.deepEqual([summary.frames, summary.tracked, summary.dropped, summary.labelled], [240, 240, 0, 24]);
    assert.deepEqual(readdirSync(outputDirectory).sort(), RUN_FILE_NAMES);
    assert.deepEqual(JSON.parse(readFileSync(join(outputDirectory, 'run.json'), 'utf8')), { version: 1, ...summary });

    const args = [
      'tum',
      join(sequence, 'groundtruth.txt'),
      join(outputDirectory, 'trajectory.tum'),
      '-a',
      '--t_max_diff',
      '0.02',
    ];
    const evoRmseM = Number(/rmse\s+(\S+)/.exec(execFileSync(evo, args, { encoding: 'utf8' }))[1]);
    assert.ok(
      evoRmseM < 0.011 && Math.abs(evoRmseM - summary.scores.ate.rmse) < 1e-6,
      `${evoRmseM}, ${summary.scores.ate.rmse}`,
    );

    const ply = await readPly(join(outputDirectory, 'map.ply'));
    const source = await openSource(sequence, {}, SILENT_REPORTER);
    assert.ok(
      (await computeDepthCoverage(
        source,
        await readTrajectory(join(outputDirectory, 'trajectory.tum')),
        ply.positionsM,
        0.03,
      )) > 0.9,
    );
    const { cloud, views } = await readMapScene(await openDevice(), join(outputDirectory, 'map.semfuse'));
    assert.deepEqual([cloud.positionsM, cloud.labels, views.length], [ply.positionsM, ply.labels, summary.keyframes]);
    const preview = await decodeColorImage(join(outputDirectory, 'map.png'));
    assert.ok(countPixels(preview, LABEL_SETS.nyu40.classes[0].color, 0) > 100, 'the legend lacks walls');
  });

  it('labels a ScanNet scan with over 80 % accuracy inside its object boxes', async function () {
    const scan = requireTestData(this, 'scannet/scene0378_00');
    const { out: outputDirectory } = runSemfuseJson(
      'run',
      scan,
      '--out',
      createTempDirectory(),
      '--poses',
      'given',
      '--every',
      '1',
      '--classes',
      'scannet20',
      ...FAST_ARGS,
    );
    const [ply, source] = [
      await readPly(join(outputDirectory, 'map.ply')),
      await openSource(scan, {}, SILENT_REPORTER),
    ];
    assert.ok((await computeAccuracyInBoxes(scan, ply)) > 0.8);
    assert.ok((await computeDepthCoverage(source, source.poses, getLabeledPositions(ply), 0.05)) > 0.9);
  });

  it('shows the generated room and its scores in Foxglove Studio, and exits when the client disconnects', async function () {
    this.timeout(300_000);
    const chromium = requireChromium(this);
    const run = startSemfuse([
      'run',
      '--rate',
      'max',
      '--stride',
      '2',
      '--every',
      '5',
      '--classes',
      'nyu13',
      '--port',
      '0',
      '--out',
      createTempDirectory(),
      '--json',
    ]);
    try {
      const [url] = await waitUntil('the link', () => /ws:\/\/\S+/.exec(run.output.stderr), 120_000);
      // The run may finish before Studio has loaded, and its server stays up only while a client is connected.
      const keepAliveSocket = new WebSocket(url, 'foxglove.websocket.v1').on('error', () => {});
      const studio = await openStudio(chromium, url).finally(() => keepAliveSocket.terminate());
      try {
        const { scores } = JSON.parse(await waitUntil('the result', () => run.output.stdout, 240_000));
        assert.ok(scores.labels.accuracy > 0.7 && scores.labels.coverage > 0.95, JSON.stringify(scores.labels));
        const bed = scores.labels.classes.find(({ name }) => name === 'bed');
        await studio.waitForText('bed');
        await studio.waitForText(String(Number(bed.iou.toFixed(4))));
        const colors = LABEL_SETS.nyu13.classes.filter(({ name }) =>
          ['wall', 'floor', 'bed', 'furniture'].includes(name),
        );
        const showsAllColors = (view) => colors.every(({ color }) => countPixels(view, color, 32) > 1000);
        for (let attempt = 0; !showsAllColors(await studio.screenshot({ panel: '3D!map' })); attempt++) {
          assert.ok(attempt < 60, 'the 3D panel does not show the labeled map');
          await studio.page.waitForTimeout(1000);
        }
      } finally {
        await studio.close();
      }
      assert.equal((await run.ended).status, 0);
    } finally {
      run.child.kill();
    }
  });

  it('gives the same files on every run, whether or not the source has ground truth', () => {
    const withoutPoses = createTempDirectory();
    cpSync(recording, withoutPoses, { recursive: true, filter: (path) => !path.endsWith('.pose.txt') });
    const [withGroundTruth, withoutGroundTruth] = [recording, withoutPoses].map((source) =>
      runSemfuseJson('run', source, '--out', createTempDirectory(), ...FAST_ARGS),
    );
    assert.ok(withGroundTruth.scores.ate.rmse < 0.003);
    assert.deepEqual(withoutGroundTruth.scores, {});
    for (const name of ['trajectory.tum', 'map.ply', 'map.semfuse']) {
      assert.ok(
        readFileSync(join(withGroundTruth.out, name)).equals(readFileSync(join(withoutGroundTruth.out, name))),
        name,
      );
    }
    assertUserError(runSemfuse('run', withoutPoses, '--poses', 'given', ...UNLABELED_ARGS), /needs the source's poses/);
  });

  it("preserves the source's poses with --poses given, and skips and counts an unreadable frame", async () => {
    const corruptRecording = createTempDirectory();
    cpSync(recording, corruptRecording, { recursive: true });
    writeFileSync(join(corruptRecording, 'frame-000004.depth.png'), 'not an image');
    const outputDirectory = createTempDirectory();
    const { status, stdout, stderr } = runSemfuse(
      'run',
      corruptRecording,
      '--poses',
      'given',
      '--stride',
      '2',
      '--frames',
      '5',
      '--out',
      outputDirectory,
      ...UNLABELED_ARGS,
    );
    assert.equal(status, 0, stderr);
    assert.match(stderr, /skipped a frame: .*frame-000004\.depth\.png/);
    assert.match(stdout, /4 tracked, 0 lost, 0 dropped, 1 skipped/);
    assert.match(stdout, /surfels, 1 keyframe, 0 loops closed/);
    const poses = await readTrajectory(join(outputDirectory, 'trajectory.tum'));
    [0, 2, 6, 8].forEach((index, poseIndex) =>
      assert.ok(computePoseDistance(poses[poseIndex].pose, getSweepPose(index)).distanceM < 1e-6),
    );
  });

  it('maps without labels if the model download fails, and explains how to provide the model', async () => {
    const server = createServer((_, response) => response.writeHead(404).end());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const env = { XDG_CACHE_HOME: createTempDirectory(), HF_ENDPOINT: `http://127.0.0.1:${server.address().port}` };
    const { status, stdout, stderr } = await startSemfuse(
      ['run', recording, '--out', createTempDirectory(), '--json', ...FAST_ARGS],
      env,
    ).ended;
    server.close();
    assert.equal(status, 0, stderr);
    assert.match(stderr, /mapping without labels: .*404[^]*model\.safetensors/);
    assert.deepEqual([JSON.parse(stdout).tracked, JSON.parse(stdout).labelled], [20, 0]);
  });

  it('leaves a checkpoint after SIGKILL, and a complete run directory after SIGINT', async () => {
    const directories = { SIGKILL: createTempDirectory(), SIGINT: createTempDirectory() };
    await Promise.all(
      Object.entries(directories).map(async ([signal, outputDirectory]) => {
        const run = startSemfuse([
          'run',
          recording,
          '--rate',
          '0.01',
          '--no-foxglove',
          '--model',
          'none',
          '--out',
          outputDirectory,
        ]);
        await waitUntil('a checkpoint', () => existsSync(join(outputDirectory, 'map.semfuse')), 100_000);
        run.child.kill(signal);
        await run.ended;
      }),
    );
    const { frames, chunks } = await readMapFile(join(directories.SIGKILL, 'map.semfuse'));
    assert.ok(frames.length > 0 && chunks.length > 15);
    assert.deepEqual(readdirSync(directories.SIGINT).sort(), RUN_FILE_NAMES);
    assert.equal(JSON.parse(readFileSync(join(directories.SIGINT, 'run.json'), 'utf8')).interrupted, true);
    const resumed = runSemfuseJson(
      'run',
      recording,
      '--load',
      directories.SIGINT,
      '--out',
      createTempDirectory(),
      ...UNLABELED_ARGS,
    );
    assert.ok(resumed.frames === 20 && resumed.surfels > 15_000);
  });

  it('rejects invalid arguments, names the cause, and creates no files', () => {
    const [parentDirectory, occupiedDirectory] = [createTempDirectory(), createTempDirectory()];
    const outputDirectory = join(parentDirectory, 'run');
    mkdirSync(join(occupiedDirectory, 'run.json'));
    const runUnlabeled = (...args) => runSemfuse('run', ...UNLABELED_ARGS, '--out', outputDirectory, ...args);
    assertUserError(runUnlabeled(join(parentDirectory, 'nowhere')), /nowhere does not exist/);
    assertUserError(runUnlabeled(recording, '--every', '0'), /--every cannot be "0"/);
    assertUserError(runUnlabeled(recording, '--max-memory', 'plenty'), /--max-memory .*such as 500MB/);
    assertUserError(runUnlabeled(recording, '--depth-scale', '1'), /median depth is \d+ m.*--depth-scale/);
    assertUserError(
      runUnlabeled(recording, '--load', join(recording, 'frame-000000.color.png')),
      /is not a semfuse map/,
    );
    assertUserError(runUnlabeled(recording, '--out', occupiedDirectory), /run\.json exists.*--overwrite/);
    assert.deepEqual(readdirSync(parentDirectory), []);
  });
});
