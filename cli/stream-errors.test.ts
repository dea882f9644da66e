// End-to-end tests, from a bag and over DDS, of invalid timestamps, a wrong depth unit and a second map frame.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resizeCamera } from '../core/geometry/camera.js';
import { composePoses, invertPose, createPose, computePoseDistance } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { renderFrame, getSweepPose, VGA_CAMERA } from '../mapping/box-room.fixture.js';
import { toCameraInfo } from '../msgs/cameras.js';
import { toColorMessage } from '../msgs/images.js';
import { toPath, toTransform } from '../msgs/poses.js';
import { toHeader } from '../msgs/stamps.js';
import { loadRclnodejs } from '../nodes/bus/rclnodejs.js';
import { TOPICS } from '../nodes/topics.js';
import { assertUserError, runSemfuse, runSemfuseJson } from '../testing/command.js';
import { encodeMcap } from '../testing/fuzz/writers.js';
import {
  DRIVERS,
  startRosCommand,
  startRobot,
  createStream,
  getViewIndex,
  getWorldFromBase,
} from '../testing/robot.js';
import { createRosEnvironment } from '../testing/ros.js';
import { requireRos, createTempDirectory } from '../testing/support.js';

const camera = resizeCamera(VGA_CAMERA, 96, 72);
const createOutputPath = () => join(createTempDirectory(), 'run');

