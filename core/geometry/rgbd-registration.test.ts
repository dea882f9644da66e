import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { Undistorter } from './distortion.js';
import { IDENTITY, invertPose, createPose, rotateVector } from './pose.js';
import { registerDepth, RgbdRegistration } from './rgbd-registration.js';

const CAMERA = { width: 160, height: 120, fx: 140, fy: 141, cx: 80.2, cy: 58.9 };

function renderDepth(camera, getRayDepth) {
  const { width, height, fx, fy, cx, cy } = camera;
  const getPixelDepth = (i) => getRayDepth([((i % width) - cx) / fx, (Math.floor(i / width) - cy) / fy, 1]);
  return { width, height, data: Float32Array.from({ length: width * height }, (_, i) => getPixelDepth(i)) };
}

describe('registerDepth', () => {
  it('reprojects a slanted plane into the target camera without holes', async () => {
    const createRangeArbitrary = (limit) => fc.double({ min: -limit, max: limit, noNaN: true });
    const property = fc.property(
      createRangeArbitrary(0.7),
      createRangeArbitrary(0.05),
      createRangeArbitrary(0.03),
      createRangeArbitrary(1),
      (slope, xM, rotation, zoom) => {
        const targetCamera = { ...CAMERA, fx: 260 + 60 * zoom, fy: 260 + 60 * zoom };
        const targetFromSource = createPose([xM, 0.01, 0], [rotation, -rotation, rotation, 1]);
        // The depth of the plane z + slope * x = 1 along a ray from `pose`.
        const createWallIntersector = (pose) => (ray) => {
          const [[x, , z], [x0, , z0]] = [rotateVector(pose, ray), pose.translation];
          return (1 - z0 - slope * x0) / (z + slope * x);
        };
        const actual = registerDepth(
          renderDepth(CAMERA, createWallIntersector(IDENTITY)),
          CAMERA,
          targetCamera,
          targetFromSource,
        ).data;
        const expected = renderDepth(targetCamera, createWallIntersector(invertPose(targetFromSource))).data;
        assert.ok(actual.every((z, i) => Math.abs(z - expected[i]) < 0.008 * z * z));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('keeps the occluding surface, and leaves disoccluded pixels invalid', () => {
    const post = renderDepth(CAMERA, ([x]) => (Math.abs(x) < 0.1 ? 1 : 4));
    for (const direction of [-1, 1]) {
      const { data } = registerDepth(post, CAMERA, CAMERA, { ...IDENTITY, translation: [0.1 * direction, 0, 0] });
      assert.deepEqual(
        [-20, -5, 5, 25, 31].map((u) => data[60 * 160 + 80 + direction * u]),
        [4, NaN, 1, 1, 4],
      );
    }
  });
});

describe('Undistorter', () => {
  // From OpenCV's projectPoints and fisheye.distortPoints, for the ray through pixel (130, 20).
  const CASES = [
    ['radial', [0.26, -0.95, -0.02, 0.03, 1.16], [133.625, 17.262]],
    ['radial', [0.5, -2.7, 0.01, -0.02, 1.5, 0.1, -2.5, 1.4], [132.398, 17.97]],
    ['fisheye', [-0.2, 0.3, -0.4, 0.9], [125.705, 23.355]],
  ];
  for (const [model, coefficients, [u, v]] of CASES) {
    it(`samples the raw pixel given by OpenCV's ${model} model with ${coefficients.length} coefficients`, () => {
      const undistorter = new Undistorter({ ...CAMERA, distortion: { model, coefficients } });
      const { width, height } = CAMERA;
      const data = Float32Array.from({ length: width * height }, (_, i) => i);
      assert.equal(
        undistorter.undistortDepth({ width, height, data }).data[20 * width + 130],
        Math.round(v) * width + Math.round(u),
      );
      const ramps = Uint8Array.from(
        [...data].flatMap((i) => [16 * ((i % width) - Math.floor(u)), 16 * (Math.floor(i / width) - Math.floor(v)), 9]),
      );
      const actual = undistorter.undistortColor({ width, height, data: ramps }).data.subarray(3 * (20 * width + 130));
      assert.deepEqual([...actual.subarray(0, 3)], [Math.round(16 * (u % 1)), Math.round(16 * (v % 1)), 9]);
    });
  }
});

describe('RgbdRegistration', () => {
  it('returns already registered images without copying, at any color resolution', () => {
    const color = { width: 320, height: 240, fx: 280, fy: 282, cx: 160.9, cy: 118.3 };
    const registration = new RgbdRegistration({ color, depth: CAMERA, colorFromDepth: IDENTITY });
    const images = [{ width: 320, height: 240, data: new Uint8Array(3 * 320 * 240) }, renderDepth(CAMERA, () => 1)];
    assert.equal(registration.alignColor(images[0]), images[0]);
    assert.equal(registration.alignDepth(images[1]), images[1]);
  });

  it('crops color with a wider field of view than a coincident depth camera', () => {
    const depth = { width: 2, height: 1, fx: 10, fy: 10, cx: 0.5, cy: 0 };
    const registration = new RgbdRegistration({
      color: { ...depth, width: 8, height: 5, cx: 3.5, cy: 2 },
      depth,
      colorFromDepth: IDENTITY,
    });
    const data = Uint8Array.from({ length: 120 }, (_, i) => Math.floor(i / 3));
    assert.deepEqual([...registration.alignColor({ width: 8, height: 5, data }).data], [19, 19, 19, 20, 20, 20]);
  });
});
