import assert from 'node:assert/strict';
import { openDevice } from '../../compute/gpu/device.js';
import { Rasterizer } from '../../compute/gpu/rasterizer.js';
import { createPose } from '../../core/geometry/pose.js';
import { SimulatedSensor } from './sensor.js';

const CAMERA = { width: 160, height: 120, fx: 525, fy: 525, cx: 79.5, cy: 59.5 };
const GRAY_WALL = {
  positionsM: new Float32Array([-50, -50, 0, 50, -50, 0, 50, 50, 0, -50, 50, 0]),
  triangles: new Uint32Array([0, 2, 1, 0, 3, 2]),
  colors: new Uint8Array(12).fill(128),
};

/** Returns a view of the origin from `distanceM`, at `angleDeg` to the wall normal. */
function createWallView(distanceM, angleDeg = 0, mesh = GRAY_WALL) {
  const angle = (angleDeg * Math.PI) / 180;
  const worldFromCamera = createPose(
    [-distanceM * Math.sin(angle), 0, -distanceM * Math.cos(angle)],
    [0, Math.sin(angle / 2), 0, Math.cos(angle / 2)],
  );
  return { parts: [{ mesh }], worldFromCamera };
}

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const computeDeviation = (values, center) =>
  Math.sqrt(computeMean(Float64Array.from(values, (value) => (value - center) ** 2)));
const getValidFraction = ({ depth }) => depth.data.filter((value) => value > 0).length / depth.data.length;

describe('the simulated sensor', () => {
  let device, sensor;
  before(async () => {
    device = await openDevice();
    sensor = new SimulatedSensor(device, new Rasterizer(device, CAMERA));
  });

  it('has unbiased depth noise of 1.66 mm times the squared distance, quantized in disparity', async () => {
    for (const distanceM of [1, 2, 4]) {
      const { data } = (await sensor.captureFrame(createWallView(distanceM), 1)).depth;
      const expectedM = 0.00166 * distanceM ** 2;
      assert.ok(Math.abs(computeDeviation(data, distanceM) / expectedM - 1) < 0.05);
      assert.ok(Math.abs(computeMean(data) - distanceM) < 0.05 * expectedM);
      assert.ok(data.every((depthM) => Math.abs(348 / depthM - Math.round(348 / depthM)) < 1e-3));
    }
  });

  it('has color noise with a standard deviation of 1.5 levels', async () => {
    const { data } = (await sensor.captureFrame(createWallView(2), 1)).color;
    assert.ok(Math.abs(computeMean(data) - 128) < 0.1 && Math.abs(computeDeviation(data, 128) - 1.5) < 0.1);
  });

  it('generates reproducible noise that is uncorrelated between seeds', async () => {
    const [a, b, repeated] = await Promise.all([1, 2, 1].map((seed) => sensor.captureFrame(createWallView(2), seed)));
    assert.deepEqual(repeated, a);
    const covariance = computeMean(a.depth.data.map((value, i) => (value - 2) * (b.depth.data[i] - 2)));
    assert.ok(Math.abs(covariance) < 0.03 * computeDeviation(a.depth.data, 2) ** 2);
  });

  it('returns invalid depth out of range and at grazing angles', async () => {
    assert.equal(getValidFraction(await sensor.captureFrame(createWallView(0.3), 1)), 0);
    assert.equal(getValidFraction(await sensor.captureFrame(createWallView(9), 1)), 0);
    assert.equal(getValidFraction(await sensor.captureFrame(createWallView(2, 65), 1)), 1);
    const { depth } = await sensor.captureFrame(createWallView(2, 87), 1);
    assert.ok(depth.data.every((value, i) => i % CAMERA.width < 70 || value === 0));
    assert.ok(getValidFraction({ depth }) > 0.05);
  });

  const IDENTITY_ERROR_MODEL = { warp: [0, 0, 0, 0], range: [0, 0], gain: 1, blurPx: [0, 0] };

  it('warps and scales depth according to the error model', async () => {
    const { data } = (
      await sensor.captureFrame(createWallView(2), 1, {
        ...IDENTITY_ERROR_MODEL,
        warp: [0.01, 0, 0, 0],
        range: [0.004, -0.002],
      })
    ).depth;
    const [left, right] = [0, 1].map((half) => computeMean(data.filter((_, i) => Math.floor(i / 80) % 2 === half)));
    assert.ok(Math.abs(left - 1 / 0.498) < 0.001 && Math.abs(right - 1 / 0.508) < 0.001, `${left}, ${right}`);
  });

  it('has spatially correlated noise only with an error model', async () => {
    const [clean, withErrors] = await Promise.all(
      [undefined, IDENTITY_ERROR_MODEL].map((errorModel) => sensor.captureFrame(createWallView(2), 1, errorModel)),
    );
    const computeCorrelation = ({ depth: { data } }, lagPx) =>
      computeMean(data.slice(lagPx).map((value, i) => (value - 2) * (data[i] - 2))) / computeDeviation(data, 2) ** 2;
    assert.ok(
      computeCorrelation(clean, 2) < 0.05 &&
        computeCorrelation(withErrors, 2) > 0.25 &&
        computeCorrelation(withErrors, 30) < 0.1,
    );
    assert.ok(Math.abs(computeDeviation(withErrors.depth.data, 2) / computeDeviation(clean.depth.data, 2) - 1) < 0.2);
  });

  it('applies motion blur, gain and vignetting with an error model', async () => {
    const { data } = (await sensor.captureFrame(createWallView(2), 1, { ...IDENTITY_ERROR_MODEL, gain: 1.5 })).color;
    assert.ok(Math.abs(data[3 * (60 * 160 + 80)] - 192) < 4 && Math.abs(data[0] - 0.85 * 192) < 4);
    const leftHalf = { ...GRAY_WALL, positionsM: GRAY_WALL.positionsM.map((value, i) => (i % 3 ? value : value - 50)) };
    const blurred = (
      await sensor.captureFrame(createWallView(2, 0, leftHalf), 1, { ...IDENTITY_ERROR_MODEL, blurPx: [20, 0] })
    ).color.data;
    const row = Array.from({ length: 160 }, (_, x) => blurred[3 * (60 * 160 + x)]);
    const blurredCount = row.filter((value) => value > 20 && value < 100).length;
    assert.ok(blurredCount >= 5 && blurredCount <= 15, `${blurredCount}`);
  });

  it('invalidates depth only along discontinuities', async () => {
    const mesh = {
      positionsM: new Float32Array([...GRAY_WALL.positionsM, -1, -0.9, -1, 1, 0.9, -1, -1, 0.9, -1]),
      triangles: new Uint32Array([...GRAY_WALL.triangles, 4, 6, 5]),
    };
    const { depth } = await sensor.captureFrame(createWallView(2, 0, mesh), 1);
    const invalidPixels = [...depth.data.keys()].filter((i) => depth.data[i] === 0);
    assert.ok(invalidPixels.length > CAMERA.height);
    assert.ok(
      invalidPixels.every((i) => Math.abs(Math.floor(i / 160) - CAMERA.cy - 0.9 * ((i % 160) - CAMERA.cx)) < 2),
    );
  });
});
