// Runs a semfuse command in a child process, so that its peak memory is measured separately and a crash fails only one
// scene.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { z } from 'zod';
import { UserError } from '../../core/runtime/errors.js';
import { describeSetting, toDelimitedCase } from '../../core/runtime/settings.js';
import { SUPERVISED_VARIABLE, type SupervisedResponse } from '../../core/runtime/supervision.js';
import type { BenchmarkSettings } from './plan.js';

const EXECUTABLE = fileURLToPath(new URL('../../../scripts/semfuse.cjs', import.meta.url));

/** The file that receives a command's standard error. */
export const getLogPath = (directory: string): string => join(directory, 'log.txt');

/** Converts `settings` to command-line flags. `schemas` must include each boolean setting. */
export function formatFlags(settings: Partial<BenchmarkSettings>, schemas: z.ZodRawShape): string[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (typeof value !== 'boolean') return value === undefined ? [] : `--${toDelimitedCase(key, '-')}=${value}`;
    // A boolean has a flag only for the opposite of its default.
    const { flag } = describeSetting(key, schemas[key] as z.ZodType);
    return value === flag.startsWith('--no-') ? [] : flag;
  });
}

/** Returns the command's JSON result and peak memory, or throws its error. Its log goes to `logDirectory`. */
export async function runSemfuseCommand<Result>(name: string, args: readonly string[], logDirectory: string) {
  const logPath = getLogPath(logDirectory);
  await using logFile = await open(logPath, 'a');
  const child = spawn(process.execPath, [EXECUTABLE, name, ...args], {
    env: { ...process.env, [SUPERVISED_VARIABLE]: '1' },
    stdio: ['pipe', 'pipe', logFile.fd],
  });
  const closed = once(child, 'close') as Promise<[exitCode: number | null, signal: string | null]>;
  const [output, [exitCode, signal]] = await Promise.all([text(child.stdout!), closed]);
  // A command that crashed has printed no complete line.
  const line = output.split('\n').at(-2);
  const response = line ? (JSON.parse(line) as SupervisedResponse<Result>) : undefined;
  if (response && 'error' in response) throw new UserError(response.error);
  if (response && exitCode === 0) return response;
  throw new UserError(`semfuse ${name} ended with ${signal ?? `status ${exitCode}`}; see ${logPath}`);
}
