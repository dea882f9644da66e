import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeScalarImage } from '../../core/io/images.js';
import { writeNyuv2 } from '../../testing/datasets.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { assertUserError, runSemfuse } from '../../testing/command.js';

function runAndParseJson(...args) {
  const { status, stdout, stderr } = runSemfuse(
    'run',
    '--out',
    createTempDirectory(),
    ...args,
    '--no-foxglove',
    '--json',
  );
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

describe('semfuse run on labeled images', () => {
  it('maps each frame independently and aggregates scores over all labeled pixels', async function () {
    const stills = requireTestData(this, 'nyuv2/test');
    const { out: outputDirectory, frames, scores, ...summary } = runAndParseJson(stills, '--frames', '3');
    const names = readdirSync(join(outputDirectory, 'stills'));
    assert.deepEqual(
      [frames, names, existsSync(join(outputDirectory, 'map.ply'))],
      [3, ['0001.png', '0017.png', '0031.png'], false],
    );
    let [correctCount, labeledCount] = [0, 0];
    for (const name of names) {
      const [groundTruth, saved] = await Promise.all(
        [join(stills, 'label40', name), join(outputDirectory, 'stills', name)].map(decodeScalarImage),
      );
      labeledCount += groundTruth.data.filter((id) => id > 0).length;
      correctCount += groundTruth.data.filter((id, i) => id > 0 && id === saved.data[i]).length;
    }
    assert.deepEqual([scores.labels.points, scores.labels.accuracy], [labeledCount, correctCount / labeledCount]);
    assert.ok(scores.labels.accuracy > 0.6 && scores.labels.coverage > 0.95, JSON.stringify(summary.stills));

    // The third frame's result is independent of the frames mapped before it.
    const third = readFileSync(join(outputDirectory, 'stills/0031.png'));
    const other = runAndParseJson(stills, '--frames', '2', '--stride', '2', '--out', outputDirectory, '--overwrite');
    assert.deepEqual(other.stills[1], summary.stills[2]);
    assert.deepEqual(readFileSync(join(outputDirectory, 'stills/0031.png')), third);
    assert.deepEqual(readdirSync(join(outputDirectory, 'stills')), ['0001.png', '0031.png']);
  });

  it('maps single frames independently, with the same scores, after conversion to a bag', function () {
    const [file, bag] = [join(writeNyuv2(this), 'nyu_depth_v2_labeled.mat'), join(createTempDirectory(), 'bag')];
    assert.equal(runSemfuse('convert', file, bag, '--split', 'test').status, 0);
    const [direct, converted] = [runAndParseJson(file, '--split', 'test'), runAndParseJson(bag)];
    assert.deepEqual([converted.frames, converted.stills, converted.scores], [2, direct.stills, direct.scores]);
  });

  it('creates no run directory when no frame can be mapped', function () {
    const outputDirectory = join(createTempDirectory(), 'run');
    const args = [
      requireTestData(this, 'nyuv2/test'),
      '--frames',
      '2',
      '--max-depth',
      '0.3',
      '--no-foxglove',
      '--out',
      outputDirectory,
    ];
    assertUserError(runSemfuse('run', ...args), /none has enough depth within 0.3 m/);
    assert.equal(existsSync(outputDirectory), false);
  });

  it("scores a video's map against its labeled frame", function () {
    const { tracked, scores } = runAndParseJson(
      join(writeNyuv2(this), 'office_0001'),
      '--rate',
      'max',
      '--classes',
      'nyu13',
    );
    const { images, labelSet, accuracy, coverage } = scores.labels;
    assert.deepEqual([tracked, images, labelSet], [4, 1, 'nyu13']);
    assert.ok(coverage > 0.8 && accuracy > 0.5, `coverage ${coverage}, accuracy ${accuracy}`);
  });
});
