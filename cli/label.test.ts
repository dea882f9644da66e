import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { allocateCloud } from '../core/geometry/cloud.js';
import { formatPly, readPly } from '../core/io/ply.js';
import { requireTestData, createTempDirectory } from '../testing/support.js';

const MAIN_PATH = fileURLToPath(new URL('./main.js', import.meta.url));
const runSemfuse = (...args) => spawnSync(process.execPath, [MAIN_PATH, ...args], { encoding: 'utf8' });
const runLabel = (input, method, outputDirectory, ...args) =>
  runSemfuse('label', input, '--method', method, '--out', outputDirectory, ...args);

/** Writes a PLY of a multicolored floor patch with one NaN point. `order` is the permutation of its points. */
function writeFloorPatch(order, spacingM = 0.015) {
  const cloud = allocateCloud(order.length);
  order.forEach((i, index) => {
    cloud.positionsM.set([i === 5 ? NaN : spacingM * (i % 20), spacingM * Math.floor(i / 20), 0], 3 * index);
    cloud.colors.set([37 * i, 91 * i, 13 * i], 3 * index);
  });
  const path = join(createTempDirectory(), 'map.ply');
  writeFileSync(path, formatPly(cloud));
  return { path, cloud };
}

describe('semfuse label', () => {
  const order = [...Array(400).keys()];

  it("preserves a PLY's point order, marks untrained results, and replaces them only with --overwrite", async () => {
    const [forwardPatch, reversedPatch] = [writeFloorPatch(order), writeFloorPatch(order.toReversed())];
    const outputDirectory = join(createTempDirectory(), 'new');
    const summary = JSON.parse(
      runLabel(forwardPatch.path, 'minkunet', outputDirectory, '--weights', 'formula', '--json').stdout,
    );
    assert.deepEqual(JSON.parse(readFileSync(join(outputDirectory, 'labels.json'), 'utf8')), summary);
    assert.deepEqual([summary.untrained, summary.labelSet, summary.points], [true, 'scannet20', 400]);
    assert.equal(join(outputDirectory, summary.inputFromOut), forwardPatch.path);
    assert.match(readFileSync(join(outputDirectory, 'map.ply'), 'latin1'), /^comment untrained/m);
    assert.ok(existsSync(join(outputDirectory, 'map.png')));
    const first = await readPly(join(outputDirectory, 'map.ply'));
    assert.deepEqual([first.positionsM, first.colors], [forwardPatch.cloud.positionsM, forwardPatch.cloud.colors]);
    assert.deepEqual(
      order.filter((i) => first.labels[i] === 0),
      [5],
    );
    assert.ok(new Set(first.confidences).size > 100);

    assert.match(
      runLabel(reversedPatch.path, 'minkunet', outputDirectory, '--weights', 'formula').stderr,
      /exists.*--overwrite/,
    );
    assert.match(
      runLabel(reversedPatch.path, 'minkunet', outputDirectory, '--weights', 'formula', '--overwrite').stdout,
      /\(untrained\)/,
    );
    const second = await readPly(join(outputDirectory, 'map.ply'));
    assert.deepEqual([second.labels.reverse(), second.confidences.reverse()], [first.labels, first.confidences]);
  });

  it('warns if a cloud appears to be y-up', () => {
    const { path, cloud } = writeFloorPatch(order);
    for (const i of order) cloud.positionsM[3 * i + 2] = 0.02 * i;
    writeFileSync(path, formatPly(cloud));
    assert.match(runLabel(path, 'minkunet', createTempDirectory(), '--weights', 'formula').stderr, /Is y up/);
  });

  it('labels a run directory from its keyframes, and never overwrites the run', async function () {
    const [run, outputDirectory] = [createTempDirectory(), createTempDirectory()];
    const options = '--poses given --model none --rate max --no-foxglove --frames 1'.split(' ');
    runSemfuse('run', requireTestData(this, 'scannet/scene0378_00'), ...options, '--out', run);
    const syntheticWeightArgs = ['--weights', 'formula', '--voxel-size', '0.2'];
    const { status, stderr } = runLabel(run, '3dmv', outputDirectory, ...syntheticWeightArgs);
    assert.equal(status, 0, stderr);
    const [mapped, labeled] = [await readPly(join(run, 'map.ply')), await readPly(join(outputDirectory, 'map.ply'))];
    assert.deepEqual(labeled.positionsM, mapped.positionsM);
    assert.ok(labeled.labels.filter(Boolean).length > 0.8 * mapped.labels.length);
    assert.match(runLabel(run, '3dmv', run, ...syntheticWeightArgs, '--overwrite').stderr, /belongs to a run/);
  });

  it('reports invalid or missing inputs, and writes nothing', () => {
    const { path } = writeFloorPatch(order);
    const outputDirectory = join(createTempDirectory(), 'new');
    const scene = createTempDirectory();
    const millimeterCloudPath = writeFloorPatch([...Array(2000).keys()], 15).path;
    const failures = [
      [runLabel(millimeterCloudPath, 'minkunet', outputDirectory, '--weights', 'formula'), /must be in meters/],
      [runLabel(path, 'minkunet', outputDirectory), /--weights ponderv2[^]*weights\.pth[^]*chrischoy\.org/],
      [runLabel(path, '3dmv', outputDirectory), /scannet5_model\.pth[^]*models\.zip/],
      [runLabel(path, '3dmv', outputDirectory, '--weights', 'formula'), /needs posed images/],
      [runLabel(path, 'minkunet', join(path, '..'), '--overwrite'), /is the input/],
      [runLabel(scene, 'minkunet', scene), /is the input/],
      [runLabel(createTempDirectory(), 'minkunet', outputDirectory), /is not a run directory/],
    ];
    for (const [{ status, stderr }, message] of failures) {
      assert.equal(status, 1);
      assert.match(stderr, message);
    }
    assert.equal(existsSync(outputDirectory), false);
  });
});
