// Runs the CLI over DDS, with rclpy nodes acting as the camera, the robot and the operator.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readPly } from '../../core/io/ply.js';
import { composePoses, IDENTITY, invertPose, computePoseDistance, transformPoint } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { getIntensity, getDistanceToSurface, getPoints } from '../../mapping/box-room.fixture.js';
import { loadRclnodejs } from '../bus/rclnodejs.js';
import { readSavedMap } from '../../pipeline/saved-maps.js';
import {
  DRIVERS,
  startRobot,
  startRosCommand,
  createStream,
  getViewIndex,
  getWorldFromBase,
} from '../../testing/robot.js';
import { createRosEnvironment, startJsonProcess, waitUntil, sourceSemfuseMessages } from '../../testing/ros.js';
import { requireRos, createTempDirectory } from '../../testing/support.js';

const SEGMENTER = fileURLToPath(new URL('../segmenter.fixture.js', import.meta.url));
const peers = [];
const registerPeer = (peer) => (peers.push(peer), peer);
const stopAllPeers = () => Promise.all(peers.splice(0).map((peer) => peer.stop()));

function runRos(env, flags) {
  const outputDirectory = join(createTempDirectory(), 'run');
  const peer = registerPeer(
    startRosCommand(['run', 'ros', '--no-foxglove', '--out', outputDirectory, ...flags.split(' ')], env),
  );
  const waitForStderr = (pattern) => waitUntil(`${pattern}`, () => pattern.test(peer.stderr()));
  /** Sends `signal` and resolves to the JSON summary. */
  const stopAndReadSummary = async (signal = 'SIGINT') => {
    peer.child.kill(signal);
    const summary = await peer.readValue();
    assert.equal(await peer.exitCode(), 0, peer.stderr());
    return summary;
  };
  return { ...peer, out: outputDirectory, waitForStderr, stopAndReadSummary };
}

/** Returns `worldFromBase` at the first tracked frame, which is the map's origin. */
const getFirstBasePose = (outputDirectory) =>
  getWorldFromBase(
    getViewIndex(Number(/^[\d.]+/m.exec(readFileSync(join(outputDirectory, 'trajectory.tum'), 'utf8'))[0])),
  );
const getFraction = (items, predicate) => items.filter(predicate).length / items.length;

/** Asserts that the saved map matches the room's ground-truth geometry and colors. */
async function assertMapMatchesRoom(outputDirectory, worldFromMap) {
  const cloud = await readPly(join(outputDirectory, 'map.ply'));
  const points = getPoints(cloud).map((point) => transformPoint(worldFromMap, point));
  assert.ok(points.length > 5000, `${points.length} points`);
  assert.ok(getFraction(points, (point) => getDistanceToSurface(point) < 0.02) > 0.97);
  const hasTrueColor = (point, i) =>
    [255, 230, 180].every(
      (maxValue, channel) => Math.abs(cloud.colors[3 * i + channel] - maxValue * getIntensity(point)) < 15,
    );
  assert.ok(getFraction(points, hasTrueColor) > 0.85, `${getFraction(points, hasTrueColor)} have their colour`);
  return cloud;
}

