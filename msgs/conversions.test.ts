import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { LABEL_SETS, createLabelPalette } from '../core/labels/labels.js';
import { IDENTITY } from '../core/geometry/pose.js';
import { fromCameraInfo, toCameraInfo, toFrustumMarker } from './cameras.js';
import { fromPointCloud, toPointCloud } from './clouds.js';
import { fromColorMessage, fromDepthMessage, toColorMessage, toDepthMessage } from './images.js';
import { fromOdometry, fromPath, fromTransform, toOdometry, toPath, toTransform } from './poses.js';
import { fromTime, toHeader, toTime } from './stamps.js';
import { CameraInfo, Odometry, Path, TFMessage } from './standard.js';

const header = toHeader(2.5, 'map');
const encodeAndDecode = (type, message) => type.decode(type.encode(message));

describe('stamps', () => {
  it('keep the digits of a stamp written in microseconds', async () => {
    const seconds = fc.oneof(fc.nat(100), fc.nat(2 ** 31 - 1));
    const property = fc.property(seconds, fc.nat(999_999), (sec, microseconds) => {
      const stampS = Number(`${sec}.${String(microseconds).padStart(6, '0')}`);
      assert.deepEqual(toTime(stampS), { sec, nanosec: 1000 * microseconds });
      assert.equal(fromTime(toTime(stampS)), stampS);
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  it('round other stamps to the nanosecond', () => {
    assert.deepEqual(toTime(1 / 30), { sec: 0, nanosec: 33_333_333 });
    assert.deepEqual(toTime(0.9999999999), { sec: 1, nanosec: 0 });
    assert.deepEqual(toTime(-0.25), { sec: -1, nanosec: 750_000_000 });
  });
});

describe('pose messages', () => {
  it('round-trip a pose and its stamp', () => {
    const stamped = { stampS: 2.5, pose: { translation: [1, 2, 3], rotation: [0, 0.6, 0, 0.8] } };
    const odometry = encodeAndDecode(Odometry, toOdometry(header, 'camera', stamped.pose));
    assert.deepEqual(odometry.pose.pose, {
      position: { x: 1, y: 2, z: 3 },
      orientation: { x: 0, y: 0.6, z: 0, w: 0.8 },
    });
    assert.deepEqual(fromOdometry(odometry), stamped);
    assert.deepEqual(fromPath(encodeAndDecode(Path, toPath(toHeader(9, 'map'), [stamped]))), [stamped]);
    const { transforms } = encodeAndDecode(TFMessage, { transforms: [toTransform(header, 'odom', stamped.pose)] });
    assert.deepEqual(transforms.map(fromTransform), [stamped]);
  });
});

describe('camera messages', () => {
  const camera = { width: 640, height: 480, fx: 500, fy: 400, cx: 319.5, cy: 239.5 };
  const info = toCameraInfo(header, camera);

  it('round-trip the intrinsics', () => {
    assert.deepEqual([...info.k], [500, 0, 319.5, 0, 400, 239.5, 0, 0, 1]);
    assert.deepEqual(fromCameraInfo(encodeAndDecode(CameraInfo, info)), camera);
  });

  it('apply the region of interest, then binning', () => {
    const roi = { x_offset: 120, y_offset: 40, width: 400, height: 400 };
    const expected = { width: 200, height: 100, fx: 250, fy: 100, cx: 99.5, cy: 49.5 };
    assert.deepEqual(fromCameraInfo({ ...info, roi, binning_x: 2, binning_y: 4 }), expected);
  });

  it('reject an uncalibrated camera', () => {
    assert.throws(() => fromCameraInfo({ ...info, k: new Float64Array(9) }), /UserError.*not calibrated/);
    const normalizedK = Float64Array.of(0.8, 0, 0.5, 0, 1.1, 0.5, 0, 0, 1);
    for (const invalidFields of [{ k: normalizedK }, { width: 2 ** 31 }, { height: 1 }])
      assert.throws(() => fromCameraInfo({ ...info, ...invalidFields }), /UserError.*not calibrated/);
    assert.throws(() => fromCameraInfo({ ...info, binning_x: 1000 }), /UserError.*leave 0 x 480 of its 640 x 480/);
  });

  it('draw a frustum through the corner pixels', () => {
    const corners = toFrustumMarker(header, camera, IDENTITY).points.filter(({ z }) => z > 0);
    const pixels = corners.map(
      ({ x, y, z }) => `${Math.round((500 * x) / z + 319.5)} ${Math.round((400 * y) / z + 239.5)}`,
    );
    assert.deepEqual(new Set(pixels), new Set(['0 0', '639 0', '639 479', '0 479']));
  });
});

describe('image messages', () => {
  /** One pixel wide, so that each row of `rows` is a pixel and its padding. */
  const createColumnImage = (encoding, rows, overrides = {}) => ({
    header,
    width: 1,
    height: rows.length,
    encoding,
    is_bigendian: 0,
    step: rows[0].length / 2,
    data: new Uint8Array(Buffer.from(rows.join(''), 'hex')),
    ...overrides,
  });

  it('decode every color encoding, with and without row padding', () => {
    for (const [encoding, ...rows] of [
      ['rgb8', '010203ff', '040506ff'],
      ['bgr8', '030201', '060504'],
      ['rgba8', '010203ff', '040506ff'],
      ['bgra8', '030201ffeeee', '060504ffeeee'],
    ]) {
      assert.deepEqual([...fromColorMessage(createColumnImage(encoding, rows)).data], [1, 2, 3, 4, 5, 6], encoding);
    }
    assert.deepEqual([...fromColorMessage(createColumnImage('mono8', ['07ff', '08ff'])).data], [7, 7, 7, 8, 8, 8]);
  });

  it('read YUV as OpenCV does, and a Bayer cell as one pixel', () => {
    const readMessage = (encoding, height, ...bytes) => [
      ...fromColorMessage({ width: 2, height, encoding, step: 4 / height, data: Uint8Array.from(bytes) }).data,
    ];
    for (const actual of [readMessage('uyvy', 1, 90, 81, 240, 145), readMessage('yuv422_yuy2', 1, 81, 90, 145, 240)]) {
      assert.ok(
        [254, 0, 0, 255, 74, 73].every((value, i) => Math.abs(actual[i] - value) <= 1),
        String(actual),
      );
    }
    assert.deepEqual(readMessage('bayer_grbg8', 2, 10, 200, 90, 20), [200, 15, 90]);
  });

  it('read depth in either byte order, padded or unaligned', () => {
    const misalignData = (message) => ({ ...message, data: Uint8Array.of(0, ...message.data).subarray(1) });
    for (const message of [
      createColumnImage('16UC1', ['dc05', '0000']),
      createColumnImage('mono16', ['05dcff', '0000ff'], { is_bigendian: 1 }),
      createColumnImage('32FC1', ['0000c03fff', '0000c07fff']),
      createColumnImage('32FC1', ['3fc00000', '7fc00000'], { is_bigendian: 1 }),
      misalignData(createColumnImage('32FC1', ['0000c03f', '0000c07f'])),
      misalignData(createColumnImage('16UC1', ['dc05', 'ffff'])),
    ]) {
      const before = [...message.data];
      assert.deepEqual([...fromDepthMessage(message).data], [1.5, NaN]);
      assert.deepEqual([...message.data], before);
    }
  });

  it('copy neither rgb8 nor 32FC1', () => {
    const color = { width: 1, height: 1, data: Uint8Array.of(1, 2, 3) };
    assert.equal(fromColorMessage(toColorMessage(header, color)).data, color.data);
    const depth = { width: 2, height: 1, data: Float32Array.of(9, 1, 2).subarray(1) };
    const decoded = fromDepthMessage(toDepthMessage(header, depth));
    assert.deepEqual(decoded, depth);
    assert.equal(decoded.data.buffer, depth.data.buffer);
  });

  it('reject an unknown encoding and inconsistent sizes, naming the cause', () => {
    assert.throws(
      () => fromColorMessage(createColumnImage('16UC1', ['0000'])),
      /UserError.*color.*"16UC1".*rgb8, bgr8/,
    );
    assert.throws(() => fromDepthMessage(createColumnImage('rgb8', ['000000'])), /UserError.*depth.*"rgb8".*32FC1/);
    for (const invalidFields of [{ height: 2 }, { width: 2 }, { width: 0 }, { step: 2 }]) {
      assert.throws(
        () => fromColorMessage(createColumnImage('rgb8', ['010203'], invalidFields)),
        /UserError.*sizes do not agree/,
      );
    }
  });
});

describe('cloud messages', () => {
  const palette = createLabelPalette(LABEL_SETS.nyu40);
  const labeled = { positionsM: Float32Array.of(1, 2, 3, 4, 5, 6), labels: Uint16Array.of(2, 900) };

  it('store the observed color and the label color as the bytes B, G, R', () => {
    const map = { ...labeled, colors: Uint8Array.of(10, 20, 30, 0, 0, 0), confidences: Float32Array.of(0.75, 0) };
    const { data, fields, point_step } = toPointCloud(header, map, palette);
    const getFieldBytes = (name, point) =>
      Buffer.from(data).subarray(point * point_step + fields.find((field) => field.name === name).offset);
    assert.deepEqual([...getFieldBytes('rgb', 0).subarray(0, 3)], [30, 20, 10]);
    assert.deepEqual([...getFieldBytes('label_rgb', 0).subarray(0, 3)], [138, 223, 152]);
    assert.deepEqual([...getFieldBytes('label_rgb', 1).subarray(0, 3)], [90, 90, 90]);
    assert.equal(getFieldBytes('confidence', 0).readFloatLE(), 0.75);
  });

  it('round-trip a labeled cloud and an empty cloud', () => {
    for (const cloud of [labeled, { positionsM: new Float32Array(), labels: new Uint16Array() }]) {
      assert.deepEqual(fromPointCloud(toPointCloud(header, cloud, palette)), cloud);
    }
  });

  it('decode an external organized, padded cloud with a label of any type and byte order', () => {
    const types = ['Int8', 'Uint8', 'Int16', 'Uint16', 'Int32', 'Uint32', 'Float32', 'Float64'];
    for (const [index, type] of types.entries()) {
      for (const is_bigendian of [false, true]) {
        const view = new DataView(new ArrayBuffer(3 * 40));
        const ids = [7, 8, type.startsWith('U') ? 0 : -1];
        for (const [row, x] of [1, NaN, 3].entries()) {
          view[`set${type}`](40 * row + 1, ids[row], !is_bigendian);
          [x, 0.5, -2].forEach((value, axis) => view.setFloat64(40 * row + 9 + 8 * axis, value, !is_bigendian));
        }
        const fields = [
          { name: 'label', offset: 1, datatype: index + 1 },
          ...['x', 'y', 'z'].map((name, axis) => ({ name, offset: 9 + 8 * axis, datatype: 8 })),
        ];
        const data = new Uint8Array(view.buffer);
        assert.deepEqual(
          fromPointCloud({ width: 1, height: 3, point_step: 33, row_step: 40, fields, is_bigendian, data }),
          {
            positionsM: Float32Array.of(1, 0.5, -2, 3, 0.5, -2),
            labels: Uint16Array.of(7, 0),
          },
        );
      }
    }
  });

  it('reject a missing field and inconsistent sizes, naming the cause', () => {
    const message = toPointCloud(header, labeled, palette);
    const readMessage = (changes) => () => fromPointCloud({ ...message, ...changes });
    assert.throws(readMessage({ fields: message.fields.slice(0, 3) }), /UserError.*no field label; it has: x y z/);
    assert.throws(readMessage({ width: 2 ** 32 - 1 }), /UserError.*sizes do not agree/);
    assert.throws(readMessage({ point_step: 0 }), /UserError.*field x/);
  });
});