describe('semfuse run on a bag with', function () {
  this.timeout(120_000);

  /** Writes `frames`, each `{ index, stampS }`, in order: a 15 Hz sweep with TF and ground truth. */
  async function writeBag(frames, unitsPerM = 1000) {
    const groundTruth = frames.map(({ index, stampS }) => ({ stampS, pose: getSweepPose(2 * index) }));
    const entries = groundTruth.flatMap(({ stampS, pose }) => {
      const [header, { color, depth }] = [toHeader(stampS, 'optical'), renderFrame(pose, 0, { camera })];
      const data = new Uint8Array(Uint16Array.from(depth.data, (depthM) => Math.round(unitsPerM * depthM)).buffer);
      const depthImage = { ...depth, header, encoding: '16UC1', is_bigendian: 0, step: 2 * depth.width, data };
      const transforms = [toTransform(toHeader(stampS, 'odom'), 'optical', pose)];
      return [
        { topic: '/tf', type: 'TFMessage', message: { transforms } },
        { topic: '/color/camera_info', type: 'CameraInfo', message: toCameraInfo(header, camera) },
        { topic: '/color/image_raw', type: 'ImageMessage', message: toColorMessage(header, color) },
        { topic: '/aligned_depth_to_color/image_raw', type: 'ImageMessage', message: depthImage },
      ];
    });
    const message = toPath(
      toHeader(0, 'odom'),
      groundTruth.filter(({ stampS }) => stampS > 0),
    );
    const path = join(createTempDirectory(), 'sweep.mcap');
    writeFileSync(path, await encodeMcap([{ topic: TOPICS.truthPath.name, type: 'Path', message }, ...entries]));
    return path;
  }
  const createFrames = () => Array.from({ length: 24 }, (_, index) => ({ index, stampS: 1000 + index / 15 }));
  const getRunArguments = (path) => [
    'run',
    path,
    '--out',
    createOutputPath(),
    ...'--rate max --model none --no-foxglove'.split(' '),
  ];

  it('a frame stamped 0, a late frame and a forward clock jump loses one frame and gives the ATE', async () => {
    const frames = createFrames();
    for (const frame of frames.slice(18)) frame.stampS += 1.8e9;
    frames[2].stampS = 0;
    frames.splice(14, 0, ...frames.splice(5, 1));
    const {
      frames: frameCount,
      tracked,
      scores: { ate },
    } = runSemfuseJson(...getRunArguments(await writeBag(frames)));
    assert.deepEqual([frameCount, tracked, ate.pairs], [23, 23, 23]);
    assert.ok(ate.rmse < 0.02, `${ate.rmse} m`);
  });

  for (const [unitsPerM, expected] of [
    [4000, /by the poses and .* by the depth images.*--depth-scale.*\((3[6-9]|4[0-4])00 if/],
    [100, /by the poses and .* by the depth images.*--depth-scale.*\((9\d|1[01]0) if/],
  ]) {
    it(`${unitsPerM} depth units per meter and --poses prior names --depth-scale`, async () => {
      const path = await writeBag(createFrames(), unitsPerM);
      assertUserError(runSemfuse(...getRunArguments(path), '--poses', 'prior'), expected);
    });
  }
});

describe('semfuse run ros with', function () {
  this.timeout(300_000);
  const peers = [];
  before(async function () {
    requireRos(this);
    this.timeout(600_000);
    await loadRclnodejs(SILENT_REPORTER);
  });
  afterEach(() => Promise.all(peers.splice(0).map((peer) => peer.stop())));

  async function startPeers(flags, scene, script) {
    const [env, outputDirectory] = [createRosEnvironment(), createOutputPath()];
    const run = startRosCommand(
      ['run', 'ros', '--no-foxglove', '--model', 'none', '--out', outputDirectory, ...flags],
      env,
    );
    const robot = await startRobot({ camera: scene }, script, env);
    peers.push(run, robot);
    return { run, robot, outputDirectory };
  }

  it('a frame stamped 0, a late frame and a forward clock jump loses only the first two', async () => {
    const script = `
      camera = Driver('camera')
      wait_for_poses(8)
      node.destroy_timer(camera.timer)
      def send_frame(tick):
          camera.tick = tick
          camera.publish_frame()
      def send_and_wait(*ticks):
          for tick in ticks: send_frame(tick)
          wait_until('the pose', lambda: abs(get_stamp_s(odoms[-1]) - 100 - ticks[-1] / 10) < 0.01)
      first = camera.tick
      jump = 14 * 10**8
      for ticks in [[first], [-1000, first + 1], [first - 5, first + 2], [jump + first + 3], [jump + first + 4]]:
          send_and_wait(*ticks)
      print_json([100 + tick / 10 for tick in [first, first + 1, first + 2, jump + first + 3, jump + first + 4]])`;
    const { run, robot, outputDirectory } = await startPeers([], DRIVERS.gazebo, script);
    const expectedStampsS = await robot.readValue();
    await run.stop();
    const rows = readFileSync(join(outputDirectory, 'trajectory.tum'), 'utf8').trim().split('\n');
    const formatStamp = (stampS) => parseFloat(stampS).toFixed(2);
    assert.deepEqual(rows.slice(-5).map(formatStamp), expectedStampsS.map(formatStamp));
    assert.doesNotMatch(run.stderr(), /Clock reset detected/);
  });

  it('4000 depth units per meter and --poses prior names --depth-scale', async () => {
    const [color] = DRIVERS.zed.streams;
    const depth = createStream('/zed/zed_node/depth/depth_registered', '16UC1', color.frame, { unitsPerM: 4000 });
    const script = `
      tf = node.create_publisher(TFMessage, '/tf', 100)
      camera = Driver('camera')
      camera.on_tick = lambda time_s, view: tf.publish(TFMessage(transforms=[create_transform('odom', 'base_link', camera.scene['bases'][view], time_s)]))
      spin_until_stopped()`;
    const { run } = await startPeers(
      ['--poses', 'prior'],
      { ...DRIVERS.zed, streams: [color, depth], viewStride: 6 },
      script,
    );
    assertUserError({ status: await run.exitCode(), stderr: run.stderr() }, /--depth-scale.*\((3[6-9]|4[0-4])00 if/);
  });

  it("the map frame of ZED's launch file uses another frame id, and connects the two frames in TF", async () => {
    const mapFromOdom = createPose([3, -2, 0], [0, 0, 0.5, 1]);
    const script = `
      from nav_msgs.msg import Path
      paths = collect_messages(Path, '/semfuse/path')
      tf = node.create_publisher(TFMessage, '/tf', 100)
      camera = Driver('camera')
      camera.on_tick = lambda time_s, view: tf.publish(TFMessage(transforms=[
          create_transform('map', 'odom', ${JSON.stringify(mapFromOdom)}, time_s),
          create_transform('odom', 'base_link', camera.scene['bases'][view], time_s)]))
      wait_for_poses(8)
      get_corrections = lambda: [t.transform for m in tfs for t in m.transforms if t.child_frame_id == 'map']
      wait_until('the path and the correction', lambda: paths and paths[-1].poses and get_corrections())
      correction = get_corrections()[-1]
      print_json([get_tf_edges(), paths[-1].header.frame_id, get_stamp_s(paths[-1].poses[0]), serialize_pose(correction.translation, correction.rotation)])`;
    const { robot } = await startPeers([], DRIVERS.zed, script);
    const [edges, pathFrame, firstStampS, semfuseMapFromMap] = await robot.readValue();
    assert.deepEqual([edges, pathFrame], [['map>odom', 'odom>base_link', 'semfuse_map>map'], 'semfuse_map']);
    const expected = invertPose(composePoses(mapFromOdom, getWorldFromBase(getViewIndex(firstStampS))));
    const { distanceM, angleRad } = computePoseDistance(semfuseMapFromMap, expected);
    assert.ok(distanceM < 0.04 && angleRad < 0.01, `${distanceM} m, ${angleRad} rad`);
  });
});
