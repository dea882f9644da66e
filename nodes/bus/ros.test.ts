import assert from 'node:assert/strict';
import { existsSync, mkdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createRosEnvironment, startJsonProcess, startRclpy, sourceSemfuseMessages } from '../../testing/ros.js';
import { requireRos, createTempDirectory } from '../../testing/support.js';
import { applyFastDdsProfile, formatImageLossHint } from './fast-dds.js';
import { loadRclnodejs } from './rclnodejs.js';

const FIXTURE = fileURLToPath(new URL('ros.fixture.js', import.meta.url));

describe('the ROS bus', () => {
  const peers = [];
  const registerPeer = (peer) => (peers.push(peer), peer);
  const startNode = (args, env) => registerPeer(startJsonProcess(process.execPath, [FIXTURE, ...args.split(' ')], env));
  afterEach(() => Promise.all(peers.splice(0).map((peer) => peer.stop())));

  it('fails with an error when ROS is not sourced', async () => {
    const node = startNode('echo', { ...createRosEnvironment(), ROS_DISTRO: undefined });
    await assert.rejects(node.readValue(), /UserError: ROS 2 is not sourced.*source \/opt\/ros/);
  });

  it('attributes lost images to Fast DDS only when it is the middleware', () => {
    const AMENT_PREFIX_PATH = createTempDirectory();
    assert.doesNotMatch(formatImageLossHint({ AMENT_PREFIX_PATH }), /Fast/);
    mkdirSync(`${AMENT_PREFIX_PATH}/share/ament_index/resource_index/rmw_typesupport/rmw_fastrtps_cpp`, {
      recursive: true,
    });
    assert.match(formatImageLossHint({ AMENT_PREFIX_PATH }), /^Fast DDS .*fastdds.xml/);
    assert.match(formatImageLossHint({ RMW_IMPLEMENTATION: 'rmw_fastrtps_dynamic_cpp' }), /^Fast DDS/);
    assert.match(formatImageLossHint({ AMENT_PREFIX_PATH, RMW_IMPLEMENTATION: 'rmw_zenoh_cpp' }), /^rmw_zenoh_cpp may/);
  });

  it('selects the bundled Fast DDS profile unless the user has configured transports', () => {
    const applyProfile = (env) => (applyFastDdsProfile(env), env);
    assert.ok(existsSync(applyProfile({ ROS_DISTRO: 'humble' }).FASTRTPS_DEFAULT_PROFILES_FILE));
    assert.ok(existsSync(applyProfile({ ROS_DISTRO: 'kilted' }).FASTDDS_DEFAULT_PROFILES_FILE));
    for (const name of [
      'FASTRTPS_DEFAULT_PROFILES_FILE',
      'FASTDDS_DEFAULT_PROFILES_FILE',
      'FASTDDS_BUILTIN_TRANSPORTS',
    ]) {
      assert.deepEqual(applyProfile({ ROS_DISTRO: 'jazzy', [name]: 'theirs' }), {
        ROS_DISTRO: 'jazzy',
        [name]: 'theirs',
      });
    }
  });

  describe('over DDS', () => {
    before(async function () {
      requireRos(this);
      this.timeout(600_000);
      await loadRclnodejs(SILENT_REPORTER);
    });

    it('receives remapped best-effort images from rclpy, skips a corrupt one, and exits on SIGINT', async () => {
      const env = createRosEnvironment();
      const script = `
        import struct
        from nav_msgs.msg import Odometry
        from rclpy.serialization import serialize_message
        from sensor_msgs.msg import Image
        poses = collect_messages(Odometry, '/semfuse/odom')
        camera = create_matched_publisher(Image, '/robot/camera/depth', SENSOR_DATA)
        image = Image(width=640, height=480, step=1280, encoding='16UC1', data=struct.pack('<H', 1500) * 640 * 480)
        image.header.stamp.sec, image.header.stamp.nanosec = 1305031102, 175304001
        node.create_timer(0.05, lambda: (camera.publish(serialize_message(image)[:1000]), camera.publish(image)))
        wait_until('poses', lambda: len(poses) >= 5)
        print_json([poses[0].header.stamp.nanosec, poses[0].child_frame_id, poses[0].pose.pose.position.z])`;
      const python = registerPeer(startRclpy(script, env));
      const args = 'echo --ros-args -r __ns:=/robot -r depth:=camera/depth -p every:=5 -p intrinsics:=[5,5,3,2]';
      const node = startNode(args, env);
      assert.deepEqual(await node.readValue(), {
        parameters: { every: 5, intrinsics: [5, 5, 3, 2] },
        signalListeners: 0,
      });
      assert.deepEqual(await python.readValue(), [175304001, 'camera', 1.5]);
      await node.stop();
      assert.equal(await node.exitCode(), 0);
      assert.match(node.stderr(), /^Skipping corrupt messages on \/robot\/camera\/depth: [^\n]*\n$/);
    });

    it('delivers a million points published just before closing, with the bundled Fast DDS profile', async () => {
      const env = { ...createRosEnvironment(), FASTRTPS_DEFAULT_PROFILES_FILE: undefined };
      const script = `
        import struct
        from sensor_msgs.msg import PointCloud2
        clouds = collect_messages(PointCloud2, '/semfuse/map')
        wait_until('the map', lambda: clouds, 20)
        cloud = clouds[0]
        print_json([cloud.width, [field.name for field in cloud.fields], struct.unpack_from('<3fI', cloud.data, -cloud.point_step)])`;
      const python = registerPeer(startRclpy(script, env));
      const node = startNode('publishAndClose', env);
      assert.deepEqual(await python.readValue(), [1e6, ['x', 'y', 'z', 'label', 'label_rgb'], [1.5, 1.5, 1.5, 2]]);
      assert.deepEqual([await node.exitCode(), node.stderr()], [0, '']);
    });

    const EXPECTED_OUTPUT = { ownFiou: 'NaN', tracking: 'lost', frames: 7, dropped: 0 };

    it('serializes semfuse_msgs types as JSON when the package is not built, and receives its own messages', async () => {
      const env = createRosEnvironment();
      const node = startNode('customTypes', env);
      const script = `
        from std_msgs.msg import String
        metrics = collect_messages(String, '/semfuse/metrics', LATCHED)
        status = node.create_publisher(String, '/semfuse/status', LATCHED)
        status.publish(String(data='{"tracking": "lost", "frames": 7}'))
        wait_until('metrics', lambda: metrics)
        print_json(json.loads(metrics[0].data))
        spin_until_stopped()`;
      const { miou, fiou, classes } = await registerPeer(startRclpy(script, env)).readValue();
      assert.deepEqual([miou, fiou, classes[0].name], [0.5, null, 'Küchenstuhl']);
      assert.deepEqual(await node.readValue(), EXPECTED_OUTPUT);
      assert.match(node.stderr(), /^semfuse_msgs is not built[^\n]*\n$/);
    });

    it('uses the native semfuse_msgs types once colcon has built the package', async () => {
      const env = sourceSemfuseMessages(createRosEnvironment());
      const node = startNode('customTypes', env);
      const script = `
        from semfuse_msgs.msg import MapperStatus, Metrics
        metrics = collect_messages(Metrics, '/semfuse/metrics', LATCHED)
        status = node.create_publisher(MapperStatus, '/semfuse/status', LATCHED)
        status.publish(MapperStatus(tracking='lost', frames=7))
        wait_until('metrics', lambda: metrics)
        print_json([metrics[0].final, metrics[0].miou, str(metrics[0].fiou), metrics[0].classes[0].name, metrics[0].classes[0].points])
        spin_until_stopped()`;
      assert.deepEqual(await registerPeer(startRclpy(script, env)).readValue(), [true, 0.5, 'nan', 'Küchenstuhl', 9]);
      assert.deepEqual(await node.readValue(), EXPECTED_OUTPUT);
      assert.equal(node.stderr(), '');
    });

    it('names an invalid ROS argument in its error', async () => {
      await assert.rejects(
        startNode('echo --ros-args -r rgb=x', createRosEnvironment()).readValue(),
        /UserError.*rgb=x/,
      );
    });
  });
});
