// node scripts/test.js testing/tarball.check.ts. Not part of `npm test`, because it installs from the npm registry.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, globSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { getCachePath } from '../core/runtime/cache.js';
import { createTempDirectory } from './support.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const DEVELOPMENT_FILE_PATTERN = /(^|\/)(bench|testing|test-models)\/|\.(test|fixture|check)\.|\.semfuse$/;
const PRODUCT_DIRECTORIES =
  'core compute networks mapping offline scoring msgs bags pipeline nodes library cli launch ros2_ws'.split(' ');

const CONSUMER_SOURCE = `
import { openMapper, openSource, score, UserError, type Frame, type Pose } from 'semfuse';
export async function use(path: string): Promise<[Pose | undefined, number, Error]> {
  const frame: Frame = await (await openSource(path)).readFrame(0);
  const pose = await (await openMapper({ poses: 'track', maxMemory: '1GB' })).process(frame);
  // @ts-expect-error The options are typed.
  await score('trajectory', path, path, { maxGap: 'soon' });
  // @ts-expect-error So are the results.
  (await score('surface', path, path)).miou;
  return [pose?.mapFromCamera, (await score('labels', path, path)).miou, new UserError()];
}`;

describe('the tarball', function () {
  this.timeout(600_000);
  let projectDirectory, packResult, downloadCount, cacheDirectory;
  const withoutRos = { ...process.env, ROS_DISTRO: undefined, AMENT_PREFIX_PATH: undefined };
  const runCommand = async (command, args, cwd = projectDirectory, env = {}) =>
    (
      await promisify(execFile)(command, args, {
        cwd,
        env: { ...withoutRos, XDG_CACHE_HOME: cacheDirectory, ...env },
        maxBuffer: 2 ** 26,
      })
    ).stdout;
  const runSemfuse = async (...args) => JSON.parse(await runCommand('npx', ['--no', 'semfuse', ...args, '--json']));

  before(async () => {
    projectDirectory = join(createTempDirectory(), 'a project');
    cpSync(join(ROOT, 'examples'), projectDirectory, { recursive: true });
    writeFileSync(join(projectDirectory, 'package.json'), '{ "type": "module" }');
    [packResult] = JSON.parse(
      await runCommand('npm', ['pack', '--json', '--pack-destination', projectDirectory], ROOT),
    );

    // A separate cache, so that installing into it is tested. It shares only the models and the driver.
    cacheDirectory = createTempDirectory();
    mkdirSync(join(cacheDirectory, 'semfuse'));
    for (const name of ['models', 'graphs', 'vulkan-driver'].filter((name) => existsSync(getCachePath(name))))
      symlinkSync(getCachePath(name), join(cacheDirectory, 'semfuse', name));

    // Install scripts run, and ONNX Runtime's download of the CUDA provider fails at this proxy.
    downloadCount = 0;
    const proxy = createServer((socket) => (downloadCount++, socket.destroy())).listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    const env = {
      GLOBAL_AGENT_HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}`,
      npm_config_nodedir: join(process.execPath, '../..'),
    };
    const flags = ['--ignore-scripts=false', '--prefer-offline', '--no-audit'];
    await runCommand('npm', ['install', ...flags, `./${packResult.filename}`], projectDirectory, env).finally(() =>
      proxy.close(),
    );
  });

  it('contains every file of the product directories, and no test, fixture or benchmark', async () => {
    const paths = packResult.files.map(({ path }) => path);
    assert.deepEqual(
      paths.filter((path) => DEVELOPMENT_FILE_PATTERN.test(path)),
      [],
    );
    const tracked = (await runCommand('git', ['ls-files', ...PRODUCT_DIRECTORIES], ROOT)).trim().split('\n');
    assert.deepEqual(
      tracked.filter((path) => !DEVELOPMENT_FILE_PATTERN.test(path) && !paths.includes(path)),
      [],
    );
  });

  it('labels through the library although npm removed onnxruntime-node after its failed download', async () => {
    assert.ok(downloadCount > 0);
    assert.equal(existsSync(join(projectDirectory, 'node_modules/onnxruntime-node')), false);
    assert.match(await runCommand(process.execPath, ['1-map-a-recording.mjs', 'library-run', '', '4']), /floor: \d+ %/);
    assert.equal(globSync('semfuse/onnxruntime-node-*', { cwd: cacheDirectory }).length, 1);
  });

  it('passes `semfuse doctor`', async () => {
    const { checks } = await runSemfuse('doctor');
    assert.deepEqual(
      checks.filter(({ state }) => state === 'missing'),
      [],
    );
  });

  it('maps, labels and scores the generated room', async () => {
    const {
      tracked,
      labelled: labeled,
      device,
    } = await runSemfuse('run', '--frames=5', '--rate=max', '--port=0', '--out=room');
    assert.deepEqual([tracked, labeled], [5, 1]);
    assert.doesNotMatch(device.network, /CUDA/);
    assert.ok(existsSync(join(projectDirectory, 'room/map.png')));
    assert.equal((await runSemfuse('score', 'trajectory', 'room', 'room')).ate.pairs, 5);
  });

  it('provides a library that runs and type-checks in a strict project', async () => {
    assert.match(await runCommand(process.execPath, ['2-your-own-camera.mjs']), /x = 2.00 m/);
    writeFileSync(join(projectDirectory, 'consumer.ts'), CONSUMER_SOURCE);
    const flags = [
      '--strict',
      '--exactOptionalPropertyTypes',
      '--noEmit',
      '--module',
      'nodenext',
      '--target',
      'es2022',
    ];
    await runCommand(process.execPath, [join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'consumer.ts']).catch(
      ({ stdout }) => assert.fail(stdout),
    );
  });
});
