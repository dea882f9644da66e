import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import sharp from 'sharp';
import { decodeScalarImage, encodeScalarPng } from '../core/io/images.js';
import { requireTestData, createTempDirectory } from '../testing/support.js';
import { assertUserError, runSemfuse, runSemfuseJson } from '../testing/command.js';
import { scoreLabelDirectory } from './label-images.fixture.js';

const FAST_ARGS = ['--size', 'fast', '--device', 'cpu'];

function copyTrainingImages(test, count) {
  const [source, directory] = [requireTestData(test, 'nyuv2/train'), createTempDirectory()];
  for (const subdirectory of ['rgb', 'label40']) {
    mkdirSync(join(directory, subdirectory));
    for (const name of readdirSync(join(source, subdirectory)).sort().slice(0, count)) {
      copyFileSync(join(source, subdirectory, name), join(directory, subdirectory, name));
    }
  }
  return directory;
}

/** Composites a striped barrier onto `count` NYUv2 images, and returns each barrier's bounding box in pixels. */
function writeBarrierImages(test, directory, firstIndex, count) {
  const source = requireTestData(test, 'nyuv2/train/rgb');
  const stripes = [0, 1, 2, 3].map((i) => `<path d="M${50 * i} 0h25l-30 120h-25z" fill="#c11"/>`).join('');
  const input = Buffer.from(`<svg width="160" height="120"><path d="M0 0h160v120H0z" fill="#eee"/>${stripes}</svg>`);
  const names = readdirSync(source).sort();
  const compositeBarrier = async (index) => {
    const [name, left, top] = [names[60 * index], (index * 170) % 470, (index * 130) % 350];
    await sharp(join(source, name)).composite([{ input, left, top }]).toFile(join(directory, name));
    return { name: parse(name).name, left, top, right: left + 160, bottom: top + 120 };
  };
  return Promise.all(Array.from({ length: count }, (_, index) => compositeBarrier(firstIndex + index)));
}

