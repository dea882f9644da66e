// Crash safety under SIGKILL and on a full disk. SEMFUSE_KILLS=1000 kills each command before each of its file system
// operations.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { createSeededRandom } from '../core/runtime/random.js';
import { readMapFile } from '../mapping/storage/map-file.js';
import { formatSlabPly, writeBenchmark } from '../scoring/report/results.fixture.js';
import { assertUserError, EXECUTABLE, runSemfuse, runSemfuseJson } from '../testing/command.js';
import { STORED_DIRECTORY } from '../testing/datasets.js';
import { createTempDirectory } from '../testing/support.js';

const KILL_COUNT = Number(process.env.SEMFUSE_KILLS ?? 2);
const KILL_HOOK_URL = new URL('../testing/crash-injection.js', import.meta.url).href;
const BAG_PATH = join(STORED_DIRECTORY, '0.1.0/bag');
const RUN_ARGS = ['run', BAG_PATH, ...'--poses given --model none --rate max --no-foxglove'.split(' ')];

const runAndKill = (args, watchedDirectory, operationIndex) =>
  spawnSync(process.execPath, ['--import', KILL_HOOK_URL, EXECUTABLE, ...args], {
    encoding: 'utf8',
    env: { ...process.env, KILL_UNDER: watchedDirectory, KILL_AT: operationIndex },
  });

/** Runs semfuse under a file size limit, which fails writes like a full disk and requires no root privileges. */
const runWithFileSizeLimit = (limitKib, ...args) =>
  spawnSync('bash', ['-c', `ulimit -f ${limitKib}; exec "$@"`, '-', process.execPath, EXECUTABLE, ...args], {
    encoding: 'utf8',
  });

const isTemporaryPath = (name) => /\.partial|unfinished-run|\.earlier-/.test(name);

/** Returns each file's hash by relative path, excluding the timing and memory values that vary between runs. */
function hashFiles(directory, isIncluded = () => true) {
  const names = existsSync(directory) ? readdirSync(directory, { recursive: true }).sort() : [];
  const readDeterministicContent = (path) =>
    readFileSync(path, 'latin1').replace(/"(seconds|mapMs|wallS|framesPerS|peakMemoryMb)": [\d.]+/g, '');
  return Object.fromEntries(
    names
      .filter((name) => isIncluded(name) && statSync(join(directory, name)).isFile())
      .map((name) => [
        name,
        createHash('sha1')
          .update(readDeterministicContent(join(directory, name)))
          .digest('hex'),
      ]),
  );
}

/**
 * Kills the command `args`, which replaces the results in `outputDirectory`, at sampled file system operations. The
 * file `markerName` indicates complete results. Asserts that the directory never mixes two runs, that one run is
 * complete on disk, and that rerunning the command gives the uninterrupted result.
 */
