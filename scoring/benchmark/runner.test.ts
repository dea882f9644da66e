import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { BENCHMARK_COMMAND } from '../../cli/benchmark.js';
import { SILENT_REPORTER } from '../../core/runtime/reporter.js';
import { STORED_DIRECTORY } from '../../testing/datasets.js';
import { scoreFiles } from '../evaluation/score-files.js';
import { SPECIAL_CHARACTER_NAME, CONFIG, formatSlabPly, writeBenchmark } from '../report/results.fixture.js';

const runBenchmark = (config, options) =>
  BENCHMARK_COMMAND.execute([config], BENCHMARK_COMMAND.settings.parse(options), SILENT_REPORTER);
const runAndCountResults = async (config, options) => Object.values((await runBenchmark(config, options)).json.counts);
const assertClose = (actual, expected) => assert.ok(Math.abs(actual - expected) < 1e-6, `${actual} is not ${expected}`);
const readText = (...parts) => readFileSync(join(...parts), 'utf8');

describe('the benchmark', () => {
  it('scores external results, and escapes their names in every format', async () => {
    const { config, outputDirectory } = writeBenchmark();
    const { json, text } = await runBenchmark(config, { out: outputDirectory });
    const [labeler, mapper] = json.rows;
    assert.deepEqual([labeler.labels.accuracy, labeler.labels.scenes], [1, ['a', 'b_2']]);
    assertClose(labeler.surface.precision, 0.8);
    assertClose(mapper.labels.accuracy, 2 / 3);
    assertClose(mapper.labels.miou, 0.5);
    assertClose(mapper.surface.mean, 0.01);
    assertClose(mapper.trajectory.ate.rmse, 0.03);

    assert.ok(text.includes(SPECIAL_CHARACTER_NAME));
    const [, first, second] = parse(readText(outputDirectory, 'tables/headline.csv'));
    assert.deepEqual([first[0], first[1], second[0]], [`'${SPECIAL_CHARACTER_NAME}`, '100', '[mapper]']);
    assert.equal(parse(readText(outputDirectory, 'tables/class-iou.csv'))[0][1], `'${SPECIAL_CHARACTER_NAME}`);
    const markdown = String.raw`| \=1+1 a\_b \<img src=x\> \& 50% \#1 \| \$x\$ {y} \\z \</script\> | **100.0** |`;
    assert.ok(readText(outputDirectory, 'tables.md').includes(markdown));
    const latex = String.raw`=1+1 a\_b \textless{}img src=x\textgreater{} \& 50\% \#1 \textbar{} \$x\$ \{y\} \textbackslash{}z`;
    assert.ok(readText(outputDirectory, 'tables/headline.tex').includes(latex));
    assert.match(readText(outputDirectory, 'tables/headline.tex'), /^\{\[\}mapper\{\]\} & 66\.7 &/m);
    assert.equal(readdirSync(join(outputDirectory, 'renders/b_2')).length, 3);
  });

  it("aligns another tool's map whose poses have body axes, as the scorer node does", async () => {
    const { directory, config, outputDirectory } = writeBenchmark();
    const posesPath = join(directory, 'mapper/poses.txt');
    writeFileSync(posesPath, readText(posesPath).replaceAll(' 0 0 0 1\n', ' 0.5 -0.5 0.5 0.5\n'));
    const { labels, surface } = (await runBenchmark(config, { out: outputDirectory })).json.rows[1];
    assertClose(labels.accuracy, 2 / 3);
    assertClose(surface.mean, 0.01);
    assert.match(labels.alignment, /x forward, z up/);
  });

  it('reads the ground-truth topic of a bag given as true_poses', async () => {
    const [reference, estimate] = ['bag', 'run'].map((name) => join(STORED_DIRECTORY, '0.1.0', name));
    const scenes = [{ path: 'truth/a.ply', true_poses: reference }];
    const { config, outputDirectory } = writeBenchmark(
      JSON.stringify({ scenes, methods: [{ method: 'results', trajectory: estimate }] }),
    );
    const { failed, trajectory } = (await runBenchmark(config, { out: outputDirectory })).json.rows[0];
    assert.deepEqual(failed, []);
    assertClose(trajectory.ate.rmse, (await scoreFiles({ kind: 'trajectory', reference, estimate })).scores.ate.rmse);
  });

  it('reruns only changed steps, and merges shards from another directory to identical tables', async () => {
    const [unsharded, secondMachine] = [writeBenchmark(), writeBenchmark()];
    const { directory, config, outputDirectory } = unsharded;
    assert.deepEqual(await runAndCountResults(config, { out: outputDirectory }), [4, 0, 0]);

    const merged = join(directory, 'merged');
    assert.deepEqual(await runAndCountResults(config, { out: merged, shard: '1/2' }), [2, 0, 0]);
    assert.match((await runBenchmark(config, { out: merged, merge: true })).text, /failed on b_2: not run yet/);
    assert.deepEqual(
      await runAndCountResults(secondMachine.config, { out: secondMachine.outputDirectory, shard: '2/2' }),
      [2, 0, 0],
    );
    cpSync(secondMachine.outputDirectory, merged, { recursive: true });
    assert.deepEqual(await runAndCountResults(config, { out: merged, merge: true }), [0, 4, 0]);
    for (const name of ['results.json', 'tables.md', 'report.html'])
      assert.ok(readText(merged, name) === readText(outputDirectory, name), name);

    // The file keeps its size, and only its labels change.
    writeFileSync(join(directory, 'mapper/a.ply'), formatSlabPly({ heightM: 0.01 }));
    assert.deepEqual(await runAndCountResults(config, { out: outputDirectory }), [1, 3, 0]);
    writeFileSync(config, `${CONFIG}    align: none\n`);
    assert.deepEqual(await runAndCountResults(config, { out: outputDirectory }), [2, 2, 0]);
  });

  it('marks a failed scene and untrained weights in every table', async () => {
    const { directory, config, outputDirectory } = writeBenchmark(`${CONFIG}    untrained: true\n`);
    writeFileSync(join(directory, 'mapper/a.ply'), formatSlabPly({ heightM: 40 }));
    const { json, afterOutput } = await runBenchmark(config, { out: outputDirectory });
    await assert.rejects(afterOutput(), /1 of 4 results failed/);
    assert.match(json.rows[1].failed[0].error, /do not overlap in space/);
    const tables = readdirSync(join(outputDirectory, 'tables')).map((name) => `tables/${name}`);
    assert.equal(tables.length, 12);
    for (const name of [...tables, 'tables.md', 'tables.tex', 'report.html'])
      assert.match(readText(outputDirectory, name), /\(untrained, 1 scene failed\)|\(untrained\) \(failed\)/, name);
  });

  it('writes a submission with the same scores as the benchmark', async () => {
    const { directory, config, outputDirectory } = writeBenchmark(
      `submission: true\n${CONFIG.replace("'[mapper]'", 'mapper')}`,
    );
    await runBenchmark(config, { out: outputDirectory });
    const estimate = join(outputDirectory, 'submission/mapper/labels/a.txt');
    const { scores } = await scoreFiles({ kind: 'labels', reference: join(directory, 'truth/a.ply'), estimate });
    assertClose(scores.accuracy, 2 / 3);
    const [mask, label] = readText(outputDirectory, 'submission/mapper/instances/a.txt').split(' ');
    assert.deepEqual([mask, label], ['predicted_masks/a_000.txt', '5']);
    assert.equal(
      readText(outputDirectory, 'submission/mapper/instances', mask),
      `${'0\n'.repeat(20)}${'1\n'.repeat(40)}`.repeat(60),
    );
  });

  it('rejects an output directory that contains unrelated files', async () => {
    const { directory, config } = writeBenchmark();
    await assert.rejects(
      runBenchmark(config, { out: directory }),
      /is not empty and is not a benchmark's output directory/,
    );
  });
});
