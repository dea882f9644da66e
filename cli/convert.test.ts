import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { runBagScript } from '../bags/rosbag/python-bags.fixture.js';
import { requireTestData, createTempDirectory } from '../testing/support.js';

const EXECUTABLE_PATH = fileURLToPath(new URL('../../scripts/semfuse.cjs', import.meta.url));
const runSemfuseJson = async (...args) =>
  JSON.parse((await promisify(execFile)(process.execPath, [EXECUTABLE_PATH, ...args, '--json'])).stdout);

describe('semfuse convert, info and run --record', () => {
  it('give identical trajectories, maps and scores for a source and its converted bag', async function () {
    const [source, directory] = [requireTestData(this, 'rgbd_dataset_freiburg1_xyz'), createTempDirectory()];
    const [bag, recording] = [join(directory, 'bag'), join(directory, 'recording')];
    assert.equal((await runSemfuseJson('convert', source, bag, '--frames', '20')).frames, 20);
    const { frames, posedFrames, missing } = await runSemfuseJson('info', bag);
    assert.deepEqual([frames, posedFrames, missing.length], [20, 20, 1]);
    await assert.rejects(runSemfuseJson('convert', bag, bag, '--overwrite'), /is the source/);

    const runMapping = (path, outputName, ...extraArgs) =>
      runSemfuseJson(
        'run',
        path,
        '--out',
        join(directory, outputName),
        ...'--model none --rate max --no-foxglove'.split(' '),
        ...extraArgs,
      );
    const direct = await runMapping(source, 'direct', '--frames', '20');
    const replayed = await runMapping(bag, 'replayed', '--record', recording);
    assert.equal(direct.scores.ate.pairs, 20);
    assert.deepEqual(replayed.scores, direct.scores);
    for (const name of ['trajectory.tum', 'map.ply']) {
      assert.ok(readFileSync(join(direct.out, name)).equals(readFileSync(join(replayed.out, name))), name);
    }

    const { topics } = runBagScript(this, 'read', recording);
    const counts = ['/semfuse/odom', '/tf', '/semfuse/map'].map((name) => topics[name].messages.length);
    assert.deepEqual(counts, [20, 20, 1]);
    const timesS = Object.values(topics).flatMap(({ messages }) => messages.map(({ timeS }) => timeS));
    assert.ok(Math.max(...timesS) - Math.min(...timesS) < 1);
    assert.ok(topics['/semfuse/metrics'] && topics['/semfuse/path'] && topics['/semfuse/map/tile_00']);
  });

  it('leave no file after SIGINT, and only a .partial directory after SIGKILL', async function () {
    const source = requireTestData(this, 'rgbd_dataset_freiburg1_xyz');
    for (const [signal, expectedEntries] of [
      ['SIGINT', /^$/],
      ['SIGKILL', /^bag\.\w+\.partial$/],
    ]) {
      const directory = createTempDirectory();
      const child = spawn(process.execPath, [EXECUTABLE_PATH, 'convert', source, join(directory, 'bag')]);
      await once(child.stderr, 'data');
      child.kill(signal);
      assert.notEqual((await once(child, 'exit'))[0], 0);
      assert.match(readdirSync(directory).join(), expectedEntries);
    }
  });

  it('describe a bag that has no camera', async function () {
    const { frames, messages, missing } = await runSemfuseJson('info', requireTestData(this, 'bags', 'sqlite3'));
    assert.deepEqual([frames, messages], [0, 20]);
    assert.match(missing[0], /for mapping: no camera/);
  });
});