describe('semfuse fit', () => {
  it('trains on a few NYU40 images, scores lower on held-out images, and is deterministic', async function () {
    const [imageDirectory, model, labels] = [
      copyTrainingImages(this, 4),
      join(createTempDirectory(), 'model'),
      createTempDirectory(),
    ];
    const { validation } = runSemfuseJson('fit', imageDirectory, '--out', model, ...FAST_ARGS);
    runSemfuseJson('segment', join(imageDirectory, 'rgb'), '--model', model, '--out', labels, '--device', 'cpu');
    const { accuracy } = await scoreLabelDirectory(join(imageDirectory, 'label40'), labels);
    assert.ok(accuracy > 0.85, `accuracy ${accuracy}`);
    assert.ok(validation.accuracy > 0.3 && validation.accuracy < accuracy - 0.05, `held out: ${validation.accuracy}`);

    const manifest = readFileSync(join(model, 'model.json'), 'utf8');
    assert.deepEqual(JSON.parse(manifest).validation, validation);
    writeFileSync(join(model, 'model.json'), 'earlier');
    assertUserError(runSemfuse('fit', imageDirectory, '--out', model), /add --overwrite/);
    assert.match(
      runSemfuse('fit', imageDirectory, '--out', model, '--overwrite', ...FAST_ARGS).stdout,
      /wall[^]*mIoU \d/,
    );
    assert.equal(readFileSync(join(model, 'model.json'), 'utf8'), manifest);
  });

  it('adds a class whose instances are half annotated, and preserves the other labels', async function () {
    const [imageDirectory, testDirectory, model, baselineDirectory, trainedDirectory] = Array.from(
      { length: 5 },
      createTempDirectory,
    );
    for (const [index, { name, left, top, right, bottom }] of (
      await writeBarrierImages(this, imageDirectory, 0, 9)
    ).entries()) {
      const points = [[index % 2 ? left : right, top], [left + 80, bottom]]; // prettier-ignore
      const shapes = [{ label: 'barrier', shape_type: 'rectangle', points }];
      const json = { shapes, imagePath: `${name}.jpg`, imageWidth: 640, imageHeight: 480 };
      writeFileSync(join(imageDirectory, `${name}.json`), JSON.stringify(json));
    }
    const { classes, validation } = runSemfuseJson('fit', imageDirectory, '--out', model, ...FAST_ARGS);
    assert.deepEqual(classes.slice(39), [{ id: 40, name: 'otherprop' }, { id: 41, name: 'barrier' }]); // prettier-ignore
    assert.deepEqual(validation.classes.map(({ name }) => name), ['barrier']); // prettier-ignore
    // The unannotated halves count as false positives.
    assert.ok(validation.accuracy > 0.7 && validation.miou < 0.6, JSON.stringify(validation));

    const boxes = await writeBarrierImages(this, testDirectory, 9, 3);
    runSemfuseJson('segment', testDirectory, '--model', 'fast', '--out', baselineDirectory, '--device', 'cpu');
    runSemfuseJson('segment', testDirectory, '--model', model, '--out', trainedDirectory, '--device', 'cpu');
    for (const { name, left, top, right, bottom } of boxes) {
      const [baselineLabels, trainedLabels] = await Promise.all(
        [baselineDirectory, trainedDirectory].map((directory) => decodeScalarImage(join(directory, `${name}.png`))),
      );
      const isInsideBox = (i) => i % 640 >= left && i % 640 < right && i >= 640 * top && i < 640 * bottom;
      const recall = trainedLabels.data.filter((id, i) => isInsideBox(i) && id === 41).length / (160 * 120);
      const changedFraction =
        trainedLabels.data.filter((id, i) => !isInsideBox(i) && id !== baselineLabels.data[i]).length /
        trainedLabels.data.length;
      assert.ok(recall > 0.8 && changedFraction < 0.02, `${name}: found ${recall}, changed ${changedFraction}`);
    }
  });

  it('with --only, leaves pixels outside the annotated classes unlabeled', async function () {
    const [imageDirectory, model, labels] = Array.from({ length: 3 }, createTempDirectory);
    const boxes = await writeBarrierImages(this, imageDirectory, 0, 6);
    for (const { name, left, top, right, bottom } of boxes) {
      const shapes = [{ label: 'barrier', shape_type: 'rectangle', points: [[left, top], [right, bottom]] }]; // prettier-ignore
      writeFileSync(
        join(imageDirectory, `${name}.json`),
        JSON.stringify({ shapes, imagePath: '', imageWidth: 640, imageHeight: 480 }),
      );
    }
    const { classes, validation } = runSemfuseJson('fit', imageDirectory, '--only', '--out', model, ...FAST_ARGS);
    assert.deepEqual(classes, [{ id: 1, name: 'barrier' }]);
    assert.ok(validation.miou > 0.7, JSON.stringify(validation));
    runSemfuseJson('segment', imageDirectory, '--model', model, '--out', labels, '--device', 'cpu');
    const { data } = await decodeScalarImage(join(labels, `${boxes[1].name}.png`));
    assert.ok(Math.abs(data.filter(Boolean).length / (160 * 120) - 1) < 0.3);
  });

  it('reports invalid training images, and writes no model', async function () {
    const [imageDirectory, outputDirectory] = [copyTrainingImages(this, 1), createTempDirectory()];
    const labelPath = join(imageDirectory, 'label40/0003.png');
    const trainWithLabels = async (width, height, id) => {
      writeFileSync(labelPath, await encodeScalarPng({ width, height, data: new Uint8Array(width * height).fill(id) }));
      return runSemfuse('fit', imageDirectory, '--out', outputDirectory, ...FAST_ARGS);
    };
    assertUserError(await trainWithLabels(640, 480, 255), /0003.png contains 255/);
    assertUserError(await trainWithLabels(640, 480, 0), /no annotated pixel/);
    copyFileSync(labelPath, join(imageDirectory, 'label40/other.png'));
    rmSync(labelPath);
    assertUserError(runSemfuse('fit', imageDirectory, '--out', outputDirectory), /0003.jpg has no labels/);
    assert.deepEqual(readdirSync(outputDirectory), []);
  });
});
