import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { openSource } from '../bags/open.js';
import { resizeCamera } from '../core/geometry/camera.js';
import { encodeScalarPng, toSharpImage } from '../core/io/images.js';
import { formatPly, readPly } from '../core/io/ply.js';
import {
  composePoses,
  IDENTITY,
  invertPose,
  createPose,
  rotateVector,
  computePoseDistance,
  toColumnMajor,
  transformPoints,
} from '../core/geometry/pose.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { readTrajectory } from '../core/io/trajectory-file.js';
import { createCameraPose, renderFrame, VGA_CAMERA } from '../mapping/box-room.fixture.js';
import { estimateGravityAlignedPose } from '../mapping/gravity-alignment.js';
import { estimateWorldUp, sampleSurfaces } from '../mapping/up-direction.js';
import { openDevice } from '../compute/gpu/device.js';
import { openInProcessBus } from '../nodes/bus/in-process.js';
import { MapperNode } from '../nodes/mapper/node.js';
import { Player } from '../nodes/player.js';
import { mapperSettings } from '../nodes/settings.js';
import { readBagPoses } from '../scoring/evaluation/bag-poses.js';
import { runSemfuseJson } from '../testing/command.js';
import { createTempDirectory } from '../testing/support.js';
import { alignSourceWithGravity } from './gravity-alignment.js';

const camera = resizeCamera(VGA_CAMERA, 80, 60);
const createPoses = (firstYawRad, stepRad = 0.12) =>
  Array.from({ length: 6 }, (_, index) => createCameraPose([0.02 * index, 0, 1.3], firstYawRad + stepRad * index, 0.5));
/** As in 7-Scenes, the world frame is that of a tilted camera. */
const SOURCE_FROM_ROOM = invertPose(createCameraPose([0.3, 0.1, 1.2], 0.2, 0.45));

const getAngleDegrees = (a, b) => (180 / Math.PI) * Math.acos(Math.min(1, a[0] * b[0] + a[1] * b[1] + a[2] * b[2]));
/** Returns the angle between the z axes of the map and room frames, from one camera's pose in both. */
const getTiltDegrees = (mapFromCamera, roomFromCamera) =>
  getAngleDegrees(rotateVector(composePoses(mapFromCamera, invertPose(roomFromCamera)), [0, 0, 1]), [0, 0, 1]);

async function writeSevenScenes(roomPoses, sourceFromRoom = SOURCE_FROM_ROOM) {
  const directory = createTempDirectory();
  writeFileSync(
    join(directory, 'camera-intrinsics.txt'),
    `${camera.fx} 0 ${camera.cx}\n0 ${camera.fy} ${camera.cy}\n0 0 1`,
  );
  for (const [index, pose] of roomPoses.entries()) {
    const { color, depth } = renderFrame(pose, index, { camera });
    const matrix = toColumnMajor(composePoses(sourceFromRoom, pose));
    const rows = [0, 1, 2, 3].map((row) => matrix.filter((_, index) => index % 4 === row).join(' '));
    const depthMm = { ...depth, data: Uint16Array.from(depth.data, (depthM) => 1000 * depthM + 0.5) };
    writeFileSync(join(directory, `frame-${index}.pose.txt`), rows.join('\n'));
    writeFileSync(join(directory, `frame-${index}.depth.png`), await encodeScalarPng(depthMm));
    writeFileSync(join(directory, `frame-${index}.color.png`), await toSharpImage(color).png().toBuffer());
  }
  return directory;
}

function runMapping(source, ...flags) {
  const outputDirectory = join(createTempDirectory(), 'run');
  runSemfuseJson(
    'run',
    source,
    '--rate',
    'max',
    '--model',
    'none',
    '--no-foxglove',
    '--out',
    outputDirectory,
    ...flags,
  );
  return outputDirectory;
}
const readFirstPose = async (run) => (await readTrajectory(join(run, 'trajectory.tum')))[0].pose;

