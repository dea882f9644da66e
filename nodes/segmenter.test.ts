import assert from 'node:assert/strict';
import { openDevice } from '../compute/gpu/device.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { createCameraPose, renderFrame } from '../mapping/box-room.fixture.js';
import { toCameraInfo } from '../msgs/cameras.js';
import { toColorMessage, toDepthMessage } from '../msgs/images.js';
import { toPath } from '../msgs/poses.js';
import { toHeader } from '../msgs/stamps.js';
import { createDepthThresholdModel } from '../networks/segmenter/onnx-model.fixture.js';
import { openSegmenter } from '../networks/segmenter/segmenter.js';
import { waitUntil } from '../testing/ros.js';
import { openInProcessBus } from './bus/in-process.js';
import { MapperNode } from './mapper/node.js';
import { SegmenterNode } from './segmenter.js';
import { mapperSettings } from './settings.js';
import { TOPICS } from './topics.js';

describe('the segmenter node', () => {
  const POSE = createCameraPose([0.2, 0, 1.5], 0, 0.5);
  const { camera, color, depth } = renderFrame(POSE, 0);
  const edgeM = depth.data.toSorted()[depth.data.length >> 1];
  const disposers = [];
  afterEach(async () => {
    for (const dispose of disposers.splice(0).reverse()) await dispose();
  });

  async function mapFrames(settings) {
    const [bus, warnings] = [openInProcessBus(), []];
    const network = await openSegmenter(
      { model: createDepthThresholdModel(300, edgeM), device: 'cpu' },
      SILENT_REPORTER,
    );
    const segmenter = new SegmenterNode(bus, network, { ...SILENT_REPORTER, warn: (text) => warnings.push(text) });
    const stampsS = [1, 2, 3, 4];
    bus.advertise(TOPICS.truthPath).publish(
      toPath(
        toHeader(1, 'truth'),
        stampsS.map((stampS) => ({ stampS, pose: POSE })),
      ),
    );
    const fullSettings = mapperSettings.parse({ model: 'remote', poses: 'given', every: 1, ...settings });
    const node = await MapperNode.start(bus, await openDevice('auto'), undefined, fullSettings, SILENT_REPORTER);
    disposers.push(
      () => network.close(),
      () => segmenter.close(),
      () => node.mapper.close(),
      () => node.close(),
    );
    const [rgb, depthPublisher, info] = [TOPICS.rgb, TOPICS.depth, TOPICS.cameraInfo].map((topic) =>
      bus.advertise(topic),
    );
    for (const stampS of stampsS) {
      const header = toHeader(stampS, 'optical');
      info.publish(toCameraInfo(header, camera));
      rgb.publish(toColorMessage(header, color));
      depthPublisher.publish(toDepthMessage(header, depth));
      await node.finish();
      await waitUntil('an answer', () => node.status.labelled === stampS || warnings.length > 0);
    }
    return { node, warnings };
  }

  it('provides its label set to a mapper that starts later, and receives depth from it', async () => {
    const { node } = await mapFrames({});
    const { labels } = await node.enqueue(() => node.mapper.readCloud());
    assert.equal(node.labelSet.classes[299].name, 'near');
    for (const id of [299, 300]) assert.ok(labels.filter((label) => label === id).length > 0.1 * labels.length);
  });

  it('publishes no labels for a mapper with a different label set', async () => {
    const { node, warnings } = await mapFrames({ classes: 'nyu13' });
    assert.match(warnings[0], /in nyu13 and this node in ranges \(id 1 is "bed" in one and "class 0" in the other/);
    assert.equal(node.status.labelled, 0);
  });
});
