import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireTestData, requirePython, createTempDirectory } from '../../testing/support.js';
import { readPickle } from './pickle.js';
import { readTorchFile } from './torch-file.js';
import { encodePickleCall, encodeLegacyCheckpoint } from './torch.fixture.js';

describe('readTorchFile', () => {
  const sixValues = Float32Array.of(0, 1, 2, 3, 4, 5);
  const smallStateDict = { a: { shape: [2, 3], data: sixValues } };
  let path;
  before(() => (path = join(createTempDirectory(), 'net.pth')));
  const readFromBytes = (bytes) => (writeFileSync(path, bytes), readTorchFile(path));

  it('reads the zip format as PyTorch does', async function () {
    const { checkpoint } = await readTorchFile(requireTestData(this, 'checkpoints/aliked-t16.pth'));
    const values = checkpoint('block2.conv2.weight', [16, 16, 3, 3]);
    assert.deepEqual([values[0], values.at(-1)], [0.009290249086916447, 0.06784094870090485]);
  });

  it('applies offsets and strides, and finds the state dict in a DataParallel training checkpoint', async () => {
    const tensors = { 'module.a': { shape: [2, 2], offset: 1, strides: [1, 3], data: sixValues } };
    const file = await readFromBytes(encodeLegacyCheckpoint(tensors, (state_dict) => ({ epoch: 3, state_dict })));
    assert.deepEqual([...file.checkpoint('a', [2, 2])], [1, 4, 2, 5]);
    assert.equal(file.isPlainStateDict, false);
  });

  for (const protocol of [2, 4]) {
    it(`opens a checkpoint with a scheduler's state, pickled by Python with protocol ${protocol}`, async function () {
      // As in OneCycleLR, the state contains a bound method of the scheduler, which is a reference cycle.
      const script = `
import pickle, pickletools, sys
class Scheduler:
    def anneal(self): pass
scheduler = Scheduler()
scheduler.anneal_func = scheduler.anneal
groups = ([], 1, 2, 3)
groups[0].append(groups)
data = pickle.dumps(dict(anneal_func=scheduler.anneal_func, groups=groups, steps={1}, keys=frozenset('a')), ${protocol})
assert {'POP', 'POP_MARK'} <= {opcode.name for opcode, _, _ in pickletools.genops(data)}
sys.stdout.buffer.write(data[2:-1])`;
      const scheduler = execFileSync(requirePython(this), ['-c', script]);
      const file = await readFromBytes(
        encodeLegacyCheckpoint(smallStateDict, (state_dict) => ({ epoch: 3, scheduler, state_dict })),
      );
      assert.deepEqual(file.checkpoint('a', [2, 3]), sixValues);
    });
  }

  it('executes no call in the pickle', async () => {
    const marker = join(createTempDirectory(), 'ran');
    const file = await readFromBytes(
      encodeLegacyCheckpoint(smallStateDict, (state) => ({ ...state, extra: encodePickleCall('os', 'mkdir', marker) })),
    );
    assert.deepEqual(file.checkpoint('a', [2, 3]), sixValues);
    assert.equal(existsSync(marker), false);
  });

  it('bounds memory use for small files that expand exponentially', async function () {
    const encodeLatin1 = (text) => Buffer.from(text, 'latin1');
    const pairs = Array.from({ length: 200 }, (_, key) => `K${String.fromCharCode(key)}N\x86`).join('');
    const copies = `ccollections\nOrderedDict\nq\x01(${pairs}t\x85q\x02(${'h\x01h\x02R'.repeat(50)}t.`;
    assert.equal(readPickle(encodeLatin1(copies)).value.flatMap((map) => [...map]).length, 200);
    const names = readPickle(encodeLatin1(`U\xff${'a'.repeat(255)}q\x01h\x01\x93.`)).value;
    assert.equal(names.text, '.');
    assert.throws(() => readPickle(encodeLatin1('ccc.')), /truncated/);

    // Converted to a string, this key would have 2^40 items.
    const key = encodeLatin1(`N${'q\x01h\x01\x86'.repeat(40)}`);
    const storage = [encodeLatin1('(U\x07storagectorch\nFloatStorage\n'), key, encodeLatin1('NK\x01tQ')];
    const tensor = encodePickleCall('torch._utils', '_rebuild_tensor_v2', Buffer.concat(storage), 0, [1], [1]);
    await assert.rejects(readFromBytes(encodeLegacyCheckpoint({}, () => ({ tensor }))), /it is damaged/);

    const zip = readFileSync(requireTestData(this, 'checkpoints/aliked-t16.pth'));
    const [METHOD, DEFLATED] = [10, 8];
    zip[zip.indexOf('PK\x01\x02') + METHOD] = DEFLATED;
    await assert.rejects(readFromBytes(zip), /it is compressed/);
  });

  it('names a tensor that is missing, has the wrong shape or type, is truncated, or is not finite', async () => {
    const { checkpoint } = await readFromBytes(
      encodeLegacyCheckpoint({
        ...smallStateDict,
        short: { shape: [7], data: sixValues },
        double: { shape: [1], data: Float64Array.of(1), type: 'Double' },
        diverged: { shape: [1], data: Float32Array.of(NaN) },
      }),
    );
    assert.throws(() => checkpoint('b', [2, 3]), /net\.pth has no tensor named b/);
    assert.throws(() => checkpoint('a', [3, 2]), /a in .* has shape \[2, 3\], not \[3, 2\]/);
    assert.throws(() => checkpoint('short', [7]), /short in .* is truncated/);
    assert.throws(() => checkpoint('double', [1]), /double in .* is of type Double/);
    assert.throws(() => checkpoint('diverged', [1]), /diverged in .* contains NaN/);
  });

  it('reports the cause for an HTML page, a pickled model and a truncated download', async function () {
    await assert.rejects(readFromBytes('<html>404</html>'), /net\.pth: it is not a PyTorch checkpoint/);
    await assert.rejects(
      readFromBytes(encodeLegacyCheckpoint({}, () => encodePickleCall('models', 'Net'))),
      /save model\.state_dict\(\)/,
    );
    for (const name of ['scannetv2_enet.pth', 'aliked-t16.pth']) {
      await assert.rejects(
        readFromBytes(readFileSync(requireTestData(this, 'checkpoints', name)).subarray(0, 500_000)),
        /truncated/,
      );
    }
  });

  it('rejects a pickle that exceeds the instruction limit', async () => {
    const endless = encodeLegacyCheckpoint({}, () => Buffer.alloc(1_000_000, 'N'));
    await assert.rejects(readFromBytes(endless), /net\.pth: its pickle has over 1000000 instructions/);
  });
});
