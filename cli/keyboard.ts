import { spawnSync } from 'node:child_process';
import type { Reporter } from '../core/runtime/reporter.js';

/** In raw mode the terminal delivers these control characters as input instead of raising their signals. */
const SIGNAL_KEYS: Partial<Record<string, NodeJS.Signals>> = { '\x03': 'SIGINT', '\x1a': 'SIGTSTP', '\x1c': 'SIGQUIT' };

/**
 * Whether this process is in the terminal's foreground group. A background job that reads or configures the terminal is
 * suspended.
 */
function isForegroundProcess(): boolean {
  if (!process.stdin.isTTY) return false;
  const psResult = spawnSync('ps', ['-o', 'stat=', '-p', String(process.pid)], { encoding: 'utf8' });
  return psResult.status === 0 && psResult.stdout.includes('+');
}

/** Until `playback` settles, the space key toggles `player.paused`. */
export async function runWithPauseKey<Result>(
  player: { paused: boolean },
  reporter: Reporter,
  playback: Promise<Result>,
): Promise<Result> {
  if (!isForegroundProcess()) return playback;
  const { stdin } = process;
  const restoreTerminal = () => stdin.off('data', onKeys).setRawMode(false).pause();
  function onKeys(keys: Buffer): void {
    for (const key of keys.toString()) {
      if (key === ' ') player.paused = !player.paused;
      const signal = SIGNAL_KEYS[key];
      if (!signal) continue;
      restoreTerminal();
      // PID 0 signals the entire process group, as the terminal would.
      process.kill(0, signal);
    }
  }
  stdin.setRawMode(true).on('data', onKeys);
  reporter.info('Space pauses.');
  return playback.finally(restoreTerminal);
}
