import assert from 'node:assert/strict';
import { encodeScalarPng, toSharpImage } from '../../../core/io/images.js';
import { IDENTITY } from '../../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../../core/runtime/reporter.js';
import { TransformTree } from '../../../core/geometry/transform-tree.js';
import { toCameraInfo } from '../../../msgs/cameras.js';
import { toCompressedColor } from '../../../msgs/compressed-images.js';
import { toColorMessage, toDepthMessage } from '../../../msgs/images.js';
import { toOdometry, toPath, toTransform } from '../../../msgs/poses.js';
import { getMessageStampS, toHeader } from '../../../msgs/stamps.js';
import { waitUntil } from '../../../testing/ros.js';
import { openInProcessBus } from '../../bus/in-process.js';
import { mapperSettings } from '../../settings.js';
import { OPTIONAL_INPUT_TOPICS, TOPICS } from '../../topics.js';
import { MapperInput } from './mapper-input.js';
import { DroppedFrameCounter } from './drop-counter.js';
import { CameraDiscovery } from './camera-discovery.js';

const camera = { width: 8, height: 2, fx: 10, fy: 10, cx: 3.5, cy: 0.5 };
const color = { width: 8, height: 2, data: new Uint8Array(48).fill(200) };
const depth = { width: 8, height: 2, data: new Float32Array(16).fill(1) };
const translateX = (x) => ({ ...IDENTITY, translation: [x, 0, 0] });

