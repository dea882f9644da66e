import assert from 'node:assert/strict';
import { createTempDirectory } from '../support.js';
import { runFuzzer } from './fuzz.js';
import { TARGETS } from './targets.js';

describe('malformed input', () => {
  it('is accepted or rejected with a clear error by every parser, within the time and memory limits', async function () {
    this.timeout(300_000);
    const results = await runFuzzer({ targetNames: Object.keys(TARGETS), cases: 60, directory: createTempDirectory() });
    assert.deepEqual(
      Object.values(results).flatMap(({ failures }) => failures),
      [],
    );
    for (const [name, { rejectedCount }] of Object.entries(results))
      assert.ok(rejectedCount > 0, `no mutation was rejected by ${name}`);
  });
});

describe('the fuzzer', () => {
  const targetsUrl = new URL('broken.fixture.js', import.meta.url).href;
  const fuzzFixtures = (targetNames, limits) =>
    runFuzzer({ targetsUrl, targetNames, cases: 1, directory: createTempDirectory(), limits });

  it('detects each kind of failure, and continues with the next case', async () => {
    const expected = {
      throws: /threw TypeError/,
      throwsUnclearError: /unclear message: Cannot/,
      exceedsCpuLimit: /took \d+ ms/,
      exceedsMemoryLimit: /took \d+ MB/,
    };
    const results = await fuzzFixtures([...Object.keys(expected), 'crashes', 'correct'], { cpuMs: 100, memoryMb: 150 });
    for (const [name, failure] of Object.entries(expected)) assert.match(results[name].failures.join(), failure);
    assert.match(results.crashes.failures.join(), /crashes case 0 \(sample.txt\) crashed/);
    assert.deepEqual(results.correct, { acceptedCount: 0, rejectedCount: 1, failures: [] });
    assert.match((await fuzzFixtures(['hangs'], { timeoutMs: 200 })).hangs.failures.join(), /hung/);
  });

  it('fails if a reader rejects its unmodified sample', async () => {
    await assert.rejects(fuzzFixtures(['rejectsAll']), /failed outside a case/);
  });
});
