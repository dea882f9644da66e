import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';

const POSE_COUNT = 150_000;
/** Three hours at 200 Hz in 1 GB, less 100 MB for Node itself. */
const MAX_BYTES_PER_PAIR = 900e6 / (3 * 3600 * 200);

/** Prints the scores, and the bytes of all array buffers, including any that await garbage collection. */
const CHILD_SCRIPT = `
const [moduleUrl, reference, estimate] = process.argv.slice(1);
const { scoreFiles } = await import(moduleUrl);
const { scores } = await scoreFiles({ kind: 'trajectory', reference, estimate });
console.log(JSON.stringify({ scores, arrayBufferBytes: process.memoryUsage().arrayBuffers }));
`;

/** Writes a circle of `radiusM`, sampled at 200 Hz. */
function writeCircle(radiusM) {
  const rows = Array.from({ length: POSE_COUNT }, (_, index) => {
    const angleRad = (2 * Math.PI * index) / POSE_COUNT;
    return `${1.7e9 + index / 200} ${radiusM * Math.cos(angleRad)} ${radiusM * Math.sin(angleRad)} 0 0 0 0 1\n`;
  });
  const path = join(createTempDirectory(), 'poses.tum');
  writeFileSync(path, rows.join(''));
  return path;
}

describe('scoring a long trajectory', function () {
  this.timeout(60_000);

  it('keeps no object for each pose, and few enough bytes for three hours at 200 Hz to fit in 1 GB', () => {
    // One JavaScript object for each pose of one side alone would exceed this heap.
    const flags = ['--max-old-space-size=24', '--input-type=module', '--eval', CHILD_SCRIPT];
    const args = [new URL('./score-files.js', import.meta.url).href, writeCircle(10), writeCircle(10.25)];
    const { scores, arrayBufferBytes } = JSON.parse(
      execFileSync(process.execPath, [...flags, ...args], { encoding: 'utf8' }),
    );
    assert.equal(scores.ate.pairs, POSE_COUNT);
    assert.ok(Math.abs(scores.ate.rmse - 0.25) < 1e-9, String(scores.ate.rmse));
    assert.ok(arrayBufferBytes / POSE_COUNT < MAX_BYTES_PER_PAIR, `${arrayBufferBytes / POSE_COUNT} bytes a pair`);
  });
});
