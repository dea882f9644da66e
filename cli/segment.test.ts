import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { decodeScalarImage } from '../core/io/images.js';
import { requireTestData, createTempDirectory } from '../testing/support.js';
import { assertUserError, runSemfuse } from '../testing/command.js';
import { scoreLabelDirectory } from './label-images.fixture.js';

describe('semfuse segment', () => {
  it("reaches 50 mIoU on NYUv2's test images with the default model", async function () {
    const imageDirectory = requireTestData(this, 'nyuv2/test');
    const outputDirectory = join(createTempDirectory(), 'labels');
    assert.equal(
      JSON.parse(runSemfuse('segment', join(imageDirectory, 'rgb'), '--out', outputDirectory, '--json').stdout).images,
      109,
    );
    const { accuracy, miou } = await scoreLabelDirectory(join(imageDirectory, 'label40'), outputDirectory);
    console.log(`      accuracy ${(100 * accuracy).toFixed(1)} %, mIoU ${(100 * miou).toFixed(1)} %`);
    assert.ok(miou > 0.5, `mIoU ${miou}`);
  });

  it('labels an image consistently across encodings, and continues after an unreadable file', async function () {
    const openImage = () => sharp(requireTestData(this, 'nyuv2/train/rgb/0003.jpg'));
    const [directory, outputDirectory] = [createTempDirectory(), createTempDirectory()];
    await openImage().toFile(join(directory, 'plain.png'));
    await openImage().ensureAlpha().toFile(join(directory, 'alpha.png'));
    await openImage().toColourspace('rgb16').toFile(join(directory, 'deep.png'));
    await openImage()
      .rotate(-90)
      .withMetadata({ orientation: 6 })
      .jpeg({ quality: 98 })
      .toFile(join(directory, 'on its side.JPG'));
    await openImage().toColourspace('b-w').toFile(join(directory, 'grey.png'));
    await openImage().toColourspace('grey16').ensureAlpha().toFile(join(directory, 'deep grey.png'));
    writeFileSync(join(directory, 'broken.jpg'), 'not an image');
    writeFileSync(join(directory, 'notes.txt'), 'not meant as one');

    assertUserError(
      runSemfuse('segment', directory, '--out', outputDirectory, '--classes', 'nyu13'),
      /cannot read .*broken.jpg[^]*6 of 7/,
    );
    const referenceLabels = await decodeScalarImage(join(outputDirectory, 'plain.png'));
    assert.ok(new Set(referenceLabels.data).size > 3 && referenceLabels.data.every((id) => id >= 1 && id <= 13));
    for (const [name, minAgreement] of Object.entries({
      alpha: 1,
      deep: 0.95,
      'on its side': 0.9,
      grey: 0.8,
      'deep grey': 0.8,
    })) {
      const { width, height, data } = await decodeScalarImage(join(outputDirectory, `${name}.png`));
      assert.deepEqual([width, height], [640, 480]);
      const agreement = data.filter((id, i) => id === referenceLabels.data[i]).length / data.length;
      assert.ok(agreement >= minAgreement, `${name} agrees on ${agreement}`);
    }
  });

  it('rejects duplicate names, missing inputs and unknown models, and replaces only labels with --overwrite', async () => {
    const [directory, outputDirectory] = [createTempDirectory(), createTempDirectory()];
    const [png, jpg] = [join(directory, 'a.png'), join(directory, 'a.jpg')];
    assertUserError(runSemfuse('segment', directory, '--out', outputDirectory), /contains no JPEG/);
    assertUserError(runSemfuse('segment', png, '--out', outputDirectory), /a.png does not exist/);
    for (const path of [png, jpg])
      await sharp({ create: { width: 8, height: 6, channels: 3, background: 'red' } }).toFile(path);
    assertUserError(runSemfuse('segment', directory, '--out', outputDirectory), /both named "a"/);
    assertUserError(runSemfuse('segment', png, '--out', directory, '--overwrite'), /would replace the image/);
    assertUserError(runSemfuse('segment', png, '--out', outputDirectory, '--model', 'best'), /best is not a model/);
    assert.ok(!existsSync(join(outputDirectory, 'a.png')));

    writeFileSync(join(outputDirectory, 'a.png'), 'earlier');
    assertUserError(runSemfuse('segment', png, '--out', outputDirectory), /add --overwrite/);
    assert.equal(readFileSync(join(outputDirectory, 'a.png'), 'utf8'), 'earlier');
    assert.equal(runSemfuse('segment', png, png, '--out', outputDirectory, '--overwrite').status, 0);
    assert.equal((await decodeScalarImage(join(outputDirectory, 'a.png'))).width, 8);
    assert.deepEqual(readdirSync(outputDirectory), ['a.png']);
  });
});
