import { readFileSync } from 'node:fs';
import * as errors from './errors.js';
import { serveWorker } from './worker.js';

serveWorker({
  throwError(className) {
    throw new errors[className]('outer', { cause: new RangeError('inner') });
  },
  readFile: (path) => readFileSync(path),
  throwUncaught: () =>
    new Promise(() =>
      setImmediate(() => {
        throw new errors.UserError('uncaught');
      }),
    ),
});
