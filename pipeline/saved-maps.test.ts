import assert from 'node:assert/strict';
import {
  appendFileSync,
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { openDevice } from '../compute/gpu/device.js';
import { readPly } from '../core/io/ply.js';
import { readTrajectory } from '../core/io/trajectory-file.js';
import { SILENT_REPORTER } from '../core/runtime/reporter.js';
import { createCameraPose, renderFrame } from '../mapping/box-room.fixture.js';
import { encodeRecord, readMapFile } from '../mapping/storage/map-file.js';
import { serializeCommit, serializeKeyframeImages } from '../mapping/storage/map-serializer.js';
import { STORED_DIRECTORY } from '../testing/datasets.js';
import { createTempDirectory } from '../testing/support.js';
import { exportSavedMap } from './export.js';
import { readLabelingInput } from './label-input.js';
import { RunDirectory } from './run-directory.js';
import { RunOutput } from './run-output.js';
import { selectMapToLoad } from './saved-maps.js';
import { MappingSession } from './session.js';
import { exportSettings, sessionSettings } from './settings.js';

function copyFinishedRun() {
  const directory = new RunDirectory(createTempDirectory());
  cpSync(join(STORED_DIRECTORY, '0.1.0/run'), directory.path, { recursive: true });
  return directory;
}

function createReporter() {
  const messages = [];
  const recordMessage = (message) => messages.push(message);
  return { ...SILENT_REPORTER, info: recordMessage, warn: recordMessage, messages };
}

async function openSession(settings) {
  const backends = { device: await openDevice(), segmenter: undefined };
  return MappingSession.open(backends, sessionSettings.parse({ poses: 'given', ...settings }), SILENT_REPORTER);
}

function mapFrame(session) {
  const sourcePose = createCameraPose([0.2, 0, 1.5], 0, 0.5);
  return session.processFrame({ frame: renderFrame(sourcePose, 100), sourcePose });
}

/** Writes the checkpoint that a run with `settings` would leave in `directory` if it were killed after one frame. */
async function writeCheckpoint(directory, settings) {
  const session = await openSession(settings);
  await using output = new RunOutput(directory.path, true);
  await session.enableCheckpoints(await output.prepare());
  await mapFrame(session);
  await session.writeMapFile(directory.staging.mapPath);
  await session.close();
}

async function finishRun(directory, settings, operation = async () => {}) {
  const session = await openSession(settings);
  await using output = new RunOutput(directory.path, true);
  await session.enableCheckpoints(await output.prepare());
  await operation(session);
  await session.saveResults(output);
  await output.finish({});
  await session.close();
}

describe('--load with the output directory of an earlier run', () => {
  it('loads a finished map without reporting an unfinished run', async () => {
    const [directory, reporter] = [copyFinishedRun(), createReporter()];
    for (const load of [directory.path, directory.mapPath])
      assert.equal(await selectMapToLoad(load, { out: directory.path }, reporter), load);
    assert.deepEqual(reporter.messages, []);
  });

  it("never replaces a finished map with another run's checkpoint, and --localise preserves its bytes", async () => {
    const [directory, reporter] = [copyFinishedRun(), createReporter()];
    const expectedBytes = readFileSync(directory.mapPath);
    await writeCheckpoint(directory, {});
    for (const load of [directory.path, directory.mapPath])
      assert.equal(await selectMapToLoad(load, { out: directory.path }, reporter), load);
    assert.match(reporter.messages[1], /unfinished-run\/map.semfuse, the checkpoint .* is not loaded/);

    await finishRun(directory, { load: directory.mapPath, localise: true });
    assert.ok(readFileSync(directory.mapPath).equals(expectedBytes));
  });

  it('does not select the checkpoint of a new run over the same frames', async () => {
    const directory = new RunDirectory(createTempDirectory());
    await finishRun(directory, {}, mapFrame);
    await writeCheckpoint(directory, { load: directory.path });
    await writeCheckpoint(directory, { maxDepth: 2 });
    assert.equal(await selectMapToLoad(directory.path, { out: directory.path }, SILENT_REPORTER), directory.path);
  });

  it('does not select a checkpoint under --localise, and rejects a named one', async () => {
    const directory = copyFinishedRun();
    await writeCheckpoint(directory, { load: directory.path });
    const selectMap = (load) => selectMapToLoad(load, { out: directory.path, localise: true }, SILENT_REPORTER);
    assert.equal(await selectMap(directory.path), directory.path);
    for (const load of [directory.staging.path, directory.staging.mapPath])
      await assert.rejects(selectMap(load), /UserError: --localise must not change .* choose another --out/);
  });

  it('retains the offline labels only if --localise leaves the map unchanged', async () => {
    const directory = copyFinishedRun();
    const labels = directory.getOfflineLabelsDirectory('minkunet');
    mkdirSync(labels.path, { recursive: true });
    writeFileSync(labels.labelSummaryPath, '{}');
    await finishRun(directory, { load: directory.path, localise: true });
    assert.ok(existsSync(labels.labelSummaryPath));
    await finishRun(directory, { load: directory.path });
    assert.ok(!existsSync(labels.path) && !existsSync(join(directory.path, 'base-map.sha256')));
  });

  it('selects a checkpoint that continues the map if the directory is named, and never if the file is', async () => {
    const directory = copyFinishedRun();
    await writeCheckpoint(directory, { load: directory.path });
    await writeCheckpoint(directory, { load: directory.staging.mapPath });
    assert.equal(
      await selectMapToLoad(directory.path, { out: directory.path }, SILENT_REPORTER),
      directory.staging.mapPath,
    );
    assert.equal(await selectMapToLoad(directory.mapPath, { out: directory.path }, SILENT_REPORTER), directory.mapPath);
    writeFileSync(directory.staging.mapPath, 'damaged');
    assert.equal(await selectMapToLoad(directory.path, { out: directory.path }, SILENT_REPORTER), directory.path);
  });
});

describe('a missing map', () => {
  it('causes a UserError that names the path', async () => {
    const directory = copyFinishedRun();
    const selectMap = (load) => selectMapToLoad(load, {}, SILENT_REPORTER);
    await assert.rejects(selectMap(join(directory.path, 'typo')), /UserError: .*typo does not exist; expected a/);
    await assert.rejects(selectMap(join(directory.mapPath, 'typo')), /UserError: .*typo does not exist; expected a/);
    mkdirSync(directory.staging.path);
    copyFileSync(directory.mapPath, directory.staging.mapPath);
    rmSync(directory.mapPath);
    await assert.rejects(selectMap(directory.path), /UserError: .*map.semfuse does not exist.*unfinished-run/);
  });
});

describe('a map with an unmerged submap', () => {
  it('keeps its files when the map is continued, and is exported beside the main cloud', async () => {
    const directory = new RunDirectory(createTempDirectory());
    await finishRun(directory, { poses: 'track' }, async (session) => {
      // The second room shares no view with the first, so it starts a submap once tracking has been lost for 0.5 s.
      const pose = createCameraPose([0, 0, 1.3], 0.5, 0.5);
      const otherRoom = { room: { minCorner: [-1, -1, 0.7], maxCorner: [0.9, 0.8, 2] }, blocks: [], gain: 0.4 };
      for (let index = 0; index < 24; index++)
        await session.processFrame({ frame: renderFrame(pose, index, index < 13 ? {} : otherRoom) });
    });
    const submap = directory.getUnmergedSubmapDirectory(1);
    const readSubmap = async () => [
      (await readTrajectory(submap.trajectoryPath)).length,
      (await readPly(submap.cloudPath)).positionsM,
    ];
    const expected = await readSubmap();
    await finishRun(directory, { poses: 'track', load: directory.path });
    assert.deepEqual(await readSubmap(), expected);

    const [outputPath, reporter] = [join(createTempDirectory(), 'cloud.ply'), createReporter()];
    const exportCloud = () =>
      exportSavedMap(directory.path, outputPath, exportSettings.parse({}), async () => {}, reporter);
    await exportCloud();
    assert.deepEqual((await readPly(outputPath.replace('.ply', '.submap-1.ply'))).positionsM, expected[1]);
    assert.match(reporter.messages[0], /written to \S+cloud.submap-1.ply$/);
    rmSync(outputPath);
    await assert.rejects(exportCloud(), /cloud.submap-1.ply exists/);
  });

  it('makes export and label warn of the submap and of where its data is stored', async () => {
    const directory = copyFinishedRun();
    const stored = await readMapFile(directory.mapPath);
    const [keyframe, id] = [stored.keyframes[0], stored.keyframes.length];
    const commit = serializeCommit({
      ...stored,
      keyframes: [...stored.keyframes, { mapFromCamera: keyframe.mapFromCamera, submapId: id }],
      chunkIds: stored.chunks.map(({ id }) => id),
    });
    for (const record of [serializeKeyframeImages(id, keyframe.images), commit])
      appendFileSync(directory.mapPath, encodeRecord(record));
    mkdirSync(directory.unmergedSubmapsPath);

    const reporter = createReporter();
    await exportSavedMap(
      directory.path,
      join(createTempDirectory(), 'objects.json'),
      exportSettings.parse({}),
      async () => {},
      reporter,
    );
    await readLabelingInput(directory.path, 'auto', reporter);
    assert.equal(reporter.messages.length, 2);
    for (const message of reporter.messages)
      assert.match(
        message,
        /omits 1 unmerged submap .*\(1 keyframe\).*remains in the map file.* to \/\S+unjoined-pieces$/,
      );
    rmSync(directory.unmergedSubmapsPath, { recursive: true });
    await readLabelingInput(directory.path, 'auto', reporter);
    assert.match(reporter.messages[2], /remains in the map file.* to unjoined-pieces\/ in its output directory$/);
  });
});
