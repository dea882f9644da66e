// npm run pack-gpu [FILE]. Builds a self-contained Linux x64 archive of the kernel tests and the GPU benchmark.
import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { prepareDriverEnvironment } from '../dist/compute/gpu/software-driver.js';
import { getCachePath } from '../dist/core/runtime/cache.js';

const MAX_SIZE_MIB = 64;
const NAME = 'semfuse-gpu';
const PROJECT_PATHS = ['package.json', 'LICENSE', 'dist', 'scripts', 'msgs', 'networks', 'mapping/storage'];
/** `npm query` selector for the dependencies of the kernels, networks and their tests. Omits the bag and NYUv2 readers. */
const PACKAGE_QUERY =
  ':is(.prod, .optional:not(.dev), #mocha, #mocha *, #fast-check, #fast-check *):not(#rclnodejs, #h5wasm, #node-gyp, #rxjs, #hdrify)';
const EXCLUDE_PATTERNS = [
  '*.ts',
  '*.[cm]ts',
  '*.map',
  '*.md',
  '*/test-models',
  '*/darwin*',
  '*/win32*',
  '*arm64*',
  '*musl*',
  '*_providers_*.so',
];
const KERNEL_TESTS = 'dist/{{compute,mapping,bags/simulator/room,offline/sparse}/**/*,offline/webgpu}.test.js';

const RUN_SCRIPT = `#!/bin/sh
# Runs the kernel tests, then the benchmark. "./run tests" or "./run bench" runs one of them.
cd "$(dirname "$0")" || exit
export XDG_CACHE_HOME="$PWD/cache" PATH="$PWD:$PATH" LD_LIBRARY_PATH="\${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib"
failed=0
# The device selection tests would download a software driver.
[ "$1" = bench ] || node node_modules/mocha/bin/mocha.js --exit --timeout 120000 --reporter dot \\
  --ignore dist/compute/gpu/device.test.js '${KERNEL_TESTS}' || failed=1
[ "$1" = tests ] || node dist/bench/main.js gpu || failed=1
exit $failed
`;

if (process.platform !== 'linux' || process.arch !== 'x64')
  throw new Error(`pack-gpu requires linux x64; this is ${process.platform} ${process.arch}`);
const archive = resolve(process.argv[2] ?? `${NAME}.tar.xz`);
process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** Returns the path of libvulkan.so.1, which a GPU driver installation often lacks. */
async function findVulkanLoader() {
  const systemLoaderPath = ['/usr/lib/x86_64-linux-gnu', '/usr/lib64']
    .map((directory) => `${directory}/libvulkan.so.1`)
    .find(existsSync);
  if (!systemLoaderPath) await prepareDriverEnvironment(console.error);
  return systemLoaderPath ?? getCachePath('vulkan-driver', 'libvulkan.so.1');
}

const stagingDirectory = mkdtempSync(join(tmpdir(), 'semfuse-pack-'));
try {
  const createStagingPath = (name) => {
    const path = join(stagingDirectory, NAME, name);
    mkdirSync(join(path, '..'), { recursive: true });
    return path;
  };
  const packages = JSON.parse(execFileSync('npm', ['query', PACKAGE_QUERY], { maxBuffer: 2 ** 28 }));
  const packageDirectories = new Set(
    packages.flatMap(({ location }) => /node_modules\/(@[^/]+\/)?[^/]+/.exec(location)?.[0] ?? []),
  );
  for (const name of [...PROJECT_PATHS, ...packageDirectories])
    symlinkSync(realpathSync(name), createStagingPath(name));
  execFileSync('strip', ['-o', createStagingPath('node'), process.execPath]);
  copyFileSync(await findVulkanLoader(), createStagingPath('lib/libvulkan.so.1'));
  writeFileSync(createStagingPath('run'), RUN_SCRIPT, { mode: 0o755 });

  console.error('Recording the CPU reference results...');
  execFileSync(process.execPath, ['dist/bench/gpu-reference.js', createStagingPath('gpu-reference.bin')], {
    stdio: 'inherit',
  });
  console.error('Compressing, which takes a few minutes...');
  const excludes = EXCLUDE_PATTERNS.map((pattern) => `--exclude=${pattern}`);
  execFileSync(
    'tar',
    ['-chf', archive, '-I', 'xz --x86 --lzma2=preset=6 -T0', ...excludes, '-C', stagingDirectory, NAME],
    {
      stdio: 'inherit',
    },
  );
} finally {
  rmSync(stagingDirectory, { recursive: true });
}
const sizeMib = statSync(archive).size / 2 ** 20;
console.log(
  `${archive}: ${sizeMib.toFixed(1)} MiB${sizeMib < MAX_SIZE_MIB ? '' : `, which is over the limit of ${MAX_SIZE_MIB}`}`,
);
console.log(`On the GPU machine: tar xf ${NAME}.tar.xz && ${NAME}/run`);
process.exit(Number(sizeMib >= MAX_SIZE_MIB));
