import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { convertDepthToMeters } from '../../core/geometry/frame.js';
import { decodeColorImage, decodeScalarImage } from '../../core/io/images.js';
import { readPly } from '../../core/io/ply.js';
import { IDENTITY, createPose, createPoseFromRowMajor, rotateVector } from '../../core/geometry/pose.js';
import { readMatrix } from '../../core/io/text-table.js';
import { requireTestData } from '../../testing/support.js';
import { openDevice } from './device.js';
import { convertRgbaToRgb, RenderTargetReader } from './render-target.js';
import { Rasterizer } from './rasterizer.js';

/** Odd dimensions and an off-center principal point. */
const CAMERA = { width: 101, height: 75, fx: 90, fy: 80, cx: 47.3, cy: 39.6 };

/** The faces of the cube from -2 to 2, each a grid of 16 x 16 quads, labeled 1000 + 2 x axis + (1 if positive). */
function createCubeMesh() {
  const [positions, labels, triangles] = [[], [], []];
  for (let face = 0; face < 6; face++) {
    for (let i = 0; i < 17 * 17; i++) {
      const point = [(i % 17) / 4 - 2, Math.floor(i / 17) / 4 - 2].toSpliced(face >> 1, 0, face & 1 ? 2 : -2);
      if (i % 17 < 16 && i < 16 * 17) triangles.push(...[0, 1, 17, 18, 17, 1].map((step) => labels.length + step));
      positions.push(...point);
      labels.push(1000 + face);
    }
  }
  return {
    positionsM: new Float32Array(positions),
    labels: new Uint16Array(labels),
    triangles: new Uint32Array(triangles),
  };
}

/** A quad from -1 to 1 in x and y at z = 2 m, facing a camera at the origin. */
const SQUARE = {
  positionsM: new Float32Array([-1, -1, 2, 1, -1, 2, 1, 1, 2, -1, 1, 2]),
  triangles: new Uint32Array([0, 2, 1, 0, 3, 2]),
};

const createView = (mesh, worldFromCamera) => ({ parts: [{ mesh }], worldFromCamera });

