import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { fromTime, getMessageStampS } from '../msgs/stamps.js';
import { openInProcessBus } from './bus/in-process.js';
import { MapperInput } from './mapper/input/mapper-input.js';
import { Player } from './player.js';
import { mapperSettings } from './settings.js';
import { PLAYBACK } from './topics.js';

const camera = { width: 8, height: 2, fx: 10, fy: 10, cx: 3.5, cy: 0.5 };
const color = { width: 8, height: 2, data: new Uint8Array(48).fill(200) };
const depth = { width: 8, height: 2, data: new Float32Array(16).fill(1) };
const stampsS = Array.from({ length: 10 }, (_, i) => 100 + i / 10);
const source = { camera, stampsS, poses: [], readFrame: async (i) => ({ stampS: stampsS[i], camera, color, depth }) };

/** Plays `recording` into a `MapperInput`. `onFrame` receives the number of frames so far. */
async function playRecording(settings, onFrame = () => {}, recording = source) {
  const [bus, controller] = [openInProcessBus(), new AbortController()];
  const received = { queuedFrames: [], clockS: [] };
  const input = new MapperInput(bus, mapperSettings.parse({ lossless: true }), SILENT_REPORTER, () => {
    const callService = (service) => bus.callService(service, {});
    onFrame(received.queuedFrames.push(input.takeFrame()), { callService, controller, received });
  });
  bus.subscribe(PLAYBACK.clock, ({ clock }) => received.clockS.push(fromTime(clock)));
  await new Player(bus, recording, { rate: 'max', stride: 1, ...settings }, SILENT_REPORTER).play(controller.signal);
  input.close();
  return {
    ...received,
    played: received.queuedFrames.map((queuedFrame) => stampsS.indexOf(getMessageStampS(queuedFrame))),
  };
}

describe('the player', () => {
  it('plays the selected time range, and publishes /clock only when enabled', async () => {
    const { played, clockS } = await playRecording({ start: 0.3, end: 0.7, stride: 2 });
    assert.deepEqual([played, clockS], [[3, 5, 7], []]);
    await assert.rejects(playRecording({ start: 5 }), /the last is at 0.90/);
  });

  it('advances /clock between frames, no faster than the playback rate', async () => {
    const startedMs = performance.now();
    const { clockS } = await playRecording({ rate: 1, frames: 3, clock: true });
    assert.ok(performance.now() - startedMs > 195);
    assert.deepEqual(
      clockS.toSorted((a, b) => a - b),
      clockS,
    );
    assert.deepEqual([clockS[0], clockS.at(-1)], [100, 100.2]);
  });

  it('does not wait for a forward clock jump', async () => {
    const jumpedS = [100, 100.01, 100.02, 1.8e9, 1.8e9 + 0.01];
    const readFrame = async (index) => ({ stampS: jumpedS[index], camera, color, depth });
    const { queuedFrames } = await playRecording({ rate: 1 }, undefined, { ...source, stampsS: jumpedS, readFrame });
    assert.deepEqual(queuedFrames.map(getMessageStampS), jumpedS);
  });

  it('rejects implausible depth, but accepts a close-up and a recording that is implausible only at the start', async () => {
    const playAtDepth = (getDepthM) => {
      const readFrame = async (index) => ({
        ...(await source.readFrame(index)),
        depth: { ...depth, data: depth.data.map(() => getDepthM(index)) },
      });
      return playRecording({}, undefined, { ...source, readFrame });
    };
    await assert.rejects(
      playAtDepth(() => 2100),
      /median depth is 2100 m.*--depth-scale/,
    );
    await assert.rejects(
      playAtDepth(() => 0.002),
      /median depth is 0.002 m.*--depth-scale/,
    );
    for (const getDepthM of [() => 0.07, () => NaN, (index) => (index < 6 ? 0.01 : 1)])
      assert.equal((await playAtDepth(getDepthM)).played.length, 10);
  });

  it("repeats the stamps and /clock in each loop, while the mapper's epoch increments", async () => {
    const settings = { rate: 50, frames: 3, loop: true, clock: true };
    const { played, queuedFrames, clockS } = await playRecording(
      settings,
      (count, { controller }) => count === 8 && controller.abort(),
    );
    assert.deepEqual(played, [0, 1, 2, 0, 1, 2, 0, 1]);
    assert.equal(clockS.filter((timeS) => timeS === 100).length, 3);
    assert.deepEqual(
      queuedFrames.map(({ epoch }) => epoch),
      [0, 0, 0, 1, 1, 1, 2, 2],
    );
  });

  it('pauses on a service call, with a constant /clock and no dropped frames', async () => {
    let whilePaused;
    const { played } = await playRecording({ frames: 4, clock: true }, async (count, { callService, received }) => {
      if (count !== 2) return;
      await callService(PLAYBACK.pause);
      await sleep(80);
      whilePaused = [received.queuedFrames.length, received.clockS.at(-1)];
      await callService(PLAYBACK.resume);
    });
    assert.deepEqual(
      [whilePaused, played],
      [
        [2, 100.1],
        [0, 1, 2, 3],
      ],
    );
  });
});
