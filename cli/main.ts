import { Command as Program, CommanderError, Option } from 'commander';
import type { z } from 'zod';
import { isUserFacingError } from '../core/runtime/errors.js';
import { describeSetting, parseSettings, toDelimitedCase } from '../core/runtime/settings.js';
import type { Command } from './command.js';
import { exitWithParent, formatErrorResponse, formatResultResponse, IS_SUPERVISED } from './supervised.js';
import { TerminalReporter } from './terminal.js';
import { VERSION } from '../core/runtime/version.js';

// The ROS arguments follow all others, and only `node` and `run` accept them.
const rosArgsIndex = ['node', 'run'].includes(process.argv[2]) ? process.argv.indexOf('--ros-args') : -1;
const rosArgs = rosArgsIndex < 0 ? [] : process.argv.slice(rosArgsIndex);

function createOption(key: string, schema: z.ZodType): Option {
  const { flag, help, defaultValue } = describeSetting(key, schema);
  return new Option(flag, defaultValue ? `${help} (default: ${defaultValue})` : help);
}

/** Writes `text` to standard output. If the write fails, logs the cause to standard error and resolves to false. */
async function printResult(text: string): Promise<boolean> {
  // The stream emits the error that it passes to the callback, and would throw it without a listener.
  process.stdout.on('error', () => {});
  const error = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) =>
    process.stdout.write(text, resolve),
  );
  if (!error) return true;
  const { getDiskFullReason } = await import('../core/io/atomic-file.js');
  const cause = error.code === 'EPIPE' ? 'the pipe is closed' : (getDiskFullReason(error) ?? error.message);
  console.error(`semfuse: cannot write to standard output: ${cause}`);
  return false;
}

async function executeCommand(command: Command, operands: string[], flags: Record<string, unknown>): Promise<number> {
  const reporter = new TerminalReporter();
  if (IS_SUPERVISED) exitWithParent();
  try {
    const settings = parseSettings(command.settings, flags, (key) => `--${toDelimitedCase(key, '-')}`);
    const output = await command.execute(operands, settings, reporter, { flags, rosArgs });
    reporter.endProgress();
    const isPrinted = await printResult(
      IS_SUPERVISED ? formatResultResponse(output.json) : `${flags.json ? JSON.stringify(output.json) : output.text}\n`,
    );
    await output.afterOutput?.();
    return isPrinted ? 0 : 1;
  } catch (error) {
    reporter.endProgress();
    console.error(isUserFacingError(error) ? `semfuse: ${error.message}` : error);
    if (IS_SUPERVISED && isUserFacingError(error)) await printResult(formatErrorResponse(error.message));
    return 1;
  }
}

let helpText = '';
const program = new Program('semfuse').description('Live semantic mapping from an RGB-D camera.').version(VERSION);
// commander prints the help and the version itself, and exits before a failed write is reported.
program.configureOutput({ writeOut: (text) => void (helpText += text) }).exitOverride();
const GROUP_DESCRIPTIONS: Record<string, string> = {
  node: 'Run one node on a ROS 2 graph.',
  score: "Score any system's trajectory, surface, labels or instances against a reference.",
};

/**
 * Imports only the requested module for `score` and `info`: scripts call them in loops, and importing all commands
 * would add 20 % to their run time.
 */
async function importCommands(commandName: string): Promise<readonly Command[]> {
  if (commandName === 'score') return (await import('./score.js')).SCORE_COMMANDS;
  if (commandName === 'info') return [(await import('./info.js')).INFO_COMMAND];
  return (await import('./commands.js')).COMMANDS;
}

function registerCommand(command: Command): void {
  const [name, subcommandName] = command.name.split(' ');
  const parent = subcommandName
    ? (program.commands.find((group) => group.name() === name) ??
      program.command(name).description(GROUP_DESCRIPTIONS[name]))
    : program;
  const subcommand = parent.command(subcommandName ?? name).description(command.summary);
  for (const [notation, help] of command.operands) subcommand.argument(notation, help);
  for (const [key, schema] of Object.entries<z.ZodType>(command.settings.shape))
    subcommand.addOption(createOption(key, schema));
  subcommand
    .option('--json', 'print only one JSON object on standard output')
    .addHelpText('after', `\nExample:\n  ${command.example}`)
    // Native threads of Dawn, ONNX Runtime or DDS can keep a finished process alive, so exit explicitly.
    .action(async () => process.exit(await executeCommand(command, subcommand.args, subcommand.opts())));
}

const KERNEL_COMMAND_PATTERN = /^(run|export|simulate|label|node (mapper|labeler))( |$)/;
if (KERNEL_COMMAND_PATTERN.test(process.argv.slice(2, 4).join(' ')) && !process.argv.includes('--help'))
  await (await import('./restart.js')).restartWithCachedDriver();

(await importCommands(process.argv[2])).forEach(registerCommand);
try {
  await program.parseAsync(process.argv.slice(0, process.argv.length - rosArgs.length));
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exit(!helpText || (await printResult(helpText)) ? error.exitCode : 1);
}
