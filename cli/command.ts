import type { z } from 'zod';
import type { Reporter } from '../core/runtime/reporter.js';

export interface CommandOutput {
  /** The result that is printed with `--json`. */
  readonly json: object;
  /** The result that is printed without `--json`. */
  readonly text: string;
  /** Called after the result is printed. The process exits when it settles, with status 1 if it rejects. */
  readonly afterOutput?: () => Promise<void>;
}

/** The unvalidated command-line arguments, for commands that merge them with ROS parameters. */
export interface CommandLineArguments {
  readonly flags: Record<string, unknown>;
  /** `--ros-args` and all following arguments. */
  readonly rosArgs: string[];
}

/**
 * A subcommand. Its module imports slow-loading dependencies dynamically in `execute`, so that `--help` starts quickly.
 */
export interface Command<Schema extends z.ZodObject = z.ZodObject> {
  /** The subcommand's name, optionally prefixed by the group `node` or `score`. */
  readonly name: string;
  readonly summary: string;
  readonly example: string;
  /** In commander's notation: `<REQUIRED>`, `[OPTIONAL]`, `<SEVERAL...>`. */
  readonly operands: readonly (readonly [notation: string, help: string])[];
  readonly settings: Schema;
  execute(
    operands: string[],
    settings: z.output<Schema>,
    reporter: Reporter,
    rawArguments: CommandLineArguments,
  ): Promise<CommandOutput>;
}

export function defineCommand<Schema extends z.ZodObject>(command: Command<Schema>): Command<Schema> {
  return command;
}
