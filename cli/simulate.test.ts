import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { openSource } from '../bags/open.js';
import { openSimulation } from '../bags/simulator/simulation.js';
import { openDevice } from '../compute/gpu/device.js';
import { computePoseDistance } from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { createTempDirectory } from '../testing/support.js';
import { assertUserError, runSemfuse, runSemfuseJson } from '../testing/command.js';

describe('semfuse simulate', () => {
  it('writes a bag with the frames and ground truth of the seeded simulation', async () => {
    const path = join(createTempDirectory(), 'room');
    const { frames } = runSemfuseJson('simulate', '--out', path, '--frames', '5', '--seed', '7', '--size', '96x64');
    assert.equal(frames, 5);
    const bag = await openSource(path, {}, SILENT_REPORTER);
    const simulation = await openSimulation(await openDevice(), { frames: 5, seed: 7, size: [96, 64] });
    assert.deepEqual(bag.camera, simulation.camera);
    assert.ok(computePoseDistance(bag.poses[4].pose, simulation.poses[4].pose).distanceM < 1e-6);
    assert.deepEqual(await bag.readLabels(4), await simulation.readLabels(4));
    assert.deepEqual((await bag.readSurface()).labels, (await simulation.readSurface()).labels);
    const [stored, rendered] = await Promise.all([bag.readFrame(4), simulation.readFrame(4)]);
    assert.ok(rendered.depth.data.every((depthM, i) => Math.abs(depthM - (stored.depth.data[i] || 0)) < 0.00051));
    const colorError = rendered.color.data.reduce((sum, value, i) => sum + Math.abs(value - stored.color.data[i]), 0);
    assert.ok(colorError < 5 * rendered.color.data.length);
    bag.close();
    simulation.close();
  });

  it('rejects invalid arguments, and writes nothing', () => {
    const path = join(createTempDirectory(), 'bag');
    assertUserError(runSemfuse('simulate', 'scan.ply', '--rooms', '2', '--out', path), /MESH or --rooms/);
    assertUserError(runSemfuse('simulate', '--size', '640', '--out', path), /--size.*WIDTHxHEIGHT/);
    assert.ok(!existsSync(path));
  });

  it('rejects options that contradict each other', async () => {
    const device = await openDevice();
    for (const [options, expected] of [
      [{ mesh: 'scan.ply', scene: 'corridor' }, /MESH or --scene/],
      [{ scene: 'warehouse', rooms: 2 }, /--rooms does not apply/],
      [{ mountError: 2 }, /--mount-error needs --platform wheeled/],
      [{ platform: 'wheeled', mesh: 'scan.ply' }, /needs a generated --scene/],
      [{ platform: 'wheeled', jumps: 1 }, /--jumps needs --platform handheld/],
    ])
      await assert.rejects(openSimulation(device, options), expected);
  });
});
