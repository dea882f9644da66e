import { createRequire } from 'node:module';
import type { SingleBar } from 'cli-progress';
import type { Reporter } from '../core/runtime/reporter.js';

// Loaded on first use, since these libraries would take 10 % of a short command's run time.
const require = createRequire(import.meta.url);
const loadProgressLibrary = () => require('cli-progress') as typeof import('cli-progress');
const loadTableLibrary = () => require('cli-table3') as typeof import('cli-table3');

/** Logs messages and progress bars to standard error. Standard output is reserved for results. */
export class TerminalReporter implements Reporter {
  #bar: SingleBar | undefined;
  #task = '';

  info(message: string): void {
    this.endProgress();
    console.error(message);
  }

  warn(message: string): void {
    this.info(`Warning: ${message}`);
  }

  progress(task: string, done: number, total: number, detail = ''): void {
    if (task !== this.#task) this.endProgress();
    this.#task = task;
    if (!this.#bar) {
      if (done >= total) return;
      const { SingleBar } = loadProgressLibrary();
      this.#bar = new SingleBar({
        format: '{task} {bar} {percentage}% {detail}',
        barsize: 20,
        barCompleteChar: '█',
        barIncompleteChar: '░',
        linewrap: true,
        noTTYOutput: true,
        notTTYSchedule: 5000,
      });
      this.#bar.start(total, done, { task, detail });
    }
    this.#bar.setTotal(total);
    this.#bar.update(done, { detail });
    if (done >= total) this.endProgress();
  }

  endProgress(): void {
    this.#bar?.stop();
    this.#bar = undefined;
  }
}

export function formatTable(header: string[], rows: string[][]): string {
  const Table = loadTableLibrary();
  const table = new Table({ head: header, style: { head: [], border: [], compact: true } });
  table.push(...rows);
  return table.toString();
}

export function formatPercent(fraction: number | undefined): string {
  return fraction === undefined || Number.isNaN(fraction) ? '-' : `${(100 * fraction).toFixed(1)} %`;
}
