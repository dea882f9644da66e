import assert from 'node:assert/strict';
import { copyFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';
import { findMissingCudaLibraries } from './cuda.js';

describe('the CUDA provider', () => {
  it('is reported as not installed if its file is missing or empty, and otherwise lists its missing libraries', () => {
    const provider = join(createTempDirectory(), 'provider.so');
    assert.equal(findMissingCudaLibraries(provider), undefined);
    writeFileSync(provider, '');
    assert.equal(findMissingCudaLibraries(provider), undefined);

    // Any shared library with a dependency in its own directory can substitute for the provider.
    const binding = createRequire(import.meta.url).resolve(
      `onnxruntime-node/bin/napi-v6/linux/${process.arch}/onnxruntime_binding.node`,
    );
    assert.deepEqual(findMissingCudaLibraries(binding), []);
    copyFileSync(binding, provider);
    assert.deepEqual(findMissingCudaLibraries(provider), ['libonnxruntime.so.1']);
  });
});
