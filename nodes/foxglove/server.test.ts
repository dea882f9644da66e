import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import rosmsg from '@foxglove/rosmsg';
import { MessageReader } from '@foxglove/rosmsg2-serialization';
import protocol from '@foxglove/ws-protocol';
import { WebSocket } from 'ws';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { parseSettings } from '../../core/runtime/settings.js';
import { waitUntil } from '../../testing/ros.js';
import { openInProcessBus } from '../bus/in-process.js';
import { OPTIONAL_INPUT_TOPICS, SERVICES, TOPICS } from '../topics.js';
import { startFoxgloveServer } from './server.js';
import { foxgloveSettings } from './settings.js';

const createSettings = (raw) => parseSettings(foxgloveSettings, { port: 0, ...raw }, (key) => key);

/** Connects Foxglove's reference client, which decodes messages using only the advertised schemas. */
async function connectClient(url) {
  const socket = new WebSocket(url, protocol.FoxgloveClient.SUPPORTED_SUBPROTOCOL);
  const client = new protocol.FoxgloveClient({ ws: socket });
  const services = [];
  client.on('advertiseServices', (added) => services.push(...added));
  const channels = await new Promise((resolve) => client.on('advertise', resolve));
  const [received, statuses, subscribed] = [[], [], new Map()];
  client.on('status', ({ message }) => statuses.push(message));
  client.on('message', ({ subscriptionId, data }) => {
    const { topic, schema } = subscribed.get(subscriptionId);
    received.push({ topic, ...new MessageReader(rosmsg.parse(schema, { ros2: true })).readMessage(data) });
  });
  function subscribe({ name }) {
    const channel = channels.find(({ topic }) => topic === name);
    const id = client.subscribe(channel.id);
    subscribed.set(id, channel);
    return id;
  }
  return { socket, client, channels, services, received, statuses, subscribe };
}

