import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { readNpy } from '../../core/io/npy.js';
import { IDENTITY, createPose, createPoseFromAxes } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { buildEnetGraph } from '../../networks/segmenter/enet.js';
import { computeMaxAbsError } from '../../networks/max-error.fixture.js';
import { getSyntheticTensor, createDeterministicNoise } from '../../networks/checkpoints/synthetic-weights.js';
import { transposeWeights } from '../../networks/checkpoints/tensors.js';
import { collectSyntheticTensors, encodeLegacyCheckpoint } from '../../networks/checkpoints/torch.fixture.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { labelScene, methodSettings } from '../methods.js';
import { JointNetwork } from './network.js';
import { downsampleView, subsampleViews } from './views.js';
import { getBlockKey, OccupancyVolume } from './volume.js';
import { maxPoolFeatures, WindowBuilder } from './window.js';

const CAMERA = { width: 640, height: 480, fx: 577.870605, fy: 577.870605, cx: 319.5, cy: 239.5 };

/** Returns a view from (`x`, `y`, 1) m that faces +y, toward a wall in the plane y = 0. */
function createView(x, y) {
  const frame = {
    stampS: 0,
    camera: CAMERA,
    depth: { ...CAMERA, data: new Float32Array(640 * 480).fill(-y) },
    color: { width: 4, height: 3, data: new Uint8Array(36).fill(128) },
  };
  return {
    worldFromCamera: createPoseFromAxes([1, 0, 0], [0, 0, -1], [0, 1, 0], [x, y, 1]),
    frame,
    read: async () => frame,
  };
}

/** Returns wall points at 2 cm spacing, from x = -0.3 m to 0.3 m and from z = 0 to `heightM`. */
const createWallPoints = (heightM) =>
  Float32Array.from(
    Array.from({ length: 31 * 50 * heightM }, (_, i) => [0.02 * (i % 31) - 0.3, 0, 0.02 * Math.floor(i / 31)]).flat(),
  );

