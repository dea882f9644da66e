// Runs fuzz cases in a child process. It reports each case on fd 3 before starting it, so the parent can attribute a
// crash.
import { mkdirSync, writeFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { isUserError } from '../../core/runtime/errors.js';
import { createSeededRandom } from '../../core/runtime/random.js';
import { readPeakMemoryMb } from '../../core/runtime/memory.js';
import { encodeSample, mutateSample, pickRandom } from './mutate.js';

const { targetsUrl, targetNames, first, from, cases, directory, limits } = JSON.parse(process.argv[2]);
/** Matches V8 and Node.js internal error messages, which do not name the cause in the input. */
const UNCLEAR_MESSAGE_PATTERN =
  /Cannot (read|set) propert|Cannot convert|is not (a function|iterable)|call stack|Invalid (\w+ )?(\w+ )?length|outside the bounds|outside buffer bounds|is out of range|allocation failed|\[object Object\]/;
const MAX_MESSAGE_LENGTH = 20_000;

const sendToParent = (message) => writeSync(3, `${JSON.stringify(message)}\n`);

function writeSample(path, bytes) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

async function runCase(readSample) {
  const usageBefore = process.cpuUsage();
  const error = await readSample().then(
    () => undefined,
    (error) => error,
  );
  const { user, system } = process.cpuUsage(usageBefore);
  const [cpuMs, peakMb] = [(user + system) / 1000, readPeakMemoryMb()];
  if (peakMb > limits.memoryMb) return { failure: `took ${peakMb.toFixed(0)} MB`, needsRestart: true };
  if (error && !isUserError(error)) return { failure: `threw ${error.stack}` };
  if (error && (UNCLEAR_MESSAGE_PATTERN.test(error.message) || error.message.length > MAX_MESSAGE_LENGTH))
    return { failure: `gave an unclear message: ${error.message.slice(0, 300)}` };
  if (cpuMs > limits.cpuMs) return { failure: `took ${cpuMs.toFixed(0)} ms` };
  return { isRejected: !!error };
}

const { TARGETS } = await import(targetsUrl);
for (const [targetIndex, name] of targetNames.entries()) {
  const target = await TARGETS[name]();
  const targetDirectory = join(directory, name);
  const readSample = async (file) => target.read(join(targetDirectory, target.path ?? file));
  const samples = Object.entries(target.files);
  for (const [file, sample] of [...samples, ...Object.entries(target.auxiliaryFiles ?? {})])
    writeSample(join(targetDirectory, file), await encodeSample(sample));
  // Unmodified samples must be accepted; otherwise a reader that rejects all input would pass.
  for (const [file] of samples) await readSample(file);

  for (let number = targetIndex === 0 ? from : first; number < first + cases; number++) {
    const random = createSeededRandom(crc32(`${name} ${number}`));
    const [file, sample] = pickRandom(random, samples);
    writeSample(join(targetDirectory, file), await mutateSample(random, sample));
    sendToParent({ started: { name, number, file } });
    const result = await runCase(() => readSample(file));
    sendToParent({ result });
    // Peak RSS never decreases, so the remaining cases need a new process.
    if (result.needsRestart) process.exit(0);
    writeSample(join(targetDirectory, file), await encodeSample(sample));
  }
}
sendToParent({ isDone: true });
process.exit(0);
