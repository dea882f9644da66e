import { existsSync, statSync } from 'node:fs';
import { access, constants, statfs } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { hasPrivateDriver, getDriverInstallHint, usesPrivateDriver } from '../compute/gpu/software-driver.js';
import { getCachePath } from '../core/runtime/cache.js';
import { isUserError, getErrorMessage } from '../core/runtime/errors.js';
import { hasRosInterfaces } from './bus/interfaces.js';
import { isRosSourced, locateRclnodejs, SOURCE_ROS_COMMAND } from './bus/rclnodejs.js';

interface CheckOutcome {
  /**
   * `pending`: downloaded or built on first use. `optional`: required only by some features. `missing`: required for
   * mapping.
   */
  readonly state: 'ok' | 'pending' | 'optional' | 'missing';
  readonly found: string;
  readonly fix?: string;
}

export interface CheckResult extends CheckOutcome {
  readonly name: string;
}

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Sufficient for extracting the driver packages and the network, or for a few runs. */
const MIN_FREE_GB = 1;

const isOnPath = (program: string): boolean =>
  (process.env.PATH ?? '').split(':').some((directory) => existsSync(join(directory, program)));

async function checkDevice(): Promise<CheckOutcome> {
  const [{ openDevice }, { ensureDriver }] = await Promise.all([
    import('../compute/gpu/device.js'),
    import('../compute/gpu/driver.js'),
  ]);
  try {
    if (hasPrivateDriver()) await ensureDriver('auto', () => {});
    const { root, isCpu, description } = await openDevice();
    root.device.destroy();
    const found = usesPrivateDriver() ? `${description}, with the driver in the cache` : description;
    if (!isCpu) return { state: 'ok', found };
    return { state: 'ok', found, fix: "If there is a GPU, install its vendor's Vulkan driver." };
  } catch (error) {
    if (!isUserError(error)) throw error;
    const [found, installHint] = ['WebGPU finds no adapter', await getDriverInstallHint()];
    if (hasPrivateDriver() || !isOnPath('apt-get'))
      return { state: 'missing', found, fix: `Install a driver: ${installHint}` };
    return { state: 'pending', found, fix: `The first run fetches a software driver. Or install one: ${installHint}` };
  }
}

async function checkOnnxRuntime(): Promise<CheckOutcome> {
  const { env, listSupportedBackends } = await import('../networks/onnx/onnxruntime.js');
  const { CUDA_INSTALL_COMMAND, findMissingCudaLibraries } = await import('../networks/onnx/cuda.js');
  const missingLibraries = findMissingCudaLibraries();
  const hasCuda = missingLibraries?.length === 0;
  const providers = listSupportedBackends().filter(({ name, bundled }) => bundled || (name === 'cuda' && hasCuda));
  const found = `${env.versions.node}, with providers ${providers.map(({ name }) => name).join(', ')}`;
  if (hasCuda || process.arch !== 'x64') return { state: 'ok', found };
  const fix = missingLibraries
    ? `CUDA's provider cannot find ${missingLibraries.join(', ')}. Install CUDA 13, or add its library directory to LD_LIBRARY_PATH`
    : `To use CUDA 13, if you have it: ${CUDA_INSTALL_COMMAND}`;
  return { state: 'ok', found, fix };
}

async function checkModelCache(): Promise<CheckOutcome> {
  const [{ DINOV2_SMALL }, { getHubFileUrl }] = await Promise.all([
    import('../networks/segmenter/dinov2.js'),
    import('../networks/checkpoints/download.js'),
  ]);
  const path = getCachePath('models', DINOV2_SMALL.repository, DINOV2_SMALL.name);
  const bytes = statSync(path, { throwIfNoEntry: false })?.size;
  if (bytes === DINOV2_SMALL.sizeBytes) return { state: 'ok', found: path };
  return {
    state: 'pending',
    found: bytes === undefined ? 'the default network is not in the cache' : `${path} has the wrong size`,
    fix: `The first run downloads it. Offline, save ${getHubFileUrl(DINOV2_SMALL)} as ${path}`,
  };
}

/**
 * Checks free space and write access. For a directory that does not exist yet, checks its nearest existing ancestor.
 */
async function checkDiskSpace(directory: string, fix: string): Promise<CheckOutcome> {
  let existing = directory;
  while (!existsSync(existing)) existing = dirname(existing);
  const { bavail, bsize } = await statfs(existing);
  const freeGb = (bavail * bsize) / 1e9;
  const isWritable = await access(`${existing}/.`, constants.W_OK).then(
    () => true,
    () => false,
  );
  const found = `${directory}, ${isWritable ? `${freeGb.toFixed(1)} GB free` : 'which cannot be written'}`;
  return isWritable && freeGb >= MIN_FREE_GB ? { state: 'ok', found } : { state: 'missing', found, fix };
}

function checkRos(): CheckOutcome {
  if (isRosSourced()) return { state: 'ok', found: process.env.ROS_DISTRO! };
  return {
    state: 'optional',
    found: 'not sourced; only live cameras and nodes need it',
    fix: `Run: ${SOURCE_ROS_COMMAND}`,
  };
}

function checkRclnodejs(): CheckOutcome {
  const { directory, built } = locateRclnodejs();
  if (built) return { state: 'ok', found: directory };
  const compiler =
    isOnPath('g++') && isOnPath('make') ? '' : ' Outside Ubuntu it needs g++ and make, which are missing.';
  return {
    state: 'pending',
    found: `not built for ${process.env.ROS_DISTRO}`,
    fix: `The first ROS command builds it in ${directory}.${compiler}`,
  };
}

function checkSemfuseMsgs(): CheckOutcome {
  if (hasRosInterfaces('semfuse_msgs')) return { state: 'ok', found: 'built and sourced' };
  return {
    state: 'optional',
    found: 'not sourced; status, metrics and the services with arguments need it',
    fix: `In your workspace, run: colcon build --base-paths "${join(ROOT, 'ros2_ws/src')}" && source install/setup.bash`,
  };
}

/** Runs the checks of `semfuse doctor`. A check that throws is reported as `missing`. */
export async function runEnvironmentChecks(): Promise<CheckResult[]> {
  const checks: Record<string, () => CheckOutcome | Promise<CheckOutcome>> = {
    Node: () => ({ state: 'ok', found: `${process.versions.node} on ${process.platform} ${process.arch}` }),
    Device: checkDevice,
    'ONNX Runtime': checkOnnxRuntime,
    Model: checkModelCache,
    Cache: () => checkDiskSpace(getCachePath(), 'Free disk space, or set XDG_CACHE_HOME to another directory.'),
    Runs: () => checkDiskSpace(resolve('runs'), 'Free disk space, or set --out to another directory.'),
    'ROS 2': checkRos,
    ...(isRosSourced() && { rclnodejs: checkRclnodejs, semfuse_msgs: checkSemfuseMsgs }),
  };
  const results = [];
  for (const [name, check] of Object.entries(checks)) {
    try {
      results.push({ name, ...(await check()) });
    } catch (error) {
      // A native library that npm did not install, or that cannot be loaded on this system.
      const fix = 'Where semfuse was installed, run: npm install --include=optional --ignore-scripts';
      results.push({ name, state: 'missing' as const, found: getErrorMessage(error).split('\n')[0], fix });
    }
  }
  return results;
}
