// One table of camera configurations must give the same result as a bag, on the in-process bus and over DDS.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openSource } from '../../../bags/open.js';
import { SILENT_REPORTER } from '../../../core/runtime/reporter.js';
import { toCameraInfo } from '../../../msgs/cameras.js';
import * as standard from '../../../msgs/standard.js';
import { CAMERA_CASES, createEntries, FRAME_COUNT } from '../../../testing/camera-cases.js';
import { createWarningRecorder } from '../../../testing/datasets.js';
import { encodeSqliteBag } from '../../../testing/fuzz/writers.js';
import { createRosEnvironment, startRclpy, waitUntil } from '../../../testing/ros.js';
import { requireRos, createTempDirectory } from '../../../testing/support.js';
import { openInProcessBus } from '../../bus/in-process.js';
import { openRosBus } from '../../bus/ros.js';
import { mapperSettings } from '../../settings.js';
import { MapperInput } from './mapper-input.js';

const CASES = Object.entries(CAMERA_CASES);

async function openBag(entries, reporter = SILENT_REPORTER) {
  const path = join(createTempDirectory(), 'camera.db3');
  writeFileSync(path, await encodeSqliteBag(entries));
  return openSource(path, {}, reporter);
}

/** Collects each frame that the mapper would receive, or its decoding error. */
function openInput(bus) {
  const results = [];
  const input = new MapperInput(bus, mapperSettings.parse({}), SILENT_REPORTER, () => {
    try {
      results.push(input.decodeFrame(input.takeFrame()).frame);
    } catch (error) {
      results.push(error);
    }
  });
  return { input, results };
}

async function assertLiveResults({ assertFrame, expectedError }, { input, results }) {
  await waitUntil('two frames', () => results.length >= 2).catch((error) =>
    assert.fail(`${error}: ${input.getWarnings()}`),
  );
  for (const result of results.slice(0, FRAME_COUNT)) {
    if (expectedError) assert.match(String(result), expectedError);
    else if (result instanceof Error) throw result;
    else assertFrame(result);
  }
}

/** Returns a function that publishes one frame's entries. */
function advertiseEntries(bus, entries) {
  const qos = { reliable: true, latched: false, depth: 1 };
  const publishers = new Map(
    entries.map(({ topic, type }) => [topic, bus.advertise({ name: topic, type: standard[type], qos })]),
  );
  return (frameEntries) => frameEntries.forEach(({ topic, message }) => publishers.get(topic).publish(message));
}

describe('camera configurations', () => {
  describe('as bags:', () => {
    for (const [name, cameraCase] of CASES) {
      it(name, async () => {
        const reporter = createWarningRecorder();
        const opening = openBag(
          Array.from({ length: FRAME_COUNT }, (_, index) => createEntries(cameraCase, index)).flat(),
          reporter,
        );
        if (cameraCase.expectedError) return assert.rejects(opening, cameraCase.expectedError);
        const source = await opening;
        assert.match(reporter.warnings.join(), cameraCase.expectedWarning ?? /^$/);
        assert.equal(source.stampsS.length, FRAME_COUNT);
        for (const index of source.stampsS.keys()) cameraCase.assertFrame(await source.readFrame(index));
        source.close();
      });
    }
  });

  describe('on the in-process bus:', () => {
    let subscribers, timers;
    before(() => {
      timers = [];
      subscribers = CASES.map(([, cameraCase]) => {
        const bus = openInProcessBus();
        const publishFrame = advertiseEntries(bus, createEntries(cameraCase, 0));
        let frameIndex = 0;
        timers.push(setInterval(() => publishFrame(createEntries(cameraCase, frameIndex++)), 50));
        return openInput(bus);
      });
    });
    after(() => {
      timers.forEach(clearInterval);
      for (const { input } of subscribers) input.close();
    });
    for (const [index, [name, cameraCase]] of CASES.entries())
      it(name, () => assertLiveResults(cameraCase, subscribers[index]));
  });

  describe('over DDS, published by rclpy:', () => {
    let bus, publisher, subscribers, originalDomainId;

    /** All cases run concurrently, so each subscriber gets a bus that exposes one namespace as the entire graph. */
    function restrictToNamespace(namespace) {
      const addNamespace = (topic) => ({ ...topic, name: join(namespace, topic.name) });
      return {
        nodeName: bus.nodeName,
        resolveName: (name) => join('/', name),
        advertise: (topic) => bus.advertise(addNamespace(topic)),
        subscribe: (topic, ...rest) => bus.subscribe(addNamespace(topic), ...rest),
        getPublisherCount: (topic) => bus.getPublisherCount(addNamespace(topic)),
        listTopics: () =>
          bus
            .listTopics()
            .flatMap(({ name, type }) =>
              name.startsWith(`${namespace}/`) ? { name: name.slice(namespace.length), type } : [],
            ),
      };
    }

    before(async function () {
      originalDomainId = process.env.ROS_DOMAIN_ID;
      requireRos(this);
      this.timeout(600_000);
      const env = createRosEnvironment();
      process.env.ROS_DOMAIN_ID = env.ROS_DOMAIN_ID;
      bus = await openRosBus('camera_cases', [], SILENT_REPORTER);
      const serialize = ({ type, message }) => Buffer.from(standard[type].encode(message)).toString('base64');
      const topics = CASES.flatMap(([, cameraCase], caseIndex) => {
        const [first, later] = [0, 1].map((frameIndex) => createEntries(cameraCase, frameIndex));
        return first.map((entry, index) => ({
          name: `/case${caseIndex}${entry.topic}`,
          type: standard[entry.type].name,
          versions: [serialize(entry), serialize(later[index])],
        }));
      });
      const path = join(createTempDirectory(), 'topics.json');
      writeFileSync(path, JSON.stringify(topics));
      // Like a camera driver, the script publishes a topic only while it has a subscriber.
      const script = `
        import base64, importlib
        from rclpy.serialization import deserialize_message
        streams = []
        for topic in json.load(open(${JSON.stringify(path)})):
            package, _, type_name = topic['type'].split('/')
            message_type = getattr(importlib.import_module(package + '.msg'), type_name)
            publisher = node.create_publisher(message_type, topic['name'], LATCHED if 'tf_static' in topic['name'] else 10)
            streams.append((publisher, [deserialize_message(base64.b64decode(data), message_type) for data in topic['versions']]))
        print_json('advertised')
        while True:
            stamp = node.get_clock().now().to_msg()
            for publisher, messages in streams:
                if publisher.get_subscription_count():
                    message = messages.pop(0) if len(messages) > 1 else messages[0]
                    if hasattr(message, 'header'):
                        message.header.stamp = stamp
                    publisher.publish(message)
            time.sleep(0.1)`;
      publisher = startRclpy(script, env);
      await publisher.readValue();
      await waitUntil(
        'discovery',
        () => bus.listTopics().filter(({ name }) => name.startsWith('/case')).length === topics.length,
      );
      subscribers = CASES.map((_, index) => openInput(restrictToNamespace(`/case${index}`)));
    });
    after(async () => {
      for (const { input } of subscribers ?? []) input.close();
      await publisher?.stop();
      await bus?.close();
      if (originalDomainId === undefined) delete process.env.ROS_DOMAIN_ID;
      else process.env.ROS_DOMAIN_ID = originalDomainId;
    });
    for (const [index, [name, cameraCase]] of CASES.entries())
      it(name, () => assertLiveResults(cameraCase, subscribers[index]));
  });
});

