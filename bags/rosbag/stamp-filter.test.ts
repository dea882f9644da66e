import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { IDENTITY } from '../../core/geometry/pose.js';
import { toColorMessage, toDepthMessage } from '../../msgs/images.js';
import { toTransform } from '../../msgs/poses.js';
import { toHeader } from '../../msgs/stamps.js';
import { createWarningRecorder } from '../../testing/datasets.js';
import { encodeMcap } from '../../testing/fuzz/writers.js';
import { createTempDirectory } from '../../testing/support.js';
import { openSource } from '../open.js';
import { filterStampErrors } from './stamp-filter.js';

/** A frame's depth value and its camera's x both equal its 1-based index in the recording. */
async function replayStamps(stampsS) {
  const entries = stampsS.flatMap((stampS, index) => {
    const [header, size] = [toHeader(stampS, 'optical'), { width: 1, height: 1 }];
    const transforms = [
      toTransform(toHeader(stampS, 'odom'), 'optical', { ...IDENTITY, translation: [index + 1, 0, 0] }),
    ];
    return [
      { topic: '/tf', type: 'TFMessage', message: { transforms } },
      {
        topic: '/color/image_raw',
        type: 'ImageMessage',
        message: toColorMessage(header, { ...size, data: new Uint8Array(3) }),
      },
      {
        topic: '/depth/image_raw',
        type: 'ImageMessage',
        message: toDepthMessage(header, { ...size, data: Float32Array.of(index + 1) }),
      },
    ];
  });
  const [path, reporter] = [join(createTempDirectory(), 'a.mcap'), createWarningRecorder()];
  writeFileSync(path, await encodeMcap(entries));
  const source = await openSource(path, { intrinsics: [1, 1, 0, 0] }, reporter);
  const frames = await Promise.all(
    source.stampsS.map(async (_, index) => (await source.readFrame(index)).depth.data[0]),
  );
  source.close();
  return { frames, poseIds: source.poses.map(({ pose }) => pose.translation[0]), warning: reporter.warnings.join() };
}

describe('a bag with a clock reset', () => {
  it('does not interleave two passes, and drops the poses of their overlapping times', async () => {
    const { frames, poseIds, warning } = await replayStamps([0.6, 1, 1.2, 1.4, 1.6, 1.1, 1.3, 1.5, 2.1]);
    assert.deepEqual(
      [frames, poseIds],
      [
        [1, 2, 3, 4, 5, 9],
        [1, 9],
      ],
    );
    assert.match(warning, /timestamps decrease on .depth.image_raw: skipped 3 images/);
  });

  it('warns if the two passes do not overlap, so that no image is skipped', async () => {
    for (const secondPassCount of [3, 12]) {
      const createPass = (startS, length) => Array.from({ length }, (_, index) => startS + index / 30);
      const { frames, warning } = await replayStamps([...createPass(3700, 7), ...createPass(100, secondPassCount)]);
      assert.equal(frames.length, 7 + secondPassCount);
      assert.match(warning, /^the clock of .depth.image_raw goes back from 3700.200 s to 100.000 s/);
    }
  });

  it('retains out-of-order frames, and one copy of each duplicate', async () => {
    assert.deepEqual(await replayStamps([1, 1.1, 1.3, 1.2, 1.5, 1.6, 1.7, 1.4]), {
      frames: [1, 2, 4, 3, 8, 5, 6, 7],
      poseIds: [1, 2, 4, 3, 8, 5, 6, 7],
      warning: '',
    });
    assert.deepEqual(await replayStamps([1, 2, 1, 2]), { frames: [1, 2], poseIds: [1, 2], warning: '' });
  });
});

describe('timestamp errors in a bag', () => {
  const createStream = (startS) => Array.from({ length: 40 }, (_, index) => ({ stampS: startS + index / 30 }));
  const startS = fc.constantFrom(100, 1.8e9);
  const assertProperty = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 300 });

  it('drop only the frames with timestamp 0', async () => {
    await assertProperty(startS, fc.uniqueArray(fc.nat(39), { minLength: 1, maxLength: 4 }), (firstS, indices) => {
      const recorded = createStream(firstS).map((item, index) => (indices.includes(index) ? { stampS: 0 } : item));
      assert.deepEqual(
        filterStampErrors(recorded).retained,
        recorded.filter(({ stampS }) => stampS > 0),
      );
    });
  });

  it('drop at most the one frame with any other outlier timestamp', async () => {
    const errorS = fc.constantFrom(-50, -0.61, -0.31, 0.31, 0.61, 50, 1e8);
    await assertProperty(startS, fc.integer({ min: 1, max: 38 }), errorS, (firstS, index, offsetS) => {
      const recorded = createStream(firstS);
      const outlier = (recorded[index] = { stampS: recorded[index].stampS + offsetS });
      const { retained } = filterStampErrors(recorded);
      assert.deepEqual(
        retained.filter((item) => item !== outlier),
        recorded.toSpliced(index, 1),
      );
      if (Math.abs(offsetS) > 1) assert.ok(!retained.includes(outlier));
    });
  });

  it('drop no frames for late messages or a forward clock jump', async () => {
    await assertProperty(
      startS,
      fc.nat(15),
      fc.integer({ min: 1, max: 6 }),
      fc.nat(40),
      (firstS, index, lateCount, jumpIndex) => {
        const delayed = createStream(firstS);
        delayed.splice(index + 18, 0, ...delayed.splice(index, lateCount));
        const jumped = createStream(firstS).map(({ stampS }, i) => ({ stampS: stampS + (i < jumpIndex ? 0 : 1e8) }));
        for (const recorded of [delayed, jumped]) {
          const { retained, clockReset } = filterStampErrors(recorded);
          assert.deepEqual([retained, clockReset], [recorded, undefined]);
        }
      },
    );
  });
});
