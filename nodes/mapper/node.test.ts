import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDevice } from '../../compute/gpu/device.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createSegmentationFromLabels } from '../../core/labels/segmentation.js';
import { createCameraPose, renderFrame } from '../../mapping/box-room.fixture.js';
import { toCameraInfo } from '../../msgs/cameras.js';
import { toColorMessage, toDepthMessage } from '../../msgs/images.js';
import { toPath } from '../../msgs/poses.js';
import { getMessageStampS, toHeader } from '../../msgs/stamps.js';
import { RunOutput } from '../../pipeline/run-output.js';
import { serializeRun } from '../../pipeline/run-record.js';
import { readSavedMap } from '../../pipeline/saved-maps.js';
import { waitUntil } from '../../testing/ros.js';
import { createTempDirectory } from '../../testing/support.js';
import { openInProcessBus } from '../bus/in-process.js';
import { mapperSettings } from '../settings.js';
import { SERVICES, TOPICS } from '../topics.js';
import { MapperNode } from './node.js';

const POSE = createCameraPose([0.2, 0, 1.5], 0, 0.5);

describe('the mapper node', () => {
  const nodes = [];
  afterEach(async () => {
    for (const node of nodes.splice(0)) await node.close().then(() => node.mapper.close());
  });

  async function startNode(raw, segmenter) {
    const bus = openInProcessBus();
    const groundTruth = [1, 2, 3, 4, 5].map((stampS) => ({ stampS, pose: POSE }));
    bus.advertise(TOPICS.truthPath).publish(toPath(toHeader(1, 'truth'), groundTruth));
    const [rgb, depthPublisher, info] = [TOPICS.rgb, TOPICS.depth, TOPICS.cameraInfo].map((topic) =>
      bus.advertise(topic),
    );
    const node = await MapperNode.start(
      bus,
      await openDevice('auto'),
      segmenter,
      mapperSettings.parse(raw),
      SILENT_REPORTER,
    );
    nodes.push(node);
    const mapFrame = (stampS, { covered, colorLateS = 0, pose = POSE, scene } = {}) => {
      const { camera, color, depth } = renderFrame(pose, stampS, scene);
      if (covered) depth.data.fill(NaN);
      info.publish(toCameraInfo(toHeader(stampS, 'optical'), camera));
      rgb.publish(toColorMessage(toHeader(stampS + colorLateS, 'optical'), color));
      depthPublisher.publish(toDepthMessage(toHeader(stampS, 'optical'), depth));
      return node.finish();
    };
    return { bus, node, mapFrame };
  }

  it('does not finish successfully if a queued frame fails', async () => {
    const { node } = await startNode({});
    node.session.jobs.addInBackground(() => Promise.reject(new Error('the last frame failed')));
    await assert.rejects(node.finish(), /the last frame failed/);
  });

  it('counts dead-reckoned frames separately from tracked frames, also across a reset', async () => {
    const { node, mapFrame } = await startNode({ poses: 'prior' });
    for (const stampS of [1, 2, 3, 4]) await mapFrame(stampS, { covered: stampS > 2 });
    await node.enqueue(() => node.replaceMap());
    await mapFrame(5);
    const { frames, tracked, blind, apart, lost } = serializeRun({
      devices: {},
      statistics: node.session.getStatistics(),
    });
    assert.deepEqual([frames, tracked, blind, apart, lost], [5, 3, 2, 0, 0]);
  });

  it('reports degenerate tracking in the status and in /diagnostics while a wall has no texture', async () => {
    const { bus, node, mapFrame } = await startNode({});
    const reports = [];
    bus.subscribe(TOPICS.diagnostics, ({ status }) => reports.push(...status));
    const pose = createCameraPose([1.2, 0, 1.2], 0, 0);
    for (const stampS of [1, 1.1]) await mapFrame(stampS, { pose, scene: { blocks: [], gain: 0 } });
    assert.equal(node.status.tracking, 'degenerate');
    await waitUntil('a warning', () =>
      reports.some(({ level, message }) => level === 1 && /is degenerate/.test(message)),
    );
    await node.enqueue(() => node.replaceMap());
    for (const stampS of [2, 2.1]) await mapFrame(stampS, { pose, scene: { blocks: [] } });
    assert.equal(node.status.tracking, 'tracking');
  });

  it('publishes a loaded map before the first frame arrives', async () => {
    const { node, mapFrame } = await startNode({ poses: 'given' });
    for (const stampS of [1, 2, 3, 4]) await mapFrame(stampS);
    const directory = createTempDirectory();
    await using output = new RunOutput(directory, false);
    await node.enqueue(() => node.session.saveResults(output));
    const { bus } = await startNode({ load: join(directory, 'map.semfuse') });
    const received = {};
    for (const name of ['grid', 'map', 'tf']) bus.subscribe(TOPICS[name], (message) => (received[name] = message));
    await waitUntil('the grid and the map', () => received.grid && received.map);
    assert.ok(received.grid.data.includes(100) && received.map.width > 1000 && !received.tf);
  });

  it('preserves an earlier run in its directory until the save service is called', async () => {
    const { bus, node, mapFrame } = await startNode({ poses: 'given' });
    const directory = createTempDirectory();
    writeFileSync(join(directory, 'run.json'), 'earlier');
    await using output = new RunOutput(directory, true);
    await node.attachRunOutput(await output.prepare());
    for (const stampS of [1, 2]) await mapFrame(stampS);
    await node.enqueue(() => node.session.saveResults(output));
    assert.deepEqual(readdirSync(directory), ['run.json', 'unfinished-run']);
    for (const frames of [3, 4]) {
      await mapFrame(frames);
      assert.ok((await bus.callService(SERVICES.save, {})).success);
      assert.equal(readdirSync(directory).join(' '), 'classes.json map.ply map.png map.semfuse maps trajectory.tum');
      assert.equal((await readSavedMap(directory)).frames.length, frames);
    }
  });

  it("stamps labels with their color image's stamp", async () => {
    const segment = async () => createSegmentationFromLabels({ width: 1, height: 1, data: Uint16Array.of(1) }, 0.9);
    const { bus, mapFrame } = await startNode({ poses: 'given' }, { labelSet: LABEL_SETS.nyu40, segment });
    const stampsS = [];
    bus.subscribe(TOPICS.labelIds, (message) => stampsS.push(getMessageStampS(message)));
    await mapFrame(1, { colorLateS: 1 / 64 });
    assert.deepEqual(stampsS, [1 + 1 / 64]);
  });
});
