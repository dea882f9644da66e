import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { getCachePath } from './cache.js';
import { UserError } from './errors.js';

/** npm removes an optional dependency whose install script fails. semfuse then installs it into the cache. */
type OptionalDependency = 'onnxruntime-node' | 'rclnodejs';

/** npm writes this file last. */
const INSTALL_MARKER = 'node_modules/.package-lock.json';

function getVersion(name: OptionalDependency): string {
  const manifest = createRequire(import.meta.url)('../../../package.json') as {
    optionalDependencies: Record<string, string>;
  };
  return manifest.optionalDependencies[name];
}

const getPrefix = (name: OptionalDependency): string => getCachePath(`${name}-${getVersion(name)}`);

export const getCachedPackageDirectory = (name: OptionalDependency): string =>
  join(getPrefix(name), 'node_modules', name);

/** Runs no install script. Holds a lock, so that only one of several concurrent processes installs. */
export function installPackageIntoCache(name: OptionalDependency): void {
  const prefix = getPrefix(name);
  if (existsSync(join(prefix, INSTALL_MARKER))) return;
  mkdirSync(prefix, { recursive: true });
  const script = `[ -f ${INSTALL_MARKER} ] ||
    npm install --prefix . --global=false --prefer-offline --ignore-scripts --no-audit --no-fund "$0"`;
  const specifier = `${name}@${getVersion(name)}`;
  const { status, stderr, error } = spawnSync('flock', ['.', 'sh', '-c', script, specifier], {
    cwd: prefix,
    encoding: 'utf8',
  });
  if (status === 0) return;
  throw new UserError(
    `cannot install ${specifier} into ${prefix}:\n${error?.message ?? stderr.trim()}\n` +
      "It needs npm's registry. Alternatively, install semfuse again with --ignore-scripts.",
  );
}