describe("the mapper's input", () => {
  let input;
  afterEach(() => input.close());

  /** If `takesFrames` is false, the frames remain in the queue. */
  function openInput(raw = {}, takesFrames = true, bus = openInProcessBus()) {
    const [queuedFrames, settings] = [[], mapperSettings.parse(raw)];
    const [rgb, depthPublisher, info] = [TOPICS.rgb, TOPICS.depth, TOPICS.cameraInfo].map((topic) =>
      bus.advertise(topic),
    );
    input = new MapperInput(bus, settings, SILENT_REPORTER, () => queuedFrames.push(takesFrames && input.takeFrame()));
    const publishFrame = (stampS, colorDelayS = 0) => {
      info.publish(toCameraInfo(toHeader(stampS, 'optical'), camera));
      rgb.publish(toColorMessage(toHeader(stampS + colorDelayS, 'optical'), color));
      depthPublisher.publish(toDepthMessage(toHeader(stampS, 'optical'), depth));
    };
    return { bus, queuedFrames, publishFrame, settings, info };
  }
  const publishExtrinsics = (bus) =>
    bus
      .advertise(OPTIONAL_INPUT_TOPICS.tfStatic)
      .publish({ transforms: [toTransform(toHeader(0, 'base_link'), 'optical', translateX(0.5))] });
  const publishOdometryTf = (bus, stampS, x) =>
    bus
      .advertise(TOPICS.tf)
      .publish({ transforms: [toTransform(toHeader(stampS, 'odom'), 'base_link', translateX(x))] });

  it('decompresses compressed topics, waits for the depth camera info, and registers depth to color', async () => {
    const bus = openInProcessBus();
    const { rgbCompressed, depthCompressed, depthCameraInfo, tfStatic } = OPTIONAL_INPUT_TOPICS;
    const [rgb, depthPublisher, info, depthInfo] = [
      rgbCompressed,
      depthCompressed,
      TOPICS.cameraInfo,
      depthCameraInfo,
    ].map((topic) => bus.advertise(topic));
    input = new MapperInput(bus, mapperSettings.parse({}), SILENT_REPORTER, () => {});
    const [colorHeader, depthHeader] = [toHeader(1, 'color_optical'), toHeader(1, 'depth')];
    bus.advertise(tfStatic).publish({ transforms: [toTransform(colorHeader, 'depth', translateX(0.2))] });
    info.publish(toCameraInfo(colorHeader, camera));
    rgb.publish(toCompressedColor(colorHeader, 'png', await toSharpImage(color).png().toBuffer()));
    const data = Buffer.concat([
      Buffer.alloc(12),
      await encodeScalarPng({ ...depth, data: new Uint16Array(16).fill(1000) }),
    ]);
    depthPublisher.publish({ header: depthHeader, format: '16UC1; compressedDepth png', data });
    await waitUntil('the pair', () => input.subscriber.statistics.pair.count);
    assert.equal(input.takeFrame(), undefined);

    depthInfo.publish(toCameraInfo(depthHeader, camera));
    const { frame } = input.decodeFrame(input.takeFrame());
    assert.deepEqual([...frame.color.data.subarray(0, 3)], [200, 200, 200]);
    assert.deepEqual([...frame.depth.data.subarray(0, 8)], [NaN, NaN, 1, 1, 1, 1, 1, 1]);
  });

  it('retains the latest five frames, schedules only five jobs, and counts the others as dropped', () => {
    const { publishFrame, queuedFrames } = openInput({}, false);
    for (let i = 1; i <= 10; i++) publishFrame(i);
    assert.deepEqual([input.droppedCount, queuedFrames.length, getMessageStampS(input.takeFrame())], [5, 5, 6]);
  });

  it('counts a frame as dropped when only its camera info arrives', () => {
    const { publishFrame, info, queuedFrames } = openInput();
    for (let i = 1; i <= 10; i++) {
      if (i % 3 === 1) publishFrame(i);
      else info.publish(toCameraInfo(toHeader(i, 'optical'), camera));
    }
    assert.deepEqual([queuedFrames.length, input.droppedCount], [4, 6]);
  });

  it('counts no drops from camera infos published on an independent timer', () => {
    const dropCounter = new DroppedFrameCounter();
    for (let i = 0; i < 100; i++) {
      dropCounter.recordStamp('info', i / 100);
      if (i % 5 === 0) dropCounter.recordStamp('depth', i / 100 + (i === 50 ? 0 : 0.004));
    }
    assert.equal(dropCounter.count, 0);
  });

  it('receives a camera info that was latched before startup', async () => {
    const bus = openInProcessBus();
    const latched = { ...TOPICS.cameraInfo, qos: { ...TOPICS.cameraInfo.qos, latched: true } };
    bus.advertise(latched).publish(toCameraInfo(toHeader(0, 'optical'), camera));
    // As in DDS, only a transient-local subscriber receives earlier messages.
    const subscribe = (topic, handler, qos) => bus.subscribe(topic, handler, { latched: topic.qos.latched, ...qos });
    const { queuedFrames } = openInput({}, true, { ...bus, subscribe });
    bus.advertise(TOPICS.rgb).publish(toColorMessage(toHeader(1, 'optical'), color));
    bus.advertise(TOPICS.depth).publish(toDepthMessage(toHeader(1, 'optical'), depth));
    assert.deepEqual(input.decodeFrame(await waitUntil('the frame', () => queuedFrames[0])).frame.camera, camera);
  });

  it('pairs the unsynchronized images of a slow camera, but not those of a fast camera with a large offset', () => {
    const { publishFrame, queuedFrames } = openInput();
    for (let i = 0; i < 10; i++) publishFrame(i / 15, 0.03);
    assert.ok(queuedFrames.length >= 8);
    const before = queuedFrames.length;
    for (let i = 0; i < 10; i++) publishFrame(1 + i / 30, 0.5);
    assert.ok(queuedFrames.length <= before + 1);
  });

  it('drops a slightly out-of-order frame, and offsets the stamps after a clock reset', () => {
    const { publishFrame, queuedFrames } = openInput();
    for (const stampS of [10, 11, 12, 11.9, 13, 2, 3, 4, 5]) publishFrame(stampS);
    assert.deepEqual(
      queuedFrames.map((queuedFrame) => input.decodeFrame(queuedFrame).frame.stampS),
      [10, 11, 12, 13, 1_000_002, 1_000_003, 1_000_004, 1_000_005],
    );
  });

  for (const [description, outlierStampsS] of [
    ['one frame is stamped 0', [0]],
    ['three frames are stamped 0', [0, 0, 0]],
    ['one frame comes 0.6 s late', [100.25]],
    ['one frame is stamped 0.6 s ahead', [101.55]],
    ['one frame is stamped years ahead', [1e9]],
  ]) {
    it(`drops no other frame and keeps the stamps when ${description}`, () => {
      const { publishFrame, queuedFrames } = openInput();
      const stampsS = Array.from({ length: 20 }, (_, index) => 100 + index / 10);
      for (const stampS of stampsS.toSpliced(10, 0, ...outlierStampsS)) publishFrame(stampS);
      assert.deepEqual(
        queuedFrames.map((queuedFrame) => input.decodeFrame(queuedFrame).frame.stampS),
        stampsS,
      );
      assert.equal(input.droppedCount, outlierStampsS.length);
    });
  }

  it('keeps every frame across a forward clock jump, also if no frame follows it', async () => {
    const { publishFrame, queuedFrames } = openInput();
    const stampsS = [100, 100.1, 100.2, 1.8e9, 1.8e9 + 0.1, 1.9e9];
    for (const stampS of stampsS) publishFrame(stampS);
    await waitUntil('the last frame', () => queuedFrames.length === stampsS.length);
    assert.deepEqual(
      queuedFrames.map((queuedFrame) => input.decodeFrame(queuedFrame).frame.stampS),
      stampsS,
    );
  });

  for (const [raw, expectedFrame] of [
    [{}, 'semfuse_map'],
    [{ poses: 'prior' }, 'semfuse_map'],
    [{ poses: 'given', odometry: '/wheels' }, 'semfuse_map'],
    [{ poses: 'given' }, 'map'],
    [{ mapFrame: 'world' }, 'world'],
  ]) {
    it(`names the map frame ${expectedFrame} under another node's map frame, with ${JSON.stringify(raw)}`, () => {
      const { bus, publishFrame, queuedFrames, settings } = openInput(raw);
      publishExtrinsics(bus);
      // The other localizer's correction is older than the image.
      for (const stampS of [0.5, 0.6])
        bus
          .advertise(TOPICS.tf)
          .publish({ transforms: [toTransform(toHeader(stampS, 'map'), 'odom', translateX(stampS))] });
      publishOdometryTf(bus, 1, 1);
      bus
        .advertise({ ...TOPICS.odom, name: '/wheels' })
        .publish(toOdometry(toHeader(1, 'odom'), 'base_link', translateX(1)));
      if (expectedFrame === 'map')
        bus.advertise(TOPICS.tf).publish({ transforms: [toTransform(toHeader(1, 'map'), 'odom', translateX(0.6))] });
      publishFrame(1);
      const { frame, frameFromCamera } = queuedFrames[0].extrinsics.root;
      assert.deepEqual([settings.mapFrame, frame, frameFromCamera.translation[0]], [expectedFrame, 'map', 2.1]);
    });
  }

  it('applies a maxDepth that was lowered at runtime', () => {
    const { publishFrame, queuedFrames, settings } = openInput();
    publishFrame(1);
    settings.maxDepth = 0.9;
    assert.ok(input.decodeFrame(queuedFrames[0]).frame.depth.data.every(Number.isNaN));
  });

  it('waits for TF at the image stamp and interpolates the pose, also after a clock reset', () => {
    const { bus, publishFrame, queuedFrames } = openInput({ poses: 'prior', lossless: true });
    publishExtrinsics(bus);
    for (const [startS, speed] of [
      [10, 1],
      [5, 2],
    ]) {
      for (const stepS of [0, 0.125]) publishOdometryTf(bus, startS + stepS, speed * stepS);
      publishFrame(startS + 0.125);
      publishFrame(startS + 0.1875);
      assert.equal(queuedFrames.splice(0).length, 1);
      publishOdometryTf(bus, startS + 0.25, speed * 0.25);
      assert.equal(queuedFrames.pop().sourcePose.translation[0], 0.5 + speed * 0.1875);
    }
  });

  it('composes poses from an odometry topic with the camera extrinsics', () => {
    const { bus, publishFrame, queuedFrames } = openInput({ poses: 'given', odometry: '/wheels' });
    publishExtrinsics(bus);
    const odometryPublisher = bus.advertise({ ...TOPICS.odom, name: '/wheels' });
    for (const stampS of [1, 2])
      odometryPublisher.publish(toOdometry(toHeader(stampS, 'odom'), 'base_link', translateX(stampS)));
    publishFrame(1.25);
    assert.deepEqual([queuedFrames[0].sourcePose.translation[0], queuedFrames[0].extrinsics.role], [1.75, 'odometry']);
  });

  it('provides no ground-truth or odometry pose with --poses track', () => {
    const { bus, publishFrame, queuedFrames } = openInput({ odometry: '/wheels' });
    const groundTruth = bus.advertise(TOPICS.truthPath);
    groundTruth.publish(toPath(toHeader(1, 'truth'), [{ stampS: 1, pose: translateX(1) }]));
    publishExtrinsics(bus);
    publishOdometryTf(bus, 1, 1);
    publishFrame(1);
    const odometryPublisher = bus.advertise({ ...TOPICS.odom, name: '/wheels' });
    assert.deepEqual(
      [queuedFrames[0].sourcePose, groundTruth.getSubscriberCount(), odometryPublisher.getSubscriberCount()],
      [undefined, 0, 0],
    );
  });
});

