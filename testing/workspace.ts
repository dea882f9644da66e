import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createTempDirectory } from './support.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const EXCLUDED_PATH_PATTERN = /(^|\/)(\..*|node_modules|dist|runs)$|^ros2_ws\/(build|install|log)$|\.test\.ts$/;

/**
 * Builds the `semfuse` package with colcon in an unbuilt copy of the project, and returns its install prefix. `env`
 * must have `semfuse_msgs` sourced. A stub of `npm ci` symlinks this checkout's dependencies, to avoid a slow download.
 */
export function buildRosPackage(env: NodeJS.ProcessEnv): string {
  const [cloneDirectory, stubDirectory] = [join(createTempDirectory(), 'a clone'), createTempDirectory()];
  for (const name of readdirSync(ROOT)) {
    const filter = (path: string) => !EXCLUDED_PATH_PATTERN.test(path.slice(ROOT.length));
    cpSync(join(ROOT, name), join(cloneDirectory, name), { recursive: true, filter });
  }
  const npmStub = `#!/bin/sh
    [ "$1" = ci ] || { PATH=\${PATH#*:}; exec npm "$@"; }
    mkdir node_modules && ln -s "${ROOT}"node_modules/* node_modules`;
  writeFileSync(join(stubDirectory, 'npm'), npmStub, { mode: 0o755 });
  const cwd = join(cloneDirectory, 'ros2_ws');
  // Build only `semfuse`: colcon would look for a sibling `semfuse_msgs` in this workspace's install directory.
  execFileSync('colcon', ['build', '--base-paths', 'src/semfuse'], {
    cwd,
    env: { ...env, PATH: stubDirectory + delimiter + env.PATH },
    stdio: 'pipe',
  });
  return join(cwd, 'install/semfuse');
}
