import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { getCachePath } from '../../core/runtime/cache.js';
import { assertUserError, startSemfuse } from '../../testing/command.js';
import { createTempDirectory } from '../../testing/support.js';
import { prepareDriverEnvironment } from './software-driver.js';

const runMapper = (args, env) =>
  startSemfuse(
    ['run', '--frames', '2', '--model', 'none', '--no-foxglove', '--out', createTempDirectory(), '--json', ...args],
    env,
  ).ended;
const NO_DRIVER = { VK_DRIVER_FILES: '/nonexistent', VK_ICD_FILENAMES: '/nonexistent', LD_LIBRARY_PATH: '' };

describe('device selection', function () {
  before(function () {
    if (process.platform !== 'linux') this.skip();
  });

  it('uses the CPU for --device cpu, and reports that it was requested', async () => {
    const { status, stdout, stderr } = await runMapper(['--device', 'cpu']);
    assert.equal(status, 0, stderr);
    assert.match(JSON.parse(stdout).device.kernels, /the CPU, as requested/);
    assert.doesNotMatch(stderr, /Warning/);
  });

  it('falls back to the private software driver, and reports that no GPU was found', async () => {
    const { status, stdout, stderr } = await runMapper([], NO_DRIVER);
    assert.equal(status, 0, stderr);
    assert.match(JSON.parse(stdout).device.kernels, /the CPU, because WebGPU found no GPU/);
    assert.doesNotMatch(stderr, /Warning|Error/);
  });

  it('prints no warning when the Vulkan loader finds no driver', async () => {
    const { status, stderr } = await runMapper([], { ...NO_DRIVER, LD_LIBRARY_PATH: getCachePath('vulkan-driver') });
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /Warning|Error/);
  });

  it('restarts with the cached driver, and so does not need ldd', async () => {
    await prepareDriverEnvironment(() => {});
    const { status, stderr } = await runMapper([], { ...NO_DRIVER, PATH: createTempDirectory() });
    assert.equal(status, 0, stderr);
  });

  it('rejects --device gpu when only the CPU is available', async () => {
    assertUserError(await runMapper(['--device', 'gpu'], NO_DRIVER), /found no GPU/);
  });

  it("prints the driver's install command when the download fails", async () => {
    const env = { ...NO_DRIVER, XDG_CACHE_HOME: createTempDirectory(), PATH: join(createTempDirectory(), 'empty') };
    assertUserError(await runMapper([], env), /could not be fetched[^]*sudo (apt|dnf|pacman) /);
  });
});

describe('filterDawnWarnings', () => {
  it('forwards every other line in order, and restores standard error after an exception', () => {
    const script = `import { writeSync } from 'node:fs';
      import { filterDawnWarnings } from '${new URL('./dawn-log.js', import.meta.url)}';
      try {
        filterDawnWarnings(() => {
          writeSync(2, 'Error: first\\nWarning: maxDynamicBuffers artificially reduced from 2 to 1.\\nWarning: second\\n');
          throw new Error('third');
        });
      } catch ({ message }) {
        writeSync(2, message);
      }`;
    const { stderr } = spawnSync(process.execPath, ['--input-type=module', '--eval', script], { encoding: 'utf8' });
    assert.equal(stderr, 'Error: first\nWarning: second\nthird');
  });
});
