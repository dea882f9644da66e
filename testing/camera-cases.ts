// Camera configurations as messages, each with its expected frame or error. They are tested as bags and live.
import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import { resizeCamera } from '../core/geometry/camera.js';
import { Undistorter } from '../core/geometry/distortion.js';
import {
  BODY_FROM_OPTICAL,
  composePoses,
  IDENTITY,
  invertPose,
  createPose,
  toColumnMajor,
} from '../core/geometry/pose.js';
import { createCameraPose, renderFrame } from '../mapping/box-room.fixture.js';
import { toCameraInfo } from '../msgs/cameras.js';
import { toColorMessage, toDepthMessage, toUint16DepthMessage } from '../msgs/images.js';
import { toTransform } from '../msgs/poses.js';
import { toHeader } from '../msgs/stamps.js';
import { concatBytes, packU32 } from './fuzz/writers.js';

export const FRAME_COUNT = 4;
const CAMERA = { width: 64, height: 48, fx: 52, fy: 51.5, cx: 31.7, cy: 23.2 };
const WIDE_CAMERA = { ...CAMERA, fx: 36, fy: 36, cx: 31.5, cy: 23.5 };
const WORLD_FROM_COLOR = createCameraPose([-0.6, 0.1, 1.2], -0.1, 0.4);
/** The rotation is large enough that a transposed matrix fails the comparison. */
const COLOR_FROM_DEPTH = createPose([0.05, 0, 0], [0, 0.02, 0.03, 1]);
const [COLOR_FRAME, DEPTH_FRAME] = ['camera_color_optical_frame', 'camera_depth_optical_frame'];
const [SDK_COLOR, SDK_DEPTH] = ['/device_0/sensor_1/Color_0', '/device_0/sensor_0/Depth_0'];
const SDK_DEPTH_UNITS = '/device_0/sensor_0/option/Depth_Units/value';

const VIEW = renderFrame(WORLD_FROM_COLOR, 0, { camera: CAMERA });
const UNREGISTERED_DEPTH = renderFrame(composePoses(WORLD_FROM_COLOR, COLOR_FROM_DEPTH), 0, {
  camera: WIDE_CAMERA,
}).depth;

/** Encodes an Image message in the format of image_transport's zstd plugin. */
export const encodeZstdTransport = ({ header, height, width, is_bigendian, step, encoding, data }) => ({
  header,
  format: 'zstd',
  data: concatBytes(
    packU32(height, width),
    Uint8Array.of(is_bigendian),
    packU32(step, encoding.length),
    encoding,
    gzipSync(data),
  ),
});

const createColor = (frameId, image = VIEW.color) => ['ImageMessage', toColorMessage(toHeader(0, frameId), image)];
function createDepth(frameId, image = VIEW.depth, { unitsPerM = 1000, encoding = '16UC1' } = {}) {
  const data = Uint16Array.from(image.data, (depthM) => Math.round(unitsPerM * depthM));
  return ['ImageMessage', { ...toUint16DepthMessage(toHeader(0, frameId), { ...image, data }), encoding }];
}
const createInfo = (frameId, camera = CAMERA) => ['CameraInfo', toCameraInfo(toHeader(0, frameId), camera)];
const createString = (data) => ['StringMessage', { data }];
const createTransform = (parent, child, pose) => [
  'TFMessage',
  { transforms: [toTransform(toHeader(0, parent), child, pose)] },
];

const CONTROL = {
  '/camera/color/camera_info': createInfo(COLOR_FRAME),
  '/camera/aligned_depth_to_color/camera_info': createInfo(COLOR_FRAME),
  '/camera/color/image_raw': createColor(COLOR_FRAME),
  '/camera/aligned_depth_to_color/image_raw': createDepth(COLOR_FRAME),
};
const ZSTD_ONLY = Object.fromEntries(
  Object.entries(CONTROL).map(([topic, [type, message]]) =>
    type === 'CameraInfo'
      ? [topic, [type, message]]
      : [`${topic}/zstd`, ['CompressedImage', encodeZstdTransport(message)]],
  ),
);

