import { isUserFacingError, UserError } from '../core/runtime/errors.js';
import type { Reporter } from '../core/runtime/reporter.js';
import type * as Public from './types.js';

/**
 * Matches a flag that is a separate word, or an indented line that starts with a letter, which is a shell command and
 * must stay verbatim.
 */
const FLAG_OR_COMMAND_PATTERN = /^ +[a-z].*$|(?<![^\s(])--[a-z][a-z-]*(?=$|[\s,;:)]|\.(?:\s|$))/gm;

/**
 * Replaces the command-line flags in internal errors and log messages with the option names of one library function.
 */
export class LibraryBoundary {
  readonly reporter: Reporter;
  readonly #optionsByKey: Map<string, string>;

  /**
   * `optionNames` are the options whose names are flags in camel case. `renamedOptions` maps any other flag, in camel
   * case, to its option name.
   */
  constructor(
    reporter?: Public.Reporter,
    optionNames: readonly string[] = [],
    renamedOptions: Record<string, string> = {},
  ) {
    this.#optionsByKey = new Map([
      ...optionNames.map((name) => [name, name] as const),
      ...Object.entries(renamedOptions),
    ]);
    this.reporter = {
      info: (message) => reporter?.info(this.#replaceFlags(message)),
      warn: (message) => reporter?.warn(this.#replaceFlags(message)),
      progress: (task, done, total, detail) => reporter?.progress(task, done, total, detail),
    };
  }

  /** Runs `operation`. Replaces the flags in a `UserError`'s message, and wraps a system error in a `UserError`. */
  async runOperation<Result>(operation: () => Promise<Result>): Promise<Result> {
    try {
      return await operation();
    } catch (error) {
      throw this.#translateError(error);
    }
  }

  /** Like `runOperation`, for a synchronous `operation`. */
  runSynchronously<Result>(operation: () => Result): Result {
    try {
      return operation();
    } catch (error) {
      throw this.#translateError(error);
    }
  }

  #translateError(error: unknown): unknown {
    if (!isUserFacingError(error)) return error;
    if (!(error instanceof UserError)) return new UserError(error.message, { cause: error });
    const message = this.#replaceFlags(error.message);
    return message === error.message ? error : new UserError(message);
  }

  #replaceFlags(message: string): string {
    return message.replace(FLAG_OR_COMMAND_PATTERN, (text) => {
      const option = this.#optionsByKey.get(
        text.slice(2).replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()),
      );
      return option === undefined ? text : `\`${option}\``;
    });
  }
}