describe('Rasterizer', () => {
  let device;
  before(async () => (device = await openDevice()));

  async function renderColor(rasterizer, view) {
    rasterizer.draw(view);
    return convertRgbaToRgb((await new RenderTargetReader(device, [rasterizer.color]).read())[0]);
  }

  it('matches the analytic ray-cast depth and label from any pose inside a cube', async () => {
    const [rasterizer, mesh] = [new Rasterizer(device, CAMERA), createCubeMesh()];
    const component = fc.integer({ min: -1500, max: 1500 }).map((value) => value / 1000);
    const property = fc.property(
      fc.tuple(component, component, component),
      fc.tuple(component, component, component),
      async (origin, axis) => {
        const pose = createPose(origin, [...axis, 0.5]);
        const { depth, labels } = await rasterizer.renderGroundTruth(createView(mesh, pose));
        depth.data.forEach((depthM, i) => {
          const ray = rotateVector(pose, [
            ((i % CAMERA.width) - CAMERA.cx) / CAMERA.fx,
            (Math.floor(i / CAMERA.width) - CAMERA.cy) / CAMERA.fy,
            1,
          ]);
          const hitsM = ray.map((step, k) => Math.abs((Math.sign(step || 1) * 2 - origin[k]) / step));
          const [firstM, secondM] = hitsM.toSorted((a, b) => a - b);
          assert.ok(Math.abs(depthM / firstM - 1) < 1e-3, `pixel ${i}: ${depthM} for ${firstM}`);
          const k = hitsM.indexOf(firstM);
          if (secondM - firstM > 0.005) assert.equal(labels.data[i], 1000 + 2 * k + (ray[k] > 0 ? 1 : 0));
        });
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  it('multiplies vertex colors by the indexed texture, correctly oriented, on a black background', async () => {
    const quadrants = [
      [255, 0, 0, 0],
      [0, 255, 0, 0],
      [0, 0, 255, 0],
      [255, 255, 255, 0],
    ];
    const image = Array.from({ length: 64 }, (_, i) => quadrants[((i >> 2) & 1) + 2 * (i >> 5)]).flat();
    const texturing = {
      sizePx: 8,
      texels: new Uint8Array([...image.map(() => 0), ...image]),
      coordinates: new Float32Array([0, 0, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1]),
    };
    const mesh = { ...SQUARE, colors: new Uint8Array(Array(4).fill([200, 100, 50]).flat()), texturing };
    const { data } = await renderColor(new Rasterizer(device, CAMERA), createView(mesh, IDENTITY));
    const getPixel = (u, v) => [...data.subarray(3 * (v * CAMERA.width + u)).subarray(0, 3)];
    assert.deepEqual(
      [getPixel(25, 20), getPixel(70, 20), getPixel(25, 60), getPixel(70, 60), getPixel(100, 74)],
      [
        [200, 0, 0],
        [0, 100, 0],
        [0, 0, 50],
        [200, 100, 50],
        [0, 0, 0],
      ],
    );
  });

  it('culls back faces only with cullBackFaces', async () => {
    const behind = createPose([0, 0, 4], [0, 1, 0, 0]);
    const renderCenterDepthM = async (cullBacks, pose) =>
      (await new Rasterizer(device, CAMERA, { cullBackFaces: cullBacks }).renderGroundTruth(createView(SQUARE, pose)))
        .depth.data[40 * CAMERA.width + 47];
    assert.deepEqual(
      [
        await renderCenterDepthM(true, IDENTITY),
        await renderCenterDepthM(false, behind),
        await renderCenterDepthM(true, behind),
      ],
      [2, 2, NaN],
    );
  });

  it('draws each instance at its pose, also after its mesh was evicted', async () => {
    const rasterizer = new Rasterizer(device, CAMERA);
    const parts = [-1.1, 1.1].map((x) => ({ mesh: SQUARE, worldFromMesh: createPose([x, 0, 2 + x], [0, 0, 0, 1]) }));
    for (const idlePasses of [0, 210]) {
      for (let pass = 0; pass < idlePasses; pass++) rasterizer.draw({ parts: [], worldFromCamera: IDENTITY });
      const { data } = (await rasterizer.renderGroundTruth({ parts, worldFromCamera: IDENTITY })).depth;
      assert.deepEqual(
        [30, 47, 65].map((u) => data[40 * CAMERA.width + u].toFixed(3)),
        ['2.900', 'NaN', '5.100'],
      );
    }
  });

  it('renders each row from the camera pose at its rolling-shutter readout time', async () => {
    const view = { ...createView(SQUARE, IDENTITY), worldFromLastRow: createPose([0.2, 0, 0], [0, 0, 0, 1]) };
    const { data } = (await new Rasterizer(device, { ...CAMERA, fx: 60, fy: 60 }).renderGroundTruth(view)).depth;
    for (const v of [12, 37, 66]) {
      const leftEdge = data.subarray(v * CAMERA.width).findIndex((depthM) => depthM > 0);
      assert.equal(leftEdge, Math.ceil(CAMERA.cx + 30 * (-1 - (0.2 * (v - 37)) / 37.5)));
    }
  });

  it("renders ScanNet's mesh to match the recorded depth and color", async function () {
    const getScanPath = (...parts) => requireTestData(this, 'scannet', 'scene0000_00', ...parts);
    const [[fx, , cx], [, fy, cy]] = await readMatrix(getScanPath('intrinsic', 'intrinsic_depth.txt'));
    const mesh = await readPly(getScanPath('scene0000_00_vh_clean_2.ply'));
    const rasterizer = new Rasterizer(device, { width: 640, height: 480, fx, fy, cx, cy });
    const pose = createPoseFromRowMajor((await readMatrix(getScanPath('pose', '2760.txt'))).flat());
    const computeMedianError = (rendered, recorded) => {
      const errors = Float32Array.from(rendered.data, (value, i) => Math.abs(value - recorded.data[i])).filter(
        Number.isFinite,
      );
      assert.ok(errors.length > 0.7 * recorded.data.length);
      return errors.sort()[errors.length >> 1];
    };
    const realDepth = convertDepthToMeters(await decodeScalarImage(getScanPath('depth', '2760.png')), 1000);
    assert.ok(computeMedianError((await rasterizer.renderGroundTruth(createView(mesh, pose))).depth, realDepth) < 0.03);
    assert.ok(
      computeMedianError(
        await renderColor(rasterizer, createView(mesh, pose)),
        await decodeColorImage(getScanPath('color', '2760.jpg')),
      ) < 25,
    );
  });
});
