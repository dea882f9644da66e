// Runs mocha on the build, with a WebGPU driver configured and ROS discovery on loopback. Forwards its arguments.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { getDriverEnvironment } from '../dist/compute/gpu/device.js';

const env = {
  ...process.env,
  ...(await getDriverEnvironment('auto', console.error)),
  ROS_AUTOMATIC_DISCOVERY_RANGE: 'LOCALHOST',
  // Humble supports only this variable; later distributions warn about it.
  ...(process.env.ROS_DISTRO === 'humble' && { ROS_LOCALHOST_ONLY: '1' }),
  ROS_STATIC_PEERS: undefined,
  ROS_DISCOVERY_SERVER: undefined,
};
const args = process.argv.slice(2).map((arg) => arg.replace(/^(.*)\.ts$/, 'dist/$1.js'));
const files = args.some((arg) => arg.endsWith('.js')) ? [] : ['dist/**/*.test.js'];
const mocha = ['node_modules/mocha/bin/mocha.js', '--exit', '--timeout', '120000', '--slow', '5000'];
const { status } = spawnSync(process.execPath, ['--enable-source-maps', ...mocha, ...files, ...args], {
  cwd: fileURLToPath(new URL('..', import.meta.url)),
  env,
  stdio: 'inherit',
});
process.exit(status ?? 1);
