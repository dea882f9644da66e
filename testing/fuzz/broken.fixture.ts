// Readers with one defect each, which the fuzzer must detect. Except for `rejectsAll`, each accepts the unmodified
// sample.
import { readFileSync } from 'node:fs';
import { UserError } from '../../core/runtime/errors.js';

const SAMPLE = 'count 3\n1 2 3\n';

const createTarget = (onMutatedInput) => () => ({
  files: { 'sample.txt': SAMPLE },
  read: (path) => readFileSync(path, 'utf8') === SAMPLE || onMutatedInput(),
});

function consumeCpu(durationMs) {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1000 * durationMs;);
}

export const TARGETS = {
  correct: createTarget(() => Promise.reject(new UserError('its count is wrong'))),
  throws: createTarget(() => null.count),
  throwsUnclearError: createTarget(() =>
    Promise.reject(new UserError("Cannot read properties of null (reading 'count')")),
  ),
  exceedsCpuLimit: createTarget(() => consumeCpu(150)),
  exceedsMemoryLimit: createTarget(() => Buffer.alloc(160e6, 1)),
  crashes: createTarget(() => process.exit(1)),
  hangs: createTarget(() => new Promise((done) => setTimeout(done, 1e9))),
  rejectsAll: () => ({ files: { 'sample.txt': SAMPLE }, read: () => Promise.reject(new UserError('no')) }),
};
