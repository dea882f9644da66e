// A mock robot that moves slowly through the box room, and publishes its camera with the topics of each supported
// driver.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { resizeCamera } from '../core/geometry/camera.js';
import { encodeScalarPng, toSharpImage } from '../core/io/images.js';
import { composePoses, IDENTITY, invertPose, createPose } from '../core/geometry/pose.js';
import { createCameraPose, renderFrame, SMALL_CAMERA } from '../mapping/box-room.fixture.js';
import { EXECUTABLE } from './command.js';
import { startJsonProcess, startRclpy } from './ros.js';
import { createTempDirectory } from './support.js';

const VIEW_COUNT = 8;
export const BODY_FROM_OPTICAL = createPose([0, 0, 0], [-0.5, 0.5, -0.5, 0.5]);
export const BASE_FROM_CAMERA = createCameraPose([0.2, 0, 1.2], 0, 0.4);
const BASE_FROM_LINK = composePoses(BASE_FROM_CAMERA, invertPose(BODY_FROM_OPTICAL));
const COLOR_FROM_DEPTH = createPose([0.1, 0, 0], [0, 0, 0, 1]);
const WIDE_CAMERA = { ...SMALL_CAMERA, fx: 110, fy: 110 };
const LARGE_CAMERA = resizeCamera(SMALL_CAMERA, 240, 180);

export const getWorldFromBase = (view) => createPose([-0.6 + 0.012 * view, 0.1, 0], [0, 0, 0.004 * view - 0.1, 1]);

/** Returns the index of the view that `Driver` (robot.py) publishes at `stampS`. */
export const getViewIndex = (stampS) =>
  VIEW_COUNT - 1 - Math.abs((Math.round(10 * (stampS - 100)) % (2 * VIEW_COUNT - 2)) - VIEW_COUNT + 1);

const reorderChannels = ({ data }, order) =>
  Uint8Array.from({ length: (data.length / 3) * order.length }, (_, i) => {
    const channel = order[i % order.length];
    return channel < 3 ? data[3 * Math.floor(i / order.length) + channel] : 255;
  });
const quantizeDepth = ({ data }, unitsPerM = 1000) =>
  Uint16Array.from(data, (depthM) => Math.round(unitsPerM * depthM));
const ENCODERS = {
  rgb8: ({ color }) => color.data,
  bgr8: ({ color }) => reorderChannels(color, [2, 1, 0]),
  bgra8: ({ color }) => reorderChannels(color, [2, 1, 0, 3]),
  '16UC1': ({ depth }, { unitsPerM }) => quantizeDepth(depth, unitsPerM),
  '32FC1': ({ depth }, { unitsPerM = 1 }) => depth.data.map((depthM) => unitsPerM * depthM),
  'rgb8; jpeg compressed bgr8': ({ color }) => toSharpImage(color).jpeg({ quality: 95 }).toBuffer(),
  '16UC1; compressedDepth png': async ({ depth }) =>
    Buffer.concat([Buffer.alloc(12), await encodeScalarPng({ ...depth, data: quantizeDepth(depth) })]),
};

export const createStream = (topic, encoding, frame, overrides = {}) => ({
  topic,
  [encoding.includes(';') ? 'format' : 'encoding']: encoding,
  frame,
  info: topic.replace(/[^/]+(\/compressed\w*)?$/, 'camera_info'),
  camera: SMALL_CAMERA,
  ...overrides,
});
const UNREGISTERED_DEPTH = { camera: WIDE_CAMERA, colorFromOwn: COLOR_FROM_DEPTH };
const createStaticTransforms = (link, color, depth = undefined) => [
  ['base_link', link, BASE_FROM_LINK],
  [link, color, BODY_FROM_OPTICAL],
  ...(depth ? [[link, depth, composePoses(BODY_FROM_OPTICAL, COLOR_FROM_DEPTH)]] : []),
];
const [COLOR_FRAME, DEPTH_FRAME] = ['camera_color_optical_frame', 'camera_depth_optical_frame'];

