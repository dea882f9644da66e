import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { composePoses, invertPose, createPose } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { formatTrajectory } from '../core/io/trajectory-file.js';
import { toPath, toPoseStamped } from '../msgs/poses.js';
import { toHeader } from '../msgs/stamps.js';
import { Path, PointCloud2, PoseStamped } from '../msgs/standard.js';
import { assertClose } from '../scoring/metrics/scenes.fixture.js';
import { startSemfuse } from '../testing/command.js';
import { createRosEnvironment, startRclpy, waitUntil, sourceSemfuseMessages } from '../testing/ros.js';
import { requireRos, createTempDirectory } from '../testing/support.js';
import { openInProcessBus } from './bus/in-process.js';
import {
  CLASS_IDS,
  createCloudMessage,
  estimatedMap,
  estimatedPoses,
  publishGroundTruth,
  START_S,
  surface,
  groundTruthPoses,
} from './score/mapper.fixture.js';
import { ScorerNode } from './scorer.js';
import { SERVICES, TOPICS } from './topics.js';

const EMPTY_REQUEST = { kind: '', reference: '', estimate: '', options: [] };
const createTopic = (name, type) => ({ name, type, qos: { reliable: true, latched: true, depth: 1 } });
const header = toHeader(START_S, 'world');

describe("the scorer, on an external mapper's topics", () => {
  let scorer;
  afterEach(() => scorer?.close());

  function startScorer(poseType, settings = {}) {
    const bus = openInProcessBus();
    const [poses, cloud] = [
      bus.advertise(createTopic('/poses', poseType)),
      bus.advertise(createTopic('/cloud', PointCloud2)),
    ];
    const [warnings, metrics] = [[], []];
    const reporter = { ...SILENT_REPORTER, warn: (message) => warnings.push(message) };
    scorer = new ScorerNode(bus, { poseTopic: '/poses', cloudTopic: '/cloud', ...settings }, reporter);
    bus.subscribe(TOPICS.metrics, (message) => metrics.push(message));
    const waitForMetrics = () => scorer.waitForScores().then(() => metrics.at(-1));
    return { bus, poses, cloud, warnings, waitForMetrics };
  }

  it('accepts individual poses in body axes, an ID scheme and late ground truth, and computes all statistics on close', async () => {
    const { bus, poses, cloud, waitForMetrics, warnings } = startScorer(PoseStamped, {
      estimateIds: 'nyu40-from-0',
      timeOffset: -60,
    });
    assert.match(
      (await bus.callService(SERVICES.score, EMPTY_REQUEST)).message,
      /no message has been received on .*truth\/path.*\/poses/,
    );
    const opticalFromBody = invertPose(createPose([0, 0, 0], [-0.5, 0.5, -0.5, 0.5]));
    for (const { stampS, pose } of estimatedPoses)
      poses.publish(toPoseStamped(toHeader(stampS + 60, 'world'), composePoses(pose, opticalFromBody)));
    poses.publish(toPoseStamped(toHeader(START_S + 60, 'world'), createPose([NaN, 0, 0], [0, 0, 0, 1])));
    cloud.publish(createCloudMessage({ ...estimatedMap, labels: estimatedMap.labels.map((id) => id - 1) }));
    await waitForMetrics();
    publishGroundTruth(bus);
    const { ate_pairs, ate_rmse_m, accuracy, coverage, protocol, final: isFinal } = await waitForMetrics();
    assert.deepEqual([ate_pairs, ate_rmse_m, accuracy, coverage, isFinal, warnings], [40, 0, 0.9, 1, false, []]);
    assert.match(protocol, /x forward/);
    await scorer.close();
    assertClose(scorer.scores.ate.median, 0);
    assert.equal((await waitForMetrics()).final, true);
    scorer = undefined;
  });

  it('reports each input error once instead of a score, and resumes scoring when the inputs are valid', async () => {
    const { bus, poses, cloud, waitForMetrics, warnings } = startScorer(Path);
    publishGroundTruth(bus);
    const mapStamps = (change) => estimatedPoses.map(({ stampS, pose }) => ({ stampS: change(stampS), pose }));
    const scannetIndices = estimatedMap.labels.map((id) => 12 + CLASS_IDS.indexOf(id));
    const cases = [
      [mapStamps((s) => s + 100), createCloudMessage(estimatedMap), /do not overlap in time/],
      [mapStamps((s) => s - 100), createCloudMessage(estimatedMap), /do not overlap in time/],
      [estimatedPoses, createCloudMessage(surface), /do not overlap in space/],
      [
        estimatedPoses,
        createCloudMessage({ ...estimatedMap, labels: scannetIndices }),
        /label sets differ.*scannet20-from-0/,
      ],
      [estimatedPoses, createCloudMessage(estimatedMap, 'camera'), /cloud is in camera and the poses in world/],
      [estimatedPoses, createCloudMessage(estimatedMap), /^$/],
    ];
    for (const [path, map, message] of cases) {
      poses.publish(toPath(header, path));
      cloud.publish(map);
      const { problem, accuracy } = await waitForMetrics();
      assert.match(problem, message);
      assert.equal(accuracy, problem ? NaN : 0.9);
    }
    assert.equal(warnings.length, 4, warnings.join('\n'));
  });

  it('automatically scores a cloud that arrived during the throttle interval after a large cloud', async () => {
    const { bus, poses, cloud, waitForMetrics } = startScorer(Path);
    const positionsM = Float32Array.from({ length: 300_000 }, (_, index) => estimatedMap.positionsM[index % 300]);
    publishGroundTruth(bus);
    poses.publish(toPath(header, estimatedPoses));
    await waitForMetrics();
    cloud.publish(
      createCloudMessage({
        positionsM,
        labels: new Uint16Array(100_000).map((_, index) => estimatedMap.labels[index % 100]),
      }),
    );
    assert.equal((await waitForMetrics()).accuracy, 0.9);
    cloud.publish(createCloudMessage({ ...estimatedMap, labels: surface.labels }));
    await waitUntil('the newer score', () => scorer.scores.labels.accuracy === 1);
  });

  it('rejects a topic with an unsupported message type', async () => {
    startScorer(PointCloud2);
    await assert.rejects(scorer.failure, /\/poses is a sensor_msgs\/msg\/PointCloud2, not a nav_msgs\/msg\/Odometry/);
  });
});

