import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { encodeScalarPng, toSharpImage } from '../../core/io/images.js';
import { transformPoint } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { readSceneInput } from '../../scoring/evaluation/inputs.js';
import { createWarningRecorder } from '../../testing/datasets.js';
import { encodeExr } from '../../testing/fuzz/writers.js';
import { createTempDirectory } from '../../testing/support.js';
import { openSource } from '../open.js';

const createDepth = (units, width = 32, height = 24) =>
  encodeScalarPng({ width, height, data: new Uint16Array(width * height).fill(units) });
const createColor = (value, width = 32, height = 24) =>
  toSharpImage({ width, height, data: new Uint8Array(3 * width * height).fill(value) })
    .png()
    .toBuffer();
const formatMatrix = (x, separator) => [`0 -1 0 ${x}`, '1 0 0 0', '0 0 1 0', '0 0 0 1'].join(separator);

/** Objects are written as JSON, and undefined values are omitted. */
async function createDirectory(files) {
  const directory = createTempDirectory();
  for (const [name, pending] of Object.entries(files)) {
    const content = await pending;
    if (content === undefined) continue;
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content.constructor === Object ? JSON.stringify(content) : content);
  }
  return directory;
}

const openFiles = async (files, { options = {}, reporter = SILENT_REPORTER, subpath = '.' } = {}) =>
  openSource(join(await createDirectory(files), subpath), options, reporter);
const assertRejected = (opening, message) => assert.rejects(opening, { name: 'UserError', message });

