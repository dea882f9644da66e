// npm run fuzz -- [TARGET...] [--cases N] [--first N]
import { parseArgs } from 'node:util';
import { createTempDirectory } from '../support.js';
import { runFuzzer } from './fuzz.js';
import { TARGETS } from './targets.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { cases: { type: 'string', default: '2000' }, first: { type: 'string', default: '0' } },
});
const [cases, first] = [Number(values.cases), Number(values.first)];
if (!positionals.every((name) => name in TARGETS) || !(cases > 0 && first >= 0)) {
  console.error(`usage: npm run fuzz -- [${Object.keys(TARGETS).join('|')}]... [--cases N] [--first N]`);
  process.exit(2);
}
for (const name of positionals.length > 0 ? positionals : Object.keys(TARGETS)) {
  const { acceptedCount, rejectedCount, failures } = (
    await runFuzzer({ targetNames: [name], cases, first, directory: createTempDirectory() })
  )[name];
  console.log(`${name}: ${acceptedCount} accepted, ${rejectedCount} rejected, ${failures.length} failures`);
  for (const failure of failures) console.log(`  ${failure}`);
  if (failures.length > 0) process.exitCode = 1;
}