describe('the Foxglove server', () => {
  let bus, server, warnings;
  beforeEach(async () => {
    bus = openInProcessBus();
    warnings = [];
    const reporter = { ...SILENT_REPORTER, warn: (message) => warnings.push(message) };
    server = await startFoxgloveServer(
      bus,
      createSettings({ allowOrigins: 'https://Viewer.example:443/app/,app://viewer/index.html', bandwidth: 10_000 }),
      reporter,
    );
  });
  afterEach(() => server.close());

  it('listens on loopback and advertises every topic except those in the ground-truth frame', async () => {
    assert.match(server.appUrl, /^https:\/\/app\.foxglove\.dev\/.*ds\.url=ws:\/\/127\.0\.0\.1:\d+$/);
    const topics = (await connectClient(server.url)).channels.map(({ topic }) => topic);
    for (const topic of ['/rgb', '/tf', '/semfuse/map', '/semfuse/map/tile_63'])
      assert.ok(topics.includes(topic), topic);
    assert.deepEqual(
      topics.filter((topic) => topic.includes('truth')),
      ['/semfuse/truth/aligned_path'],
    );
  });

  it("sends a late client all publishers' static transforms, the latest for each child frame", async () => {
    const publishStaticTransform = (child_frame_id, frame_id) =>
      bus.advertise(OPTIONAL_INPUT_TOPICS.tfStatic).publish({ transforms: [{ header: { frame_id }, child_frame_id }] });
    const [early, late] = [await connectClient(server.url), await connectClient(server.url)];
    publishStaticTransform('camera', 'base');
    early.subscribe(OPTIONAL_INPUT_TOPICS.tfStatic);
    await waitUntil('the first mount', () => early.received.length > 0);
    publishStaticTransform('mast', 'base');
    publishStaticTransform('camera', 'mast');
    late.subscribe(OPTIONAL_INPUT_TOPICS.tfStatic);
    await waitUntil('all mounts', () => late.received.length > 0);
    const edges = late.received[0].transforms.map(
      (transform) => `${transform.header.frame_id} ${transform.child_frame_id}`,
    );
    assert.deepEqual(edges, ['mast camera', 'base mast']);
  });

  it('supports the foxglove.sdk.v1 subprotocol', async () => {
    const socket = new WebSocket(server.url, 'foxglove.sdk.v1');
    const [first] = await once(socket, 'message');
    assert.deepEqual([socket.protocol, JSON.parse(first).op], ['foxglove.sdk.v1', 'serverInfo']);
  });

  it('subscribes on the bus only while a client is subscribed, and encodes each message once for all clients', async () => {
    const publisher = bus.advertise(TOPICS.odom);
    const [early, late] = [await connectClient(server.url), await connectClient(server.url)];
    assert.deepEqual([server.getClientCount(), publisher.getSubscriberCount()], [2, 0]);
    const id = early.subscribe(TOPICS.odom);
    await waitUntil('the subscription', publisher.getSubscriberCount);
    let readCount = 0;
    publisher.publish(Object.defineProperty({}, 'child_frame_id', { get: () => (readCount++, 'camera') }));
    const readsPerEncode = readCount;
    late.subscribe(TOPICS.odom);
    await waitUntil('both', () => early.received.length && late.received.length);
    assert.deepEqual(
      [late.received[0].child_frame_id, readCount, publisher.getSubscriberCount()],
      ['camera', readsPerEncode, 1],
    );
    early.client.unsubscribe(id);
    late.client.close();
    await waitUntil('both to leave', () => publisher.getSubscriberCount() === 0 && server.getClientCount() === 1);
  });

  it('sends a message latched before the client connected, and then every message to a fast client', async () => {
    const { publish } = bus.advertise(TOPICS.metrics);
    publish({ ate_pairs: 0 });
    const viewer = await connectClient(server.url);
    viewer.subscribe(TOPICS.metrics);
    await waitUntil('the latched message', () => viewer.received.length);
    for (const ate_pairs of [1, 2, 3]) publish({ ate_pairs });
    await waitUntil('the others', () => viewer.received.length === 4);
    assert.deepEqual(
      viewer.received.map(({ ate_pairs }) => ate_pairs),
      [0, 1, 2, 3],
    );
  });

  it('queues only the latest message per topic for a stalled client, and sends small messages first', async () => {
    const topics = [...TOPICS.tiles.slice(0, 3), TOPICS.metrics];
    const publishers = topics.map((topic) => bus.advertise(topic));
    const viewer = await connectClient(server.url);
    topics.forEach(viewer.subscribe);
    await waitUntil('the subscriptions', publishers[3].getSubscriberCount);
    viewer.socket.pause();
    // Larger than the kernel's socket buffers, so the first cloud remains in flight.
    const data = new Uint8Array(48 << 20);
    for (let iteration = 1; iteration <= 100; iteration++) {
      const cloud = { width: iteration, data: iteration === 1 ? data : data.subarray(0, 1 << 20) };
      for (const { publish } of publishers) publish({ ...cloud, ate_pairs: iteration });
      await nextTurn();
    }
    viewer.socket.resume();
    await waitUntil(
      'the last tile',
      () => viewer.received.at(-1)?.topic === TOPICS.tiles[0].name && viewer.received[1],
    );
    assert.deepEqual(
      viewer.received.map(({ topic, width, ate_pairs }) => `${topic.split('/').at(-1)} ${width ?? ate_pairs}`),
      ['tile_00 1', 'metrics 100', 'tile_01 100', 'tile_02 100', 'tile_00 100'],
    );
  });

  it('responds to an invalid request with a status message, and closes the connection on an oversized one', async () => {
    const viewer = await connectClient(server.url);
    const subscribe = (id, channelId) => JSON.stringify({ op: 'subscribe', subscriptions: [{ id, channelId }] });
    viewer.socket.send(subscribe(0, 1));
    for (const [request, expected] of [
      ['{', /well-formed/],
      ['null', /well-formed/],
      ['{"op":"setParameters"}', /well-formed/],
      [Buffer.of(1, 0, 0, 0, 0), /well-formed/],
      [subscribe(-1, 1), /well-formed/],
      [subscribe(1, 999), /no channel 999/],
      [subscribe(0, 2), /id 0 is in use/],
      [subscribe(1, 1), /subscribed already/],
    ]) {
      viewer.socket.send(request);
      assert.match(await waitUntil('a status', () => viewer.statuses.pop()), expected);
    }
    viewer.socket.ping('alive');
    assert.equal(String(await once(viewer.socket, 'pong')), 'alive');
    viewer.socket.send(' '.repeat(100_000));
    assert.equal((await once(viewer.socket, 'close'))[0], 1009);
  });

  it('disconnects a client above the request rate limit and the 65th client, and keeps serving the others', async () => {
    const { socket } = await connectClient(server.url);
    for (let count = 0; count < 20_000; count++) socket.send('{"op":"unsubscribe","subscriptionIds":[]}');
    assert.equal((await once(socket, 'close'))[0], 1008);
    await waitUntil('the count of viewers', () => server.getClientCount() === 0);
    const viewers = await Promise.all(Array.from({ length: 64 }, () => connectClient(server.url)));
    assert.equal((await once(new WebSocket(server.url, 'foxglove.sdk.v1'), 'close'))[0], 1013);
    assert.ok(viewers.every(({ socket }) => socket.readyState === WebSocket.OPEN));
  });

  it('enforces the bandwidth limit, and schedules tiles ahead of a topic that would saturate it', async () => {
    await server.close();
    server = await startFoxgloveServer(bus, createSettings({}), SILENT_REPORTER);
    const topics = [TOPICS.labelImage, ...TOPICS.tiles.slice(0, 8)];
    const [image, ...tiles] = topics.map((topic) => bus.advertise(topic));
    const viewer = await connectClient(server.url);
    topics.forEach(viewer.subscribe);
    await waitUntil('the subscriptions', tiles.at(-1).getSubscriberCount);
    const startedMs = performance.now();
    for (const width of [1, 2]) image.publish({ width, data: new Uint8Array(500_000) });
    for (const { publish } of tiles) publish({ width: 0, data: new Uint8Array(100_000) });
    await waitUntil('everything', () => viewer.received.length === 10);
    assert.ok(performance.now() - startedMs > 1300, 'the last message followed 1.3 MB too soon');
    assert.deepEqual(
      viewer.received.map(({ width }) => width),
      [1, ...Array(8).fill(0), 2],
    );
  });

  const requestEvent = (viewer, event, request) =>
    new Promise((resolve) => (viewer.client.on(event, resolve), request()));
  const callSave = ({ client }, serviceId) =>
    client.sendServiceCallRequest({
      serviceId,
      callId: 7,
      encoding: 'cdr',
      data: new DataView(Uint8Array.of(0, 1, 0, 0, 0).buffer),
    });
  const setBandwidth = async (viewer, value) => {
    const request = () => viewer.client.setParameters([{ name: `${bus.nodeName}.bandwidth`, value }], 'set');
    return (await requestEvent(viewer, 'parameterValues', request)).parameters.map(({ value }) => value);
  };

  it('advertises new services, calls them, and sets parameters or reports the validation error', async () => {
    const viewer = await connectClient(server.url);
    const dispose = bus.advertiseService(SERVICES.save, () => ({ success: true, message: 'saved' }));
    const { id, name, response } = await waitUntil('the service', () => viewer.services[0]);
    const { callId, data } = await requestEvent(viewer, 'serviceCallResponse', () => callSave(viewer, id));
    const decodedResponse = new MessageReader(rosmsg.parse(response.schema, { ros2: true })).readMessage(data);
    assert.deepEqual([name, callId, { ...decodedResponse }], ['/semfuse/save', 7, { success: true, message: 'saved' }]);
    dispose();
    assert.match(
      (await requestEvent(viewer, 'serviceCallFailure', () => callSave(viewer, id))).message,
      /semfuse\/save/,
    );
    await waitUntil('the status message', () => viewer.statuses[0]);
    assert.match(viewer.statuses.shift(), /^The call to \/semfuse\/save failed: /);

    assert.deepEqual([await setBandwidth(viewer, 2), await setBandwidth(viewer, -1)], [[2], [2]]);
    assert.match(viewer.statuses.join(), /^bandwidth cannot be -1/);
  });

  it('advertises requestSchema and responseSchema only under the older subprotocol', async () => {
    bus.advertiseService(SERVICES.save, () => ({ success: true, message: '' }));
    for (const [subprotocol, expected] of [
      ['foxglove.sdk.v1', false],
      ['foxglove.websocket.v1', true],
    ]) {
      const services = [];
      const socket = new WebSocket(server.url, subprotocol).on('message', (data) =>
        services.push(...(JSON.parse(data).services ?? [])),
      );
      const service = await waitUntil('the service', () => services[0]);
      socket.close();
      assert.deepEqual(['requestSchema' in service, 'responseSchema' in service], [expected, expected]);
      assert.equal(service.response.schemaEncoding, 'ros2msg');
    }
  });

  for (const control of [false, true]) {
    it(`on a non-loopback host ${control ? 'accepts changes with --control' : 'is read-only'}`, async () => {
      await server.close();
      bus = openInProcessBus();
      let saveCount = 0;
      bus.advertiseService(SERVICES.save, () => ({ success: ++saveCount > 0, message: '' }));
      server = await startFoxgloveServer(bus, createSettings({ host: '0.0.0.0', control }), SILENT_REPORTER);
      const viewer = await connectClient(server.url);
      const id = Object.values(SERVICES).indexOf(SERVICES.save);
      await requestEvent(viewer, control ? 'serviceCallResponse' : 'serviceCallFailure', () => callSave(viewer, id));
      assert.deepEqual(
        [await setBandwidth(viewer, 2), saveCount, viewer.services.length],
        control ? [[2], 1, 1] : [[1], 0, 0],
      );
      assert.match(viewer.statuses.join(), control ? /^$/ : /read-only.*--control/);
    });
  }

  it('rejects connections from unknown origins', async () => {
    const openSocket = (origin) => once(new WebSocket(server.url, 'foxglove.sdk.v1', { origin }), 'open');
    const allowedOrigins = [
      'https://app.foxglove.dev',
      'file://',
      'http://localhost:8080',
      'http://[::1]',
      'https://viewer.example',
    ];
    for (const origin of [...allowedOrigins, 'app://viewer']) await openSocket(origin);
    for (const origin of [
      'https://app.foxglove.dev.example',
      'http://localhost.example',
      'http://127.0.0.1.example',
      'null',
    ]) {
      await assert.rejects(openSocket(origin), /403/);
      assert.match(warnings.pop(), new RegExp(`${origin}.*--allow-origins`));
    }
    for (const allowOrigins of ['viewer.example', 'viewer.example:8080', 'null'])
      assert.throws(() => createSettings({ allowOrigins }), /UserError.*expected an origin/);
  });

  it('names --port in the error when the port is in use', async () => {
    const usedPortSettings = createSettings({ port: new URL(server.url).port });
    await assert.rejects(
      startFoxgloveServer(bus, usedPortSettings, SILENT_REPORTER),
      /UserError: port \d+ is in use.*--port/,
    );
  });

  it('closes even when a client has stopped reading', async () => {
    (await connectClient(server.url)).socket.pause();
    await server.close();
    assert.equal(server.getClientCount(), 0);
  });
});
