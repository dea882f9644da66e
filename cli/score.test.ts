import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { requireTestData, createTempDirectory } from '../testing/support.js';

const MAIN_PATH = fileURLToPath(new URL('main.js', import.meta.url));
const runScore = (...args) => spawnSync(process.execPath, [MAIN_PATH, 'score', ...args], { encoding: 'utf8' });

describe('semfuse score', function () {
  this.timeout(30_000);

  it('prints the trajectory error with no options, as a table or as JSON', function () {
    const paths = ['groundtruth', 'rgbdslam'].map((name) =>
      requireTestData(this, 'trajectories', `freiburg1_xyz-${name}.txt`),
    );
    const { ate, alignment } = JSON.parse(runScore('trajectory', ...paths, '--json').stdout);
    assert.deepEqual([ate.rmse.toFixed(6), ate.pairs, alignment], ['0.013470', 785, 'rigid']);
    assert.match(
      runScore('trajectory', ...paths, '--align', 'none').stdout,
      /ATE \(m\) +│ 0.020079[^]*Alignment: none/,
    );
  });

  it('prints label scores as fractions, and fails if the point counts differ', () => {
    const [groundTruth, estimate, truncated] = ['1\n1\n5\n22\n', '1\n5\n5\n1\n', '1\n'].map((content) => {
      const path = join(createTempDirectory(), 'labels.txt');
      writeFileSync(path, content);
      return path;
    });
    const { accuracy, fiou, miou, protocol, coverage } = JSON.parse(
      runScore('labels', groundTruth, estimate, '--classes', 'scannet20', '--json').stdout,
    );
    assert.deepEqual([accuracy, fiou, miou, protocol, coverage], [2 / 3, 0.5, 0.5, 'scannet', 1]);
    const { status, stdout, stderr } = runScore('labels', groundTruth, truncated, '--json');
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, /^semfuse: cannot score .* the reference has 4 and the estimate 1\n$/);
  });
});