describe("the scorer, on semfuse's mapper", () => {
  it('does not score a map that is still waiting for its first labels', async () => {
    const bus = openInProcessBus();
    const [scorer, status, map] = [new ScorerNode(bus), bus.advertise(TOPICS.status), bus.advertise(TOPICS.map)];
    const getAccuracy = async (segmentationCount, labels) => {
      status.publish({ header, label_set: 'nyu40', own_odometry: false, finished: false, labelled: segmentationCount });
      bus.advertise(TOPICS.path).publish(toPath(header, groundTruthPoses));
      map.publish(createCloudMessage({ ...surface, labels }));
      return (await scorer.waitForScores()).labels?.accuracy;
    };
    try {
      publishGroundTruth(bus);
      assert.deepEqual(
        [await getAccuracy(0, new Uint16Array(100)), await getAccuracy(1, surface.labels)],
        [undefined, 1],
      );
    } finally {
      await scorer.close();
    }
  });

  it('subscribes to the path only once ground truth is available, and scores the first pass of a loop', async () => {
    const bus = openInProcessBus();
    const [scorer, path] = [new ScorerNode(bus), bus.advertise(TOPICS.path)];
    try {
      bus.advertise(TOPICS.status).publish({ header, label_set: '', own_odometry: true, finished: false });
      assert.equal(path.getSubscriberCount(), 0);
      publishGroundTruth(bus);
      const passes = [0, 1e6, 2e6].map((epochOffsetS) =>
        estimatedPoses
          .slice(0, epochOffsetS ? 1 : 3)
          .map(({ stampS, pose }) => ({ stampS: stampS + epochOffsetS, pose })),
      );
      path.publish(toPath(header, passes.flat()));
      assert.deepEqual([(await scorer.waitForScores()).ate?.pairs, scorer.problems], [3, []]);
    } finally {
      await scorer.close();
    }
  });
});

