import assert from 'node:assert/strict';
import { chmodSync, copyFileSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { zstdCompressSync } from 'node:zlib';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { createTempDirectory } from '../../testing/support.js';
import { scanBag } from './reader.js';
import { openReadOnlyDatabase } from './sqlite-open.js';
import { BagWriter } from './writer.js';
import { decompressZstd, decompressZstdFile } from './zstd.js';

describe('openReadOnlyDatabase', () => {
  /** Copies a database that is still open, with one row in the main file and one in the write-ahead log. */
  function createCrashedDatabase() {
    const [livePath, directory] = [join(createTempDirectory(), 'live.db3'), createTempDirectory()];
    const path = join(directory, 'a #1?%20.db3');
    using live = new DatabaseSync(livePath);
    live.exec(`CREATE TABLE numbers(value); INSERT INTO numbers VALUES (1);
      PRAGMA journal_mode = WAL; INSERT INTO numbers VALUES (2)`);
    for (const suffix of ['', '-wal']) copyFileSync(livePath + suffix, path + suffix);
    return { directory, path };
  }
  const snapshotDirectory = (directory) =>
    readdirSync(directory).map((name) => {
      const path = join(directory, name);
      return [name, readFileSync(path), statSync(path).mtimeMs];
    });

  const cases = {
    'a complete log': [2, () => {}],
    'read-only files': [2, (path) => [path, `${path}-wal`].forEach((file) => chmodSync(file, 0o444))],
    'an empty log': [1, (path) => truncateSync(`${path}-wal`)],
    'a log that ends inside its only frame': [1, (path) => truncateSync(`${path}-wal`, 1000)],
  };
  for (const [name, [expectedRowCount, modify]] of Object.entries(cases)) {
    it(`reads the committed rows and leaves the directory unchanged with ${name}`, () => {
      const { directory, path } = createCrashedDatabase();
      modify(path);
      const expected = snapshotDirectory(directory);
      {
        using database = openReadOnlyDatabase(path);
        assert.equal(database.prepare('SELECT * FROM numbers').all().length, expectedRowCount);
      }
      assert.deepEqual(snapshotDirectory(directory), expected);
    });
  }
});

describe('zstd', () => {
  const content = Buffer.from(Array.from({ length: 100_000 }, (_, index) => index ** 2).join());

  it('limits the output to the expected size', () => {
    assert.deepEqual(decompressZstd(zstdCompressSync(content), content.length), content);
    assert.throws(() => decompressZstd(zstdCompressSync(content), 1000), /more bytes than allowed/);
  });

  it('decompresses concatenated frames, and the complete blocks of a truncated file', async () => {
    const [inputPath, outputPath] = ['in', 'out'].map((name) => join(createTempDirectory(), name));
    const frame = zstdCompressSync(content);
    writeFileSync(inputPath, Buffer.concat([frame, frame.subarray(0, frame.length >> 1)]));
    await decompressZstdFile(inputPath, outputPath, SILENT_REPORTER);
    const output = readFileSync(outputPath);
    assert.ok(output.length > 1.2 * content.length);
    assert.ok(output.equals(Buffer.concat([content, content]).subarray(0, output.length)));
  });
});

describe('BagWriter', () => {
  it("writes messages that are views of Node's Buffer pool", async () => {
    const path = join(createTempDirectory(), 'pooled.mcap');
    const type = { name: 'std_msgs/msg/String', schema: 'string data', encode: (text) => Buffer.from(text) };
    await using writer = await BagWriter.create(path, false);
    for (const text of ['first', 'second']) writer.add({ name: '/text', type }, 1, text);
    await writer.finish();
    const texts = [];
    (await scanBag(path, (message) => texts.push(String(message.file.read(message))), SILENT_REPORTER)).close();
    assert.deepEqual(texts, ['first', 'second']);
  });
});
