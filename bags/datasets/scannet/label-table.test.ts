import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../../testing/support.js';
import { findLabelTable } from './label-table.js';

const CLEAN = 'id\traw_category\tcount\tnyu40id\n1\twall\t80\t1\n2\toffice chair\t46\t5\n3\tthing\t1\t\n';

function readTableText(content) {
  const labelTable = join(createTempDirectory(), 'labels.tsv');
  writeFileSync(labelTable, content);
  return findLabelTable(undefined, { labelTable });
}

describe("ScanNet's label table", () => {
  it('parses to the same classes in every spreadsheet export format', async () => {
    for (const content of [
      CLEAN,
      `\uFEFF${CLEAN.replace('\n', '\r\n').replace('1\n', '1\r')}`,
      `sep=;\n${CLEAN.replaceAll('\t', ';')};;;\n`,
      `My labels\n\n${CLEAN.replaceAll('\t', ',').replace('office chair', '"Office Chair"')}`,
      CLEAN.replace(/.*/, 'ID \t Raw Category\tCount\tNYU40 id').replace(/\t(\d)\n/g, '\t$1.0\n'),
    ]) {
      const { nyu40ByRawId, nyu40ByName } = await readTableText(content);
      assert.deepEqual([...nyu40ByRawId.subarray(0, 4)], [0, 1, 5, 0], content);
      assert.deepEqual(Object.fromEntries(nyu40ByName), { wall: 1, 'office chair': 5, thing: 0 }, content);
    }
  });

  it('reports a missing column and an invalid id', async () => {
    await assert.rejects(
      readTableText(CLEAN.replace('wall', '')),
      /labels.tsv: it needs the columns id, raw_category and nyu40id/,
    );
    await assert.rejects(readTableText(CLEAN.replace('\t5\n', '\t41\n')), /"office chair" has id "2" and nyu40id "41"/);
  });
});
