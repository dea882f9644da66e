import assert from 'node:assert/strict';
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openSimulation } from '../bags/simulator/simulation.js';
import { openDevice } from '../compute/gpu/device.js';
import { assertUserError, runSemfuse, runSemfuseJson, startSemfuse } from '../testing/command.js';
import { runPython } from '../testing/datasets.js';
import { waitUntil } from '../testing/ros.js';
import { requireTestData, createTempDirectory } from '../testing/support.js';

function writeConfig(text, directory = createTempDirectory()) {
  writeFileSync(join(directory, 'c.yaml'), text);
  return ['benchmark', join(directory, 'c.yaml'), '--out', join(directory, 'out')];
}

describe('semfuse benchmark', function () {
  this.timeout(400_000);

  it('writes nothing if the configuration is invalid', () => {
    const args = writeConfig('scenes:\n  - simulate:\nmethods:\n  - method: online\n    poses: guessed\n');
    assertUserError(runSemfuse(...args), /c\.yaml, line 5: poses cannot be "guessed"/);
    assert.ok(!existsSync(args[3]));
  });

  it('resumes after SIGKILL, measures resource usage, and exits with 1 if a scene fails', async function () {
    const args = writeConfig(`classes: scannet20
scenes:
  - {path: ${requireTestData(this, 'rgbd_dataset_freiburg1_xyz')}, frames: 5, rectified: true}
methods:
  - {method: online, model: none, loops: false}
  - {method: minkunet, weights: formula, voxel_size: 0.2, input: online}
  - {name: blind, method: online, model: none, max_depth: 0.3}
`);
    const { child, output, ended } = startSemfuse(args);
    child.stderr.on('data', () => output.stderr.includes(': minkunet') && child.kill('SIGKILL'));
    await ended;

    const { status, stdout } = runSemfuse(...args, '--json');
    const { counts, rows } = JSON.parse(stdout);
    const [online, minkunet, failing] = rows;
    assert.deepEqual([status, counts], [1, { made: 1, reused: 1, failed: 1 }]);
    assert.ok(online.trajectory.ate.rmse < 0.02 && online.trajectory.ate.pairs >= 3);
    assert.ok(Math.abs(online.cost.framesPerS * online.cost.secondsPerScene - 5) < 1e-9);
    assert.ok(online.cost.peakMemoryMb > 50 && minkunet.cost.secondsPerScene > online.cost.secondsPerScene);
    const { settings, scores } = JSON.parse(
      readFileSync(join(args[3], 'scenes/rgbd_dataset_freiburg1_xyz/made/online/run.json')),
    );
    assert.deepEqual([settings.rectified, settings.loops], [true, false]);
    assert.deepEqual(scores, {}, 'only the benchmark scores the scene');
    assert.match(failing.failed[0].error, /no frame of .* could be mapped/);
    assert.match(
      readFileSync(join(args[3], 'tables/cost.csv'), 'utf8'),
      /minkunet \(untrained\),.*\nblind \(1 scene failed\),/,
    );
  });

  it('terminates its child process when it is killed', async () => {
    const args = writeConfig('scenes:\n  - {name: room, simulate: {size: 32x32, frames: 5000}}\nmethods: [online]\n');
    const { child, ended } = startSemfuse(args);
    const directory = join(args[3], 'scenes/room/simulation');
    /** A process that has exited has no command line, whether or not it has been reaped. */
    function isSimulator(processId) {
      try {
        return readFileSync(`/proc/${processId}/cmdline`).includes('\0simulate\0');
      } catch {
        return false;
      }
    }
    let simulatorId;
    try {
      await waitUntil(
        'the simulator to write',
        () => existsSync(directory) && readdirSync(directory).length > 1,
        120_000,
      );
      simulatorId = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').split(' ').find(isSimulator);
      assert.ok(simulatorId);
    } finally {
      child.kill('SIGKILL');
    }
    await ended;
    await waitUntil('the simulator to exit', () => !isSimulator(simulatorId));
  });

  it('writes the 2D table for a simulated raw NYUv2 dump and for its bag', async function () {
    const [frames, directory, data] = [createTempDirectory(), createTempDirectory(), requireTestData(this, 'nyuv2')];
    const simulation = await openSimulation(await openDevice(), { frames: 3, sensor: 'clean' });
    for (const index of simulation.stampsS.keys()) {
      const { color, depth } = await simulation.readFrame(index);
      const labels = Uint16Array.from((await simulation.readLabels(index)).data);
      for (const [extension, values] of Object.entries({ rgb: color.data, depth: depth.data, labels }))
        writeFileSync(join(frames, `${index}.${extension}`), values);
    }
    simulation.close();
    const script = fileURLToPath(new URL('../../testing/write_nyuv2_video.py', import.meta.url));
    runPython(this, script, data, frames, directory, simulation.camera.fx);
    for (const name of ['splits.mat', 'classMapping40.mat']) copyFileSync(join(data, name), join(directory, name));
    runSemfuseJson('convert', join(directory, 'room_0001'), join(directory, 'bag'));

    const args = writeConfig('classes: nyu13\nscenes: [room_0001, bag]\nmethods: [online]\n', directory);
    const [{ images, scenes }] = runSemfuseJson(...args).rows;
    assert.ok(images.coverage > 0.6 && images.accuracy > 0.4, JSON.stringify(scenes));
    assert.ok(Math.abs(scenes[0].imageAccuracy - scenes[1].imageAccuracy) < 0.02, JSON.stringify(scenes));
    assert.match(readFileSync(join(args[3], 'tables/2d.tex'), 'utf8'), /^online & \d+\.\d & .* & 2 \\\\$/m);
  });
});
