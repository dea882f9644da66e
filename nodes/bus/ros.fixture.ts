// Runs a node on the ROS bus in a separate process: `node ros.fixture.js SCENARIO [--ros-args ...]`.
import { once } from 'node:events';
import { LABEL_SETS, createLabelPalette } from '../../core/labels/labels.js';
import { toPointCloud } from '../../msgs/clouds.js';
import { fromDepthMessage } from '../../msgs/images.js';
import { toOdometry } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import { waitUntil } from '../../testing/ros.js';
import { TOPICS } from '../topics.js';
import { openRosBus } from './ros.js';

const printJson = (value) => console.log(JSON.stringify(value));
const [scenario, ...argv] = process.argv.slice(2);
const bus = await openRosBus('mapper', argv, { info: console.error, warn: console.error, progress() {} });
const signalListeners = process.listenerCount('SIGINT');
const interrupted = once(process, 'SIGINT');
const receiveFirstMessage = (topic) => new Promise((resolve) => bus.subscribe(topic, resolve));

const scenarios = {
  /** For each depth image, publishes a pose whose z is the last pixel's depth. */
  async echo() {
    const odom = bus.advertise(TOPICS.odom);
    const publishPose = (message) => {
      const translation = [0, 0, fromDepthMessage(message).data.at(-1)];
      odom.publish(toOdometry(message.header, 'camera', { translation, rotation: [0, 0, 0, 1] }));
    };
    await waitUntil('a subscriber', odom.getSubscriberCount);
    await waitUntil('the camera', () => bus.getPublisherCount(TOPICS.depth));
    bus.subscribe(TOPICS.depth, publishPose, { reliable: false });
    printJson({ parameters: bus.overrides, signalListeners });
    await interrupted;
  },

  /** Publishes a large cloud and closes immediately. */
  async publishAndClose() {
    const map = bus.advertise(TOPICS.map);
    const cloud = { positionsM: new Float32Array(3e6).fill(1.5), labels: new Uint16Array(1e6).fill(2) };
    await waitUntil('a subscriber', map.getSubscriberCount);
    map.publish(toPointCloud(toHeader(1, 'map'), cloud, createLabelPalette(LABEL_SETS.nyu40)));
  },

  async customTypes() {
    const classes = [{ id: 5, name: 'Küchenstuhl', accuracy: 1, iou: 0.25, points: 9 }];
    bus.advertise(TOPICS.metrics).publish({ header: toHeader(1, 'map'), final: true, miou: 0.5, fiou: NaN, classes });
    const metrics = await receiveFirstMessage(TOPICS.metrics);
    const status = await receiveFirstMessage(TOPICS.status);
    printJson({
      ownFiou: String(metrics.fiou),
      tracking: status.tracking,
      frames: status.frames,
      dropped: status.dropped,
    });
    await interrupted;
  },
};

await Promise.race([scenarios[scenario](), interrupted]);
await bus.close();