describe('the up direction', () => {
  it('estimates the up direction within 2 degrees in any world frame, for a pan or a full rotation', async () => {
    const component = fc.double({ min: -1, max: 1, noNaN: true });
    const rotation = fc
      .tuple(component, component, component, component)
      .filter((components) => Math.hypot(...components) > 0.1);
    const property = fc.property(rotation, fc.constantFrom(0.12, Math.PI / 3), (quaternion, stepRad) => {
      const worldFromRoom = createPose([1, 2, 3], quaternion);
      const views = createPoses(0, stepRad).map((pose) => ({
        frame: renderFrame(pose, 0, { camera }),
        worldFromCamera: composePoses(worldFromRoom, pose),
      }));
      assert.ok(getAngleDegrees(estimateWorldUp(views).up, rotateVector(worldFromRoom, [0, 0, 1])) < 2);
    });
    await fc.assert(property, { seed: 1, numRuns: 8 });
  });

  const table = { minCorner: [1.2, -0.8, 0], maxCorner: [2.2, 0.8, 0.75], label: 7 };
  const createTableView = (pitchDegrees, rollDegrees = 0) => {
    const halfRollRad = (rollDegrees * Math.PI) / 360;
    const pose = composePoses(
      createCameraPose([1.1, 0, 1.4], 0.3, (pitchDegrees * Math.PI) / 180),
      createPose([0, 0, 0], [0, 0, Math.sin(halfRollRad), Math.cos(halfRollRad)]),
    );
    return { pose, frame: renderFrame(pose, 0, { camera, blocks: [table] }) };
  };
  const createSource = ({ pose, frame }, sourceFromRoom) => ({
    stampsS: [0],
    poses: [{ stampS: 0, pose: composePoses(sourceFromRoom, pose) }],
    worldUp: 'unknown',
    readFrame: async () => frame,
  });
  const Y_UP_FROM_ROOM = createPose([0, 0, 0], [-Math.SQRT1_2, 0, 0, Math.SQRT1_2]);

  for (const pitchDegrees of [15, 30, 45, 50, 60, 70]) {
    it(`is found over a table at a pitch of ${pitchDegrees} degrees, for source poses and for tracking`, async () => {
      const view = createTableView(pitchDegrees);
      for (const sourceFromRoom of [IDENTITY, Y_UP_FROM_ROOM, invertPose(view.pose)]) {
        const aligned = await alignSourceWithGravity(createSource(view, sourceFromRoom), SILENT_REPORTER);
        assert.ok(getTiltDegrees(aligned.poses[0].pose, view.pose) < 3);
      }
      const { normals } = sampleSurfaces([{ frame: view.frame, worldFromCamera: IDENTITY }]);
      assert.ok(getTiltDegrees(estimateGravityAlignedPose(view.frame, normals), view.pose) < 3);
    });
  }

  it('is +z for a camera in portrait orientation or upside down', () => {
    for (const rollDegrees of [90, -90, 180]) {
      const { frame, pose } = createTableView(42, rollDegrees);
      assert.deepEqual(estimateWorldUp([{ frame, worldFromCamera: pose }]).up, [0, 0, 1]);
    }
  });

  it('is never a wrong axis for an upright camera that sees a side wall and the ceiling, but no floor', () => {
    for (const pitchRad of [0, -0.2, -0.35]) {
      const pose = createCameraPose([-1, 0, 1.4], 0.1, pitchRad);
      for (const worldFromRoom of [IDENTITY, Y_UP_FROM_ROOM, invertPose(pose)]) {
        const views = [
          { frame: renderFrame(pose, 0, { camera, blocks: [] }), worldFromCamera: composePoses(worldFromRoom, pose) },
        ];
        const { up, alternativeUp } = estimateWorldUp(views);
        const expectedUp = rotateVector(worldFromRoom, [0, 0, 1]);
        assert.ok([up, alternativeUp ?? up].some((direction) => getAngleDegrees(direction, expectedUp) < 3));
      }
    }
  });

  it('causes an error that names --up if a single plane is equally likely a floor or a wall', async () => {
    const view = createTableView(73);
    await assert.rejects(
      alignSourceWithGravity(createSource(view, invertPose(view.pose)), SILENT_REPORTER),
      /UserError: the up direction .* is ambiguous.* --up/,
    );
  });
});

