import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatPly } from '../../core/io/ply.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { sampleBoxPoints, createCloud } from '../../mapping/shapes.fixture.js';
import { createTempDirectory } from '../../testing/support.js';
import { scoreFiles } from './score-files.js';

describe('the objects that are scored', () => {
  it('are the extracted instances for a semfuse run, and clusters if requested or for an external map', async () => {
    // Two chairs 12 cm apart, which clustering at 30 cm merges.
    const shapes = [
      sampleBoxPoints([0, 0, 0], [3, 3, 0], 2),
      ...[0, 0.62].map((x) => sampleBoxPoints([x, 0, 0], [0.5, 0.5, 0.5], 5)),
    ];
    const cloud = createCloud(...shapes);
    const directory = createTempDirectory();
    const [reference, run, external] = ['truth.ply', 'run', 'foreign'].map((name) => join(directory, name));
    writeFileSync(reference, formatPly(cloud, Uint32Array.from(shapes.flatMap((points, id) => points.map(() => id)))));
    for (const runDirectory of [run, external]) {
      mkdirSync(runDirectory);
      writeFileSync(join(runDirectory, 'map.ply'), formatPly(cloud));
    }
    writeFileSync(join(run, 'run.json'), '{}');
    const computeAp50 = async (estimate, options) =>
      (await scoreFiles({ kind: 'instances', reference, estimate, options }, SILENT_REPORTER)).scores.ap50;

    assert.equal(await computeAp50(run), 1);
    assert.equal(await computeAp50(run, { objects: 'clusters' }), 0);
    assert.equal(await computeAp50(run, { protocol: 'segtester' }), 0);
    assert.equal(await computeAp50(run, { protocol: 'segtester', objects: 'own' }), 1);
    assert.equal(await computeAp50(external), 0);
    assert.equal(await computeAp50(reference), 1);
    assert.equal(await computeAp50(reference, { objects: 'clusters' }), 0);
  });
});
