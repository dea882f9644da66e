const path = require('path');

exports.ROOT = path.join(__dirname, '..');
/** The build writes this file last. */
exports.BUILD_MARKER = path.join(exports.ROOT, 'dist/build-complete');

/** Runs `command` in the package root and exits if it fails. Its stdout goes to stderr, to keep --json output valid. */
exports.runCommand = (command, args) => {
  const { status } = require('child_process').spawnSync(command, args, { cwd: exports.ROOT, stdio: ['ignore', 2, 2] });
  if (status !== 0) {
    console.error(`Set-up stopped because this command failed: ${command} ${args.join(' ')}`);
    process.exit(1);
  }
};
