import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { requireTestData, createTempDirectory } from '../../testing/support.js';
import { allocateCloud } from '../geometry/cloud.js';
import { formatPly, readPly } from './ply.js';
import { createSeededRandom } from '../runtime/random.js';

function readPlyContent(content) {
  const path = join(createTempDirectory(), 'shape.ply');
  writeFileSync(path, content);
  return readPly(path);
}

function createRandomCloud(count, seed) {
  const cloud = allocateCloud(count);
  const random = createSeededRandom(seed);
  for (const values of Object.values(cloud)) values.forEach((_, i) => (values[i] = 65536 * random()));
  return cloud;
}

const formatAsciiPly = (header, body) => `ply\nformat ascii 1.0\n${header}\nend_header\n${body}`;
const XYZ = 'property float x\nproperty float y\nproperty float z';
const WRITERS = {
  char: 'Int8',
  uint8: 'UInt8',
  short: 'Int16',
  ushort: 'UInt16',
  int32: 'Int32',
  uint: 'UInt32',
  float: 'Float',
  float64: 'Double',
};

describe('PLY', () => {
  it("reads ScanNet's labeled mesh with the same values as Open3D and NumPy", async function () {
    const mesh = await readPly(requireTestData(this, 'scannet', 'scene0000_00', 'scene0000_00_vh_clean_2.labels.ply'));
    assert.equal(mesh.labels.length, 81369);
    assert.equal(mesh.triangles.length, 3 * 153587);
    assert.deepEqual(
      mesh.positionsM.subarray(-3),
      new Float32Array([7.532315254211426, 4.888070583343506, 2.6260881423950195]),
    );
    assert.deepEqual([...mesh.triangles.subarray(-3)], [75353, 81367, 81329]);
    assert.equal(mesh.labels.filter((id) => id === 2).length, 10234);
  });

  it('round-trips a map cloud', async () => {
    const property = fc.property(fc.nat(40), fc.nat(), async (count, seed) => {
      const cloud = createRandomCloud(count, seed);
      assert.deepEqual(await readPlyContent(formatPly(cloud)), { ...cloud, triangles: new Uint32Array() });
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('reads every scalar type in every format, skipping unused elements and lists', async () => {
    for (const format of ['ascii', 'binary_little_endian', 'binary_big_endian']) {
      for (const [type, writer] of Object.entries(WRITERS)) {
        const header = [
          'ply',
          `format ${format} 1.0`,
          'comment café, before end_header',
          'element camera 1',
          `property list ${type} ${type} k`,
          'element vertex 4',
          ...['label', 'z', 'y', 'x'].map((name) => `property ${type} ${name}`),
          'element face 1',
          `property list ${type} ${type} vertex_index`,
          `property ${type} flags`,
          'end_header',
          '',
        ];
        const values = [
          [2, 9, 9],
          [7, 3, 2, 1],
          [8, 6, 5, 4],
          [0, 0, 0, 100],
          [1, 0, 100, 0],
          [4, 0, 1, 2, 3, 9],
        ].flat();
        const body = values.map((value) => {
          if (format === 'ascii') return Buffer.from(`${value}\r\n`);
          const bytes = Buffer.alloc(8);
          const order = writer.endsWith('8') ? '' : format.includes('big') ? 'BE' : 'LE';
          return bytes.subarray(0, bytes[`write${writer}${order}`](value));
        });
        const mesh = await readPlyContent(Buffer.concat([Buffer.from(header.join('\r\n')), ...body]));
        assert.deepEqual([...mesh.positionsM], [1, 2, 3, 4, 5, 6, 100, 0, 0, 0, 100, 0], `${format} ${type}`);
        assert.deepEqual([...mesh.labels], [7, 8, 0, 1]);
        assert.deepEqual([...mesh.triangles], [0, 1, 2, 0, 2, 3]);
        assert.equal(mesh.colors, undefined);
      }
    }
  });

  it('reads normalized float colors, and the label -1 as unlabeled', async () => {
    const extraProperties = 'property float red\nproperty float green\nproperty float blue\nproperty int label';
    const { colors, labels } = await readPlyContent(
      formatAsciiPly(`element vertex 1\n${XYZ}\n${extraProperties}`, '0 0 0 1 0.5 0 -1'),
    );
    assert.deepEqual([...colors, ...labels], [255, 128, 0, 0]);
  });

  it("reads float colors up to 255, and CloudCompare's scalar fields", async () => {
    const extraProperties = ['red', 'green', 'blue', 'scalar_Label'].map((name) => `property float ${name}`).join('\n');
    const { colors, labels } = await readPlyContent(
      formatAsciiPly(`element vertex 1\n${XYZ}\n${extraProperties}`, '0 0 0 200 1 0 7'),
    );
    assert.deepEqual([...colors, ...labels], [200, 1, 0, 7]);
  });

  it('reads the layouts of MeshLab, CloudCompare, Open3D and PCL, in each format', async () => {
    const formatProperties = (type, names) => names.split(' ').map((name) => `property ${type} ${name}`);
    const [xyz, rgb] = [
      [1.5, -2, 3],
      [255, 128, 0],
    ];
    const vertex = 'element vertex 1';
    const layouts = {
      MeshLab: [
        [
          'comment TextureFile a b.png',
          vertex,
          ...formatProperties('double', 'x y z'),
          ...formatProperties('uchar', 'red green blue alpha'),
          ...formatProperties('double', 'quality'),
        ],
        [
          'element face 1',
          ...formatProperties('list uchar int', 'vertex_indices'),
          ...formatProperties('list uchar float', 'texcoord'),
        ],
        [...xyz, ...rgb, 255, 0.5],
        [3, 0, 0, 0, 2, 0.5, 0.5],
      ],
      CloudCompare: [
        [
          'obj_info Generated by CloudCompare!',
          vertex,
          ...formatProperties('double', 'x y z'),
          ...formatProperties('uchar', 'red green blue'),
          ...formatProperties('float', 'scalar_label'),
        ],
        [],
        [...xyz, ...rgb, NaN],
      ],
      Open3D: [
        [vertex, ...formatProperties('double', 'x y z nx ny nz'), ...formatProperties('uchar', 'red green blue')],
        ['element face 1', ...formatProperties('list uchar uint', 'vertex_indices')],
        [...xyz, 0, 0, 1, ...rgb],
        [3, 0, 0, 0],
      ],
      PCL: [
        [
          'obj_info num_cols 1',
          vertex,
          ...formatProperties('float', 'x y z'),
          ...formatProperties('list uint uchar', '_'),
          ...formatProperties('uchar', 'red green blue'),
        ],
        [
          'element face 0',
          'element camera 1',
          ...formatProperties('float', 'view_px focal'),
          ...formatProperties('int', 'viewportx'),
        ],
        [...xyz, 2, 0, 0, ...rgb],
        [0, 0, 1],
      ],
    };
    const writers = { uchar: 'UInt8', int: 'Int32', uint: 'UInt32', float: 'Float', double: 'Double' };
    for (const [tool, [vertices, others, ...rows]] of Object.entries(layouts)) {
      for (const [format, order] of [['ascii'], ['binary_little_endian', 'LE'], ['binary_big_endian', 'BE']]) {
        const [header, values, parts] = [[...vertices, ...others], rows.flat(), []];
        const writeValue = (type) => {
          const bytes = Buffer.alloc(8);
          parts.push(bytes.subarray(0, bytes[`write${writers[type]}${type === 'uchar' ? '' : order}`](values[0])));
          return values.shift();
        };
        for (const [keyword, type, lengthType, itemType] of order ? header.map((line) => line.split(' ')) : []) {
          if (keyword !== 'property') continue;
          if (type !== 'list') writeValue(type);
          else for (let count = writeValue(lengthType); count > 0; count--) writeValue(itemType);
        }
        const body = order ? parts : rows.map((row) => Buffer.from(`${row.join(' ').toLowerCase()} \n`));
        const start = Buffer.from(`ply\nformat ${format} 1.0\n${header.join('\n')}\nend_header\n`);
        const { positionsM, colors, labels = [0] } = await readPlyContent(Buffer.concat([start, ...body]));
        assert.deepEqual([...positionsM, ...colors, ...labels], [...xyz, ...rgb, 0], `${tool} ${format}`);
      }
    }
  });

  it('accepts any line ending, letter case and color property names', async () => {
    const formatColoredPly = (names, type = 'uchar') =>
      formatAsciiPly(
        `element vertex 1\n${XYZ}\n${names.map((name) => `property ${type} ${name}`).join('\n')}`,
        '1\t2 3 40 50 60\n\n',
      );
    const clean = formatColoredPly(['red', 'green', 'blue']);
    for (const content of [
      clean.replaceAll('\n', '\r'),
      `\uFEFF${clean.toUpperCase()}`,
      formatColoredPly(['diffuse_red', 'diffuse_green', 'diffuse_blue']),
      formatColoredPly(['r', 'g', 'b'], 'ushort'),
    ]) {
      const { positionsM, colors } = await readPlyContent(content);
      assert.deepEqual([...positionsM, ...colors], [1, 2, 3, 40, 50, 60], content);
    }
  });

  it('preserves coordinates to 1 mm, and rejects those too large for float32', async () => {
    const readVertexWithX = (x) =>
      readPlyContent(formatAsciiPly(`element vertex 1\n${XYZ.replaceAll('float', 'double')}`, `${x} 0 0`));
    assert.ok(Math.abs((await readVertexWithX(29999.1234)).positionsM[0] - 29999.1234) < 0.001);
    await assert.rejects(readVertexWithX(5412345.678), /coordinate 5412345.678, too large .* within 30 km/);
  });

  it('rejects values that the header does not declare', async () => {
    await assert.rejects(
      readPlyContent(formatAsciiPly(`element vertex 2\n${XYZ}`, '0 0 0 9\n1 1 1 9\n')),
      /up to line 8 do not match/,
    );
    await assert.rejects(
      readPlyContent(formatAsciiPly(`element vertex 1\n${XYZ}`, '0 0 0\n1 1 1\n')),
      /more data than its header/,
    );
    const floats = formatAsciiPly(`element vertex 1\n${XYZ}`, '').replace('ascii', 'binary_little_endian');
    const doubles = Buffer.from(Float64Array.of(1, 2, 3).buffer);
    await assert.rejects(readPlyContent(Buffer.concat([Buffer.from(floats), doubles])), /more data than its header/);
  });

  it('renumbers instances from 1, whether 0 or -1 denotes no instance', async () => {
    for (const numbers of [
      [0, 70_000, 9, 9],
      [-1, 1, 0, 0],
    ]) {
      const rows = numbers.map((number) => `0 0 0 ${number}`).join('\n');
      const { instances } = await readPlyContent(
        formatAsciiPly(`element vertex 4\n${XYZ}\nproperty int instance`, rows),
      );
      assert.deepEqual([...instances], [0, 2, 1, 1]);
    }
  });

  it('rejects a file truncated at any offset', async () => {
    const bytes = formatPly(createRandomCloud(3, 1));
    const property = fc.property(fc.nat(bytes.length - 1), (length) =>
      assert.rejects(readPlyContent(bytes.subarray(0, length)), {
        name: 'UserError',
        message: /shape.ply: .*(truncated|header)/,
      }),
    );
    await fc.assert(property, { seed: 1 });
  });

  it('names the cause in each parse error', async () => {
    const vertex = `element vertex 1\n${XYZ}`;
    const formatFaceHeader = (name) => `${vertex}\nelement face 1\nproperty list uchar int ${name}`;
    await assert.rejects(readPlyContent(formatAsciiPly(`element vertex 99999999999\n${XYZ}`, '0 0 0')), /truncated/);
    await assert.rejects(readPlyContent(formatAsciiPly(vertex, '0 0,5 0')), /"0,5" on line 8 is not a number/);
    await assert.rejects(
      readPlyContent(formatAsciiPly('element vertex 1\nproperty half x', '0')),
      /line 4 of its header/,
    );
    await assert.rejects(readPlyContent(formatAsciiPly('element vertex 1\nproperty float u', '0')), /no x, y and z/);
    await assert.rejects(readPlyContent(formatAsciiPly(`${vertex}\nproperty int label`, '0 0 0 70000')), /label 70000/);
    await assert.rejects(
      readPlyContent(formatAsciiPly(formatFaceHeader('vertex_indices'), '0 0 0\n3 0 0 1')),
      /face 0 uses vertex 1/,
    );
    await assert.rejects(
      readPlyContent(formatAsciiPly(formatFaceHeader('corners'), '0 0 0\n3 0 0 0')),
      /no vertex_indices/,
    );
  });
});
