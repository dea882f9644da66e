import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { IGNORED_ID } from '../metrics/label-ids.js';
import { createTempDirectory } from '../../testing/support.js';
import { readTextLabels } from './text-labels.js';

function readContent(content) {
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'masque é.txt'), '0\r\n1\r\n');
  writeFileSync(join(directory, 'scene.txt'), content);
  return readTextLabels(join(directory, 'scene.txt'));
}

describe('labels as text', () => {
  it('give the same ids from the integer fast path and the table parser', async () => {
    for (const content of ['5\n-100\n0\n12', '\uFEFFlabel\r5.0e+00\r-1.0e+02\r0\r"12"\r\r'])
      assert.deepEqual([...(await readContent(content)).labels], [5, IGNORED_ID, 0, 12]);
    for (const cell of ['-', '1-2', '--1'])
      await assert.rejects(readContent(`5\n${cell}\n`), /line 2: .* is not a number/);
  });

  it('skip the header of a mask list, but never a malformed mask row', async () => {
    const { masks } = await readContent('file,label,score\nmasque é.txt,5,0.75\nmasque é.txt,7,0.5\n');
    assert.deepEqual(masks, [
      { label: 5, confidence: 0.75, points: [1] },
      { label: 7, confidence: 0.5, points: [1] },
    ]);
    await assert.rejects(readContent('a.tx 5 0.75\nmasque é.txt 7 0.5\n'), /line 1: expected "mask.txt/);
    await assert.rejects(readContent('a.txt 5 1\n'.repeat(10_001)), /line 10001: .* at most 10000 masks/);
  });
});