describe('3DMV', () => {
  it("matches the reference implementation's logits for a window inside a larger input", async function () {
    const expected = (await readNpy(requireTestData(this, 'expected/3dmv_logits.npy'))).data;
    const [sideLength, offsetX, offsetY, voxelCount] = [34, 1, 2, 62 * 31 * 31];
    const geometry = createDeterministicNoise('occupancy', 2 * voxelCount);
    const occupancy = new Float32Array(62 * 2 * sideLength ** 2).fill(1);
    const voxels = Array.from({ length: voxelCount }, (_, i) => {
      const [z, column] = [
        Math.floor(i / 961),
        (offsetY + (Math.floor(i / 31) % 31)) * sideLength + offsetX + (i % 31),
      ];
      for (const channel of [0, 1])
        occupancy[(2 * z + channel) * sideLength ** 2 + column] = Number(geometry[channel * voxelCount + i] > 0);
      return z * sideLength ** 2 + column;
    });
    const network = await JointNetwork.open(getSyntheticTensor, 'cpu', 1);
    const logits = await network.computeLogits({
      sideLength,
      occupancy,
      voxels,
      features: transposeWeights(createDeterministicNoise('features', 128 * voxelCount), 128),
    });
    await network.close();
    const maxError = computeMaxAbsError(expected, logits.subarray((offsetY * 4 + offsetX) * expected.length));
    assert.ok(maxError < 1e-4, `max error ${maxError}`);
  });

  it("downsamples ScanNet's camera to the reference implementation's intrinsics", () => {
    const source = createView(0, -2);
    const { fx, fy, cx, cy } = downsampleView(source, source.frame).camera;
    assert.ok(computeMaxAbsError([fx, fy, cx, cy], [37.9228, 38.5247, 20, 15.5]) < 1e-4);
  });

  it('selects every 5th frame by default, and every keyframe', () => {
    const createViewsAlongX = (stepM) =>
      Array.from({ length: 11 }, (_, i) => ({ worldFromCamera: createPose([stepM * i, 0, 0], IDENTITY.rotation) }));
    assert.deepEqual(
      [
        subsampleViews(createViewsAlongX(0.05)).length,
        subsampleViews(createViewsAlongX(0.3)).length,
        subsampleViews(createViewsAlongX(0.3), 2).length,
      ],
      [3, 11, 6],
    );
  });

  it('max-pools features, with zeros from a view that does not observe the voxel', () => {
    const createFeatureImage = (...values) => Float32Array.from(values.flatMap((value) => Array(128).fill(value)));
    const { voxels, features } = maxPoolFeatures([
      { correspondences: [7, 0, 8, 1, 9, 2], features: createFeatureImage(-3, -1, 5) },
      { correspondences: [7, 0], features: createFeatureImage(-2) },
    ]);
    assert.deepEqual([voxels, features], [[7, 8, 9], createFeatureImage(-2, 0, 5)]);
  });

  it('encodes free, occupied and unobserved voxels, and back-projects each pixel onto the wall', async () => {
    const volume = new OccupancyVolume(createWallPoints(2), 0.05);
    // View 0 covers less of the window than view 1, and view 2 covers none of it.
    const views = [createView(0, -0.5), createView(0, -2), createView(9, -2)].map((source) =>
      downsampleView(source, source.frame),
    );
    const requestedViewIndices = [];
    const windows = new WindowBuilder(volume, views, 1, async (view) => {
      requestedViewIndices.push(views.indexOf(view));
      return new Float32Array(128 * 41 * 32).map((_, index) => index >> 7);
    });
    await windows.buildWindow(volume.blocks.get(getBlockKey(-1, 0)));
    const { sideLength, occupancy, voxels, features } = await windows.buildWindow(volume.blocks.get(getBlockKey(0, 0)));
    assert.deepEqual(requestedViewIndices, [1]);

    // The block is offset by 15 voxels in the window, and the grid starts one voxel below the floor.
    const getWindowLocation = (x, y, z) => [21 + z, (15 + y) * sideLength + 15 + x];
    const getOccupancyState = (y) =>
      [0, 1].map((channel) => occupancy[(2 * 21 + channel) * sideLength ** 2 + getWindowLocation(0, y, 0)[1]]);
    assert.deepEqual([-5, 0, 5].map(getOccupancyState), [
      [0, 1],
      [1, 1],
      [0, 0],
    ]);
    const getFeatureRow = (...voxel) =>
      voxels.indexOf(getWindowLocation(...voxel)[0] * sideLength ** 2 + getWindowLocation(...voxel)[1]);
    // 0.3 m right of the optical axis and 0.4 m above it, at a depth of 2 m: column 20 + 5.7, row 15.5 - 7.7.
    assert.equal(features[128 * getFeatureRow(6, 0, 8)], 8 * 41 + 26);
    assert.deepEqual([getFeatureRow(6, -2, 8), getFeatureRow(6, 2, 8)], [-1, -1]);
  });

  it('labels boundary columns using the three published checkpoint files, and warns of points above the window', async () => {
    const weights = createTempDirectory();
    const joint = await collectSyntheticTensors(async (checkpoint) =>
      (await JointNetwork.open(checkpoint, 'cpu', 1)).close(),
    );
    // These biases make each voxel's class a function of its z index.
    for (let z = 0; z < 62; z++) joint['classifier.3.bias'].data[42 * z + 1 + (z % 40)] = 1e30;
    const enet = Object.entries(await collectSyntheticTensors(buildEnetGraph));
    const fineTuned = enet
      .filter(([name]) => parseInt(name) >= 18)
      .map(([name, tensor]) => [name.replace(/\d+/, (n) => n - 18), tensor]);
    writeFileSync(join(weights, 'scannet5_model.pth'), encodeLegacyCheckpoint(joint));
    writeFileSync(
      join(weights, 'scannet5_model2dfixed.pth'),
      encodeLegacyCheckpoint(Object.fromEntries(enet.filter(([name]) => parseInt(name) < 18))),
    );
    writeFileSync(join(weights, 'scannet5_model2d.pth'), encodeLegacyCheckpoint(Object.fromEntries(fineTuned)));

    const positionsM = createWallPoints(4);
    const scene = { cloud: { ...allocateCloud(positionsM.length / 3), positionsM }, views: [createView(0, -2)] };
    const warnings = [];
    const settings = methodSettings.parse({ method: '3dmv', weights, device: 'cpu', voxelSize: 0.05 });
    const { labels, untrained } = await labelScene(scene, settings, {
      ...SILENT_REPORTER,
      warn: (text) => void warnings.push(text),
    });
    const getLayerIndex = (point) => 1 + Math.round(positionsM[3 * point + 2] / 0.05);
    assert.deepEqual(
      labels,
      labels.map((_, point) => (getLayerIndex(point) < 62 ? 1 + (getLayerIndex(point) % 40) : 0)),
    );
    assert.equal(untrained, false);
    assert.match(warnings.join(), /24 % of the points unlabeled/);
  });
});