function assertCrashSafe(args, outputDirectory, markerName, isResult = () => true) {
  const hashResults = (directory) => hashFiles(directory, (name) => isResult(name) && !isTemporaryPath(name));
  const backup = createTempDirectory();
  cpSync(outputDirectory, backup, { recursive: true });
  const earlierHashes = hashResults(outputDirectory);
  const { status, stderr } = runAndKill(args, outputDirectory, 0);
  assert.equal(status, 0, stderr);
  const [laterHashes, operationCount] = [hashResults(outputDirectory), Number(/(\d+) changes/.exec(stderr)[1])];
  assert.notEqual(laterHashes[markerName], earlierHashes[markerName]);

  const random = createSeededRandom(operationCount);
  const allIndices = Array.from({ length: operationCount }, (_, index) => index + 1);
  // Stratified sampling: one operation from each of KILL_COUNT equal intervals.
  const killIndices =
    KILL_COUNT >= operationCount
      ? allIndices
      : allIndices.slice(0, KILL_COUNT).map((n) => Math.ceil(((n - random()) * operationCount) / KILL_COUNT));
  for (const operationIndex of killIndices) {
    rmSync(outputDirectory, { recursive: true });
    cpSync(backup, outputDirectory, { recursive: true });
    assert.equal(runAndKill(args, outputDirectory, operationIndex).signal, 'SIGKILL');
    const remainingHashes = hashResults(outputDirectory);
    const run = [earlierHashes, laterHashes].find((run) =>
      Object.entries(remainingHashes).every(([name, hash]) => run[name] === hash),
    );
    assert.ok(run, `files of two runs after operation ${operationIndex}: ${Object.keys(remainingHashes)}`);
    if (remainingHashes[markerName]) assert.deepEqual(remainingHashes, run, `after change ${operationIndex}`);
    else {
      const completedName = readdirSync(outputDirectory).find((name) => name.endsWith('.whole'));
      const movedEntries = Object.entries(remainingHashes).filter(([name, hash]) => laterHashes[name] === hash);
      assert.deepEqual(
        { ...Object.fromEntries(movedEntries), ...hashResults(join(outputDirectory, completedName)) },
        laterHashes,
        `after change ${operationIndex}`,
      );
    }
    if (operationIndex !== killIndices.at(-1) && KILL_COUNT < operationCount) continue;
    runSemfuseJson(...args);
    assert.deepEqual(
      hashFiles(outputDirectory, (name) => isResult(name) || isTemporaryPath(name)),
      laterHashes,
      `after change ${operationIndex}`,
    );
  }
  return laterHashes;
}

function copyStoredRun() {
  const outputDirectory = join(createTempDirectory(), 'run');
  cpSync(join(STORED_DIRECTORY, '0.1.0/run'), outputDirectory, { recursive: true });
  return outputDirectory;
}

describe('after SIGKILL', function () {
  this.timeout(KILL_COUNT * 60_000);

  it("a run directory contains one run and the user's files, and no offline labels of another run", () => {
    const outputDirectory = copyStoredRun();
    writeFileSync(join(outputDirectory, 'refine/notes.txt'), 'mine');
    const args = [...RUN_ARGS, '--frames', '2', '--out', outputDirectory, '--overwrite'];
    const laterHashes = assertCrashSafe(args, outputDirectory, 'run.json', (name) => basename(name) !== 'notes.txt');
    assert.equal(
      Object.keys(laterHashes).join(' '),
      'classes.json map.ply map.png map.semfuse run.json trajectory.tum',
    );
    assert.equal(readFileSync(join(outputDirectory, 'refine/notes.txt'), 'utf8'), 'mine');
  });

  it('a run that resumes in its output directory loads the last checkpoint', async () => {
    const outputDirectory = createTempDirectory();
    writeFileSync(join(outputDirectory, 'map.semfuse'), 'outdated');
    assertUserError(runSemfuse(...RUN_ARGS, '--out', outputDirectory), /did not finish.*--load/);
    cpSync(join(STORED_DIRECTORY, '0.1.0/run/map.semfuse'), join(outputDirectory, 'unfinished-run/map.semfuse'));
    const { surfels } = runSemfuseJson(
      ...RUN_ARGS,
      '--frames',
      '1',
      '--load',
      outputDirectory,
      '--out',
      outputDirectory,
      '--overwrite',
    );
    assert.ok(surfels >= 1471 && !existsSync(join(outputDirectory, 'unfinished-run')));
    assert.equal((await readMapFile(join(outputDirectory, 'map.semfuse'))).frames.length, 5);
  });

  it("a benchmark's report is from one run, and cached results survive a reverted input change", () => {
    const { directory, config, outputDirectory } = writeBenchmark();
    const [args, estimate] = [['benchmark', config, '--out', outputDirectory], join(directory, 'mapper/a.ply')];
    const original = readFileSync(estimate);
    runSemfuseJson(...args);
    writeFileSync(estimate, formatSlabPly({ heightM: 40 }));
    assertUserError(runSemfuse(...args), /1 of 4 results failed/);
    writeFileSync(estimate, original);
    const { status, stderr } = runSemfuse(...args);
    assert.ok(status === 0 && !stderr.includes('scoring'), stderr);

    writeFileSync(estimate, formatSlabPly({ heightM: 0.01 }));
    assertCrashSafe(args, outputDirectory, 'results.json', (name) => !/^(scenes|digests|\.)/.test(name));
  });

  it('an earlier bag is intact, and the next conversion deletes the temporary directory', () => {
    const directory = createTempDirectory();
    const bag = join(directory, 'bag');
    cpSync(BAG_PATH, bag, { recursive: true });
    const args = ['convert', BAG_PATH, bag, '--frames', '2', '--overwrite'];
    assert.equal(runAndKill(args, directory, 1).signal, 'SIGKILL');
    assert.deepEqual(hashFiles(bag), hashFiles(BAG_PATH));
    const temporaryPath = join(directory, readdirSync(directory).find(isTemporaryPath));
    assertUserError(runSemfuse('convert', temporaryPath, bag, '--overwrite'), /is a temporary directory of/);
    runSemfuseJson(...args);
    assert.deepEqual([readdirSync(directory), runSemfuseJson('info', bag).frames], [['bag'], 2]);
  });
});

