import assert from 'node:assert/strict';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { transformPoints } from '../../core/geometry/pose.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { getArgmaxLabels, createSegmentationFromLabels } from '../../core/labels/segmentation.js';
import { CABINET, createCameraPose, renderFrame, createGroundTruthSegmenter } from '../../mapping/box-room.fixture.js';
import { flipHorizontally } from './label.js';
import { refineLabels } from './refine.js';

const POSES = [-0.9, -0.3, 0.3, 0.9].map((y) => createCameraPose([-0.5, y, 1.3], -0.2 * y));
const createView = (pose) => ({ worldFromCamera: pose, read: async () => renderFrame(pose, 0) });

/** Returns the points visible from `poses`, with their ground-truth labels and the box room's normals. */
async function createCloud(poses) {
  const [positions, groundTruth] = [[], []];
  for (const pose of poses) {
    const { camera, depth, color } = renderFrame(pose, 0);
    const points = [...depth.data].flatMap((z, index) => [
      (((index % camera.width) - camera.cx) * z) / camera.fx,
      ((Math.floor(index / camera.width) - camera.cy) * z) / camera.fy,
      z,
    ]);
    positions.push([...transformPoints(pose, Float32Array.from(points))]);
    groundTruth.push([...getArgmaxLabels(await createGroundTruthSegmenter().segment(color)).data]);
  }
  const cloud = { ...allocateCloud(groundTruth.flat().length), positionsM: Float32Array.from(positions.flat()) };
  groundTruth.flat().forEach((label, point) => {
    cloud.colors.fill(label === CABINET.label ? 60 : 200, 3 * point, 3 * point + 3);
    cloud.normals.set(label === 2 ? [0, 0, 1] : [-1, 0, 0], 3 * point);
  });
  return { cloud, groundTruth: groundTruth.flat() };
}

/** Predicts the ground truth, except that a fraction `errorRate` of the 8 x 8 pixel blocks is labeled "bed". */
function createNoisyPredictor(errorRate) {
  const random = createSeededRandom(2);
  const predictor = {
    labelSet: LABEL_SETS.scannet20,
    callCount: 0,
    async predict(color) {
      predictor.callCount++;
      const labels = getArgmaxLabels(await createGroundTruthSegmenter().segment(color));
      const mislabeled = Array.from({ length: labels.data.length }, () => random() < errorRate);
      const data = labels.data.map((id, index) =>
        mislabeled[((index % labels.width) >> 3) + 32 * ((index / labels.width) >> 3)] ? 4 : id,
      );
      return [createSegmentationFromLabels({ ...labels, data }, 0.8)];
    },
  };
  return predictor;
}

describe('refine', () => {
  it('recovers the ground truth from predictions with 25 % errors', async () => {
    const { cloud, groundTruth } = await createCloud(POSES);
    const { labels, confidences } = await refineLabels(
      { cloud, views: POSES.map(createView) },
      createNoisyPredictor(0.25),
      SILENT_REPORTER,
    );
    for (const id of [1, 2, CABINET.label]) {
      const actual = labels.filter((_, point) => groundTruth[point] === id);
      const accuracy = actual.filter((label) => label === id).length / actual.length;
      assert.ok(accuracy > 0.97, `class ${id}: ${accuracy}`);
    }
    assert.ok(confidences.every((p) => p >= 0 && p <= 1));
  });

  it('leaves points predicted as class 0 unlabeled, without a warning', async () => {
    const { cloud, groundTruth } = await createCloud(POSES);
    const segmenter = createGroundTruthSegmenter({ change: (id) => (id === CABINET.label ? id : 0) });
    const predictor = { labelSet: LABEL_SETS.scannet20, predict: async (color) => [await segmenter.segment(color)] };
    const { labels } = await refineLabels({ cloud, views: POSES.map(createView) }, predictor, {
      ...SILENT_REPORTER,
      warn: assert.fail,
    });
    const mislabeled = labels.filter(
      (label, point) => label !== (groundTruth[point] === CABINET.label ? CABINET.label : 0),
    );
    assert.ok(mislabeled.length < 0.02 * labels.length);
  });

  it('skips duplicate views, and warns of unobserved points that stay unlabeled', async () => {
    const { cloud } = await createCloud([POSES[0]]);
    const half = cloud.labels.length / 2;
    for (let point = 0; point < half; point++) cloud.positionsM[3 * point] += 20;
    const [predictor, warnings] = [createNoisyPredictor(0), []];
    const views = [0, 1, 0, 0, 1].map((index) => createView(POSES[index]));
    const { labels } = await refineLabels({ cloud, views }, predictor, {
      ...SILENT_REPORTER,
      warn: (text) => warnings.push(text),
    });
    assert.equal(predictor.callCount, 2);
    assert.ok(labels.every((label, point) => (label === 0) === point < half));
    assert.match(warnings.join(), /left 50 % of the points unlabeled/);
  });

  it('flips a multi-channel image horizontally without modifying the input', () => {
    const image = { width: 2, height: 2, data: Buffer.of(1, 2, 3, 4, 5, 6, 7, 8) };
    assert.deepEqual([...flipHorizontally(image).data], [3, 4, 1, 2, 7, 8, 5, 6]);
    assert.deepEqual([...image.data], [1, 2, 3, 4, 5, 6, 7, 8]);
  });
});