describe('semfuse node scorer', () => {
  it('scores a mapper written in rclpy, and responds to its service requests', async function () {
    requireRos(this);
    this.timeout(240_000);
    const [env, directory] = [sourceSemfuseMessages(createRosEnvironment()), createTempDirectory()];
    writeFileSync(join(directory, 'truth.tum'), formatTrajectory(groundTruthPoses));
    writeFileSync(join(directory, 'own.tum'), formatTrajectory(estimatedPoses));
    const parameters = ['pose_topic:=odom', 'cloud_topic:=cloud', 'label_field:=kind', `score_folder:=${directory}`];
    const scorer = startSemfuse(
      ['node', 'scorer', '--json', '--ros-args', ...parameters.flatMap((p) => ['-p', p])],
      env,
    );
    const toRows = ({ positionsM, labels }) =>
      [...labels].map((id, i) => [...positionsM.subarray(3 * i, 3 * i + 3), id]);
    const flattenPoses = (poses) => poses.map(({ stampS, pose }) => [stampS, ...pose.translation, ...pose.rotation]);
    const peer = startRclpy(
      `
      import struct
      from geometry_msgs.msg import PoseStamped
      from nav_msgs.msg import Odometry, Path
      from sensor_msgs.msg import PointCloud2, PointField
      from semfuse_msgs.msg import Metrics
      from semfuse_msgs.srv import Score

      def create_pose_stamped(row):
          m = PoseStamped()
          m.header.frame_id, m.header.stamp.sec, m.header.stamp.nanosec = 'world', int(row[0]), round(row[0] % 1 * 1e9)
          p, q = m.pose.position, m.pose.orientation
          p.x, p.y, p.z, q.x, q.y, q.z, q.w = map(float, row[1:])
          return m

      def cloud(rows, field):
          fields = [PointField(name=name, offset=4 * i, datatype=7, count=1) for i, name in enumerate('xyz')]
          fields.append(PointField(name=field, offset=12, datatype=2, count=1))
          data = b''.join(struct.pack('<fffB', *row) for row in rows)
          return PointCloud2(height=1, width=len(rows), fields=fields, point_step=13, row_step=len(data), data=data)

      def call_semfuse_service(**request):
          future = client.call_async(Score.Request(**request))
          wait_until('an answer', future.done)
          print_json([future.result().success, future.result().message])

      node.create_publisher(Path, '/semfuse/truth/path', LATCHED).publish(Path(poses=[create_pose_stamped(row) for row in ${JSON.stringify(flattenPoses(groundTruthPoses))}]))
      node.create_publisher(PointCloud2, '/semfuse/truth/surface', LATCHED).publish(cloud(${JSON.stringify(toRows(surface))}, 'label'))
      node.create_publisher(PointCloud2, 'cloud', LATCHED).publish(cloud(${JSON.stringify(toRows(estimatedMap))}, 'kind'))
      metrics = collect_messages(Metrics, '/semfuse/metrics', LATCHED)
      odometry = create_matched_publisher(Odometry, 'odom', SENSOR_DATA)

      def send_poses():
          for pose in map(create_pose_stamped, ${JSON.stringify(flattenPoses(estimatedPoses))}):
              message = Odometry(header=pose.header)
              message.pose.pose = pose.pose
              odometry.publish(message)

      # Best effort may lose some, and a pose that comes twice counts once.
      node.create_timer(0.2, send_poses)
      wait_until('scores', lambda: metrics and metrics[-1].ate_pairs == 40 and metrics[-1].coverage == 1)
      print_json([metrics[-1].ate_rmse_m, metrics[-1].accuracy])
      client = node.create_client(Score, '/semfuse/score')
      wait_until('the service', client.service_is_ready)
      call_semfuse_service()
      call_semfuse_service(kind='trajectory', reference='truth.tum', estimate='own.tum', options=['max_gap=0.02'])
      call_semfuse_service(kind='trajectory', reference='truth.tum', estimate='../own.tum')
      `,
      env,
    );
    try {
      assert.deepEqual(await peer.readValue(), [0, 0.9]);
      assert.deepEqual(await peer.readValue(), [true, 'ATE 0.000000 m, accuracy 90.0 %, mIoU 83.3 %, FIoU 83.3 %']);
      assert.deepEqual(await peer.readValue(), [true, 'ATE 0.000000 m']);
      assert.match((await peer.readValue()).join(), /^false,.*inside the score directory/);
    } finally {
      scorer.child.kill('SIGINT');
      await Promise.all([peer.stop(), scorer.ended]);
    }
    const { ate, labels, problems } = JSON.parse(scorer.output.stdout);
    assert.deepEqual([ate.pairs, labels.accuracy, problems], [40, 0.9, []]);
  });
});

describe("the scorer, on semfuse's status topic", () => {
  it('publishes no metrics for a repeated finished status', async () => {
    const bus = openInProcessBus();
    const scorer = new ScorerNode(bus);
    const metrics = [];
    bus.subscribe(TOPICS.metrics, (message) => metrics.push(message));
    publishGroundTruth(bus);
    const [status, finished] = [bus.advertise(TOPICS.status), { header, label_set: '', finished: true }];
    bus.advertise(TOPICS.path).publish(toPath(header, estimatedPoses));
    status.publish(finished);
    await scorer.waitForScores();
    const count = metrics.length;
    status.publish({ ...finished });
    await scorer.waitForScores();
    assert.deepEqual([metrics.at(-1).final, metrics.length], [true, count]);
    await scorer.close();
  });
});
