import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../testing/support.js';
import { getNodeParameters, splitOverrides } from './ros-parameters.js';

function writeParamsFile(text) {
  const path = join(createTempDirectory(), 'params.yaml');
  writeFileSync(path, text);
  return path;
}

const readParameters = (...args) =>
  getNodeParameters('/robot/mapper', splitOverrides(['--ros-args', ...args]).overrides);

describe('ROS parameter overrides', () => {
  it('are read from --ros-args sections only, and parsed as YAML', () => {
    const argv = '-p x --ros-args -p every:=5 -r rgb:=/a --param k:=[525,525,320.5,240] -p mapper:on:=True -- -p y';
    const { overrides, remainingArgs } = splitOverrides(argv.split(' '));
    assert.equal(remainingArgs.join(' '), '-p x --ros-args -r rgb:=/a -- -p y');
    assert.deepEqual(getNodeParameters('/mapper', overrides), { every: 5, k: [525, 525, 320.5, 240], on: true });
    assert.deepEqual(readParameters('-p', 'scorer:every:=5', '-p', 'out:=/tmp/a:=b'), { out: '/tmp/a:=b' });
  });

  it('match every form of the node name, and the last override takes precedence', () => {
    const matchingKeys = ['/**', '/robot/mapper', 'robot/mapper', 'mapper', '/**/mapper', '/robot/*'];
    for (const key of [...matchingKeys, '/mapper', '/*', '/robot', '/other/**', 'scorer']) {
      const path = writeParamsFile(`${key}:\n  ros__parameters:\n    every: 3\n`);
      assert.deepEqual(readParameters('--params-file', path), matchingKeys.includes(key) ? { every: 3 } : {}, key);
    }
    const nested = writeParamsFile('\ufeffrobot:\r\n  mapper:\r\n    ros__parameters: {every: 3, depth: {max: 4}}\r\n');
    assert.deepEqual(readParameters('--params-file', nested, '-p', 'every:=7'), { every: 7, 'depth.max': 4 });
    assert.deepEqual(
      readParameters('--params-file', writeParamsFile('/**:\n  ros__parameters:\n    # every: 3\n')),
      {},
    );
  });

  it('report the invalid argument in their errors', () => {
    assert.throws(() => readParameters('-p', 'every=5'), /UserError.*-p every=5: expected NAME:=VALUE/);
    assert.throws(() => readParameters('-p'), /UserError.*-p needs a value/);
    assert.throws(() => readParameters('--params-file', 'absent.yaml'), /UserError.*absent.yaml: ENOENT/);
    assert.throws(
      () => readParameters('--params-file', writeParamsFile('mapper:\n  every: 3')),
      /UserError.*mapper: every.*ros__parameters/,
    );
    assert.throws(() => readParameters('--params-file', writeParamsFile('a: [')), /UserError.*params.yaml.*line 1/);
  });
});
