import assert from 'node:assert/strict';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { runPython } from '../../testing/datasets.js';
import { createTempDirectory } from '../../testing/support.js';
import { readNpy } from './npy.js';

describe('NumPy arrays', () => {
  it('parse equally for each dtype, memory order and format version, and are rejected if unsupported or truncated', async function () {
    const directory = createTempDirectory();
    const saveScript = `
import sys, numpy as np
a = np.arange(24).reshape(2, 3, 4)
for name, array in dict(u1=a.astype('u1'), i8=a, fortran=np.asfortranarray(a, 'f4'), big=a.astype('>f4')).items():
    np.save(f'{sys.argv[1]}/{name}.npy', array)
np.lib.format.write_array(open(f'{sys.argv[1]}/v2.npy', 'wb'), a.astype('f8'), (2, 0))`;
    runPython(this, '-c', saveScript, directory);
    const readArray = (name) => readNpy(join(directory, `${name}.npy`));
    for (const name of ['u1', 'i8', 'fortran', 'v2']) {
      assert.deepEqual(await readArray(name), { shape: [2, 3, 4], data: new Float64Array(24).map((_, i) => i) });
    }
    await assert.rejects(readArray('big'), { name: 'UserError', message: /big.npy: it does not hold little-endian/ });
    truncateSync(join(directory, 'i8.npy'), 200);
    await assert.rejects(readArray('i8'), /i8.npy: it is truncated/);
  });
});
