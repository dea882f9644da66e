import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readBagMessage, scanBag } from '../bags/rosbag/reader.js';
import { LABEL_SETS } from '../core/labels/labels.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { toHeader } from '../msgs/stamps.js';
import { createTempDirectory } from '../testing/support.js';
import { openInProcessBus } from './bus/in-process.js';
import { Recorder } from './recorder.js';
import { TOPICS } from './topics.js';

describe('the recorder', () => {
  it('subscribes to every topic in the replay layout', async () => {
    const layout = readFileSync(new URL('../../launch/foxglove-layout.json', import.meta.url), 'utf8');
    const layoutTopics = Object.values(TOPICS)
      .flat()
      .filter(({ name }) => name.startsWith('/') && new RegExp(`"${name}[".]`).test(layout));
    const bus = openInProcessBus();
    const recorder = await Recorder.start(bus, join(createTempDirectory(), 'bag'), false, SILENT_REPORTER);
    const unsubscribedTopics = layoutTopics
      .filter((topic) => bus.advertise(topic).getSubscriberCount() === 0)
      .map(({ name }) => name);
    await recorder.close();
    assert.ok(layoutTopics.includes(TOPICS.labelImageJpeg));
    assert.deepEqual(unsubscribedTopics, []);
  });

  it("preserves a failed run's recording, including the label set, when the next recording starts", async () => {
    const [bus, directory] = [openInProcessBus(), createTempDirectory()];
    const recorder = await Recorder.start(bus, join(directory, 'bag'), false, SILENT_REPORTER);
    bus.advertise(TOPICS.classes).publish(LABEL_SETS.nyu13);
    bus.advertise(TOPICS.odom).publish({ header: toHeader(5, 'odom') });
    await recorder.retainPartialBag();
    await recorder.close();
    await (await Recorder.start(bus, join(directory, 'bag'), false, SILENT_REPORTER)).close();

    const [temporaryName] = readdirSync(directory);
    const names = [];
    const visit = (location) =>
      names.push(
        location.channel.topic === TOPICS.classes.name
          ? readBagMessage(location, TOPICS.classes.type).name
          : location.channel.topic,
      );
    (await scanBag(join(directory, temporaryName), visit, SILENT_REPORTER)).close();
    assert.deepEqual(names, ['nyu13', TOPICS.odom.name]);
  });
});
