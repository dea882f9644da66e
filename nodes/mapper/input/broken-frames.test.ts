import assert from 'node:assert/strict';
import { openDevice } from '../../../compute/gpu/device.js';
import { resizeCamera } from '../../../core/geometry/camera.js';
import { composePoses, invertPose, computePoseDistance, transformPoint } from '../../../core/geometry/pose.js';
import {
  getDistanceToSurface,
  getPoints,
  renderFrame,
  SMALL_CAMERA,
  getSweepPose,
  VGA_CAMERA,
} from '../../../mapping/box-room.fixture.js';
import { toCameraInfo } from '../../../msgs/cameras.js';
import { toColorMessage, toDepthMessage } from '../../../msgs/images.js';
import { toHeader } from '../../../msgs/stamps.js';
import { createWarningRecorder } from '../../../testing/datasets.js';
import { openInProcessBus } from '../../bus/in-process.js';
import { mapperSettings } from '../../settings.js';
import { TOPICS } from '../../topics.js';
import { MapperNode } from '../node.js';

const FRAME_COUNT = 10;
const INVALID_DEPTHS = [NaN, Infinity, -Infinity, 0, -1, 3e38, 1e-40];

describe('the mapper node, with invalid frames,', () => {
  let node, publishers;
  before(async () => {
    const bus = openInProcessBus();
    publishers = [TOPICS.cameraInfo, TOPICS.rgb, TOPICS.depth].map((topic) => bus.advertise(topic));
    const settings = mapperSettings.parse({ lossless: true });
    node = await MapperNode.start(bus, await openDevice('auto'), undefined, settings, createWarningRecorder());
  });
  after(() => node.close().then(() => node.mapper.close()));

  let startS = 0;

  /** Maps a camera sweep. `getOverrides` may override a frame's `stampS`, `camera` or `info`, or set `corruptDepth`. */
  async function mapSweep(getOverrides) {
    await node.enqueue(() => node.replaceMap());
    startS += 1000;
    for (let index = 0; index < FRAME_COUNT; index++) {
      const { stampS = index / 30, camera = SMALL_CAMERA, info = camera, corruptDepth } = getOverrides(index) ?? {};
      const { color, depth } = renderFrame(getSweepPose(index), 0, { camera });
      const header = toHeader(startS + stampS, 'optical');
      publishers[0].publish(toCameraInfo(header, info));
      publishers[1].publish(toColorMessage(header, color));
      publishers[2].publish(
        toDepthMessage(header, { ...depth, data: corruptDepth ? depth.data.map(corruptDepth) : depth.data }),
      );
      await node.finish();
    }
  }

  /**
   * Asserts that exactly the frames `indices` have accurate poses with non-decreasing stamps, and that all surfels lie
   * on the room's surface.
   */
  async function assertMapIsValid(indices) {
    const [poses, cloud] = [node.mapper.getTrajectory(), await node.mapper.readCloud()];
    assert.equal(poses.length, indices.length);
    const roomFromMap = composePoses(getSweepPose(indices[0]), invertPose(poses[0].pose));
    for (const [position, { stampS, pose }] of poses.entries()) {
      assert.ok(Number.isFinite(stampS) && (position === 0 || stampS >= poses[position - 1].stampS));
      assert.ok(
        computePoseDistance(composePoses(roomFromMap, pose), getSweepPose(indices[position])).distanceM < 0.01,
        `frame ${indices[position]}`,
      );
    }
    const errorsM = getPoints(cloud).map((point) => getDistanceToSurface(transformPoint(roomFromMap, point)));
    assert.ok(errorsM.length > 5000, `${errorsM.length} surfels`);
    assert.ok(errorsM.every((errorM) => errorM < 0.05) && cloud.normals.every(Number.isFinite));
  }

  const getIndicesExcept = (...excluded) => [...Array(FRAME_COUNT).keys()].filter((index) => !excluded.includes(index));

  it('skips frames whose depth is all zero, NaN or infinite, including the first frame', async () => {
    const invalidDepthByFrame = { 0: 0, 3: NaN, 4: Infinity, 7: 0 };
    await mapSweep((index) => (index in invalidDepthByFrame ? { corruptDepth: () => invalidDepthByFrame[index] } : {}));
    await assertMapIsValid(getIndicesExcept(0, 3, 4, 7));
  });

  it('ignores invalid depth values scattered among valid ones', async () => {
    await mapSweep((index) => ({
      corruptDepth: (depthM, position) => INVALID_DEPTHS[(position + 11 * index) % 211] ?? depthM,
    }));
    await assertMapIsValid(getIndicesExcept());
  });

  it('handles a change of image size, including before the camera info changes', async () => {
    const larger = resizeCamera(VGA_CAMERA, 240, 180);
    await mapSweep((index) =>
      index >= 3 && index < 7 ? { camera: larger, info: index < 5 ? SMALL_CAMERA : larger } : {},
    );
    await assertMapIsValid(getIndicesExcept());
  });

  it('skips frames that are too small or have no calibration', async () => {
    await mapSweep(
      (index) =>
        ({ 3: { camera: resizeCamera(VGA_CAMERA, 16, 12) }, 5: { info: { ...SMALL_CAMERA, fx: NaN } } })[index],
    );
    await assertMapIsValid(getIndicesExcept(3, 5));
  });

  it('continues mapping when the clock jumps backward, has one forward outlier, or is constant', async () => {
    await mapSweep((index) => ({ stampS: index / 30 - (index >= 5 ? 100 : 0) }));
    await assertMapIsValid(getIndicesExcept());
    await mapSweep((index) => (index === 4 ? { stampS: 1e9 } : {}));
    await assertMapIsValid(getIndicesExcept());
    await mapSweep(() => ({ stampS: 0 }));
    await assertMapIsValid(getIndicesExcept());
  });

  it('continues mapping when the stamps decrease', async () => {
    await mapSweep((index) => ({ stampS: -index / 2 }));
    // Without a following frame, the last one is indistinguishable from a late frame.
    await assertMapIsValid(getIndicesExcept(FRAME_COUNT - 1));
  });
});
