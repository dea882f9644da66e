import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { decodeColorImage, decodeScalarImage } from '../../core/io/images.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { PixelClassifier } from './classifier.js';
import { sampleLabels } from './sample-labels.js';
import { openSegmentationNetwork } from './open-network.js';
import { isOrphanedModelFile, readDinov2Model, writeDinov2Model } from './model.js';

// Each fixture was trained on NYUv2's first two training images, by the release that introduced its version.
const getStoredModelPath = (version) =>
  join(fileURLToPath(new URL('../../../networks/segmenter/test-models', import.meta.url)), `version-${version}`);

describe('a trained model directory', () => {
  let directory;
  const editManifest = (edit) =>
    writeFileSync(join(directory, 'model.json'), edit(readFileSync(join(directory, 'model.json'), 'utf8')));
  const setFields = (fields) => () => editManifest((text) => JSON.stringify({ ...JSON.parse(text), ...fields }));
  beforeEach(() => cpSync(getStoredModelPath(1), (directory = createTempDirectory()), { recursive: true }));

  for (const [version, wallId, classCount] of [
    [1, 1, 40],
    [2, 7, 3],
  ]) {
    // prettier-ignore
    it(`of version ${version} segments the wall with IoU above 0.7`, async function () {
      const color = await decodeColorImage(requireTestData(this, 'nyuv2/train/rgb/0003.jpg'));
      const groundTruth = (await decodeScalarImage(requireTestData(this, 'nyuv2/train/label40/0003.png'))).data;
      const network = await openSegmentationNetwork({ model: getStoredModelPath(version), device: 'cpu' }, SILENT_REPORTER);
      const classifier = new PixelClassifier(network);
      const { data } = sampleLabels(await classifier.classify(await network.computeScores(color)), 640, 480);
      await Promise.all([network.close(), classifier.close()]);
      assert.equal(network.labelSet.classes.length, classCount);
      assert.equal(network.labelSet.classes.find(({ id }) => id === wallId).name, 'wall');
      const countPixels = (predicate) => groundTruth.filter((id, i) => id > 0 && predicate(id === 1, data[i] === wallId)).length;
      const iou = countPixels((a, b) => a && b) / countPixels((a, b) => a || b);
      assert.ok(iou > 0.7, `IoU ${iou}`);
    });
  }

  it('round-trips, including with a byte order mark and CRLF line endings', async () => {
    const model = await readDinov2Model(getStoredModelPath(2));
    await writeDinov2Model(directory, model, null);
    editManifest((text) => `\ufeff${text.replaceAll('\n', '\r\n')}`);
    assert.deepEqual(await readDinov2Model(directory), model);
    assert.equal(readdirSync(directory).length, 2);
  });

  it('keeps the previous model intact if either write fails', async () => {
    const [previousModel, newModel, { rename }] = [
      await readDinov2Model(directory),
      await readDinov2Model(getStoredModelPath(2)),
      fs,
    ];
    for (const allowedRenameCount of [0, 1]) {
      let callCount = 0;
      fs.rename = (...paths) =>
        callCount++ < allowedRenameCount ? rename(...paths) : Promise.reject(new Error('disk full'));
      syncBuiltinESMExports();
      try {
        await assert.rejects(writeDinov2Model(directory, newModel, null), /disk full/);
      } finally {
        fs.rename = rename;
        syncBuiltinESMExports();
      }
      assert.deepEqual(await readDinov2Model(directory), previousModel);
    }
    assert.equal(readdirSync(directory).filter(isOrphanedModelFile).length, 1);
    await writeDinov2Model(directory, previousModel, null);
    assert.equal(readdirSync(directory).length, 2);
  });

  const errorCases = {
    'a later version': [setFields({ version: 3 }), /model.json: version: this semfuse reads only versions 1 and 2/],
    'blocks out of order': [setFields({ blocks: [12, 8] }), /blocks: expected rising/],
    'weights of another shape': [
      setFields({ hiddenUnits: 3 }),
      /hidden.weight in .* has shape \[\d+, \d+\], not \[3, /,
    ],
    'invalid JSON': [() => editManifest((text) => text.slice(0, 20)), /cannot read .*model.json/],
    'truncated weights': [() => truncateSync(join(directory, 'head.safetensors'), 1000), /head.safetensors is damaged/],
    'no weights': [() => rmSync(join(directory, 'head.safetensors')), /is not a model.*head.safetensors/],
  };
  for (const [name, [corrupt, message]] of Object.entries(errorCases)) {
    it(`is rejected for ${name}`, async () => {
      corrupt();
      await assert.rejects(readDinov2Model(directory), { name: 'UserError', message });
    });
  }
});