describe('Open3D recordings', () => {
  const calibration = { width: 32, height: 24, intrinsic_matrix: [30, 0, 0, 0, 31, 0, 15.5, 12, 1] };
  const createImages = (colorDirectory = 'color') => ({
    'depth/000000.png': createDepth(2000),
    'depth/000001.png': createDepth(4000),
    [`${colorDirectory}/000000.png`]: createColor(10),
    [`${colorDirectory}/000001.png`]: createColor(20),
  });

  for (const colorDirectory of ['color', 'image', 'rgb']) {
    it(`are read from ${colorDirectory}/, in millimeters at 30 Hz by default`, async () => {
      const source = await openFiles({ ...createImages(colorDirectory), 'camera_intrinsic.json': calibration });
      const { stampS, camera, depth, color } = await source.readFrame(1);
      assert.deepEqual(camera, { width: 32, height: 24, fx: 30, fy: 31, cx: 15.5, cy: 12 });
      assert.deepEqual([source.kind, stampS, depth.data[0], color.data[0]], ['Open3D recording', 1 / 30, 4, 20]);
    });
  }

  it('use the stated depth_scale and fps, and the poses of scene/trajectory.log', async () => {
    const source = await openFiles({
      ...createImages(),
      'intrinsic.json': { ...calibration, depth_scale: 4000, fps: 5 },
      'scene/trajectory.log': `0 0 1\n${formatMatrix(3, '\n')}\n1 1 2\n${formatMatrix(4, '\n')}\n`,
    });
    assert.equal((await source.readFrame(1)).depth.data[0], 1);
    assert.deepEqual(source.stampsS, [0, 0.2]);
    assert.deepEqual(
      source.poses.map(({ stampS, pose }) => [stampS, pose.translation[0]]),
      [
        [0, 3],
        [0.2, 4],
      ],
    );
  });

  it('pair images by natural order when their names have no frame number', async () => {
    const source = await openFiles({
      'intrinsic.json': calibration,
      'depth/9-100.png': createDepth(1000),
      'depth/10-133.png': createDepth(2000),
      'rgb/9-101.png': createColor(10),
      'rgb/10-135.png': createColor(20),
    });
    const { depth, color } = await source.readFrame(1);
    assert.deepEqual([depth.data[0], color.data[0]], [2, 20]);
  });

  /** Pixel values encode the frame index. */
  const createSequence = (depthIndices, colorIndices, getDepthName, getColorName = getDepthName) =>
    Object.fromEntries([
      ['intrinsic.json', calibration],
      ...depthIndices.map((index) => [`depth/${getDepthName(index)}.png`, createDepth(1000 * (index + 1))]),
      ...colorIndices.map((index) => [`color/${getColorName(index)}.png`, createColor(index + 1)]),
    ]);
  const formatStamp = (index, offsetS = 0) => (1700000000 + index / 30 + offsetS).toFixed(6);

  it('pair images of one frame when each directory lacks another image', async () => {
    for (const getNames of [
      [formatStamp],
      [(index) => `cam0_0000${index}`],
      [(index) => `d435_depth_${index}`, (index) => `d435_color_${index}`],
      [(index) => `depth_${formatStamp(index)}`, (index) => `color_${formatStamp(index)}`],
    ]) {
      const source = await openFiles(createSequence([0, 2, 3, 4, 5], [0, 1, 2, 3, 5], ...getNames));
      const readPair = (index) =>
        source.readFrame(index).then(
          ({ depth, color }) => `${depth.data[0]}/${color.data[0]}`,
          (error) => error.name,
        );
      assert.equal(
        (await Promise.all(source.stampsS.map((_, index) => readPair(index)))).join(' '),
        '1/1 UserError 3/3 4/4 UserError 6/6',
      );
    }
  });

  it('reject names that contradict the pairing by number or by order', async () => {
    await assertRejected(
      openFiles(createSequence([0, 1, 2], [0, 1, 2], String, (index) => index + 1)),
      /depth images numbered 0 to 2 and color images numbered 1 to 3, so the pairing is ambiguous/,
    );
    await assertRejected(
      openFiles(createSequence([0, 2, 3, 4, 5], [0, 1, 2, 3, 5], formatStamp, (index) => formatStamp(index, 0.004))),
      /timestamp does not match/,
    );
  });

  it('keep their poses when a frame is missing, whether numbered from 0 or from 1', async () => {
    const log = [0, 1, 2].map((index) => `${index} ${index} ${index + 1}\n${formatMatrix(index, '\n')}\n`).join('');
    for (const [indices, firstNumber] of [
      [[1, 2], 0],
      [[0, 2], 1],
    ]) {
      const source = await openFiles({
        ...createSequence(indices, indices, (index) => index + firstNumber),
        'trajectory.log': log,
      });
      assert.deepEqual(
        source.poses.map(({ pose }) => pose.translation[0]),
        indices,
      );
    }
  });

  it('report calibration that is missing or that contradicts the images', async () => {
    const openWith = (changes, settings) =>
      openFiles({ ...createImages(), 'intrinsic.json': { ...calibration, ...changes } }, settings);
    await assertRejected(openFiles(createImages('image')), /has no camera_intrinsic.json .* --intrinsics/);
    await assertRejected(
      openWith({ height: 18, intrinsic_matrix: [30, 0, 0, 0, 31, 0, 15.5, 9, 1] }),
      /32 x 18 images, .* 32 x 24.* --intrinsics/,
    );
    await assertRejected(openWith({ intrinsic_matrix: [30, 0, 15.5, 0, 31, 12, 0, 0, 1] }), /expected column-major/);
    const unregistered = { 'depth/0.png': createDepth(1), 'color/0.png': createColor(1, 64, 48) };
    await assertRejected(
      openFiles({ ...unregistered, 'intrinsic.json': calibration }),
      /64 x 48 .* 32 x 24.* registered/,
    );

    const reporter = createWarningRecorder();
    const doubled = { width: 64, height: 48, intrinsic_matrix: [60, 0, 0, 0, 60, 0, 31.5, 23.5, 1] };
    const { camera } = await openWith(doubled, { reporter });
    assert.deepEqual([camera.fx, camera.cx], [30, 15.5]);
    assert.match(reporter.warnings.join(), /scaled the intrinsics .* 64 x 48 .* 32 x 24/);
  });
});

