import assert from 'node:assert/strict';
import { join } from 'node:path';
import { openDevice } from '../../compute/gpu/device.js';
import { resizeCamera } from '../../core/geometry/camera.js';
import { LABEL_SETS } from '../../core/labels/labels.js';
import { CANDIDATES_PER_PIXEL, packCandidate, createSegmentationFromLabels } from '../../core/labels/segmentation.js';
import { createTempDirectory } from '../../testing/support.js';
import { createCameraPose, getPoints, renderFrame, VGA_CAMERA } from '../box-room.fixture.js';
import { SurfelMapper } from '../mapper.js';
import { readMapScene } from '../storage/map-scene.js';

const [WALL, CABINET, DOOR, PERSON] = [1, 3, 8, 31];
const camera = resizeCamera(VGA_CAMERA, 80, 60);
/** Camera pose facing the wall at x = 2.2 m. */
const createPoseFacingWall = (distanceM, yM = 0) => createCameraPose([2.2 - distanceM, yM, 1.25], 0, 0);

describe('label fusion', () => {
  let device, mapper, segmentation, stampS;
  before(async () => (device = await openDevice()));
  afterEach(() => mapper.close());
  function createMapper(fusion) {
    const labelSet = LABEL_SETS.nyu40;
    const labeling = { every: 1, segmenter: { labelSet, segment: async () => segmentation } };
    mapper = new SurfelMapper(device, {
      poses: 'given',
      maxDepthM: 5,
      labelSet,
      lockstep: true,
      segmentation: labeling,
      fusion,
    });
    stampS = 0;
  }

  /** Fuses `count` views with pose jitter. `label` may be a function of the pixel; -1 means no prediction. */
  async function fuseViews(pose, count, label, probability = 0.9, secondCandidate = 0) {
    const data = new Uint16Array(80 * 60).map(
      (_, index) => label.call?.(null, index % 80, Math.floor(index / 80)) ?? label,
    );
    segmentation = createSegmentationFromLabels({ ...camera, data }, probability);
    data.forEach((id, index) =>
      segmentation.data.fill(
        id === 65535 ? 0 : secondCandidate,
        CANDIDATES_PER_PIXEL * index + Number(id !== 65535),
        CANDIDATES_PER_PIXEL * index + 2,
      ),
    );
    for (let index = 0; index < count; index++) {
      const jitteredPose = {
        ...pose,
        translation: pose.translation.map((m, axis) => m + 0.005 * Math.sin(index + axis)),
      };
      await mapper.processFrame(renderFrame(jitteredPose, stampS++, { camera, blocks: [] }), jitteredPose);
    }
    await mapper.flush();
  }

  /** Fraction of the surfels at the center of the wall that have `label`. */
  async function getLabelFraction(label) {
    const cloud = await mapper.readCloud();
    const isCentral = ([x, y, z]) => x > 2.1 && Math.hypot(y, z - 1.25) < 0.3;
    const labels = getPoints(cloud).flatMap((point, index) => (isCentral(point) ? [cloud.labels[index]] : []));
    return labels.filter((id) => id === label).length / labels.length;
  }

  for (const [fusion, outcome, label] of [
    ['smoothed', 'does not let', WALL],
    ['mean', 'without weights, lets', CABINET],
  ]) {
    it(`${outcome} 100 near-identical views outweigh one better view`, async () => {
      createMapper(fusion);
      await fuseViews(createPoseFacingWall(2.5), 1, WALL);
      await fuseViews(createPoseFacingWall(3.8), 100, CABINET);
      assert.ok((await getLabelFraction(label)) > 0.99);
    });
  }

  it('weights one confident view above three uncertain ones, and the image center above the border', async () => {
    createMapper('weighted');
    await fuseViews(createPoseFacingWall(2.5), 1, WALL);
    for (const yM of [-0.2, 0.1, 0.2]) await fuseViews(createPoseFacingWall(2.5, yM), 1, CABINET, 0.5);
    for (const yM of [-1.4, 1.4]) await fuseViews(createPoseFacingWall(2.5, yM), 1, CABINET);
    assert.ok((await getLabelFraction(WALL)) > 0.9);
  });

  it('lets "none of the classes" observations override a misclassification', async () => {
    createMapper();
    await fuseViews(createPoseFacingWall(2.5), 1, DOOR);
    for (const yM of [-0.2, 0.2]) await fuseViews(createPoseFacingWall(2.5, yM), 1, 0);
    assert.equal(await getLabelFraction(0), 1);
  });

  it('follows a label change and its reversal under a stationary camera', async () => {
    createMapper();
    for (let step = 0; step < 12; step++) await fuseViews(createPoseFacingWall(2.5, 0.1 * step - 0.6), 1, WALL);
    await fuseViews(createPoseFacingWall(2.5), 20, WALL);
    for (const label of [DOOR, WALL]) {
      await fuseViews(createPoseFacingWall(2.5), 1, label);
      assert.ok((await getLabelFraction(label)) < 0.01);
      await fuseViews(createPoseFacingWall(2.5), 10, label);
      assert.ok((await getLabelFraction(label)) > 0.99);
    }
  });

  it('suppresses a person standing in front of a stationary camera', async () => {
    createMapper();
    await fuseViews(createPoseFacingWall(2.5), 5, WALL);
    const count = (await mapper.readCloud()).labels.length;
    await fuseViews(createPoseFacingWall(2.5), 8, (x) => (x < 40 ? PERSON : WALL));
    assert.ok(Math.abs((await mapper.readCloud()).labels.length / count - 0.5) < 0.05);
  });

  describe('CRF regularization', () => {
    const getLabelWithOutlierPatch = (x, y) => (Math.abs(x - 40) < 4 && Math.abs(y - 30) < 4 ? CABINET : WALL);

    it('corrects a low-confidence outlier patch, identically in the cloud and in the saved map', async () => {
      createMapper('weighted');
      await fuseViews(createPoseFacingWall(2.5), 1, getLabelWithOutlierPatch, 0.5, packCandidate(WALL, 0.2));
      assert.ok((await getLabelFraction(CABINET)) > 0.2);
      await mapper.close();
      createMapper();
      await fuseViews(createPoseFacingWall(2.5), 1, getLabelWithOutlierPatch, 0.5, packCandidate(WALL, 0.2));
      assert.ok((await getLabelFraction(CABINET)) < 0.02);
      const path = join(createTempDirectory(), 'map.semfuse');
      const writer = mapper.createWriter(path);
      await writer.write(await writer.takeSnapshot(mapper.graph, mapper.map));
      assert.deepEqual((await readMapScene(device, path)).cloud, await mapper.readCloud());
    });

    it('preserves a high-confidence patch', async () => {
      createMapper();
      await fuseViews(createPoseFacingWall(2.5), 1, getLabelWithOutlierPatch);
      assert.ok((await getLabelFraction(CABINET)) > 0.2);
    });

    it('does not propagate a class over surfels observed as "none of the classes"', async () => {
      createMapper();
      await fuseViews(createPoseFacingWall(2.5), 1, (x) => (x < 20 ? DOOR : 0));
      const { labels, confidences } = await mapper.readCloud();
      assert.ok(Math.abs(labels.filter(Boolean).length / labels.length - 0.25) < 0.03);
      assert.ok(labels.every((label, index) => label === DOOR || (label === 0 && confidences[index] === 0)));
    });

    it('labels unobserved surfels, and does not propagate farther on repeated passes', async () => {
      createMapper();
      const counts = [];
      for (let iteration = 0; iteration < 8; iteration++) {
        await fuseViews(createPoseFacingWall(3.8), 1, (x, y) =>
          Math.abs(x - 40) < 3 && Math.abs(y - 30) < 3 ? DOOR : -1,
        );
        counts.push((await mapper.readCloud()).labels.filter(Boolean).length);
      }
      assert.ok(counts[0] > 10 * 25);
      assert.ok(counts[7] < 1.1 * counts[0] && counts[7] < 0.7 * 80 * 60, String(counts));
    });
  });
});
