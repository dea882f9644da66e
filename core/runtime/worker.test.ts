import assert from 'node:assert/strict';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';
import { DeviceError, FatalInputError, isUserFacingError, UserError } from './errors.js';
import { startWorker } from './worker.js';

describe('an error from a worker', () => {
  const startFixture = () => startWorker(new URL('./worker.fixture.js', import.meta.url));
  const catchError = (worker, request) => worker.call(request).then(assert.fail, (error) => error);

  it('keeps its class, cause, stack and system error code', async () => {
    await using worker = startFixture();
    for (const ErrorClass of [UserError, FatalInputError, DeviceError]) {
      const error = await catchError(worker, (api) => api.throwError(ErrorClass.name));
      assert.ok(error instanceof ErrorClass && error.cause instanceof RangeError);
      assert.deepEqual([error.message, error.cause.message], ['outer', 'inner']);
      assert.match(error.stack, /worker\.fixture/);
    }
    const path = join(createTempDirectory(), 'missing');
    const error = await catchError(worker, (api) => api.readFile(path));
    assert.deepEqual([error.code, error.path, isUserFacingError(error)], ['ENOENT', path, true]);
  });

  it('keeps its class when it is uncaught', async () => {
    await using worker = startFixture();
    assert.ok((await catchError(worker, (api) => api.throwUncaught())) instanceof UserError);
  });
});
