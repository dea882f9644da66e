#!/usr/bin/env node
// Uses no syntax newer than Node 12, the version in Ubuntu 22.04, so that the version check can report it.
require('./node-version.cjs');
const { existsSync } = require('fs');
const { BUILD_MARKER, ROOT, runCommand } = require('./run.cjs');

// Several nodes may start together. Only a clone has a lock file, and there `npm start` does the set-up.
if (!existsSync(BUILD_MARKER) && !existsSync(`${ROOT}/package-lock.json`))
  runCommand('flock', ['.', process.execPath, 'scripts/set-up.cjs']);

const { directory } = require('module').enableCompileCache(
  require('../dist/core/runtime/cache.js').getCachePath('compile-cache'),
);
// Worker threads read only the variable.
if (directory && !process.env.NODE_COMPILE_CACHE) process.env.NODE_COMPILE_CACHE = directory;
import('../dist/cli/main.js');
