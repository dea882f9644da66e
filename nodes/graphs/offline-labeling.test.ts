import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { WebSocket } from 'ws';
import { readBagMessage, scanBag } from '../../bags/rosbag/reader.js';
import { openDevice } from '../../compute/gpu/device.js';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { decodeScalarImage, encodeScalarPng } from '../../core/io/images.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { formatPly, readPly } from '../../core/io/ply.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { fromPointCloud } from '../../msgs/clouds.js';
import { openInProcessBus } from '../bus/in-process.js';
import { LabelerNode } from '../labeler.js';
import { Player } from '../player.js';
import { mapperSettings, playerSettings } from '../settings.js';
import { SERVICES, TOPICS } from '../topics.js';
import { RunOutput } from '../../pipeline/run-output.js';
import { assertClose } from '../../scoring/metrics/scenes.fixture.js';
import { assertUserError, runSemfuse, startSemfuse } from '../../testing/command.js';
import { waitUntil } from '../../testing/ros.js';
import { countPixels, openStudio } from '../../testing/studio.js';
import { requireChromium, requireTestData, createTempDirectory } from '../../testing/support.js';
import { methodSettings } from '../../offline/settings.js';
import { startMapper, openPlayerSource } from './startup.js';

const ROOM = ['run', '--poses', 'given', '--rate', 'max', '--stride', '100', '--classes', 'nyu13', '--then', 'refine'];
const readRun = (outputDirectory) => JSON.parse(readFileSync(join(outputDirectory, 'run.json'), 'utf8'));

describe('run --then', () => {
  it('scores both maps with the same protocol, saves both, and displays them side by side in Foxglove', async function () {
    const [chromium, outputDirectory] = [requireChromium(this), createTempDirectory()];
    const run = startSemfuse([...ROOM, '--frames', '3', '--every', '2', '--port', '0', '--out', outputDirectory]);
    let studio;
    try {
      const [url] = await waitUntil('the link', () => /ws:\/\/\S+/.exec(run.output.stderr), 120_000);
      // Keeps the server running until Studio has connected.
      const viewer = new WebSocket(url, 'foxglove.websocket.v1');
      studio = await openStudio(chromium, url, { layout: 'foxglove-offline.json', width: 1100, height: 640 });
      viewer.close();
      const table = await waitUntil('the result', () => run.output.stdout, 240_000);
      assert.match(table, /IoU, online.*IoU, refine/);
      assert.match(run.output.stderr, /Layout: .*foxglove-offline\.json/);

      const { scores, offline } = readRun(outputDirectory);
      assert.deepEqual([offline.labels.protocol, offline.labels.labelSet], [scores.labels.protocol, 'nyu13']);
      assert.ok(offline.labels.accuracy > Math.max(0.8, scores.labels.accuracy), JSON.stringify(offline));
      const [before, after] = await Promise.all(
        [outputDirectory, offline.out].map((directory) => readPly(join(directory, 'map.ply'))),
      );
      assert.deepEqual(after.positionsM, before.positionsM);
      assert.notDeepEqual(after.labels, before.labels);

      const floor = LABEL_SETS.nyu13.classes.find(({ name }) => name === 'floor');
      for (const [panel, view, { labels }] of [
        ['online', '3D!map', scores],
        ['offline', '3D!offline', offline],
      ]) {
        const { iou } = labels.classes.find(({ id }) => id === floor.id);
        await studio.page
          .locator(`[data-testid~="Table!${panel}"]`)
          .getByText(String(Number(iou.toFixed(4))))
          .first()
          .waitFor();
        for (let attempt = 0; countPixels(await studio.screenshot({ panel: view }), floor.color, 40) < 200; attempt++)
          assert.ok(attempt < 60, `the ${panel} map is not shown`);
      }
    } finally {
      await studio?.close();
      run.child.kill();
    }
  });

  it('scores both maps against label images, and records both scores', async function () {
    const [scan, source, outputDirectory] = [
      requireTestData(this, 'scannet/scene0378_00'),
      createTempDirectory(),
      createTempDirectory(),
    ];
    for (const name of readdirSync(scan)) symlinkSync(join(scan, name), join(source, name));
    const [first] = readdirSync(join(scan, 'depth')).sort((a, b) => parseInt(a) - parseInt(b));
    const depth = await decodeScalarImage(join(scan, 'depth', first));
    mkdirSync(join(source, 'label'));
    writeFileSync(
      join(source, 'label', first),
      await encodeScalarPng({ ...depth, data: new Uint8Array(depth.data).fill(1) }),
    );
    const options = '--poses given --frames 1 --rate max --no-foxglove --then refine'.split(' ');
    const { status, stderr } = runSemfuse(
      'run',
      source,
      ...options,
      '--out',
      outputDirectory,
      '--record',
      join(outputDirectory, 'bag'),
    );
    assert.equal(status, 0, stderr);

    const { scores, offline } = readRun(outputDirectory);
    assert.deepEqual([offline.labels.images, offline.labels.points], [1, scores.labels.points]);
    assert.notEqual(offline.labels.accuracy, scores.labels.accuracy);
    const recorded = new Map();
    const bag = await scanBag(
      join(outputDirectory, 'bag'),
      (location) => recorded.set(location.channel.topic, location),
      SILENT_REPORTER,
    );
    const accuracies = [TOPICS.metrics, TOPICS.offlineMetrics].map(
      ({ name, type }) => readBagMessage(recorded.get(name), type).accuracy,
    );
    bag.close();
    assertClose(accuracies, [scores.labels.accuracy, offline.labels.accuracy], 1e-4);
  });

  it('preserves the online map when labeling is interrupted or fails', async () => {
    for (const [interrupt, status, error] of [
      [({ child }) => child.kill('SIGINT'), 0, /stopped/],
      [
        (_, outputDirectory) => writeFileSync(join(outputDirectory, 'refine'), 'in the way'),
        1,
        /cannot write the directory/,
      ],
    ]) {
      const outputDirectory = createTempDirectory();
      const run = startSemfuse([...ROOM, '--frames', '1', '--no-foxglove', '--out', outputDirectory]);
      await waitUntil('labelling', () => run.output.stderr.includes('The map is saved'), 120_000);
      interrupt(run, outputDirectory);
      const ended = await run.ended;
      assert.equal(ended.status, status, ended.stderr);
      assert.match(ended.stdout + ended.stderr, /The online map is complete/);
      const { offline, scores } = readRun(outputDirectory);
      assert.match(offline.error, error);
      assert.ok(scores.labels.points > 0 && existsSync(join(outputDirectory, 'map.semfuse')));
    }
  });

  it('rejects invalid offline settings before mapping starts', function () {
    const outputDirectory = createTempDirectory();
    const run = (source, ...args) =>
      runSemfuse('run', requireTestData(this, source), '--no-foxglove', '--out', outputDirectory, ...args);
    const video = 'rgbd_dataset_freiburg1_xyz';
    assertUserError(run(video, '--then', 'minkunet'), /minkunet needs trained weights/);
    assertUserError(run(video, '--then', 'refine', '--model', 'none'), /--model cannot be none/);
    assertUserError(run('nyuv2/test', '--then', 'refine'), /contains single frames/);
    assert.deepEqual(readdirSync(outputDirectory), []);
  });

  it('reports that refine requires posed images when given only a point cloud', () => {
    const ply = join(createTempDirectory(), 'bare.ply');
    writeFileSync(ply, formatPly(allocateCloud(3)));
    assertUserError(runSemfuse('label', ply, '--out', createTempDirectory()), /refine needs posed images.*minkunet/);
  });
});