describe('Record3D exports', () => {
  const createFiles = (changes) => ({
    'metadata.json': {
      ...{ w: 48, h: 64, K: [60, 0, 0, 0, 60, 0, 23.5, 31.5, 1], fps: 60 },
      ...{ poses: [[0, 0, 0, 1, 1, 2, 3]], frameTimestamps: [0.25], ...changes },
    },
    'rgb/0.png': createColor(10, 48, 64),
    'depth/0.exr': encodeExr({ width: 24, height: 32, data: Float32Array.from({ length: 768 }, (_, i) => i / 256) }),
  });

  it('return depth in meters from the top row down, with scaled intrinsics and poses in optical axes', async () => {
    const source = await openFiles(createFiles());
    const { stampS, camera, depth } = await source.readFrame(0);
    assert.deepEqual(camera, { width: 24, height: 32, fx: 30, fy: 30, cx: 11.5, cy: 15.5 });
    assert.deepEqual([stampS, depth.data[0], depth.data[1], depth.data[767]], [0.25, NaN, 1 / 256, 767 / 256]);
    // ARKit's identity pose looks along -z with y up.
    assert.deepEqual(transformPoint(source.poses[0].pose, [0, 1, 2]), [1, 1, 1]);
    assert.deepEqual(source.worldUp, [0, 1, 0]);
  });

  it('are rejected when metadata or depth is invalid', async () => {
    const files = createFiles();
    await assertRejected(openFiles({ ...files, 'depth/1.exr': files['depth/0.exr'] }), /1 poses, .* up to 1/);
    await assertRejected(
      openFiles(createFiles({ w: 64, h: 48, K: [60, 0, 0, 0, 60, 0, 31.5, 23.5, 1] })),
      /64 x 48 images, .* 24 x 32/,
    );
    await assertRejected(openFiles({ ...files, 'depth/0.exr': files['depth/0.exr'].subarray(0, -20) }), /0\.exr/);
    const oversized = encodeExr({ width: 4097, height: 1, data: new Float32Array(4097) });
    await assertRejected(openFiles({ ...files, 'depth/0.exr': oversized }), /at most 4096 pixels a side/);
  });

  it('name the supported export for an .r3d archive, also an extracted one', async () => {
    await assertRejected(openFiles({ 'scan.r3d': 'PK' }, { subpath: 'scan.r3d' }), /EXR \+ JPG/);
    await assertRejected(openFiles({ metadata: '{}', 'rgbd/0.depth': '' }), /EXR \+ JPG/);
  });
});

describe('Replica scenes', () => {
  const createFiles = () => ({
    'cam_params.json': { camera: { w: 32, h: 24, fx: 16, fy: 16, cx: 15.5, cy: 11.5, scale: 6553.5 } },
    'room0_mesh.ply': `ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n4 0 1 2 3\n`,
    'room0/traj.txt': [3, 4, 5].map((x) => formatMatrix(x, ' ')).join('\n'),
    'room0/results/depth000000.png': createDepth(1),
    'room0/results/depth000002.png': createDepth(13107),
    'room0/results/frame000000.png': createColor(10),
    'room0/results/frame000002.png': createColor(20),
  });

  it('take the camera and the mesh from the parent directory, and poses by frame number', async () => {
    const path = join(await createDirectory(createFiles()), 'room0');
    const source = await openSource(path, {}, SILENT_REPORTER);
    const { camera, depth, color } = await source.readFrame(1);
    assert.deepEqual([camera.fx, depth.data[0], color.data[0]], [16, 2, 20]);
    assert.deepEqual(
      source.poses.map(({ stampS, pose }) => [stampS, pose.translation[0]]),
      [
        [0, 3],
        [2 / 30, 5],
      ],
    );
    const { triangles, labels, posesPath } = await readSceneInput(path, SILENT_REPORTER);
    assert.deepEqual([[...triangles], labels, posesPath], [[0, 1, 2, 0, 2, 3], undefined, path]);
  });

  it('have no poses, with a warning, when traj.txt is too short', async () => {
    const reporter = createWarningRecorder();
    const files = { ...createFiles(), 'room0/traj.txt': formatMatrix(3, ' ') };
    assert.deepEqual((await openFiles(files, { reporter, subpath: 'room0' })).poses, []);
    assert.match(reporter.warnings.join(), /1 poses for 2 frames/);
  });
});
