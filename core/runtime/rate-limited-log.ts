import type { Reporter } from './reporter.js';

const MAX_LOGGED_ERRORS = 5;

/** Counts an error that may occur on every frame, and logs only the first `MAX_LOGGED_ERRORS` occurrences. */
export class RateLimitedErrorLog {
  count = 0;
  firstCause: string | undefined;
  lastCause: string | undefined;
  readonly #reporter: Reporter;
  readonly #messagePrefix: string;

  constructor(reporter: Reporter, messagePrefix: string) {
    this.#reporter = reporter;
    this.#messagePrefix = messagePrefix;
  }

  add(cause: string): void {
    this.firstCause ??= cause;
    this.lastCause = cause;
    if (++this.count > MAX_LOGGED_ERRORS) return;
    this.#reporter.warn(
      `${this.#messagePrefix}: ${cause}${this.count === MAX_LOGGED_ERRORS ? ' (further ones are only counted)' : ''}`,
    );
  }
}