describe('the labeler', () => {
  it("labels the mapper's map when a recording ends and on request, one at a time", async () => {
    const bus = openInProcessBus();
    const rawSettings = { model: 'none', classes: 'nyu13', poses: 'given', lossless: true, rate: 'max', frames: 1 };
    const mapper = await startMapper(bus, mapperSettings.parse(rawSettings), SILENT_REPORTER);
    await using output = new RunOutput(createTempDirectory(), false);
    await mapper.attachRunOutput(output);
    const labeler = new LabelerNode(bus, await openDevice(), methodSettings.parse({ device: 'cpu' }), SILENT_REPORTER);
    const clouds = [];
    bus.subscribe(TOPICS.offlineMap, (cloud) => clouds.push(fromPointCloud(cloud)));
    let savedCount = 0;
    labeler.serveRequests(true, async () => `Kept ${++savedCount}`);
    const source = await openPlayerSource(undefined, playerSettings.parse(rawSettings), SILENT_REPORTER);
    try {
      assert.deepEqual(await bus.callService(SERVICES.label, {}), { success: false, message: 'nothing is mapped yet' });
      await new Player(bus, source, playerSettings.parse(rawSettings), SILENT_REPORTER).play(
        new AbortController().signal,
      );
      await waitUntil('the labels', () => savedCount === 1, 120_000);
      assert.deepEqual(clouds[0].positionsM, (await mapper.enqueue(() => mapper.mapper.readCloud())).positionsM);
      assert.ok(clouds[0].labels.every((id) => id <= 13) && clouds[0].labels.includes(12), "in the map's own classes");

      const [first, second] = await Promise.all([0, 1].map(() => bus.callService(SERVICES.label, {})));
      assert.match(first.message, /^Labeled \d+ points with refine .* Kept 2$/);
      assert.deepEqual(second, { success: false, message: 'a map is already being labeled' });
      assert.deepEqual(clouds[1].labels, clouds[0].labels);
    } finally {
      await labeler.close();
      await mapper.close();
      source.close();
    }
  });
});