function createSdkCalibration(streamPrefix, { width, height, fx, fy, cx, cy }, streamFromReference) {
  const matrix = toColumnMajor(streamFromReference);
  const rotation = [0, 1, 2, 4, 5, 6, 8, 9, 10].map((index) => matrix[index].toFixed(6));
  return {
    [`${streamPrefix}/camera_info`]: createString(
      `width=${width};height=${height};fx=${fx};ppx=${cx};fy=${fy};ppy=${cy};model=Brown Conrady;coeffs=0,0,0,0,0`,
    ),
    [`${streamPrefix}/tf/ref_0`]: createString(`rotation=${rotation};translation=${streamFromReference.translation}`),
  };
}

/** Asserts that a frame equals the room rendered with `CAMERA`, with depth multiplied by `scale`. */
function assertControlFrame({ camera, color, depth }, { scale = 1, toleranceM = 0.001, minFraction = 1 } = {}) {
  for (const [key, value] of Object.entries(CAMERA))
    assert.ok(Math.abs(camera[key] - value) < 1e-9, `${key} is ${camera[key]}`);
  assert.deepEqual([...color.data], [...VIEW.color.data]);
  const matchCount = depth.data.filter(
    (depthM, index) => Math.abs(depthM - scale * VIEW.depth.data[index]) < toleranceM,
  ).length;
  assert.ok(matchCount >= minFraction * depth.data.length, `${matchCount} of ${depth.data.length} depth pixels match`);
}
/** Registration resamples depth, which is inexact on slopes and at edges. */
const assertRegisteredFrame = (frame) => assertControlFrame(frame, { toleranceM: 0.06, minFraction: 0.9 });

const DISTORTED_CAMERA = { ...CAMERA, distortion: { model: 'radial', coefficients: [-0.3, 0.05, 0, 0, 0] } };
const isInStripe = (pixelIndex) => (pixelIndex % CAMERA.width) % 16 < 8;
const STRIPED_COLOR = {
  ...VIEW.color,
  data: VIEW.color.data.map((_, index) => 255 * isInStripe(Math.floor(index / 3))),
};
const STRIPED_DEPTH = { ...VIEW.depth, data: VIEW.depth.data.map((_, index) => Number(isInStripe(index))) };

/** Asserts that color is white where depth is valid, and that the stripes are displaced by undistortion. */
function assertAlignedStripes({ color, depth }) {
  const countMismatches = (isExpected) => depth.data.filter((depthM, index) => depthM > 0 !== isExpected(index)).length;
  assert.ok(countMismatches((index) => color.data[3 * index] > 127) < 10);
  assert.ok(countMismatches(isInStripe) > 200, 'the images are undistorted');
}
const RECTIFIED_COLOR = new Undistorter(DISTORTED_CAMERA).undistortColor(STRIPED_COLOR);
const RECTIFIED_DEPTH = new Undistorter(DISTORTED_CAMERA).undistortDepth(STRIPED_DEPTH);
const createSharedLensCase = (colorName, color, depthName, depth) => ({
  messages: {
    '/camera/color/camera_info': createInfo(COLOR_FRAME, DISTORTED_CAMERA),
    [`/camera/color/${colorName}`]: createColor(COLOR_FRAME, color),
    [`/camera/depth_registered/${depthName}`]: createDepth(COLOR_FRAME, depth),
  },
  assertFrame: assertAlignedStripes,
});

