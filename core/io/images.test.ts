import assert from 'node:assert/strict';
import { decodeScalarImage } from './images.js';

/** Encodes a one-row TIFF, in the layout used for NumPy's int32 and float32 arrays. */
function encodeTiff(values) {
  const format = values instanceof Float32Array ? 3 : 2;
  const tags = { 256: values.length, 257: 1, 258: 32, 262: 1, 273: 8, 279: values.byteLength, 339: format };
  const entries = Object.entries(tags).flatMap(([tag, value]) => [Number(tag), 4, 1, 0, value, 0]);
  const parts = [
    Uint16Array.of(0x4949, 42, 8 + values.byteLength, 0),
    values,
    Uint16Array.of(entries.length / 6, ...entries, 0, 0),
  ];
  return Buffer.concat(parts.map(({ buffer }) => Buffer.from(buffer)));
}

describe('decodeScalarImage', () => {
  it('preserves the ids in a 32-bit TIFF, and rejects values that are not 16-bit unsigned integers', async () => {
    for (const Values of [Int32Array, Float32Array])
      assert.deepEqual([...(await decodeScalarImage(encodeTiff(Values.of(0, 300, 65535)))).data], [0, 300, 65535]);
    for (const values of [Int32Array.of(1, -1), Int32Array.of(1, 65536), Float32Array.of(1, 1.5)])
      await assert.rejects(
        decodeScalarImage(encodeTiff(values)),
        new RegExp(`it contains the value ${values[1]}; expected integers`),
      );
  });
});
