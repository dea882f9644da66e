import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import protocol from '@foxglove/ws-protocol';
import { WebSocket } from 'ws';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { loadRclnodejs } from '../nodes/bus/rclnodejs.js';
import { TOPICS } from '../nodes/topics.js';
import { assertUserError, runSemfuse, runSemfuseJson } from '../testing/command.js';
import { startRosCommand } from '../testing/robot.js';
import { createRosEnvironment, startRclpy, waitUntil } from '../testing/ros.js';
import { requireRos, createTempDirectory } from '../testing/support.js';
import { writeRecording } from './recording.fixture.js';

const FRAME_COUNT = 20;
const FAST_ARGS = ['--rate', 'max', '--model', 'none', '--no-foxglove'];

describe('a replay on a ROS 2 graph', function () {
  this.timeout(300_000);
  const peers = [];
  const registerPeer = (peer) => (peers.push(peer), peer);
  afterEach(() => Promise.all(peers.splice(0).map((peer) => peer.stop())));

  let recording, inProcessResult;
  before(async function () {
    requireRos(this);
    this.timeout(600_000);
    await loadRclnodejs(SILENT_REPORTER);
    recording = await writeRecording(FRAME_COUNT);
    inProcessResult = runSemfuseJson('run', recording, ...FAST_ARGS, '--out', createTempDirectory());
  });

  function assertSameFiles(outputDirectory) {
    for (const name of ['trajectory.tum', 'map.ply']) {
      assert.ok(
        readFileSync(join(outputDirectory, name)).equals(readFileSync(join(inProcessResult.out, name))),
        `${name} differs`,
      );
    }
  }

  it('gives the same result with four processes as with one', async () => {
    const env = createRosEnvironment();
    const startNode = (...args) => registerPeer(startRosCommand(['node', ...args], env));
    const mapper = startNode(
      'mapper',
      '--out',
      createTempDirectory(),
      '--ros-args',
      '-p',
      'lossless:=true',
      '-p',
      'model:=none',
      '-p',
      "camera:=''",
    );
    const [scorer, foxglove] = [startNode('scorer'), startNode('foxglove', '--port', '0')];
    const [, port] = await waitUntil('the server', () => /Foxglove:.*?(?::|%3A)(\d+)/.exec(foxglove.stderr()), 120_000);
    const socket = new WebSocket(`ws://127.0.0.1:${port}`, protocol.FoxgloveClient.SUPPORTED_SUBPROTOCOL);
    const client = new protocol.FoxgloveClient({ ws: socket });
    const channels = await new Promise((resolve) => client.on('advertise', resolve));
    const metrics = [];
    client.on('message', ({ data }) =>
      metrics.push(TOPICS.metrics.type.decode(new Uint8Array(data.buffer, data.byteOffset, data.byteLength))),
    );
    client.subscribe(channels.find(({ topic }) => topic === TOPICS.metrics.name).id);
    await waitUntil('the mapper', () => mapper.stderr().includes('Waiting for images'), 120_000);

    assert.equal((await startNode('player', recording, '--rate', 'max').readValue()).played, FRAME_COUNT);
    const final = await waitUntil('final scores', () => metrics.find(({ final, ate_pairs }) => final && ate_pairs > 0));
    assert.equal(final.ate_pairs, FRAME_COUNT);
    socket.close();
    await once(socket, 'close');
    for (const peer of [mapper, scorer]) peer.child.kill('SIGINT');
    assertSameFiles((await mapper.readValue()).out);
    assert.deepEqual((await scorer.readValue()).ate, inProcessResult.scores.ate);
  });

  it('is published by run --ros, which ignores transforms from other publishers', async () => {
    const env = createRosEnvironment();
    const script = `
      from geometry_msgs.msg import TransformStamped
      from nav_msgs.msg import Odometry
      from tf2_msgs.msg import TFMessage
      poses = collect_messages(Odometry, '/semfuse/odom', 100)
      mount = TransformStamped(child_frame_id='camera_optical_frame')
      mount.header.frame_id = 'base_link'
      static = node.create_publisher(TFMessage, '/tf_static', LATCHED)
      static.publish(TFMessage(transforms=[mount]))
      print_json('listening')
      wait_until('poses', lambda: poses, 240)
      print_json(poses[-1].child_frame_id)`;
    const python = registerPeer(startRclpy(script, env));
    await python.readValue();
    const run = registerPeer(
      startRosCommand(['run', recording, ...FAST_ARGS, '--ros', '--out', createTempDirectory()], env),
    );
    assertSameFiles((await run.readValue()).out);
    // The first run can finish before DDS has matched the subscriber, so a looping run follows.
    registerPeer(
      startRosCommand(['run', recording, ...FAST_ARGS, '--ros', '--loop', '--out', createTempDirectory()], env),
    );
    assert.equal(await python.readValue(), 'camera_optical_frame');
  });

  it('rejects --model remote without a ROS graph, and --rate with a live camera', async () => {
    assertUserError(runSemfuse('run', recording, '--model', 'remote'), /--model remote needs the source ros, or --ros/);
    await assert.rejects(
      registerPeer(startRosCommand(['run', 'ros', '--rate', '2'], createRosEnvironment())).readValue(),
      /--rate is for recordings/,
    );
  });
});
