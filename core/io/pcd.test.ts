import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { encodePcd, packF64, concatBytes, packU32 } from '../../testing/fuzz/writers.js';
import { createTempDirectory } from '../../testing/support.js';
import { decompressLzf } from './lzf.js';
import { readPly } from './ply.js';

function readPcd(content) {
  const path = join(createTempDirectory(), 'cloud.PCD');
  writeFileSync(path, content);
  return readPly(path);
}

const ENCODINGS = ['ascii', 'binary', 'binary_compressed'];
const POINTS = [
  [1, 2, 3, 0xff8001, 7],
  [NaN, NaN, NaN, 0, 0],
  [4, 5, 6.5, 0xff000002, 9],
];

describe('PCD clouds', () => {
  for (const encoding of ENCODINGS) {
    it(`give positions, colors and labels, without NaN points, from ${encoding} data`, async () => {
      const { positionsM, colors, labels } = await readPcd(encodePcd(encoding, POINTS));
      assert.deepEqual([...positionsM], [1, 2, 3, 4, 5, 6.5]);
      assert.deepEqual([...colors], [255, 128, 1, 0, 0, 2]);
      assert.deepEqual([...labels], [7, 9]);
    });
  }

  it('give the same cloud in every encoding', async () => {
    const coordinate = fc.integer({ min: -1e6, max: 1e6 }).map((value) => value / 128);
    const point = fc.tuple(coordinate, coordinate, coordinate, fc.nat(0xffffff), fc.nat(0xffff));
    const property = fc.property(fc.array(point), async (points) => {
      const [ascii, ...others] = await Promise.all(ENCODINGS.map((encoding) => readPcd(encodePcd(encoding, points))));
      assert.deepEqual(
        [...ascii.positionsM],
        points.flatMap((values) => values.slice(0, 3)),
      );
      for (const cloud of others) assert.deepEqual(cloud, ascii);
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it('read a color written as a float, normals, and multi-value fields', async () => {
    const packed = new Float32Array(Uint32Array.of(0x102030).buffer)[0];
    const { colors, normals, positionsM } = await readPcd(
      `FIELDS histogram x y z normal_x normal_y normal_z rgb\r\nSIZE 4 4 4 4 4 4 4 4\r\nTYPE F F F F F F F F\r\nCOUNT 2 1 1 1 1 1 1 1\r\nWIDTH 1\r\nHEIGHT 1\r\nDATA ascii\r\n8 9 1 2 3 0 0 1 ${packed}\r\n`,
    );
    assert.deepEqual([...positionsM, ...normals, ...colors], [1, 2, 3, 0, 0, 1, 16, 32, 48]);
  });

  it("skip PCL's padding fields and trailing zeros", async () => {
    const header = 'FIELDS x y z _ rgba\nSIZE 8 8 8 1 4\nTYPE F F F U U\nCOUNT 1 1 1 4 1\nPOINTS 1\nDATA binary\n';
    const { positionsM, colors } = await readPcd(concatBytes(header, packF64(1, 2, 3), packU32(99, 0xff010203, 0, 0)));
    assert.deepEqual([...positionsM, ...colors], [1, 2, 3, 1, 2, 3]);
  });

  it('are rejected with the cause when the header and the data disagree', async () => {
    const ascii = encodePcd('ascii', POINTS);
    const cases = [
      [ascii.replace('POINTS 3', 'POINTS 4'), /holds 3 of its 4 POINTS/],
      [ascii.replace('POINTS 3', 'POINTS 2'), /more than its 2 POINTS, from line 14/],
      [ascii.replace('POINTS 3', 'POINTS 999999999999'), /fewer than its 999999999999 POINTS/],
      [ascii.replace('6.5', '6,5'), /"6,5" on line 14 is not a number/],
      [ascii.replace('SIZE 4 ', 'SIZE '), /5 FIELDS but 4 values of SIZE/],
      [ascii.replace('x y z', 'a b c'), /do not include x, y and z/],
      [encodePcd('binary', POINTS).subarray(0, -1), /truncated: its 3 POINTS need 60 bytes/],
      [encodePcd('binary_compressed', POINTS).subarray(0, -1), /compressed data is truncated/],
    ];
    for (const [content, message] of cases) await assert.rejects(readPcd(content), { name: 'UserError', message });
  });
});

describe('decompressLzf', () => {
  it('expands short, long and overlapping back-references', () => {
    const stream = Uint8Array.of(1, 97, 98, 0x20, 1, 0xe0, 1, 0);
    assert.equal(decompressLzf(stream, 15).toString(), `ababa${'a'.repeat(10)}`);
    assert.throws(() => decompressLzf(stream, 14), /declared 14 bytes/);
    assert.throws(() => decompressLzf(Uint8Array.of(0, 97, 0x20, 5), 4), /declared 4 bytes/);
  });
});