describe('a live stream with several transports', () => {
  async function receiveFrom(publishedCase) {
    const bus = openInProcessBus();
    const subscribedNames = new Set();
    const subscribe = (topic, ...rest) => (subscribedNames.add(topic.name), bus.subscribe(topic, ...rest));
    const publishFrame = advertiseEntries(bus, createEntries(CAMERA_CASES['raw and zstd'], 0));
    const subscriber = openInput({ ...bus, subscribe });
    let frameIndex = 0;
    const timer = setInterval(() => publishFrame(createEntries(publishedCase, frameIndex++)), 50);
    try {
      await assertLiveResults(publishedCase, subscriber);
      return subscribedNames;
    } finally {
      clearInterval(timer);
      subscriber.input.close();
    }
  }

  it('is not subscribed on a compressed transport while raw images arrive', async () => {
    assert.equal((await receiveFrom(CAMERA_CASES['raw and zstd'])).has('/camera/color/image_raw/zstd'), false);
  });

  it('is received on a transport if its raw topic is silent', () => receiveFrom(CAMERA_CASES['zstd only']));
});

describe('a permanent change of focal length', () => {
  const CHANGE_ERROR =
    /intrinsics on \/camera\/color\/camera_info change from 52,51.5,31.7,23.2 to 78,51.5,31.7,23.2.*--intrinsics/;
  const createZoomedEntries = (frameIndex) =>
    createEntries(CAMERA_CASES.control, frameIndex).map((entry) => {
      if (entry.type !== 'CameraInfo') return entry;
      const camera = { width: 64, height: 48, fx: 78, fy: 51.5, cx: 31.7, cy: 23.2 };
      return { ...entry, message: toCameraInfo(entry.message.header, camera) };
    });

  it('is an error in a bag, where a single outlier is a warning', async () => {
    const entries = [0, 1, 2].flatMap((index) => createEntries(CAMERA_CASES.control, index));
    await assert.rejects(openBag([...entries, ...[3, 4].flatMap(createZoomedEntries)]), CHANGE_ERROR);
    const reporter = createWarningRecorder();
    (await openBag([...entries, ...createZoomedEntries(3)], reporter)).close();
    assert.match(reporter.warnings[0], /1 of 4 camera infos.*78,51.5.*52,51.5/);
  });

  it('is the same error for each later frame of a live camera', async () => {
    const bus = openInProcessBus();
    const publishFrame = advertiseEntries(bus, createEntries(CAMERA_CASES.control, 0));
    const { input, results } = openInput(bus);
    try {
      let frameIndex = 0;
      await waitUntil(
        'a frame',
        () => (publishFrame(createEntries(CAMERA_CASES.control, frameIndex++)), results.length),
      );
      publishFrame(createZoomedEntries(frameIndex));
      assert.match(
        String(await waitUntil('the error', () => results.find((result) => result instanceof Error))),
        CHANGE_ERROR,
      );
    } finally {
      input.close();
    }
  });
});
