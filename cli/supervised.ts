// The child process's side of the supervision protocol (see `SupervisedResponse`).
import { readPeakMemoryMb } from '../core/runtime/memory.js';
import { SUPERVISED_VARIABLE, type SupervisedResponse } from '../core/runtime/supervision.js';

export const IS_SUPERVISED = !!process.env[SUPERVISED_VARIABLE];

/** Kills this process at the end of standard input, which occurs when the parent process exits, even by SIGKILL. */
export function exitWithParent(): void {
  process.stdin.on('end', () => process.kill(process.pid, 'SIGKILL')).resume();
}

const formatResponse = (response: SupervisedResponse<object>): string => `${JSON.stringify(response)}\n`;

export const formatResultResponse = (result: object) => formatResponse({ result, peakMemoryMb: readPeakMemoryMb() });

export const formatErrorResponse = (error: string) => formatResponse({ error });
