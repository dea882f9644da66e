import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtempDisposable, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { getCachePath } from '../../core/runtime/cache.js';
import { getErrorMessage, UserError } from '../../core/runtime/errors.js';

const PACKAGES = ['mesa-vulkan-drivers', 'libvulkan1'];
const DRIVER_DIRECTORY = getCachePath('vulkan-driver');
const MANIFEST_PATH = join(DRIVER_DIRECTORY, 'lavapipe.json');

/** Linux's dlopen flag that keeps a library loaded after dlclose. Node closes any library that is not an add-on. */
const RTLD_NODELETE = 0x1000;

const runCommand = async (command: string, args: string[], env = process.env): Promise<string> =>
  (await promisify(execFile)(command, args, { env, maxBuffer: 2 ** 26 })).stdout;

async function isDebian12(): Promise<boolean> {
  return /^VERSION_CODENAME=bookworm$/m.test(await readFile('/etc/os-release', 'utf8').catch(() => ''));
}

/** Returns the command or instruction that installs a usable Vulkan driver on this system. */
export async function getDriverInstallHint(): Promise<string> {
  if (usesPrivateDriver()) {
    return (
      "your GPU vendor's package, or Mesa 25 or later (on Ubuntu 22.04 from a PPA such as kisak/turtle). " +
      `WebGPU rejects the Mesa version that apt provided, which is in ${DRIVER_DIRECTORY}`
    );
  }
  if (existsSync('/usr/bin/dnf')) return 'sudo dnf install mesa-vulkan-drivers vulkan-loader';
  if (existsSync('/usr/bin/pacman')) return 'sudo pacman -S vulkan-swrast vulkan-icd-loader';
  return `sudo apt install ${(await isDebian12()) ? '-t bookworm-backports ' : ''}${PACKAGES.join(' ')}`;
}

/**
 * Downloads the packages from the system's apt mirror. apt's state is kept in `workDirectory`, so root is not required.
 */
async function downloadPackages(workDirectory: string): Promise<string[]> {
  const archives = join(workDirectory, 'archives');
  for (const directory of ['archives', 'lists'])
    await mkdir(join(workDirectory, directory, 'partial'), { recursive: true });
  const settings = [
    `Dir::State::lists=${join(workDirectory, 'lists')}`,
    `Dir::Cache=${workDirectory}`,
    `Dir::Cache::archives=${archives}`,
    'Debug::NoLocking=1',
    'Acquire::Languages=none',
  ];
  const runApt = (...args: string[]) =>
    runCommand('apt-get', [...settings.flatMap((setting) => ['-o', setting]), ...args]);

  const release: string[] = [];
  if (await isDebian12()) {
    // Dawn rejects Debian 12's Mesa 22.3, so use the backport from the same mirror.
    const mirrors = await runApt('indextargets', '--no-release-info', '--format', '$(REPO_URI)', 'Release: bookworm');
    const mirror = mirrors.split('\n').find((uri) => /\/debian\/?$/.test(uri)) ?? mirrors.split('\n')[0];
    const sources = join(workDirectory, 'sources.list');
    await writeFile(sources, `deb ${mirror} bookworm main\ndeb ${mirror} bookworm-backports main\n`);
    settings.push(`Dir::Etc::sourcelist=${sources}`, 'Dir::Etc::sourceparts=-');
    release.push('-t', 'bookworm-backports');
  }
  // An unreachable third-party source fails the update, but the required package lists are still downloaded.
  await runApt('update').catch(() => undefined);
  await runApt(
    'install',
    '--yes',
    '--download-only',
    '--reinstall',
    '--no-install-recommends',
    ...release,
    ...PACKAGES,
  );
  return (await readdir(archives)).filter((name) => name.endsWith('.deb')).map((name) => join(archives, name));
}

