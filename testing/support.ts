import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

/**
 * Skips the running test and logs the missing dependency. Fails the test in CI, which must provide all dependencies.
 */
function skipForMissingDependency(test, dependency) {
  if (process.env.CI) throw new Error(`CI must provide ${dependency}`);
  console.log(`      skipped: needs ${dependency}`);
  test.skip();
}

/** Returns a path under SEMFUSE_TEST_DATA, or skips the test if it does not exist. `test` is mocha's `this`. */
export function requireTestData(test, ...parts) {
  const path = process.env.SEMFUSE_TEST_DATA && join(process.env.SEMFUSE_TEST_DATA, ...parts);
  if (!path || !existsSync(path))
    skipForMissingDependency(test, `real data (${join(...parts)} under SEMFUSE_TEST_DATA)`);
  return path;
}

export function requireRos(test) {
  if (!process.env.ROS_DISTRO || !process.env.AMENT_PREFIX_PATH) skipForMissingDependency(test, 'a sourced ROS 2');
}

/** Returns the path of a Python with evo, rosbags, mcap, h5py, numpy and pillow, or skips the test if there is none. */
export function requirePython(test) {
  const path = process.env.SEMFUSE_TEST_PYTHON;
  if (!path || !existsSync(path))
    skipForMissingDependency(test, 'a Python with evo, rosbags, mcap and h5py (SEMFUSE_TEST_PYTHON)');
  return path;
}

export function requireChromium(test) {
  const path = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((directory) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(directory, name)))
    .find(existsSync);
  if (!path) skipForMissingDependency(test, 'Chromium on PATH');
  return path;
}

let tempRoot;

/** Creates an empty temporary directory, which is removed when the process exits. */
export function createTempDirectory() {
  if (!tempRoot) {
    tempRoot = mkdtempSync(join(tmpdir(), 'semfuse-test-'));
    process.on('exit', () => rmSync(tempRoot, { recursive: true, force: true }));
  }
  return mkdtempSync(join(tempRoot, 'case-'));
}