describe('camera discovery', () => {
  const resolveCameraTopics = (bus, settings) =>
    new CameraDiscovery(bus, settings, new TransformTree(), SILENT_REPORTER).resolveCameraTopics();
  function createGraph(...cameras) {
    const bus = openInProcessBus();
    for (const name of cameras.flat())
      bus.advertise({ ...(name.endsWith('info') ? TOPICS.cameraInfo : TOPICS.rgb), name });
    return bus;
  }
  const oak = ['/oak/rgb/image_raw', '/oak/stereo/image_raw', '/oak/rgb/camera_info'];
  const realsense = ['color/image_raw', 'color/camera_info', 'depth/image_rect_raw', 'depth/camera_info'].map(
    (name) => `/front/${name}`,
  );

  it('reports several cameras as ambiguous, and resolves a preset in any namespace', () => {
    const bus = createGraph(oak, realsense);
    assert.match(resolveCameraTopics(bus, {}).problem, /several cameras[^]*--camera \/front[^]*--camera \/oak/);
    const { color, depth } = resolveCameraTopics(bus, { camera: 'realsense' }).topicConfig;
    assert.deepEqual([color.name, color.info, depth.name, depth.info], realsense);
  });

  it("does not substitute another camera for the requested one, and suggests the driver's launch command", () => {
    assert.deepEqual(resolveCameraTopics(createGraph(oak), { camera: 'zed' }).topicConfig, undefined);
    assert.match(resolveCameraTopics(createGraph(), { camera: 'zed' }).problem, /ros2 launch zed_wrapper/);
  });

  it('uses the default input topics when a player publishes them or lossless is set', () => {
    assert.equal(resolveCameraTopics(createGraph(oak, ['rgb']), {}).topicConfig.color.name, 'rgb');
    assert.equal(resolveCameraTopics(createGraph(oak), { lossless: true }).topicConfig.color.name, 'rgb');
  });
});
