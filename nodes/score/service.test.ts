import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import rosmsg from '@foxglove/rosmsg';
import { MessageReader, MessageWriter } from '@foxglove/rosmsg2-serialization';
import protocol from '@foxglove/ws-protocol';
import { WebSocket } from 'ws';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { parseSettings } from '../../core/runtime/settings.js';
import { formatTrajectory } from '../../core/io/trajectory-file.js';
import { runSemfuseJson } from '../../testing/command.js';
import { createTempDirectory } from '../../testing/support.js';
import { openInProcessBus } from '../bus/in-process.js';
import { startFoxgloveServer } from '../foxglove/server.js';
import { foxgloveSettings } from '../foxglove/settings.js';
import { SERVICES } from '../topics.js';
import { estimatedMap, estimatedPoses, surface, groundTruthPoses } from './mapper.fixture.js';
import { ScoreService } from './service.js';

function formatAsciiPly({ positionsM, labels }) {
  const fields = ['float x', 'float y', 'float z', 'int label'].map((field) => `property ${field}`);
  const rows = [...labels].map((id, i) => [...positionsM.subarray(3 * i, 3 * i + 3), id].join(' '));
  return ['ply', 'format ascii 1.0', `element vertex ${rows.length}`, ...fields, 'end_header', ...rows, ''].join('\n');
}

