import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { WebSocket } from 'ws';
import { openDevice } from '../../../compute/gpu/device.js';
import { decodeColorImage } from '../../../core/io/images.js';
import { LABEL_SETS } from '../../../core/labels/labels.js';
import { readPly } from '../../../core/io/ply.js';
import { parseSettings } from '../../../core/runtime/settings.js';
import {
  CABINET,
  getDistanceToSurface,
  createCameraPose,
  renderFrame,
  createGroundTruthSegmenter,
} from '../../../mapping/box-room.fixture.js';
import { SurfelMapper } from '../../../mapping/mapper.js';
import { getCostAt } from '../../../mapping/shapes.fixture.js';
import { readMapFile } from '../../../mapping/storage/map-file.js';
import { toHeader } from '../../../msgs/stamps.js';
import { assertUserError, runSemfuse, runSemfuseJson } from '../../../testing/command.js';
import { createWarningRecorder } from '../../../testing/datasets.js';
import { waitUntil } from '../../../testing/ros.js';
import { createTempDirectory } from '../../../testing/support.js';
import { openInProcessBus } from '../../bus/in-process.js';
import { setParameter } from '../../bus/parameter-client.js';
import { startFoxgloveServer } from '../../foxglove/server.js';
import { foxgloveSettings } from '../../foxglove/settings.js';
import { TOPICS } from '../../topics.js';
import { MapPublisher } from './map-publisher.js';

const SOFA = { minCorner: [-1.6, -0.5, 0], maxCorner: [-1, 0.9, 0.5], label: 6 };
const labelSet = LABEL_SETS.nyu40;

