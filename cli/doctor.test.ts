import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runSemfuse, startSemfuse } from '../testing/command.js';
import { createTempDirectory } from '../testing/support.js';

async function runDoctor(env) {
  const { status, stdout, stderr } = await startSemfuse(['doctor', '--json'], env).ended;
  assert.equal(status, 0, stderr);
  const { ready, checks } = JSON.parse(stdout);
  return { ready, ...Object.fromEntries(checks.map((check) => [check.name, check])) };
}

describe('semfuse --version', () => {
  it("prints the package's version, also after a subcommand", () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    for (const args of [[], ['info']]) assert.equal(runSemfuse(...args, '--version').stdout, `${version}\n`);
  });
});

describe('semfuse doctor', () => {
  it('finds the device and the runtime that the tests use', async () => {
    const report = await runDoctor({ ROS_DISTRO: '' });
    assert.equal(report.Device.state, 'ok');
    assert.match(report['ONNX Runtime'].found, /^1\.\d+\.\d+, with providers cpu/);
    assert.match(report['ROS 2'].fix, /setup\.bash/);
  });

  it('names each missing dependency and its fix, and downloads none', async () => {
    const [cacheDirectory, emptyDirectory] = [createTempDirectory(), createTempDirectory()];
    const noDriverEnvironment = {
      VK_DRIVER_FILES: '/nonexistent',
      VK_ICD_FILENAMES: '/nonexistent',
      PATH: emptyDirectory,
    };
    const report = await runDoctor({
      ...noDriverEnvironment,
      XDG_CACHE_HOME: cacheDirectory,
      ROS_DISTRO: 'x',
      AMENT_PREFIX_PATH: emptyDirectory,
    });
    assert.equal(report.ready, false);
    assert.match(report.Device.fix, /sudo (apt|dnf|pacman) /);
    assert.ok(report.Model.fix.endsWith(`${cacheDirectory}/semfuse/models/facebook/dinov2-small/model.safetensors`));
    assert.match(report.semfuse_msgs.fix, /colcon build/);
    assert.deepEqual(readdirSync(join(cacheDirectory, 'semfuse')), ['compile-cache']);
  });

  it('reports a cache directory that cannot be created', async () => {
    const file = join(createTempDirectory(), 'a file');
    writeFileSync(file, '');
    assert.match((await runDoctor({ XDG_CACHE_HOME: file })).Cache.found, /cannot be written/);
  });
});
