// Compiles each changed TypeScript file to the same relative path under dist/. Only zod and the browser script are
// bundled, so the relative paths of workers and tests stay valid. Also writes the library's .d.ts files.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BUILD_MARKER, runCommand } from './run.cjs';

const SOURCE_DIRECTORIES = [
  'core',
  'compute',
  'networks',
  'mapping',
  'offline',
  'scoring',
  'msgs',
  'bags',
  'pipeline',
  'nodes',
  'library',
  'cli',
  'bench',
  'testing',
];
const BROWSER_MAIN = join('scoring', 'report', 'browser', 'main.ts');
process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const listFiles = (directory) => readdirSync(directory, { recursive: true }).map((name) => join(directory, name));
const getChangeTimeMs = (path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;
const getOutputPath = (source) => join('dist', source.replace(/\.ts$/, '.js'));

const sources = SOURCE_DIRECTORIES.filter((directory) => existsSync(directory))
  .flatMap(listFiles)
  .filter((path) => path.endsWith('.ts') && !path.endsWith('.d.ts'));

mkdirSync('dist', { recursive: true });
const outputs = new Set(sources.map(getOutputPath));
for (const path of listFiles('dist')) {
  if (path.endsWith('.js') && !outputs.has(path)) rmSync(path, { force: true });
}

const toolchainChangeTimeMs = Math.max(
  ...['package-lock.json', 'scripts/build.js', 'scripts/bundle-zod.js'].map(getChangeTimeMs),
);
const ZOD_BUNDLE_DIRECTORY = 'dist/node_modules/zod';
if (getChangeTimeMs(`${ZOD_BUNDLE_DIRECTORY}/package.json`) <= toolchainChangeTimeMs)
  await (await import('./bundle-zod.js')).bundleZod(ZOD_BUNDLE_DIRECTORY);

const getInputPaths = (source) => (source === BROWSER_MAIN ? listFiles(dirname(source)) : [source]);
const staleSources = sources.filter(
  (source) =>
    getChangeTimeMs(getOutputPath(source)) <=
    Math.max(...getInputPaths(source).map(getChangeTimeMs), toolchainChangeTimeMs),
);
if (staleSources.length > 0) {
  const { build } = await import('esbuild');
  const { default: typegpu } = await import('unplugin-typegpu/esbuild');
  const options = { outdir: 'dist', outbase: '.', platform: 'node', format: 'esm', target: 'node26' };
  const browserOptions = {
    platform: 'browser',
    format: 'iife',
    target: 'es2022',
    bundle: true,
    minify: true,
    nodePaths: ['scripts/node_modules'],
  };
  const getBuildOptions = (source) =>
    source === BROWSER_MAIN ? browserOptions : { sourcemap: 'inline', plugins: [typegpu({})] };
  const results = await Promise.allSettled(
    staleSources.map((source) => build({ ...options, entryPoints: [source], ...getBuildOptions(source) })),
  );
  if (results.some(({ status }) => status === 'rejected')) process.exit(1);
  const compiler = fileURLToPath(new URL('bin/tsc', import.meta.resolve('@typescript/native/package.json')));
  runCommand(process.execPath, [compiler, '--project', 'tsconfig.library.json']);
}

writeFileSync(BUILD_MARKER, '');