describe('a source whose world frame is not z-up', () => {
  const roomPoses = createPoses(0);
  let source;
  let run;
  before(async () => {
    source = await writeSevenScenes(roomPoses);
    run = runMapping(source, '--poses', 'given');
  });

  it('gives a z-up map under --poses given and prior', async () => {
    for (const directory of [run, runMapping(source, '--poses', 'prior')])
      assert.ok(getTiltDegrees(await readFirstPose(directory), roomPoses[0]) < 2);
  });

  it('is converted to a z-up bag, which opens with the original poses', async () => {
    const bag = join(createTempDirectory(), 'bag');
    runSemfuseJson('convert', source, bag);
    const [stored] = await readBagPoses(bag, 'reference', undefined, SILENT_REPORTER);
    assert.ok(computePoseDistance(stored.pose, await readFirstPose(run)).angleRad < 1e-6);
    const converted = await openSource(bag, {}, SILENT_REPORTER);
    converted.close();
    assert.ok(
      computePoseDistance(converted.poses[0].pose, composePoses(SOURCE_FROM_ROOM, roomPoses[0])).angleRad < 1e-6,
    );
    const aligned = await alignSourceWithGravity(converted, SILENT_REPORTER);
    assert.ok(computePoseDistance(aligned.poses[0].pose, stored.pose).angleRad < 1e-6);
  });

  it('takes its up axis from the up option', async () => {
    const opened = await openSource(source, { up: '-y' }, SILENT_REPORTER);
    const { appliedRotation } = await alignSourceWithGravity(opened, SILENT_REPORTER);
    assert.ok(getAngleDegrees(rotateVector(appliedRotation, [0, -1, 0]), [0, 0, 1]) < 1e-3);
  });

  it("is mapped from a player in a loaded map's frame, even if that map has no gravity rotation", async () => {
    const opened = await openSource(source, {}, SILENT_REPORTER);
    const unrotatedMap = join(createTempDirectory(), 'map.semfuse');
    const mapFromPlayer = async (playedSource, load) => {
      const bus = openInProcessBus();
      const settings = mapperSettings.parse({ poses: 'given', lossless: true, load });
      const node = await MapperNode.start(bus, await openDevice(), undefined, settings, SILENT_REPORTER);
      await new Player(bus, playedSource, { rate: 'max', stride: 1, frames: 2 }, SILENT_REPORTER).play(
        new AbortController().signal,
      );
      await node.finish();
      if (!load) await node.session.writeMapFile(unrotatedMap);
      await node.close();
      return node.mapper.getTrajectory()[0].pose;
    };
    const expectedPose = await mapFromPlayer(opened);
    const resumedPose = await mapFromPlayer(await alignSourceWithGravity(opened, SILENT_REPORTER), unrotatedMap);
    assert.ok(computePoseDistance(resumedPose, expectedPose).angleRad < 1e-6);
    assert.ok(computePoseDistance(await mapFromPlayer(opened, run), await readFirstPose(run)).angleRad < 1e-6);
  });

  it("is scored against a reference in the source's world frame", async () => {
    const cloud = await readPly(join(run, 'map.ply'));
    const sourceFromMap = composePoses(
      composePoses(SOURCE_FROM_ROOM, roomPoses[0]),
      invertPose(await readFirstPose(run)),
    );
    const reference = join(createTempDirectory(), 'reference.ply');
    writeFileSync(reference, formatPly({ ...cloud, positionsM: transformPoints(sourceFromMap, cloud.positionsM) }));
    assert.equal(runSemfuseJson('score', 'surface', reference, run, '--threshold', '0.002').fscore, 1);
  });

  it("resumes in a loaded map's frame, including a map saved without a gravity rotation", async () => {
    const laterPoses = createPoses(0.6);
    const laterSource = await writeSevenScenes(laterPoses);
    const mapFromRoom = composePoses(await readFirstPose(run), invertPose(roomPoses[0]));
    const unrotatedRun = runMapping(await writeSevenScenes(roomPoses, IDENTITY), '--poses', 'given');
    const laterBag = join(createTempDirectory(), 'bag');
    runSemfuseJson('convert', laterSource, laterBag);
    for (const [input, loadedRun, expectedFromRoom] of [
      [laterSource, run, mapFromRoom],
      [laterBag, unrotatedRun, SOURCE_FROM_ROOM],
    ]) {
      const pose = await readFirstPose(runMapping(input, '--poses', 'given', '--load', loadedRun));
      const { distanceM, angleRad } = computePoseDistance(pose, composePoses(expectedFromRoom, laterPoses[0]));
      assert.ok(distanceM + angleRad < 1e-6, `${distanceM} m, ${angleRad} rad`);
    }
  });

  it("uses the source's worldUp without reading a frame", async () => {
    const poses = [{ stampS: 0, pose: createPose([0, 2, 0], IDENTITY.rotation) }];
    const aligned = await alignSourceWithGravity({ poses, worldUp: [0, 1, 0] }, SILENT_REPORTER);
    assert.ok(Math.abs(aligned.poses[0].pose.translation[2] - 2) < 1e-9);
  });
});