async function fetchDriver(): Promise<void> {
  await mkdir(dirname(DRIVER_DIRECTORY), { recursive: true });
  await using temporary = await mkdtempDisposable(`${DRIVER_DIRECTORY}-`);
  const workDirectory = temporary.path;
  const extractionDirectory = join(workDirectory, 'unpacked');
  for (const archive of await downloadPackages(workDirectory))
    await runCommand('dpkg', ['-x', archive, extractionDirectory]);
  const files = await readdir(extractionDirectory, { recursive: true });
  const library = files.find((path) => path.endsWith('/libvulkan_lvp.so'));
  if (!library) throw new Error('the downloaded packages do not contain lavapipe (libvulkan_lvp.so)');
  const libraries = join(extractionDirectory, dirname(library));
  const manifest = {
    file_format_version: '1.0.0',
    ICD: { library_path: './libvulkan_lvp.so', api_version: '1.3.0' },
  };
  await writeFile(join(libraries, 'lavapipe.json'), JSON.stringify(manifest));
  // The rename installs the driver atomically. It fails only if a concurrent process has already installed it.
  await rename(libraries, DRIVER_DIRECTORY).catch((error: unknown) => {
    if (!existsSync(MANIFEST_PATH)) throw error;
  });
}

export function hasPrivateDriver(): boolean {
  return existsSync(MANIFEST_PATH);
}

export function usesPrivateDriver(): boolean {
  return process.env.VK_DRIVER_FILES === MANIFEST_PATH;
}

/**
 * Returns the environment variables that select a private copy of Mesa's lavapipe, which is downloaded on first use.
 */
export async function prepareDriverEnvironment(log: (message: string) => void): Promise<NodeJS.ProcessEnv> {
  if (!hasPrivateDriver()) {
    log(`WebGPU found no adapter. Fetching a software Vulkan driver into ${DRIVER_DIRECTORY} (once)...`);
    try {
      await fetchDriver();
    } catch (error) {
      const cause = getErrorMessage(error).trim().split('\n').at(-1);
      throw new UserError(
        `WebGPU found no adapter, and a software driver could not be fetched (${cause}).\n` +
          `Install one with: ${await getDriverInstallHint()}`,
      );
    }
  }
  return {
    LD_LIBRARY_PATH: [DRIVER_DIRECTORY, process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
    VK_DRIVER_FILES: MANIFEST_PATH,
    // The variable's name in Ubuntu 22.04's Vulkan loader.
    VK_ICD_FILENAMES: MANIFEST_PATH,
  };
}

/** Loads the shared library at `path` into this process, and returns whether that succeeded. */
function preloadLibrary(path: string): boolean {
  try {
    process.dlopen({ exports: {} }, path, constants.dlopen.RTLD_LAZY | RTLD_NODELETE);
    return true;
  } catch (error) {
    return getErrorMessage(error).includes('did not self-register');
  }
}

/**
 * Applies `environment`, from `prepareDriverEnvironment`, to this process and its children. LD_LIBRARY_PATH is read
 * only at process start, so the driver's libraries are preloaded, after which they resolve by soname.
 *
 * This is for callers that cannot restart the process: the library, and a command that is already running.
 */
export async function loadPrivateDriver(environment: NodeJS.ProcessEnv): Promise<void> {
  Object.assign(process.env, environment);
  const listing = await runCommand('ldd', [join(DRIVER_DIRECTORY, 'libvulkan_lvp.so')]);
  const dependencyPaths = [...listing.matchAll(/ => (.+) \(0x/g)].map(([, path]) => path);
  let pendingPaths = [
    join(DRIVER_DIRECTORY, 'libvulkan.so.1'),
    ...dependencyPaths.filter((path) => dirname(path) === DRIVER_DIRECTORY),
  ];
  // A library fails to load until its dependencies are loaded, so retry until no further library loads.
  for (let previousCount = Infinity; pendingPaths.length < previousCount;) {
    previousCount = pendingPaths.length;
    pendingPaths = pendingPaths.toReversed().filter((path) => !preloadLibrary(path));
  }
}
