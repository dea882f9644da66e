import assert from 'node:assert/strict';
import { TOPICS } from '../topics.js';
import { openInProcessBus } from './in-process.js';

function collectMessages(bus, topic) {
  const received = [];
  return { received, unsubscribe: bus.subscribe(topic, (message) => received.push(message)) };
}

describe('the in-process bus', () => {
  it('delivers the same object synchronously, until the subscriber unsubscribes or the bus closes', () => {
    const bus = openInProcessBus();
    const [first, second] = [collectMessages(bus, TOPICS.odom), collectMessages(bus, TOPICS.odom)];
    assert.equal(bus.getPublisherCount(TOPICS.odom), 0);
    const publisher = bus.advertise(TOPICS.odom);
    assert.deepEqual([bus.getPublisherCount(TOPICS.odom), publisher.getSubscriberCount()], [1, 2]);
    const message = {};
    publisher.publish(message);
    assert.equal(first.received[0], message);
    first.unsubscribe();
    publisher.publish(message);
    void bus.close();
    publisher.publish(message);
    assert.deepEqual([first.received.length, second.received.length], [1, 2]);
  });

  it('replays the last message of a latched topic only', () => {
    const bus = openInProcessBus();
    for (const topic of [TOPICS.metrics, TOPICS.odom]) [1, 2].forEach(bus.advertise(topic).publish);
    assert.deepEqual(collectMessages(bus, TOPICS.metrics).received, [2]);
    assert.deepEqual(collectMessages(bus, TOPICS.odom).received, []);
  });

  it('preserves message order when a handler publishes on its own topic', () => {
    const bus = openInProcessBus();
    const { publish } = bus.advertise(TOPICS.odom);
    bus.subscribe(TOPICS.odom, (count) => count < 3 && publish(count + 1));
    const { received } = collectMessages(bus, TOPICS.odom);
    publish(1);
    assert.deepEqual(received, [1, 2, 3]);
  });

  it("propagates a handler's error to the publisher and delivers later messages", () => {
    const bus = openInProcessBus();
    const { publish } = bus.advertise(TOPICS.odom);
    bus.subscribe(TOPICS.odom, (count) => assert.notEqual(count, 1, 'broken'));
    const { received } = collectMessages(bus, TOPICS.odom);
    assert.throws(() => publish(1), /broken/);
    publish(2);
    assert.deepEqual(received, [2]);
  });
});
