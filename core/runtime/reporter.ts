/** Receives the log messages and progress of long-running operations, which never write to the terminal themselves. */
export interface Reporter {
  info(message: string): void;
  warn(message: string): void;
  /** Called with `done` increasing to `total`. */
  progress(task: string, done: number, total: number, detail?: string): void;
}

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const SILENT_REPORTER: Reporter = { info() {}, warn() {}, progress() {} };
