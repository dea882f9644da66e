// Generates the package's build outputs: the JavaScript under dist/ and the library's .d.ts files.
const { runCommand } = require('./run.cjs');

// `npm pack` does not install dependencies before it runs this script.
const hasBuildTools = require.resolve
  .paths('esbuild')
  .some((modules) => require('fs').existsSync(`${modules}/unplugin-typegpu`));
if (!hasBuildTools) runCommand(process.execPath, ['scripts/set-up.cjs']);
runCommand(process.execPath, ['scripts/build.js']);
