import assert from 'node:assert/strict';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { encodeZstdTransport } from '../testing/camera-cases.js';
import { getImageEncoding, decompressColorMessage, decompressDepthMessage } from './compressed-images.js';
import { fromColorMessage, fromDepthMessage } from './images.js';
import { toHeader } from './stamps.js';

const header = toHeader(1, 'optical');

describe('zstd images', () => {
  it("are read in image_transport's layout, with padded big-endian rows", async () => {
    const prefix = Buffer.from('02000000' + '01000000' + '01' + '03000000' + '05000000' + '3136554331', 'hex');
    const message = {
      header,
      format: 'zstd',
      data: Buffer.concat([prefix, gzipSync(Buffer.from('03e8ff07d0ff', 'hex'))]),
    };
    assert.equal(getImageEncoding(message), '16UC1');
    assert.deepEqual(fromDepthMessage(await decompressDepthMessage(message)), {
      width: 1,
      height: 2,
      data: Float32Array.of(1, 2),
    });
  });

  it("are read in the RealSense SDK's layout", async () => {
    const message = {
      header,
      format: 'YUYV; zstd; 2x1 step=4',
      data: zstdCompressSync(Uint8Array.of(16, 128, 235, 128)),
    };
    assert.deepEqual([...fromColorMessage(await decompressColorMessage(message)).data], [0, 0, 0, 255, 255, 255]);
  });

  it('are rejected past the size limit, and when they decompress to more than their stated size', async () => {
    const image = {
      header,
      width: 2,
      height: 2,
      step: 4,
      is_bigendian: 0,
      encoding: '16UC1',
      data: Buffer.alloc(2 ** 20),
    };
    await assert.rejects(decompressDepthMessage(encodeZstdTransport(image)), /UserError.*2 x 2.*corrupt/);
    await assert.rejects(
      decompressDepthMessage(encodeZstdTransport({ ...image, height: 2 ** 30 })),
      /UserError.*limit is 64 MiB/,
    );
    await assert.rejects(
      decompressDepthMessage({ header, format: 'zstd', data: Buffer.alloc(9) }),
      /UserError.*no valid header/,
    );
  });
});
