// Brings a clone's dependencies and build up to date, or builds an installed package that npm left unbuilt.
require('./node-version.cjs');
const { createHash } = require('crypto');
const fs = require('fs');
const { BUILD_MARKER, ROOT, runCommand } = require('./run.cjs');

const NPM_INSTALL_FLAGS = ['--ignore-scripts', '--no-audit', '--no-fund'];
process.chdir(ROOT);

function setUpClone() {
  const LOCK_HASH_PATH = 'node_modules/.semfuse-lock-hash';
  const lockHash = createHash('sha256').update(fs.readFileSync('package-lock.json')).digest('hex');
  if (!fs.existsSync(LOCK_HASH_PATH) || fs.readFileSync(LOCK_HASH_PATH, 'utf8') !== lockHash) {
    console.error('Installing dependencies...');
    // No dependency needs its install script but rclnodejs, which is compiled when a ROS command first needs it.
    runCommand('npm', ['ci', '--include=dev', '--include=optional', ...NPM_INSTALL_FLAGS]);
    fs.writeFileSync(LOCK_HASH_PATH, lockHash);
  }
  runCommand(process.execPath, ['scripts/build.js']);
}

function buildInstalledPackage() {
  try {
    fs.accessSync(ROOT, fs.constants.W_OK);
  } catch (error) {
    console.error(
      `semfuse is not built, and cannot build itself (${error.message}).\n` +
        `Run this once as the directory's owner: node ${__filename}`,
    );
    process.exit(1);
  }
  console.error('Building semfuse (once), because npm installed it from git without running scripts...');
  const { devDependencies } = require('../package.json');
  const tools = ['esbuild', 'unplugin-typegpu', 'three', '@typescript/native'].map(
    (name) => `${name}@${devDependencies[name]}`,
  );
  runCommand('npm', ['install', '--prefix', 'scripts', '--no-save', ...NPM_INSTALL_FLAGS, ...tools]);
  runCommand(process.execPath, ['scripts/build.js']);
  fs.rmSync('scripts/node_modules', { recursive: true });
}

if (fs.existsSync('package-lock.json')) setUpClone();
else if (!fs.existsSync(BUILD_MARKER)) buildInstalledPackage();