const COLOR_WITH_BASELINE = {
  '/tf_static': createTransform(COLOR_FRAME, DEPTH_FRAME, COLOR_FROM_DEPTH),
  '/camera/color/camera_info': createInfo(COLOR_FRAME),
  '/camera/color/image_raw': createColor(COLOR_FRAME),
};
const UNREGISTERED = {
  ...COLOR_WITH_BASELINE,
  '/camera/depth/camera_info': createInfo(DEPTH_FRAME, WIDE_CAMERA),
  '/camera/depth/image_raw': createDepth(DEPTH_FRAME, UNREGISTERED_DEPTH),
};
const ALIGNED_IN_DEPTH_FRAME = {
  ...COLOR_WITH_BASELINE,
  '/camera/aligned_depth_to_color/image_raw': createDepth(DEPTH_FRAME),
};
const createCoincidentMessages = (colorFromDepth) => ({
  ...COLOR_WITH_BASELINE,
  '/tf_static': createTransform(COLOR_FRAME, DEPTH_FRAME, colorFromDepth),
  '/camera/depth/image_raw': createDepth(DEPTH_FRAME),
});
function createRegionMessages(camera, [x_offset, y_offset]) {
  const [type, info] = createInfo(COLOR_FRAME, camera);
  const roi = { x_offset, y_offset, width: CAMERA.width, height: CAMERA.height, do_rectify: false };
  return {
    '/camera/camera_info': [type, { ...info, roi }],
    '/camera/image': createColor(COLOR_FRAME),
    '/camera/depth_image': createDepth(COLOR_FRAME),
  };
}

/**
 * `messages` has one `[type, message]` for each topic, which is published with every frame; `firstMessages` replace
 * some of them in the first frame. A case has either `assertFrame` or `expectedError`, and may have an
 * `expectedWarning` as a bag.
 */
