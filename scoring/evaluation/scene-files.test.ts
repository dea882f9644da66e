import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { allocateCloud } from '../../core/geometry/cloud.js';
import { encodeScalarPng } from '../../core/io/images.js';
import { createIdMapFromNyu40, LABEL_SETS } from '../../core/labels/labels.js';
import { formatPly, readPly } from '../../core/io/ply.js';
import { composePoses, IDENTITY, createPose, transformPoints } from '../../core/geometry/pose.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { formatTrajectory } from '../../core/io/trajectory-file.js';
import { createInstanceMasks } from '../metrics/masks.js';
import { assertClose, createPointRow } from '../metrics/scenes.fixture.js';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { scoreFiles } from './score-files.js';

/** Writes `contents` by relative path, and returns a function that resolves such a path. */
function writeFiles(contents) {
  const directory = createTempDirectory();
  for (const [name, content] of Object.entries(contents)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return (name) => join(directory, name);
}
const formatCloud = (formatInstancePly) =>
  formatPly({ ...allocateCloud(formatInstancePly.labels.length), ...formatInstancePly });
const formatLines = (values) => `${values.join('\n')}\n`;
const encodePng = (width, ...ids) => encodeScalarPng({ width, height: ids.length / width, data: Uint8Array.from(ids) });
const computeScores = async (kind, reference, estimate, options, reporter) =>
  (await scoreFiles({ kind, reference, estimate, options }, reporter)).scores;

describe('spatial scores of files', () => {
  const ids = LABEL_SETS.scannet20.classes.map(({ id }) => id);
  const groundTruth = createPointRow([...ids.keys()], ids);

  it('reads an id column in several text formats, and reports the line of an invalid id', async () => {
    const incorrectIds = ids.with(0, 2);
    const fileVariants = [
      formatLines(incorrectIds),
      `\ufefflabel\r\n${incorrectIds.join('\r\n')}`,
      formatLines(incorrectIds.map((id) => id.toExponential(18))),
    ];
    for (const content of fileVariants) {
      const getPath = writeFiles({ 'truth.ply': formatCloud(groundTruth), 'scan.txt': content });
      assert.equal((await computeScores('labels', getPath('truth.ply'), getPath('scan.txt'))).accuracy, 0.95);
    }
    const getPath = writeFiles({
      'truth.ply': formatCloud(groundTruth),
      'short.txt': formatLines(ids.slice(1)),
      'half.txt': '1\n2.5\n',
    });
    await assert.rejects(
      computeScores('labels', getPath('truth.ply'), getPath('short.txt')),
      /reference has 20 and the estimate 19/,
    );
    await assert.rejects(
      computeScores('labels', getPath('truth.ply'), getPath('half.txt')),
      /half.txt, line 2: 2.5 is not an integer/,
    );
    await assert.rejects(
      computeScores('surface', getPath('truth.ply'), getPath('nothing.ply')),
      /nothing.ply does not exist/,
    );
  });

  it('distinguishes a different id scheme from inaccurate labels, and scores it once it is specified', async () => {
    const schemes = {
      nyu13: ids.map((id) => createIdMapFromNyu40('nyu13')[id]),
      'nyu40-from-0': ids.map((id) => id - 1),
      'scannet20-from-0': [...ids.keys()],
      'scannet20-from-1': ids.map((_, index) => index + 1),
    };
    for (const [scheme, numbers] of Object.entries(schemes)) {
      const getPath = writeFiles({ 'truth.ply': formatCloud(groundTruth), 'scan.txt': formatLines(numbers) });
      const paths = [getPath('truth.ply'), getPath('scan.txt')];
      await assert.rejects(
        computeScores('labels', ...paths),
        new RegExp(`label sets differ: the estimate fits far better as ${scheme} `),
      );
      assert.equal((await computeScores('labels', ...paths, { estimateIds: scheme })).accuracy, 1);
    }
    const getPath = writeFiles({
      'truth.ply': formatCloud(groundTruth),
      'ade.txt': formatLines(ids.map((id) => 3 * id)),
      'poor.txt': formatLines(ids.toReversed()),
    });
    await assert.rejects(
      computeScores('labels', getPath('truth.ply'), getPath('ade.txt')),
      /estimate has ids up to 117, and nyu40 ends at 40/,
    );
    assert.equal((await computeScores('labels', getPath('truth.ply'), getPath('poor.txt'))).accuracy, 0);
  });

  it('requires an explicit label set to score a ScanNet20 estimate against NYU40', async () => {
    const getPath = writeFiles({ 'truth.txt': formatLines([...ids, 22]), 'ours.txt': formatLines([...ids, 1]) });
    const paths = [getPath('truth.txt'), getPath('ours.txt')];
    await assert.rejects(computeScores('labels', ...paths), /only ScanNet's 20 classes/);
    assert.equal((await computeScores('labels', ...paths, { classes: 'scannet20' })).accuracy, 1);
    assert.equal((await computeScores('labels', ...paths, { classes: 'nyu40' })).accuracy, 20 / 21);
  });

  it("aggregates image directories by name at the reference's resolution, and infers the id scheme from all images", async () => {
    const getPath = writeFiles({
      'truth/a.png': await encodePng(2, 1, 1, 5, 0),
      'truth/b.png': await encodePng(2, 39, 39, 255, 2),
      'truth/c.png': await encodePng(1, 1),
      'in13/a.png': await encodePng(1, 12),
      'in13/b.png': await encodePng(2, 6, 6, 6, 5),
      'wide/a.png': await encodePng(2, 1, 1),
      'stray/z.png': await encodePng(1, 1),
    });
    const warnings = [];
    const reporter = { ...SILENT_REPORTER, warn: (warning) => warnings.push(warning) };
    const { accuracy, points } = await computeScores(
      'labels',
      getPath('truth'),
      getPath('in13'),
      { classes: 'nyu13' },
      reporter,
    );
    assert.deepEqual([accuracy, points], [5 / 6, 6]);
    assert.match(warnings.join(), /1 of 3 references have no estimate/);
    await assert.rejects(
      computeScores('labels', getPath('truth'), getPath('wide')),
      /different aspect ratios: the reference is 2 x 2 and the estimate 2 x 1/,
    );
    await assert.rejects(computeScores('labels', getPath('truth'), getPath('stray')), /z.png has no reference/);
  });

  it('aligns a run by its trajectory, and uses its stored label set', async () => {
    const mapFromGroundTruth = createPose([30, 5, 2], [0.1, 0.5, 0.3, 0.8]);
    const poses = [0, 1, 2].map((stampS) => ({ stampS, pose: { ...IDENTITY, translation: [stampS, 0, 1] } }));
    const labels = groundTruth.labels.map((id) => createIdMapFromNyu40('nyu13')[id]);
    const getPath = writeFiles({
      'truth.ply': formatCloud(groundTruth),
      'truth.txt': formatTrajectory(poses),
      'run/map.ply': formatCloud({ labels, positionsM: transformPoints(mapFromGroundTruth, groundTruth.positionsM) }),
      'run/run.json': JSON.stringify({ settings: { classes: 'nyu13', poses: 'track' } }),
      'run/trajectory.tum': formatTrajectory(
        poses.map(({ stampS, pose }) => ({ stampS, pose: composePoses(mapFromGroundTruth, pose) })),
      ),
    });
    const [paths, options] = [[getPath('truth.ply'), getPath('run')], { poses: getPath('truth.txt') }];
    const scores = await computeScores('labels', ...paths, options);
    assert.deepEqual([scores.labelSet, scores.accuracy, scores.coverage], ['nyu13', 1, 1]);
    assert.match(scores.alignment, /trajectory's rigid alignment/);
    assertClose((await computeScores('surface', ...paths, options)).rmse, 0, 1e-4);
    const unfinished = writeFiles({ 'map.semfuse': '' });
    for (const name of ['map.ply', 'trajectory.tum']) copyFileSync(getPath(`run/${name}`), unfinished(name));
    assertClose((await computeScores('surface', paths[0], unfinished(''), options)).rmse, 0, 1e-4);
    const record = JSON.stringify({ input: getPath('run'), labelSet: 'scannet20' });
    const map = formatCloud({
      ...groundTruth,
      positionsM: transformPoints(mapFromGroundTruth, groundTruth.positionsM),
    });
    const relabelled = await computeScores(
      'labels',
      paths[0],
      writeFiles({ 'map.ply': map, 'labels.json': record })(''),
      options,
    );
    assert.deepEqual([relabelled.labelSet, relabelled.accuracy], ['scannet20', 1]);
    const scoreLabelOutput = (name, inputFromOut) => {
      mkdirSync(getPath(name));
      writeFileSync(getPath(`${name}/map.ply`), map);
      const moved = { input: getPath('where it was'), inputFromOut, labelSet: 'scannet20' };
      writeFileSync(getPath(`${name}/labels.json`), JSON.stringify(moved));
      return computeScores('labels', paths[0], getPath(name), options);
    };
    assert.equal((await scoreLabelOutput('run/refine', '..')).accuracy, 1);
    assert.equal((await scoreLabelOutput('twice', '../run/refine/map.ply')).accuracy, 1);
    await assert.rejects(
      scoreLabelOutput('orphan', '../gone'),
      /from .*where it was, which defines its frame and does not exist/,
    );
    await assert.rejects(scoreLabelOutput('circle', '.'), /defines its frame/);
    await assert.rejects(computeScores('labels', ...paths), /estimated poses.*--poses/);
    await assert.rejects(
      computeScores('labels', ...paths, { ...options, classes: 'nyu40' }),
      /labeled in nyu13, which cannot be scored as nyu40/,
    );
    for (const kind of ['labels', 'surface'])
      await assert.rejects(computeScores(kind, ...paths, { align: 'none' }), /do not overlap in space/);
  });

  it('scores ScanNet instance submissions, and rejects masks outside their directory', async () => {
    const formatObjectIds = (...numbers) => formatLines(numbers.flatMap((number) => Array(100).fill(number)));
    const getPath = writeFiles({
      'truth/one.txt': formatObjectIds(5001, 5002, 0),
      'truth/two.txt': formatObjectIds(5001, 5002),
      'ours/one.txt': 'masks/a.txt 5 0.9\r\nmasks/b.txt 5 1\r\n',
      'ours/two.txt': '',
      'ours/masks/a.txt': formatObjectIds(1, 0, 0),
      'ours/masks/b.txt': formatObjectIds(0, 1, 0),
      'leaky/one.txt': '../ours/masks/a.txt 5 1\n',
      'broken/one.txt': 'masks/a.txt chair 1\n',
    });
    const { ap, withClass } = await computeScores('instances', getPath('truth'), getPath('ours'));
    assert.deepEqual([ap, withClass.accuracy], [0.5, 0.5]);
    await assert.rejects(
      computeScores('instances', getPath('truth'), getPath('leaky')),
      /line 1: there is no ..\/ours\/masks\/a.txt inside/,
    );
    await assert.rejects(
      computeScores('instances', getPath('truth'), getPath('broken')),
      /line 1: expected "mask.txt label_id confidence"/,
    );
  });

  it("reads a PLY's instance ids, and does not confuse label -1 with class 0", async () => {
    const formatInstancePly = (...formatObjectIds) => {
      const rows = formatObjectIds.flatMap((ids, getPath) =>
        Array.from({ length: 100 }, (_, i) => `${getPath} ${i / 100} 0 ${ids}`),
      );
      const fields = ['x', 'y', 'z', 'label', 'instance'].map((name) => `property float ${name}`);
      return formatLines([
        'ply',
        'format ascii 1.0',
        `element vertex ${rows.length}`,
        ...fields,
        'end_header',
        ...rows,
      ]);
    };
    const getPath = writeFiles({
      'truth.ply': formatInstancePly('5 1', '5 2', '1 0'),
      'ours.ply': formatInstancePly('4 0', '-1 -1', '-1 -1'),
    });
    const request = [getPath('truth.ply'), getPath('ours.ply'), { estimateIds: 'scannet20-from-0' }];
    assert.equal((await computeScores('labels', ...request)).accuracy, 1 / 3);
    assert.equal((await computeScores('instances', ...request)).ap, 0.5);
    const instanceLabels = { labels: [5, 5, 5], instances: [1, 1, 0] };
    assert.equal(createInstanceMasks(instanceLabels, Float32Array.of(0.25, 0.75, 1))[0].confidence, 0.5);
  });

  it('rejects coordinates too large for centimeter precision in float32', async () => {
    const formatOffsetPly = (offsetM) =>
      formatCloud({ ...groundTruth, positionsM: groundTruth.positionsM.map((m) => m + offsetM) });
    const getPath = writeFiles({ 'truth.ply': formatOffsetPly(5e6), 'ours.ply': formatOffsetPly(5e6 + 0.3) });
    await assert.rejects(
      computeScores('surface', getPath('truth.ply'), getPath('ours.ply')),
      /over 10 km from its origin/,
    );
  });

  it("gives a real scan's face centers zero surface distance, and 2 cm vertex distance", async function () {
    const scan = requireTestData(this, 'scannet', 'scene0000_00');
    const { positionsM, triangles, labels } = await readPly(join(scan, 'scene0000_00_vh_clean_2.labels.ply'));
    const centers = allocateCloud(triangles.length / 3);
    triangles.forEach((vertex, corner) => {
      const face = Math.floor(corner / 3);
      centers.labels[face] = labels[vertex];
      for (const axis of [0, 1, 2]) centers.positionsM[3 * face + axis] += positionsM[3 * vertex + axis] / 3;
    });
    const path = writeFiles({ 'centres.ply': formatPly(centers) })('centres.ply');
    assertClose((await computeScores('surface', scan, path)).rmse, 0, 1e-6);
    assertClose((await computeScores('surface', scan, path, { protocol: 'segtester' })).mean, 0.02, 0.005);
    const { ap25, coverage } = await computeScores('instances', scan, path);
    assert.ok(ap25 > 0.8 && coverage > 0.99, `${ap25} ${coverage}`);
  });

  it("scores Pointcept's scenes in their 20 classes, from .npy files of indices", async function () {
    const scene = requireTestData(this, 'scannet-points', 'scene0025_00');
    const paths = [scene, join(scene, 'segment20.npy')];
    await assert.rejects(computeScores('labels', ...paths), /fits far better as scannet20-from-0/);
    const { labelSet, miou } = await computeScores('labels', ...paths, { estimateIds: 'scannet20-from-0' });
    assert.deepEqual([labelSet, miou], ['scannet20', 1]);
  });
});
