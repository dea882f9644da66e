import assert from 'node:assert/strict';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { createTempDirectory } from '../../testing/support.js';
import { readMatrix, readTable } from './text-table.js';

function writeTempFile(content) {
  const path = join(createTempDirectory(), 'table.txt');
  writeFileSync(path, content);
  return path;
}

describe('text tables', () => {
  it('parse to the same numbers for any separator, line ending, quoting and heading', async () => {
    const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
    const matrices = fc.array(fc.array(number, { minLength: 4, maxLength: 4 }), { minLength: 3, maxLength: 4 });
    const styles = fc.record({
      start: fc.constantFrom('', '\uFEFF'),
      top: fc.subarray(['Pose of camera 2', '# 1 2 3 4', '', 'a,b,c,d']),
      separator: fc.constantFrom(' ', '   ', '\t', ',', ', ', ';'),
      tail: fc.constantFrom('', ' ', ',', ' # note'),
      newline: fc.constantFrom('\n', '\r\n', '\r', '\n\n'),
      quote: fc.constantFrom('', '"'),
    });
    const property = fc.property(matrices, styles, async (matrix, { start, top, separator, tail, newline, quote }) => {
      const rows = matrix.map((row) => row.map((value) => quote + value + quote).join(separator) + tail);
      assert.deepEqual(await readMatrix(writeTempFile(start + [...top, ...rows].join(newline))), matrix);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('keep the heading, line numbers and quoted spaces', async () => {
    const { heading, rows } = await readTable(writeTempFile('# file: a.bag\n\n1.5 "my images/1.png"\n'));
    assert.deepEqual(heading, [['file:', 'a.bag']]);
    assert.deepEqual(rows, [{ line: 3, text: '1.5 "my images/1.png"', cells: ['1.5', 'my images/1.png'] }]);
  });

  it('count lines correctly where a line end or a character spans two chunks of the stream', async () => {
    for (const lineEnd of ['\r\n', '\r', '\n']) {
      // The row length is odd, so the boundaries of 64 KiB chunks fall at every offset in a row.
      const text = lineEnd.length === 1 ? '1 é' : '12 é';
      const { rows } = await readTable(writeTempFile((text + lineEnd).repeat(70_000)));
      assert.equal(rows.length, 70_000);
      assert.ok(rows.every((row, index) => row.text === text && row.line === index + 1));
    }
  });

  it('parse each spelling of NaN and infinity as non-finite', async () => {
    const matrix = await readMatrix(writeTempFile('-inf inf -Infinity\nnan NaN -nan\n-1.#INF 1.#QNAN -1.#IND00\n'));
    assert.deepEqual(matrix.flat().map(Number.isFinite), Array(9).fill(false));
  });

  it('reject a file that exceeds a size limit', async () => {
    const oversizedPath = writeTempFile('');
    truncateSync(oversizedPath, 2 ** 28 + 1);
    await assert.rejects(readTable(oversizedPath), /table.txt: it is larger than the limit of 256 MiB/);
    await assert.rejects(readTable(writeTempFile('\n'.repeat(5e6))), /more than the limit of 5000000 lines/);
    await assert.rejects(readTable(writeTempFile('1 '.repeat(5001))), /line 1: it has over 10000 characters/);
  });

  it('name the file, the line and the cause', async () => {
    await assert.rejects(
      readMatrix(writeTempFile('1 0 0\n\n0 0x1 0\n0 0 1')),
      /table.txt, line 3: "0x1" is not a number/,
    );
    await assert.rejects(readMatrix(writeTempFile('l.0 0.0 0\n0 1 0\n0 0 1')), /line 1: "l.0" is not a number/);
    await assert.rejects(readMatrix(writeTempFile('1 0 0\n0 1\n0 0 1')), /line 2: expected 3 values but found 2/);
    await assert.rejects(readMatrix(writeTempFile('')), /table.txt has 0 rows/);
    await assert.rejects(readTable(writeTempFile(Buffer.from('1 2', 'utf16le'))), /not UTF-8/);
    await assert.rejects(readTable(join(createTempDirectory(), 'gone.txt')), {
      name: 'UserError',
      message: /gone.txt/,
    });
  });
});