describe('the score service', () => {
  const bus = openInProcessBus();
  const requestScore = (kind, reference, estimate, ...options) =>
    bus.callService(SERVICES.score, { kind, reference, estimate, options });
  let parentDirectory, root, service;

  before(() => {
    parentDirectory = createTempDirectory();
    root = join(parentDirectory, 'open');
    const createRunFiles = (directory) => ({
      [`${directory}/map.ply`]: formatAsciiPly(estimatedMap),
      [`${directory}/trajectory.tum`]: formatTrajectory(estimatedPoses),
      [`${directory}/run.json`]: JSON.stringify({ settings: { poses: 'track' } }),
    });
    const createLabelFiles = (directory, input) => ({
      [`${directory}/map.ply`]: formatAsciiPly(estimatedMap),
      [`${directory}/labels.json`]: JSON.stringify({ input, labelSet: 'nyu40' }),
    });
    const files = {
      'open/truth.tum': formatTrajectory(groundTruthPoses),
      'open/truth.ply': formatAsciiPly(surface),
      ...createRunFiles('open/run'),
      ...createRunFiles('open-not/run'),
      ...createLabelFiles('open/relabelled', join(root, 'run/map.ply')),
      ...createLabelFiles('open/pointing', join(parentDirectory, 'open-not/run')),
      'open/linking/map.ply': formatAsciiPly(estimatedMap),
      'open/listing/rgb.txt': '1 ../../open-not/rgb.png',
      'open/listing/depth.txt': '1 ../../open-not/depth.png',
      'open/scan/scan_vh_clean_2.ply': formatAsciiPly(surface),
      'scannetv2-labels.combined.tsv': 'id\traw_category\tnyu40id',
    };
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(parentDirectory, name)), { recursive: true });
      writeFileSync(join(parentDirectory, name), text);
    }
    const links = {
      'by-link': 'open',
      'open/latest': 'open/run',
      'open/run/itself': 'open/run',
      'open/out': 'open-not',
      'open-not/back.tum': 'open/truth.tum',
      'open/linking/trajectory.tum': 'open-not/run/trajectory.tum',
    };
    for (const [name, target] of Object.entries(links))
      symlinkSync(join(parentDirectory, target), join(parentDirectory, name));
    execFileSync('mkfifo', [join(root, 'pipe.tum')]);
    service = new ScoreService(bus, join(parentDirectory, 'by-link'));
  });
  after(() => service.close());

  it('returns the same scores to a Foxglove client as the CLI prints', async () => {
    const server = await startFoxgloveServer(
      bus,
      parseSettings(foxgloveSettings, { port: 0 }, String),
      SILENT_REPORTER,
    );
    try {
      const client = new protocol.FoxgloveClient({
        ws: new WebSocket(server.url, protocol.FoxgloveClient.SUPPORTED_SUBPROTOCOL),
      });
      const waitForEvent = (event) => new Promise((resolve) => client.on(event, resolve));
      const { id, request, response } = (await waitForEvent('advertiseServices')).find(
        ({ name }) => name === '/semfuse/score',
      );
      const [requestSchema, responseSchema] = [request, response].map(({ schema }) =>
        rosmsg.parse(schema, { ros2: true }),
      );
      const [reference, estimate, poses] = ['truth.ply', 'run', 'truth.tum'].map((name) => join(root, name));
      const bytes = new MessageWriter(requestSchema).writeMessage({
        kind: 'labels',
        reference,
        estimate,
        options: [`poses=${poses}`],
      });
      client.sendServiceCallRequest({
        serviceId: id,
        callId: 1,
        encoding: 'cdr',
        data: new DataView(bytes.slice().buffer),
      });
      const { message, json } = new MessageReader(responseSchema).readMessage(
        (await waitForEvent('serviceCallResponse')).data,
      );
      assert.equal(message, 'accuracy 90.0 %, mIoU 83.3 %, FIoU 83.3 %');
      assert.deepEqual(JSON.parse(json), runSemfuseJson('score', 'labels', reference, estimate, '--poses', poses));
    } finally {
      await server.close();
    }
  });

  it('follows symlinks and labels.json inside the score directory, and accepts every option syntax', async () => {
    for (const option of ['max_gap=0.5', '--max-gap 0.5', 'maxGap: 0.5', 'max_gap:=0.5'])
      assert.match((await requestScore('trajectory', 'run/../truth.tum', 'latest', option)).json, /within 0\.5 s/);
    assert.match((await requestScore('labels', 'truth.ply', 'relabelled', 'poses=truth.tum')).message, /accuracy 90/);
    assert.match((await requestScore('trajectory', 'truth.tum', 'run', 'gap')).message, /NAME=VALUE/);
    assert.match((await requestScore('trajectory', 'truth.tum', 'run', 'gap=1')).message, /no option "gap"/);
  });

  it('rejects every path that resolves outside the score directory, without revealing whether it exists', async () => {
    const paths = [
      '../open-not/run',
      '../absent',
      join(parentDirectory, 'open-not/run'),
      'out/run',
      'out/absent',
      'out/back.tum',
    ];
    const requests = [
      ...[...paths, 'linking', 'pipe.tum', '.'].map((path) => ['trajectory', 'truth.tum', path]),
      ['trajectory', 'out/run', 'run'],
      ['labels', 'truth.ply', 'run', 'poses=out/run'],
      ['labels', 'truth.ply', 'linking/map.ply'],
      ['labels', 'truth.ply', 'pointing', 'poses=truth.tum'],
      ['surface', 'scan', 'truth.ply'],
    ];
    for (const request of requests) {
      const { success, message } = await requestScore(...request);
      assert.match(
        `${success} ${message}`,
        /^false .* does not resolve to a file or directory inside the score directory/,
      );
    }
    assert.match((await requestScore('trajectory', 'listing', 'run')).message, /semfuse convert/);
  });

  it('responds in FIFO order, and rejects requests when the queue is full', async () => {
    const order = [];
    const requests = Array.from({ length: 17 }, (_, i) =>
      (i % 2 ? requestScore('trajectory', 'absent', 'run') : requestScore('trajectory', 'truth.tum', 'run')).finally(
        () => order.push(i),
      ),
    );
    assert.match((await Promise.all(requests))[16].message, /16 requests are already queued/);
    assert.deepEqual(order, [16, ...Array(16).keys()]);
  });

  it('names --score-folder when no directory is configured, and rejects a nonexistent directory', async () => {
    const otherBus = openInProcessBus();
    new ScoreService(otherBus, undefined);
    const request = {
      kind: 'trajectory',
      reference: join(root, 'truth.tum'),
      estimate: join(root, 'run'),
      options: [],
    };
    assert.match((await otherBus.callService(SERVICES.score, request)).message, /--score-folder DIR/);
    assert.throws(() => new ScoreService(otherBus, join(parentDirectory, 'absent')), /absent is not a directory/);
  });
});
