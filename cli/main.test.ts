import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { assertUserError, EXECUTABLE, runSemfuse, startSemfuse } from '../testing/command.js';
import { requireRos, createTempDirectory } from '../testing/support.js';

describe('the executable', () => {
  let scoreArgs, oldNodeHook;
  before(() => {
    const path = join(createTempDirectory(), 'trajectory.tum');
    writeFileSync(path, '0 0 0 0 0 0 0 1\n1 1 0 0 0 0 0 1\n2 1 1 0 0 0 0 1\n3 1 1 1 0 0 0 1\n');
    scoreArgs = ['score', 'trajectory', path, path, '--json'];
    oldNodeHook = join(createTempDirectory(), 'old-node.cjs');
    writeFileSync(oldNodeHook, "Object.defineProperty(process.versions, 'node', { value: '24.9.0' });");
  });
  const UNSUPPORTED_NODE_PATTERN = /needs Node 26 or later, and this is Node 24\.9\.0/;

  it('reports a full standard output', () => {
    using cleanup = new DisposableStack();
    const stdio = ['ignore', cleanup.adopt(openSync('/dev/full', 'w'), closeSync), 'pipe'];
    for (const args of [scoreArgs, ['score', 'trajectory', '--help']]) {
      const result = spawnSync(process.execPath, [EXECUTABLE, ...args], { stdio, encoding: 'utf8' });
      assertUserError(result, /^semfuse: cannot write to standard output: the disk is full$/m);
    }
  });

  it('reports a closed pipe', async () => {
    const { child, ended } = startSemfuse(scoreArgs);
    child.stdout.destroy();
    assertUserError(await ended, /^semfuse: cannot write to standard output: the pipe is closed$/m);
  });

  it('exits with 0 after the help, and with 1 after an unknown option', () => {
    const { status, stdout } = runSemfuse('info', '--help');
    assert.deepEqual([status, /^Usage: semfuse info[^]*Example:/.test(stdout)], [0, true]);
    assertUserError(runSemfuse('info', 'bag', '--unknown'), /unknown option/);
  });

  it('rejects an unsupported Node version', () => {
    assertUserError(
      spawnSync(process.execPath, ['-r', oldNodeHook, EXECUTABLE], { encoding: 'utf8' }),
      UNSUPPORTED_NODE_PATTERN,
    );
  });

  it('fails CMake configuration with an unsupported Node version', function () {
    requireRos(this);
    const source = fileURLToPath(new URL('../../ros2_ws/src/semfuse', import.meta.url));
    const env = { ...process.env, NODE_OPTIONS: `--require "${oldNodeHook}"` };
    assertUserError(
      spawnSync('cmake', ['-S', source, '-B', createTempDirectory()], { env, encoding: 'utf8' }),
      UNSUPPORTED_NODE_PATTERN,
    );
  });
});
