import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { METHOD_REGISTRY } from './method-registry.js';
import { createTempDirectory } from '../../testing/support.js';
import { readBenchmarkPlan } from './config.js';
import { toSafeFileName } from './plan.js';

function readConfigText(text, variables = {}) {
  const directory = createTempDirectory();
  mkdirSync(join(directory, '007'));
  writeFileSync(join(directory, 'list.txt'), '\uFEFF007\r\n\r\n# later\r\n008 \r\n');
  writeFileSync(join(directory, 'c.yaml'), text);
  return readBenchmarkPlan(join(directory, 'c.yaml'), METHOD_REGISTRY, variables);
}

describe("a benchmark's configuration", () => {
  it('expands lists to one method configuration for each combination', () => {
    const { methodConfigs, scenes } = readConfigText(`classes: scannet20
scenes:
  - path: './{scene}'
    list: list.txt
    intrinsics: [500, 500, 320, 240]
methods:
  - {method: online, every: [5, 10], only: 007}
  - {name: M, method: minkunet, weights: formula, voxel_sizes: [0.05, 0.02], inputs: [mesh, 'online, every 5']}
`);
    assert.deepEqual(scenes[1].settings, { intrinsics: '500,500,320,240' });
    assert.deepEqual(
      methodConfigs.map(({ name, settings, untrained, scenes }) => [
        name,
        settings.voxelSize,
        untrained,
        scenes.length,
      ]),
      [
        ['online, every 5', undefined, false, 1],
        ['online, every 10', undefined, false, 1],
        ['M, voxel size 0.05, on mesh', 0.05, true, 2],
        ['M, voxel size 0.05, on online, every 5', 0.05, true, 1],
        ['M, voxel size 0.02, on mesh', 0.02, true, 2],
        ['M, voxel size 0.02, on online, every 5', 0.02, true, 1],
      ],
    );
  });

  it('reports every error with its line number', () => {
    const text = `protocol: best
scenes:
  - path: nowhere
  - path: \${ROOT}/x
methods:
  - method: online
    evry: 3
    every:
      - 5
      - -1
  - method: minkunet
  - method: magic
  - refine
  - refine
`;
    const errors = [
      /line 1: protocol cannot be "best"/,
      /line 3: .*nowhere does not exist/,
      /line 4: ROOT is not set/,
      /line 7: there is no setting evry/,
      /line 10: every cannot be -1/,
      /line 11: minkunet needs weights/,
      /line 12: method is one of online, refine/,
      /line 14: two methods are named refine/,
    ];
    assert.throws(() => readConfigText(text), {
      name: 'UserError',
      message: new RegExp(errors.map(({ source }) => source).join('.*\n.*')),
    });
    assert.throws(() => readConfigText('scenes:\n  - a\nscenes: 3\n'), /line 3: Map keys must be unique/);
    assert.throws(() => readConfigText(''), /line 1: expected a mapping/);
    assert.throws(
      () => readConfigText('scenes: [.]\nmethods:\n  - {method: refine, input: later}'),
      /line 3: the input is one of mesh/,
    );
  });

  it('accepts any line ending, and keeps all configurations of entries with the same name', () => {
    const text =
      'scenes: [.]\nmethods:\n  - online\n  - {method: online, every: [5, 10]}\n  - {method: refine, input: online}\n';
    for (const newline of ['\n', '\r\n', '\r']) {
      const { methodConfigs } = readConfigText(`\uFEFF${text.replaceAll('\n', newline)}`);
      assert.deepEqual(
        methodConfigs.flatMap(({ input }) => input?.name ?? []),
        ['online', 'online, every 5', 'online, every 10'],
      );
    }
  });

  it('rejects a boolean for a number, a setting in two spellings, and files that exceed the limits', () => {
    assert.throws(
      () => readConfigText('scenes: [.]\nmethods: [{method: online, every: true}]'),
      /every cannot be true/,
    );
    assert.throws(
      () => readConfigText('scenes: [{path: ., depth_scale: 1, depth-scale: 2}]'),
      /depth_scale is given twice/,
    );
    assert.throws(() => readConfigText('scenes: &all [*all]'), /nested more than 32 deep/);
    assert.throws(() => readConfigText(`scenes: ${'['.repeat(5000)}${']'.repeat(5000)}`), /nested more than 32 deep/);
    assert.throws(() => readConfigText('#'.repeat(2 ** 20 + 1)), /limit of 1 MiB/);
  });

  it('is valid in every bundled file', () => {
    const root = createTempDirectory();
    const subdirectories = ['scannet/scene0000_00', 'scannet/scene0378_00', 'rgbd_dataset_freiburg1_xyz', 'nyuv2/test'];
    for (const subdirectory of subdirectories) mkdirSync(join(root, subdirectory), { recursive: true });
    writeFileSync(join(root, 'list.txt'), 'scannet\n');
    const roots = Object.fromEntries(['DATA', 'SCANS', 'NYUV2', 'TUM'].map((name) => [name, root]));
    const variables = { ...roots, LIST: join(root, 'list.txt'), MINKUNET: 'formula', THREEDMV: 'formula' };
    const directory = fileURLToPath(new URL('../../../launch/benchmarks', import.meta.url));
    const configCounts = readdirSync(directory).map(
      (name) => `${name} ${readBenchmarkPlan(join(directory, name), METHOD_REGISTRY, variables).methodConfigs.length}`,
    );
    assert.deepEqual(configCounts, ['nyuv2.yaml 2', 'samples.yaml 2', 'scannet.yaml 7', 'small.yaml 3', 'tum.yaml 2']);
  });

  it('maps distinct names to distinct, safe file names', async () => {
    const name = fc.string({ unit: fc.constantFrom(...'aA./\\ -é'), minLength: 1 });
    const property = fc.property(name, name, (a, b) => {
      assert.match(toSafeFileName(a), /^[a-z0-9][a-z0-9_.-]*$/);
      assert.equal(toSafeFileName(a) === toSafeFileName(b), a === b);
    });
    await fc.assert(property, { seed: 1 });
  });
});