/** Each driver's default topics, encodings, frames and QoS. */
export const DRIVERS = {
  realsense: {
    streams: [
      createStream('/camera/camera/color/image_raw', 'rgb8', COLOR_FRAME, { camera: LARGE_CAMERA, lateS: 0.011 }),
      createStream('/camera/camera/depth/image_rect_raw', '16UC1', DEPTH_FRAME, UNREGISTERED_DEPTH),
    ],
    static: createStaticTransforms('camera_link', COLOR_FRAME, DEPTH_FRAME),
    bestEffort: true,
  },
  orbbec: {
    streams: [
      createStream('/camera/color/image_raw', 'rgb8', COLOR_FRAME, { lateS: -0.004 }),
      createStream('/camera/depth/image_raw', '16UC1', DEPTH_FRAME, UNREGISTERED_DEPTH),
    ],
    static: createStaticTransforms('camera_link', COLOR_FRAME, DEPTH_FRAME),
  },
  zed: {
    streams: [
      createStream('/zed/zed_node/rgb/color/rect/image', 'bgra8', 'zed_left_camera_frame_optical'),
      createStream('/zed/zed_node/depth/depth_registered', '32FC1', 'zed_left_camera_frame_optical'),
    ],
    static: createStaticTransforms('zed_camera_link', 'zed_left_camera_frame_optical'),
  },
  kinect: {
    streams: [
      createStream('/rgb/image_raw', 'bgra8', 'rgb_camera_link', { model: 'rational_polynomial' }),
      createStream('/depth/image_raw', '16UC1', 'depth_camera_link', {
        ...UNREGISTERED_DEPTH,
        model: 'rational_polynomial',
      }),
      createStream('/depth_to_rgb/image_raw', '16UC1', 'rgb_camera_link', { model: 'rational_polynomial' }),
    ],
    static: createStaticTransforms('camera_base', 'rgb_camera_link', 'depth_camera_link'),
  },
  oak: {
    streams: [
      createStream('/oak/rgb/image_raw', 'bgr8', 'oak_rgb_camera_optical_frame', {
        camera: LARGE_CAMERA,
        model: 'rational_polynomial',
      }),
      createStream('/oak/stereo/image_raw', '16UC1', 'oak_rgb_camera_optical_frame', { model: 'rational_polynomial' }),
    ],
    static: createStaticTransforms('oak', 'oak_rgb_camera_optical_frame'),
  },
  gazebo: {
    streams: [
      createStream('/rgbd_camera/image', 'rgb8', 'camera_link'),
      createStream('/rgbd_camera/depth_image', '32FC1', 'camera_link'),
    ],
    static: [['base_link', 'camera_link', BASE_FROM_LINK]],
  },
};

async function renderStream(streamConfig, bases) {
  const views = [];
  for (let view = 0; view < VIEW_COUNT; view++) {
    const pose = composePoses(composePoses(bases[view], BASE_FROM_CAMERA), streamConfig.colorFromOwn ?? IDENTITY);
    const bytes = await ENCODERS[streamConfig.encoding ?? streamConfig.format](
      renderFrame(pose, view, { camera: streamConfig.camera }),
      streamConfig,
    );
    views.push(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64'));
  }
  return { ...streamConfig, views };
}

/** Renders `scenes` and runs the Python `script` after testing/robot.py, whose `Driver(name)` publishes one of them. */
export async function startRobot(scenes, script, env) {
  const directory = createTempDirectory();
  for (const [name, scene] of Object.entries<typeof DRIVERS.zed>(scenes)) {
    const bases = Array.from({ length: VIEW_COUNT }, (_, view) => getWorldFromBase(view * (scene.viewStride ?? 1)));
    const streams = await Promise.all(scene.streams.map((streamConfig) => renderStream(streamConfig, bases)));
    writeFileSync(join(directory, `${name}.json`), JSON.stringify({ ...scene, streams, bases }));
  }
  const libraryPath = JSON.stringify(fileURLToPath(new URL('../../testing/robot.py', import.meta.url)));
  const indent = /^\n( *)/.exec(script)[1];
  return startRclpy(`${indent}SCENES = ${JSON.stringify(directory)}; exec(open(${libraryPath}).read())${script}`, env);
}

/** Spawns the semfuse executable with `--json`. `next` of the result returns the parsed output. */
export function startRosCommand(args, env) {
  const index = args.includes('--ros-args') ? args.indexOf('--ros-args') : args.length;
  return startJsonProcess(process.execPath, [EXECUTABLE, ...args.toSpliced(index, 0, '--json')], env);
}