describe("the map's outputs", () => {
  let bus, mapper, mapPublisher, reporter, stampS;
  beforeEach(async () => {
    [bus, reporter, stampS] = [openInProcessBus(), createWarningRecorder(), 0];
    const onFused = (frame, labels) => mapPublisher.publishLabels(toHeader(frame.stampS, 'camera'), frame, labels);
    const labeling = { segmenter: createGroundTruthSegmenter(), every: 1, onFused };
    mapper = new SurfelMapper(await openDevice('auto'), {
      poses: 'given',
      maxDepthM: 5,
      lockstep: true,
      labelSet,
      segmentation: labeling,
    });
    mapPublisher = new MapPublisher(bus, mapper, labelSet, { mapFrame: 'map' }, reporter);
  });
  afterEach(async () => {
    await mapPublisher.close();
    await mapper.close();
    assert.deepEqual(reporter.warnings, []);
  });

  async function mapViews(...yaws) {
    for (const pose of yaws.flatMap((yaw) => Array(3).fill(createCameraPose([0.2, 0, 1.5], yaw, 0.5))))
      await mapper.processFrame(renderFrame(pose, (stampS += 0.1), { blocks: [CABINET, SOFA] }), pose);
    await mapper.flush();
  }
  const publish = (isFinal) =>
    mapPublisher.publishChanges({ headerStampS: stampS, revision: Math.round(10 * stampS) }, isFinal);
  async function publishUntil(description, condition) {
    for (const deadline = Date.now() + 60_000; !condition(); await sleep(20)) {
      assert.ok(Date.now() < deadline, `timed out waiting for ${description}`);
      await publish(false);
    }
  }
  function collectMessages(topic) {
    const messages = [];
    bus.subscribe(topic, (message) => messages.push(message));
    return messages;
  }
  const getGridCost = ({ info: { origin, resolution, width }, data }, x, y) =>
    getCostAt({ originM: [origin.position.x, origin.position.y], cellM: resolution, width, costs: data }, x, y);
  const getObjectNames = ({ markers }) => markers.flatMap(({ text }) => text?.replace(/ \(.*/, '') ?? []);

  it('are updated when the map grows, a cost changes or the map is reset', async () => {
    const [grids, objects, tiles] = [
      collectMessages(TOPICS.grid),
      collectMessages(TOPICS.objects),
      TOPICS.tiles.map(collectMessages),
    ];
    await mapViews(0);
    await publishUntil('the grid and the objects', () => grids.length && objects.length);
    assert.deepEqual(getObjectNames(objects.at(-1)), ['cabinet 1']);
    assert.deepEqual(
      [0.5, 1.5, 0.05].map((x) => getGridCost(grids.at(-1), x, -0.1)),
      [0, 100, -1],
    );

    await mapViews(Math.PI);
    await publishUntil(
      'the sofa',
      () => getObjectNames(objects.at(-1)).length > 1 && getGridCost(grids.at(-1), -1.3, 0) === 100,
    );
    assert.deepEqual(getObjectNames(objects.at(-1)), ['cabinet 1', 'sofa 2']);
    await assert.rejects(setParameter(bus, { name: `${bus.nodeName}.costs`, value: 'couch=3' }), /no class "couch"/);
    await setParameter(bus, { name: `${bus.nodeName}.costs`, value: 'sofa=60' });
    await publishUntil('the cost', () => getGridCost(grids.at(-1), -1.3, 0) === 60);

    await publish(true);
    const getTileFloats = () =>
      tiles.flatMap((sent) => (sent.length ? [new Float32Array(sent.at(-1).data.buffer)] : []));
    const points = getTileFloats().flatMap((floats) =>
      Array.from({ length: floats.length / 4 }, (_, i) => [...floats.subarray(4 * i, 4 * i + 3)]),
    );
    assert.ok(points.length > 15_000, String(points.length));
    assert.ok(
      points.every((point) => Math.min(getDistanceToSurface(point), getDistanceToSurface(point, [SOFA])) < 0.03),
    );
    const sent = () => [grids, objects, ...tiles].flat().length;
    const before = sent();
    await publish(true);
    assert.equal(sent(), before);

    await mapper.reset();
    await publish(true);
    assert.deepEqual([[...grids.at(-1).data], getObjectNames(objects.at(-1))], [[-1], []]);
    assert.ok(getTileFloats().every(({ length }) => length === 0));
  });

  it('render no overlay and do not read the map without subscribers', async () => {
    await mapViews(0);
    mapper.readCloud = mapper.map.refreshChunkTable = () => assert.fail('the map was read');
    const throwingProxy = new Proxy({}, { get: () => assert.fail('the labels were read') });
    mapPublisher.publishLabels(toHeader(stampS, 'camera'), { color: throwingProxy }, throwingProxy);
    await publish(true);
  });

  it('do not access the device once all changes are published, and resume when a keyframe moves', async () => {
    const [grids, tiles] = [collectMessages(TOPICS.grid), TOPICS.tiles.map(collectMessages)];
    await mapViews(0, Math.PI, Math.PI / 2);
    await publish(true);
    mapper.map.refreshChunkTable = () => assert.fail('the map was read');
    await publish(true);
    delete mapper.map.refreshChunkTable;

    const sent = tiles.flat().length;
    const [from, to] = mapper.graph.keyframes;
    const { translation, rotation } = mapper.graph.edges[0].fromFromTo;
    mapper.graph.closeLoop(from, to, { translation: translation.with(2, translation[2] + 0.1), rotation });
    await publish(true);
    assert.deepEqual([grids.length, tiles.flat().length > sent], [2, true]);
  });

  it('publish class IDs and probabilities, and the JPEG overlay for a late subscriber', async () => {
    const [ids, confidences] = [collectMessages(TOPICS.labelIds), collectMessages(TOPICS.labelConfidence)];
    await mapViews(0);
    assert.deepEqual([ids[0].encoding, ids[0].width, ids[0].data[60 * 160 + 100]], ['mono8', 160, CABINET.label]);
    assert.deepEqual(new Set(confidences[0].data), new Set([230]));
    const [jpegImages, raw] = [collectMessages(TOPICS.labelImageJpeg), collectMessages(TOPICS.labelImage)];
    await publishUntil('the picture', () => jpegImages.length && raw.length);
    assert.equal((await decodeColorImage(jpegImages[0].data)).width, 160);
  });

  it('continue while a client is stalled, and send it the latest map when it resumes', async () => {
    const server = await startFoxgloveServer(
      bus,
      parseSettings(foxgloveSettings, { port: 0, bandwidth: 1000 }, String),
      reporter,
    );
    try {
      const socket = new WebSocket(server.url, 'foxglove.sdk.v1');
      const received = [];
      socket.on('message', (data) => received.push(data));
      await once(socket, 'open');
      const { channels } = JSON.parse(await waitUntil('the channels', () => received[1]));
      const { id } = channels.find(({ topic }) => topic === TOPICS.map.name);
      socket.send(JSON.stringify({ op: 'subscribe', subscriptions: [{ id, channelId: id }] }));
      await waitUntil('the subscription', bus.advertise(TOPICS.map).getSubscriberCount);
      socket.pause();
      // The total size exceeds the kernel's socket buffers.
      await mapViews(0, 1, 2, 3, 4, 5);
      for (let iteration = 0; iteration < 20; iteration++) await publish((stampS++, true));
      await mapViews(5.6);
      await publish(true);
      const { length } = (await mapper.readCloud()).labels;
      socket.resume();
      await waitUntil(
        'the whole map',
        () => received.length > 2 && TOPICS.map.type.decode(received.at(-1).subarray(13)).width === length,
      );
      assert.ok(received.length < 20, `${received.length} messages were held for it`);
    } finally {
      await server.close();
    }
  });

  it('preserve object IDs in the saved map, in its exports, and after loading', async () => {
    const objects = collectMessages(TOPICS.objects);
    // The smaller object is observed first; a map without stored IDs would number the larger one first.
    for (const yaw of [0, Math.PI]) await mapViews(yaw).then(() => publish(true));
    assert.deepEqual(getObjectNames(objects.at(-1)), ['cabinet 1', 'sofa 2']);
    const [map, ply, json] = ['map.semfuse', 'a.ply', 'a.json'].map((name) => join(createTempDirectory(), name));
    const writer = mapper.createWriter(map);
    await writer.write(await writer.takeSnapshot(mapper.graph, mapper.map));
    runSemfuseJson('export', map, json);
    const objectNames = JSON.parse(readFileSync(json, 'utf8')).objects.map((object) => `${object.class} ${object.id}`);
    assert.deepEqual(objectNames, ['cabinet 1', 'sofa 2']);
    runSemfuseJson('export', map, ply, '--only', 'floor,sofa');
    const [{ labels }, bytes] = [await readPly(ply), readFileSync(ply)];
    const getInstanceId = (point) => bytes.readUInt32LE(bytes.length - 37 * (labels.length - point) + 33);
    const matching = labels.filter((label, point) => getInstanceId(point) === (label === SOFA.label ? 2 : 0));
    assert.ok(matching.length > 0.97 * labels.length);

    await mapper.reset();
    await mapViews(Math.PI).then(() => publish(true));
    assert.deepEqual(getObjectNames(objects.at(-1)), ['sofa 3']);
    const stored = await readMapFile(map);
    await mapper.load(stored).then(() => publish(true));
    assert.deepEqual(getObjectNames(objects.at(-1)), ['cabinet 1', 'sofa 2']);
    await mapper.load({ ...stored, objects: { lastId: 0, instances: [] } }).then(() => publish(true));
    assert.deepEqual(getObjectNames(objects.at(-1)), ['sofa 1', 'cabinet 2']);
  });

  it('match the output of semfuse export for the saved map', async () => {
    const grids = collectMessages(TOPICS.grid);
    await mapViews(0, Math.PI);
    await publish(true);
    const directory = createTempDirectory();
    const [map, ply, json, yaml] = ['map.semfuse', 'a.PLY', 'new/a.json', 'a.b.yaml'].map((name) =>
      join(directory, name),
    );
    const writer = mapper.createWriter(map);
    await writer.write(await writer.takeSnapshot(mapper.graph, mapper.map, true));

    runSemfuseJson('export', directory, ply, '--only', 'Sofa, 3');
    assert.deepEqual(new Set((await readPly(ply)).labels), new Set([SOFA.label, CABINET.label]));
    runSemfuseJson('export', map, json);
    const { objects } = JSON.parse(readFileSync(json, 'utf8'));
    assert.deepEqual(objects.map((object) => object.class).sort(), ['cabinet', 'sofa']);
    const { centerM, sizeM, yawRad } = objects.find(({ label }) => label === SOFA.label);
    const expected = [-1.3, 0.2, 0.25, 1.4, 0.6, 0.5, Math.PI / 2];
    assert.ok(
      [...centerM, ...sizeM, Math.abs(yawRad)].every((value, i) => Math.abs(value - expected[i]) < 0.08),
      JSON.stringify(objects),
    );

    runSemfuseJson('export', map, yaml);
    const { info, data } = grids.at(-1);
    const pixels = readFileSync(join(directory, parse(readFileSync(yaml, 'utf8')).image)).subarray(-data.length);
    const getGrayLevel = (cell) =>
      pixels[(info.height - 1 - Math.floor(cell / info.width)) * info.width + (cell % info.width)];
    const differing = data.filter((cost, cell) => getGrayLevel(cell) !== { [-1]: 205, 0: 254, 100: 0 }[cost]);
    assert.ok(differing.length < 0.005 * data.length, `${differing.length} of ${data.length} cells differ`);

    assertUserError(runSemfuse('export', map, join(directory, 'a.b.yml')), /a\.b\.pgm exists.*--overwrite/);
    assertUserError(runSemfuse('export', map, 'a.obj'), /must end in \.ply/);
    assertUserError(runSemfuse('export', map, join(directory, 'b.ply'), '--only', 'couch'), /no class "couch"/);
    assert.ok(!existsSync(join(directory, 'b.ply')));
  });
});
