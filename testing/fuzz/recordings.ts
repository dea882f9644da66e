// Fuzz targets that are opened with `openSource` and then read: poses, frames, labels and surface.
import assert from 'node:assert/strict';
import { zstdCompressSync } from 'node:zlib';
import { readFileSync } from 'node:fs';
import { openSource } from '../../bags/open.js';
import { UserError } from '../../core/runtime/errors.js';
import { encodeScalarPng, toSharpImage } from '../../core/io/images.js';
import { IDENTITY, createPose } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { toCameraInfo } from '../../msgs/cameras.js';
import { toPointCloud } from '../../msgs/clouds.js';
import { toCompressedColor, decompressColorMessage, decompressDepthMessage } from '../../msgs/compressed-images.js';
import { CAMERA_CASES, createEntries, encodeZstdTransport } from '../camera-cases.js';
import {
  fromColorMessage,
  fromDepthMessage,
  toColorMessage,
  toLabelMessage,
  toUint16DepthMessage,
} from '../../msgs/images.js';
import { toOdometry, toPath, toTransform } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import {
  encodeExr,
  packF32,
  concatBytes,
  encodeMcap,
  encodeRos1Bag,
  encodeSens,
  encodeSqliteBag,
  packU32,
  encodeZip,
} from './writers.js';

const CAMERA = { width: 8, height: 6, fx: 7, fy: 7, cx: 3.9, cy: 2.9 };
const COLOR = { width: 8, height: 6, data: new Uint8Array(144).fill(99) };
const RAW_DEPTH = { width: 8, height: 6, data: new Uint16Array(48).fill(1500) };
const LABELS = { width: 8, height: 6, data: new Uint8Array(48).fill(2) };
const IDENTITY_MATRIX = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];
const COLUMN_MAJOR_K = [7, 0, 0, 0, 7, 0, 3.9, 2.9, 1];
const MAX_FRAME_COUNT = 3;

const encodeJpeg = () => toSharpImage(COLOR).jpeg().toBuffer();

export const createJsonSample = (value) => ({ value, encode: (mutated) => JSON.stringify(mutated, undefined, 1) });

export function assertValidPose({ translation, rotation }) {
  assert.ok(
    translation.every(Number.isFinite) && Math.abs(Math.hypot(...rotation) - 1) < 0.01,
    `${translation} ${rotation}`,
  );
}

async function readSource(path) {
  const warnings = [];
  const source = await openSource(path, {}, { ...SILENT_REPORTER, warn: (text) => warnings.push(text) });
  try {
    assert.ok(
      source.stampsS.every((stampS, index, stampsS) => Number.isFinite(stampS) && !(stampS <= stampsS[index - 1])),
    );
    for (const { pose } of source.poses) assertValidPose(pose);
    for (const index of [...source.stampsS.keys()].slice(0, MAX_FRAME_COUNT)) {
      const { camera, color, depth } = await source.readFrame(index);
      assert.ok(Object.values(camera).every(Number.isFinite) && camera.fx > 0 && camera.fy > 0, JSON.stringify(camera));
      assert.ok(depth.data.length > 0 && depth.data.length === camera.width * camera.height, JSON.stringify(camera));
      assert.ok(color.data.length > 0 && color.data.length === 3 * color.width * color.height);
    }
    for (const index of source.labelledFrames ?? []) await source.readLabels(index);
    await source.readSurface?.();
  } finally {
    source.close();
  }
  // Throw the first warning, so that it gets the same message checks as an error.
  if (warnings.length > 0) throw new UserError(warnings[0]);
}

/**
 * Returns the messages of a camera with distorted, unregistered depth. `depth` is the encoding: `raw`, `png` or `rvl`.
 */
