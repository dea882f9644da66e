import assert from 'node:assert/strict';
import rosmsg from '@foxglove/rosmsg';
import { MessageReader } from '@foxglove/rosmsg2-serialization';
import * as fc from 'fast-check';
import { toColorMessage } from './images.js';
import { Metrics } from './semfuse.js';
import { toHeader } from './stamps.js';
import { ImageMessage, Marker, StringMessage } from './standard.js';

describe('the message codec', () => {
  const image = toColorMessage(toHeader(1.5, 'cam'), { width: 2, height: 1, data: Uint8Array.of(1, 2, 3, 4, 5, 6) });

  it('encodes the CDR layout of the specification', () => {
    const expected = [
      '00010000', // little-endian CDR
      '01000000 0065cd1d 04000000 63616d00', // 1.5 s, "cam"
      '01000000 02000000 05000000 7267623800 00 0000', // 1 row, 2 columns, "rgb8", little-endian, padding
      '06000000 06000000 010203040506', // step, 6 bytes
    ];
    assert.equal(Buffer.from(ImageMessage.encode(image)).toString('hex'), expected.join('').replaceAll(' ', ''));
  });

  it('decodes pixels without copying, at any byte offset in the buffer', () => {
    const bytes = Uint8Array.of(0, ...ImageMessage.encode(image)).subarray(1);
    const decoded = ImageMessage.decode(bytes);
    assert.deepEqual(decoded, image);
    assert.equal(decoded.data.buffer, bytes.buffer);
  });

  it('rejects a message truncated at any length, even inside a larger buffer', () => {
    const bytes = ImageMessage.encode(image);
    for (let length = 0; length < bytes.length; length++) {
      assert.throws(() => ImageMessage.decode(bytes.subarray(0, length)), /UserError.*sensor_msgs\/msg\/Image/);
    }
  });

  it('round-trips non-ASCII text without modifying the input message', async () => {
    assert.equal(Buffer.from(StringMessage.encode({ data: 'é' })).toString('hex'), '0001000003000000c3a900');
    const property = fc.property(fc.string({ unit: 'grapheme' }), (name) => {
      const classes = [{ id: 1, name, accuracy: NaN, iou: 0.5, points: 3 }];
      assert.deepEqual(Metrics.decode(Metrics.encode({ classes })).classes, classes);
      assert.equal(classes[0].name, name);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('provides ROS 2 schema text that is sufficient to decode the message', () => {
    assert.doesNotMatch(Marker.schema, /^(time|duration) /m);
    assert.match(Marker.schema, /^={80}\nMSG: builtin_interfaces\/Duration$/m);
    const reader = new MessageReader(rosmsg.parse(ImageMessage.schema, { ros2: true }));
    assert.deepEqual(reader.readMessage(ImageMessage.encode(image)), image);
  });
});
