// Runs the semfuse executable in a child process.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const EXECUTABLE = fileURLToPath(new URL('../../scripts/semfuse.cjs', import.meta.url));

export const runSemfuse = (...args) => spawnSync(process.execPath, [EXECUTABLE, ...args], { encoding: 'utf8' });

export function runSemfuseJson(...args) {
  const { status, stdout, stderr } = runSemfuse(...args, '--json');
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

export function assertUserError({ status, stderr }, message) {
  assert.equal(status, 1, stderr);
  assert.match(stderr, message);
  assert.doesNotMatch(stderr, /^\s+at .*:\d+:\d+/m);
}

/** Spawns a command without waiting. `output` accumulates its stdout and stderr, and `ended` resolves when it exits. */
export function startSemfuse(args, env = {}) {
  const child = spawn(process.execPath, [EXECUTABLE, ...args], { env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (output[stream] += text));
  return { child, output, ended: once(child, 'close').then(([status]) => ({ status, ...output })) };
}