async function createRecordingEntries(depth) {
  const [header, depthHeader] = [toHeader(1, 'color_optical'), toHeader(1, 'depth_optical')];
  const distortion = { model: 'radial', coefficients: [0.1, 0, 0, 0, 0] };
  const staticTransforms = [
    toTransform(header, depthHeader.frame_id, createPose([0.02, 0, 0], IDENTITY.rotation)),
    toTransform(toHeader(1, 'base_link'), header.frame_id, IDENTITY),
  ];
  const cloud = { positionsM: Float32Array.of(1, 2, 3), labels: Uint16Array.of(1) };
  const createCompressedDepthEntries = (format, data) => [
    [
      '/depth/image_raw/compressedDepth',
      'CompressedImage',
      { header: depthHeader, format, data: concatBytes(packU32(0), packF32(9000, 1), data) },
    ],
    ['/color/image_raw', 'ImageMessage', toColorMessage(header, COLOR)],
  ];
  const entriesByEncoding = {
    raw: [
      ['/depth/image_raw', 'ImageMessage', toUint16DepthMessage(depthHeader, RAW_DEPTH)],
      ['/color/image_raw/compressed', 'CompressedImage', toCompressedColor(header, 'jpeg', await encodeJpeg())],
      ['/semfuse/truth/path', 'Path', toPath(header, [{ stampS: 1, pose: IDENTITY }])],
      ['/semfuse/truth/surface', 'PointCloud2', toPointCloud(header, cloud, new Uint8Array(6))],
      ['/semfuse/truth/labels', 'ImageMessage', toLabelMessage(header, LABELS)],
    ],
    png: createCompressedDepthEntries('32FC1; compressedDepth png', await encodeScalarPng(RAW_DEPTH)),
    // RVL data for 47 zeros followed by one depth value of 3.
    rvl: createCompressedDepthEntries('16UC1; compressedDepth rvl', packU32(8, 6, 0xf5160000)),
  };
  return [
    ['/tf_static', 'TFMessage', { transforms: staticTransforms }],
    ['/odom', 'Odometry', toOdometry(toHeader(1, 'odom'), 'base_link', IDENTITY)],
    [
      '/color/camera_info',
      'CameraInfo',
      toCameraInfo(header, { ...CAMERA, distortion: depth === 'raw' ? undefined : distortion }),
    ],
    ['/depth/camera_info', 'CameraInfo', toCameraInfo(depthHeader, { ...CAMERA, distortion })],
    ...entriesByEncoding[depth],
  ].map(([topic, type, message]) => ({ topic, type, message }));
}

const createBagTarget = async (extension, encode) => ({
  files: {
    [`raw.${extension}`]: { value: await createRecordingEntries('raw'), encode },
    [`png.${extension}`]: { value: await createRecordingEntries('png'), encode: (entries) => encode(entries, true) },
    [`rvl.${extension}`]: { value: await createRecordingEntries('rvl'), encode },
  },
  read: readSource,
});