describe('on a full disk', () => {
  it('each command names the file, and preserves earlier results', () => {
    const run = copyStoredRun();
    const { directory, config, outputDirectory } = writeBenchmark();
    runSemfuseJson('benchmark', config, '--out', outputDirectory);
    cpSync(BAG_PATH, join(directory, 'bag'), { recursive: true });
    const labelArgs = [
      'label',
      join(run, 'map.ply'),
      '--method',
      'minkunet',
      '--weights',
      'formula',
      '--voxel-size',
      '1',
    ];
    for (const [watchedDirectory, file, ...args] of [
      [directory, 'bag', 'convert', BAG_PATH, join(directory, 'bag'), '--overwrite'],
      [outputDirectory, 'report.html', 'benchmark', config, '--out', outputDirectory],
      [run, 'refine/map.ply', ...labelArgs, '--out', join(run, 'refine'), '--overwrite'],
    ]) {
      const expectedHashes = hashFiles(watchedDirectory);
      assertUserError(
        runWithFileSizeLimit(20, ...args),
        new RegExp(`^semfuse: cannot write ${join(watchedDirectory, file)}: the file exceeds the size limit`, 'm'),
      );
      assert.deepEqual(hashFiles(watchedDirectory), expectedHashes);
    }
  });
});

describe('--overwrite', () => {
  it('never replaces an input, even through a symlink', () => {
    const [run, directory] = [copyStoredRun(), createTempDirectory()];
    const [bag, link, runLink] = ['bag', 'link', 'run-link'].map((name) => join(directory, name));
    cpSync(BAG_PATH, bag, { recursive: true });
    symlinkSync(bag, link);
    symlinkSync(run, runLink);
    const expectedHashes = [hashFiles(run), hashFiles(bag)];
    for (const [message, ...args] of [
      [/is the source/, 'convert', bag, link],
      [/is the source/, 'run', bag, '--out', link],
      [/is the input/, 'label', join(run, 'refine/map.ply'), '--out', join(runLink, 'refine')],
      [/belongs to a run/, 'export', run, join(runLink, 'run.json')],
    ])
      assertUserError(runSemfuse(...args, '--overwrite'), message);
    assert.deepEqual([hashFiles(run), hashFiles(bag)], expectedHashes);
  });

  it('writes a bag to the target of a directory symlink', () => {
    const directory = createTempDirectory();
    mkdirSync(join(directory, 'disk'));
    symlinkSync('disk', join(directory, 'link'));
    runSemfuseJson('convert', BAG_PATH, join(directory, 'link'));
    assert.deepEqual(readdirSync(join(directory, 'disk')), ['disk_0.mcap', 'metadata.yaml']);
  });
});
