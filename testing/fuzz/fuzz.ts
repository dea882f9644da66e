import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const CHILD_SCRIPT = fileURLToPath(new URL('child.js', import.meta.url));
const TARGETS_URL = new URL('targets.js', import.meta.url).href;
/** Limits per case. `cpuMs` is CPU time, so machine load causes no failure; only `timeoutMs` is wall time. */
const LIMITS = { cpuMs: 1000, memoryMb: 768, timeoutMs: 30_000 };

/** Runs cases in a child process. Returns the case that terminated the process, or undefined if all cases ran. */
async function runChild(job, onResult) {
  const child = spawn(
    process.execPath,
    [`--max-old-space-size=${job.limits.memoryMb}`, CHILD_SCRIPT, JSON.stringify(job)],
    {
      env: { ...process.env, TMPDIR: job.directory },
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    },
  );
  const stderr = text(child.stderr);
  let currentCase, watchdog;
  let [isCaseRunning, needsRestart, hasTimedOut] = [false, false, false];
  for await (const line of createInterface({ input: child.stdio[3] })) {
    const { started, result, isDone } = JSON.parse(line);
    clearTimeout(watchdog);
    if (isDone) return undefined;
    [currentCase, isCaseRunning, needsRestart] = [started ?? currentCase, !!started, !!result?.needsRestart];
    if (result) onResult(currentCase, result);
    else watchdog = setTimeout(() => (hasTimedOut = child.kill('SIGKILL')), job.limits.timeoutMs);
  }
  clearTimeout(watchdog);
  if (!isCaseRunning && !needsRestart) throw new Error(`the fuzzer failed outside a case: ${await stderr}`);
  if (isCaseRunning)
    onResult(currentCase, { failure: hasTimedOut ? 'hung' : `crashed: ${(await stderr).slice(0, 1000)}` });
  return currentCase;
}

/**
 * Runs cases `first` to `first + cases - 1` of each target in `targetNames`, with files in `directory`. A case is determined by
 * its target name and number. Returns the accepted and rejected counts and the failures of each target.
 */
export async function runFuzzer({ targetNames, cases, directory, first = 0, targetsUrl = TARGETS_URL, limits = {} }) {
  const results = Object.fromEntries(
    targetNames.map((name) => [name, { acceptedCount: 0, rejectedCount: 0, failures: [] }]),
  );
  const onResult = ({ name, number, file }, { failure, isRejected }) => {
    if (failure) results[name].failures.push(`${name} case ${number} (${file}) ${failure}`);
    else results[name][isRejected ? 'rejectedCount' : 'acceptedCount']++;
  };
  let job = { targetsUrl, targetNames, first, from: first, cases, directory, limits: { ...LIMITS, ...limits } };
  for (let fatalCase; (fatalCase = await runChild(job, onResult));) {
    job = { ...job, targetNames: targetNames.slice(targetNames.indexOf(fatalCase.name)), from: fatalCase.number + 1 };
  }
  return results;
}
