// Preloaded with --import. Sends SIGKILL to the process just before its KILL_AT-th file system change under KILL_UNDER.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const { KILL_UNDER, KILL_AT } = process.env;
let changeCount = 0;

function interceptFunction(fsModule, name) {
  const original = fsModule[name];
  fsModule[name] = (path, ...rest) => {
    const isNoOp = name.startsWith('rm') && !fs.existsSync(path);
    if (String(path).startsWith(KILL_UNDER) && !isNoOp && ++changeCount === Number(KILL_AT))
      process.kill(process.pid, 'SIGKILL');
    return original(path, ...rest);
  };
}

if (isMainThread) {
  for (const name of ['writeFile', 'copyFile', 'rename', 'rm']) interceptFunction(fs.promises, name);
  for (const name of ['renameSync', 'rmSync']) interceptFunction(fs, name);
  syncBuiltinESMExports();
  process.on('exit', () => fs.writeSync(2, `\n${changeCount} changes\n`));
}