describe('semfuse run ros', function () {
  this.timeout(300_000);
  before(async function () {
    requireRos(this);
    this.timeout(600_000);
    await loadRclnodejs(SILENT_REPORTER);
  });

  describe('finds and maps the camera of', () => {
    afterEach(stopAllPeers);
    for (const [name, scene] of Object.entries(DRIVERS)) {
      it(name, async () => {
        const env = createRosEnvironment();
        const run = runRos(env, `--model none${name === 'realsense' ? '' : ` --camera ${name}`}`);
        const script = `
          Driver('camera')
          wait_for_poses(8)
          print_json([get_poses(), get_tf_edges()])`;
        const [poses, edges] = await registerPeer(await startRobot({ camera: scene }, script, env)).readValue();
        assert.deepEqual(edges, ['map>odom', 'odom>base_link']);
        await run.stopAndReadSummary();

        const worldFromMap = getFirstBasePose(run.out);
        for (const { stampS, frames, pose, variance } of poses) {
          assert.deepEqual(frames, ['odom', 'base_link']);
          const { distanceM, angleRad } = computePoseDistance(
            pose,
            composePoses(invertPose(worldFromMap), getWorldFromBase(getViewIndex(stampS))),
          );
          assert.ok(distanceM < 0.015 && angleRad < 0.01 && variance > 0, `${distanceM} m, ${angleRad} rad`);
        }
        await assertMapMatchesRoom(run.out, worldFromMap);
      });
    }

    it('no driver whose camera info is inconsistent with its images, and exits with that error', async () => {
      const env = createRosEnvironment();
      const run = runRos(env, '--model none');
      const script = `
        camera = Driver('camera')
        for stream in camera.streams:
            stream['camera'].update(cx=40, cy=30)
        spin_until_stopped()`;
      registerPeer(await startRobot({ camera: DRIVERS.gazebo }, script, env));
      // This line is logged once the SIGINT handler is installed; the first warning can precede it.
      await run.waitForStderr(/Waiting for images/);
      await run.waitForStderr(/principal point.*\(40, 30\).*--intrinsics/);
      run.child.kill('SIGINT');
      assert.equal(await run.exitCode(), 1);
      assert.match(run.stderr(), /no frame could be mapped: the principal point/);
      assert.equal(existsSync(run.out), false);
    });

    it('a driver that latches its camera info once', async () => {
      const env = createRosEnvironment();
      const script = `
        camera = Driver('camera')
        for topic in {stream['info'] for stream in camera.streams}:
            camera.publishers[topic] = node.create_publisher(CameraInfo, topic, LATCHED)
        camera.publish_frame()
        camera.publishes_info = False
        print_json('latched')
        wait_for_poses(3)
        print_json('mapping')`;
      const robot = registerPeer(await startRobot({ camera: DRIVERS.zed }, script, env));
      await robot.readValue();
      const run = runRos(env, '--model none');
      await robot.readValue();
      assert.ok((await run.stopAndReadSummary()).tracked >= 3);
    });
  });

  describe('diagnoses', () => {
    let run, robot;
    const assertDiagnostic = async (level, pattern) => {
      const diagnosis = await robot.readValue();
      assert.match(diagnosis.message, pattern);
      assert.equal(diagnosis.level, level);
      await run.waitForStderr(pattern);
    };
    before(async () => {
      const env = createRosEnvironment();
      const faulty = {
        streams: [
          createStream('/cam/color/image', 'rgb8', 'camera_link', { lateS: 7 }),
          createStream('/cam/depth/image', '32FC1', 'camera_link', { unitsPerM: 1000 }),
        ],
        static: DRIVERS.gazebo.static,
      };
      // The script fixes one error at a time. Each persists for a second diagnostics report, by which time it is also
      // logged.
      const script = `
        def report_diagnostic(words, level):
            while wait_for_diagnostic(words)['level'] != level: pass
            print_json(wait_for_diagnostic(words))
        other = Driver('other')
        report_diagnostic('Available cameras', 2)
        other.stop()
        camera = Driver('faulty')
        camera.publishes_info = False
        report_diagnostic('no camera info', 2)
        camera.publishes_info = True
        report_diagnostic('apart', 2)
        camera.streams[0]['lateS'] = 0
        report_diagnostic('depth unit is implausible', 2)
        set_parameter('/semfuse', 'depth_scale', 1000)
        wait_for_poses(1)
        report_diagnostic('no transform', 1)
        tf = node.create_publisher(TFMessage, '/tf', 100)
        def publish_odometry(time_s, view):
            tf.publish(TFMessage(transforms=[create_transform('odom', 'base_link', camera.scene['bases'][view], time_s)]))
        camera.on_tick = publish_odometry
        while 'no transform' in wait_for_diagnostic()['message']: pass
        print_json(wait_for_diagnostic())
        views = camera.streams[1]['views']
        views[:] = [base64.b64encode(bytes(len(base64.b64decode(view)))) for view in views]
        while wait_for_diagnostic()['tracking'] != 'blind': pass
        odoms.clear()
        wait_for_poses(8)
        print_json(get_poses())
        spin_until_stopped()`;
      run = runRos(env, '--model none --poses prior --ros-args -r rgb:=/cam/color/image -r depth:=/cam/depth/image');
      robot = registerPeer(await startRobot({ other: DRIVERS.oak, faulty }, script, env));
    });
    after(stopAllPeers);

    it('a topic without a publisher, and suggests camera topics', () =>
      assertDiagnostic(
        2,
        /no publisher on \/cam\/color\/image.*--camera \/oak\/rgb\/image_raw,\/oak\/stereo\/image_raw/,
      ));
    it('a missing camera info', () => assertDiagnostic(2, /no camera info on \/camera_info/));
    it('an excessive stamp difference', () => assertDiagnostic(2, /are [67]\.\d00 s apart.*different clocks/));
    it('an implausible depth unit', () => assertDiagnostic(2, /median depth is \d{4} m.*--depth-scale/));
    it('a missing transform', () => assertDiagnostic(1, /no transform in TF joins odom to camera_link/));
    it('a non-optical camera frame', () => assertDiagnostic(1, /camera_link is not optical/));

    it("a covered lens, and meanwhile uses the robot's odometry for dead reckoning", async () => {
      const poses = await robot.readValue();
      const getRelativePose = (getPose) => composePoses(invertPose(getPose(poses[0])), getPose(poses[5]));
      const [estimated, odometry] = [
        getRelativePose(({ pose }) => pose),
        getRelativePose(({ stampS }) => getWorldFromBase(getViewIndex(stampS))),
      ];
      assert.ok(computePoseDistance(estimated, odometry).distanceM < 1e-4);
      await run.waitForStderr(/the depth images contain no valid measurements/);
    });
  });

  describe('is controlled, on a robot with its own odometry and compressed topics:', () => {
    let run, robot, maps;
    before(async () => {
      const env = sourceSemfuseMessages(createRosEnvironment());
      const camera = {
        streams: [
          createStream('/zed/rgb/image/compressed', 'rgb8; jpeg compressed bgr8', 'zed_left_camera_frame_optical'),
          createStream(
            '/zed/depth/image/compressedDepth',
            '16UC1; compressedDepth png',
            'zed_left_camera_frame_optical',
          ),
        ],
        static: DRIVERS.zed.static,
      };
      const script = `
        from semfuse_msgs.msg import MapperStatus
        from semfuse_msgs.srv import MapFile
        states = collect_messages(MapperStatus, '/semfuse/status', LATCHED)
        clouds = collect_messages(PointCloud2, '/semfuse/map')
        tf = node.create_publisher(TFMessage, '/tf', 100)
        camera = Driver('camera')
        def publish_odometry(time_s, view):
            tf.publish(TFMessage(transforms=[create_transform('odom', 'base_link', camera.scene['bases'][view], time_s)]))
        camera.on_tick = publish_odometry
        corrections = lambda: [t.transform for m in tfs for t in m.transforms if t.header.frame_id == 'map']
        wait_until('the map', lambda: clouds and corrections())
        wait_for_poses(3)
        print_json([get_tf_edges(), serialize_pose(corrections()[-1].translation, corrections()[-1].rotation), clouds[0].width, wait_for_diagnostic('tracking')])

        answer = call_semfuse_service('pause')
        wait_until('the pause', lambda: states[-1].tracking == 'paused')
        wait_for_diagnostic('paused')
        frames, correction_count = states[-1].frames, len(corrections())
        wait_until('corrections', lambda: len(corrections()) > correction_count + 4)
        print_json([answer, states[-1].frames - frames])
        answer = call_semfuse_service('resume')
        wait_for_poses(2)
        print_json(answer)

        names = call_service(ListParameters, '/semfuse/list_parameters').result.names
        described = call_service(DescribeParameters, '/semfuse/describe_parameters', names=['every', 'poses']).descriptors
        answers = [set_parameter('/semfuse', *change) for change in [('every', 3), ('every', 0), ('poses', 'given'), ('max_depth', 9.0)]]
        values = call_service(GetParameters, '/semfuse/get_parameters', names=['every', 'max_depth']).values
        print_json([names, [[d.description, d.read_only] for d in described], answers, values[0].integer_value, values[1].double_value])

        print_json([call_semfuse_service('save'), *(call_semfuse_service('save_map', MapFile, name=name) for name in ['hall', 'hall', '../hall', '/tmp/hall'])])
        call_semfuse_service('pause')
        answer = call_semfuse_service('reset')
        wait_until('an empty map', lambda: states[-1].surfels == 0)
        print_json(answer)
        answers = [call_semfuse_service('load_map', MapFile, name=name) for name in ['absent', '../run/map', 'hall']]
        wait_until('the loaded map', lambda: states[-1].keyframes > 0)
        print_json([*answers, call_semfuse_service('load')])
        call_semfuse_service('resume')
        wait_for_poses(2)

        camera.tick = 0
        before = len(odoms)
        wait_until('earlier stamps', lambda: any(get_stamp_s(b) < get_stamp_s(a) for a, b in zip(odoms[before - 1:], odoms[before:])))
        wait_for_poses(3)
        print_json([states[-1].tracking, states[-1].unreadable, states[-1].pieces])
        spin_until_stopped()`;
      maps = join(createTempDirectory(), 'maps');
      run = runRos(env, `--model none --poses prior --maps ${maps} --ros-args -p use_sim_time:=true`);
      robot = registerPeer(await startRobot({ camera }, script, env));
    });
    after(stopAllPeers);

    it('publishes the map, diagnostics, and only the map -> odom transform', async () => {
      const [edges, correction, points, diagnosis] = await robot.readValue();
      assert.deepEqual(edges, ['map>odom', 'odom>base_link']);
      assert.ok(Math.hypot(...correction.translation) < 0.03 && Math.abs(correction.rotation[3]) > 0.9999);
      assert.ok(points > 1000);
      assert.equal(diagnosis.level, 0);
      for (const key of ['depth_hz', 'frames', 'surfels', 'memory_mb']) assert.ok(Number(diagnosis[key]) > 0, key);
    });

    it('pauses, and keeps publishing map -> odom while paused', async () => {
      assert.deepEqual(await robot.readValue(), [[true, 'Mapping is paused.'], 0]);
    });

    it('resumes', async () => assert.deepEqual(await robot.readValue(), [true, 'Mapping is resumed.']));

    it('sets a parameter, and rejects an invalid value with the reason', async () => {
      const [names, described, responses, ...values] = await robot.readValue();
      assert.ok(names.includes('max_depth'));
      assert.deepEqual([described[0], described[1][1]], [['label every Nth frame', false], true]);
      assert.deepEqual(responses, [
        [true, ''],
        [false, 'every cannot be 0: Too small: expected number to be >=1'],
        [false, 'poses can be set only when the node starts'],
        [false, 'max_depth cannot exceed its startup value of 5 m'],
      ]);
      assert.deepEqual(values, [3, 5]);
    });

    it('saves only inside the maps directory, without overwriting', async () => {
      const responses = await robot.readValue();
      assert.deepEqual(
        responses.map(([success]) => success),
        [true, true, false, false, false],
      );
      assert.ok(existsSync(join(run.out, 'map.ply')) && existsSync(join(maps, 'hall.semfuse')));
      assert.deepEqual(readdirSync(join(maps, '..')), ['maps']);
    });

    it('resets, and backs up the previous map', async () => {
      const [success, message] = await robot.readValue();
      assert.ok(success && (await readSavedMap(/previous map is saved as (.*)/.exec(message)[1])).keyframes.length > 0);
    });

    it('loads only from the maps directory', async () => {
      const [absent, outside, hall, lastSaved] = await robot.readValue();
      assert.deepEqual([absent[0], outside[0], hall[0], lastSaved[0]], [false, false, true, true]);
      assert.match(outside[1], /is not a map's name/);
    });

    it('continues tracking in the loaded map after a clock reset', async () => {
      assert.deepEqual(await robot.readValue(), ['tracking', 0, 1]);
    });

    it('saves on SIGTERM', async () => {
      await run.stopAndReadSummary('SIGTERM');
      await assertMapMatchesRoom(run.out, IDENTITY);
    });
  });

  describe('continues mapping', () => {
    afterEach(stopAllPeers);
    it('when the segmenter is killed and the camera is killed and restarted', async () => {
      const env = createRosEnvironment();
      // A killed process leaks its shared-memory segment, so these two processes use the small default size.
      const defaultProfileEnv = { ...env, FASTRTPS_DEFAULT_PROFILES_FILE: undefined };
      const run = runRos(env, '--model remote --every 2');
      const segmenter = registerPeer(startJsonProcess(process.execPath, [SEGMENTER, '5'], defaultProfileEnv));
      const first = `
        Driver('camera')
        while int(wait_for_diagnostic()['frames']) < 5 or float(wait_for_diagnostic()['labelled_hz']) == 0: pass
        print_json('labelled')
        wait_for_poses(10)
        print_json('mapping')
        spin_until_stopped()`;
      const camera = registerPeer(await startRobot({ camera: DRIVERS.zed }, first, defaultProfileEnv));
      await camera.readValue();
      segmenter.child.kill('SIGKILL');
      await camera.readValue();
      camera.child.kill('SIGKILL');
      await run.waitForStderr(/(no images received on|no publisher on) \/zed/);

      // A third-party network that labels the left half of some camera images.
      const second = `
        camera = Driver('camera', tick=7000)
        labels = node.create_publisher(Image, '/labels', 10)
        def publish_labels(time_s, view):
            image = Image(width=4, height=3, step=4, encoding='mono8', data=bytes([7, 7, 255, 255] * 3))
            labels.publish(set_header(image, '', time_s - 0.3))
        camera.on_tick = publish_labels
        wait_for_poses(25)
        print_json('mapping')`;
      await registerPeer(await startRobot({ camera: DRIVERS.zed }, second, env)).readValue();
      const summary = await run.stopAndReadSummary();
      assert.equal(summary.apart, 0);
      const { labels } = await assertMapMatchesRoom(run.out, getFirstBasePose(run.out));
      assert.deepEqual([...new Set(labels)].filter(Boolean).sort(), [5, 7]);
    });
  });
});
