import { existsSync } from 'node:fs';
import { basename, extname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { DirectoryLock } from '../core/io/directory-lock.js';
import { UserError } from '../core/runtime/errors.js';
import { formatCount } from '../core/runtime/reporter.js';
import { defineSetting } from '../core/runtime/settings.js';
import { defineCommand } from './command.js';

const shard = z
  .string()
  .regex(/^\d+\/\d+$/, 'expected I/N, such as 2/8')
  .transform((text) => text.split('/').map(Number) as [number, number])
  .refine(([index, count]) => index >= 1 && index <= count, 'I must be between 1 and N');

function parseVariables(assignments: readonly string[]): Record<string, string> {
  const pairs = assignments.map((assignment) => {
    const pair = /^(\w+)=(.*)$/s.exec(assignment);
    if (!pair) throw new UserError(`expected NAME=VALUE, not ${assignment}`);
    return [pair[1], pair[2]] as const;
  });
  return Object.fromEntries(pairs);
}

export const BENCHMARK_COMMAND = defineCommand({
  name: 'benchmark',
  summary: 'Run methods on scenes, score them with one protocol, and write tables and a report.',
  example: 'semfuse benchmark tum TUM=data/tum --out runs/tum',
  operands: [
    ['<CONFIG>', 'a YAML file, or a bundled configuration: small, samples, scannet, nyuv2 or tum'],
    ['[NAME=VALUE...]', 'the value of ${NAME} in CONFIG, which overrides the environment variable'],
  ],
  settings: z.object({
    out: defineSetting(z.string().min(1).optional(), 'DIR', 'the output directory; by default runs/benchmark-CONFIG'),
    shard: defineSetting(shard.optional(), 'I/N', 'run only shard I of N of the scenes, and write no tables'),
    merge: defineSetting(
      z.boolean().default(false),
      undefined,
      'run no method, and write the tables from the finished results',
    ),
    check: defineSetting(z.boolean().default(false), undefined, 'only validate the configuration, and list its rows'),
  }),

  async execute([config, ...assignments], { out: requestedDirectory, shard, merge, check }, reporter) {
    if (shard && merge) throw new UserError('--merge combines all shards, and cannot be used with --shard');
    const bundledPath = fileURLToPath(new URL(`../../launch/benchmarks/${basename(config)}.yaml`, import.meta.url));
    const path = /^\w+$/.test(config) && existsSync(bundledPath) ? bundledPath : config;
    const { readBenchmarkPlan } = await import('../scoring/benchmark/config.js');
    const { METHOD_REGISTRY } = await import('../scoring/benchmark/method-registry.js');
    const plan = readBenchmarkPlan(path, METHOD_REGISTRY, { ...process.env, ...parseVariables(assignments) });
    if (check) {
      const rows = plan.methodConfigs.map(({ name, scenes }) => ({ name, scenes: scenes.map((scene) => scene.name) }));
      return {
        json: { rows },
        text: rows.map(({ name, scenes }) => `${name}: ${formatCount(scenes.length, 'scene')}`).join('\n'),
      };
    }

    const out = requestedDirectory ?? join('runs', `benchmark-${basename(path, extname(path))}`);
    // Shards and a merge take a shared lock; an unsharded run takes an exclusive lock.
    using _lock = new DirectoryLock(out, shard || merge ? 'shared' : 'exclusive');
    const { runBenchmarkPlan } = await import('../scoring/benchmark/runner.js');
    const results = await runBenchmarkPlan(plan, { outputDirectory: resolve(out), shard, merge }, reporter);
    const [failed, reused] = [
      results.filter(({ accumulators }) => !accumulators).length,
      results.filter(({ isCached }) => isCached).length,
    ];
    const counts = { made: results.length - failed - reused, reused, failed };
    const countsText = `${formatCount(counts.made, 'result')} made, ${reused} reused, ${failed} failed`;
    const failure = new UserError(`${failed} of ${formatCount(results.length, 'result')} failed`);
    const afterOutput = failed > 0 ? () => Promise.reject(failure) : undefined;
    if (shard) {
      const text = `Shard ${shard.join('/')}: ${countsText}. When all shards have finished, rerun with --merge instead of --shard.`;
      return { json: { out, shard, counts }, text, afterOutput };
    }

    const { resultsJson, text } = await (await import('../scoring/report/write.js')).writeReport(plan, results, out);
    return {
      json: { out, counts, ...resultsJson },
      text: `${text}\n\n${countsText}. The report is ${join(out, 'report.html')}, and the tables are in ${join(out, 'tables')}.`,
      afterOutput,
    };
  },
});