export const RECORDING_TARGETS = {
  mcap: () => createBagTarget('mcap', encodeMcap),
  'ros1-bag': () => createBagTarget('bag', encodeRos1Bag),
  'sqlite-bag': () => createBagTarget('db3', encodeSqliteBag),

  async 'zstd-bag'() {
    const mcapBytes = await encodeMcap(await createRecordingEntries('rvl'));
    return { files: { 'a.mcap.zstd': zstdCompressSync(mcapBytes) }, read: readSource };
  },

  'zstd-image': () => ({
    files: {
      color: encodeZstdTransport(toColorMessage(toHeader(1, ''), COLOR)).data,
      depth: encodeZstdTransport(toUint16DepthMessage(toHeader(1, ''), RAW_DEPTH)).data,
    },
    async read(path) {
      const message = { header: toHeader(1, ''), format: 'zstd', data: readFileSync(path) };
      const [{ width, height, data }, channelCount] = path.endsWith('color')
        ? [fromColorMessage(await decompressColorMessage(message)), 3]
        : [fromDepthMessage(await decompressDepthMessage(message)), 1];
      assert.equal(data.length, channelCount * width * height);
    },
  }),

  'realsense-sdk': () => ({
    files: {
      'sdk.mcap': { value: createEntries(CAMERA_CASES['RealSense SDK calibration in Strings'], 0), encode: encodeMcap },
    },
    read: readSource,
  }),

  'bag-metadata': async () => ({
    path: '.',
    files: { 'metadata.yaml': 'rosbag2_bagfile_information:\n  version: 5\n  relative_file_paths:\n    - a_0.mcap\n' },
    auxiliaryFiles: { 'a_0.mcap': await encodeMcap(await createRecordingEntries('rvl')) },
    read: readSource,
  }),

  tum: async () => ({
    path: 'fr1',
    files: {
      'fr1/rgb.txt': '# colour\n1.5 rgb/a.jpg\n2.5 rgb/a.jpg\n',
      'fr1/depth.txt': '1.5 depth/a b.png\n2.51 depth/a b.png\n',
      'fr1/groundtruth.txt': '1.5 1 2 3 0 0 0 1\n',
    },
    auxiliaryFiles: { 'fr1/rgb/a.jpg': await encodeJpeg(), 'fr1/depth/a b.png': await encodeScalarPng(RAW_DEPTH) },
    read: readSource,
  }),

  'numbered-frames': async () => ({
    path: '.',
    files: {
      'camera-intrinsics.txt': '7 0 3.9\n0 7 2.9\n0 0 1\n',
      'frame-0.pose.txt': '1 0 0 0.5\n0 1 0 0\n0 0 1 0\n0 0 0 1\n',
      'frame-0.color.jpg': await encodeJpeg(),
      'frame-0.depth.png': await encodeScalarPng(RAW_DEPTH),
    },
    read: readSource,
  }),

  open3d: async () => ({
    path: '.',
    files: {
      'intrinsic.json': createJsonSample({
        width: 8,
        height: 6,
        intrinsic_matrix: COLUMN_MAJOR_K,
        depth_scale: 1000,
        fps: 30,
      }),
      'scene/trajectory.log': '0 0 1\n1 0 0 0.5\n0 1 0 0\n0 0 1 0\n0 0 0 1\n',
    },
    auxiliaryFiles: { 'color/0.jpg': await encodeJpeg(), 'depth/0.png': await encodeScalarPng(RAW_DEPTH) },
    read: readSource,
  }),

  record3d: async () => ({
    path: '.',
    files: {
      'metadata.json': createJsonSample({
        w: 8,
        h: 6,
        K: COLUMN_MAJOR_K,
        fps: 60,
        poses: [[0, 0, 0, 1, 1, 2, 3]],
        frameTimestamps: [0],
      }),
      'depth/0.exr': encodeExr({ width: 8, height: 6, data: new Float32Array(48).fill(1.5) }),
    },
    auxiliaryFiles: { 'rgb/0.jpg': await encodeJpeg() },
    read: readSource,
  }),

  replica: async () => ({
    path: 'room0',
    files: {
      'cam_params.json': createJsonSample({ camera: { w: 8, h: 6, fx: 7, fy: 7, cx: 3.9, cy: 2.9, scale: 6553.5 } }),
      'room0/traj.txt': `${IDENTITY_MATRIX.join(' ')}\n`,
    },
    auxiliaryFiles: {
      'room0/results/frame0.jpg': await encodeJpeg(),
      'room0/results/depth0.png': await encodeScalarPng(RAW_DEPTH),
    },
    read: readSource,
  }),

  async sens() {
    const frame = {
      pose: IDENTITY_MATRIX,
      stampUs: 0,
      jpeg: await encodeJpeg(),
      units: new Uint8Array(RAW_DEPTH.data.buffer),
    };
    const intrinsic = [7, 0, 3.9, 0, 0, 7, 2.9, ...IDENTITY_MATRIX.slice(7)];
    const value = {
      ...CAMERA,
      intrinsic,
      colorExtrinsic: IDENTITY_MATRIX,
      depthExtrinsic: IDENTITY_MATRIX.with(3, 0.02),
      frames: [frame, frame],
    };
    return {
      path: 's.sens',
      files: {
        's.sens': { value, encode: encodeSens },
        's_2d-label.zip': { value: { 'label/0.png': await encodeScalarPng(LABELS) }, encode: encodeZip },
      },
      read: readSource,
    };
  },

  'raw-dump': () => ({
    path: '.',
    files: {
      'd-1.5-1.pgm': {
        value: ['P5', 640, 480, 65535],
        encode: (headerFields) => concatBytes(`${headerFields.join(' ')}\n`, Buffer.alloc(614_400, 2)),
      },
    },
    auxiliaryFiles: { 'r-1.5-1.ppm': concatBytes('P6 640 480 255\n', Buffer.alloc(921_600)) },
    read: readSource,
  }),
};
