import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';
import { createTemporaryPath } from './atomic-file.js';
import { DirectoryLock, lockStagingDirectory } from './directory-lock.js';

const IN_USE = /UserError: .* is being written by another semfuse command/;

describe('DirectoryLock', () => {
  it('rejects a second holder through any path alias, and creates no file', () => {
    const parentPath = createTempDirectory();
    const [path, linkPath] = ['output', 'link'].map((name) => join(parentPath, name));
    using _lock = new DirectoryLock(path);
    symlinkSync(path, linkPath);
    for (const alias of [path, `${path}/`, linkPath]) assert.throws(() => new DirectoryLock(alias), IN_USE);
    assert.deepEqual(readdirSync(path), []);
  });

  it('removes only the empty directories that it created', () => {
    const parentPath = createTempDirectory();
    new DirectoryLock(join(parentPath, 'a/b'))[Symbol.dispose]();
    new DirectoryLock(parentPath)[Symbol.dispose]();
    assert.deepEqual(readdirSync(parentPath), []);
    {
      using _lock = new DirectoryLock(join(parentPath, 'c'));
      writeFileSync(join(parentPath, 'c/result'), '');
    }
    assert.ok(existsSync(join(parentPath, 'c/result')));
  });

  it('allows several shared holders, and keeps the directory while one remains', () => {
    const path = join(createTempDirectory(), 'output');
    const firstLock = new DirectoryLock(path, 'shared');
    using _secondLock = new DirectoryLock(path, 'shared');
    firstLock[Symbol.dispose]();
    assert.ok(existsSync(path));
    assert.throws(() => new DirectoryLock(path), IN_USE);
  });

  it('is released when its process gets SIGKILL', async () => {
    const path = createTempDirectory();
    const script = `new (await import(process.argv[1])).DirectoryLock(process.argv[2]); console.log('locked'); setInterval(() => {}, 1000)`;
    const args = ['--input-type=module', '--eval', script, import.meta.resolve('./directory-lock.js'), path];
    const child = spawn(process.execPath, args);
    try {
      await once(child.stdout, 'data');
      assert.throws(() => new DirectoryLock(path), IN_USE);
    } finally {
      child.kill('SIGKILL');
    }
    await once(child, 'close');
    new DirectoryLock(path)[Symbol.dispose]();
  });
});

describe('lockStagingDirectory', () => {
  it('rejects a second writer of the same target, but not of a similarly named target', () => {
    const parentPath = createTempDirectory();
    const lockTarget = (name) =>
      lockStagingDirectory(createTemporaryPath(join(parentPath, name)), join(parentPath, name));
    {
      using _lock = lockTarget('bag.mcap');
      assert.throws(() => lockTarget('bag.mcap'), IN_USE);
      lockTarget('bag')[Symbol.dispose]();
    }
    lockTarget('bag.mcap')[Symbol.dispose]();
    assert.deepEqual(readdirSync(parentPath), []);
  });
});