export const CAMERA_CASES = {
  control: { messages: CONTROL, assertFrame: assertControlFrame },
  'raw and zstd': { messages: { ...CONTROL, ...ZSTD_ONLY }, assertFrame: assertControlFrame },
  'zstd only': { messages: ZSTD_ONLY, assertFrame: assertControlFrame },
  'depth republished in another namespace': {
    messages: {
      '/tf_static': createTransform(COLOR_FRAME, DEPTH_FRAME, COLOR_FROM_DEPTH),
      '/camera0/color/camera_info': createInfo(COLOR_FRAME),
      '/camera0/depth/camera_info': createInfo(DEPTH_FRAME, WIDE_CAMERA),
      '/camera0/color/image_raw': createColor(COLOR_FRAME),
      '/camera0/realsense_splitter_node/output/depth': createDepth(DEPTH_FRAME, UNREGISTERED_DEPTH),
    },
    assertFrame: assertRegisteredFrame,
  },
  'RealSense SDK depth units': {
    messages: {
      [SDK_DEPTH_UNITS]: createString('0.000100'),
      '/tf_static': createTransform('Depth', 'Color', IDENTITY),
      [`${SDK_COLOR}/image/camera_info`]: createInfo('Color'),
      [`${SDK_DEPTH}/image/camera_info`]: createInfo('Depth'),
      [`${SDK_COLOR}/image/data`]: createColor('Color'),
      [`${SDK_DEPTH}/image/data`]: createDepth('Depth', VIEW.depth, { unitsPerM: 3000, encoding: 'mono16' }),
    },
    assertFrame: (frame) => assertControlFrame(frame, { scale: 0.3 }),
  },
  'RealSense SDK calibration in Strings': {
    messages: {
      [`${SDK_DEPTH}/image/metadata`]: createString('Frame number=7;depth_units=0.001000;'),
      ...createSdkCalibration(SDK_COLOR, CAMERA, COLOR_FROM_DEPTH),
      ...createSdkCalibration(SDK_DEPTH, WIDE_CAMERA, IDENTITY),
      [`${SDK_COLOR}/image/data`]: createColor('Color'),
      [`${SDK_DEPTH}/image/data`]: createDepth('Depth', UNREGISTERED_DEPTH, { encoding: 'mono16' }),
      '/device_0/sensor_0/Infrared_1/image/data': createDepth('Infrared1', STRIPED_DEPTH),
    },
    assertFrame: assertRegisteredFrame,
  },
  'stale intrinsics': {
    messages: {
      '/rgbd_camera/camera_info': createInfo(COLOR_FRAME, { ...CAMERA, fx: 27.7, fy: 27.7, cx: 16, cy: 12 }),
      '/rgbd_camera/image': createColor(COLOR_FRAME),
      '/rgbd_camera/depth_image': ['ImageMessage', toDepthMessage(toHeader(0, COLOR_FRAME), VIEW.depth)],
    },
    expectedError: /principal point of \/rgbd_camera\/camera_info is \(16, 12\).*64 x 48.*--intrinsics/,
  },
  'aligned depth with the distortion of rect_raw color': {
    messages: {
      '/camera/color/camera_info': createInfo(COLOR_FRAME, DISTORTED_CAMERA),
      '/camera/aligned_depth_to_color/camera_info': createInfo(COLOR_FRAME, DISTORTED_CAMERA),
      '/camera/color/image_rect_raw': createColor(COLOR_FRAME, STRIPED_COLOR),
      '/camera/aligned_depth_to_color/image_raw': createDepth(COLOR_FRAME, STRIPED_DEPTH),
    },
    assertFrame: assertAlignedStripes,
  },
  'raw color and rectified depth, with one camera info': createSharedLensCase(
    'image_raw',
    STRIPED_COLOR,
    'image_rect',
    RECTIFIED_DEPTH,
  ),
  'rectified color and raw depth, with one camera info': createSharedLensCase(
    'image_rect',
    RECTIFIED_COLOR,
    'image_raw',
    STRIPED_DEPTH,
  ),
  'rectified color and depth computed from it': createSharedLensCase(
    'image_rect',
    RECTIFIED_COLOR,
    'image',
    RECTIFIED_DEPTH,
  ),
  "aligned depth in the depth frame, with raw depth's camera info": {
    messages: { ...ALIGNED_IN_DEPTH_FRAME, '/camera/depth/camera_info': createInfo(DEPTH_FRAME, WIDE_CAMERA) },
    assertFrame: assertControlFrame,
  },
  "aligned depth in the depth frame, with color's intrinsics": {
    messages: { ...ALIGNED_IN_DEPTH_FRAME, '/camera/aligned_depth_to_color/camera_info': createInfo(DEPTH_FRAME) },
    assertFrame: assertControlFrame,
  },
  'aligned depth in the depth frame, with other intrinsics': {
    messages: {
      ...ALIGNED_IN_DEPTH_FRAME,
      '/camera/aligned_depth_to_color/camera_info': createInfo(DEPTH_FRAME, WIDE_CAMERA),
    },
    expectedError: /named as registered.*camera_depth_optical_frame with the intrinsics 36,36.*--intrinsics 52,51.5/,
  },
  "depth's camera info in the color frame": {
    messages: { ...UNREGISTERED, '/camera/depth/camera_info': createInfo(COLOR_FRAME, WIDE_CAMERA) },
    assertFrame: assertRegisteredFrame,
    expectedWarning:
      /depth\/camera_info has the frame camera_color_optical_frame, but .* has camera_depth_optical_frame/,
  },
  "color's camera info in the depth frame": {
    messages: { ...UNREGISTERED, '/camera/color/camera_info': createInfo(DEPTH_FRAME) },
    assertFrame: assertRegisteredFrame,
    expectedWarning:
      /color\/camera_info has the frame camera_depth_optical_frame, but .* has camera_color_optical_frame/,
  },
  "depth's camera info equal to color's, with a baseline": {
    messages: { ...UNREGISTERED, '/camera/depth/camera_info': createInfo(COLOR_FRAME) },
    expectedError: /has the frame camera_color_optical_frame and the intrinsics of color.*--intrinsics 52,51.5/,
  },
  'depth in a rotated frame, with one camera info': {
    messages: createCoincidentMessages(createPose([0, 0, 0], [0, 0.1736, 0, 0.9848])),
    expectedError: /depth is in the frame camera_depth_optical_frame.*camera info of each.*--intrinsics/,
  },
  "color in the camera's body frame, with one camera info": {
    messages: createCoincidentMessages(BODY_FROM_OPTICAL),
    assertFrame: assertControlFrame,
  },
  'stale intrinsics with the whole image as the region of interest': {
    messages: createRegionMessages({ ...CAMERA, fx: 27.7, fy: 27.7, cx: 16, cy: 12 }, [0, 0]),
    expectedError: /principal point of \/camera\/camera_info is \(16, 12\).*64 x 48.*--intrinsics/,
  },
  'a region of interest': {
    messages: createRegionMessages(
      { ...CAMERA, width: 128, height: 96, cx: CAMERA.cx + 32, cy: CAMERA.cy + 24 },
      [32, 24],
    ),
    assertFrame: assertControlFrame,
  },
  'a webcam with a compressedDepth topic': {
    messages: {
      ...CONTROL,
      '/webcam/camera_info': createInfo('webcam', WIDE_CAMERA),
      '/webcam/image_raw': createColor('webcam', STRIPED_COLOR),
      '/webcam/image_raw/compressedDepth': [
        'CompressedImage',
        { header: toHeader(0, 'webcam'), format: 'rgb8; compressedDepth', data: new Uint8Array() },
      ],
    },
    assertFrame: assertControlFrame,
  },
  "Orbbec's image_unaligned": {
    messages: {
      '/tf_static': createTransform(DEPTH_FRAME, COLOR_FRAME, invertPose(COLOR_FROM_DEPTH)),
      '/camera/color/camera_info': createInfo(COLOR_FRAME),
      '/camera/depth/camera_info': createInfo(COLOR_FRAME),
      '/camera/color/image_raw': createColor(COLOR_FRAME),
      '/camera/depth/image_raw': createDepth(COLOR_FRAME),
      '/camera/depth/image_unaligned': createDepth(DEPTH_FRAME, UNREGISTERED_DEPTH),
    },
    assertFrame: assertControlFrame,
  },
  'depth in another frame, with one camera info': {
    messages: {
      '/tf_static': createTransform(COLOR_FRAME, DEPTH_FRAME, COLOR_FROM_DEPTH),
      '/camera/camera_info': createInfo(COLOR_FRAME),
      '/camera/image': createColor(COLOR_FRAME),
      '/camera/depth_image': createDepth(DEPTH_FRAME, UNREGISTERED_DEPTH),
    },
    expectedError:
      /depth is in the frame camera_depth_optical_frame.*camera info of each.*--intrinsics 52,51.5,31.7,23.2/,
  },
  'a first camera info with 1.5 times the focal length': {
    messages: CONTROL,
    firstMessages: Object.fromEntries(
      ['color', 'aligned_depth_to_color'].map((stream) => [
        `/camera/${stream}/camera_info`,
        createInfo(COLOR_FRAME, { ...CAMERA, fx: 1.5 * CAMERA.fx, fy: 1.5 * CAMERA.fy }),
      ]),
    ),
    assertFrame: assertControlFrame,
    expectedWarning: /1 of 4 camera infos/,
  },
  'camera info for twice the resolution': {
    messages: { ...CONTROL, '/camera/color/camera_info': createInfo(COLOR_FRAME, resizeCamera(CAMERA, 128, 96)) },
    assertFrame: assertControlFrame,
  },
  'camera info for another aspect ratio': {
    messages: { ...CONTROL, '/camera/color/camera_info': createInfo(COLOR_FRAME, resizeCamera(CAMERA, 128, 72)) },
    expectedError: /color\/camera_info is for 128 x 72.*color\/image_raw are 64 x 48.*--intrinsics/,
  },
  'topic names without meaning': {
    messages: {
      '/tf_static': createTransform(COLOR_FRAME, DEPTH_FRAME, COLOR_FROM_DEPTH),
      '/a/camera_info': createInfo(DEPTH_FRAME, WIDE_CAMERA),
      '/b/camera_info': createInfo(COLOR_FRAME),
      '/a/image': createColor(COLOR_FRAME),
      '/b/image': createDepth(DEPTH_FRAME, UNREGISTERED_DEPTH),
    },
    assertFrame: assertRegisteredFrame,
  },
};

/** Returns the messages of one frame, as entries for the bag writers of `fuzz/writers.ts`. */
export function createEntries({ messages, firstMessages }, frameIndex) {
  return Object.entries({ ...messages, ...(frameIndex === 0 && firstMessages) }).map(([topic, [type, message]]) => ({
    topic,
    type,
    message: message.header ? { ...message, header: toHeader(1 + frameIndex / 10, message.header.frame_id) } : message,
  }));
}
