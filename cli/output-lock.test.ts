import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { BagWriter } from '../bags/rosbag/writer.js';
import { DirectoryLock } from '../core/io/directory-lock.js';
import { writeBenchmark } from '../scoring/report/results.fixture.js';
import { assertUserError, runSemfuse, startSemfuse } from '../testing/command.js';
import { STORED_DIRECTORY } from '../testing/datasets.js';
import { waitUntil } from '../testing/ros.js';
import { createTempDirectory } from '../testing/support.js';

const BAG_PATH = join(STORED_DIRECTORY, '0.1.0/bag');
const LOCKED_PATTERN = /is being written by another semfuse command/;

describe('an output that another command is writing', () => {
  it('fails a second run, even with --overwrite, until the first is killed', async () => {
    const outputPath = join(createTempDirectory(), 'run');
    const args = ['run', BAG_PATH, ...'--poses given --model none --no-foxglove --out'.split(' '), outputPath];
    const firstRun = startSemfuse([...args, '--loop']);
    try {
      await waitUntil('the first run', () => firstRun.output.stderr.includes('Source:'), 60_000);
      assertUserError(runSemfuse(...args, '--overwrite'), LOCKED_PATTERN);
    } finally {
      firstRun.child.kill('SIGKILL');
    }
    await firstRun.ended;
    new DirectoryLock(outputPath)[Symbol.dispose]();
  });

  it('fails label, segment, fit and benchmark', () => {
    const [outputPath, imagesPath] = [createTempDirectory(), createTempDirectory()];
    using _lock = new DirectoryLock(outputPath);
    for (const args of [
      ['label', join(STORED_DIRECTORY, '0.1.0/run/map.ply')],
      ['segment', imagesPath],
      ['fit', imagesPath],
      ['benchmark', writeBenchmark().config],
    ])
      assertUserError(runSemfuse(...args, '--out', outputPath), LOCKED_PATTERN);
    assert.deepEqual(readdirSync(outputPath), []);
  });

  it('fails convert and simulate, for a directory and for a file', async () => {
    const parentPath = createTempDirectory();
    for (const [name, ...args] of [
      ['bag.mcap', 'convert', BAG_PATH],
      ['bag', 'simulate', '--frames', '1', '--size', '32x32', '--out'],
    ]) {
      const writer = await BagWriter.create(join(parentPath, name), false);
      const result = runSemfuse(...args, join(parentPath, name));
      await writer.close();
      assertUserError(result, LOCKED_PATTERN);
    }
    assert.deepEqual(readdirSync(parentPath), []);
  });
});
