// The protocol between the benchmark and the semfuse commands that it spawns.
// It uses only the environment and the standard streams, because those survive a command's restart by execve.

/**
 * If this variable is set, a command prints a `SupervisedResponse` on standard output in place of its result, and is
 * killed when its standard input ends.
 */
export const SUPERVISED_VARIABLE = 'SEMFUSE_SUPERVISED';

/** `result` is what the command prints under `--json`. `error` is the message of a user-facing error. */
export type SupervisedResponse<Result> = { result: Result; peakMemoryMb: number } | { error: string };
