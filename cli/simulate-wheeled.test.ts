import assert from 'node:assert/strict';
import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import { runBagScript } from '../bags/rosbag/python-bags.fixture.js';
import { BagIndex } from '../bags/rosbag/bag-index.js';
import { composePoses, computePoseDistance, invertPose } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { fromPath } from '../msgs/poses.js';
import { openInProcessBus } from '../nodes/bus/in-process.js';
import { MapperInput } from '../nodes/mapper/input/mapper-input.js';
import { Player } from '../nodes/player.js';
import { mapperSettings } from '../nodes/settings.js';
import { TOPICS } from '../nodes/topics.js';
import { runSemfuseJson } from '../testing/command.js';
import { createTempDirectory } from '../testing/support.js';

const FRAME_COUNT = 60;

describe('semfuse simulate --platform wheeled', () => {
  let path, source;
  before(async () => {
    path = join(createTempDirectory(), 'bag');
    const options = `--platform wheeled --scene corridor --sensor stereo --mount-error 3 --size 48x36 --frames ${FRAME_COUNT}`;
    runSemfuseJson('simulate', '--out', path, ...options.split(' '));
    source = await openSource(path, {}, SILENT_REPORTER);
  });
  after(() => source.close());

  it('writes odometry at 50 Hz and an IMU at 200 Hz that rosbags decodes, logged at their stamps', function () {
    const { topics } = runBagScript(this, 'read', path);
    for (const [topic, rateHz] of Object.entries({ '/odom': 50, '/tf': 50, '/imu/data': 200 })) {
      const { messages } = topics[topic];
      assert.equal(messages.length, (FRAME_COUNT / 30) * rateHz + 1);
      assert.ok(messages.every(({ timeS }, index) => Math.abs(timeS - index / rateHz) < 1e-6));
    }
  });

  it('has only the odometry in TF, with the camera and the IMU attached to the base', async () => {
    const { bag, bagIndex } = await BagIndex.fromPath(path, SILENT_REPORTER);
    bag.close();
    const { transforms } = bagIndex;
    const cameraFrame = 'camera_optical_frame';
    assert.deepEqual(transforms.getAncestorChain(cameraFrame), [cameraFrame, 'camera_link', 'base_link', 'odom']);
    assert.deepEqual(transforms.getAncestorChain('imu_link'), ['imu_link', 'base_link', 'odom']);
    const { stampS, pose } = source.odometry.at(-1);
    assert.ok(computePoseDistance(transforms.lookupTransform('odom', cameraFrame, stampS), pose).distanceM < 1e-9);
  });

  /** Plays the bag. Returns the mapper's external pose for each frame, and the scorer's ground truth. */
  async function playToMapperInput(poses) {
    const bus = openInProcessBus();
    const result = { mapperPoses: [] };
    const input = new MapperInput(bus, mapperSettings.parse({ poses, lossless: true }), SILENT_REPORTER, () =>
      result.mapperPoses.push(input.takeFrame().sourcePose),
    );
    bus.subscribe(TOPICS.truthPath, (message) => (result.scorerPoses = fromPath(message).map(({ pose }) => pose)));
    await new Player(bus, source, { rate: 'max', stride: 1 }, SILENT_REPORTER).play(new AbortController().signal);
    input.close();
    return result;
  }

  function assertSamePoses(poses, expected) {
    assert.equal(poses.length, FRAME_COUNT);
    assert.ok(poses.every((pose, index) => computePoseDistance(pose, expected[index].pose).distanceM < 1e-6));
  }

  it('gives --poses prior the drifting odometry, and the scorer the ground truth', async () => {
    const { mapperPoses, scorerPoses } = await playToMapperInput('prior');
    assertSamePoses(mapperPoses, source.odometry);
    assertSamePoses(scorerPoses, source.poses);
    const getMotion = (poses) => composePoses(invertPose(poses[0]), poses.at(-1));
    // Over 0.8 m, the mount error alone contributes 4 cm.
    const { distanceM } = computePoseDistance(getMotion(mapperPoses), getMotion(scorerPoses));
    assert.ok(distanceM > 0.03 && distanceM < 0.1, `${distanceM} m`);
  });

  it('gives --poses given the ground truth', async () => {
    assertSamePoses((await playToMapperInput('given')).mapperPoses, source.poses);
  });
});
